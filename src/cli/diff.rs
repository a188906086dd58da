//! `diff`: a task's BASE..HEAD.

use anyhow::Result;

use super::target::{self, Which};
use crate::error::{Exit, bad_input};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id
    task: String,
    #[command(flatten)]
    which: Which,
    /// Options for `git diff`, such as --stat
    #[arg(last = true)]
    options: Vec<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let (repo, _, journal) = args.which.ledger(|_| true)?;
    let task = &journal.run()[target::task(journal.run(), &args.task)?];
    let range = task.landed_range.or_else(|| task.attempt.as_ref().map(|attempt| (attempt.base, attempt.head)));
    let (base, head) =
        range.ok_or_else(|| bad_input(format!("task {} has not started, so it has no changes", task.def.id)))?;
    Ok(if repo.show_diff(base, head, &args.options)? { Exit::Done } else { Exit::Failed })
}
