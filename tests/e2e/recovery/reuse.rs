//! A plan's file after its run is merged: added to, or written over with the next plan.

use super::*;

const NEXT: &str = "# Another feature\n\n### Task 1: Something new\n\n**Files:** `new.txt`\n\n- [ ] Build it\n\n";

fn merged(how: &str) -> Sandbox {
    let sandbox = project(&chain(2));
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.sh(how).expect(0);
    sandbox
}

const MERGES: [&str; 3] =
    ["git sdd finish", "git sdd finish --linear", "git merge -q --squash sdd/feature; git commit -qm Squashed"];

#[test]
fn a_task_of_the_next_plan_is_built_though_the_last_had_its_title() {
    let forget = "git branch -qD sdd/feature; git for-each-ref --format='delete %(refname)' refs/sdd refs/notes | git update-ref --stdin";
    for how in MERGES.map(String::from).into_iter().chain([format!("git sdd finish; {forget}")]) {
        let sandbox = merged(&how);
        sandbox.plan_text(&format!("{NEXT}{}", task("2")));
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(sandbox.on_branch("2.txt").unwrap(), "task 2 round 0\ntask 2 round 0\n", "{how}");
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(implemented(&sandbox).len(), 4, "{how}");
    }
}

#[test]
fn the_next_plan_is_a_run_of_its_own_on_any_branch_and_however_main_has_moved() {
    let sandbox = project(&[task("1"), task("2")]);
    held_at(&sandbox, "implementer:2", "").kill();
    sandbox.sh(&format!("git sdd skip 2; git sdd run; {}; git switch -qc next", MERGES[2])).expect(0);
    sandbox.commit_file("1.txt", "changed since\n");
    sandbox.plan_text(&format!("{NEXT}{}", task("2")));
    sandbox.sdd(&["status"]).expect(0).says("holds another plan now");
    sandbox.sdd(&["run", PLAN]).expect(0).says("2 of 2 tasks landed on sdd/docs-feature");
    sandbox.git(&["update-ref", "-d", "refs/sdd/runs/docs-feature/ledger"]);
    let built = implemented(&sandbox);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(implemented(&sandbox), built);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "changed since\n");
    assert_eq!(sandbox.sdd(&["status", PLAN, "--json"]).json()["branch"], "sdd/docs-feature");
    sandbox.sdd(&["run", "feature"]).expect(0).says("1 of 2 tasks landed on sdd/feature");
}

#[test]
fn in_a_merged_plan_without_ticks_only_new_words_are_built_again() {
    let sandbox = project(&[]);
    let step = |id: &str, title: &str, words: &str| {
        format!("### Task {id}: {title}\n\n**Files:** `{title}.txt`\n\n**Step {id}.1:** Read\n\n- {id}.2 {words}\n\n")
    };
    sandbox.plan_text(&[step("1", "a", "Do it"), step("2", "b", "Use 2.4 or 3.4")].concat());
    sandbox.sh(&format!("git sdd run {PLAN}; git sdd finish")).expect(0);
    sandbox.plan_text(&[step("1", "new", "Do it"), step("2", "a", "Do it"), step("3", "b", "Use 2.4 or 3.5")].concat());
    sandbox.sdd(&["run", PLAN]).expect(0);
    let mut again = implemented(&sandbox).split_off(2);
    again.sort();
    assert_eq!(again, ["1", "3"]);
}

#[test]
fn an_added_task_builds_on_what_the_branch_has_become() {
    for how in MERGES {
        let sandbox = merged(how);
        let reviewed = sandbox.git(&["rev-parse", BRANCH]);
        sandbox.commit_file("3.txt", "mine\n");
        sandbox.plan_text(&format!("{}{}", sandbox.read(PLAN), task("3")));
        sandbox.sdd(&["status"]).expect(0).says("has edits that the run has not had");
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(implemented(&sandbox), ["1", "2", "3"], "{how}");
        assert_eq!(sandbox.on_branch("3.txt").unwrap(), "mine\ntask 3 round 0\n", "{how}");
        assert!(is_kept(&sandbox, &reviewed), "{how}");
        assert_eq!(sandbox.sdd(&["finish"]).expect(0).stderr, "");
    }
}

#[test]
fn before_the_merge_new_text_for_a_landed_task_gets_a_warning() {
    let sandbox = merged("true");
    sandbox.plan(&[task("1").text("And more."), task("2").after(&["1"])]);
    sandbox.sdd(&["run", PLAN]).expect(0).says("task 1 has landed, so its new text is not built");
    assert_eq!(implemented(&sandbox), ["1", "2"]);
}
