//! What users do to the run branch and to their own checkout.

use super::*;

const COMMIT_ON_IT: &str =
    "git switch -q sdd/feature; echo mine >mine.txt; git add mine.txt; git commit -qm Mine; git switch -q main";
const MAIN_MOVES: &str = "echo upstream >upstream.txt; git add upstream.txt; git commit -qm Upstream";

#[test]
fn the_users_commits_are_built_on_and_tested_with() {
    for live in [false, true] {
        let sandbox = project(&chain(2));
        let log = sandbox.dir.join("tested");
        sandbox.config(&format!("{PLAIN}test = 'echo *.txt >>{}'", log.display()));
        let mut runner = held_at(&sandbox, "implementer:2", "");
        sandbox.sh(COMMIT_ON_IT).expect(0);
        let mine = sandbox.git(&["rev-parse", BRANCH]);
        if live {
            sandbox.mark("go");
        } else {
            runner.kill();
            runner = sandbox.spawn(&["run"]);
        }
        runner.wait().expect(0);
        assert_eq!(sandbox.git(&["rev-parse", "sdd/feature^"]), mine);
        assert_eq!(landed(&sandbox), ["1", "2"]);
        // Once before the landing, and once in a fresh worktree.
        assert_eq!(sandbox.read(log).matches("1.txt 2.txt mine.txt").count(), 2);
    }
}

#[test]
fn a_rewound_branch_has_its_lost_tasks_run_again() {
    let sandbox = project(&chain(3));
    held_at(&sandbox, "implementer:3", "").kill();
    let old = sandbox.git(&["rev-parse", BRANCH]);
    sandbox.git(&["branch", "-f", BRANCH, "sdd/feature^"]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(implemented(&sandbox), ["1", "2", "3", "2", "3"]);
    assert_eq!(landed(&sandbox), ["1", "2", "3"]);
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "task 2 round 0\n");
    assert!(is_kept(&sandbox, &old));
}

#[test]
fn a_branch_that_is_rewound_under_a_live_runner_is_not_overwritten_or_called_complete() {
    for call in ["implementer:2", "final-reviewer:final"] {
        let sandbox = project(&chain(2));
        let runner = held_at(&sandbox, call, "");
        sandbox.git(&["branch", "-f", BRANCH, "main"]);
        sandbox.mark("go");
        runner.wait().expect(1).says("was rewritten during the run");
        assert!(landed(&sandbox).is_empty());
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!(landed(&sandbox), ["1", "2"]);
    }
}

#[test]
fn a_rebased_or_squashed_branch_keeps_its_tasks_landed() {
    let squash = "git switch -q sdd/feature; git reset -q --soft main; git commit -qm 'All so far'";
    let rebase = |how: &str| format!("{MAIN_MOVES}; git rebase -q {how} main sdd/feature");
    // After this, the old tip no longer merges into the new one without a change.
    let amend = "; echo changed >1.txt; git commit -qam Changed";
    for rewrite in [squash.into(), rebase("--rebase-merges"), rebase(""), rebase("") + amend] {
        let sandbox = project(&chain(3));
        held_at(&sandbox, "implementer:3", "").kill();
        sandbox.sh(&format!("{rewrite}; git switch -q main")).expect(0);
        let rewritten = sandbox.git(&["rev-parse", BRANCH]);
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!(implemented(&sandbox), ["1", "2", "3", "3"], "{rewrite}");
        assert_eq!(sandbox.git(&["rev-parse", "sdd/feature^"]), rewritten);
    }
}

#[test]
fn the_final_review_reads_the_branch_as_it_was_rewritten() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "final-reviewer:final", "").kill();
    sandbox.sh(&format!("{MAIN_MOVES}; git rebase -q --rebase-merges main sdd/feature; git switch -q main")).expect(0);
    sandbox.agent(r#"git rev-parse HEAD >"$sandbox/reviewed""#);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.read("../reviewed").trim(), sandbox.git(&["rev-parse", BRANCH]));
}

