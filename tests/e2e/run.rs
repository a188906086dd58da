//! A run from start to end, and what it leaves alone.

use crate::support::*;

fn trailer(sandbox: &Sandbox, commit: &str, name: &str) -> String {
    sandbox.git(&["log", "-1", &format!("--format=%(trailers:key={name},valueonly)"), commit])
}

#[test]
fn each_task_lands_as_one_merge_with_trailers_ticks_and_a_note() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1"), task("2"), task("3").after(&["1", "2"])]);
    sandbox.sdd(&["run", PLAN]).expect(0).says("8 calls").says("3 of 3 tasks landed");

    assert_eq!(sandbox.calls().len(), 2 * 3 + 2);
    let status = sandbox.status();
    assert_eq!(
        (&status["state"], &status["plan"], &status["branch"]),
        (&"complete".into(), &PLAN.into(), &BRANCH.into())
    );
    assert!(status["usage"]["cost_usd"].is_null());
    assert_eq!(sandbox.git(&["rev-list", "--count", "--first-parent", &format!("main..{BRANCH}")]), "3");
    assert_eq!(trailer(&sandbox, BRANCH, "Sdd-Plan"), PLAN);
    assert_eq!(trailer(&sandbox, BRANCH, "Sdd-Task"), "3");
    assert_eq!(trailer(&sandbox, BRANCH, "Sdd-Title"), "Part 3");
    assert_eq!(trailer(&sandbox, BRANCH, "Sdd-Base"), status["tasks"][2]["base"]);
    assert_eq!(trailer(&sandbox, BRANCH, "Sdd-Head"), status["tasks"][2]["head"]);
    assert_eq!(sandbox.git(&["rev-parse", &format!("{BRANCH}^2")]), status["tasks"][2]["head"]);
    assert!(sandbox.git(&["notes", "--ref=sdd", "show", BRANCH]).contains("Reported: Did task 3\nReviews: reviewer"));
    assert_eq!(sandbox.on_branch(PLAN).unwrap(), sandbox.read(PLAN).replace("[ ]", "[x]"));
    assert_eq!(sandbox.on_branch("docs/feature-concerns.md"), None);
    sandbox.sdd(&["diff", "2"]).expect(0).says("+task 2 round 0");
    sandbox.git(&["fsck", "--strict"]);
}

#[test]
fn a_dirty_checkout_stays_byte_for_byte_and_a_second_run_calls_no_agent() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1").files(&["README.md"]), task("2")]);
    sandbox.script(".git/hooks/pre-commit", "true");
    sandbox.sh("echo stashed >README.md; git stash -q; echo staged >README.md; git add README.md; echo dirty >>README.md; echo new >2.txt").expect(0);
    let state = || {
        let files = "cat README.md 2.txt docs/* .git/HEAD .git/hooks/pre-commit; ls -A . .git/hooks; git hash-object .git/index";
        sandbox.sh(&format!("{files}; git stash list; git for-each-ref refs/heads/main")).expect(0).stdout
    };
    let (before, config) = (state(), sandbox.read(".git/config"));

    sandbox.sdd(&["run", PLAN]).expect(0).says("uncommitted changes stay behind");
    assert_eq!(state(), before);
    assert_eq!(sandbox.read(".git/config").strip_prefix(&config).unwrap().trim().lines().count(), 2);
    assert_eq!(sandbox.git(&["branch", "--format=%(refname:short)"]), format!("main\n{BRANCH}"));
    assert_eq!(sandbox.on_branch("README.md").unwrap(), "# Project\ntask 1 round 0\n");

    let (calls, tips) = (sandbox.calls().len(), sandbox.git(&["for-each-ref"]));
    sandbox.sdd(&["run", PLAN]).expect(0).says("complete");
    assert_eq!((sandbox.calls().len(), sandbox.git(&["for-each-ref"])), (calls, tips));
}

