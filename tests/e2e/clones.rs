//! `push` and `fetch`, between two clones of a bare repository.

use std::fs;

use crate::support::{BRANCH, PLAN, Sandbox, Terminal, task};

const NOTES: &str = "refs/notes/sdd";

/// Task 2 commits a little, leaves a little more and a stray, and asks. Told the answer, it only finishes.
const PAUSES: &str = r#"
case $SDD_ROLE:$SDD_TASK in
implementer:2)
    if [ ! -e 2.txt ]; then
        echo committed >2.txt && git add 2.txt && git commit -qm Half
        echo drafted >>2.txt && echo SECRET-STRAY >stray.env
        reply '{"status": "NEEDS_CONTEXT", "question": "Which colour?", "session": "first"}'
    fi ;;
arbiter:*) rule ask ;;
esac"#;

/// A sandbox whose checkout has a bare `origin`.
pub fn with_origin(tasks: &[crate::support::Task]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config("preflight = false\nfinal_review = false\n");
    sandbox.plan(tasks);
    sandbox.sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git").expect(0);
    sandbox
}

/// Makes the methods of the sandbox act in another clone, which is made on first use.
pub fn go_to(sandbox: &mut Sandbox, clone: &str) {
    if !sandbox.dir.join(clone).exists() {
        sandbox.git(&["clone", "-q", "--no-local", "../origin.git", &format!("../{clone}")]);
    }
    sandbox.repo = sandbox.dir.join(clone);
}

/// A run with task 1 landed and task 2 waiting for an answer, pushed.
pub fn paused() -> Sandbox {
    let sandbox = with_origin(&[task("1"), task("2").after(&["1"])]);
    sandbox.agent(PAUSES);
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sdd(&["push"]).expect(0).says("sdd/feature: pushed");
    sandbox
}

fn run_another(sandbox: &Sandbox, plan: &str, id: &str) {
    sandbox.write(plan, format!("# Another\n\n{}", task(id)));
    sandbox.sdd(&["run", plan]).expect(0);
}

fn remote_refs(sandbox: &Sandbox) -> String {
    sandbox.git(&["ls-remote", "origin"])
}

/// Whether any object that the remote has holds this text, reachable or not.
fn remote_has(sandbox: &Sandbox, text: &str) -> bool {
    sandbox.git(&["-C", "../origin.git", "cat-file", "--batch-all-objects", "--batch"]).contains(text)
}

fn commit_on_run_branch(sandbox: &Sandbox, file: &str) {
    sandbox.git(&["switch", "-q", BRANCH]);
    sandbox.commit_file(file, "by hand\n");
    sandbox.git(&["switch", "-q", "main"]);
}

fn finish(sandbox: &Sandbox) {
    sandbox.sdd(&["answer", "q1", "blue"]).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(0);
}

#[test]
fn a_paused_run_goes_on_in_another_clone_and_comes_back() {
    let mut sandbox = paused();
    let before = sandbox.status();
    assert!(sandbox.git(&["log", "-p", "--glob=refs/sdd/saved"]).contains("SECRET-STRAY"));
    assert!(!remote_has(&sandbox, "SECRET-STRAY") && !remote_refs(&sandbox).contains("saved"));
    sandbox.sdd(&["push"]).expect(0).says("up to date");

    go_to(&mut sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0).says("sdd/feature: fetched");
    sandbox.git(&["gc", "-q", "--prune=now"]);
    assert_eq!(sandbox.status(), before);
    assert!(sandbox.git(&["log", "--notes=sdd", BRANCH]).contains("Reported: Did task 1"));
    let earlier = sandbox.calls().len();
    finish(&sandbox);
    assert_eq!(sandbox.trace()[earlier..], ["implementer:2:0", "reviewer:2:0"]);
    assert_eq!(sandbox.calls()[earlier].resume, None);
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "committed\ndrafted\ntask 2 round 0\n");
    sandbox.sdd(&["push", "origin"]).expect(0);
    let after = sandbox.status();

    go_to(&mut sandbox, "repo");
    sandbox.sdd(&["push"]).expect(0).says("origin has more of it");
    sandbox.sdd(&["fetch"]).expect(0);
    assert_eq!(sandbox.status(), after);
    assert!(sandbox.git(&["log", "--notes=sdd", "-1", BRANCH]).contains("Reported: Did task 2"));
    sandbox.sh("git fsck --no-dangling && git -C ../origin.git fsck --no-dangling").expect(0);
    // A branch that was deleted after its run was complete does not come back.
    sandbox.git(&["branch", "-D", BRANCH]);
    sandbox.sdd(&["fetch"]).expect(0).says("up to date");
}