#[test]
fn merging_the_branch_early_takes_nothing_out_of_the_final_review() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "final-reviewer:final", "").kill();
    sandbox.git(&["merge", "-q", "--no-ff", "--no-edit", BRANCH]);
    sandbox.sdd(&["run"]).expect(0);
    let reviews = sandbox.calls_of("final-reviewer");
    assert!(reviews.len() == 2 && reviews[1].prompt.contains("Task 1: Part 1"), "{reviews:?}");
}

#[test]
fn a_deleted_branch_is_made_again() {
    let sandbox = project(&chain(2));
    let delete = || sandbox.git(&["branch", "-D", BRANCH]);
    held_at(&sandbox, "implementer:2", "").kill();
    delete();
    wipe(&sandbox);
    let runner = held_at(&sandbox, "final-reviewer:final", "");
    delete();
    sandbox.mark("go");
    runner.wait().expect(0);
    assert_eq!(landed(&sandbox), ["1", "2"]);

    delete();
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(landed(&sandbox), ["1", "2"]);
    assert_eq!(implemented(&sandbox), ["1", "2", "2"]);

    sandbox.git(&["merge", "-q", BRANCH]);
    delete();
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.git(&["branch", "--list", BRANCH]), "");
}

#[test]
fn a_branch_of_the_users_with_the_same_name_is_left_alone() {
    let sandbox = project(&chain(1));
    sandbox.sh(&format!("git branch sdd/feature; {COMMIT_ON_IT}")).expect(0);
    let theirs = sandbox.git(&["rev-parse", BRANCH]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.status()["branch"], "sdd/docs-feature");
    assert_eq!(sandbox.git(&["rev-parse", BRANCH]), theirs);
}

#[test]
fn a_branch_that_is_checked_out_is_never_moved() {
    let places = [
        ("git switch -q sdd/feature", "git switch -q main"),
        ("git worktree add -q ../look sdd/feature", "git worktree remove ../look"),
    ];
    for (check_out, leave) in places {
        let sandbox = project(&chain(1));
        let runner = held_at(&sandbox, "implementer:1", "");
        sandbox.sh(check_out).expect(0);
        sandbox.mark("go");
        runner.wait().expect(3).says("is checked out in");
        sandbox.sdd(&["run"]).expect(3).says("is checked out in");
        assert!(landed(&sandbox).is_empty());
        assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

        sandbox.sh(leave).expect(0);
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!((landed(&sandbox), implemented(&sandbox)), (vec!["1".into()], vec!["1".into()]));
    }
}

#[test]
fn switching_branches_during_a_run_changes_neither_the_run_nor_the_checkout() {
    let sandbox = project(&chain(2));
    let runner = held_at(&sandbox, "implementer:1", "");
    sandbox.sh("git switch -q --orphan bare; echo 'not TOML' >.sdd.toml; echo mine >2.txt; git add 2.txt").expect(0);
    sandbox.mark("go");
    runner.wait().expect(0);
    assert_eq!(sandbox.git(&["show", "sdd/feature:2.txt"]), "task 2 round 0");
    assert_eq!(
        sandbox.git(&["status", "--porcelain", "--branch"]),
        "## No commits yet on bare\nA  2.txt\n?? .sdd.toml"
    );
}

#[test]
fn the_users_gc_may_run_at_any_time() {
    let sandbox = project(&["1", "2", "3", "4", "5", "6"].map(task));
    sandbox.agent("if [ $SDD_ROLE = implementer ]; then work; git add -A; git commit -qm Mine; fi");
    let mut runner = sandbox.spawn(&["run", PLAN]);
    while runner.is_running() {
        // It may give up on a ref that the runner is writing.
        sandbox.sh("git gc --quiet");
    }
    runner.wait().expect(0);
    assert_eq!(landed(&sandbox).len(), 6);
    assert_eq!(sandbox.calls().len(), 7);
    sandbox.git(&["fsck", "--full"]);
}
