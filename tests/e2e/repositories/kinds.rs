//! Formats, clones and settings that need nothing but git, or ssh-keygen.

use std::fs;

use super::{tasks, whole_run, whole_run_from, with_plan};
use crate::clones::go_to;
use crate::support::{BRANCH, PLAN, Sandbox, Terminal, task};

/// `None` if this git does not know the option.
fn initialised_with(option: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    fs::remove_dir_all(sandbox.path(".git")).unwrap();
    let made = sandbox.sh(&format!("git init -q -b main {option}"));
    if made.stderr.contains("unknown option") {
        return None;
    }
    made.expect(0);
    sandbox.commit_all("Start");
    Some(with_plan(sandbox))
}

fn carry(sandbox: &mut Sandbox, option: &str) {
    let status = sandbox.status();
    sandbox.sh(&format!("git init -q --bare -b main {option} ../origin.git; git push -q ../origin.git main")).expect(0);
    sandbox.sdd(&["push", "../origin.git"]).expect(0);
    go_to(sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0);
    assert_eq!(sandbox.status(), status);
}

/// A clone, made with these options, of a repository with some history and two folders.
fn cloned_with(options: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.commit_file("far/old.txt", "first\n");
    sandbox.commit_file("far/old.txt", "second\n");
    sandbox.commit_file("far/kept.txt", "kept\n");
    sandbox = with_plan(sandbox);
    sandbox
        .sh(&format!("git config uploadpack.allowFilter true; git clone -q {options} \"file://$PWD\" ../clone"))
        .expect(0);
    go_to(&mut sandbox, "clone");
    sandbox
}

#[test]
fn sha_256() {
    let mut sandbox = initialised_with("--object-format=sha256").unwrap();
    whole_run(&sandbox);
    assert_eq!(sandbox.status()["tasks"][0]["head"].as_str().unwrap().len(), 64);
    carry(&mut sandbox, "--object-format=sha256");
}

#[test]
fn reftable() {
    let Some(mut sandbox) = initialised_with("--ref-format=reftable") else {
        return eprintln!("skipped: this git cannot make a reftable");
    };
    sandbox.git(&["config", "--global", "init.defaultRefFormat", "reftable"]);
    sandbox.config("test = 'true'\nsetup = 'git rev-parse --verify main && git config made.by setup'\n");
    whole_run(&sandbox);
    carry(&mut sandbox, "--ref-format=reftable");
}

#[test]
fn split_index() {
    let sandbox = with_plan(Sandbox::new());
    sandbox
        .sh("git config core.splitIndex true; git config core.untrackedCache true; git update-index --split-index")
        .expect(0);
    whole_run(&sandbox);
}

#[test]
fn shallow_clone() {
    let sandbox = cloned_with("--depth=1");
    whole_run(&sandbox);
    assert_eq!(sandbox.git(&["rev-list", "--count", "main"]), "1");
}

#[test]
fn a_linked_worktree_of_a_shallow_clone() {
    let mut sandbox = cloned_with("--depth=1");
    sandbox.git(&["worktree", "add", "-q", "../linked"]);
    go_to(&mut sandbox, "linked");
    whole_run(&sandbox);
    sandbox.commit_file("later.txt", "later\n");
    sandbox.sdd(&["finish"]).expect(0);
    assert!(sandbox.path("3.txt").exists());
}

#[test]
fn partial_clones() {
    for filter in ["blob:none", "tree:0"] {
        let sandbox = cloned_with(&format!("--filter={filter}"));
        let missing = || sandbox.git(&["rev-list", "--objects", "--missing=print", "main"]).matches('?').count();
        assert!(missing() > 0);
        whole_run(&sandbox);
        assert!(missing() > 0, "the run fetched all of history");
    }
}

#[test]
fn a_task_in_a_sparse_clone_has_the_files_outside_the_cone() {
    let by_hand = "git config core.sparseCheckout true; printf '/*\\n!/far/\\n' >.git/info/sparse-checkout; git read-tree -mu HEAD";
    for (options, narrow) in
        [("--sparse --filter=blob:none", "git sparse-checkout set --sparse-index docs"), ("", by_hand)]
    {
        let sandbox = cloned_with(options);
        sandbox.sh(narrow).expect(0);
        let [_, _, third] = tasks();
        sandbox.plan(&[task("1").files(&["far/old.txt"]), task("2").files(&["far/new.txt"]), third]);
        sandbox.config("test = 'test -s far/kept.txt'\n");
        whole_run_from(&sandbox, ".", PLAN);
        assert_eq!(sandbox.on_branch("far/old.txt").unwrap(), "second\ntask 1 round 0\n");
        assert!(sandbox.on_branch("far/new.txt").and(sandbox.on_branch("far/kept.txt")).is_some());
        assert!(!sandbox.path("far").exists());
    }
}

