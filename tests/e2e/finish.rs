//! `finish`: the one command that moves the user's branch.

use crate::support::{BRANCH, PLAN, Sandbox, task};

/// Counts its runs, and fails where `bad.txt` meets the work of task 1.
const TEST: &str = "test = 'echo >>\"$HOME/tests\"; if [ -e bad.txt ] && [ -e 1.txt ]; then echo clash; exit 1; fi'\n";

fn planned() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("preflight = false\nreview = 'none'\nfinal_review = false\n{TEST}"));
    sandbox.plan(&[task("1"), task("2").after(&["1"])]);
    sandbox
}

pub fn complete() -> Sandbox {
    let sandbox = planned();
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox
}

/// A complete run of a plan that `main` does not have.
fn complete_with_untracked_plan() -> Sandbox {
    let sandbox = planned();
    sandbox.git(&["reset", "-q", "HEAD^"]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox
}

fn test_runs(sandbox: &Sandbox) -> usize {
    sandbox.read(sandbox.home.join("tests")).len()
}

/// All of the checkout that a refusal has to leave alone.
fn checkout(sandbox: &Sandbox) -> String {
    sandbox.sh("git rev-parse HEAD; git status --porcelain; git ls-files -s; git stash list; cat docs/*").stdout
}

#[test]
fn a_branch_that_has_not_moved_is_fast_forwarded_once_and_needs_no_agent() {
    let sandbox = complete();
    let (calls, tests) = (sandbox.calls().len(), test_runs(&sandbox));
    sandbox.write("README.md", "mine\n");
    assert_eq!(sandbox.status()["next"], "git sdd finish");
    let config = sandbox.read(sandbox.user_config());
    sandbox.write(sandbox.user_config(), "");
    sandbox.sdd(&["finish"]).expect(0).says("Merged sdd/feature into main");
    assert_eq!(sandbox.git(&["rev-parse", "main"]), sandbox.git(&["rev-parse", BRANCH]));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), " M README.md");
    assert_eq!(sandbox.read("2.txt"), "task 2 round 0\n");

    sandbox.write(sandbox.user_config(), config);
    let before = checkout(&sandbox);
    sandbox.sdd(&["finish"]).expect(0).says("nothing to do");
    sandbox.sdd(&["run", PLAN]).expect(0).says("merged into main");
    assert!(sandbox.status()["next"].is_null());
    assert_eq!((checkout(&sandbox), sandbox.calls().len(), test_runs(&sandbox)), (before, calls, tests));

    sandbox.git(&["reset", "-q", "--hard", "main@{1}"]);
    sandbox.sdd(&["finish"]).expect(0).says("Merged");
}

#[test]
fn the_merged_result_is_tested_and_a_failure_or_a_conflict_changes_nothing() {
    let sandbox = complete();
    for (path, complaint) in [("bad.txt", "clash"), ("1.txt", "conflicts with main")] {
        sandbox.commit_file(path, "from main\n");
        let before = checkout(&sandbox);
        sandbox.sdd(&["finish"]).expect(3).says(complaint).says("git sdd sync");
        assert_eq!(checkout(&sandbox), before);
        sandbox.git(&["reset", "-q", "--hard", "HEAD^"]);
    }
    sandbox.commit_file("other.txt", "fine\n");
    let (head, tests) = (sandbox.git(&["rev-parse", "HEAD"]), test_runs(&sandbox));
    sandbox.sdd(&["finish"]).expect(0);
    assert_eq!(test_runs(&sandbox), tests + 1);
    assert_eq!(sandbox.git(&["log", "-1", "--format=%P"]), format!("{head} {}", sandbox.git(&["rev-parse", BRANCH])));
}

#[test]
fn a_commit_on_the_run_branch_is_tested_too() {
    let sandbox = complete();
    sandbox.git(&["switch", "-q", BRANCH]);
    sandbox.commit_file("bad.txt", "");
    sandbox.sdd(&["finish"]).expect(2).says("switch to the branch");
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.sdd(&["finish"]).expect(3).says("clash");
}

#[test]
fn a_test_command_from_a_flag_holds_for_finish_or_has_to_be_given_again() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN, "--test", "test ! -e bad.txt"]).expect(0);
    sandbox.sh("git sdd finish; git reset -q --hard main@{1}").expect(0);
    sandbox.commit_file("bad.txt", "");
    sandbox.sdd(&["finish"]).expect(3);
    sandbox.sh("rm -r .git/sdd").expect(0);
    sandbox.sdd(&["finish"]).expect(2).says("was tested with `test ! -e bad.txt`");
    sandbox.sdd(&["finish", "--test", "test ! -e bad.txt"]).expect(3);
    sandbox.sdd(&["finish", "--test", ""]).expect(0);
}

