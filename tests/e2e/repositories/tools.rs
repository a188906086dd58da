//! The real hook managers and Git LFS. `SDD_TEST_TOOLS` is the folder that `.ci/install-tools` prints.

use std::path::PathBuf;

use super::hooks::our_hooks;
use super::{tasks, users_own, whole_run, whole_run_from, with_plan};
use crate::clones::go_to;
use crate::support::{BRANCH, PLAN, Sandbox, task};

fn tool(path: &str) -> PathBuf {
    let folder = std::env::var_os("SDD_TEST_TOOLS").expect("set SDD_TEST_TOOLS to what .ci/install-tools prints");
    PathBuf::from(folder).join(path)
}

/// A sandbox with a formatter, which shouts the word "task" and refuses the word "forbidden".
fn with_formatter() -> Sandbox {
    let sandbox = with_plan(Sandbox::new()).with_tool("bash");
    let body = r#"
        for file; do
            if grep -q forbidden "$file"; then echo "a forbidden word in $file"; exit 1; fi
            text=$(sed 's/^task/TASK/' "$file"); echo "$text" >"$file"
        done"#;
    sandbox.script("../bin/shout", body);
    sandbox
}

/// A whole run, and then one in which a hook refuses first the files and then the message.
fn hooks_have_their_say(sandbox: &Sandbox, complaint_about_message: &str) {
    sandbox.sh("echo mine >>README.md; git stash -q; echo also mine >>README.md").expect(0);
    whole_run(sandbox);
    for id in 1..=3 {
        assert_eq!(sandbox.on_branch(&format!("{id}.txt")).unwrap(), format!("TASK {id} round 0\n"));
    }

    sandbox.write("second.md", format!("# Second\n\n{}", task("4")));
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_ROUND in
        implementer:0) echo forbidden >4.txt; reply '{"status": "DONE", "commit_message": "feat: four"}' ;;
        implementer:1) grep -q forbidden 4.txt && echo task >4.txt; reply '{"status": "DONE", "commit_message": "Wrong"}' ;;
        implementer:2) reply '{"status": "DONE", "commit_message": "feat: four"}' ;;
        esac"#,
    );
    let before = users_own(sandbox);
    sandbox.sdd(&["run", "second.md"]).expect(0);
    assert_eq!(users_own(sandbox), before);
    let calls = sandbox.calls_of("implementer");
    assert_eq!(calls.len(), 6);
    assert!(calls[4].prompt.contains("a forbidden word in"), "{}", calls[4].prompt);
    assert!(calls[5].prompt.contains(complaint_about_message), "{}", calls[5].prompt);
    assert_eq!(sandbox.on_branch("4.txt").unwrap(), "TASK\n");
    assert_eq!(sandbox.git(&["log", "--format=%s", "main..sdd/second", "--", "4.txt"]), "feat: four");
    assert!(!our_hooks(sandbox).contains(".old"));
}

const CHECK_MESSAGE: &str = "grep -q '^feat' \"$1\" || { echo 'begin with feat'; exit 1; }";

