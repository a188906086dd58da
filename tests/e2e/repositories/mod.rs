//! Whole runs in the kinds of repository that people have. Those in `tools` need `.ci/install-tools`.

mod hooks;
mod kinds;
mod places;
mod submodules;
mod tools;

use crate::support::{BRANCH, PLAN, Sandbox, Task, task};

/// Tasks 1 and 2 work at the same time. Task 1 commits, after the hook has refused its stray; task 2 leaves its work.
const AGENT: &str = r#"
case $SDD_ROLE:$SDD_TASK:$SDD_ROUND in
implementer:1:0)
    mark one; await two
    echo stray >stray.txt; git add stray.txt
    git commit -qm 'feat: stray' 2>&1 | grep -q 'Commit rejected' && mark guarded
    git rm -qf stray.txt; work
    # A hook that reformats may fail the first commit.
    for try in 1 2; do git add -A; git commit -qm 'feat: part one' && reply '{"status": "DONE"}'; done
    exit 1 ;;
implementer:2:0) mark two; await one ;;
esac
if [ "$SDD_ROLE" = implementer ]; then
    work; reply "{\"status\": \"DONE\", \"commit_message\": \"feat: part $SDD_TASK\"}"
fi"#;

fn tasks() -> [Task; 3] {
    [task("1"), task("2"), task("3").after(&["1", "2"])]
}

fn with_plan(sandbox: Sandbox) -> Sandbox {
    sandbox.config("test = 'test -s README.md'\n");
    sandbox.plan(&tasks());
    sandbox
}

/// All that a run may not change: the user's files, index, stash, branch, hooks and configuration.
fn users_own(sandbox: &Sandbox) -> String {
    let script = r#"
        export GIT_OPTIONAL_LOCKS=0
        common=$(git rev-parse --git-common-dir)
        git hash-object --no-filters "$(git rev-parse --git-path index)"
        git status --porcelain --branch; git rev-parse HEAD; git stash list --format='%H %gs'
        git config --list --show-scope | grep -v git-sdd-slot
        for file in "$common"/hooks/* "$(git rev-parse --git-path hooks)"/* "$common"/info/*; do
            if [ -f "$file" ]; then echo "$file $(git hash-object --no-filters "$file")"; fi
        done"#;
    sandbox.sh(script).expect(0).stdout
}

/// Runs `tasks()` from this folder, and checks all that every kind of repository has in common.
#[track_caller]
fn whole_run_from(sandbox: &Sandbox, folder: &str, plan: &str) {
    sandbox.agent(AGENT);
    let before = users_own(sandbox);
    let output = sandbox.sdd_in(folder, &["run", plan]).expect(0);
    assert_eq!(users_own(sandbox), before);
    assert!(sandbox.is_marked("guarded"), "the hook let a stray through: {output}");
    assert_eq!(sandbox.calls_of("implementer").len(), 3, "{output}");
    let status = sandbox.status();
    assert!(status["tasks"].as_array().unwrap().iter().all(|task| task["state"] == "landed"), "{status}");
    let ticked = sandbox.on_branch(status["plan"].as_str().unwrap()).unwrap();
    assert_eq!(ticked.matches("- [x]").count(), 3);
    assert_eq!(sandbox.git(&["for-each-ref", "refs/sdd/saved"]), "", "{output}");
    sandbox.git(&["fsck", "--no-dangling"]);
}

#[track_caller]
fn whole_run(sandbox: &Sandbox) {
    whole_run_from(sandbox, ".", PLAN);
    let changed = sandbox.git(&["diff-tree", "-r", "--name-only", "HEAD", BRANCH]);
    assert_eq!(changed, "1.txt\n2.txt\n3.txt\ndocs/feature.md");
}