#[test]
fn a_goal_and_a_queue_of_uncommitted_plans_are_finished_like_any_run() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&["loop", "Write the goal"]).expect(0);
    sandbox.commit_file("other.txt", "");
    sandbox.sh("git sdd sync; git commit -q --allow-empty -m More; git sdd finish; test -e goal.txt").expect(0);

    sandbox.write("a.md", format!("# A\n\n{}", task("1")));
    sandbox.write("b.md", format!("# B\n\n{}", task("2")));
    sandbox.sdd(&["run", "a.md", "b.md", "--yes"]).expect(0);
    sandbox.sdd(&["finish", "--linear"]).expect(0).says("Merged sdd/b");
    sandbox.sdd(&["finish", "--plan", "a.md"]).expect(0).says("nothing to do");
    assert_eq!(sandbox.sh("git status --porcelain; cat 1.txt 2.txt").stdout, "task 1 round 0\ntask 2 round 0\n");
}

#[test]
fn nothing_of_the_users_is_overwritten_whatever_git_is_configured_to_do() {
    let sandbox = complete();
    sandbox.git(&["config", "merge.autoStash", "true"]);
    sandbox.write("1.txt", "mine\n");
    for hide in ["true", "git add 1.txt", "git rm -q --cached 1.txt; echo 1.txt >>.git/info/exclude"] {
        sandbox.sh(hide).expect(0);
        let before = checkout(&sandbox);
        sandbox.sdd(&["finish"]).expect(3).says("would overwrite").says("1.txt");
        assert_eq!((checkout(&sandbox), sandbox.read("1.txt")), (before, "mine\n".into()));
    }
}

