//! The command line: one file a command.

mod check;
mod demo;
mod manual;
mod stand_in_checks;
mod write_hook;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::error::Exit;

const AFTER_HELP: &str = "\
Examples:
  git sdd demo                 Watch a run with a scripted agent; needs no key
  git sdd check docs/plan.md   See how a plan is read, and in which order it runs
  git sdd run docs/plan.md     Run it, or resume it
  git sdd status               See where it stands, and what to run next
  git sdd help run             Show the options of a command

Files:
  .sdd.toml                       The project's configuration; none is needed
  ~/.config/git-sdd/config.toml   Your own, which .sdd.toml goes over

Exit status:
  0     Done
  1     Failed
  2     Bad usage, plan or configuration
  3     Paused or stopped short; a person is needed
  130   Interrupted";

/// Run a Markdown implementation plan with coding agents
///
/// Each task is implemented in a worktree of its own, held to its declared files, tested and reviewed,
/// and then merged into the branch sdd/<plan name>. A run does not change your checkout.
/// All of its state is in git, so it can be stopped at any time and resumed.
#[derive(Parser)]
#[command(name = "git-sdd", bin_name = "git sdd", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show how a plan is read: tasks, scopes, order and warnings
    Check(check::Args),
    /// Run a bundled plan in a new repository, with a scripted agent
    Demo(demo::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(manual::Args),
    /// Check changed files in place of tests
    #[command(hide = true)]
    StandInChecks(stand_in_checks::Args),
    /// Tell Claude Code whether a task may edit a file
    #[command(hide = true)]
    WriteHook(write_hook::Args),
}

impl Cli {
    pub fn run(self) -> Result<Exit> {
        match self.command {
            Command::Check(args) => check::run(args),
            Command::Demo(args) => demo::run(args),
            Command::Manual(args) => manual::run(args),
            Command::StandInChecks(args) => stand_in_checks::run(args),
            Command::WriteHook(args) => write_hook::run(args),
        }
    }
}
