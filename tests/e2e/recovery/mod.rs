//! What `docs/recovery.md` promises, one fault at a time. `kills` piles them up.

mod branch;
mod edits;
mod ledger;
mod reuse;
mod stops;
mod trailers;

use std::fs;

use serde_json::Value;

use crate::support::{BRANCH, Live, PLAN, Sandbox, Task, task};

/// Without the preflight, the reviews of tasks and starting ahead, so that tasks go strictly one after the other.
const PLAIN: &str = "preflight = false\nreview = 'none'\nstart_ahead = false\n";

/// Tasks 1 to `length`, each on the one before.
fn chain(length: u32) -> Vec<Task> {
    let link = |n: u32| if n == 1 { task("1") } else { task(&n.to_string()).after(&[&(n - 1).to_string()]) };
    (1..=length).map(link).collect()
}

fn project(tasks: &[Task]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(PLAIN);
    sandbox.plan(tasks);
    sandbox
}

/// Starts a run, and returns once the call `ROLE:TASK` has run `work`. That call then waits for the mark `go`.
#[track_caller]
fn held_at(sandbox: &Sandbox, call: &str, work: &str) -> Live {
    fs::remove_file(sandbox.dir.join("agent/marks/held")).ok();
    sandbox.agent(&format!("if [ $SDD_ROLE:$SDD_TASK = {call} ]; then\n{work}\nmark held; await go; fi"));
    let mut runner = sandbox.spawn(&["run", PLAN]);
    sandbox.wait_until(|| sandbox.is_marked("held") || !runner.is_running());
    assert!(sandbox.is_marked("held"), "the run ended before {call}: {}", runner.wait());
    sandbox.agent("");
    runner
}

/// The ids of the tasks whose landings the run branch has, oldest first.
#[track_caller]
pub fn landed(sandbox: &Sandbox) -> Vec<String> {
    let ids = sandbox.git(&["log", "--reverse", "--format=%(trailers:key=Sdd-Task,valueonly)", BRANCH]);
    ids.split_whitespace().map(String::from).collect()
}

/// The tasks that implementers were called for, in order.
fn implemented(sandbox: &Sandbox) -> Vec<String> {
    sandbox.calls_of("implementer").into_iter().map(|call| call.task).collect()
}

/// The ledger's records.
#[track_caller]
pub fn records(sandbox: &Sandbox) -> Vec<Value> {
    let log = sandbox.sdd(&["log", "--json"]).expect(0).stdout;
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn is_kept(sandbox: &Sandbox, commit: &str) -> bool {
    !sandbox.git(&["for-each-ref", "--contains", commit.trim(), "refs/heads", "refs/sdd"]).is_empty()
}

/// Deletes all that is not an object or a ref, and then the objects that no ref keeps.
#[track_caller]
pub fn wipe(sandbox: &Sandbox) {
    for folder in [sandbox.home.join(".local/state/git-sdd"), sandbox.path(".git/sdd"), sandbox.path(".git/worktrees")]
    {
        fs::remove_dir_all(folder).ok();
    }
    collect_garbage(sandbox);
}

#[track_caller]
pub fn collect_garbage(sandbox: &Sandbox) {
    sandbox.git(&["-c", "gc.reflogExpireUnreachable=now", "gc", "--quiet", "--prune=now"]);
}

/// Leaves the lock that a process would have left if it had been killed a while ago.
pub fn leave_lock(sandbox: &Sandbox, name: &str) {
    let lock = format!(".git/{name}.lock");
    sandbox.write(&lock, "");
    fs::File::open(sandbox.path(lock)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
}
