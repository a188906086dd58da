//! `run`: runs plans one after the other, or resumes them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::conduct::Conductor;
use super::view::View;
use crate::config::Overrides;
use crate::error::Exit;
use crate::plans;
use crate::runner::session::Prospect;
use crate::runner::{Workspace, locate, queue, stack};
use crate::ui::{out, warnings};

#[derive(clap::Args)]
pub struct Args {
    /// The plans, each to run on the result of the one before; without any, the unfinished run is resumed, or the
    /// plans in the usual places are listed
    #[arg(value_name = "PLAN")]
    plans: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// The design spec [default: the one that the plan names, or a design.md or spec.md beside it]
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// Run in the order that the preflight proposes, where the plan has no dependency lines
    #[arg(long)]
    infer_deps: bool,
    /// Do not pause between plans, or before the plan for a missing feature
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    view: View,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut workspace = Workspace::load(&args.overrides)?;
    workspace.settings.infer_deps = args.infer_deps;
    let (workspace, spec) = (Arc::new(workspace), args.spec.as_deref());
    let of_file = |path: &PathBuf| Prospect::of_file(&workspace, path, spec, None);
    let mut prospects = args.plans.iter().map(of_file).collect::<Result<Vec<_>>>()?;
    if prospects.is_empty() {
        let Some(prospect) = unfinished(&workspace, spec)? else {
            out::print(&plans::listing(workspace.repo.root())?)?;
            out::progress("There is no run to resume. Start one with: git sdd run PLAN");
            return Ok(Exit::Done);
        };
        prospects.push(prospect);
    }
    for prospect in &prospects {
        let run = prospect.journal.run();
        if let Some(plan) = prospect.plan.as_ref().filter(|plan| plan.source != run.copy.source) {
            warnings::print(&run.opening.plan, plan);
        }
    }
    let (prospect, rest) = if prospects.len() == 1 {
        (from_the_bottom(&workspace, through_its_queue(&workspace, prospects.remove(0))?)?, Vec::new())
    } else {
        let (turn, mut rest) = queue::line_up(&workspace, prospects)?;
        let first = of_file(&args.plans[turn])?;
        let plan = first.journal.run().opening.plan.clone();
        let prospect = through_its_queue(&workspace, first)?;
        rest.splice(0..0, (prospect.journal.run().opening.plan != plan).then_some(plan));
        (prospect, rest)
    };
    let conductor = Conductor { workspace, view: &args.view, yes: args.yes, given: &args.plans, spec };
    let mut session = conductor.open(prospect)?;
    queue::enqueue(&mut session, rest)?;
    conductor.conduct(session)
}

/// The latest run with more to do. A fast-follow counts for the run that waits for it, and no longer once none does.
fn unfinished(workspace: &Workspace, spec: Option<&Path>) -> Result<Option<Prospect>> {
    for found in locate::all_runs(&workspace.repo)? {
        let found = stack::bottom(&workspace.repo, found)?;
        if found.1.run().opening.stack.is_empty() && queue::goes_on(found.1.run()) {
            return Prospect::of_run(workspace, found, spec, None).map(Some);
        }
    }
    Ok(None)
}

/// The next plan of a queue starts from the run before it, which is resumed in its place.
fn through_its_queue(workspace: &Workspace, mut prospect: Prospect) -> Result<Prospect> {
    let plan = &prospect.journal.run().opening.plan;
    let runs = if prospect.new { locate::readable_runs(&workspace.repo)?.0 } else { Vec::new() };
    let Some(found) = runs.into_iter().find(|(_, journal)| journal.run().queue.contains(plan)) else {
        return Ok(prospect);
    };
    let earlier = found.1.run();
    if earlier.is_complete() && earlier.queue.first() == Some(plan) {
        return Prospect::of_run(workspace, found, None, None);
    }
    let earlier = &earlier.opening.plan;
    prospect.warnings.push(format!("{plan} is queued after {earlier}, but starts now from HEAD, without that result"));
    Ok(prospect)
}

/// A fast-follow that is named is resumed through the runs that wait for it, so that they go on after it.
fn from_the_bottom(workspace: &Workspace, prospect: Prospect) -> Result<Prospect> {
    if prospect.journal.run().opening.stack.is_empty() {
        return Ok(prospect);
    }
    Prospect::of_run(workspace, stack::bottom(&workspace.repo, (prospect.ledger, prospect.journal))?, None, None)
}
