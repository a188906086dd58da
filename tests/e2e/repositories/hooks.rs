//! The user's own hooks, and installers of them, as shell scripts.

use rustix::process::Signal;

use super::{users_own, whole_run, with_plan};
use crate::support::{PLAN, Sandbox, task};

/// Writes where git says, as lefthook does.
const INSTALLER: &str = r#"
hooks=$(git rev-parse --git-path hooks); mkdir -p "$hooks"
for name in pre-commit reference-transaction commit-msg; do
    rm -f "$hooks/$name"; printf '#!/bin/sh\n' >"$hooks/$name"; chmod +x "$hooks/$name"
done"#;

pub(super) fn our_hooks(sandbox: &Sandbox) -> String {
    sandbox.sh("cd .git/sdd/hooks; ls; grep -L ' hook ' * || true").expect(0).stdout
}

#[test]
fn a_worktrees_own_hooks_path() {
    let sandbox = with_plan(Sandbox::new());
    sandbox.script("../mine/pre-commit", "git diff --cached --name-only >>~/hook.log");
    sandbox.script("../bin/installer", &format!("{INSTALLER}\ngit config --worktree core.hooksPath elsewhere"));
    // The runner's environment is not what guards the worktree: someone who works there by hand has none of it.
    sandbox.config("setup = 'installer'\ntest = 'git rev-parse --git-path hooks | grep -q sdd/hooks'\n");
    sandbox.git(&["config", "extensions.worktreeConfig", "true"]);
    sandbox.git(&["config", "--worktree", "core.hooksPath", sandbox.dir.join("mine").to_str().unwrap()]);
    whole_run(&sandbox);
    assert_eq!(sandbox.sh("sort ~/hook.log").stdout, "1.txt\n2.txt\n3.txt\n");
}

#[test]
fn an_installer_in_setup_or_in_a_hook_changes_nobodys_hooks() {
    let sandbox = with_plan(Sandbox::new());
    sandbox.script(
        "../bin/installer",
        &format!("{INSTALLER}\necho new >\"$(git rev-parse --git-path info)/lefthook.checksum\""),
    );
    sandbox.config("setup = 'installer && git config core.hooksPath .husky/_'\ntest = 'true'\n");
    sandbox.script(".git/hooks/pre-commit", "installer; echo ran >>~/hook.log");
    whole_run(&sandbox);
    assert_eq!(our_hooks(&sandbox), "pre-commit\npre-push\nreference-transaction\n");
    assert_eq!(sandbox.read(sandbox.home.join("hook.log")).lines().count(), 3);
}

#[test]
fn hooks_that_an_agent_installs_over_ours_do_not_outlast_its_call() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    sandbox.script("../bin/installer", INSTALLER);
    sandbox.script(".git/hooks/pre-commit", "echo ran >>~/hook.log");
    sandbox.agent(r#"[ "$SDD_ROLE" = implementer ] && installer"#);
    let before = users_own(&sandbox);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(users_own(&sandbox), before);
    assert_eq!(our_hooks(&sandbox), "pre-commit\npre-push\nreference-transaction\n");
    assert_eq!(sandbox.read(sandbox.home.join("hook.log")), "ran\n");
}

/// As husky does.
const SETS_HOOKS_PATH: &str = "mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; git config core.hooksPath .husky/_";

#[test]
fn a_hooks_path_that_an_agent_or_a_test_sets_is_taken_back() {
    let absolute = "git config core.hooksPath \"$PWD/hooks\"";
    for (mine, agent, test) in [("", SETS_HOOKS_PATH, ""), ("mine", "", SETS_HOOKS_PATH), ("", "", absolute)] {
        let sandbox = with_plan(Sandbox::new());
        sandbox.agent(agent);
        sandbox.script("../bin/suite", test);
        sandbox.config("test = 'suite'\n");
        if !mine.is_empty() {
            sandbox.git(&["config", "core.hooksPath", mine]);
        }
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(sandbox.sh("git config core.hooksPath").stdout.trim(), mine);
    }
}

#[test]
fn a_hooks_path_that_the_user_sets_during_a_run_stands() {
    for (user, path) in [(SETS_HOOKS_PATH, ".husky/_"), ("git config core.hooksPath later", "later")] {
        let sandbox = Sandbox::new();
        sandbox.plan(&[task("1")]);
        sandbox.agent("mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; mark began; await set");
        let runner = sandbox.spawn(&["run", PLAN]);
        sandbox.await_mark("began");
        sandbox.sh(user).expect(0);
        sandbox.mark("set");
        runner.wait().expect(0);
        assert_eq!(sandbox.git(&["config", "--local", "core.hooksPath"]), path);
    }
}

#[test]
fn a_users_hook_may_commit_in_a_repository_of_its_own() {
    let sandbox = with_plan(Sandbox::new());
    let suite =
        "unset GIT_DIR GIT_INDEX_FILE; cd \"$(mktemp -d)\" && git init -q && git commit -q --allow-empty -m Test";
    sandbox.script(".git/hooks/pre-commit", suite);
    whole_run(&sandbox);
}

#[test]
fn what_an_interrupted_hook_left_in_the_stash_is_saved_and_taken_out() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    sandbox.sh("echo mine >>README.md; git stash -q").expect(0);
    let first_time = "git stash -q; git stash pop -q --index; git stash -q; touch ~/stashed; sleep 100";
    sandbox.script(".git/hooks/pre-commit", &format!("[ -e ~/stashed ] || {{ {first_time}; }}"));
    let before = users_own(&sandbox);
    let mut runner = sandbox.spawn(&["run", PLAN]);
    sandbox.wait_until(|| sandbox.home.join("stashed").exists());
    runner.signal(Signal::INT);
    runner.wait().expect(130);
    assert_eq!(users_own(&sandbox), before);
    assert!(sandbox.git(&["log", "--format=%s", "--glob=refs/sdd/saved"]).contains("WIP on"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\ntask 1 round 0\n");
}
