//! The test gate of a run whose checkout has no test command.

use anyhow::{Context, Result};

use super::Workspace;
use crate::config::detect::is_manifest;
use crate::engine::Run;

/// Commands go into the ledger, so they name this program by a variable and not by a path of this machine.
pub const PROGRAM: &str = "\"$SDD_PROGRAM\"";
pub const STAND_IN: &str = "\"$SDD_PROGRAM\" stand-in-checks";
/// How `detected test` says that there is nothing to run yet. Automake's tests skip with the same code.
pub const NO_TESTS_YET: i32 = 77;

/// A goal gets the stand-in checks. A plan that writes a manifest gets the commands of whatever tree is tested.
pub(super) fn supply(workspace: &mut Workspace, run: &Run) -> Result<()> {
    let test = if workspace.settings.test.is_some() {
        return Ok(());
    } else if run.opening.goal.is_some() {
        format!("{STAND_IN} --since {}", run.start)
    } else if workspace.config().test.is_none()
        && run.planned().flat_map(|task| &task.def.scope).any(|path| is_manifest(path))
    {
        if workspace.config().setup.is_none() {
            workspace.setup = Some(format!("{PROGRAM} detected setup"));
        }
        format!("{PROGRAM} detected test")
    } else {
        return Ok(());
    };
    let program = std::env::current_exe().context("cannot find the git-sdd program")?;
    workspace.project.env.push(("SDD_PROGRAM".into(), program.to_string_lossy().into()));
    (workspace.settings.test, workspace.settings.stand_in) = (Some(test), true);
    Ok(())
}
