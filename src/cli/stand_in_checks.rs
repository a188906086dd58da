//! `stand-in-checks`: what the goal loop runs in a worktree when there is no test command.

use anyhow::Result;

use crate::checks::{Outcome, check};
use crate::error::Exit;
use crate::git::{Change, Repo};
use crate::ui::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// The changed files, relative to the current folder
    #[arg(value_name = "PATH", allow_hyphen_values = true)]
    paths: Vec<String>,
    /// Check the files that HEAD has added or changed since this commit
    #[arg(long, value_name = "COMMIT")]
    since: Option<String>,
}

pub fn run(mut args: Args) -> Result<Exit> {
    if let Some(since) = &args.since {
        let repo = Repo::here()?;
        let changes = repo.changes(since.parse()?, repo.head()?)?;
        args.paths.extend(changes.iter().filter(|change| change.new.is_some()).map(Change::path));
    }
    let mut exit = Exit::Done;
    for (path, outcome) in check(&std::env::current_dir()?, &args.paths) {
        anstream::println!("{}", one_line(&format!("{path}: {outcome}")));
        if let Outcome::Failed(_) = outcome {
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}
