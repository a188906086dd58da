#!/bin/sh
# Runs every tests/*.sh, each with the function `expect WANTED GOT`.
# shellcheck disable=SC1090,SC2317,SC2329 # The tests are found, and call `expect`, only at run time.

expect() {
    [ "$1" = "$2" ] && return
    printf 'wanted: %s\ngot:    %s\n' "$1" "$2"
    exit 1
}

failed=0
for test in tests/*.sh; do
    [ -e "$test" ] || continue
    if (. "./$test"); then
        echo "ok     $test"
    else
        echo "FAILED $test"
        failed=1
    fi
done
exit "$failed"
