//! What a run shows: the live view, questions asked in place, events, `notify`, the last screen and reports.

mod asking;
mod ending;
mod events;
mod live;
mod report;

use crate::support::{PLAN, Sandbox, Terminal, task};

/// Task 1's agent crashes until the mark `mended` is set, and task 2's works once `go` is.
const ONE_CRASHES: &str = r#"case $SDD_ROLE:$SDD_TASK in
    implementer:1) [ -e "$state/marks/mended" ] || { echo "out of memory" >&2; exit 1; } ;;
    implementer:2) await go ;;
esac"#;

/// Two independent tasks, with no calls but their own.
fn two_tasks(config: &str, agent: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("preflight = false\nfinal_review = false\n{config}"));
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(agent);
    sandbox
}

fn run_on_terminal(sandbox: &Sandbox, columns: u16, rows: u16) -> Terminal {
    Terminal::start(sandbox.command("git-sdd").args(["run", PLAN]), columns, rows)
}
