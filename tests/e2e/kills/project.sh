#!/bin/sh
# The project's setup command, test command and pre-commit hook.
# shellcheck source=/dev/null disable=SC2154
. "$KILL_DIR/point.sh"
case $1:$PWD in
setup:*)
    rm -f built
    point setup
    : >built
    ;;
hook:*) point commit-hook ;;
test:*-fresh)
    : >"$KILL_DIR/fresh"
    point fresh-tests
    ;;
test:*) if [ -d work ]; then point tests; else point baseline; fi ;;
esac
[ "$1" = hook ] || [ -e built ]