#[test]
fn an_uncommitted_plan_is_replaced_only_if_it_differs_by_ticks() {
    let sandbox = complete_with_untracked_plan();
    let plan = sandbox.read(PLAN);
    sandbox.write(PLAN, format!("{plan}\nA thought.\n"));
    sandbox.sdd(&["finish"]).expect(3).says("more than ticks");
    sandbox.git(&["add", PLAN]);
    sandbox.write(PLAN, plan.replacen("[ ]", "[x]", 1));
    sandbox.sdd(&["finish"]).expect(3).says("more than ticks");
    sandbox.git(&["reset", "-q"]);

    // Git itself refuses here, once the plan has been replaced.
    sandbox.write("1.txt/inside", "mine\n");
    let before = checkout(&sandbox);
    sandbox.sdd(&["finish"]).expect(3).says("Nothing was merged");
    assert_eq!(checkout(&sandbox), before);

    sandbox.sh("rm -r 1.txt").expect(0);
    sandbox.sdd(&["finish"]).expect(0);
    assert_eq!(sandbox.read(PLAN), plan.replace("[ ]", "[x]"));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_plan_that_was_committed_after_the_start_is_no_conflict() {
    let sandbox = complete_with_untracked_plan();
    sandbox.commit_all("Add the plan after all");
    sandbox.sdd(&["finish"]).expect(0);
    assert_eq!(sandbox.read(PLAN).matches("[x]").count(), 2);
}

#[test]
fn linear_makes_one_commit_a_task_with_its_trailers_and_note_and_never_a_second() {
    let sandbox = complete();
    sandbox.commit_file("other.txt", "");
    let start = sandbox.git(&["rev-parse", "HEAD"]);
    sandbox.sdd(&["finish", "--linear"]).expect(0);
    let log = |args: &[&str]| sandbox.git(&[&["log", "--notes=sdd", "--format=%B%N"], args].concat());
    assert_eq!(log(&[&format!("{start}..")]), log(&["--first-parent", "-2", BRANCH]));
    assert!(log(&["-1"]).contains("Sdd-Task: 2") && log(&["-1"]).contains("Reported: Did task 2"));
    assert_eq!(sandbox.git(&["show", "--format=", "--name-only"]), format!("2.txt\n{PLAN}"));
    sandbox.commit_file("2.txt", "changed since\n");
    sandbox.sdd(&["finish", "--linear"]).expect(0).says("nothing to do");

    sandbox.plan_text(&format!("{}{}", sandbox.read(PLAN), task("3")));
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.sdd(&["finish", "--linear"]).expect(0);
    let tasks = sandbox.git(&["log", "--format=%(trailers:key=Sdd-Task,valueonly)"]);
    assert_eq!(tasks.split_whitespace().collect::<Vec<_>>(), ["3", "2", "1"]);
    assert_eq!(
        (sandbox.read("2.txt"), sandbox.git(&["rev-list", "--merges", "HEAD"])),
        ("changed since\n".into(), "".into())
    );
}

#[test]
fn a_live_or_unfinished_run_is_refused_and_so_is_its_agent() {
    let sandbox = planned();
    sandbox.agent("git sdd finish 2>\"$sandbox/said\"; mark working; await never");
    let mut live = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("working");
    assert!(sandbox.read("../said").contains("an agent of a run may not"));
    sandbox.sdd(&["finish"]).expect(1).says("already running");
    live.signal(rustix::process::Signal::TERM);
    live.wait().expect(130);
    sandbox.sdd(&["finish"]).expect(3).says("2 tasks to go").says("git sdd run");
}

#[test]
fn pr_pushes_the_branch_and_gives_gh_the_report_once() {
    let sandbox = complete();
    sandbox.sdd(&["finish", "--pr"]).expect(2).says("`gh`");
    sandbox.script("../bin/gh", "echo not logged in >&2; exit 4");
    sandbox.sdd(&["finish", "--pr"]).expect(2).says("no remote");
    sandbox.sh("git init -q --bare ../remote; git remote add origin ../remote").expect(0);
    sandbox.sdd(&["finish", "--pr"]).expect(1).says("not logged in");

    sandbox.script("../bin/gh", "echo \"$*\" >>../args; cat >../body; echo https://example.com/pull/7");
    let before = checkout(&sandbox);
    assert_eq!(sandbox.sdd(&["finish", "--pr", "--", "--draft"]).expect(0).stdout, "https://example.com/pull/7\n");
    assert!(sandbox.read("../body").contains("Part 2"));
    assert!(sandbox.status()["next"].is_null());
    sandbox.sdd(&["finish", "--pr"]).expect(0).says("nothing to do").says("pull/7");

    sandbox.sh("git switch -q sdd/feature; git commit -q --allow-empty -m More; git switch -q main").expect(0);
    sandbox.sdd(&["finish", "--pr"]).expect(0).says("pull/7");
    let args = "pr create --head sdd/feature --base main --title Feature --body-file - --draft\n\
        pr view sdd/feature --json state --jq .state\n";
    assert_eq!((sandbox.read("../args"), checkout(&sandbox)), (args.into(), before));
    let pushed = format!("{}\trefs/heads/{BRANCH}", sandbox.git(&["rev-parse", BRANCH]));
    assert_eq!(sandbox.git(&["ls-remote", "origin"]), pushed);

    sandbox.script("../bin/gh", "if [ $2 = view ]; then echo MERGED; else echo https://example.com/pull/8; fi");
    sandbox.sh("git merge -q --squash sdd/feature; git commit -qm Squashed").expect(0);
    sandbox.plan_text(&format!("{}{}", sandbox.read(PLAN), task("3")));
    sandbox.sh(&format!("git sdd run {PLAN}; git sdd finish --pr")).expect(0).says("pull/8");
}

#[test]
fn each_linear_commit_is_what_git_would_merge_and_few_need_git_for_that() {
    let (sandbox, lines) = (Sandbox::new(), (1..=20).map(|n| format!("line {n}\n")).collect::<String>());
    sandbox.config("preflight = false\nreview = 'none'\nfinal_review = false\n");
    ["shared", "old"].iter().for_each(|path| sandbox.write(path, format!("{path}\n{lines}")));
    sandbox.commit_all("Add two files");
    let files: [&[&str]; 9] =
        [&["1"], &["2"], &["shared"], &["4"], &["5"], &["old", "new"], &["README.md"], &["new"], &["9"]];
    let tasks: String = (1..).zip(files).map(|(id, files)| task(&id.to_string()).files(files).to_string()).collect();
    sandbox.plan_text(&format!("# Feature\n\n{}", tasks.replace("**Depends on:** none\n\n", "")));
    sandbox.agent(r#"[ $SDD_TASK = 6 ] && git mv old new && reply '{"status": "DONE"}'"#);
    sandbox.sdd(&["run", PLAN]).expect(0);

    ["shared", "old"].iter().for_each(|path| sandbox.write(path, format!("{path}, edited\n{lines}")));
    let plan = sandbox.read(PLAN).replace("# Feature\n", "# Föo\n\nMore.\n").replace("Part 4\n", "Part 4\n\nMore.\n");
    sandbox.write(PLAN, plan);
    sandbox.commit_all("Edit all three");
    let (head, trace) = (sandbox.git(&["rev-parse", "HEAD"]), sandbox.home.join("trace"));
    sandbox.sh("GIT_TRACE=$HOME/trace git sdd finish --linear").expect(0);
    for back in 0..files.len() {
        let merged = sandbox.git(&["merge-tree", "--write-tree", &head, &format!("{BRANCH}~{back}")]);
        assert_eq!(sandbox.git(&["rev-parse", &format!("main~{back}^{{tree}}")]), merged, "{back} from the last");
    }
    // The first, the last, and the three that meet the files that were edited.
    assert_eq!(sandbox.read(trace).matches("built-in: git merge-tree").count(), 5);
}

#[test]
fn linear_commits_follow_a_rename_that_two_tasks_make() {
    let (sandbox, text) = (Sandbox::new(), (1..=20).map(|n| format!("line {n}\n")).collect::<String>());
    sandbox.commit_file("old", &text);
    let second = task("2").files(&["new"]).after(&["1"]);
    sandbox.plan(&[task("1").files(&["old"]), second, task("3").after(&["2"])]);
    sandbox.agent("case $SDD_ROLE:$SDD_TASK in implementer:1) rm old; reply '{\"status\": \"DONE\"}' ;; implementer:2) git show main:old >new ;; esac");
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.commit_file("old", &format!("mine\n{text}"));
    sandbox.sdd(&["finish", "--linear"]).expect(0);
    assert_eq!(sandbox.git(&["show", "main^:new"]), format!("mine\n{text}task 2 round 0"));
}
