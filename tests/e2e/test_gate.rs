//! The runner's own test runs, and the worktrees that they run in.

use crate::support::*;

/// A project whose test command is `check`, after it has logged the files that it sees.
pub fn tested(check: &str, more_config: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let log = format!("sandbox='{}'; echo $(ls *.txt 2>/dev/null) >>\"$sandbox/runs\"", sandbox.dir.display());
    sandbox.commit_file("check.sh", &format!("{log}\n{check}\n"));
    sandbox.config(&format!("test = 'sh check.sh'\npreflight = false\nfinal_review = false\n{more_config}"));
    sandbox
}

pub fn runs(sandbox: &Sandbox) -> Vec<String> {
    sandbox.read("../runs").lines().map(String::from).collect()
}

#[test]
fn no_tree_is_tested_twice_but_for_the_last_run_in_a_fresh_worktree() {
    let sandbox = tested("", "");
    sandbox.plan(&[task("1"), task("2").after(&["1"]), task("3").files(&[])]);
    sandbox.sdd(&["run", PLAN]).expect(0).says("sh check.sh");
    assert_eq!(runs(&sandbox), ["", "1.txt", "1.txt 2.txt", "1.txt 2.txt"]);
}

#[test]
fn a_failing_baseline_is_a_question_before_any_agent_is_paid() {
    let sandbox = tested("[ -e mended ]", "");
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(3).says("git sdd answer q1 untested");
    sandbox.sdd(&["run", PLAN]).expect(3);
    assert_eq!((sandbox.status()["questions"][0]["kind"].as_str(), sandbox.calls().len()), (Some("baseline"), 0));

    sandbox.commit_file("mended", "");
    sandbox.sdd(&["answer", "q1", "retry"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert!(sandbox.on_branch("mended").is_some(), "a run that has not begun follows HEAD");
}

#[test]
fn untested_runs_without_the_gate_and_says_so() {
    let sandbox = tested("false", "");
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sdd(&["answer", "q1", "untested"]).expect(0);
    sandbox.sdd(&["run"]).expect(0).says("without the test gate");
    assert_eq!(runs(&sandbox), ["", ""]);
}

#[test]
fn failing_tests_start_a_round_with_their_output_which_stays_out_of_the_ledger() {
    let sandbox = tested("[ ! -e 1.txt ] || grep -q 'round 1' 1.txt || { echo \"WANTED $((6 * 7))\"; exit 1; }", "");
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.trace(), ["implementer:1:0", "implementer:1:1", "reviewer:1:1"]);
    assert!(sandbox.prompt(1).contains("WANTED 42"));
    assert!(!sandbox.git(&["log", "-p", "refs/notes/sdd"]).contains("WANTED 42"));
}

#[test]
fn tests_that_never_pass_are_not_parked_and_nothing_lands() {
    let sandbox = tested("[ ! -e 1.txt ] || [ -e \"$sandbox/mended\" ]", "");
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(3);
    assert_eq!(sandbox.trace(), (0..=5).map(|round| format!("implementer:1:{round}")).collect::<Vec<_>>());
    assert_eq!(
        (sandbox.status()["questions"][0]["kind"].as_str(), sandbox.on_branch("1.txt")),
        (Some("blocked"), None)
    );

    sandbox.write("../mended", "");
    sandbox.sdd(&["retry", "1"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.trace()[6..], ["reviewer:1:5"], "the tests run again before an agent is paid");
}

#[test]
fn a_run_that_is_resumed_without_its_flags_never_loses_its_test_gate() {
    let sandbox = crate::review::one_task("", "exit 1");
    sandbox.sdd(&["run", PLAN, "--test", "[ $MODE = ci ]", "--env", "MODE=ci"]).expect(3);
    sandbox.sdd(&["retry", "1"]).expect(0);
    sandbox.sh("mv .git/sdd ../scratch").expect(0);
    sandbox.sdd(&["run"]).expect(2).says("pass --test");

    sandbox.sh("rm -r .git/sdd; mv ../scratch .git/sdd").expect(0);
    sandbox.agent("");
    sandbox.sdd(&["run"]).expect(0).says("task 1: tests passed (`[ $MODE = ci ]`");
    assert!(!sandbox.git(&["log", "-p", "refs/notes/sdd"]).contains("MODE=ci"));
}

#[test]
fn a_flake_is_recorded_and_blames_nobody() {
    let sandbox = tested("[ ! -e 1.txt ] || ! mkdir \"$sandbox/flaked\" 2>/dev/null", "");
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.trace(), ["implementer:1:0", "reviewer:1:0"]);
    sandbox.sdd(&["log", "1"]).says("flaky");
}

#[test]
fn a_test_that_hangs_fails() {
    let sandbox = tested("sleep 600", "test_timeout = '1s'\n");
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sdd(&["log", "final", "--agent"]).says("timed out");
}

#[test]
fn a_failure_of_the_merged_tree_goes_back_with_the_run_branch_merged_in() {
    let sandbox = tested("[ ! -e 1.txt ] || [ ! -e 2.txt ] || grep -q 'round 1' 2.txt", "");
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_TASK:$SDD_ROUND in
        reviewer:2:0) until git cat-file -e sdd/feature:1.txt 2>/dev/null; do sleep 0.05; done ;;
        implementer:2:1) [ -e 1.txt ] || exit 1 ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    let fix = &sandbox.calls_of("re-reviewer")[0].prompt;
    assert!(
        fix.contains("+task 2 round 1") && !fix.contains("+task 1 round 0") && !fix.contains("+task 2 round 0"),
        "{fix}"
    );
    assert_eq!(sandbox.status()["tasks"][1]["base"], sandbox.git(&["rev-parse", &format!("{BRANCH}^")]));
}

