//! `hooks`: installs or removes the hooks of task worktrees, or says how they stand.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::steer::refuse_agents;
use crate::error::Exit;
use crate::git::Repo;
use crate::guard::health::{self, Health};
use crate::guard::install;
use crate::ledger::Ledger;
use crate::ledger::lock::is_live;
use crate::ui::out;
use crate::ui::text::plain;

#[derive(clap::Args)]
pub struct Args {
    action: Action,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Switch the hooks on for task worktrees, as `run` does by itself
    Install,
    /// Remove them, and their entry in git's configuration
    Uninstall,
    /// Say whether they are installed and work
    Status,
}

pub fn run(Args { action }: Args) -> Result<Exit> {
    let repo = Arc::new(Repo::discover()?);
    if action != Action::Status {
        refuse_agents(&repo)?;
    }
    match action {
        Action::Install => drop(install::install(&repo)?),
        Action::Uninstall => {
            if let Some(run) = Ledger::runs(&repo)?.into_iter().find(|run| is_live(&repo, run)) {
                bail!("sdd/{run} is running and needs the hooks; stop it first");
            }
            install::uninstall(&repo)?;
        }
        Action::Status => {}
    }
    let health = health::of(&repo)?;
    out::print(&plain(&format!("Hooks: {health}\n")))?;
    Ok(if matches!(health, Health::Overridden(..) | Health::Stale) { Exit::Failed } else { Exit::Done })
}
