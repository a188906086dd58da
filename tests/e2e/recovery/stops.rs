//! Kills, signals and full disks.

use std::fs;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

use super::*;

/// Commits one line, leaves another uncommitted, and notes the commit and its own process.
const HALF_WAY: &str = r#"echo committed >"$SDD_TASK.txt"; git add -A; git commit -qm 'First half'
    git rev-parse HEAD >"$sandbox/commit"; echo uncommitted >>"$SDD_TASK.txt"; echo $$ >"$sandbox/pid""#;

fn is_alive(sandbox: &Sandbox, pid_file: &str) -> bool {
    let pid = Pid::from_u32(sandbox.read(pid_file).trim().parse().unwrap());
    let mut system = System::new();
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_some_and(|process| process.status() != ProcessStatus::Zombie)
}

#[track_caller]
fn assert_work_was_handed_on(sandbox: &Sandbox) {
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "committed\nuncommitted\ntask 1 round 0\n");
    sandbox.git(&["merge-base", "--is-ancestor", sandbox.read("../commit").trim(), BRANCH]);
    let prompt = sandbox.calls_of("implementer").pop().unwrap().prompt;
    assert!(prompt.contains("Half-written work") && prompt.contains("interrupted"), "{prompt}");
}

#[test]
fn after_a_kill_the_orphans_are_ended_and_the_next_implementer_gets_their_work() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", &format!("{HALF_WAY}\nenv -i sleep 120 & echo $! >\"$sandbox/child\"")).kill();
    assert!(is_alive(&sandbox, "../pid") && is_alive(&sandbox, "../child"));
    assert_eq!(sandbox.status()["state"], "interrupted");

    sandbox.sdd(&["run"]).expect(0).says("that an earlier runner left");
    assert!(!is_alive(&sandbox, "../pid") && !is_alive(&sandbox, "../child"));
    assert_work_was_handed_on(&sandbox);
}

#[test]
fn orphans_are_ended_even_if_the_run_cannot_go_on() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", HALF_WAY).kill();
    sandbox.git(&["switch", "-q", BRANCH]);
    sandbox.sdd(&["run"]).expect(3);
    assert!(!is_alive(&sandbox, "../pid"));
}

#[test]
fn another_plan_keeps_out_of_the_worktree_of_an_orphan() {
    let sandbox = project(&chain(1));
    sandbox.config("review = 'task'\n");
    held_at(&sandbox, "reviewer:1", r#"echo $$ >"$sandbox/pid""#).kill();
    let (taken, before) = (sandbox.calls().pop().unwrap().worktree, sandbox.calls().len());

    sandbox.write("second.md", format!("# Second\n\n{}", task("2")));
    sandbox.sdd(&["run", "second.md"]).expect(0);
    let calls = sandbox.calls().split_off(before);
    assert!(!calls.is_empty() && calls.iter().all(|call| call.worktree != taken), "{calls:?}");
    assert!(is_alive(&sandbox, "../pid"));
    sandbox.sdd(&["run", PLAN]).expect(0);
}

#[test]
fn a_signal_stops_the_agents_and_saves_their_work_under_refs() {
    for (signal, stubborn) in [(Signal::INT, ""), (Signal::TERM, "trap '' TERM")] {
        let sandbox = project(&chain(1));
        let mut runner = held_at(&sandbox, "implementer:1", &format!("{HALF_WAY}\n{stubborn}"));
        runner.signal(signal);
        runner.wait().expect(130);
        assert!(!is_alive(&sandbox, "../pid"));
        assert_eq!(sandbox.status()["state"], "interrupted");

        wipe(&sandbox);
        sandbox.sdd(&["run"]).expect(0);
        assert_work_was_handed_on(&sandbox);
    }
}

#[test]
fn a_signal_during_setup_or_tests_blames_nobody() {
    for key in ["setup", "test"] {
        let sandbox = project(&chain(1));
        let once = sandbox.dir.join("once");
        sandbox.config(&format!("{PLAIN}{key} = 'if mkdir {}; then sleep 120; fi'", once.display()));
        let mut runner = sandbox.spawn(&["run", PLAN]);
        sandbox.wait_until(|| once.exists());
        runner.signal(Signal::INT);
        runner.wait().expect(130);
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!(sandbox.trace(), ["implementer:1:0", "final-reviewer:final:0"]);
    }
}

#[test]
fn a_signal_ends_the_setup_of_a_worktree_that_is_being_warmed_up() {
    let sandbox = project(&[crate::support::task("1"), crate::support::task("2")]);
    sandbox.config(&format!("{PLAIN}setup = '[ $SDD_SLOT = 1 ] || {{ touch ~/warming; sleep 600; }}'"));
    sandbox.agent("mark working; await never");
    let mut runner = sandbox.spawn(&["run", PLAN]);
    sandbox.wait_until(|| sandbox.is_marked("working") && sandbox.home.join("warming").exists());
    runner.signal(Signal::INT);
    runner.wait().expect(130);
}

#[test]
fn without_worktrees_and_scratch_an_agents_commits_go_on_and_nothing_is_redone() {
    let sandbox = project(&chain(2));
    held_at(&sandbox, "implementer:2", HALF_WAY).kill();
    wipe(&sandbox);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(implemented(&sandbox), ["1", "2", "2"]);
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "committed\ntask 2 round 0\n");
}

