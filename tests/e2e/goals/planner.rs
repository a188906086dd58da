//! `plan`.

use rustix::process::Signal;

use super::{branches, drafts};
use crate::support::{Sandbox, task};

const NO_FILES: &str = "# Vague\n\n### Task 1: Something\n\n**Depends on:** none\n";

#[test]
fn the_plan_is_written_beside_any_other_and_leaves_no_run() {
    let sandbox = Sandbox::new();
    let first = sandbox.sdd(&["plan", "Add a login page"]).expect(0).says("git sdd run docs/plans/").stdout;
    let first = first.trim();
    assert!(first.starts_with("docs/plans/20") && first.ends_with("-add-a-login-page.md"), "{first}");
    let call = &sandbox.calls()[0];
    assert!(call.prompt.contains("Add a login page") && call.tier == "best" && call.worktree != sandbox.repo);
    assert_eq!(sandbox.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert_eq!(sandbox.sdd(&["check", first, "--json"]).json()["warnings"], serde_json::json!([]));

    sandbox.write(first, "mine");
    let second = sandbox.sdd(&["plan", "Add a login page"]).expect(0).stdout;
    assert_eq!(sandbox.read(first), "mine");
    sandbox.sdd(&["run", second.trim()]).expect(0);
    assert!(sandbox.on_branch("planned.txt").is_some());
}

#[test]
fn output_is_never_overwritten_even_if_it_appears_meanwhile() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&["plan", "Goal", "--output", "README.md"]).expect(2).says("never overwritten");
    assert!(sandbox.calls().is_empty());
    assert_eq!(sandbox.sdd(&["plan", "Goal", "--output", "new/p.md"]).expect(0).stdout, "new/p.md\n");
    sandbox.agent(r#"echo mine >"$sandbox/repo/late.md""#);
    let elsewhere = sandbox.sdd(&["plan", "Goal", "-o", "late.md"]).expect(0).says("cannot write late.md").stdout;
    assert_eq!(sandbox.read("late.md"), "mine\n");
    assert_eq!(sandbox.read(elsewhere.trim()), sandbox.read("new/p.md"));
}

#[test]
fn errors_and_warnings_go_back_to_the_planner() {
    let sandbox = Sandbox::new();
    let cycle = format!("{}{}", task("1").after(&["2"]), task("2").after(&["1"]));
    sandbox.agent(&format!("case $(nth) in 1) {} ;; 2) {} ;; esac", drafts(&cycle), drafts(NO_FILES)));
    sandbox.sdd(&["plan", "Goal", "-o", "p.md"]).expect(0);
    assert!(sandbox.prompt(1).contains("dependency cycle") && sandbox.prompt(1).contains("Part 2"));
    assert!(sandbox.prompt(2).contains("declares no files"));
    assert!(sandbox.read("p.md").contains("Planned part"));
}

#[test]
fn after_three_drafts_the_best_is_written_if_it_can_run() {
    let sandbox = Sandbox::new();
    sandbox.agent(&format!("[ $(nth) != 2 ] || {}; {}", drafts(NO_FILES), drafts("Just do it.")));
    sandbox.sdd(&["plan", "Goal", "-o", "p.md"]).expect(0).says("declares no files");
    assert_eq!((sandbox.read("p.md").as_str(), sandbox.calls().len()), (NO_FILES, 3));
    sandbox.sdd(&["plan", "Goal", "-o", "q.md"]).expect(1).says("no tasks found");
    assert!(!sandbox.path("q.md").exists() && sandbox.calls().len() == 6);
}

#[test]
fn a_call_without_a_result_is_tried_once_more() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $(nth) = 2 ] || exit 7");
    sandbox.sdd(&["plan", "Goal", "-o", "p.md"]).expect(0);
    assert!(sandbox.prompt(1).contains("gave no valid result"));
    sandbox.sdd(&["plan", "Goal", "-o", "q.md"]).expect(1).says("no valid result, twice");
    assert_eq!(sandbox.calls().len(), 4);
}

#[test]
fn ctrl_c_ends_the_planner_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo scribble >README.md; mark planning; await never");
    let mut planner = sandbox.spawn(&["plan", "Goal"]);
    sandbox.await_mark("planning");
    planner.signal(Signal::INT);
    planner.wait().expect(130);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert!(branches(&sandbox).is_empty() && sandbox.status()["plan"].is_null());
}

#[test]
fn a_rate_limit_is_waited_out_and_is_no_failure() {
    let sandbox = Sandbox::new();
    let limit = serde_json::json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "API Error: 429 rate_limit_error"});
    sandbox.script("../bin/claude", &format!("cat >/dev/null; echo '{limit}'; exit 1"));
    let mut planner = sandbox.spawn(&["plan", "Goal", "--agent", "claude"]);
    sandbox.wait_until(|| planner.stderr().contains("rate limit; waiting") || !planner.is_running());
    planner.signal(Signal::INT);
    planner.wait().expect(130).says("rate limit; waiting");
}
