#!/bin/sh
# Git calls this several times for each commit, and only the call that can refuse is worth starting a program for.
[ "$1" = prepared ] || exit 0
exec @BINARY@ hook @NAME@ @USER_HOOKS@ "$@"
