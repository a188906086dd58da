//! What has to hold however often a run was killed.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use git_sdd::engine::Record;
use git_sdd::git::Repo;
use git_sdd::ledger::Ledger;

use super::processes;
use crate::recovery::{landed, records, wipe};
use crate::support::{BRANCH, PLAN, Sandbox};

/// The user's files, index, stash, hooks and branches.
pub struct Checkout(String, Vec<u8>);

impl Checkout {
    pub fn make_untidy(sandbox: &Sandbox) -> Checkout {
        let script = "echo stashed >README.md; git stash -q; git branch other
            echo staged >README.md; git add README.md; echo unstaged >README.md; echo untracked >shared.txt";
        sandbox.sh(script).expect(0);
        Checkout::read(sandbox)
    }

    fn read(sandbox: &Sandbox) -> Checkout {
        let script = "cat .git/HEAD; git stash list; git for-each-ref refs/heads/main refs/heads/other refs/stash
            git config --local --list | grep -v '^includeif.gitdir:./worktrees/git-sdd-slot-'
            { find . -name .git -prune -o -type f -print; find .git/hooks -type f; } | sort | xargs tail -n +1";
        Checkout(sandbox.sh(script).expect(0).stdout, fs::read(sandbox.path(".git/index")).unwrap())
    }

    pub fn assert_unchanged(&self, sandbox: &Sandbox) {
        let now = Checkout::read(sandbox);
        assert_eq!(now.0, self.0);
        assert!(now.1 == self.1, "the index has changed");
    }
}

/// The ledger opens, and begins with all that it had `before`.
pub fn ledger_only_grew(sandbox: &Sandbox, before: &mut Vec<Record>) {
    let repo = Arc::new(Repo::open(&sandbox.repo).unwrap());
    let now = Ledger::read(&repo, "feature").unwrap().map(|(_, records)| records).unwrap_or_default();
    assert!(now.starts_with(before), "the ledger has lost events");
    *before = now;
}

pub fn run(sandbox: &Sandbox, dir: &Path) {
    assert_eq!(processes::in_sandbox(sandbox), [""; 0], "processes are left");
    assert_eq!(sandbox.status()["state"], "complete");
    let mut tasks = landed(sandbox);
    tasks.sort();
    assert_eq!(tasks, ["1", "2", "3", "4", "final"], "each task lands once");
    let conflicted = no_step_was_repeated(sandbox);
    the_tree_is_right(sandbox, dir, &conflicted);

    let fsck = sandbox.sh("git fsck --full --strict --no-dangling --no-progress").expect(0);
    assert_eq!(fsck.stdout + &fsck.stderr, "");
    let litter = "find .git/worktrees ../home/.local/state -name '*-fresh' -o -name '*.building' -o -name rescued";
    assert_eq!(sandbox.sh(litter).stdout, "");

    wipe(sandbox);
    let kept = sandbox.git(&["rev-list", "--all"]);
    for commit in sandbox.read(dir.join("commits")).lines() {
        assert!(kept.contains(commit), "an agent's commit {commit} is lost");
    }
}

/// Returns the task that had to settle the conflict.
fn no_step_was_repeated(sandbox: &Sandbox) -> String {
    let (mut open, mut begun, mut answered, mut passed) = (BTreeMap::new(), Vec::new(), Vec::new(), HashSet::new());
    for record in records(sandbox) {
        // The plan is never edited, so a task's key is its id.
        let task = record.get("key").map_or("final".into(), ToString::to_string);
        match record["event"].as_str().unwrap() {
            "calling" => {
                let role = record["role"].as_str().unwrap();
                let call = format!("{role}:{}:{}", if role == "preflight" { "" } else { &task }, record["round"]);
                assert!(!answered.contains(&call), "{call} was made again after its result was recorded");
                begun.push(call.clone());
                assert_eq!(open.insert(task, call), None, "two calls at once for one task");
            }
            "called" if record["end"] == "responded" => answered.push(open.remove(&task).unwrap()),
            "called" => assert!(record["end"] == "interrupted" && open.remove(&task).is_some(), "{record}"),
            "tested" => {
                assert!(record["passed"] == true && record.get("flaky").is_none(), "{record}");
                let tree = (record["purpose"] != "fresh").then(|| record["content"].to_string());
                assert!(passed.insert(tree), "tests that had passed were run again: {record}");
            }
            _ => {}
        }
    }
    for call in sandbox.trace() {
        let position = begun.iter().position(|known| *known == call);
        begun.remove(position.unwrap_or_else(|| panic!("the ledger does not know of a call {call}")));
    }
    let conflicted = if answered.iter().any(|call| call == "implementer:3:1") { "3" } else { "4" };
    let mut expected = ["preflight::0", "arbiter:2:0", "final-reviewer:final:0"].map(String::from).to_vec();
    expected.extend((1..=4).flat_map(|task| [format!("implementer:{task}:0"), format!("reviewer:{task}:0")]));
    expected.extend(
        ["1", conflicted, "final"]
            .iter()
            .flat_map(|task| [format!("implementer:{task}:1"), format!("re-reviewer:{task}:1")]),
    );
    expected.sort();
    answered.sort();
    assert_eq!(answered, expected);
    conflicted.into()
}

fn the_tree_is_right(sandbox: &Sandbox, dir: &Path, conflicted: &str) {
    let show = |path: &str| sandbox.git(&["show", &format!("{BRANCH}:{path}")]);
    let mut paths = vec!["docs/feature-concerns.md".to_owned(), PLAN.into(), "shared.txt".into()];
    assert_eq!(sandbox.read(dir.join("lost")), "", "an implementer did not get these lines of an earlier call");
    for task in ["1", "2", "3", "4", "final"] {
        let (file, diary) = (format!("work/{task}.txt"), format!("work/{task}.diary"));
        let round = u32::from(["1", conflicted, "final"].contains(&task));
        assert_eq!(show(&file), format!("task {task} round {round}"));
        let written =
            ["committed", "drafted"].map(|list| fs::read_to_string(dir.join(list).join(task)).unwrap_or_default());
        let found = show(&diary);
        for line in written.concat().lines() {
            assert!(found.lines().any(|other| other == line), "`{line}` is not in {diary}:\n{found}");
        }
        paths.extend([diary, file]);
    }
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), paths.join("\n"));
    assert_eq!(show("shared.txt"), "3\n4");
    assert_eq!(show(PLAN), sandbox.read(PLAN).replace("[ ]", "[x]").trim_end());
    assert_eq!(show("docs/feature-concerns.md"), "# Implementation concerns\n\n## Task 1: Part 1\n\n- An edge case");
}
