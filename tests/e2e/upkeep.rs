//! `init`, `doctor`, `hooks` and `clean`.

use crate::by_hand::{is_kept, start};
use crate::finish::complete;
use crate::support::{PLAN, Sandbox, task};

fn worktrees(sandbox: &Sandbox) -> usize {
    sandbox.git(&["worktree", "list"]).lines().count() - 1
}

/// Runs a command with no agent configured or on PATH.
fn without_agent(sandbox: &Sandbox, args: &str) -> crate::support::Output {
    sandbox.sh(&format!("XDG_CONFIG_HOME=/nowhere git sdd {args}"))
}

#[test]
fn init_writes_what_it_detects_in_a_valid_file_and_never_overwrites() {
    let sandbox = Sandbox::new();
    sandbox.write("go.mod", "module x\n");
    sandbox.write("sub/file", "");
    sandbox.sdd_in("sub", &["init"]).expect(0).says("go test");
    let written = sandbox.read(".sdd.toml");
    assert!(written.parse::<toml::Table>().unwrap()["test"].as_str().unwrap().contains("\"$(git ls-files '*.go')\""));
    sandbox.sdd(&["doctor"]).expect(0);

    let is_setting = |line: &&str| line.split(' ').nth(2) == Some("=");
    let switched_on = written.lines().map(|line| Some(line).filter(is_setting).map_or(line, |line| &line[2..]));
    let switched_on = switched_on.collect::<Vec<_>>().join("\n");
    sandbox.write(".sdd.toml", &switched_on);
    sandbox.sdd(&["doctor"]).says("ok    settings").says("`claude` is not on PATH");
    sandbox.sdd(&["init"]).expect(2).says("exists");
    assert_eq!(sandbox.read(".sdd.toml"), switched_on);
}

#[test]
fn doctor_names_each_problem_with_its_remedy_and_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&["doctor"]).expect(0).says("warn  tests").says("GiB free");
    for (config, remedy) in [
        ("test = 'CI=1 nosuchtool run'", "nosuchtool is not on PATH; install it"),
        ("test = 'if true'", "correct `test`"),
        ("launcher = ['srun']", "correct `launcher`"),
        ("tset = 1", "the nearest known one is `test`"),
    ] {
        sandbox.write(".sdd.toml", config);
        sandbox.sdd(&["doctor"]).expect(1).says(remedy).says("1 problem");
    }
    sandbox.write(".sdd.toml", "test = 'touch ran'");
    without_agent(&sandbox, "doctor").expect(1).says("no agent on PATH; install");
    sandbox.sh("XDG_STATE_HOME=$PWD/README.md/state git sdd doctor").expect(1).says("set XDG_STATE_HOME");
    sandbox.git(&["config", "commit.gpgSign", "true"]);
    sandbox.sdd(&["doctor"]).expect(1).says("user.signingKey");
    sandbox.write(sandbox.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n");
    sandbox.sdd(&["doctor"]).expect(1).says("git config --global user.name");
    assert!(sandbox.calls().is_empty() && !sandbox.path("ran").exists() && !sandbox.path(".git/sdd").exists());
}

#[test]
fn uninstall_restores_the_configuration_byte_for_byte() {
    let sandbox = Sandbox::new();
    let plain = sandbox.read(".git/config");
    for before in [plain.clone(), format!("{plain}# no newline"), plain.replace('\n', "\r\n")] {
        sandbox.write(".git/config", &before);
        without_agent(&sandbox, "hooks status").expect(0).says("not installed");
        for action in ["install", "install", "status"] {
            without_agent(&sandbox, &format!("hooks {action}")).expect(0).says("Hooks: installed");
        }
        without_agent(&sandbox, "hooks uninstall").expect(0).says("not installed");
        assert_eq!(sandbox.read(".git/config"), before);
    }
    let later = "# Mine\n[alias]\n\tst = status\n";
    sandbox.write(".git/config", &plain);
    sandbox.sh(&format!("git sdd hooks install; printf '{later}' >>.git/config; git sdd hooks uninstall")).expect(0);
    assert_eq!(sandbox.read(".git/config"), plain + later);
    assert!(!sandbox.path(".git/sdd/hooks").exists());
}

