# shellcheck shell=bash

complete -r gitsdd
complete -F _gitsdd -o bashdefault -o default git-sdd

# Git's own completion calls this for `git sdd`. The generated function expects a line that begins with the program.
# shellcheck disable=SC2154 # Git's completion sets words, cword, cur and prev.
_git_sdd() {
    local start=${__git_cmd_idx:-1} reply offers
    local COMP_WORDS=(git-sdd "${words[@]:start+1}") COMP_CWORD=$((cword - start))
    _gitsdd git-sdd "$cur" "$prev"
    offers=("${COMPREPLY[@]}")
    COMPREPLY=()
    # Like git: flags only after a dash, and a space after a whole word. With no offer left, bash completes paths.
    for reply in "${offers[@]}"; do
        [[ $reply == -* && $cur != -* ]] || [[ $COMP_CWORD -gt 1 && -e $reply ]] || COMPREPLY+=("$reply ")
    done
}
