#!/bin/sh
# Asks implement-loop to run the visible checks on the work in its checkout: all, or those named.
set -e
number=1
until mkdir "${0%/*}/$number" 2>/dev/null; do
    [ -d "${0%/*}/$number" ] || { echo "cannot write to ${0%/*}" >&2; exit 1; }
    number=$((number + 1))
done
cd "${0%/*}/$number"
printf '%s\n' "$@" > new
mv new ids
until [ -e code ]; do sleep 0.1; done
cat output
exit "$(cat code)"
