//! `start` and `submit`: a person under the same hooks and gates as an agent.

use std::path::{Path, PathBuf};

use crate::support::{BRANCH, Live, Output, PLAN, Sandbox, task};

const FINDING: &str =
    r#"{"spec": "fail", "quality": "pass", "findings": [{"severity": "important", "text": "Say please"}]}"#;

fn planned() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config("preflight = false\ntest = '! grep -s broken 1.txt'\n");
    sandbox.plan(&[task("1"), task("2"), task("3").after(&["1"])]);
    sandbox
}

#[track_caller]
pub fn start(sandbox: &Sandbox, id: &str) -> PathBuf {
    let printed = sandbox.sdd(&["start", id, "--plan", PLAN]).expect(0).stdout;
    printed.strip_suffix('\n').unwrap().into()
}

fn sh_in(sandbox: &Sandbox, desk: &Path, script: &str) -> Output {
    Live::start(sandbox.command("sh").args(["-ec", script]).current_dir(desk)).wait()
}

fn spawn_submit(sandbox: &Sandbox, desk: &Path) -> Live {
    Live::start(sandbox.command("git-sdd").arg("submit").current_dir(desk))
}

/// Whether any commit under a ref of ours has this line in this file.
pub fn is_kept(sandbox: &Sandbox, path: &str, line: &str) -> bool {
    sandbox.sh(&format!("git grep -q '^{line}$' $(git rev-list --glob=refs/sdd) -- {path}")).code == 0
}

#[test]
fn start_needs_no_run_and_no_agent_and_gives_the_same_worktree_again() {
    let sandbox = planned();
    sandbox.write(sandbox.user_config(), "");
    sandbox.sdd(&["start", "9", "--plan", PLAN]).expect(2).says("no task 9");
    assert_eq!(sandbox.git(&["branch", "--list", BRANCH]), "");
    sandbox.sdd(&["start", "3", "--plan", PLAN]).expect(2).says("comes after task 1");
    let desk = start(&sandbox, "1");
    sandbox.write(desk.join("1.txt"), "mine\n");
    assert_ne!(start(&sandbox, "2"), desk);
    assert_eq!((start(&sandbox, "1"), sandbox.read(desk.join("1.txt"))), (desk.clone(), "mine\n".into()));
    sandbox.sdd(&["submit"]).expect(2).says("git sdd start");
    sandbox.sdd_in(&desk, &["submit"]).expect(2).says("no agent on PATH");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_task_is_fixed_and_submitted_until_it_lands_and_the_run_goes_on_from_there() {
    let sandbox = planned();
    sandbox.agent(&format!("[ $SDD_ROLE:$SDD_TASK = reviewer:1 ] && reply '{FINDING}'"));
    let desk = start(&sandbox, "1");
    sandbox.sdd_in(&desk, &["submit"]).expect(3).says("--allow-empty");
    // The rules are those of the user's checkout.
    sh_in(&sandbox, &desk, "echo \"test = 'true'\" >.sdd.toml; echo broken thing >1.txt").expect(0);
    sandbox.sdd_in(&desk, &["submit"]).expect(3).says("broken thing").says("left out").says("git sdd submit");
    sh_in(&sandbox, &desk, "git checkout -q .sdd.toml; echo good >1.txt; git commit -qam Mend").expect(0);
    sandbox.sdd_in(&desk, &["submit", "-m", "Greets the world"]).expect(3).says("Say please");
    assert!(sandbox.prompt(0).contains("Greets the world"));
    sandbox.write(desk.join("1.txt"), "please\n");
    let events = sandbox.sdd_in(&desk, &["submit", "--json"]).expect(0).says("has landed").stdout;
    let events: Vec<serde_json::Value> = events.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(events.last().unwrap()["exit"], 0);
    assert_eq!(sandbox.trace(), ["reviewer:1:1", "re-reviewer:1:2"]);
    assert_eq!(sandbox.status()["tasks"][1]["state"], "pending");
    sandbox.sdd_in(&desk, &["submit"]).expect(2);

    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "please\n");
    assert_eq!(sandbox.calls_of("implementer").len(), 2);
}

