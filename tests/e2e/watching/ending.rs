use super::{ONE_CRASHES, two_tasks};
use crate::support::{PLAN, task};

#[test]
fn the_last_screen_status_and_report_say_what_needs_attention() {
    let agent = r#"case $SDD_ROLE:$SDD_TASK in
        implementer:1) work; echo mine >stray.txt
            reply '{"status": "DONE_WITH_CONCERNS", "concerns": [{"text": "Leap years"}], "denials": ["curl was denied"]}' ;;
        reviewer:2) reply '{"spec": "fail", "quality": "pass", "findings": [{"severity": "important", "text": "Too slow"}]}' ;;
        re-reviewer:2) reply '{}' ;;
        implementer:3) exit 1 ;;
    esac"#;
    let sandbox = two_tasks(r#"test = '! mkdir "$HOME/failed-once"'"#, agent);
    sandbox.plan(&[task("1"), task("2"), task("3")]);
    sandbox.sdd(&["run", PLAN]).expect(3).says("Still to land: 3");
    sandbox.sdd(&["skip", "3", "not", "needed"]).expect(0);
    let saved = sandbox.git(&["for-each-ref", "--format=%(refname)", "refs/sdd/saved"]);
    let saved = saved.lines().find(|name| !name.contains("/live-")).unwrap();
    assert_eq!(sandbox.git(&["show", &format!("{saved}:stray.txt")]), "mine");
    for command in ["run", "status", "report"] {
        let stdout = sandbox.sdd(&[command, PLAN]).expect(0).stdout;
        let facts = [
            "2 of 3 tasks landed on sdd/feature, 1 skipped",
            "tokens unknown, cost unknown",
            "Part 3 (not needed)",
            "Too slow (parked: scripted ruling)",
            "Leap years",
            "stray.txt",
            saved,
            "failed, then passed",
            "curl was denied",
        ];
        facts.iter().for_each(|fact| assert!(stdout.contains(fact), "{command} lacks {fact:?}:\n{stdout}"));
    }
}

#[test]
fn a_cost_that_only_some_calls_report_is_marked() {
    let agent = r#"case $SDD_ROLE in reviewer)
        reply '{"spec": "pass", "quality": "pass", "usage": {"input_tokens": 20000, "output_tokens": 5, "cost_usd": 0.5}}' ;; esac"#;
    let output = two_tasks("", agent).sdd(&["run", PLAN]).expect(0);
    output.says("40k tokens in, 10 out, $1.00+ (some calls reported no cost)").says("Next: git sdd finish");
}

#[test]
fn a_failed_baseline_shows_the_end_of_its_log_and_a_waiver_is_remembered() {
    let sandbox = two_tasks("test = 'echo 3 tests $(echo fell) over; false'", "");
    assert!(sandbox.sdd(&["run", PLAN]).expect(3).stdout.contains("| 3 tests fell over"));
    sandbox.sdd(&["status"]).says("| 3 tests fell over").says("git sdd log final --agent");
    sandbox.sdd(&["log", "final", "--agent"]).expect(0).says("3 tests fell over");
    sandbox.sdd(&["answer", "q1", "untested"]).expect(0);
    sandbox.sdd(&["run"]).expect(0).says("Waived gates").says("goes without the test gate");
}

#[test]
fn a_task_that_its_tests_block_shows_their_output() {
    let sandbox = two_tasks("test = '! grep round 1.txt'", "");
    let stdout = sandbox.sdd(&["run", PLAN]).expect(3).stdout;
    assert!(stdout.contains("| task 1 round 5") && stdout.contains("git sdd log 1 --agent"), "{stdout}");
}

#[test]
fn status_says_what_each_task_waits_for_and_its_commands_reach_their_own_run() {
    let sandbox = two_tasks("", ONE_CRASHES);
    sandbox.plan(&[task("1"), task("3").after(&["1"])]);
    sandbox.commit_file("docs/other.md", &task("1").to_string());
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sdd(&["run", "docs/other.md"]).expect(3);
    let status = sandbox.sdd(&["status", PLAN]).says("Part 1 (waits for your answer to q1)").says("Part 3 (after 1)");
    sandbox.sh(status.stdout.lines().find(|line| line.contains("answer q1 skip")).unwrap()).expect(0);
    assert_eq!(sandbox.sdd(&["status", PLAN, "--json"]).json()["tasks"][0]["state"], "skipped");
}
