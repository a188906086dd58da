//! A task that needs a feature which is not there.

use serde_json::json;

use super::{answer, branches, drafts, kill_at, question, stays_paused};
use crate::support::{BRANCH, PLAN, Sandbox, task};

const RUN: [&str; 2] = ["run", PLAN];
const YES: [&str; 2] = ["run", "--yes"];
const CHILD: &str = "sdd/feature-a-cache";

/// A snippet's line by which the implementer that may write `file` is blocked until `lacks` exists.
fn needs(file: &str, lacks: &str, title: &str) -> String {
    let blocker = format!("needs-feature: {title}\nNothing stores results.");
    let blocked = json!({"status": "BLOCKED", "blocker": blocker, "usage": {"input_tokens": 10}});
    format!("[ \"$SDD_ROLE:$SDD_FILES\" != implementer:{file} ] || [ -f {lacks} ] || reply '{blocked}'\n")
}

/// A run that has asked whether to build a cache for task 1. `snippet` runs in every call.
fn asked(config: &str, snippet: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("review = 'none'\npreflight = false\nfinal_review = false\n{config}"));
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(&format!("{}{snippet}", needs("1.txt", "planned.txt", "A cache")));
    sandbox.sdd(&[&RUN[..], &["--yes"]].concat()).expect(3).says("A cache").says("Nothing stores results.");
    sandbox
}

#[test]
fn yes_plans_asks_builds_merges_and_resumes() {
    let sandbox = asked("test = 'true'", "");
    assert!(sandbox.on_branch("2.txt").is_some(), "only the task that asks is held");
    stays_paused(&sandbox, "paused-needs-feature", "needs-feature", &[&RUN, &YES]);
    answer(&sandbox, "needs-feature", "yes in memory only");
    sandbox.sdd(&["run"]).expect(3).says("### Task 1: Planned part").says("Task 1 waits for the feature: A cache");
    let prompt = &sandbox.calls_of("planner")[0].prompt;
    assert!(["Nothing stores results.", "in memory only", "Build part 1"].iter().all(|text| prompt.contains(text)));
    stays_paused(&sandbox, "paused-needs-feature", "approve-plan", &[&RUN, &["run"]]);
    assert_eq!(branches(&sandbox), [BRANCH]);

    answer(&sandbox, "approve-plan", "yes");
    sandbox.sdd(&["run"]).expect(0);
    let status = sandbox.status();
    assert_eq!(
        (&status["branch"], &status["state"], &status["stack"]),
        (&json!(BRANCH), &json!("complete"), &json!([]))
    );
    assert!(sandbox.on_branch("1.txt").is_some() && sandbox.on_branch("planned.txt").is_some());
    assert!(sandbox.git(&["show", &format!("{CHILD}:docs/feature-a-cache.md")]).contains("- [x] Build it"));
    assert!(sandbox.calls().last().unwrap().prompt.contains("now in the worktree: A cache"));
    sandbox.sdd(&["log"]).expect(0).says(&format!("Merge {CHILD}: A cache")).says("planner answered");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn no_and_skip_leave_the_run_idle_and_skip_records_a_bypass() {
    let sandbox = asked("", "");
    answer(&sandbox, "needs-feature", "no");
    stays_paused(&sandbox, "idle", "needs-feature", &[&RUN, &YES]);
    answer(&sandbox, "needs-feature", "skip not this quarter");
    stays_paused(&sandbox, "idle", "needs-feature", &[&RUN]);
    sandbox.sdd(&["log"]).expect(0).says("bypass: not this quarter");
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&YES).expect(0);
}

#[test]
fn a_refused_plan_does_not_run_and_yes_takes_an_open_approval() {
    let sandbox = asked("", "");
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&RUN).expect(3);
    answer(&sandbox, "approve-plan", "no");
    sandbox.sdd(&YES).expect(3);
    assert_eq!(branches(&sandbox), [BRANCH]);
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&RUN).expect(3);
    sandbox.sdd(&YES).expect(0);
    assert_eq!(sandbox.calls_of("planner").len(), 2);
}

