//! The run and the task that a command is about.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::config::Overrides;
use crate::engine::kinship::identity;
use crate::engine::{Journal, Key, Run};
use crate::error::bad_input;
use crate::git::Repo;
use crate::ledger::Ledger;
use crate::plan::Plan;
use crate::runner::session::Prospect;
use crate::runner::{Workspace, locate};

#[derive(clap::Args, Clone, Default)]
pub struct Which {
    /// The plan, or the name of its run [default: the latest run]
    #[arg(long, value_name = "PLAN")]
    pub plan: Option<PathBuf>,
}

impl Which {
    /// A run that has begun. Without a plan: the latest one that `fits`.
    pub fn ledger(&self, fits: impl Fn(&Run) -> bool) -> Result<(Arc<Repo>, Ledger, Journal)> {
        let repo = Arc::new(Repo::discover()?);
        let (ledger, journal) = locate::run_for(&repo, self.plan.as_deref(), fits)?;
        Ok((repo, ledger, journal))
    }

    pub fn prospect(&self, workspace: &Workspace) -> Result<Prospect> {
        match &self.plan {
            Some(path) => Prospect::of_file(workspace, path, None, None),
            None => Prospect::of_run(workspace, locate::run_for(&workspace.repo, None, |_| true)?, None, None),
        }
    }

    /// The run as it would stand if it were started or resumed now.
    pub fn preview(&self) -> Result<(Workspace, Run, Option<Plan>)> {
        let workspace = Workspace::load(&Overrides::default())?;
        let (run, plan) = self.prospect(&workspace)?.preview(&workspace)?;
        Ok((workspace, run, plan))
    }
}

/// The task of this id, or the only one of this title.
pub fn task(run: &Run, id: &str) -> Result<Key> {
    let titled = || run.planned().filter(|task| identity(&task.def.title) == identity(id));
    run.find(id).or_else(|| titled().next().filter(|_| titled().count() == 1)).map(|task| task.key()).ok_or_else(|| {
        let ids: Vec<_> = run.planned().take(30).map(|task| task.def.id.as_str()).collect();
        bad_input(format!("{} has no task {id}; its tasks are {}", run.opening.plan, ids.join(", ")))
    })
}
