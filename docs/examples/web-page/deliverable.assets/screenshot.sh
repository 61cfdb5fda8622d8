#!/bin/sh
# screenshot.sh WIDTH,HEIGHT FILE: a picture of the page that is served on $PORT.
# Set CHROMIUM if your browser is not `chromium` on PATH.
set -eu
size=$1 file=$2
profile=$(mktemp -d)
trap 'rm -rf "$profile"' EXIT

set -- --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir="$profile" \
    --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' \
    --hide-scrollbars --force-device-scale-factor=1 --window-size="$size" --screenshot="$file"
# Chromium does not start as root with its sandbox on.
if [ "$(id -u)" = 0 ]; then set -- "$@" --no-sandbox; fi

# Its log differs each time, and would make the same picture count as a new capture.
if ! "${CHROMIUM:-chromium}" "$@" "http://127.0.0.1:$PORT/" > "$profile/log" 2>&1 || [ ! -s "$file" ]; then
    cat "$profile/log"
    exit 1
fi
