//! `git sdd demo`, as a newcomer's first command.

use std::fs;

use crate::support::Sandbox;

#[test]
fn the_demo_lands_five_tasks_whatever_the_user_has_configured() {
    let sandbox = Sandbox::new().with_env("GIT_INDEX_FILE", "/nowhere/index");
    sandbox.script("../hooks/pre-commit", "exit 1");
    let gitconfig = format!(
        "[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n[core]\nautocrlf = true\nhooksPath = {}/hooks\n",
        sandbox.dir.display()
    );
    sandbox.write(sandbox.home.join(".gitconfig"), gitconfig);
    sandbox.write(sandbox.user_config(), "not even TOML");

    let output = sandbox.sdd_in("..", &["demo", "my demo"]).expect(0).says("The agent is scripted");
    let quoted: Vec<_> = output.stdout.lines().filter(|line| line.starts_with("    ")).collect();
    for path in ["README.md", "lib/count.sh"] {
        assert!(quoted.iter().any(|line| line.contains(path)), "the hook's message does not name {path}: {output}");
    }

    let git = |args: &str| sandbox.sh(&format!("unset GIT_INDEX_FILE; git -C '../my demo' {args}")).expect(0).stdout;
    let landed = git("log --first-parent --format='%(trailers:key=Sdd-Task,valueonly)' sdd/wordbars");
    assert_eq!(landed.split_whitespace().count(), 5);
    assert!(git("log --format=%s sdd/wordbars").contains("Cut bars off at 40 marks"));
    let readme = git("show sdd/wordbars:README.md");
    assert!(readme.contains("be         ##") && !readme.contains("count words now"), "{readme}");
    assert_eq!(git("status --porcelain"), "");
}

#[test]
fn a_folder_that_is_in_use_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&["demo", "."]).expect(2).says("it is not empty");
    sandbox.sdd(&["demo", "README.md"]).expect(2).says("cannot use README.md");
    assert_eq!(fs::read_dir(&sandbox.repo).unwrap().count(), 2);
}
