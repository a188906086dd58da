//! Tasks that are red on purpose, where the way to green is not a straight one.

use crate::support::{PLAN, Sandbox, Task, task};

/// Settles any conflict in the shared `log` by keeping both sides, and adds the task's own line.
const APPENDS: &str =
    r#"[ $SDD_ROLE != implementer ] || { grep -v '^[<=>]' log >kept; echo $SDD_TASK >>kept; mv kept log; }"#;

/// The tests fail once there is a `1.txt` or a `2.txt`, until `green` holds. The tasks in `red` say that they leave them failing.
fn project(tasks: &[Task], green: &str, red: &str, snippet: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let test = format!("test = '! ls [12].txt || {{ {green}; }}'");
    sandbox.config(&format!("preflight = false\nfinal_review = false\n{test}\nscope.always = ['log']\n"));
    sandbox.commit_file("log", "start\n");
    sandbox.plan(tasks);
    let claim = r#"echo work >$SDD_TASK.txt; reply '{"status": "DONE", "leaves_tests_red": true}'"#;
    sandbox.agent(&format!("{snippet}\ncase $SDD_ROLE:$SDD_TASK in implementer:{red}) {claim} ;; esac"));
    sandbox
}

#[test]
fn two_halves_that_pass_together_land_together() {
    let tasks = [task("1"), task("2").after(&["1"]), task("3").after(&["1"])];
    let sandbox = project(&tasks, "[ -e 2.txt ] && [ -e 3.txt ]", "[123]", "");
    sandbox.sdd(&["run", PLAN]).expect(0).says("3 of 3 tasks landed");
    assert_eq!(sandbox.calls().len(), 6);
}

#[test]
fn two_that_conflict_are_merged_for_the_task_that_needs_both() {
    let sandbox = project(&[task("1"), task("2"), task("3").after(&["1", "2"])], "[ -e 3.txt ]", "[12]", APPENDS);
    sandbox.sdd(&["run", PLAN]).expect(0).says("3 of 3 tasks landed");
}

#[test]
fn the_fixer_starts_once_a_conflict_with_the_run_branch_is_settled() {
    let snippet = format!("{APPENDS}\n[ $SDD_ROLE:$SDD_TASK != implementer:1 ] || await landed");
    let sandbox = project(&[task("1"), task("2").after(&["1"]), task("3")], "[ -e 2.txt ]", "1", &snippet);
    let runner = sandbox.spawn(&["run", PLAN]);
    sandbox.wait_until(|| runner.stderr().contains("task 3: landed"));
    sandbox.mark("landed");
    runner.wait().expect(0).says("3 of 3 tasks landed");
}

#[test]
fn adding_the_fixer_takes_the_question_back() {
    let sandbox = project(&[task("1")], "[ -e 2.txt ]", "1", "");
    sandbox.sdd(&["run", PLAN]).expect(3).says("no later task makes it pass");
    sandbox.plan(&[task("1"), task("2").after(&["1"])]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.calls().len(), 4);
}

#[test]
fn a_merge_cannot_be_red_on_purpose() {
    let sandbox = project(&[task("3")], "[ ! -e 3.txt ]", "merge-1", "");
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.commit_file("1.txt", "");
    sandbox.sdd(&["sync"]).expect(3).says("The fix rounds are used up");
}