#[test]
fn a_ledger_of_many_pages_reaches_a_shallow_partial_clone_whole() {
    let mut sandbox = paused();
    sandbox.git(&["-C", "../origin.git", "config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{}", sandbox.dir.join("origin.git").display());
    sandbox.git(&["clone", "-q", "--depth=1", "--filter=blob:none", &url, "../thin"]);
    go_to(&mut sandbox, "thin");
    sandbox.sdd(&["fetch"]).expect(0);
    go_to(&mut sandbox, "repo");
    for page in 0..3 {
        let paths: Vec<_> = (0..100).map(|n| format!("{}-{page}-{n}", "x".repeat(200))).collect();
        let paths: Vec<_> = paths.iter().map(String::as_str).collect();
        sandbox.sdd(&[&["allow", "2"], &paths[..]].concat()).expect(0);
    }
    assert!(sandbox.git(&["rev-list", "refs/sdd/runs/feature/ledger"]).lines().count() >= 3);
    sandbox.sdd(&["push"]).expect(0);
    let log = sandbox.sdd(&["log", "--json"]).expect(0).stdout;

    go_to(&mut sandbox, "thin");
    sandbox.sdd(&["fetch"]).expect(0);
    fs::rename(sandbox.dir.join("origin.git"), sandbox.dir.join("away.git")).unwrap();
    assert_eq!(sandbox.sdd(&["log", "--json"]).expect(0).stdout, log);
}

#[test]
fn a_run_that_diverged_is_refused_and_the_others_go_through() {
    let mut sandbox = paused();
    go_to(&mut sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0);
    finish(&sandbox);
    run_another(&sandbox, "theirs.md", "7");
    sandbox.sdd(&["push"]).expect(0);
    let theirs = sandbox.git(&["rev-parse", BRANCH]);

    go_to(&mut sandbox, "repo");
    sandbox.sdd(&["answer", "q1", "red"]).expect(0);
    run_another(&sandbox, "ours.md", "8");
    let log = |sandbox: &Sandbox| sandbox.sdd(&["log", "--plan", PLAN]).expect(0).stdout;
    let ours = log(&sandbox);
    sandbox.sdd(&["push"]).expect(1).says("sdd/feature was not pushed: it has diverged").says("sdd/ours: pushed");
    sandbox.sdd(&["fetch"]).expect(1).says("sdd/feature was not fetched: it has diverged").says("sdd/theirs: fetched");
    assert_eq!(log(&sandbox), ours);

    go_to(&mut sandbox, "third");
    sandbox.sdd(&["fetch"]).expect(0);
    assert_eq!(sandbox.git(&["rev-parse", BRANCH]), theirs);
    for run in ["feature", "ours", "theirs"] {
        assert_eq!(sandbox.sdd(&["status", run, "--json"]).json()["state"], "complete");
    }

    // The way out that the manual gives.
    go_to(&mut sandbox, "repo");
    sandbox.sh("git branch -m sdd/feature mine; git update-ref -d refs/sdd/runs/feature/ledger").expect(0);
    sandbox.sdd(&["fetch"]).expect(0);
    assert!(log(&sandbox).contains("q1 answered: blue"));
}

#[test]
fn two_runs_of_one_name_do_not_overwrite_each_other() {
    let mut sandbox = with_origin(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.sdd(&["push"]).expect(0);
    let before = remote_refs(&sandbox);
    go_to(&mut sandbox, "other");
    run_another(&sandbox, "feature.md", "7");
    for command in ["push", "fetch"] {
        sandbox.sdd(&[command]).expect(1).says("two different runs have this name");
    }
    assert_eq!((remote_refs(&sandbox), &sandbox.status()["plan"]), (before, &"feature.md".into()));

    sandbox.git(&["push", "-q", "origin", "--delete", BRANCH, "refs/sdd/runs/feature/ledger"]);
    sandbox.sdd(&["push"]).expect(0).says("pushed");
}

#[test]
fn the_users_commits_on_the_run_branch_are_not_lost() {
    let mut sandbox = paused();
    go_to(&mut sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0);
    commit_on_run_branch(&sandbox, "mine.txt");
    let mine = sandbox.git(&["rev-parse", BRANCH]);
    go_to(&mut sandbox, "repo");
    sandbox.sdd(&["answer", "q1", "blue"]).expect(0);
    sandbox.sdd(&["push"]).expect(0);
    go_to(&mut sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0).says("fetched");
    assert_eq!(sandbox.git(&["rev-parse", BRANCH]), mine);

    go_to(&mut sandbox, "repo");
    sandbox.sdd(&["run"]).expect(0);
    sandbox.sdd(&["push"]).expect(0);
    go_to(&mut sandbox, "other");
    for command in ["fetch", "push"] {
        sandbox.sdd(&[command]).expect(1).says("its branch has diverged");
    }
    assert_eq!(sandbox.git(&["rev-parse", BRANCH]), mine);
    sandbox.sh("git switch sdd/feature; git pull --no-rebase --no-edit origin sdd/feature; git switch main").expect(0);
    sandbox.sdd(&["fetch"]).expect(0);
    sandbox.sdd(&["push"]).expect(0).says("pushed");
    go_to(&mut sandbox, "repo");
    sandbox.sdd(&["fetch"]).expect(0);
    assert!(sandbox.on_branch("mine.txt").and(sandbox.on_branch("2.txt")).is_some());
}

#[test]
fn a_rewind_that_the_ledger_recorded_travels_and_the_old_tip_is_kept() {
    let mut sandbox = paused();
    let old = sandbox.git(&["rev-parse", BRANCH]);
    go_to(&mut sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0);
    sandbox.git(&["branch", "-f", BRANCH, "main"]);
    sandbox.agent("[ \"$SDD_ROLE\" = implementer ] && echo anew >\"$SDD_FILES\"");
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.sdd(&["push"]).expect(0);
    go_to(&mut sandbox, "repo");
    sandbox.sdd(&["fetch"]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "anew\ntask 1 round 0\n");
    assert_eq!(sandbox.git(&["rev-parse", &format!("refs/sdd/saved/feature/{old}")]), old);
}

#[test]
fn fetch_moves_no_run_that_is_checked_out_or_live() {
    let mut sandbox = with_origin(&[task("1")]);
    sandbox.agent("mark working; await go");
    let runner = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("working");
    sandbox.sdd(&["push"]).expect(0).says("still running here");
    go_to(&mut sandbox, "other");
    sandbox.git(&["switch", "-q", BRANCH]);
    sandbox.sdd(&["fetch"]).expect(3).says("is checked out in");
    assert_eq!(sandbox.git(&["for-each-ref", "refs/sdd", NOTES]), "");
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.sdd(&["fetch"]).expect(0);
    sandbox.sdd(&["allow", "1", "more.txt"]).expect(0);
    sandbox.sdd(&["push"]).expect(0);

    go_to(&mut sandbox, "repo");
    let before = sandbox.git(&["for-each-ref"]);
    sandbox.sdd(&["fetch"]).expect(3).says("it is running here");
    assert_eq!(sandbox.git(&["for-each-ref"]), before);
    sandbox.mark("go");
    runner.wait().expect(0);
}

#[test]
fn an_ignored_plan_leaves_only_with_consent() {
    let mut sandbox = with_origin(&[task("1")]);
    sandbox.write(".git/info/exclude", "private.md\n");
    sandbox.write("private.md", format!("# Private\n\n{}", task("9").text("SECRET-PLAN")));
    sandbox.sdd(&["run", "private.md"]).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.sdd(&["push"]).expect(3).says("the text of private.md").says("--yes").says("sdd/feature: pushed");
    assert!(!remote_has(&sandbox, "SECRET-PLAN") && !remote_has(&sandbox, "private"));

    sandbox.sdd(&["push", "--yes"]).expect(0).says("sdd/private: pushed");
    sandbox.sdd(&["push"]).expect(0);
    go_to(&mut sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0);
    sandbox.sdd(&["brief", "9", "--plan", "private"]).expect(0).says("SECRET-PLAN");
}

#[test]
fn on_a_terminal_push_asks_about_an_ignored_plan() {
    let sandbox = with_origin(&[task("1")]);
    sandbox.write(".git/info/exclude", "private.md\n");
    run_another(&sandbox, "private.md", "9");
    for (answer, sent) in [("\r", false), ("y\r", true)] {
        let mut terminal = Terminal::start(sandbox.command("git-sdd").arg("push"), 120, 20);
        terminal.shows(&["private.md", "Send it to origin? [y/N]"]);
        terminal.press(answer);
        terminal.expect(0);
        assert_eq!(remote_has(&sandbox, "Build part 9"), sent);
    }
}

#[test]
fn a_fast_follow_goes_on_elsewhere_and_a_finished_run_and_a_goal_travel() {
    let mut sandbox = with_origin(&[task("1")]);
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_FILES in
        implementer:1.txt) [ -e planned.txt ] || reply '{"status": "BLOCKED", "blocker": "needs-feature: A cache"}' ;;
        implementer:planned.txt) [ -e ~/answered ] || reply '{"status": "NEEDS_CONTEXT", "question": "How big?"}' ;;
        arbiter:*) rule ask ;;
        esac"#,
    );
    for answer in ["yes", "yes", "small"] {
        sandbox.sdd(&["run", PLAN]).expect(3);
        let status = sandbox.status();
        sandbox.sdd(&["answer", status["questions"][0]["id"].as_str().unwrap(), answer]).expect(0);
    }
    sandbox.write(sandbox.home.join("answered"), "");
    sandbox.sdd(&["push"]).expect(0).says("sdd/feature-a-cache: pushed");

    go_to(&mut sandbox, "other");
    sandbox.sdd(&["fetch"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    sandbox.sdd(&["finish", "--linear"]).expect(0);
    assert!(sandbox.path("planned.txt").exists() && sandbox.path("1.txt").exists());
    sandbox.sdd(&["loop", "Make it nice"]).expect(0);
    sandbox.sdd(&["push"]).expect(0);
    let status =
        |sandbox: &Sandbox| ["feature", "make-it-nice"].map(|run| sandbox.sdd(&["status", run, "--json"]).json());
    let there = status(&sandbox);
    go_to(&mut sandbox, "repo");
    sandbox.sdd(&["fetch"]).expect(0);
    assert_eq!(status(&sandbox), there);
}

#[test]
fn an_ignored_spec_leaves_only_with_consent() {
    let sandbox = with_origin(&[task("1")]);
    sandbox.write(".git/info/exclude", "design.md\n");
    sandbox.write("docs/design.md", "SECRET-SPEC\n");
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.sdd(&["push"]).expect(3).says("the text of docs/design.md");
    assert!(!remote_has(&sandbox, "SECRET-SPEC"));
}

#[test]
fn a_push_that_loses_a_race_is_made_again() {
    let mut sandbox = with_origin(&[task("1")]);
    go_to(&mut sandbox, "other");
    run_another(&sandbox, "theirs.md", "7");
    go_to(&mut sandbox, "repo");
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.script(".git/hooks/pre-push", "cd ../other && git sdd push");
    sandbox.sdd(&["push"]).expect(0).says("sdd/feature: pushed");
    go_to(&mut sandbox, "third");
    sandbox.sdd(&["fetch"]).expect(0).says("sdd/feature: fetched").says("sdd/theirs: fetched");
}

#[test]
fn a_run_that_the_remote_rejects_leaves_nothing_there_and_holds_no_other_back() {
    let sandbox = with_origin(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    run_another(&sandbox, "second.md", "7");
    sandbox.script("../origin.git/hooks/update", "[ \"$1\" != refs/heads/sdd/feature ] || { echo protected; exit 1; }");
    sandbox.sdd(&["push"]).expect(1).says("protected").says("sdd/second: pushed");
    assert!(!remote_refs(&sandbox).contains("feature"));
    let notes = sandbox.git(&["-C", "../origin.git", "log", "-p", NOTES]);
    assert!(notes.contains("Did task 7") && !notes.contains("Did task 1"));
}

#[test]
fn the_remote_must_be_one() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&["push"]).expect(2).says("has no remote");
    sandbox.sdd(&["fetch", "nowhere"]).expect(1).says("cannot read the remote nowhere");
    sandbox.sdd(&["fetch", "--", "--upload-pack=touch ran"]).expect(1);
    assert!(!sandbox.path("ran").exists());
    sandbox.git(&["init", "-q", "--bare", "../empty.git"]);
    sandbox.sdd(&["fetch", "../empty.git"]).expect(0).says("There is no run on");
    sandbox.sdd(&["push", "../empty.git"]).expect(0).says("There is no run to push");
}

#[test]
fn a_plan_file_that_was_left_as_it_was_undoes_no_edit_from_another_clone() {
    let mut sandbox = with_origin(&[task("1")]);
    let plan = format!("# Feature\n\n{}{}", task("1"), task("2").after(&["1"]));
    sandbox.write(PLAN, &plan);
    sandbox.agent(PAUSES);
    sandbox.sh(&format!("git sdd run {PLAN} || git sdd push")).expect(0);
    go_to(&mut sandbox, "other");
    sandbox.write(PLAN, format!("{plan}{}", task("3").after(&["2"])));
    sandbox.sh(&format!("git sdd fetch; git sdd run {PLAN} || git sdd push")).expect(0);
    go_to(&mut sandbox, "repo");
    sandbox.sh("git sdd fetch; git sdd answer q1 Blue; git sdd run").expect(0).says("is older than the run's copy");
    assert!(sandbox.on_branch("3.txt").is_some());
}