#[test]
#[ignore = "needs .ci/install-tools"]
fn husky_with_lint_staged_and_commitlint() {
    let sandbox = with_formatter().with_tool("node");
    let setup = format!("ln -sfn {} node_modules && node_modules/.bin/husky", tool("node_modules").display());
    sandbox.write(".sdd.toml", format!("test = 'true'\nsetup = '{setup}'\n"));
    sandbox.write(".gitignore", "node_modules\n");
    sandbox.write(".lintstagedrc.json", r#"{"*.txt": "shout"}"#);
    sandbox.write(".commitlintrc.json", r#"{"extends": ["@commitlint/config-conventional"]}"#);
    sandbox.write(".husky/pre-commit", "lint-staged\n");
    sandbox.write(".husky/commit-msg", "commitlint --edit \"$1\"\n");
    sandbox.commit_all("Use husky");
    sandbox.sh(&setup).expect(0);
    hooks_have_their_say(&sandbox, "type may not be empty");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn husky_that_the_user_has_not_installed_stays_so() {
    let sandbox = with_plan(Sandbox::new()).with_tool("node");
    sandbox.link("husky", tool("node_modules/.bin/husky"));
    sandbox.config("test = 'test -e .husky/_/h && husky'\nsetup = 'husky'\n");
    whole_run(&sandbox);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn lefthook() {
    let sandbox = with_formatter().with_tool("node");
    sandbox.link("lefthook", tool("node_modules/.bin/lefthook"));
    sandbox.script("../bin/check-message", CHECK_MESSAGE);
    let config = "pre-commit:\n  commands:\n    shout:\n      glob: '*.txt'\n      run: shout {staged_files}\n      \
        stage_fixed: true\ncommit-msg:\n  commands:\n    check:\n      run: check-message {1}\n";
    sandbox.write("lefthook.yml", config);
    sandbox.config("test = 'true'\nsetup = 'lefthook install --force'\n");
    sandbox.commit_all("Use lefthook");
    sandbox.sh("lefthook install").expect(0);
    // As after a pull: the configuration is newer than the hooks, so lefthook syncs them whenever it runs.
    sandbox.write("lefthook.yml", format!("{config}post-commit:\n  commands:\n    note:\n      run: 'true'\n"));
    sandbox.git(&["-c", "core.hooksPath=/dev/null", "commit", "-qam", "Add a hook"]);
    sandbox.write(".git/info/lefthook.checksum", "0123456789abcdef0123456789abcdef 1\n");
    hooks_have_their_say(&sandbox, "begin with feat");
    assert_eq!(our_hooks(&sandbox), "commit-msg\npre-commit\npre-push\nreference-transaction\n");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn pre_commit() {
    let sandbox = with_formatter();
    sandbox.link("pre-commit", tool("python/bin/pre-commit"));
    sandbox.script("../bin/check-message", CHECK_MESSAGE);
    let config = r"
default_install_hook_types: [pre-commit, commit-msg]
repos:
  - repo: local
    hooks:
      - {id: shout, name: shout, entry: shout, language: system, files: '\.txt$', stages: [pre-commit]}
      - {id: message, name: message, entry: check-message, language: system, stages: [commit-msg]}
";
    sandbox.write(".pre-commit-config.yaml", config);
    sandbox.config("test = 'true'\nsetup = 'pre-commit install --overwrite -t pre-commit -t post-commit'\n");
    sandbox.commit_all("Use pre-commit");
    sandbox.sh("pre-commit install").expect(0);
    hooks_have_their_say(&sandbox, "begin with feat");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn git_lfs() {
    let mut sandbox = Sandbox::new().with_tool("git-lfs");
    sandbox.sh("git lfs install; git lfs track '*.bin'; echo large >old.bin").expect(0);
    sandbox.commit_all("Use LFS");
    let [_, _, third] = tasks();
    sandbox.plan(&[task("1").files(&["old.bin"]), task("2").files(&["new.bin"]), third]);
    sandbox.config("setup = 'git lfs install --local'\ntest = 'grep -q large old.bin'\n");
    whole_run_from(&sandbox, ".", PLAN);
    for file in ["old.bin", "new.bin"] {
        assert!(sandbox.on_branch(file).unwrap().starts_with("version https://git-lfs"));
    }

    let script = "git init -q --bare -b main ../origin.git; git remote add origin \"file://${PWD%/*}/origin.git\"";
    sandbox.sh(&format!("{script}; git push -q origin main")).expect(0);
    sandbox.sdd(&["push"]).expect(0);
    go_to(&mut sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0);
    sandbox.git(&["merge", "-q", BRANCH]);
    assert_eq!(sandbox.read("old.bin") + &sandbox.read("new.bin"), "large\ntask 1 round 0\ntask 2 round 0\n");
}