#[test]
fn strays_are_refused_by_the_hook_and_the_audit_and_stay_on_disk() {
    for users_hook in [false, true] {
        let sandbox = planned();
        if users_hook {
            sandbox.script(".git/hooks/pre-commit", "! grep -s rude 1.txt");
        }
        let desk = start(&sandbox, "1");
        sh_in(&sandbox, &desk, "echo a >1.txt; echo b >extra; git add .; git commit -qm Both")
            .expect(if users_hook { 1 } else { 128 })
            .says("allow 1");
        sh_in(&sandbox, &desk, "git -c core.hooksPath= commit -qm Both; echo rude >1.txt; echo c >notes").expect(0);
        let output = sandbox.sdd_in(&desk, &["submit"]).expect(3).says("stray: extra");
        assert_eq!(output.stdout.contains("rude"), users_hook, "{output}");
        assert_eq!(sh_in(&sandbox, &desk, "cat 1.txt extra notes").stdout, "rude\nb\nc\n");

        sh_in(&sandbox, &desk, "echo kind >1.txt; git sdd allow 1 extra; git add extra; git commit -qm Extra")
            .expect(0);
        sandbox.sdd_in(&desk, &["submit"]).expect(0).says("did not land are kept");
        assert_eq!((sandbox.on_branch("extra"), sandbox.on_branch("notes")), (Some("b\n".into()), None));
        assert!(is_kept(&sandbox, "notes", "c"));
    }
}

#[test]
fn a_conflict_comes_into_the_worktree_with_what_was_edited_meanwhile() {
    let sandbox = planned();
    sandbox.plan(&[task("1").files(&["1.txt", "more.txt"]), task("2")]);
    let desk = start(&sandbox, "1");
    sandbox.git(&["switch", "-q", BRANCH]);
    sandbox.commit_file("1.txt", "theirs\n");
    sandbox.commit_file("other.txt", "");
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.write(desk.join("1.txt"), "mine\n");
    sandbox.agent("mark reviewing; await edited");
    let submit = spawn_submit(&sandbox, &desk);
    sandbox.await_mark("reviewing");
    sandbox.write(desk.join("more.txt"), "meanwhile\n");
    assert_eq!(start(&sandbox, "1"), desk);
    sandbox.sdd_in(&desk, &["submit"]).expect(1).says("another `git sdd submit`");
    sandbox.mark("edited");
    submit.wait().expect(3).says("conflict markers in: 1.txt");
    assert!(desk.join("other.txt").exists());

    sandbox.sdd_in(&desk, &["submit"]).expect(3).says("Conflict markers remain");
    sh_in(&sandbox, &desk, "grep -q '^<<<<<<<' 1.txt; echo both >1.txt; git commit -qam Settle").expect(0);
    sandbox.sdd_in(&desk, &["submit"]).expect(0);
    assert_eq!(sandbox.sh("git show sdd/feature:1.txt sdd/feature:more.txt").stdout, "both\nmeanwhile\n");
    sandbox.sh("git log -p sdd/feature | grep '<<<<<<<'").expect(1);
}

#[test]
fn an_edit_made_while_the_task_lands_is_kept_and_does_not_land() {
    let sandbox = planned();
    let desk = start(&sandbox, "1");
    sandbox.write(desk.join("1.txt"), "first\n");
    sandbox.agent(&format!("echo later >'{}/1.txt'", desk.display()));
    sandbox.sdd_in(&desk, &["submit"]).expect(0).says("did not land are kept");
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "first\n");
    assert!(is_kept(&sandbox, "1.txt", "later"));
}

#[test]
fn after_a_killed_submit_the_newer_work_is_what_lands() {
    let sandbox = planned();
    let desk = start(&sandbox, "1");
    sandbox.write(desk.join("1.txt"), "first\n");
    sandbox.agent("[ $(nth) = 1 ] && mark reviewing && await never");
    let submit = spawn_submit(&sandbox, &desk);
    sandbox.await_mark("reviewing");
    submit.kill();
    sandbox.write(desk.join("1.txt"), "second\n");
    sandbox.sdd_in(&desk, &["submit"]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "second\n");
}

/// A run in which an agent holds task 2, and a person has task 1 ready.
fn live_run() -> (Sandbox, Live, PathBuf) {
    let sandbox = planned();
    sandbox.plan(&[task("2"), task("1")]);
    sandbox.agent("case $SDD_ROLE:$SDD_TASK in implementer:2) mark working; await go ;; reviewer:1) mark reviewing; await review ;; esac");
    let live = sandbox.spawn(&["run", PLAN, "-j", "1"]);
    sandbox.await_mark("working");
    sandbox.sdd(&["start", "2"]).expect(2).says("an agent has task 2");
    let desk = start(&sandbox, "1");
    sandbox.write(desk.join("1.txt"), "mine\n");
    (sandbox, live, desk)
}

