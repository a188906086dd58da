#!/bin/sh
# Stands before git, and tells from the runner's own commands what it is doing.
# shellcheck source=/dev/null disable=SC2154
if [ -n "$KILL_LIFE" ] && [ "$1" = --literal-pathspecs ]; then
    . "$KILL_DIR/point.sh"
    for last; do :; done
    case $* in
    *' worktree add '*) point worktree-creation hold-git ;;
    *' update-ref -z --stdin') [ ! -e "$KILL_DIR/fresh" ] || point tidying hold-git ;;
    *' merge-base --independent '*) point start-ahead-base hold-git ;;
    *' merge-tree '*)
        if "$KILL_GIT" diff-tree --quiet "$last" sdd/feature; then
            point catching-up hold-git
        else
            point merging hold-git
        fi
        ;;
    *)
        if [ -z "$GIT_WORK_TREE" ]; then
            case $* in *' ls-files '* | *' check-ignore '* | *' var '* | *' hash-object '* | *' config '* | *' status '*)
                point opening hold-git
                ;;
            esac
        elif [ -e "$GIT_DIR/sdd-task.json" ]; then
            point collecting hold-git
        elif [ -e "$GIT_DIR/sdd-home" ]; then
            point worktree-reuse hold-git
        else
            point worktree-creation hold-git
        fi
        ;;
    esac
fi
exec "$KILL_GIT" "$@"
