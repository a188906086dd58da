//! Several plans in one `run`.

use serde_json::json;

use super::{answer, branches, kill_at, stays_paused};
use crate::support::{Sandbox, task};

const ALL: [&str; 4] = ["run", "a.md", "b.md", "c.md"];

/// Three plans of one task each, named after them, and no calls but the implementers'.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, id) in [("a.md", "1"), ("b.md", "2"), ("c.md", "3")] {
        sandbox.write(name, task(id).to_string());
    }
    sandbox.write(".sdd.toml", "review = 'none'\npreflight = false\nfinal_review = false\n");
    sandbox.commit_all("Plan");
    sandbox
}

fn results(sandbox: &Sandbox, branch: &str) -> Vec<String> {
    let files = sandbox.git(&["ls-tree", "--name-only", branch]);
    files.lines().filter_map(|file| file.strip_suffix(".txt")).map(String::from).collect()
}

fn commit_on(sandbox: &Sandbox, branch: &str, file: &str) {
    sandbox.git(&["switch", "-q", branch]);
    sandbox.commit_file(file, "");
    sandbox.git(&["switch", "-q", "main"]);
}

#[test]
fn each_plan_runs_on_the_result_of_the_last_after_a_pause() {
    let sandbox = sandbox();
    sandbox.sdd(&ALL).expect(3).says("1 of 1 task landed on sdd/a").says("Queued next: b.md, c.md");
    assert_eq!(sandbox.status()["queue"], json!(["b.md", "c.md"]));
    stays_paused(&sandbox, "paused-review", "advance", &[&["run"], &ALL, &["run", "a.md"]]);
    commit_on(&sandbox, "sdd/a", "review.txt");
    answer(&sandbox, "advance", "yes");
    assert_eq!(sandbox.status()["next"], "git sdd run");
    sandbox.sdd(&["run"]).expect(3);
    assert_eq!(sandbox.status()["plan"], "b.md");
    stays_paused(&sandbox, "paused-review", "advance", &[&ALL]);
    answer(&sandbox, "advance", "yes");
    sandbox.sdd(&ALL).expect(0);
    assert_eq!(results(&sandbox, "sdd/c"), ["1", "2", "3", "review"]);
    assert_eq!(results(&sandbox, "sdd/a"), ["1", "review"]);

    sandbox.sdd(&ALL).expect(0);
    assert_eq!(sandbox.trace(), ["implementer:1:0", "implementer:2:0", "implementer:3:0"]);
    assert_eq!((&sandbox.status()["plan"], &sandbox.status()["state"]), (&json!("c.md"), &json!("complete")));
}

#[test]
fn yes_takes_the_open_pause_and_all_later_ones() {
    let sandbox = sandbox();
    sandbox.sdd(&ALL).expect(3);
    sandbox.sdd(&["run", "--yes"]).expect(0).says("landed on sdd/b").says("landed on sdd/c");
    assert_eq!(results(&sandbox, "sdd/c"), ["1", "2", "3"]);
}

#[test]
fn no_ends_the_queue_and_another_list_replaces_it() {
    let sandbox = sandbox();
    sandbox.sdd(&ALL).expect(3);
    answer(&sandbox, "advance", "no");
    assert_eq!(sandbox.status()["state"], "complete");
    sandbox.sdd(&["run", "a.md"]).expect(0);
    sandbox.sdd(&ALL).expect(3);
    sandbox.sdd(&["run", "a.md", "c.md"]).expect(3).says("Start c.md");
    sandbox.sdd(&["run", "--yes"]).expect(0);
    assert_eq!(branches(&sandbox), ["sdd/a", "sdd/c"]);
}

#[test]
fn all_plans_are_checked_before_the_first_starts() {
    let sandbox = sandbox();
    sandbox.write("c.md", task("1").after(&["7"]).to_string());
    sandbox.sdd(&ALL).expect(2).says("c.md");
    sandbox.sdd(&["run", "a.md", "missing.md"]).expect(2);
    sandbox.sdd(&["run", "a.md", "./a.md"]).expect(2).says("named twice");
    assert!(sandbox.calls().is_empty() && branches(&sandbox).is_empty());
}

#[test]
fn a_blocked_plan_holds_the_queue_and_a_killed_one_keeps_it() {
    let sandbox = sandbox();
    sandbox.agent("case $SDD_TASK:$(nth) in 1:[12]) exit 1 ;; 2:1) mark second; await never ;; esac");
    let command = [&ALL[..], &["--yes"]].concat();
    sandbox.sdd(&command).expect(3);
    assert_eq!(branches(&sandbox), ["sdd/a"]);
    answer(&sandbox, "blocked", "retry");
    kill_at(&sandbox, &command, "second");
    sandbox.sdd(&["run", "--yes"]).expect(0);
    assert_eq!(results(&sandbox, "sdd/c"), ["1", "2", "3"]);
}

