//! Tasks that are stuck: the arbiter, and the user's `answer`, `retry` and `skip`.

use crate::review::one_task;
use crate::support::*;

const ASKS: &str = r#"reply '{"status": "NEEDS_CONTEXT", "question": "Which port?", "session": "s1"}'"#;
const BLOCKED: &str = r#"reply '{"status": "BLOCKED", "blocker": "Too much", "session": "s1"}'"#;

#[test]
fn the_arbiter_answers_from_the_plan_and_the_same_agent_goes_on() {
    let sandbox = one_task(
        "",
        &format!("case $SDD_ROLE:$(nth) in implementer:1) work; {ASKS} ;; arbiter:1) rule answer 'Port 8080' ;; esac"),
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    let calls = sandbox.calls();
    assert!(
        calls[1].matter == "context" && calls[1].prompt.contains("Which port?") && calls[1].prompt.contains("<plan>")
    );
    assert!(
        calls[2].resume.as_deref() == Some("s1")
            && calls[2].prompt.contains("Port 8080")
            && calls[2].worktree == calls[0].worktree
    );
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\n".repeat(2));
}

/// Task 1 asks the user something. Task 2 waits on it, and task 3 does not.
fn one_asks(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1"), task("2").after(&["1"]), task("3")]);
    sandbox.agent(&format!(
        "case $SDD_ROLE:$SDD_TASK:$(nth) in implementer:1:1) work; {ASKS} ;; arbiter:*) rule ask ;; {more} esac"
    ));
    sandbox
}

fn states(sandbox: &Sandbox) -> String {
    sandbox.status()["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["state"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_question_parks_only_its_task_and_what_waits_on_it() {
    let sandbox = one_asks("");
    sandbox.sdd(&["run", PLAN]).expect(3).says("Which port?").says("git sdd answer q1");
    assert_eq!(states(&sandbox), "paused pending landed");
    let status = sandbox.status();
    assert_eq!(
        (&status["state"], &status["questions"][0]["task"], &status["questions"][0]["kind"]),
        (&"paused-blocked".into(), &"1".into(), &"context".into())
    );

    sandbox.sdd(&["answer", "q7", "no"]).expect(2);
    sandbox.sdd(&["answer", "q1", "Port", "9090"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert!(
        sandbox.calls().iter().any(|call| call.resume.as_deref() == Some("s1") && call.prompt.contains("Port 9090"))
    );
}

#[test]
fn an_answer_from_another_terminal_reaches_a_live_run() {
    let sandbox = one_asks("implementer:3:1) await resumed ;; implementer:1:2) mark resumed ;;");
    let run = sandbox.spawn(&["run", PLAN]);
    sandbox.wait_until(|| sandbox.status()["questions"][0]["id"] == "q1");
    assert_eq!(sandbox.status()["state"], "running");
    sandbox.sdd(&["answer", "q1", "Port 9090"]).expect(0);
    run.wait().expect(0);
}

#[test]
fn skipping_a_task_asks_about_those_that_need_it_and_keeps_its_work() {
    for (answer, second) in [("retry", "landed"), ("skip", "skipped")] {
        let sandbox = one_asks("");
        sandbox.sdd(&["run", PLAN]).expect(3);
        sandbox.sdd(&["skip", "3"]).expect(2).says("landed");
        sandbox.sdd(&["skip", "1"]).expect(0);
        sandbox.sdd(&["run"]).expect(3).says("which was skipped");
        sandbox.sdd(&["answer", "q2", answer]).expect(0);
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!(states(&sandbox), format!("skipped {second} landed"));
        assert_eq!(sandbox.on_branch("1.txt"), None);
        assert!(sandbox.git(&["log", "-p", "--glob=refs/sdd"]).contains("+task 1 round 0"));

        sandbox.sdd(&["retry", "1"]).expect(0);
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!((sandbox.on_branch("1.txt").is_some(), sandbox.calls_of("final-reviewer").len()), (true, 2));
    }
}

#[test]
fn skipping_a_running_task_stops_its_agent() {
    let sandbox = one_task("", r#"case $SDD_ROLE in implementer) work; mark working; await never ;; esac"#);
    let run = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("working");
    sandbox.sdd(&["skip", "1"]).expect(0);
    run.wait().expect(0);
    assert!(sandbox.git(&["log", "-p", "--glob=refs/sdd"]).contains("+task 1 round 0"));
}

#[test]
fn a_blocked_task_gets_context_or_a_stronger_model() {
    for (decision, resume, tier) in [("context", Some("s1"), "standard"), ("stronger", None, "best")] {
        let sandbox = one_task(
            "",
            &format!(
                "case $SDD_ROLE:$(nth) in implementer:1) {BLOCKED} ;; arbiter:1) rule {decision} 'See lib.rs' ;; esac"
            ),
        );
        sandbox.sdd(&["run", PLAN]).expect(0);
        let second = &sandbox.calls_of("implementer")[1];
        assert_eq!(
            (second.resume.as_deref(), second.tier.as_str(), second.prompt.contains("See lib.rs")),
            (resume, tier, true)
        );
    }
}

#[test]
fn a_split_is_done_by_fresh_agents_in_turn_and_reviewed_once() {
    let split = r#"reply "{\"rulings\": [{\"id\": \"$SDD_ITEMS\", \"decision\": \"split\", \"steps\": [\"Lay pipes\", \"Add taps\"]}]}""#;
    let sandbox =
        one_task("", &format!("case $SDD_ROLE:$(nth) in implementer:1) {BLOCKED} ;; arbiter:1) {split} ;; esac"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(
        sandbox.trace(),
        ["implementer:1:0", "arbiter:1:0", "implementer:1:0", "implementer:1:0", "reviewer:1:0"]
    );
    let calls = sandbox.calls();
    assert!(calls[2].prompt.contains("when it is: Lay pipes") && calls[3].prompt.contains("when it is: Add taps"));
    assert_eq!((&calls[2].resume, &calls[3].resume), (&None, &None));
}

#[test]
fn every_loop_through_the_arbiter_ends_at_the_user() {
    let stubbed =
        r#"reply '{"status": "DONE_WITH_CONCERNS", "concerns": [{"text": "The API is stubbed", "blocking": true}]}'"#;
    let again = r#"reply '{"status": "NEEDS_CONTEXT", "needs_files": ["x"]}'"#;
    for (stuck, ruling, most) in [
        (BLOCKED, "context", 5),
        (BLOCKED, "stronger", 2),
        (BLOCKED, "fine", 1),
        (ASKS, "answer", 5),
        (stubbed, "ask", 1),
        (again, "refuse", 2),
    ] {
        let sandbox =
            one_task("", &format!("case $SDD_ROLE in implementer) work; {stuck} ;; arbiter) rule {ruling} ;; esac"));
        sandbox.sdd(&["run", PLAN]).expect(3);
        assert_eq!(
            (sandbox.calls_of("implementer").len(), sandbox.on_branch("1.txt")),
            (most, None),
            "{stuck} {ruling}"
        );
    }
}

#[test]
fn an_implementer_that_crashes_is_tried_once_more_with_what_it_left() {
    let sandbox = one_task("", r#"case $SDD_ROLE:$(nth) in implementer:[12]) work; exit 7 ;; esac"#);
    sandbox.sdd(&["run", PLAN]).expect(3);
    assert!(sandbox.prompt(1).contains("code 7") && sandbox.prompt(1).contains("Half-written work"));
    sandbox.sdd(&["retry", "1", "Go", "gently"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert!(sandbox.prompt(2).contains("Go gently"));
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\n".repeat(3));
}

const BLOCKS: &str =
    r#"case $SDD_ROLE in arbiter) rule ask ;; implementer) [ $SDD_TASK = 3 ] || reply '{"status": "BLOCKED"}' ;; esac"#;

#[test]
fn an_id_that_two_runs_have_open_answers_neither() {
    let sandbox = crate::review::one_task("", BLOCKS);
    sandbox.write("other.md", task("1").to_string());
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sdd(&["run", "other.md"]).expect(3);
    sandbox.sdd(&["answer", "q1", "skip"]).expect(2).says("--plan feature or --plan other");
    sandbox.sh("git sdd answer q1 skip --plan other; git sdd answer q1 skip").expect(0);
}

#[test]
fn each_skipped_dependency_gets_a_question_of_its_own() {
    let sandbox = crate::review::one_task("", BLOCKS);
    sandbox.plan(&[task("1"), task("2"), task("3").after(&["1", "2"])]);
    sandbox.sdd(&["run", PLAN]).expect(3);
    for id in ["1", "2"] {
        sandbox.sdd(&["skip", id]).expect(0);
        sandbox.sdd(&["run"]).expect(3).says(&format!("needs task {id} (Part {id}), which was skipped"));
        sandbox.sdd(&["retry", "3"]).expect(0);
    }
    sandbox.sdd(&["run"]).expect(0);
}

#[test]
fn the_cost_of_other_roles_does_not_hide_an_implementer_that_reports_none() {
    let sandbox = Sandbox::new();
    sandbox.config("budget_usd = 1\n");
    sandbox.plan(&[task("1")]);
    sandbox.agent(r#"[ $SDD_ROLE != preflight ] || reply '{"usage": {"cost_usd": 0.01}}'"#);
    sandbox.sdd(&["run", PLAN]).expect(1).says("budget_usd cannot be enforced");
}
