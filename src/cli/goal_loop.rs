//! `loop`: works on a goal until a critic and the tests both pass.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::conduct::Conductor;
use super::view::View;
use crate::config::Overrides;
use crate::engine::event::Goal;
use crate::error::{Exit, bad_input};
use crate::plan::clean_path;
use crate::runner::{Workspace, goal};

const ITERATIONS: u32 = 5;

#[derive(clap::Args)]
pub struct Args {
    /// What is to be achieved; the same goal again resumes its run
    #[arg(value_parser = words)]
    goal: String,
    /// The files, folders or globs that may change [default: an explorer finds them]
    #[arg(long, value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    /// The most iterations [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    max: Option<u32>,
    /// What must hold for the critic to approve [default: no critical issues remain]
    #[arg(long, value_name = "TEXT", value_parser = words)]
    done: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// Do not pause before the plan for a missing feature
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    view: View,
}

pub(super) fn words(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it is empty")
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = Arc::new(Workspace::load(&args.overrides)?);
    let scope = args.files.iter().map(|path| scope_entry(workspace.repo.root(), path)).collect::<Result<Vec<_>>>()?;
    let goal = Goal { text: args.goal, done: args.done, max: args.max.unwrap_or(ITERATIONS) };
    let prospect = goal::prospect(&workspace, &goal, &scope)?;
    let conductor = Conductor { workspace, view: &args.view, yes: args.yes, given: &[], spec: None };
    let mut session = conductor.open(prospect)?;
    goal::widen(&mut session, &scope, args.max)?;
    conductor.conduct(session)
}

/// A path as the user typed it where they stand, as a scope has it.
fn scope_entry(root: &Path, path: &Path) -> Result<String> {
    let absolute = std::env::current_dir()?.join(path);
    if absolute.canonicalize().is_ok_and(|real| real == root) {
        return Ok("**".into());
    }
    let slash = if absolute.is_dir() { "/" } else { "" };
    let clean = absolute.to_str().and_then(|path| clean_path(&format!("{path}{slash}"), root.to_str()));
    clean.ok_or_else(|| bad_input(format!("--files: {} is not a path inside the repository", path.display())))
}