#[test]
fn a_recorded_draft_outlives_the_next_call_and_its_worktree() {
    for (second, expected) in [("", "draft\n"), ("echo more >>a.txt; git add a.txt; git commit -qm A", "draft\nmore\n")]
    {
        let sandbox = project(&[task("1").files(&["a.txt", "b.txt"])]);
        held_at(&sandbox, "implementer:1", "echo draft | tee a.txt >b.txt").kill();
        held_at(&sandbox, "implementer:1", second).kill();
        fs::remove_dir_all(sandbox.home.join(".local/state/git-sdd")).unwrap();
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!(sandbox.on_branch("a.txt").unwrap(), format!("{expected}task 1 round 0\n"));
        assert_eq!(sandbox.on_branch("b.txt").unwrap(), "draft\ntask 1 round 0\n");
    }
}

#[test]
fn a_commit_that_no_hook_saw_outlives_its_worktrees_folder() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", &HALF_WAY.replace("git commit", "git -c core.hooksPath= commit")).kill();
    fs::remove_dir_all(sandbox.home.join(".local/state/git-sdd")).unwrap();
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "committed\ntask 1 round 0\n");
}

#[test]
fn a_commit_that_the_agent_had_stepped_back_from_is_kept() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", &format!("{HALF_WAY}; git checkout -qf HEAD^")).kill();
    wipe(&sandbox);
    sandbox.sdd(&["run"]).expect(0);
    assert!(is_kept(&sandbox, &sandbox.read("../commit")));
}

