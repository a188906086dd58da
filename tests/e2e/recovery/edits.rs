//! Plans that change between runs.

use super::*;

const COMMITS: &str =
    r#"echo old >"$SDD_TASK.txt"; git add -A; git commit -qm Old; git rev-parse HEAD >"$sandbox/commit""#;

/// The task of this title, which writes `TITLE.txt`, under any number.
fn titled(id: &str, title: &str) -> Task {
    task(id).title(title).files(&[&format!("{title}.txt")])
}

/// The step has the task's number in it, and renumbering is not to change a task's words.
fn write_plan(sandbox: &Sandbox, tasks: &[Task]) {
    let text: String = tasks.iter().map(Task::to_string).collect();
    let steps = text.lines().map(|line| if line.starts_with("- [ ]") { "- [ ] Build it" } else { line });
    sandbox.write(PLAN, format!("# Feature\n\n{}\n", steps.collect::<Vec<_>>().join("\n")));
}

#[test]
fn renumbered_tasks_keep_their_state_and_a_reused_number_is_not_taken_for_done() {
    let sandbox = project(&[]);
    write_plan(&sandbox, &[titled("1", "a"), titled("2", "b").after(&["1"])]);
    held_at(&sandbox, "implementer:2", "echo half >b.txt").kill();

    write_plan(&sandbox, &[titled("1", "new"), titled("2", "a"), titled("3", "b").after(&["2"])]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("a.txt").unwrap(), "task 1 round 0\n");
    assert_eq!(sandbox.on_branch("b.txt").unwrap(), "half\ntask 3 round 0\n");
    assert_eq!(sandbox.on_branch("new.txt").unwrap(), "task 1 round 0\n");
    assert_eq!(sandbox.on_branch(PLAN).unwrap(), sandbox.read(PLAN).replace("[ ]", "[x]"));
}

#[test]
fn a_task_added_to_a_complete_run_runs_alone_and_gets_a_final_review() {
    let sandbox = project(&chain(1));
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.plan(&chain(2));
    sandbox.sdd(&["run", PLAN]).expect(0);
    let reviewed = "final-reviewer:final:0";
    assert_eq!(sandbox.trace(), ["implementer:1:0", reviewed, "implementer:2:0", reviewed]);
    assert_eq!(landed(&sandbox), ["1", "2"]);
}

#[test]
fn a_removed_task_does_not_land_and_its_work_is_kept() {
    let sandbox = project(&chain(2));
    held_at(&sandbox, "implementer:2", &format!("{COMMITS}; echo uncommitted >>2.txt")).kill();
    sandbox.plan(&chain(1));
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(landed(&sandbox), ["1"]);
    wipe(&sandbox);
    assert!(is_kept(&sandbox, &sandbox.read("../commit")));
    sandbox.sh("git grep -q uncommitted $(git for-each-ref --format='%(refname)' refs/sdd)").expect(0);
}

#[test]
fn a_reworded_task_starts_over_and_is_told_where_its_work_is() {
    let sandbox = project(&chain(1));
    let mut runner = held_at(&sandbox, "implementer:1", COMMITS);
    runner.signal(rustix::process::Signal::INT);
    runner.wait().expect(130);
    sandbox.plan(&[task("1").text("Do it another way.")]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\n");
    let (prompt, commit) = (sandbox.prompt(1), sandbox.read("../commit"));
    assert!(prompt.contains("Do it another way.") && prompt.contains(commit.trim()), "{prompt}");
    assert!(is_kept(&sandbox, &commit));
}

#[test]
fn a_killed_calls_commit_is_kept_though_its_task_starts_over_and_lands() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", COMMITS).kill();
    wipe(&sandbox);
    sandbox.plan(&[task("1").text("Do it another way.")]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\n");
    assert!(is_kept(&sandbox, &sandbox.read("../commit")));
}

#[test]
fn a_started_task_waits_for_a_dependency_that_it_has_gained() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", "").kill();
    sandbox.plan(&[task("1").after(&["2"]), task("2")]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(landed(&sandbox), ["2", "1"]);
}

#[test]
fn an_edit_counts_only_on_the_branch_that_the_run_started_from() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", "").kill();
    sandbox.git(&["switch", "-qc", "elsewhere"]);
    sandbox.plan(&chain(2));
    sandbox.sdd(&["run", PLAN]).expect(0).says("edits count only on the branch main");
    assert_eq!(landed(&sandbox), ["1"]);
}

#[test]
fn a_broken_edit_changes_nothing() {
    let sandbox = project(&chain(2));
    held_at(&sandbox, "implementer:2", "").kill();
    let before = records(&sandbox);
    sandbox.plan(&[task("1").after(&["2"]), task("2").after(&["1"])]);
    sandbox.sdd(&["run"]).expect(2).says("cycle");
    assert_eq!(records(&sandbox), before);
    sandbox.plan(&chain(2));
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(implemented(&sandbox), ["1", "2", "2"]);
}

#[test]
fn of_two_tasks_with_one_title_the_one_that_is_left_is_not_taken_for_the_landed_one() {
    let tests = |id: &str, file: &str| task(id).title("Add tests").files(&[file]);
    let sandbox = project(&[]);
    write_plan(&sandbox, &[tests("1", "a.txt"), titled("2", "b").after(&["1"]), tests("3", "c.txt").after(&["2"])]);
    held_at(&sandbox, "implementer:2", "").kill();
    write_plan(&sandbox, &[titled("1", "b"), tests("2", "c.txt").after(&["1"])]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("c.txt").unwrap(), "task 2 round 0\n");
}

#[test]
fn an_id_that_an_edit_has_given_to_another_task_steers_neither() {
    let sandbox = project(&[]);
    write_plan(&sandbox, &[titled("1", "a"), titled("2", "b").after(&["1"])]);
    held_at(&sandbox, "implementer:1", "").kill();
    write_plan(&sandbox, &[titled("1", "a"), titled("2", "new"), titled("3", "b")]);
    sandbox.sdd(&["skip", "2"]).expect(2).says("task 2 is b in the run, and new in the edited plan");
    sandbox.sdd(&["skip", "b"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!((sandbox.on_branch("b.txt"), sandbox.on_branch("new.txt").is_some()), (None, true));
}

#[test]
fn a_reworded_task_is_told_of_its_uncommitted_work() {
    let sandbox = project(&chain(1));
    sandbox.agent(
        r#"case $SDD_ROLE in arbiter) rule ask ;; *) echo half >1.txt; reply '{"status": "NEEDS_CONTEXT"}' ;; esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.agent("");
    sandbox.plan(&[task("1").text("In blue.")]);
    sandbox.sdd(&["run"]).expect(0);
    let prompt = &sandbox.calls_of("implementer")[1].prompt;
    let commit = prompt.split_once("earlier text is in commit ").unwrap().1.split(';').next().unwrap();
    assert_eq!(sandbox.git(&["show", &format!("{commit}:1.txt")]), "half");
}
