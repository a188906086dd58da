//! `sync`: the user's branch has moved on.

use crate::finish::complete;
use crate::support::{BRANCH, PLAN, Sandbox, task};

fn holds_main(sandbox: &Sandbox) -> bool {
    sandbox.sh("git merge-base --is-ancestor main sdd/feature").code == 0
}

#[test]
fn a_complete_run_is_brought_up_to_date_with_no_call_and_stays_complete() {
    let sandbox = complete();
    let calls = sandbox.calls().len();
    sandbox.sdd(&["sync"]).expect(0).says("nothing to do");
    sandbox.sdd(&["sync", "nowhere"]).expect(2).says("no branch nowhere");
    sandbox.commit_file("other.txt", "new\n");
    let head = sandbox.git(&["rev-parse", "HEAD"]);
    sandbox.sdd(&["sync"]).expect(0).says("tests of the merged tree passed");
    assert!(holds_main(&sandbox));
    assert_eq!((sandbox.git(&["rev-parse", "HEAD"]), sandbox.status()["state"].clone()), (head, "complete".into()));
    assert!(!sandbox.sdd(&["finish"]).expect(0).stderr.contains("Testing"));
    sandbox.commit_file("later.txt", "");
    sandbox.sdd(&["sync"]).expect(0).says("nothing to do");
    assert_eq!(sandbox.calls().len(), calls);
}

#[test]
fn a_conflict_gets_a_fix_round_and_linear_does_not_meet_it_again() {
    let sandbox = complete();
    sandbox.commit_file("1.txt", "from main\n");
    sandbox.agent(r#"[ $SDD_TASK = merge-1 ] && echo both >1.txt && reply '{"status": "DONE"}'"#);
    sandbox.sdd(&["sync"]).expect(0);
    assert_eq!(sandbox.trace().last().unwrap(), "implementer:merge-1:1");
    assert!(holds_main(&sandbox));
    sandbox.sdd(&["finish", "--linear"]).expect(0);
    assert_eq!(sandbox.git(&["log", "-3", "--format=%s"]), "Task 2: Part 2\nTask 1: Part 1\nWrite 1.txt");
    assert_eq!(sandbox.git(&["show", "HEAD^:1.txt"]), "both");
    assert_eq!(sandbox.git(&["diff", "main", BRANCH]), "");
}

#[test]
fn an_edit_next_to_a_box_is_settled_in_that_task_s_linear_commit() {
    let sandbox = complete();
    sandbox.commit_file(PLAN, &sandbox.read(PLAN).replace("Build part 2\n", "Build part 2\n- [ ] More\n"));
    let settles = format!("git show main:{PLAN} | sed 's/\\[ ]/[x]/' >{PLAN}");
    sandbox.agent(&format!(
        r#"[ $SDD_ROLE:$SDD_TASK = implementer:merge-1 ] && {settles} && reply '{{"status": "DONE"}}'"#
    ));
    sandbox.sdd(&["sync"]).expect(0);
    sandbox.sdd(&["finish", "--linear"]).expect(0);
    assert_eq!(sandbox.git(&["log", "-2", "--format=%s"]), "Task 2: Part 2\nTask 1: Part 1");
    assert!(sandbox.read(PLAN).contains("[x] More"));
}

#[test]
fn a_merge_that_fails_the_tests_does_not_land_and_is_taken_up_again() {
    let sandbox = complete();
    let tip = sandbox.git(&["rev-parse", BRANCH]);
    sandbox.commit_file("bad.txt", "");
    sandbox.agent("exit 1");
    sandbox.sdd(&["sync"]).expect(3).says("git sdd answer q1 retry");
    assert_eq!(sandbox.git(&["rev-parse", BRANCH]), tip);
    sandbox.sdd(&["finish"]).expect(3).says("not complete");

    sandbox.commit_file("other.txt", "");
    sandbox.agent(r#"rm 1.txt; reply '{"status": "DONE"}'"#);
    sandbox.sdd(&["answer", "q1", "retry"]).expect(0);
    sandbox.sdd(&["sync"]).expect(0);
    assert!(holds_main(&sandbox));
}

#[test]
fn a_live_runner_does_the_merge_and_the_plans_ticks_are_no_conflict() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1"), task("2").after(&["1"])]);
    sandbox.git(&["reset", "-q", "HEAD^"]);
    sandbox.config("start_ahead = false\n");
    sandbox.agent("[ $SDD_ROLE:$SDD_TASK = implementer:2 ] && mark working && await go");
    let live = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("working");
    sandbox.commit_all("Add the plan after all");
    sandbox.sdd(&["sync"]).expect(0).says("waiting for its runner");
    assert!(holds_main(&sandbox));
    sandbox.mark("go");
    live.wait().expect(0);
    assert_eq!(sandbox.calls_of("implementer").len(), 2);
    assert_eq!(sandbox.on_branch(PLAN).unwrap().matches("[x]").count(), 2);
}
