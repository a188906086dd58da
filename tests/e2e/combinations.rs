//! Where two rules meet: drafts and conflicts, held tasks and their siblings, the user's answers and later reviews.

use crate::support::*;

const BARE: &str = "preflight = false\nfinal_review = false\n";

fn prompts(sandbox: &Sandbox, role: &str, task: &str) -> Vec<String> {
    sandbox.calls_of(role).into_iter().filter(|call| call.task == task).map(|call| call.prompt).collect()
}

#[test]
fn a_conflict_in_one_file_does_not_cost_the_rest_of_a_draft() {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("{BARE}[scope]\nalways = ['LOG']\n"));
    sandbox.commit_file("LOG", "start\n");
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_TASK:$(nth) in
        implementer:1:1) await asked; echo one >LOG; work; reply '{"status": "DONE"}' ;;
        implementer:2:1) echo draft >2.txt; echo two >LOG; echo mine >1.txt; echo stray >extra.txt
            reply '{"status": "NEEDS_CONTEXT", "needs_files": ["1.txt", "extra.txt"], "session": "s"}' ;;
        arbiter:2:1) mark asked ;;
        implementer:2:2) reply '{"status": "DONE"}' ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("2.txt").as_deref(), Some("draft\n"));
    assert_eq!(sandbox.on_branch("extra.txt").as_deref(), Some("stray\n"));
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\n");
    let prompt = &prompts(&sandbox, "implementer", "2")[1];
    assert!(prompt.contains("could not be put back: 1.txt, LOG"), "{prompt}");
}

#[test]
fn a_repository_inside_the_scope_starts_a_round_and_one_outside_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.config(BARE);
    sandbox.plan(&[task("1").files(&["app/main.txt"])]);
    sandbox.agent(
        r#"[ "$SDD_ROLE:$SDD_ROUND" != implementer:0 ] || for folder in app reference; do
            mkdir $folder; echo x >$folder/x; git -c core.hooksPath= init -q $folder
        done"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0).says("reference/").says("rescued/");
    assert_eq!(sandbox.trace(), ["implementer:1:0", "implementer:1:1", "reviewer:1:1"]);
    assert!(sandbox.prompt(1).contains("app/: A git repository"), "{}", sandbox.prompt(1));
    assert!(sandbox.on_branch("app/main.txt").is_some());
    sandbox.sdd(&["report"]).expect(0).says("reference/");
}

#[test]
fn a_repository_that_is_committed_inside_the_scope_does_not_land_as_an_empty_folder() {
    let nest = r#"[ "$SDD_ROUND" = 0 ] || { mkdir -p app; echo plain >app/x; reply '{"status": "DONE"}'; }
        git init -q app; echo nested >app/x; git -C app add x; git -C app commit -qm Nested; git add app; git commit -qm Add"#;
    let sandbox = Sandbox::new();
    sandbox.config(BARE);
    sandbox.plan(&[task("1").files(&["app/"])]);
    sandbox.agent(&format!("if [ $SDD_ROLE = implementer ]; then {nest}; fi"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert!(sandbox.prompt(1).contains("app: A git repository"), "{}", sandbox.prompt(1));
    assert_eq!(sandbox.on_branch("app/x").unwrap(), "plain\n");
    assert!(sandbox.git(&["log", "-p", "--glob=refs/sdd/saved"]).contains("+nested"));
}

#[test]
fn with_no_final_review_a_deferred_finding_reaches_the_user() {
    let minor = r#"reply '{"spec": "pass", "quality": "pass", "findings": [{"severity": "minor", "text": "Dull"}]}'"#;
    let sandbox = crate::review::one_task("", &format!("[ $SDD_ROLE != reviewer ] || {minor}"));
    assert!(sandbox.sdd(&["run", PLAN]).expect(0).stdout.contains("Dull"));
}

#[test]
fn a_flood_of_strays_is_saved_whole_and_recorded_in_short() {
    let sandbox = Sandbox::new();
    sandbox.config(BARE);
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        r#"if [ "$SDD_ROLE:$(nth)" = implementer:1 ]; then
            mkdir modules; n=0
            while [ $((n += 1)) -le 1000 ]; do : >modules/file-$n; : >loose-$n; done
            reply '{"status": "NEEDS_CONTEXT", "needs_files": ["modules/file-999", "loose-999"]}'
        elif [ "$SDD_ROLE" = implementer ]; then reply '{"status": "DONE"}'; fi"#,
    );
    let events = sandbox.sdd(&["run", PLAN, "--json"]).expect(0).stdout;
    let longest = events.lines().map(str::len).max().unwrap();
    assert!(longest < 4_000, "an event of {longest} bytes");
    assert!(sandbox.on_branch("modules/file-999").is_some() && sandbox.on_branch("loose-999").is_some());
    let saved = sandbox.git(&["log", "--format=", "--name-only", "--glob=refs/sdd/saved", "^main"]);
    assert!(saved.lines().count() >= 2_000);
}

/// Task 1 writes a test that task 2 makes pass. Task 3 builds on task 1 as well.
fn siblings(third: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("{BARE}test = 'test ! -e 1.txt || test -e 2.txt'\n"));
    sandbox.plan(&[task("1"), task("2").after(&["1"]), task("3").after(&["1"])]);
    sandbox.agent(&format!(
        r#"red() {{ work; reply '{{"status": "DONE", "leaves_tests_red": true}}'; }}
        case $SDD_ROLE:$SDD_TASK in
        implementer:1) red ;;
        implementer:2) await third ;;
        implementer:3) mark third; await landed; {third} ;;
        esac"#
    ));
    let run = sandbox.spawn(&["run", PLAN]);
    sandbox.wait_until(|| run.stderr().contains("task 2: landed"));
    sandbox.mark("landed");
    run.wait().expect(0);
    sandbox
}