#[test]
fn hooks_that_would_not_run_are_reported_and_the_remedy_works() {
    let sandbox = complete();
    sandbox.sh("printf '[core]\\nhooksPath = elsewhere\\n' >>.git/config").expect(0);
    sandbox.sdd(&["hooks", "status"]).expect(1).says("overridden");
    sandbox.sh("git sdd hooks uninstall; git sdd hooks install; rm -r .git/sdd").expect(0);
    sandbox.sdd(&["doctor"]).expect(0).says("out of date");
}

#[test]
fn clean_saves_what_lies_about_and_leaves_nothing_else() {
    let sandbox = complete();
    sandbox.write(sandbox.calls()[0].worktree.join("note.txt"), "forgotten\n");
    sandbox.sdd(&["hooks", "uninstall"]).expect(0);
    without_agent(&sandbox, "clean").expect(0).says("refs/sdd/saved/");
    assert!(is_kept(&sandbox, "note.txt", "forgotten"));
    assert_eq!(worktrees(&sandbox), 0);
    assert_eq!(sandbox.sh("ls \"$XDG_STATE_HOME/git-sdd\"; ls .git/sdd").stdout, "locks\n");
    sandbox.sdd(&["clean"]).expect(0).says("Removed 0 worktrees");
    sandbox.sdd(&["finish"]).expect(0);
}

#[test]
fn clean_leaves_a_live_run_alone_and_hands_on_the_work_of_a_killed_one() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1").files(&["1.txt", "2.txt"])]);
    sandbox.agent(
        "[ $SDD_ROLE:$(nth) = implementer:1 ] && echo committed >1.txt && git add . && git commit -qm Part &&
            echo half >2.txt && mark working && await never",
    );
    let live = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("working");
    let before = worktrees(&sandbox);
    sandbox.sdd(&["clean"]).expect(0).says("Left sdd/feature alone");
    sandbox.sdd(&["hooks", "uninstall"]).expect(1).says("is running");
    assert!(worktrees(&sandbox) == before && sandbox.path(".git/sdd/logs/feature").exists());

    live.kill();
    without_agent(&sandbox, "clean").expect(0);
    assert_eq!((worktrees(&sandbox), sandbox.status()["state"].clone()), (0, "interrupted".into()));
    sandbox.git(&["gc", "-q", "--prune=now"]);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "committed\ntask 1 round 0\n");
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "half\ntask 1 round 0\n");
}

#[test]
fn a_persons_worktree_goes_only_by_force_and_start_brings_its_work_back() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    let desk = start(&sandbox, "1");
    sandbox.write(desk.join("1.txt"), "mine\n");
    sandbox.write(desk.join("stray.txt"), "also mine\n");
    sandbox.sdd(&["clean"]).expect(0).says("task 1 is in hand");
    assert!(desk.join("1.txt").exists());
    sandbox.sdd(&["clean", "--force"]).expect(0);
    assert!(!desk.exists() && is_kept(&sandbox, "stray.txt", "also mine"));
    assert_eq!(sandbox.read(start(&sandbox, "1").join("1.txt")), "mine\n");
}

#[test]
fn settings_saved_by_another_editor_are_read_or_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    let brief = || sandbox.sdd(&["brief", "1", "--plan", PLAN]);
    sandbox.write(".sdd.toml", "\u{feff}\r\nTest = 'make café'  \r\n\r\n[Scope] \r\nALWAYS = ['NEWS']\t\r\n");
    brief().expect(0).says("`make café`").says("- NEWS\n");
    for bytes in [&b"test = 'make caf\xe9'\n"[..], b"\xff\xfej\0o\0b\0s\0=\x001\0"] {
        sandbox.write(".sdd.toml", bytes);
        brief().expect(2).says(".sdd.toml is not UTF-8 text; save it as UTF-8");
    }
}