#[test]
fn fast_follows_nest_three_deep_and_status_shows_the_stack() {
    let plans = |title: &str, file: &str| {
        let plan = drafts(&task("1").files(&[file]).to_string());
        format!("[ $SDD_ROLE != planner ] || ! grep -q '^{title}' \"$prompt\" || {plan}\n")
    };
    let script = [
        needs("planned.txt", "disk.txt", "A disk"),
        plans("A disk", "disk.txt"),
        needs("disk.txt", "power.txt", "Power"),
        plans("Power", "power.txt"),
        needs("power.txt", "\"$state/marks/mains\"", "Mains"),
        "[ $SDD_ROLE != arbiter ] || rule ask".into(),
    ];
    let sandbox = asked("", &script.concat());
    let stack = [BRANCH, CHILD, "sdd/feature-a-disk", "sdd/feature-power"];
    for depth in 1..=3 {
        answer(&sandbox, "needs-feature", "yes");
        sandbox.sdd(&YES).expect(3);
        assert_eq!(sandbox.status()["stack"], json!(stack[..=depth]));
    }
    let shown = "Stack: sdd/feature\n  waits for sdd/feature-a-cache\n    waits for sdd/feature-a-disk\n";
    sandbox.sdd(&["status"]).expect(0).says(shown);
    let outermost = sandbox.sdd(&["status", PLAN, "--json"]).json();
    assert_eq!(outermost["state"], "paused-needs-feature");
    assert_eq!(outermost["waits_for"], json!([{"task": "1", "title": "A cache", "branch": CHILD, "approved": true}]));
    stays_paused(&sandbox, "paused-blocked", "blocked", &[&["run"], &RUN]);

    sandbox.mark("mains");
    answer(&sandbox, "blocked", "retry");
    sandbox.sdd(&["run", "sdd/feature-power"]).expect(0);
    assert_eq!(sandbox.status()["branch"], BRANCH);
    assert!(["1.txt", "planned.txt", "disk.txt", "power.txt"].iter().all(|file| sandbox.on_branch(file).is_some()));
    assert_eq!(sandbox.calls_of("planner").len(), 3);
}

#[test]
fn a_kill_at_any_stage_repeats_no_recorded_call() {
    let script = format!(
        r#"case $SDD_ROLE:$(nth):$SDD_FILES in
        planner:1:) {} ;;
        planner:2:) mark revising; await never ;;
        implementer:2:planned.txt) mark building; await never ;;
        implementer:4:1.txt) mark resumed; await never ;;
        esac"#,
        drafts("No tasks yet.")
    );
    let gate = "test = '[ ! -f planned.txt ] || [ $SDD_PLAN != docs/feature.md ] || sh \"$HOME/gate\"'";
    let sandbox = asked(gate, &script);
    sandbox.write("../home/gate", r#"m=$HOME/../agent/marks; [ -e "$m/merging" ] || { : >"$m/merging"; sleep 100; }"#);
    answer(&sandbox, "needs-feature", "yes");
    for (stage, latest) in [("revising", BRANCH), ("building", CHILD), ("merging", BRANCH), ("resumed", BRANCH)] {
        kill_at(&sandbox, &YES, stage);
        assert_eq!(sandbox.status()["branch"], latest);
    }
    sandbox.sdd(&["run"]).expect(0);
    let planners = sandbox.calls_of("planner");
    assert!(planners.len() == 3 && planners[2].prompt.contains("No tasks yet."));
    assert_eq!(sandbox.calls_of("implementer").len(), 6);
    assert_eq!(sandbox.git(&["log", "--format=%s", "--grep=^Merge sdd/feature-a", BRANCH]).lines().count(), 1);
}

#[test]
fn a_planner_that_fails_hands_the_decision_back() {
    let sandbox = asked(
        "",
        &format!("case $SDD_ROLE:$(nth) in planner:[12]) exit 1 ;; planner:[345]) {} ;; esac", drafts("Hm.")),
    );
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&YES).expect(3);
    stays_paused(&sandbox, "paused-needs-feature", "blocked", &[&YES]);
    answer(&sandbox, "blocked", "retry");
    sandbox.sdd(&YES).expect(3).says("no plan that can run");
    assert_eq!(sandbox.calls_of("planner").len(), 5);
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&YES).expect(0);
}

#[test]
fn the_planner_and_the_feature_spend_from_the_plans_budget() {
    let plan = json!({"plan": task("1").files(&["planned.txt"]).to_string(), "usage": {"input_tokens": 100}});
    let script = format!(
        r#"[ $SDD_ROLE != planner ] || reply '{plan}'
        work; reply '{{"status": "DONE", "usage": {{"input_tokens": 60}}}}'"#
    );
    let sandbox = asked("budget_tokens = 50\njobs = 1", &script);
    answer(&sandbox, "needs-feature", "yes");
    for (spent, raised, calls) in [("70 of 50", "150", 2), ("170 of 150", "200", 3), ("230 of 200", "999", 4)] {
        sandbox.sdd(&YES).expect(3).says(spent);
        assert_eq!(sandbox.calls().len(), calls);
        answer(&sandbox, "budget", raised);
    }
    sandbox.sdd(&YES).expect(0);
}