#[test]
fn a_run_that_began_elsewhere_gets_the_earlier_result_merged_in() {
    let sandbox = sandbox();
    sandbox.agent("[ $SDD_TASK != 2 ] || [ -f 1.txt ] || exit 1");
    sandbox.sdd(&["run", "b.md", "--test", "false"]).expect(3);
    sandbox.sdd(&["run", "a.md", "b.md", "--yes", "--test", "true"]).expect(0);
    assert_eq!(results(&sandbox, "sdd/b"), ["1", "2"]);
}

#[test]
fn a_result_that_was_merged_in_the_pause_lets_the_next_start_from_head() {
    let sandbox = sandbox();
    sandbox.sdd(&["run", "a.md", "b.md"]).expect(3);
    sandbox.git(&["merge", "-q", "sdd/a"]);
    sandbox.commit_file("later.txt", "");
    sandbox.sdd(&["run", "--yes"]).expect(0);
    assert_eq!(results(&sandbox, "sdd/b"), ["1", "2", "later"]);
}

#[test]
fn a_plan_outside_the_checkout_is_read_only_when_it_is_named() {
    let sandbox = sandbox();
    sandbox.write("../far.md", task("4").to_string());
    sandbox.sdd(&["run", "a.md", "../far.md"]).expect(3);
    sandbox.sdd(&["run", "--yes"]).expect(2).says("outside the checkout");
    sandbox.sdd(&["run", "a.md", "../far.md"]).expect(0);
    assert_eq!(results(&sandbox, "sdd/far"), ["1", "4"]);
}

#[test]
fn the_flags_hold_for_the_whole_queue() {
    let sandbox = sandbox();
    sandbox.write(sandbox.user_config(), sandbox.read(sandbox.user_config()).replace("agent = 'scripted'", ""));
    let flags = ["--agent", "scripted", "--test", "ls ?.txt >$HOME/$NAME; true", "--env", "NAME=tested"];
    sandbox.sdd(&[&ALL[..], &flags].concat()).expect(3);
    for code in [3, 0] {
        answer(&sandbox, "advance", "yes");
        sandbox.sdd(&["run"]).expect(code);
    }
    assert_eq!(sandbox.read(sandbox.home.join("tested")), "1.txt\n2.txt\n3.txt\n");
}

#[test]
fn the_next_plan_does_not_go_without_a_test_command_that_was_forgotten() {
    let sandbox = sandbox();
    sandbox.sdd(&[&ALL[..], &["--test", "true"]].concat()).expect(3);
    sandbox.sh("rm -r .git/sdd/flags").expect(0);
    sandbox.sdd(&["run", "--yes"]).expect(2).says("was tested with `true`");
    assert_eq!(branches(&sandbox), ["sdd/a"]);
}

#[test]
fn naming_the_next_plan_alone_still_builds_on_the_last() {
    let sandbox = sandbox();
    sandbox.sdd(&ALL).expect(3);
    stays_paused(&sandbox, "paused-review", "advance", &[&["run", "b.md"]]);
    answer(&sandbox, "advance", "yes");
    sandbox.sdd(&["run", "b.md"]).expect(3);
    assert_eq!(results(&sandbox, "sdd/b"), ["1", "2"]);
}

#[test]
fn a_queue_whose_next_plan_is_gone_can_be_ended() {
    let sandbox = sandbox();
    sandbox.sdd(&ALL).expect(3);
    answer(&sandbox, "advance", "yes");
    sandbox.sh("rm b.md").expect(0);
    sandbox.sdd(&["run"]).expect(2).says("the next plan, b.md, is gone");
    answer(&sandbox, "advance", "no");
    sandbox.sdd(&["run", "a.md"]).expect(0);
}

#[test]
fn finish_with_nothing_to_do_names_the_run_that_is_not_merged() {
    let sandbox = sandbox();
    sandbox.sh("git sdd run a.md b.md --yes; git sdd finish --plan a").expect(0);
    sandbox.sdd(&["finish"]).expect(0).says("sdd/b is not merged: git sdd finish --plan b");
}

#[test]
fn so_does_naming_the_rest_and_a_later_task_builds_on_the_merge() {
    let sandbox = sandbox();
    sandbox.sdd(&ALL).expect(3);
    sandbox.sh("git sdd run b.md c.md --yes; git sdd finish").expect(0);
    assert_eq!(results(&sandbox, "main"), ["1", "2", "3"]);
    sandbox.commit_file("mine.txt", "");
    sandbox.commit_file("c.md", &format!("{}{}", sandbox.read("c.md"), task("4")));
    sandbox.sdd(&["run", "c.md"]).expect(0);
    assert_eq!(results(&sandbox, "sdd/c"), ["1", "2", "3", "4", "mine"]);
}