#[test]
fn each_killed_call_gets_its_own_worktree_back_though_the_pool_is_now_smaller() {
    let sandbox = project(&["1", "2", "3", "4"].map(task));
    sandbox.agent(r#"[ "$SDD_TASK" = 1 ] || echo uncommitted >"$SDD_TASK.txt"; mark "$SDD_TASK"; await go"#);
    let runner = sandbox.spawn(&["run", PLAN]);
    ["1", "2", "3", "4"].iter().for_each(|mark| sandbox.await_mark(mark));
    runner.kill();
    sandbox.agent("");
    // As if task 1 had been killed before its agent got a worktree.
    let first = sandbox.calls().into_iter().find(|call| call.task == "1").unwrap();
    sandbox.git(&["worktree", "remove", "--force", first.worktree.to_str().unwrap()]);
    sandbox.sdd(&["run", "-j", "1"]).expect(0);
    for id in ["2", "3", "4"] {
        assert_eq!(sandbox.on_branch(&format!("{id}.txt")).unwrap(), format!("uncommitted\ntask {id} round 0\n"));
    }
}

#[test]
fn stale_locks_of_our_own_are_cleared_and_the_users_are_not() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", HALF_WAY).kill();
    let ours = [
        "refs/heads/sdd/feature",
        "refs/notes/sdd",
        "refs/sdd/runs/feature/tip",
        "refs/sdd/saved/feature/live-1-1",
        "worktrees/git-sdd-slot-1/index",
        "worktrees/git-sdd-slot-1/HEAD",
    ];
    ours.iter().chain(&["index", "refs/heads/main"]).for_each(|name| leave_lock(&sandbox, name));
    // The clock has been put back since this one was made.
    let ahead = SystemTime::now() + Duration::from_secs(3_600);
    fs::File::open(sandbox.path(".git/refs/notes/sdd.lock")).unwrap().set_modified(ahead).unwrap();

    sandbox.sdd(&["run"]).expect(0);
    assert_work_was_handed_on(&sandbox);
    assert_eq!(sandbox.sh("find .git -name '*.lock' | sort").stdout, ".git/index.lock\n.git/refs/heads/main.lock\n");
}

#[test]
fn half_made_worktrees_are_cleared_though_no_task_needs_them() {
    let sandbox = project(&chain(1));
    // What a power cut in `git worktree add` leaves, and on which git's own commands then fail.
    for slot in ["git-sdd-slot-7", "git-sdd-slot-8-fresh"] {
        for (file, text) in [("locked", "initializing\n"), ("gitdir", "/nowhere/.git\n"), ("commondir", "")] {
            sandbox.write(format!(".git/worktrees/{slot}/{file}"), text);
        }
    }
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.sh("ls .git/worktrees").stdout, "git-sdd-slot-1\n");
}

#[test]
fn a_landing_without_its_note_is_recorded_and_not_made_again() {
    let sandbox = project(&chain(1));
    let runner = held_at(&sandbox, "implementer:1", "");
    // While this is held, the runner can move the branch but cannot go on to say so.
    let lock = fs::File::create(sandbox.path(".git/refs/sdd/runs/feature/tip.lock")).unwrap();
    sandbox.mark("go");
    sandbox.wait_until(|| lock.set_modified(SystemTime::now()).is_ok() && !landed(&sandbox).is_empty());
    runner.kill();
    let landing = sandbox.git(&["rev-parse", BRANCH]);
    sandbox.sh("git notes --ref=sdd show sdd/feature").expect(1);

    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.git(&["rev-parse", BRANCH]), landing);
    assert_eq!(implemented(&sandbox), ["1"]);
    sandbox.sh("git notes --ref=sdd show sdd/feature").expect(0).says("Reported: Did task 1");
}

#[test]
fn a_branch_that_a_killed_runner_made_is_taken_up_and_kept() {
    let sandbox = project(&chain(1));
    sandbox.git(&["branch", BRANCH]);
    held_at(&sandbox, "implementer:1", "").kill();
    sandbox.mark("go");
    assert_eq!(sandbox.git(&["rev-parse", "refs/sdd/runs/feature/tip"]), sandbox.git(&["rev-parse", BRANCH]));
}

#[test]
fn a_failed_ledger_write_stops_the_run_and_loses_no_work() {
    let sandbox = project(&["1", "2"].map(task));
    sandbox.agent(r#"echo early >"$SDD_TASK.txt"; mark "$SDD_TASK"; await "go-$SDD_TASK""#);
    let runner = sandbox.spawn(&["run", PLAN]);
    ["1", "2"].iter().for_each(|mark| sandbox.await_mark(mark));
    // No file can be made where a folder is, not even by root.
    let obstacle = sandbox.path(".git/refs/notes/sdd.lock");
    fs::create_dir(&obstacle).unwrap();
    sandbox.mark("go-1");
    runner.wait().expect(1).says("cannot write the ledger");
    assert!(landed(&sandbox).is_empty());

    fs::remove_dir(obstacle).unwrap();
    sandbox.agent("");
    sandbox.sdd(&["run"]).expect(0);
    assert!(sandbox.on_branch("1.txt").unwrap().starts_with("early\ntask 1 round 0\n"));
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "early\ntask 2 round 0\n");
}

