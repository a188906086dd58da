//! What runs beside what. An agent that awaits another's mark proves that the two ran at once.

use crate::support::*;
use crate::test_gate::{runs, tested};

fn planned(config: &str, tasks: &[Task], agent: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("preflight = false\nfinal_review = false\n{config}"));
    sandbox.plan(tasks);
    sandbox.agent(agent);
    sandbox
}

fn position(sandbox: &Sandbox, line: &str) -> usize {
    let log = sandbox.sdd(&["log"]).stdout;
    log.find(line).unwrap_or_else(|| panic!("{line} is not in:\n{log}"))
}

#[test]
fn a_task_starts_when_it_can_unless_the_run_goes_by_waves() {
    let tasks = [task("1"), task("2"), task("3").after(&["1"])];
    let sandbox = planned(
        "",
        &tasks,
        "case $SDD_ROLE:$SDD_TASK in implementer:2) await third ;; implementer:3) mark third ;; esac",
    );
    sandbox.sdd(&["run", PLAN]).expect(0);

    let sandbox = planned(
        "waves = true",
        &tasks,
        "case $SDD_ROLE:$SDD_TASK in implementer:2) await first ;; reviewer:1) mark first ;; esac",
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert!(position(&sandbox, "task 2: landed") < position(&sandbox, "task 3: started"));
}

#[test]
fn tasks_that_share_a_file_take_turns_and_one_job_takes_the_longest_chain_first() {
    let sandbox = planned(
        "",
        &[task("1").files(&["src/a"]), task("2").files(&["src/", "src/a"]), task("3").files(&["src/a"])],
        "",
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("src/a").unwrap(), "task 1 round 0\ntask 2 round 0\ntask 3 round 0\n");

    let sandbox = planned("review = 'none'", &[task("1"), task("2"), task("3").after(&["2"])], "");
    sandbox.sdd(&["run", PLAN, "-j", "1"]).expect(0);
    assert_eq!(sandbox.trace()[0], "implementer:2:0");
    assert!(sandbox.calls().iter().all(|call| call.slot == "1"), "one job needs one worktree");
}

#[test]
fn no_more_than_four_figma_tasks_start_and_the_lowest_go_first() {
    let tasks: Vec<_> = ["1", "2", "3", "4", "5"]
        .map(|id| task(id).text("**Figma:** node 1:2"))
        .into_iter()
        .chain([task("6").after(&["5"]), task("7")])
        .collect();
    let sandbox = planned("", &tasks, "");
    let _run = sandbox.spawn(&["run", PLAN]);
    let landed = || {
        sandbox.status()["tasks"]
            .as_array()
            .map_or(0, |tasks| tasks.iter().filter(|task| task["state"] == "landed").count())
    };
    sandbox.wait_until(|| landed() >= 5);
    let log = sandbox.sdd(&["log", "--json"]).stdout;
    let calls = log.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let starts: Vec<_> =
        calls.filter(|record| record["event"] == "calling" && record["role"] == "implementer").collect();
    let first = starts[0]["at"].as_u64().unwrap();
    let in_a_minute = starts.iter().filter(|start| start["at"].as_u64().unwrap() < first + 60_000);
    assert_eq!(in_a_minute.map(|start| start["key"].as_u64().unwrap()).collect::<Vec<_>>(), [1, 2, 3, 4, 7]);
}

#[test]
fn a_task_starts_ahead_of_a_review_and_lands_after_it_with_its_fix() {
    let sandbox = tested("", "");
    sandbox.plan(&[task("1"), task("2").after(&["1"])]);
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_TASK in
        reviewer:1) await ahead; reply '{"spec": "fail", "quality": "pass"}' ;;
        implementer:2) [ -e 1.txt ] || exit 1 ;;
        reviewer:2) mark ahead ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(
        sandbox.git(&["log", "--first-parent", "--format=%s", &format!("main..{BRANCH}")]),
        "Task 2: Part 2\nTask 1: Part 1"
    );
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\ntask 1 round 1\n");
    sandbox.sdd(&["log", "2"]).says("ahead on task 1").says("tests of the merged tree passed");
    assert!(!sandbox.sdd(&["diff", "2"]).stdout.contains("1.txt"));
}

