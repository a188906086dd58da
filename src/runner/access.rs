//! Writing to a run that may be live.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::session::{Busy, Prospect};
use super::{Session, Workspace};
use crate::engine::{Journal, Record, Run};
use crate::ledger::Ledger;

pub enum Access {
    /// Nobody was moving the run, so this process is its runner.
    Runner(Box<Session>),
    /// Another process is, and finds in the ledger what this one writes there.
    Guest(Box<(Ledger, Journal)>),
}

impl Access {
    pub fn to(workspace: &Arc<Workspace>, prospect: Prospect) -> Result<Access> {
        let error = match prospect.open(workspace) {
            Ok(session) => return Ok(Access::Runner(session.into())),
            Err(error) => error,
        };
        let Some(Busy(name)) = error.downcast_ref() else { return Err(error) };
        Ledger::open(&workspace.repo, name)?.map(|found| Access::Guest(found.into())).ok_or(error)
    }

    pub fn to_run(workspace: &Arc<Workspace>, name: &str) -> Result<Access> {
        let found =
            Ledger::open(&workspace.repo, name)?.with_context(|| format!("the ledger of sdd/{name} is gone"))?;
        Access::to(workspace, Prospect::of_run(workspace, found, None, None)?)
    }

    pub fn run(&self) -> &Run {
        match self {
            Access::Runner(session) => session.run(),
            Access::Guest(found) => found.1.run(),
        }
    }

    pub fn is_guest(&self) -> bool {
        matches!(self, Access::Guest(_))
    }

    /// One turn of the ledger. Returns what was decided, and the records that are new to this process.
    pub fn update<T>(&mut self, decide: impl FnOnce(&mut Journal) -> Result<T>) -> Result<(T, Vec<Record>)> {
        match self {
            Access::Runner(session) => session.ledger.update(&mut session.journal, decide),
            Access::Guest(found) => found.0.update(&mut found.1, decide),
        }
    }
}
