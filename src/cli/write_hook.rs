//! `git sdd write-hook`, which Claude Code calls before each edit.

use std::io;
use std::path::PathBuf;

use anyhow::Result;

use crate::agent::write_hook;
use crate::error::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// The file with the task's worktree and allowed paths
    rules: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    println!("{}", write_hook::answer(&args.rules, &io::read_to_string(io::stdin())?)?);
    Ok(Exit::Done)
}
