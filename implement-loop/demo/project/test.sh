#!/bin/sh
failed=0
expect() {
    got=$(sh slug.sh "$1")
    [ "$got" = "$2" ] || { echo "\"$1\": got $got, wanted $2"; failed=1; }
}
expect 'hello, world!' hello-world
expect '  too   many spaces ' too-many-spaces
expect 'rock & roll, part 2' rock-roll-part-2
exit "$failed"
