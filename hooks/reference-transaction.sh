#!/bin/sh
# Git calls this several times for each commit, and only one call is worth starting a program for: the one that can
# refuse, unless it is about AUTO_MERGE, which each commit deletes. A line that was read here goes on as an argument.
[ "$1" = prepared ] || exit 0
while read -r update; do
    if [ "${update##* }" != AUTO_MERGE ]; then
        exec @BINARY@ hook @NAME@ @USER_HOOKS@ "$1" "$update"
    fi
done
