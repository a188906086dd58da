#!/bin/sh
# The scripted agent. It records the call and runs the test's snippet. Unless that replies or exits, it then
# does the clean thing for its role. A snippet may use the functions below, $sandbox, and the file $prompt.
# shellcheck disable=SC2317,SC2329 # Some functions are called by snippets alone.

state=$(dirname "$0")
sandbox=$(dirname "$state")

# reply JSON: gives the result and ends the call.
reply() {
    printf '%s\n' "$1" >"$SDD_RESULT"
    exit 0
}

# work: appends "task ID round N" to each allowed file; folders and globs are left alone.
work() {
    printf '%s\n' "$SDD_FILES" | while IFS= read -r file; do
        case $file in '' | */ | *'*'* | *'{'*) continue ;; esac
        [ -d "$file" ] && continue
        mkdir -p -- "$(dirname -- "$file")"
        echo "task $SDD_TASK round $SDD_ROUND" >>"$file"
    done
}

# items [BEFORE AFTER]: the ids in $SDD_ITEMS as a JSON list, each between BEFORE and AFTER.
items() {
    printf '[%s]' "$(printf '%s\n' "$SDD_ITEMS" | while IFS= read -r id; do
        [ -n "$id" ] && printf '%s%s"%s"%s' "$comma" "$1" "$id" "$2" && comma=,
    done)"
}

# rule DECISION [REASON]: the arbiter's reply, the same for every item.
rule() {
    reply "{\"rulings\": $(items '{"id": ' ", \"decision\": \"$1\", \"reason\": \"${2:-scripted ruling}\"}")}"
}

# nth: prints how many times this role has been called for this task, this call included.
nth() {
    cat "$state"/calls/*/who | grep -cFx -- "$SDD_ROLE:$SDD_TASK"
}

# mark NAME, await NAME: put parallel agents and the test in order.
mark() {
    : >"$state/marks/$1"
}

await() {
    tries=0
    until [ -e "$state/marks/$1" ]; do
        # An agent that a killed runner left behind must not outlive its test.
        if [ $((tries += 1)) -gt 2400 ] || [ ! -d "$sandbox" ]; then
            echo "gave up waiting for the mark $1" >&2
            exit 1
        fi
        sleep 0.05
    done
}

# Only one of several agents can create a folder, so each gets a number of its own.
mkdir -p "$state/calls" "$state/marks"
call=0
until [ ! -d "$state/calls/$call" ] && mkdir "$state/calls/$call" 2>/dev/null; do
    [ -d "$state/calls/$call" ] || exit 1
    call=$((call + 1))
done
record=$state/calls/$call/record
prompt=$state/calls/$call/prompt
echo "$SDD_ROLE:$SDD_TASK" >"$state/calls/$call/who"
cat >"$prompt"
printf '%s\0' "$SDD_ROLE" "$SDD_TASK" "$SDD_ROUND" "$SDD_TIER" "$SDD_RESUME" "$SDD_MATTER" "$SDD_MODEL" "$SDD_SLOT" \
    "$SDD_FILES" "$SDD_ITEMS" "$(pwd -P)" >"$record.new"
mv "$record.new" "$record"

# shellcheck source=/dev/null
. "$state/snippet.sh"

case $SDD_ROLE:$SDD_MATTER in
implementer:*)
    work
    reply "{\"status\": \"DONE\", \"summary\": \"Did task $SDD_TASK\", \"session\": \"${SDD_RESUME:-session-$call}\"}"
    ;;
reviewer:* | final-reviewer:*) reply '{"spec": "pass", "quality": "pass"}' ;;
spec-reviewer:*) reply '{"spec": "pass"}' ;;
quality-reviewer:*) reply '{"quality": "pass"}' ;;
re-reviewer:*) reply "{\"addressed\": $(items)}" ;;
preflight:*) reply '{}' ;;
arbiter:scope) rule grant ;;
arbiter:context) rule answer ;;
arbiter:blocked) rule context ;;
arbiter:concerns) rule note ;;
arbiter:unverified) rule fine ;;
arbiter:open-findings) rule park ;;
explorer:*) reply '{"summary": "One file is enough", "files": ["goal.txt"]}' ;;
critic:*) reply '{"score": 9, "works": "Everything"}' ;;
planner:*) reply '{"plan": "# Planned\n\n### Task 1: Planned part\n\n**Files:**\n- Create: planned.txt\n\n**Depends on:** none\n\n- [ ] Build it\n"}' ;;
esac
echo "no script for the role $SDD_ROLE" >&2
exit 1