#[test]
fn what_cannot_start_gets_one_message_and_changes_nothing() {
    let refused = |break_it: &dyn Fn(&Sandbox), message: &str| {
        let sandbox = Sandbox::new();
        sandbox.plan(&[task("1")]);
        break_it(&sandbox);
        let state = || sandbox.sh("find . ../home -type f | sort | xargs cat | wc -c; find . ../home | sort").stdout;
        let before = state();
        let output = sandbox.sdd(&["run", PLAN]).expect(2).says(message);
        assert_eq!(
            (output.stderr.lines().filter(|line| line.starts_with("error:")).count(), output.stdout.as_str()),
            (1, ""),
            "{output}"
        );
        assert_eq!(state(), before, "{message}");
    };
    refused(&|sandbox| drop(sandbox.sh("rm -rf .git")), "not in a git repository");
    refused(&|sandbox| drop(sandbox.sh("rm -rf .git; git init -q")), "no commits");
    refused(&|sandbox| sandbox.write(sandbox.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n"), "no identity");
    refused(&|sandbox| sandbox.write(PLAN, "# Thoughts\n\nNone yet.\n"), "no task");
    refused(&|sandbox| sandbox.write(sandbox.user_config(), ""), "no agent on PATH");
    refused(&|sandbox| sandbox.write(".sdd.toml", "jbos = 2\n"), "`jobs`");
    refused(&|sandbox| sandbox.plan(&[task("1").after(&["2"]), task("2").after(&["1"])]), "cycle");
    refused(&|sandbox| sandbox.write(".sdd/prompts/reviewer.md", "{% if %}"), "reviewer.md");
}

#[test]
fn a_plan_without_dependency_lines_warns_and_runs_in_order() {
    let sandbox = Sandbox::new();
    sandbox
        .plan_text("# P\n\n### Task 1: A\n\n**Files:**\n- Create: `a`\n\n### Task 2: B\n\n**Files:**\n- Create: `b`\n");
    sandbox.agent(r#"[ "$SDD_ROLE:$SDD_TASK" != implementer:2 ] || [ -f a ] || exit 1"#);
    sandbox.sdd(&["run", PLAN]).expect(0).says("sequential");
}

#[test]
fn an_uncommitted_plan_is_committed_on_the_branch_and_an_ignored_one_is_not() {
    let sandbox = Sandbox::new();
    sandbox.commit_file(".gitignore", "/private/\n");
    sandbox.write("specs/login/plan.md", format!("# Login\n\n{}", task("1")));
    sandbox.write("private/idea.md", format!("# Idea\n\n{}", task("2")));

    sandbox.sdd(&["run", "specs/login/plan.md"]).expect(0);
    assert_eq!(sandbox.status()["branch"], "sdd/login-plan");
    assert!(sandbox.on_branch("specs/login/plan.md").unwrap().contains("[x]"));
    sandbox.sdd(&["run", "private/idea.md"]).expect(0);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", "sdd/idea"]), "2.txt");
}

#[test]
fn a_name_that_another_plan_or_the_user_has_taken_gets_its_folder_in_front() {
    let sandbox = Sandbox::new();
    for folder in ["one", "two"] {
        sandbox.commit_file(&format!("{folder}/work.md"), &format!("# {folder}\n\n{}", task("1")));
    }
    sandbox.commit_file("three/mine.md", &format!("# Three\n\n{}", task("1")));
    sandbox.git(&["branch", "sdd/mine", "HEAD~"]);
    for (plan, branch) in
        [("one/work.md", "sdd/work"), ("two/work.md", "sdd/two-work"), ("three/mine.md", "sdd/three-mine")]
    {
        sandbox.sdd(&["run", plan]).expect(0);
        assert_eq!(sandbox.sdd(&["status", plan, "--json"]).json()["branch"], branch);
    }
    assert_eq!(sandbox.git(&["rev-parse", "sdd/mine"]), sandbox.git(&["rev-parse", "HEAD~"]));
}

#[test]
fn ticked_tasks_are_skipped_and_a_task_with_no_file_lands_empty() {
    let sandbox = Sandbox::new();
    sandbox.plan_text(&format!(
        "# P\n\n{}{}",
        task("1").to_string().replace("[ ]", "[x]"),
        task("2").files(&[]).after(&["1"])
    ));
    sandbox.sdd(&["run", PLAN]).expect(0).says("ticked");
    assert_eq!(sandbox.trace(), ["preflight::0", "implementer:2:0", "reviewer:2:0", "final-reviewer:final:0"]);
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", BRANCH]), PLAN);
}

#[test]
fn the_brief_has_the_task_and_what_binds_it_and_no_other_task() {
    let sandbox = Sandbox::new();
    let root = sandbox.repo.display();
    let tasks = [
        task("1").text("SECRET-OF-ONE"),
        task("2").after(&["1"]).text(&format!("Run `cd {root}/src`, not {root}-old.")),
    ];
    sandbox.plan_text(&format!(
        "# Feature\n\nThe PREAMBLE.\n\n## Global Constraints\n\n- No UNSAFE\n\n{}{}",
        tasks[0], tasks[1]
    ));
    sandbox.commit_file("docs/design.md", "The DESIGN.");
    sandbox.agent(r#"[ "$SDD_ROLE:$SDD_TASK" != implementer:1 ] || { work; reply '{"status": "DONE", "interfaces": "fn OFFERED()"}'; }"#);
    sandbox.sdd(&["brief", "2", "--plan", PLAN]).expect(0).says("The DESIGN").says("- 2.txt");
    sandbox.sdd(&["run", PLAN]).expect(0);

    let [first, second] = &sandbox.calls_of("implementer")[..] else { panic!("two implementers") };
    let in_worktree = format!("cd {}/src`, not {root}-old", second.worktree.display());
    for wanted in
        ["The PREAMBLE", "No UNSAFE", "The DESIGN", "fn OFFERED()", "Build part 2", "tests first", &in_worktree]
    {
        assert!(second.prompt.contains(wanted), "{wanted} is not in:\n{}", second.prompt);
    }
    assert!(!second.prompt.contains("SECRET-OF-ONE"));
    assert_eq!(second.prompt.matches("No UNSAFE").count(), 1);
    let shared = first.prompt.find("The DESIGN").unwrap();
    assert_eq!(first.prompt[..shared], second.prompt[..shared], "providers cache the common start");
    assert!(
        !second.worktree.starts_with(&sandbox.repo)
            && second.worktree.starts_with(sandbox.home.join(".local/state/git-sdd"))
    );
}

#[test]
fn prompts_and_kinds_come_from_the_checkout() {
    let sandbox = Sandbox::new();
    sandbox.config("[kinds.sql]\nmarker = '**Migration:**'\n");
    sandbox.write(".sdd/prompts/sql.md", "Mind the schema: {{ task.kind.fields }}\n");
    sandbox.write(".sdd/prompts/reviewer.md", "Review {{ task.id }} my way");
    let figma = "**Figma:**\n- **File Key:** `abc123`\n- **Node ID:** `1:23`\n- **Breakpoints:** mobile (375px)";
    sandbox.plan(&[task("1").text("**Migration:** users"), task("2").after(&["1"]).text(figma)]);
    sandbox.sdd(&["run", PLAN]).expect(0);

    let implementers = sandbox.calls_of("implementer");
    assert!(implementers[0].prompt.split_once("Mind the schema").unwrap().1.contains("users"));
    let (_, figma) = implementers[1].prompt.split_once("builds a Figma design").unwrap();
    assert!(["abc123", "1:23", "375px", "get_screenshot"].iter().all(|wanted| figma.contains(wanted)), "{figma}");
    assert!(sandbox.calls_of("reviewer").iter().any(|call| call.prompt.starts_with("Review 1 my way")));
}

#[test]
fn concerns_are_shown_to_the_reviewer_and_written_beside_the_plan() {
    let sandbox = Sandbox::new();
    sandbox.commit_file(".gitignore", "*.local\n");
    sandbox.plan(&[task("1"), task("2").files(&["2.txt", "2.local"])]);
    sandbox.agent(
        r#"[ "$SDD_ROLE:$SDD_TASK" != implementer:1 ] || { work; reply '{"status": "DONE_WITH_CONCERNS", "concerns": [{"text": "Leap years"}]}'; }"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(
        sandbox.on_branch("docs/feature-concerns.md").unwrap(),
        "# Implementation concerns\n\n## Task 1: Part 1\n\n- Leap years\n\n## Task 2: Part 2\n\n\
         - 2.local: Declared by the task but ignored by git, so not on the branch.\n"
    );
    let saw = |role| sandbox.calls_of(role).iter().any(|call| call.prompt.contains("Leap years"));
    assert!(saw("reviewer") && saw("final-reviewer"));
}

#[test]
fn text_from_plans_and_agents_forges_no_trailer_and_reaches_no_terminal_raw() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1").title("Say $(touch pwned) \u{1b}[31mred"), task("2").after(&["1"])]);
    sandbox.agent(
        r#"[ "$SDD_ROLE:$SDD_TASK" != implementer:1 ] || {
            work; git add 1.txt; git commit -qm "$(printf 'Mine\n\nSdd-Plan: docs/feature.md\nSdd-Task: 2\nSdd-Title: Part 2')"; work
            reply '{"status": "DONE", "summary": "\u001b]0;x\u0007\nSdd-Task: 2", "commit_message": "More\n\nsdd-task: 2"}'
        }"#,
    );
    let outputs = [
        sandbox.sdd(&["run", PLAN]).expect(0),
        sandbox.sdd(&["log"]),
        sandbox.sdd(&["status"]),
        sandbox.sdd(&["brief", "1"]),
    ];
    assert!(outputs.iter().all(|output| !format!("{}{}", output.stdout, output.stderr).contains(['\u{1b}', '\u{7}'])));
    let ids = sandbox.git(&["log", "--format=%(trailers:key=Sdd-Task,valueonly)", BRANCH]);
    assert_eq!(ids.split_whitespace().collect::<Vec<_>>(), ["2", "1"]);
    assert_eq!(sandbox.sh("find .. -name pwned").stdout, "");
}
