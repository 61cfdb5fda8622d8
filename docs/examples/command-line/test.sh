#!/bin/sh
set -eu
got=$(echo 'To be, or not to be' | ./tally | tr '\n' ,)
wanted='2 be,2 to,1 not,1 or,'
echo "got $got wanted $wanted"
test "$got" = "$wanted"
