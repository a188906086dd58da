# Fish 3.6 looks for a subcommand's completions under the wrong name (`git git-sdd`), so `git sdd` would get none.
# Git's own completions define both functions, and are loaded before the condition is tried.
complete -c git -f -n 'functions -q __fish_git_complete_custom_command; and __fish_git_using_command sdd' \
    -a '(__fish_git_complete_custom_command sdd)'
