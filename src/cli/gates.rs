//! What `submit`, `sync` and `finish` share: each sends one thing through a run's gates.

use std::sync::Arc;

use anyhow::Result;

use super::steer::refuse_agents;
use crate::brief::log_tail;
use crate::config::Overrides;
use crate::engine::{Key, Run};
use crate::git::Repo;
use crate::runner::Workspace;
use crate::runner::site::log_dir;
use crate::ui::text::{hanging, one_line, word};

/// The rules of the user's checkout, for a command that only the user may give.
pub fn workspace(overrides: &Overrides) -> Result<Arc<Workspace>> {
    let workspace = Workspace::load(overrides)?;
    refuse_agents(&workspace.repo)?;
    Ok(Arc::new(workspace))
}

/// Says so if the run had its test command from a flag, and now has none. A command from a ledger is never run.
pub fn lost_tests(workspace: &Workspace, run: &Run) -> Option<String> {
    let unset = workspace.settings.test.is_none() && workspace.config().test.is_none();
    let command = run.last_passed.as_ref().filter(|_| unset && run.opening.goal.is_none())?;
    Some(format!(
        "{} was tested with `{}`, but no test command is set now; pass --test {}, or --test '' for none",
        run.branch(),
        one_line(command),
        word(command)
    ))
}

/// The end of one of a task's logs, indented, and where the rest is.
pub fn excerpt(repo: &Repo, run: &Run, key: Key, log: &str) -> String {
    let path = log_dir(repo, run.name(), key).join(log);
    let tail = log_tail(&path, 4_000).filter(|tail| !tail.is_empty());
    tail.map(|tail| format!("    {}\nThe whole output is in {}\n", hanging(&tail, 4), path.display()))
        .unwrap_or_default()
}
