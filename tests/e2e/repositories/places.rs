//! Where a run is started, and what things are called.

use std::fs;

use super::{tasks, whole_run, whole_run_from, with_plan};
use crate::clones::go_to;
use crate::support::{Sandbox, task};

#[test]
fn a_subfolder() {
    let sandbox = with_plan(Sandbox::new());
    whole_run_from(&sandbox, "docs", "feature.md");
    assert!(sandbox.on_branch("1.txt").is_some());
    assert_eq!(sandbox.sdd_in("docs", &["status", "feature.md", "--json"]).json()["state"], "complete");
}

#[test]
fn a_linked_worktree() {
    let mut sandbox = Sandbox::new();
    // A git that does not know the setting ignores it.
    sandbox.git(&["config", "worktree.useRelativePaths", "true"]);
    sandbox.git(&["worktree", "add", "-q", "../linked"]);
    go_to(&mut sandbox, "linked");
    let mut sandbox = with_plan(sandbox);
    whole_run(&sandbox);
    go_to(&mut sandbox, "repo");
    assert_eq!(sandbox.status()["state"], "complete");
}

#[test]
fn a_linked_worktree_of_a_bare_repository() {
    let mut sandbox = with_plan(Sandbox::new());
    sandbox.config("test = 'true'\nsetup = 'git status && git config made.by setup'\n");
    sandbox.sh("git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../linked main").expect(0);
    sandbox.sdd_in("../bare.git", &["status"]).expect(2).says("this repository is bare");
    go_to(&mut sandbox, "linked");
    whole_run(&sandbox);
}

#[test]
fn a_checkout_that_is_itself_a_submodule() {
    let mut sandbox = with_plan(Sandbox::new());
    sandbox
        .sh("git init -q ../outer; cd ../outer; git -c protocol.file.allow=always submodule -q add ../repo")
        .expect(0);
    go_to(&mut sandbox, "outer/repo");
    whole_run(&sandbox);
}

#[test]
fn odd_names_for_the_repository_the_plan_and_the_files() {
    let sandbox = Sandbox::new();
    let odd = sandbox.dir.join("-it's a \"répo\" [1] $x");
    let mut sandbox = sandbox.with_env("XDG_STATE_HOME", odd.join("état"));
    fs::create_dir(&odd).unwrap();
    fs::rename(&sandbox.repo, odd.join("-日本 'x'")).unwrap();
    sandbox.repo = odd.join("-日本 'x'");
    let files = ["-rf.txt", "a b/it's.txt", "-d/say \"é\".txt", "日本語/ファイル.txt"];
    let [_, _, third] = tasks();
    let (first, second) = (task("1").files(&files[..2]), task("2").files(&files[2..]));
    sandbox.write("-l'été \"plan\".md", format!("# Odd\n\n{first}{second}{third}"));
    sandbox.config("test = 'true'\nsetup = 'git config made.by setup'\n");
    sandbox.script(".git/hooks/pre-commit", "echo ran >>~/hook.log");

    whole_run_from(&sandbox, ".", "./-l'été \"plan\".md");
    assert_eq!(sandbox.status()["branch"], "sdd/l-été-plan");
    assert!(files.iter().all(|file| sandbox.on_branch(file).is_some()));
    assert_eq!(sandbox.read(sandbox.home.join("hook.log")).lines().count(), 3);
}

#[test]
fn the_next_command_works_for_a_plan_that_begins_with_a_dash() {
    let sandbox = Sandbox::new();
    sandbox.write("-it's.md", format!("# Odd\n\n{}", task("1")));
    let next = sandbox.sdd(&["status", "./-it's.md", "--json"]).json()["next"].clone();
    sandbox.sh(next.as_str().unwrap()).expect(0);
    assert!(sandbox.on_branch("1.txt").is_some());
}