/// Each task starts before the one under it has landed, and after the one under that has.
fn ladder(config: &str, agent: &str) -> Sandbox {
    let tasks: Vec<_> =
        (1..=6).map(|n| task(&n.to_string()).after(&[(n - 1).to_string().as_str()][..usize::from(n > 1)])).collect();
    let steps = r#"case $SDD_ROLE:$SDD_ROUND in
        implementer:0) mark "began$SDD_TASK"
            [ "$SDD_TASK" = 1 ] || until git log --format=%s sdd/x | grep -q "^Task $((SDD_TASK - 1)):"; do sleep 0.02; done ;;
        reviewer:*) [ "$SDD_TASK" = 6 ] || await "began$((SDD_TASK + 1))" ;;
        esac"#;
    planned(config, &tasks, &format!("{}\n{agent}", steps.replace("sdd/x", BRANCH)))
}

#[test]
fn a_ladder_of_tasks_that_start_ahead_never_has_git_search_for_a_merge_base() {
    let sandbox = ladder("", "");
    let trace = sandbox.dir.join("trace");
    let sandbox = sandbox.with_env("GIT_TRACE", &trace);
    sandbox.sdd(&["run", PLAN]).expect(0);
    let last = [format!("{BRANCH}^1"), format!("{BRANCH}^2")];
    assert_eq!(sandbox.git(&["merge-base", "--all", &last[0], &last[1]]).lines().count(), 2, "it is no criss-cross");
    assert!(sandbox.read(&trace).contains("merge-base") && !sandbox.read(&trace).contains("merge-tree"));
    assert!((1..=6).all(|n| sandbox.on_branch(&format!("{n}.txt")) == Some(format!("task {n} round 0\n"))));
}

#[test]
fn on_a_ladder_each_task_lands_its_own_changes_to_a_shared_file_and_undoes_no_fix() {
    // Every task adds a line. Task 3 is made to take its own out again, when task 4 has already started on it.
    let sandbox = ladder(
        "[scope]\nalways = ['shared']",
        r#"SDD_FILES=$SDD_TASK.txt
        case $SDD_ROLE:$SDD_TASK:$SDD_ROUND in
        implementer:*:0) text=$(sed "s/^slot $SDD_TASK$/task $SDD_TASK/" shared); echo "$text" >shared ;;
        reviewer:3:*) reply '{"spec": "fail", "quality": "pass"}' ;;
        implementer:3:1) text=$(sed "s/^task 3$/slot 3/" shared); echo "$text" >shared ;;
        esac"#,
    );
    let lines = |word: fn(u32) -> &'static str| (1..=6).map(|n| format!("{} {n}\n-\n", word(n))).collect::<String>();
    sandbox.commit_file("shared", &lines(|_| "slot"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("shared").unwrap(), lines(|n| if n == 3 { "slot" } else { "task" }));
    assert_eq!(sandbox.calls_of("implementer").len(), 7);
}

#[test]
fn a_task_that_starts_two_ahead_has_the_fixes_of_both() {
    let sandbox = planned(
        "",
        &[task("1"), task("2").after(&["1"]), task("3").after(&["2"])],
        r#"case $SDD_ROLE:$SDD_TASK in
        reviewer:1) await second; reply '{"spec": "fail", "quality": "pass"}' ;;
        implementer:2) mark second; await fixed ;;
        re-reviewer:1) mark fixed; await third ;;
        implementer:3) cat 1.txt 2.txt >"$sandbox/seen"; mark third ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.read("../seen"), "task 1 round 0\ntask 1 round 1\ntask 2 round 0\n");
    assert_eq!(sandbox.sdd(&["diff", "3", "--", "--name-only"]).expect(0).stdout, "3.txt\n");
}

#[test]
fn without_start_ahead_a_task_waits_for_the_landing() {
    let sandbox = planned("start_ahead = false", &[task("1"), task("2").after(&["1"])], "");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert!(position(&sandbox, "task 1: landed") < position(&sandbox, "task 2: started"));
}

