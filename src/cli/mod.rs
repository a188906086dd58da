//! The command line: one file a command.

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::error::Exit;

/// Run a Markdown implementation plan with coding agents
#[derive(Parser)]
#[command(name = "git-sdd", bin_name = "git sdd", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

impl Cli {
    pub fn run(self) -> Result<Exit> {
        match self.command {}
    }
}
