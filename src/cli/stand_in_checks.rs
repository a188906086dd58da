//! `stand-in-checks`: what the goal loop runs in a worktree when there is no test command.

use anyhow::Result;

use crate::checks::{Outcome, check};
use crate::error::Exit;
use crate::ui::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// The changed files, relative to the current folder
    #[arg(value_name = "PATH", allow_hyphen_values = true)]
    paths: Vec<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut exit = Exit::Done;
    for (path, outcome) in check(&std::env::current_dir()?, &args.paths) {
        anstream::println!("{}", one_line(&format!("{path}: {outcome}")));
        if let Outcome::Failed(_) = outcome {
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}
