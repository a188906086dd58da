//! `loop`, and each way for it to stop.

use rustix::process::Signal;

use super::{answer, branches, kill_at, question, stays_paused};
use crate::support::Sandbox;

const GOAL: &str = "Make the greeting friendly";
const LOOP: [&str; 4] = ["loop", GOAL, "--files", "a.txt"];
const REJECTS: &str = r#"[ $SDD_ROLE != critic ] || reply "{\"score\": 6, \"missing\": \"gap-$SDD_ROUND\"}""#;

fn with(flags: &[&'static str]) -> Vec<&'static str> {
    [&LOOP, flags].concat()
}

#[test]
fn an_explorer_finds_the_scope_and_approved_work_lands() {
    let sandbox = Sandbox::new();
    let command = ["loop", GOAL, "--test", "test -f goal.txt", "--done", "it says hello"];
    let output = sandbox.sdd(&command).expect(0);
    let report = "Goal        Make the greeting friendly\nResult      approved\nDone        Did task 1\n\
        Changed     goal.txt\nIterations  1 of 5\nScore       9 of 10 (7 approves)\n\
        Tests       passed (`test -f goal.txt`)\nRemains     nothing reported\n";
    assert!(output.stdout.contains(report), "{output}");
    assert_eq!(sandbox.trace(), ["explorer:1:0", "implementer:1:0", "critic:1:0"]);
    assert!(sandbox.prompt(1).contains("One file is enough") && sandbox.prompt(2).contains("it says hello"));
    assert_eq!(branches(&sandbox), ["sdd/make-the-greeting-friendly"]);
    assert_eq!(sandbox.on_branch("goal.txt").unwrap(), "task 1 round 0\n");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    sandbox.sdd(&command).expect(0).says(report);
    assert_eq!(sandbox.calls().len(), 3);
    sandbox.git(&["merge", "-q", "sdd/make-the-greeting-friendly"]);
    sandbox.sdd(&command).expect(0);
    assert_eq!(sandbox.status()["branch"], "sdd/make-the-greeting-friendly-2", "once merged, it is new work");
    assert_eq!(sandbox.calls().len(), 6);
}

#[test]
fn files_are_relative_to_where_the_user_stands_and_bring_their_lockfiles() {
    let sandbox = Sandbox::new();
    sandbox.commit_file("web/src/a.txt", "");
    sandbox.sdd_in("web", &["loop", GOAL, "--files", "go.mod", "src", "../b.txt"]).expect(0);
    assert_eq!(sandbox.calls()[0].files, ["web/go.mod", "web/src/", "b.txt", "web/go.sum", "go.sum"]);
}

#[test]
fn bad_arguments_start_nothing() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&["loop", " "]).expect(2).says("empty");
    sandbox.sdd(&with(&["--max", "0"])).expect(2);
    sandbox.sdd(&with(&["../outside"])).expect(2).says("not a path inside the repository");
    assert!(sandbox.calls().is_empty() && branches(&sandbox).is_empty());
}

#[test]
fn each_iteration_hears_the_last_critique_or_test_output_alone() {
    let sandbox = Sandbox::new();
    sandbox.agent(&format!("[ $SDD_ROUND -ge 2 ] || {REJECTS}"));
    sandbox.sdd(&with(&["--test", "grep -q 'round 3' a.txt || { echo no-$((1+2)); false; }"])).expect(0).says("4 of 5");
    let heard: Vec<_> = sandbox.calls_of("implementer").into_iter().map(|call| call.prompt).collect();
    let mentions = |text: &str| heard.iter().map(|prompt| prompt.contains(text)).collect::<Vec<_>>();
    assert_eq!(mentions("gap-0"), [false, true, false, false]);
    assert_eq!(mentions("gap-1"), [false, false, true, false]);
    assert_eq!(mentions("no-3"), [false, false, false, true]);
    assert!(sandbox.calls().iter().all(|call| call.resume.is_none()));
}

#[test]
fn the_cap_stops_it_and_a_higher_one_lets_it_go_on() {
    let sandbox = Sandbox::new();
    sandbox.agent(REJECTS);
    let output = sandbox.sdd(&with(&["--max", "2"])).expect(3).says("not approved").says("2 of 2").says("6 of 10");
    output.says("Remains     gap-1").says("not run on the latest work");
    assert_eq!(sandbox.trace(), ["implementer:1:0", "critic:1:0", "implementer:1:1", "critic:1:1"]);
    assert_eq!(sandbox.on_branch("a.txt"), None);
    stays_paused(&sandbox, "paused-blocked", "blocked", &[&with(&["--max", "2"]), &LOOP, &["run"]]);
    sandbox.sdd(&with(&["--max", "1"])).expect(3).says("keeps its cap of 2");

    sandbox.agent("");
    sandbox.sdd(&with(&["b.txt", "--max", "3"])).expect(0).says("3 of 3");
    assert_eq!(sandbox.on_branch("b.txt").unwrap(), "task 1 round 2\n");
}