#[test]
fn a_live_runner_takes_a_submission_through_the_gates() {
    let (sandbox, live, desk) = live_run();
    let submit = spawn_submit(&sandbox, &desk);
    sandbox.wait_until(|| submit.stderr().contains("tests passed"));
    sandbox.mark("go");
    sandbox.mark("review");
    submit.wait().expect(0).says("waiting for its runner");
    live.wait().expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "mine\n");
    assert!(sandbox.calls().iter().all(|call| call.worktree != desk || call.task == "final"));
}

#[test]
fn submit_takes_over_from_a_runner_that_dies() {
    let (sandbox, live, desk) = live_run();
    let submit = spawn_submit(&sandbox, &desk);
    sandbox.wait_until(|| submit.stderr().contains("waiting for its runner"));
    live.kill();
    sandbox.mark("review");
    submit.wait().expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "mine\n");
    assert_eq!(sandbox.calls_of("implementer").len(), 1);
}

#[test]
fn a_blocked_task_is_taken_over_with_the_agents_work_and_outlives_its_worktree() {
    let sandbox = planned();
    sandbox.plan(&[task("1")]);
    sandbox.agent("[ $SDD_ROLE = implementer ] && echo half >1.txt && exit 1");
    sandbox.sdd(&["run", PLAN]).expect(3);
    let desk = start(&sandbox, "1");
    sh_in(&sandbox, &desk, "echo whole >>1.txt; git add .; git commit -qm Whole; rm -r \"$PWD\"").expect(0);
    let desk = start(&sandbox, "1");
    sandbox.sdd(&["run", PLAN]).expect(3).says("&& git sdd submit");
    assert_eq!(sandbox.read(desk.join("1.txt")), "half\nwhole\n");
    sandbox.sh(sandbox.status()["next"].as_str().unwrap()).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "half\nwhole\n");
}

#[test]
fn an_agent_of_a_run_may_not_work_by_hand() {
    let sandbox = planned();
    sandbox.plan(&[task("1")]);
    sandbox.agent("[ $SDD_ROLE = implementer ] && for command in 'start 1' submit sync clean; do git sdd $command 2>>\"$sandbox/said\"; done");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.read("../said").matches("an agent of a run may not").count(), 4);
}

#[test]
fn the_documented_loop_drives_a_whole_plan() {
    let sandbox = planned();
    sandbox.sdd(&["status", PLAN, "--json"]).expect(0);
    for id in ["1", "2", "3"] {
        sandbox.sdd(&["brief", id, "--plan", PLAN]).expect(0).says(&format!("Build part {id}"));
        sh_in(&sandbox, &start(&sandbox, id), &format!("echo {id} >{id}.txt; git sdd submit")).expect(0);
    }
    sandbox.sh("git sdd run; git sdd finish; test \"$(cat 1.txt 2.txt 3.txt | xargs)\" = '1 2 3'").expect(0);
    assert_eq!(sandbox.trace(), ["reviewer:1:0", "reviewer:2:0", "reviewer:3:0", "final-reviewer:final:0"]);
}

#[test]
fn in_a_task_s_worktree_the_plan_s_path_means_the_plan_in_the_checkout() {
    let sandbox = planned();
    let desk = start(&sandbox, "1");
    sh_in(&sandbox, &desk, &format!("echo mine >1.txt; git sdd submit; git sdd run {PLAN}")).expect(0);
    assert_eq!(sandbox.git(&["branch", "--list", "--format=%(refname:short)", "sdd/*"]), BRANCH);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "mine\n");
}

#[test]
fn one_submission_does_for_all_the_steps_of_a_split() {
    let sandbox = planned();
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        r#"case $SDD_ROLE:$(nth) in
        implementer:*) reply '{"status": "BLOCKED"}' ;;
        arbiter:1) reply "{\"rulings\": $(items '{"id": ' ', "decision": "split", "steps": ["a", "b", "c"]}')}" ;;
        arbiter:*) rule ask ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(3);
    sh_in(&sandbox, &start(&sandbox, "1"), "echo all >1.txt; git sdd submit").expect(0);
}
