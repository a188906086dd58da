//! `run`: runs a plan, or resumes it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::view::View;
use crate::config::Overrides;
use crate::error::Exit;
use crate::plans;
use crate::runner::session::Prospect;
use crate::runner::{Workspace, locate};
use crate::ui::{out, warnings};

#[derive(clap::Args)]
pub struct Args {
    /// The plan; without one, the unfinished run is resumed, or the plans in the usual places are listed
    plan: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// The design spec [default: the one that the plan names, or a design.md or spec.md beside it]
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// Run in the order that the preflight proposes, where the plan has no dependency lines
    #[arg(long)]
    infer_deps: bool,
    #[command(flatten)]
    view: View,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut workspace = Workspace::load(&args.overrides)?;
    workspace.settings.infer_deps = args.infer_deps;
    let workspace = Arc::new(workspace);
    let spec = args.spec.as_deref();
    let prospect = match &args.plan {
        Some(path) => Prospect::of_file(&workspace, path, spec, None)?,
        None => {
            match locate::all_runs(&workspace.repo)?.into_iter().find(|(_, journal)| !journal.run().is_complete()) {
                Some(found) => Prospect::of_run(&workspace, found, spec, None)?,
                None => return out::print(&plans::listing(Path::new(""))?).map(|()| Exit::Done),
            }
        }
    };
    workspace.agents()?;
    let run = prospect.journal.run();
    if let Some(plan) = prospect.plan.as_ref().filter(|plan| plan.source != run.copy.source) {
        warnings::print(&run.opening.plan, plan);
    }
    let mut session = prospect.open(&workspace)?;
    loop {
        let stop;
        (session, stop) = args.view.attend(session, None)?;
        if stop.is_some() || !args.view.await_answer(&mut session)? {
            return args.view.conclude(&session, stop);
        }
    }
}