#[test]
fn the_critic_alone_cannot_approve() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&with(&["--max", "1", "--test", "false"])).expect(3).says("not approved").says("failed (`false`)");
    assert_eq!(sandbox.on_branch("a.txt"), None);
    sandbox.sdd(&["run"]).expect(3).says("failed (`false`)");
    answer(&sandbox, "blocked", "skip");
    sandbox.sdd(&["run"]).expect(3).says("not approved");
}

#[test]
fn it_stops_when_the_implementer_has_nothing_left() {
    let sandbox = Sandbox::new();
    sandbox.agent(&format!(
        r#"{REJECTS}
        [ $SDD_ROUND = 0 ] || reply '{{"status": "DONE", "nothing_left": true}}'"#
    ));
    sandbox.sdd(&LOOP).expect(3).says("nothing left to do").says("2 of 5");
    assert_eq!(sandbox.calls_of("implementer").len(), 2);
}

#[test]
fn a_critic_without_a_verdict_approves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"[ $SDD_ROLE != critic ] || reply '{"score": 11}'"#);
    sandbox.sdd(&LOOP).expect(3).says("not approved").says("none yet");
    assert_eq!(sandbox.trace(), ["implementer:1:0", "critic:1:0", "critic:1:0"]);
}

#[test]
fn only_what_the_arbiter_cannot_answer_reaches_the_user() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        r#"case $SDD_ROLE:$(nth) in
        implementer:1) reply '{"status": "NEEDS_CONTEXT", "question": "Tabs or spaces?"}' ;;
        implementer:2) reply '{"status": "NEEDS_CONTEXT", "question": "May I drop the table?"}' ;;
        arbiter:2) rule ask ;;
        esac"#,
    );
    sandbox.sdd(&LOOP).expect(3);
    assert!(question(&sandbox, "context")["text"].as_str().unwrap().contains("drop the table"));
    stays_paused(&sandbox, "paused-blocked", "context", &[&LOOP]);
    answer(&sandbox, "context", "Keep the table");
    sandbox.sdd(&["run"]).expect(0).says("1 of 5");
    assert!(sandbox.calls_of("implementer")[2].prompt.contains("Keep the table"));
}

#[test]
fn it_resumes_after_ctrl_c_and_after_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"[ $SDD_ROLE != critic ] || [ "$(nth)" = 3 ] || { mark "critic$(nth)"; await never; }"#);
    let mut runner = sandbox.spawn(&["loop", GOAL]);
    sandbox.await_mark("critic1");
    runner.signal(Signal::INT);
    runner.wait().expect(130);
    kill_at(&sandbox, &["loop", GOAL], "critic2");
    assert_eq!(sandbox.status()["state"], "interrupted");
    sandbox.sdd(&["run"]).expect(0).says("goal.txt: not validated: no check for this kind of file");
    assert_eq!(sandbox.trace(), ["explorer:1:0", "implementer:1:0", "critic:1:0", "critic:1:0", "critic:1:0"]);
}

#[test]
fn checks_of_the_changed_files_stand_in_for_tests() {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/python3", r#"grep -q 'round 1' "$3" || { echo "bad syntax in $3" >&2; exit 1; }"#);
    sandbox.commit_file("untouched.py", "");
    sandbox.commit_file("gone.py", "");
    sandbox.agent("[ $SDD_ROLE != implementer ] || { work; rm -f gone.py; reply '{\"status\": \"DONE\"}'; }");
    let output = sandbox.sdd(&with(&["it's.py", "gone.py"])).expect(0).says("2 of 5");
    output.says("no check vouches for 1 file:\n            a.txt: not validated");
    let prompt = &sandbox.calls_of("implementer")[1].prompt;
    assert!(prompt.contains("bad syntax in it's.py") && !prompt.contains("untouched.py"), "{prompt}");
}

#[test]
fn goals_that_begin_alike_get_a_run_each_and_no_branch_of_the_users() {
    let sandbox = Sandbox::new();
    sandbox.git(&["branch", "sdd/one-two-three-four-five-six"]);
    sandbox.commit_all("Move on");
    for goal in ["One two three four five six seven", "One two three four five six eight", "../.. \x1b[31m$(x)"] {
        let output = sandbox.sdd(&["loop", goal, "--files", "a.txt"]).expect(0);
        assert!(!output.stdout.contains('\x1b') && !output.stderr.contains('\x1b'));
    }
    let names = ["sdd/31m-x", "sdd/one-two-three-four-five-six"].map(String::from);
    assert_eq!(branches(&sandbox), [&names[..], &[format!("{}-2", names[1]), format!("{}-3", names[1])]].concat());
}

#[test]
fn with_json_the_report_stays_off_stdout() {
    let output = Sandbox::new().sdd(&with(&["--json"])).expect(0);
    assert!(output.stdout.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{output}");
    assert!(output.stderr.contains("Result      approved"), "{output}");
}
