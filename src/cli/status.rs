//! `status`: where a run stands.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::target::Which;
use crate::engine::RunState;
use crate::error::Exit;
use crate::git::Repo;
use crate::ledger::lock::is_live;
use crate::protocol::Usage;
use crate::runner::{edits, locate};
use crate::ui::questions::Guide;
use crate::ui::{out, status};

#[derive(clap::Args)]
pub struct Args {
    /// The plan, or the name of its run [default: the latest run]
    plan: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let repo = Arc::new(Repo::discover()?);
    let found = match &args.plan {
        Some(plan) => locate::named(&repo, plan)?,
        None => locate::all_runs(&repo)?.into_iter().next(),
    };
    let (run, state) = match found {
        Some((ledger, journal)) => {
            edits::warnings(&repo, &ledger, journal.run()).iter().for_each(|warning| out::warn(warning));
            let state = journal.run().state(is_live(&repo, journal.run().name()));
            (journal.into_run(), state)
        }
        // With no ledger, the plan and the trailers in history are all that there is to go by.
        None if args.plan.is_some() => (Which { plan: args.plan }.preview()?.1, RunState::Idle),
        None if args.json => {
            let none = json!({"plan": null, "branch": null, "state": RunState::Idle, "tasks": [], "questions": [], "usage": Usage::default()});
            return out::json(&none, true).map(|()| Exit::Done);
        }
        None => return out::print("No run yet. Start one with: git sdd run PLAN\n").map(|()| Exit::Done),
    };
    if args.json {
        out::json(&status::to_json(&run, state), true)?;
    } else {
        out::print(&(status::full(&run, state) + &Guide::new(&repo, &run).what_next(state)))?;
    }
    Ok(Exit::Done)
}
