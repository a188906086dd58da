//! With the notes gone, commits alone tell what landed.

use super::*;

const DROP_NOTES: &str = "git update-ref -d refs/notes/sdd";
const DROP_THE_REST: &str =
    "git branch -qD sdd/feature; git for-each-ref --format='delete %(refname)' refs/sdd | git update-ref --stdin";

#[test]
fn without_notes_only_the_unlanded_tasks_run_and_a_killed_calls_commit_is_kept() {
    let sandbox = project(&chain(2));
    let commit = r#"echo "$$" >2.txt; git add -A; git commit -qm Mine; git rev-parse HEAD >>"$sandbox/commits""#;
    held_at(&sandbox, "implementer:2", commit).kill();
    sandbox.sh(DROP_NOTES).expect(0);
    wipe(&sandbox);
    let status = sandbox.sdd(&["status", PLAN, "--json"]).json();
    assert_eq!([&status["tasks"][0]["state"], &status["tasks"][1]["state"]], ["landed", "pending"]);

    // The new ledger counts this call as the task's first too.
    sandbox.agent(&format!("if [ $SDD_ROLE = implementer ]; then {commit}; fi"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(implemented(&sandbox), ["1", "2", "2"]);
    assert_eq!(landed(&sandbox), ["1", "2"]);
    assert!(sandbox.read("../commits").lines().all(|commit| is_kept(&sandbox, commit)));
}

#[test]
fn trailers_tell_what_landed_after_a_merge_a_squash_or_a_rebase() {
    let merges = [
        "git merge -q --no-edit sdd/feature",
        "git merge -q --squash sdd/feature; git commit -q --no-edit",
        "git rebase -q --rebase-merges main sdd/feature; git switch -q main; git merge -q --ff-only sdd/feature",
    ];
    for merge in merges {
        let sandbox = project(&chain(2));
        sandbox.sdd(&["run", PLAN]).expect(0);
        sandbox.commit_file("upstream.txt", "upstream\n");
        sandbox.sh(&format!("{merge}; {DROP_NOTES}; {DROP_THE_REST}")).expect(0);
        wipe(&sandbox);
        // With no box ticked, the plan itself does not tell.
        sandbox.plan(&chain(3));
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(implemented(&sandbox), ["1", "2", "3"], "{merge}");
        assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), "3.txt\ndocs/feature.md");
    }
}

#[test]
fn work_in_hand_is_kept_when_its_task_lands_from_elsewhere() {
    let sandbox = project(&chain(1));
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.sh(&format!("git branch elsewhere sdd/feature; {DROP_NOTES}; {DROP_THE_REST}")).expect(0);
    let commit = r#"echo mine >1.txt; git add -A; git -c core.hooksPath= commit -qm Mine; git rev-parse HEAD >"$sandbox/commit""#;
    let mut runner = held_at(&sandbox, "implementer:1", commit);
    runner.signal(rustix::process::Signal::INT);
    runner.wait().expect(130);
    sandbox.git(&["branch", "-f", BRANCH, "elsewhere"]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\n");
    assert!(is_kept(&sandbox, &sandbox.read("../commit")));
}

#[test]
fn another_plans_trailers_land_nothing() {
    let sandbox = project(&chain(1));
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.sh(&format!("cp {PLAN} docs/other.md; git merge -q sdd/feature; {DROP_NOTES}")).expect(0);
    sandbox.sdd(&["run", "docs/other.md"]).expect(0);
    assert_eq!(implemented(&sandbox), ["1", "1"]);
}

#[test]
fn notes_that_vanish_under_a_live_runner_stop_it() {
    let sandbox = project(&chain(2));
    let runner = held_at(&sandbox, "implementer:2", "");
    sandbox.sh(DROP_NOTES).expect(0);
    runner.wait().expect(1).says("notes were rewritten");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(landed(&sandbox), ["1", "2"]);
}
