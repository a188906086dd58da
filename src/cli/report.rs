//! `report`: runs as Markdown, or as one HTML page.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::target::Which;
use crate::engine::{Record, Run, RunState};
use crate::error::{Exit, bad_input};
use crate::git::Repo;
use crate::ledger::lock::is_live;
use crate::runner::locate;
use crate::ui::{out, report};

#[derive(clap::Args)]
pub struct Args {
    /// The plans, started or not, or the names of their runs [default: the latest run]
    #[arg(value_name = "PLAN")]
    plans: Vec<PathBuf>,
    /// Write one self-contained page, with the task graph and a timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    let repo = Arc::new(Repo::discover()?);
    let plans = if args.plans.is_empty() { vec![None] } else { args.plans.into_iter().map(Some).collect() };
    let mut runs: Vec<(Run, RunState, Vec<Record>)> = Vec::new();
    for plan in plans {
        let found = find(&repo, plan)?;
        if !runs.iter().any(|(run, ..)| run.opening.plan == found.0.opening.plan && run.name() == found.0.name()) {
            runs.push(found);
        }
    }
    if let Some(file) = args.html {
        refuse_other(&file)?;
        let runs: Vec<_> = runs.iter().map(|(run, state, records)| (run, *state, &records[..])).collect();
        fs::write(&file, report::html(&runs)?).with_context(|| format!("cannot write {}", file.display()))?;
        out::progress(&format!("Wrote {}", file.display()));
    } else {
        out::print(&report::markdown(&runs.iter().map(|(run, state, _)| (run, *state)).collect::<Vec<_>>()))?;
    }
    Ok(Exit::Done)
}

/// `report --html PLAN` is an easy slip, and the plan may be nowhere else.
fn refuse_other(file: &Path) -> Result<()> {
    let old = if file.is_file() { fs::read(file)? } else { Vec::new() };
    if old.is_empty() || report::is_html(&String::from_utf8_lossy(&old)) {
        return Ok(());
    }
    let file = file.display();
    Err(bad_input(format!("{file} exists and is not a report; --html takes the page to write, such as report.html")))
}

fn find(repo: &Arc<Repo>, plan: Option<PathBuf>) -> Result<(Run, RunState, Vec<Record>)> {
    let found = match &plan {
        Some(plan) => locate::named(repo, plan)?,
        None => Some(locate::run_for(repo, None, |_| true)?),
    };
    let Some((ledger, journal)) = found else { return Ok((Which { plan }.preview()?.1, RunState::Idle, Vec::new())) };
    let (run, records) = (journal.into_run(), ledger.records()?.into_owned());
    let state = run.state(is_live(repo, run.name()));
    Ok((run, state, records))
}
