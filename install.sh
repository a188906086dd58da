#!/bin/sh
# Builds git-sdd and installs it, with its man pages and shell completions. Needs no root.
set -eu

usage() {
    cat <<'END'
usage: install.sh [--prefix DIR] [--debug] [--uninstall]

    --prefix DIR   install under DIR (default: $PREFIX, else ~/.local)
    --debug        build without optimisation, which is quicker
    --uninstall    remove what was installed under the prefix
END
}

die() {
    printf 'install.sh: %s\n' "$2" >&2
    exit "$1"
}

remove() {
    rm -f -- "$prefix/bin/git-sdd" \
        "$prefix/share/man/man1/git-sdd.1" "$prefix"/share/man/man1/git-sdd-*.1 \
        "$prefix/share/bash-completion/completions/git-sdd" \
        "$prefix/share/zsh/site-functions/_git-sdd" \
        "$prefix/share/fish/vendor_completions.d/git-sdd.fish" \
        "$prefix/share/fish/vendor_conf.d/git-sdd.fish"
}

prefix=${PREFIX:-$HOME/.local}
profile=release
uninstall=false
while [ $# -gt 0 ]; do
    case $1 in
    --prefix)
        prefix=${2-}
        [ $# -eq 1 ] || shift
        ;;
    --prefix=*) prefix=${1#*=} ;;
    --debug) profile=dev ;;
    --uninstall) uninstall=true ;;
    -h | --help)
        usage
        exit 0
        ;;
    *) die 2 "unknown argument '$1'; see install.sh --help" ;;
    esac
    shift
done
case $prefix in
'') die 2 "--prefix needs a folder" ;;
/*) prefix=${prefix%/} ;;
# The shell does not expand the tilde in --prefix=~/dir.
\~ | \~/*) prefix=$HOME${prefix#\~} ;;
*) prefix=$PWD/${prefix%/} ;;
esac

if $uninstall; then
    [ -e "$prefix/bin/git-sdd" ] || echo "git-sdd is not installed under $prefix; another --prefix, perhaps?" >&2
    remove
    echo "Nothing of git-sdd is left under $prefix."
    exit 0
fi

command -v cargo >/dev/null || die 1 "cargo is not on PATH; install Rust first: https://rustup.rs"
if ! mkdir -p -- "$prefix/bin" || [ ! -w "$prefix/bin" ]; then
    die 1 "cannot write to $prefix/bin; choose another --prefix"
fi

# Everything is made first, so that a failed build leaves an earlier installation as it was.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 130' INT TERM
# Being on PATH keeps cargo from advising the user to put the staging folder there.
PATH=$PATH:$stage/bin cargo install --locked --profile "$profile" --path "$(dirname -- "$0")" --root "$stage" --no-track
"$stage/bin/git-sdd" manual "$stage/share"

remove
(cd "$stage" && find bin share -type f) | while IFS= read -r file; do
    mkdir -p -- "$prefix/${file%/*}"
    cp -- "$stage/$file" "$prefix/$file"
done

echo "Installed git-sdd under $prefix."
case :$PATH: in
*:"$prefix/bin":*) ;;
*) echo "Put it on your PATH:  export PATH=\"$prefix/bin:\$PATH\"" ;;
esac
case ${SHELL-} in
*/zsh) echo "For completion, before compinit in ~/.zshrc:  fpath+=(\"$prefix/share/zsh/site-functions\")" ;;
*)
    [ "$prefix/share" = "${XDG_DATA_HOME:-$HOME/.local/share}" ] ||
        echo "For completion in bash and fish:  export XDG_DATA_DIRS=\"$prefix/share:\${XDG_DATA_DIRS:-/usr/local/share:/usr/share}\""
    ;;
esac
echo "Then try:  git sdd demo"
