# shellcheck shell=sh disable=SC2154 # The harness sets the KILL_ variables.
# The places at which the harness can aim. $KILL_DIR is the run's folder, and $KILL_LIFE this runner's.

# point KIND [HOLD]: counts down to the aim of this kind, reports it, and waits while the file HOLD is there.
point() {
    { read -r left <"$KILL_DIR/aims/$1"; } 2>/dev/null || return 0
    if [ "$left" -gt 0 ]; then
        echo $((left - 1)) 1<>"$KILL_DIR/aims/$1"
        return 0
    fi
    echo "$1" >>"$KILL_LIFE/hits"
    while [ -e "$KILL_LIFE/${2:-hold}" ]; do sleep 0.05; done
}
