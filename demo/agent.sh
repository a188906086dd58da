#!/bin/sh
# The demo's scripted agent. No model is involved: its edits, and its two mistakes, are written out below.
# It speaks the protocol that any agent can: $SDD_ROLE and $SDD_TASK say what to do, and $SDD_RESULT takes the result.
set -eu

reply() {
    printf '%s\n' "$1" >"$SDD_RESULT"
    exit 0
}

commit() {
    git add --all
    git commit --quiet --message "$1"
}

finish() {
    sh run-tests.sh
    commit "$1"
    reply "{\"status\": \"DONE\", \"summary\": \"$1\", \"report\": \"The tests pass.\", \"session\": \"task-$SDD_TASK\"}"
}

split_words() {
    cat >lib/words.sh <<'END'
words() {
    tr -cs '[:alpha:]' '[\n*]' | tr '[:upper:]' '[:lower:]' | sed '/^$/d'
}
END
    cat >tests/words.sh <<'END'
. ./lib/words.sh
expect 'to be or not' "$(echo ' To be, or NOT?' | words | xargs)"
END
    finish "Split text into words"
}

count_words() {
    cat >lib/count.sh <<'END'
count() {
    sort | uniq -c | sort -k1,1nr -k2 | awk '{ print $1, $2 }'
}
END
    cat >tests/count.sh <<'END'
. ./lib/words.sh
. ./lib/count.sh
expect '2 to 1 be 1 or' "$(echo 'to be or to' | words | count | xargs)"
END
    # The first mistake: README.md belongs to task 5, so the hook rejects this commit.
    echo "It can count words now." >>README.md
    commit "Count the words, and say so" 2>"${DEMO_REJECTION:-/dev/stderr}" || git checkout --quiet HEAD README.md
    finish "Count the words"
}

# The second mistake: the plan's limit of 40 marks is forgotten.
draw_bars() {
    cat >lib/bars.sh <<'END'
bars() {
    awk '{
        bar = ""
        while (length(bar) < $1) bar = bar "#"
        printf "%-10s %s\n", $2, bar
    }'
}
END
    cat >tests/bars.sh <<'END'
. ./lib/bars.sh
expect 'be         ###' "$(echo '3 be' | bars)"
END
    finish "Draw the bars"
}

cut_bars() {
    fixed=$(sed 's/) bar = bar/ \&\& length(bar) < 40&/' lib/bars.sh)
    printf '%s\n' "$fixed" >lib/bars.sh
    cat >>tests/bars.sh <<'END'
expect 40 "$(echo '99 be' | bars | awk '{ print length($2) }')"
END
    finish "Cut bars off at 40 marks"
}

join_filters() {
    cat >wordbars.sh <<'END'
#!/bin/sh
for library in "$(dirname "$0")"/lib/*.sh; do
    . "$library"
done
words | count | head -n "${1:-10}" | bars
END
    cat >tests/wordbars.sh <<'END'
expect 'be         ##' "$(echo 'To be or not to be' | sh wordbars.sh 1)"
END
    finish "Add the wordbars command"
}

document() {
    example="echo 'To be or not to be' | sh wordbars.sh 3"
    printf '\n## Usage\n\n    $ %s\n' "$example" >>README.md
    sh -c "$example" | sed 's/^/    /' >>README.md
    finish "Document the command"
}

bars_fit() {
    [ "$(echo '99 be' | sh -c '. ./lib/bars.sh; bars' | awk '{ print length($2) }')" -eq 40 ]
}

cat >/dev/null
# The live view shows the last line that an agent has printed.
case $SDD_ROLE in
implementer) echo "Editing $(printf '%s\n' "$SDD_FILES" | head -n 1)" ;;
preflight) echo "Reading the plan" ;;
*) echo "Reading the diff" ;;
esac
sleep "${DEMO_PACE:-0}"
case $SDD_ROLE in
implementer)
    mkdir -p lib tests
    case $SDD_TASK:$SDD_ROUND in
    1:0) split_words ;;
    2:0) count_words ;;
    3:0) draw_bars ;;
    3:1) cut_bars ;;
    4:0) join_filters ;;
    5:0) document ;;
    esac
    reply '{"status": "BLOCKED", "blocker": "The script has no such step."}'
    ;;
reviewer | final-reviewer)
    if [ "${SDD_TASK-}" = 3 ] && ! bars_fit; then
        reply '{"spec": "fail", "quality": "pass", "findings": [{"severity": "important", "file": "lib/bars.sh",
            "line": 4, "text": "A count of 99 draws 99 marks, and the plan says to stop at 40."}]}'
    fi
    reply '{"spec": "pass", "quality": "pass"}'
    ;;
re-reviewer)
    bars_fit || reply '{}'
    reply "{\"addressed\": [$(printf '%s' "$SDD_ITEMS" | sed 's/.*/"&"/; $!s/$/,/')]}"
    ;;
preflight) reply '{}' ;;
esac
echo "The script has no part for the role $SDD_ROLE." >&2
exit 1