/// A small file system over one of the sandbox's folders, with what was in that.
struct Disk<'a>(&'a Sandbox, &'a str);

impl<'a> Disk<'a> {
    fn mount(sandbox: &'a Sandbox, folder: &'a str) -> Disk<'a> {
        ["mount", "umount"].iter().for_each(|tool| sandbox.link(tool, tool));
        let script =
            format!("cd ..; cp -a {folder} old; mount -t tmpfs -o size=4m none {folder}; cp -a old/. {folder}");
        sandbox.sh(&script).expect(0);
        Disk(sandbox, folder)
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        self.0.sh(&format!("cd ..; umount -l {}", self.1));
    }
}

#[test]
#[ignore = "needs root on Linux, to mount a tmpfs"]
fn a_full_disk_stops_the_run_with_the_cause_and_blames_no_task() {
    // The repository's disk or the worktrees' fills up, under an agent or under the tests.
    for (folder, filler) in [("repo", "agent"), ("home", "agent"), ("repo", "tests"), ("home", "tests")] {
        let sandbox = project(&chain(2));
        let _disk = Disk::mount(&sandbox, folder);
        let ballast = sandbox.dir.join(folder).join("ballast");
        let fill =
            format!("if mkdir {}/once; then cat /dev/zero >{}; exit 1; fi", sandbox.dir.display(), ballast.display());
        let in_tests = if filler == "tests" { format!("[ ! -e 2.txt ] || {fill}") } else { String::new() };
        sandbox.write("../test.sh", format!("{in_tests}\necho output >result && rm result"));
        sandbox.config(&format!("{PLAIN}test = 'sh {}/test.sh'", sandbox.dir.display()));
        let in_agent = if filler == "agent" { fill.as_str() } else { ":" };
        sandbox.agent(&format!("if [ $SDD_TASK = 2 ]; then [ -e 2.txt ] || echo early >2.txt; {in_agent}; fi"));
        sandbox.sdd(&["run", PLAN]).expect(1).says("No space left on device");

        fs::remove_file(ballast).unwrap();
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!(landed(&sandbox), ["1", "2"]);
        let blames = |record: &&Value| record["passed"] == false || record["end"].get("failed").is_some();
        assert_eq!(records(&sandbox).iter().find(blames), None);
        assert_eq!(sandbox.on_branch("2.txt").unwrap(), "early\ntask 2 round 0\n", "{folder}, {filler}");
        sandbox.git(&["fsck", "--full"]);
    }
}

#[test]
fn a_second_runner_is_refused_and_another_plan_runs_beside_the_first() {
    let sandbox = project(&chain(1));
    let first = held_at(&sandbox, "implementer:1", HALF_WAY);
    sandbox.sdd(&["run", PLAN]).expect(1).says("already running");

    sandbox.commit_file("docs/other.md", &format!("# Other\n\n{}", task("1").files(&["other.txt"])));
    sandbox.sdd(&["run", "docs/other.md"]).expect(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", "sdd/other"]), "docs/other.md\nother.txt");
    assert!(is_alive(&sandbox, "../pid"));

    sandbox.mark("go");
    first.wait().expect(0);
    assert_eq!(sandbox.git(&["show", "sdd/feature:1.txt"]), "committed\nuncommitted\ntask 1 round 0");
}

#[test]
fn another_plan_leaves_a_killed_runs_worktree_alone() {
    let sandbox = project(&chain(1));
    held_at(&sandbox, "implementer:1", HALF_WAY).kill();
    sandbox.commit_file("docs/other.md", &format!("# Other\n\n{}", task("1").files(&["other.txt"])));
    sandbox.sdd(&["run", "docs/other.md"]).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_work_was_handed_on(&sandbox);
}