#[test]
fn a_feature_that_is_not_built_is_not_merged_and_one_that_nobody_needs_is_not_resumed() {
    let sandbox = asked("", "[ \"$SDD_FILES\" != planned.txt ] || exit 1");
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&YES).expect(3);
    assert_eq!(question(&sandbox, "blocked")["id"], "q101", "no run below it has this id");
    answer(&sandbox, "blocked", "skip");
    sandbox.sdd(&YES).expect(3).says(&format!("No task of {CHILD} landed"));
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&YES).expect(3);
    assert_eq!(sandbox.status()["branch"], format!("{CHILD}-2"));

    sandbox.sdd(&["skip", "1", "--plan", PLAN]).expect(0);
    let calls = sandbox.trace();
    sandbox.sdd(&["run"]).expect(0);
    sandbox.sdd(&["run"]).expect(2).says("no plan was given");
    assert_eq!(sandbox.trace(), calls);
}

#[test]
fn a_goal_can_have_a_fast_follow_too() {
    let sandbox = Sandbox::new();
    sandbox.agent(&needs("goal.txt", "planned.txt", "A cache"));
    sandbox.sdd(&["loop", "Go fast", "--yes"]).expect(3);
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&["loop", "Go fast", "--yes"]).expect(0).says("planned.txt: not validated");
    assert!(sandbox.on_branch("goal.txt").is_some() && sandbox.on_branch("docs/plans/go-fast-a-cache.md").is_some());
}

#[test]
fn a_question_outlasts_the_kill_of_a_runner_that_is_busy_with_other_tasks() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1"), task("2")]);
    let lacks = needs("1.txt", "planned.txt", "A cache");
    sandbox.agent(&format!("{lacks}[ \"$SDD_TASK\" != 2 ] || await never"));
    let runner = sandbox.spawn(&RUN);
    sandbox.wait_until(|| sandbox.status()["questions"][0]["kind"] == "needs-feature");
    let asked = question(&sandbox, "needs-feature");
    runner.kill();
    sandbox.agent(&lacks);
    sandbox.sdd(&["run"]).expect(3);
    assert_eq!(question(&sandbox, "needs-feature"), asked);
    assert_eq!(sandbox.trace().iter().filter(|call| *call == "implementer:1:0").count(), 1);
}

#[test]
fn two_features_are_built_in_turn_and_finish_delivers_both() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1"), task("2")]);
    let second = format!("[ $SDD_ROLE:$(nth) != planner:2 ] || {}", drafts(&task("1").files(&["b.txt"]).to_string()));
    sandbox.agent(&[needs("1.txt", "planned.txt", "A cache"), needs("2.txt", "b.txt", "A cache"), second].concat());
    sandbox.sdd(&RUN).expect(3);
    for id in ["q1", "q2"] {
        sandbox.sdd(&["answer", id, "yes"]).expect(0);
    }
    sandbox.sdd(&YES).expect(0);
    assert_eq!(branches(&sandbox), [BRANCH, CHILD, &format!("{CHILD}-2")]);
    sandbox.sdd(&["finish", "--linear"]).expect(0);
    assert!(["1.txt", "2.txt", "planned.txt", "b.txt"].iter().all(|file| sandbox.path(file).exists()));
}

#[test]
fn the_feature_is_built_behind_the_test_command_that_the_run_was_given() {
    let sandbox = asked("", "");
    sandbox.sdd(&["run", "--test", "echo $SDD_PLAN >>$HOME/tested"]).expect(3);
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&YES).expect(0);
    assert!(sandbox.read(sandbox.home.join("tested")).contains("feature-a-cache.md"));
}

#[test]
fn skipping_the_task_stops_the_feature_that_is_being_built_for_it() {
    let sandbox = asked("", "[ \"$SDD_FILES\" != planned.txt ] || { mark building; await never; }");
    answer(&sandbox, "needs-feature", "yes");
    let runner = sandbox.spawn(&YES);
    sandbox.await_mark("building");
    sandbox.sdd(&["skip", "1", "--plan", PLAN]).expect(0);
    runner.wait().expect(0).says("1 of 2 tasks landed on sdd/feature");
}

#[test]
fn a_goal_whose_tests_fail_at_the_start_gets_its_feature() {
    let sandbox = Sandbox::new();
    sandbox.config("review = 'none'\npreflight = false\nfinal_review = false\ntest = 'ls goal.txt'\n");
    sandbox.agent(&needs("goal.txt", "planned.txt", "A cache"));
    sandbox.sdd(&["loop", "Make the tests pass"]).expect(3);
    answer(&sandbox, "needs-feature", "yes");
    sandbox.sdd(&YES).expect(3);
    answer(&sandbox, "baseline", "untested");
    sandbox.sdd(&YES).expect(0);
    assert!(sandbox.calls().iter().all(|call| call.task != "merge-1"));
}