#[test]
fn autocrlf_with_a_crlf_plan() {
    let mut sandbox = with_plan(Sandbox::new());
    sandbox.git(&["config", "core.autocrlf", "true"]);
    // Not committed, so that the run has to store it as git would.
    sandbox.write(PLAN, (sandbox.read(PLAN) + "A last line.\n").replace('\n', "\r\n"));
    whole_run(&sandbox);
    let stored = sandbox.on_branch(PLAN).unwrap();
    assert!(stored.ends_with("A last line.\n") && !stored.contains('\r'));
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "task 2 round 0\n");
    let (tip, calls) = (sandbox.git(&["rev-parse", BRANCH]), sandbox.calls().len());
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!((sandbox.git(&["rev-parse", BRANCH]), sandbox.calls().len()), (tip, calls));

    // There the plan is as it was committed, but for its line endings, and that is no edit.
    sandbox.git(&["config", "--global", "core.autocrlf", "true"]);
    carry(&mut sandbox, "");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.sdd(&["log"]).expect(0).stdout.matches("recorded the plan").count(), 1);
}

#[test]
fn settings_that_would_hide_or_refuse_an_agents_changes() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1").files(&["README.md", "new.txt"])]);
    sandbox
        .sh("git config core.autocrlf true; git config core.safecrlf true; git config core.ignoreStat true")
        .expect(0);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("README.md").unwrap(), "# Project\ntask 1 round 0\n");
    assert!(sandbox.on_branch("new.txt").is_some());
}

fn signing() -> Sandbox {
    let sandbox = with_plan(Sandbox::new()).with_tool("ssh-keygen");
    let script = r#"
        ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "tester@example.com $(cat ~/key.pub)" >~/signers
        git config gpg.format ssh; git config user.signingKey ~/key
        git config gpg.ssh.allowedSignersFile ~/signers; git config commit.gpgSign true"#;
    sandbox.sh(script).expect(0);
    sandbox
}

#[track_caller]
fn assert_all_signed(sandbox: &Sandbox) {
    let verdicts = sandbox.git(&["log", "--format=%G? %s", &format!("main..{BRANCH}")]);
    assert!(verdicts.lines().count() >= 6 && verdicts.lines().all(|line| line.starts_with('G')), "{verdicts}");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn every_commit_is_signed() {
    let sandbox = signing();
    whole_run(&sandbox);
    assert_all_signed(&sandbox);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_commit_that_an_agent_did_not_sign_is_signed_before_its_review() {
    let sandbox = signing();
    sandbox.agent(r#"[ "$SDD_ROLE" = implementer ] && work && git add -A && git commit -qm Unsigned --no-gpg-sign"#);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_all_signed(&sandbox);
    assert_eq!(sandbox.calls_of("implementer").len(), 3);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_key_that_wants_its_passphrase_fails_and_does_not_hang() {
    let sandbox = signing().with_env("SSH_ASKPASS", "false");
    sandbox.sh("ssh-keygen -q -p -P '' -N secret -f ~/key").expect(0);
    let mut terminal = Terminal::start(sandbox.command("git-sdd").args(["run", PLAN]), 120, 40);
    assert!(terminal.expect(1).contains("cannot sign a commit"));
    assert!(sandbox.calls().is_empty());
}

#[test]
fn a_signer_that_fails_stops_the_run_before_any_agent() {
    let sandbox = with_plan(Sandbox::new());
    sandbox.script("../bin/signer", "echo 'the key is locked' >&2; exit 1");
    sandbox
        .sh("git config gpg.format ssh; git config gpg.ssh.program signer; git config user.signingKey key")
        .expect(0);
    sandbox.git(&["config", "commit.gpgSign", "true"]);
    sandbox.sdd(&["run", PLAN]).expect(1).says("cannot sign a commit").says("the key is locked");
    assert_eq!(sandbox.trace(), [""; 0]);
    sandbox.git(&["config", "commit.gpgSign", "false"]);
    whole_run(&sandbox);
}