#[test]
fn work_on_a_dependency_that_is_dropped_is_kept_and_begun_again() {
    let agent =
        "case $SDD_ROLE:$SDD_TASK:$(nth) in reviewer:1:*) await ahead; exit 1 ;; reviewer:2:1) mark ahead ;; esac";
    let sandbox = planned("", &[task("1"), task("2").after(&["1"])], agent);
    sandbox.sdd(&["run", PLAN]).expect(3);
    let ahead = sandbox.status()["tasks"][1]["head"].as_str().unwrap().to_owned();
    sandbox.sdd(&["skip", "1"]).expect(0);
    sandbox.sdd(&["run"]).expect(3);
    sandbox.sdd(&["retry", "2"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!((sandbox.on_branch("1.txt"), sandbox.calls_of("implementer").len()), (None, 3));
    assert_ne!(sandbox.git(&["for-each-ref", "--contains", &ahead, "refs/sdd"]), "");
}

#[test]
fn tasks_that_are_ready_together_are_tested_side_by_side_and_the_right_one_is_blamed() {
    // Each merged tree waits for the next one's test to begin. Task 2 breaks once it meets task 1.
    let check = r#"seen() { until [ -e "$sandbox/$1" ]; do sleep 0.05; done; }
        case $(echo $(ls *.txt 2>/dev/null)) in
        '0.txt 1.txt') seen third ;;
        '0.txt 1.txt 2.txt') grep -q 'round 1' 2.txt || { seen third; exit 1; } ;;
        '0.txt 1.txt 2.txt 3.txt') grep -q 'round 1' 2.txt || { touch "$sandbox/third"; sleep 600; } ;;
        esac"#;
    let sandbox = tested(check, "test_jobs = 4\n");
    sandbox.plan(&[task("0"), task("1"), task("2"), task("3")]);
    sandbox.agent(
        r#"tested() { until grep -qx "$1" "$sandbox/runs"; do sleep 0.05; done; }
        case $SDD_ROLE:$SDD_TASK in
        reviewer:0) await one; await two; await three ;;
        reviewer:1) mark one; until git cat-file -e sdd/feature:0.txt 2>/dev/null; do sleep 0.05; done ;;
        reviewer:2) mark two; tested '0.txt 1.txt' ;;
        reviewer:3) mark three; tested '0.txt 1.txt 2.txt' ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    let fixes: Vec<_> = sandbox.trace().into_iter().filter(|call| call.ends_with(":1")).collect();
    assert_eq!(fixes, ["implementer:2:1", "re-reviewer:2:1"]);
    assert!(runs(&sandbox).contains(&"0.txt 1.txt 3.txt".into()), "task 3 went on without task 2");
}

#[test]
fn tasks_that_conflict_in_one_file_settle_that_in_turn_and_once_each() {
    let sandbox = Sandbox::new();
    sandbox.config("preflight = false\nreview = 'none'\nfinal_review = false\nscope.always = ['log']\n");
    sandbox.commit_file("log", "start\n");
    sandbox.plan(&["1", "2", "3", "4", "5"].map(task));
    sandbox.agent("grep -v '^[<=>]' log >kept; echo $SDD_TASK >>kept; mv kept log");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.calls().len(), 5 + 4);
}

#[test]
fn no_task_starts_while_many_wait_for_the_tests() {
    let held = r#"[ ! -e 1.txt ] && [ ! -e 2.txt ] || until [ -e "$sandbox/agent/marks/go" ]; do sleep 0.05; done"#;
    let sandbox = tested(held, "review = 'none'\njobs = 2");
    sandbox.plan(&(1..=40).map(|id| task(&id.to_string())).collect::<Vec<_>>());
    let run = sandbox.spawn(&["run", PLAN]);
    // A call's end and the start that follows from it are stored together, so this is at rest only if none can start.
    let mut started = 0;
    sandbox.wait_until(|| {
        let log = sandbox.sdd(&["log"]).stdout;
        started = log.matches("implementer called").count();
        started > 0 && started == log.matches("reported DONE").count()
    });
    assert!((32..40).contains(&started), "{started} tasks started");
    sandbox.mark("go");
    run.wait().expect(0).says("40 of 40 tasks landed");
}