#[test]
fn one_test_runs_at_a_time_and_the_quick_one_stands_in_before_review() {
    let alone = "mkdir \"$sandbox/testing\" || touch \"$sandbox/overlap\"; sleep 0.05; rmdir \"$sandbox/testing\"";
    let sandbox =
        tested(&format!("echo \"${{1:-full}}\" >>\"$sandbox/kinds\"; {alone}"), "test_quick = 'sh check.sh quick'\n");
    sandbox.plan(&[task("1"), task("2"), task("3")]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert!(!sandbox.path("../overlap").exists());
    let kinds = sandbox.read("../kinds");
    assert_eq!((kinds.matches("quick").count(), kinds.matches("full").count()), (3, 1 + 3 + 1));
}

#[test]
fn a_fresh_worktree_finds_the_ignored_file_that_the_tests_lean_on() {
    let sandbox = tested("[ ! -e 1.txt ] || [ -e generated.out ]", "jobs = 1\n");
    sandbox.commit_file(".gitignore", "*.out\n");
    sandbox.plan(&[task("1")]);
    sandbox.agent(r#"[ "$SDD_ROLE" != implementer ] || touch generated.out"#);
    sandbox.sdd(&["run", PLAN]).expect(3).says("fresh worktree");
    let status = sandbox.status();
    assert_eq!((&status["state"], &status["questions"][0]["task"]), (&"paused-blocked".into(), &"final".into()));
}

#[test]
fn setup_runs_for_a_new_worktree_and_a_changed_lockfile_and_included_files_are_there() {
    let sandbox = tested(
        "[ -e .env ] && [ ! -e other.secret ] && [ -d deps ] && [ \"$MODE\" = ci ]",
        "jobs = 1\nstart_ahead = false\nsetup = 'sh setup.sh'\n",
    );
    sandbox.commit_file(
        "setup.sh",
        &format!(
            "mkdir -p deps; touch deps/lib; echo \"$SDD_SLOT $(cat Cargo.lock)\" >>'{}/setups'",
            sandbox.dir.display()
        ),
    );
    sandbox.commit_file("Cargo.lock", "v1");
    sandbox.commit_file(".gitignore", ".env\n*.secret\n");
    sandbox.commit_file(".worktreeinclude", ".env\n");
    sandbox.sh("touch .env other.secret").expect(0);
    sandbox.plan(&[task("1"), task("2").files(&["Cargo.lock"]).after(&["1"]), task("3").after(&["2"])]);
    sandbox.sdd(&["run", PLAN, "--env", "MODE=ci"]).expect(0);
    assert_eq!(sandbox.read("../setups"), "1 v1\n1 v1task 2 round 0\n1 v1task 2 round 0\n");
    assert_eq!(sandbox.git(&["for-each-ref", "refs/sdd/saved"]), "", "what setup made is nobody's stray");
}

#[test]
fn a_setup_that_fails_stops_the_run_before_any_agent() {
    let sandbox = tested("", "setup = 'echo no registry; exit 7'\n");
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(1).says("no registry").says("Set `setup`");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn a_detected_command_is_printed_and_used() {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/make", &format!("echo \"$@\" >>'{}/made'", sandbox.dir.display()));
    sandbox.commit_file("Makefile", "test:\n\ttrue\n");
    sandbox.plan(&[task("1").files(&["Makefile"])]);
    sandbox.sdd(&["run", PLAN]).expect(0).says("`make test` (detected)");
    assert_eq!(sandbox.read("../made"), "test\n".repeat(3));
    assert!(
        sandbox.calls_of("reviewer")[0]
            .prompt
            .contains("how the tests are run. Check that no test was switched off or made easier to pass: Makefile")
    );
}

const LEAVES_RED: &str = r#"[ "$SDD_ROLE:$SDD_TASK:$(nth)" != implementer:1:1 ] || { work; reply '{"status": "DONE", "leaves_tests_red": true}'; }"#;

#[test]
fn a_task_that_is_red_on_purpose_lands_together_with_the_one_that_passes() {
    let sandbox = tested("[ ! -e 1.txt ] || [ -e 2.txt ]", "start_ahead = false\n");
    sandbox.plan(&[task("1"), task("2").files(&["1.txt", "2.txt"]).after(&["1"])]);
    sandbox.agent(&format!("[ \"$SDD_TASK\" != 2 ] || ! git cat-file -e sdd/feature:1.txt || exit 1\n{LEAVES_RED}"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.trace(), ["implementer:1:0", "reviewer:1:0", "implementer:2:0", "reviewer:2:0"]);
    assert!(sandbox.prompt(1).contains("failing on purpose"));
    assert_eq!(
        sandbox.git(&["log", "--first-parent", "--format=%s", &format!("main..{BRANCH}")]),
        "Task 2: Part 2\nTask 1: Part 1"
    );
}

#[test]
fn a_red_task_that_nothing_turns_green_is_a_question() {
    let sandbox = tested("[ ! -e 1.txt ] || [ $(wc -l <1.txt) = 2 ]", "");
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(LEAVES_RED);
    sandbox.sdd(&["run", PLAN]).expect(3).says("no later task makes it pass");
    assert!(sandbox.on_branch("1.txt").is_none() && sandbox.on_branch("2.txt").is_some());
    sandbox.sdd(&["answer", "q1", "retry"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
}

#[test]
fn a_plan_that_creates_its_project_is_gated_by_that_projects_tests() {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/make", "[ ! -e 2.txt ] || grep -q 'round 1' 2.txt || exit 77");
    sandbox.plan(&[task("1").files(&["Makefile"]), task("2").after(&["1"])]);
    sandbox.agent(r#"[ "$SDD_ROLE:$SDD_TASK" != implementer:1 ] || echo 'test:' >Makefile"#);
    let output = sandbox.sdd(&["run", PLAN]).expect(0).says("as the plan creates the project");
    assert!(!output.stdout.contains("Untested"), "{output}");
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "task 2 round 0\ntask 2 round 1\n");
    assert!(sandbox.calls_of("implementer")[2].prompt.contains("$ make test"));
}

#[test]
fn a_run_without_tests_says_so_to_the_end() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1").files(&["Cargo.toml"])]);
    sandbox.commit_file("docs/plans/other.md", &task("1").to_string());
    sandbox.sdd(&["run"]).expect(0).says("other.md").says("no run to resume");
    let output = sandbox.sdd(&["run", PLAN]).expect(0).says("the project has none yet");
    assert!(output.stdout.contains("Untested:"), "{}", output.stdout);
    sandbox.sdd(&["finish", "--test", "false"]).expect(3).says("the tests fail on sdd/feature");
    sandbox.sdd(&["status"]).expect(0).says("git sdd finish --test COMMAND");
    sandbox.sdd(&["finish"]).expect(2).says("--test '' for none");
    sandbox.sdd(&["finish", "--test", ""]).expect(0).says("No tests have passed");

    let sandbox = tested("", "");
    sandbox.plan(&[task("1")]);
    assert!(!sandbox.sdd(&["run", PLAN]).expect(0).stdout.contains("Untested"));
    assert!(!sandbox.sdd(&["finish"]).expect(0).stdout.contains("No tests"));
}

#[test]
fn an_edit_that_is_hidden_from_git_does_not_get_a_task_past_the_tests() {
    let sandbox = Sandbox::new();
    sandbox.commit_file("verdict", "fail\n");
    sandbox.config("test = 'test ! -e 1.txt || grep -q pass verdict'\n");
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        "[ $SDD_ROLE != implementer ] || { git update-index --assume-unchanged verdict; echo passes >verdict; }",
    );
    sandbox.sdd(&["run", PLAN]).expect(3);
    assert_eq!(sandbox.on_branch("1.txt"), None);
}