#[test]
fn a_task_that_inherits_a_red_test_lands_once_a_sibling_has_made_it_pass() {
    let sandbox = siblings("red");
    let briefs = prompts(&sandbox, "implementer", "3");
    assert_eq!(briefs.len(), 1);
    assert!(briefs[0].contains("failing on purpose: task 1 (Part 1)"), "{}", briefs[0]);
    assert!(prompts(&sandbox, "reviewer", "3")[0].contains("task 1 (Part 1), which left"));
}

#[test]
fn a_round_for_failing_tests_has_what_was_fixed_below_the_task() {
    assert_eq!(prompts(&siblings(":"), "implementer", "3").len(), 2);
}

#[test]
fn later_reviewers_hear_what_the_user_decided() {
    let sandbox = Sandbox::new();
    sandbox.config("preflight = false\nreview = 'two-stage'\n");
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        r#"[ $SDD_ROLE != spec-reviewer ] || reply '{"spec": "fail", "findings": [
            {"severity": "important", "text": "MD5 is weak", "plan_conflict": true},
            {"severity": "important", "text": "The port is fixed", "plan_conflict": true}]}'"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sdd(&["answer", "q1", "finding", "Use", "SHA-256"]).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sdd(&["answer", "q2", "plan"]).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(0);
    for role in ["quality-reviewer", "final-reviewer"] {
        let prompt = &sandbox.calls_of(role)[0].prompt;
        for text in ["MD5 is weak", "Use SHA-256", "The port is fixed", "The plan's text holds"] {
            assert!(prompt.contains(text), "{role} is not told `{text}`:\n{prompt}");
        }
    }
}

#[test]
fn the_first_review_gets_every_report() {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("{BARE}test = 'test ! -e 1.txt || grep -q \"round 1\" 1.txt'\n"));
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        r#"[ $SDD_ROLE != implementer ] || { work; reply "{\"status\": \"DONE\", \"report\": \"Account $SDD_ROUND\"}"; }"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    let prompt = &prompts(&sandbox, "reviewer", "1")[0];
    assert!(prompt.contains("Account 0") && prompt.contains("Account 1"), "{prompt}");
}

#[test]
fn a_minor_finding_of_the_final_review_reaches_the_user() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        r#"[ $SDD_ROLE != final-reviewer ] ||
        reply '{"spec": "pass", "quality": "pass", "findings": [{"severity": "minor", "text": "A typo"}]}'"#,
    );
    let summary = sandbox.sdd(&["run", PLAN]).expect(0).stdout;
    assert!(summary.contains("A typo"), "{summary}");
}

/// Edits a task that waits with work in hand, and says whether it began again.
fn begins_again(before: &str, after: &str) -> bool {
    let sandbox = Sandbox::new();
    sandbox.config(BARE);
    let plan = |text| format!("# F\n\n### Task 1: One\n\n**Files:**\n- Create: `1.txt`\n\n{text}\n\n- [ ] Build it\n");
    sandbox.plan_text(&plan(before));
    sandbox.agent("[ $SDD_ROLE != reviewer ] || exit 1");
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.plan_text(&plan(after));
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.calls_of("implementer").len() > 1
}

#[test]
fn only_a_dependency_line_may_be_edited_without_starting_a_task_again() {
    assert!(begins_again("The format depends on the locale: use UTC.", "The format depends on the locale: use CET."));
    assert!(!begins_again("Do it.", "**Depends on:** none\n\nDo it."));
    assert!(!begins_again("Do it.", "- **Blocked by**: none\n\nDo it."));
}

#[test]
fn a_conflict_in_a_protected_file_is_the_users_to_grant() {
    let sandbox = crate::finish::complete();
    sandbox.git(&["switch", "-q", BRANCH]);
    sandbox.commit_file("AGENTS.md", "on the run branch\n");
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.commit_file("AGENTS.md", "on main\n");
    sandbox.agent(r#"[ $SDD_ROLE != implementer ] || { echo both >AGENTS.md; reply '{"status": "DONE"}'; }"#);
    sandbox.sdd(&["sync"]).expect(3).says("protected");
    assert!(prompts(&sandbox, "implementer", "merge-1").is_empty());
    sandbox.sdd(&["answer", "q1", "grant"]).expect(0);
    sandbox.sdd(&["sync"]).expect(0);
    assert_eq!(sandbox.on_branch("AGENTS.md").unwrap(), "both\n");
}

#[test]
fn the_hook_names_only_some_of_a_flood_of_strays() {
    let sandbox = Sandbox::new();
    sandbox.config(BARE);
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        r#"[ $SDD_ROLE != implementer ] || {
            n=0; while [ $((n += 1)) -le 200 ]; do : >loose-$n; done
            git add -A; git commit -qm All 2>"$sandbox/said"; }"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    let said = sandbox.read("../said");
    assert!(said.lines().count() < 40 && said.contains("and 180 more") && said.contains("1.txt"), "{said}");
}

#[test]
fn the_final_stage_is_told_what_was_skipped_and_that_no_task_is_left() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_TASK in
        implementer:2) exit 1 ;;
        final-reviewer:*) reply '{"spec": "pass", "quality": "pass", "unverified": ["It is fast"]}' ;;
        arbiter:*) rule gap ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sdd(&["skip", "2"]).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(0);
    let [arbiter, implementer] = ["arbiter", "implementer"].map(|role| prompts(&sandbox, role, "final").remove(0));
    assert!(arbiter.contains("no task is left") && !arbiter.contains("There are none"), "{arbiter}");
    assert!([arbiter, implementer].iter().all(|prompt| prompt.contains("are not to be built now: 2")));
}
