# shellcheck shell=sh source=/dev/null disable=SC2154 # A snippet for support/agent.sh.
# What it does depends on the role, the task and the round alone, so that a call can be made again.
. "$KILL_DIR/point.sh"

# Adds a line to the task's diary, and to the list of those that its next call has to find there.
write() {
    echo "$1 $call" >>"$diary"
    [ "$1" = committed ] || echo "$1 $call" >>"$KILL_DIR/drafted/$SDD_TASK"
}

implement() {
    diary=work/$SDD_TASK.diary
    mkdir -p work
    : >>"$diary"
    cat "$KILL_DIR/committed/$SDD_TASK" "$KILL_DIR/drafted/$SDD_TASK" 2>/dev/null | grep -vFxf "$diary" >>"$KILL_DIR/lost"
    point "$1"
    echo "task $SDD_TASK round $SDD_ROUND" >"work/$SDD_TASK.txt"
    case $1:$SDD_TASK in
    conflict:*) printf '3\n4\n' >shared.txt ;;
    *:3 | *:4) echo "$SDD_TASK" >shared.txt ;;
    esac
    write committed
    "$KILL_GIT" add -A && "$KILL_GIT" commit -qm "Call $call" || exit 1
    "$KILL_GIT" rev-parse HEAD >>"$KILL_DIR/commits"
    echo "committed $call" >>"$KILL_DIR/committed/$SDD_TASK"
    point "$1"
    write drafted
    [ "$SDD_TASK" != 2 ] || echo stray >stray.txt
    point "$1"
    concerns='[]'
    [ "$SDD_TASK" != 1 ] || concerns='[{"text": "An edge case"}]'
    # Long reports make the ledger turn its pages.
    reply "{\"status\": \"DONE\", \"concerns\": $concerns, \"session\": \"s\", \"report\": \"$(printf '%06000d' 0)\"}"
}

# Nothing lands before task 2 has started on the heads of tasks 1 and 3.
review() {
    until [ -e "$KILL_DIR/ahead" ]; do
        [ -e "$KILL_LIFE/linger" ] || exit 1
        sleep 0.05
    done
    point review
}

finding='{"spec": "pass", "quality": "fail", "findings": [{"severity": "important", "text": "Mend it"}]}'
case $SDD_ROLE:$SDD_TASK:$SDD_ROUND in
preflight:*) point preflight ;;
implementer:2:0) : >"$KILL_DIR/ahead" && implement implementer ;;
implementer:*:0) implement implementer ;;
implementer:[34]:*) implement conflict ;;
implementer:final:*) implement final-fix ;;
implementer:*) implement fix-round ;;
reviewer:1:*) review && reply "$finding" ;;
reviewer:2:*) review && reply '{"spec": "pass", "quality": "pass", "unverified": ["Is it fast?"]}' ;;
reviewer:*) review ;;
re-reviewer:*) point re-review ;;
arbiter:*) point arbiter ;;
final-reviewer:*) point final-review && reply "$finding" ;;
esac
