#!/bin/sh
# git-sdd writes a copy of this for each hook of a task's worktree, with the words between at signs filled in.
exec @BINARY@ hook @NAME@ @USER_HOOKS@ "$@"
