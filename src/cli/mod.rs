//! The command line: one file a command.

mod brief;
mod carry;
mod check;
mod clean;
mod conduct;
mod demo;
mod detected;
mod diff;
mod doctor;
mod finish;
mod gates;
mod goal_loop;
mod hook;
mod hooks;
mod init;
mod log;
mod manual;
mod plan;
mod pull_request;
mod report;
mod run;
mod stand_in_checks;
mod start;
mod status;
mod steer;
mod submit;
mod sync;
mod target;
mod view;
mod write_deps;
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
    /// Run a plan, or resume it
    Run(run::Args),
    /// Show how a plan is read: tasks, scopes, order and warnings
    Check(check::Args),
    /// Show a run's tasks, open questions and cost, and what to run next
    Status(status::Args),
    /// Show the ledger: why each task landed, or has not
    Log(log::Args),
    /// Show a task's changes, from its BASE to its HEAD
    Diff(diff::Args),
    /// Show what a task's implementer is told
    Brief(brief::Args),
    /// Describe runs in Markdown for a pull request, or as one HTML page
    Report(report::Args),
    /// Answer a question, during a run or between runs
    Answer(steer::Answer),
    /// Send a blocked or skipped task on
    #[command(mut_arg("words", |words| words.help("Advice for the implementer")))]
    Retry(steer::Steer),
    /// Leave a task out
    #[command(mut_arg("words", |words| words.help("The reason")))]
    Skip(steer::Steer),
    /// Let a task write more files
    Allow(steer::Allow),
    /// Take a task in hand, and print the path of its guarded worktree
    Start(start::Args),
    /// Send the work in a task's worktree through its gates
    Submit(submit::Args),
    /// Bring the run branch up to date with the branch that it started from
    Sync(sync::Args),
    /// Merge a complete run into the current branch, or open a pull request
    Finish(finish::Args),
    /// Send this clone's runs to a remote, with their ledgers and unlanded work
    Push(carry::Push),
    /// Take in a remote's runs, so that they can go on here
    Fetch(carry::Remote),
    /// Work on a goal, with no plan, until a critic and the tests both pass
    Loop(goal_loop::Args),
    /// Have a planner write a plan for a goal
    Plan(plan::Args),
    /// Write a commented .sdd.toml with what was detected
    Init,
    /// Check what a run needs, without calling a model
    Doctor,
    /// Install or remove the hooks of task worktrees, or see how they stand
    Hooks(hooks::Args),
    /// Save what is in the worktrees, then remove them, scratch and logs
    Clean(clean::Args),
    /// Run a bundled plan in a new repository, with a scripted agent
    Demo(demo::Args),
    /// Set up or test the project that is found here
    #[command(hide = true)]
    Detected(detected::Args),
    /// Run one of a task worktree's git hooks
    #[command(hide = true)]
    Hook(hook::Args),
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
            Command::Run(args) => run::run(args),
            Command::Check(args) => check::run(args),
            Command::Status(args) => status::run(args),
            Command::Log(args) => log::run(args),
            Command::Diff(args) => diff::run(args),
            Command::Brief(args) => brief::run(args),
            Command::Report(args) => report::run(args),
            Command::Answer(args) => steer::answer(args),
            Command::Retry(args) => steer::retry(args),
            Command::Skip(args) => steer::skip(args),
            Command::Allow(args) => steer::allow(args),
            Command::Start(args) => start::run(args),
            Command::Submit(args) => submit::run(args),
            Command::Sync(args) => sync::run(args),
            Command::Finish(args) => finish::run(args),
            Command::Init => init::run(),
            Command::Doctor => doctor::run(),
            Command::Hooks(args) => hooks::run(args),
            Command::Clean(args) => clean::run(args),
            Command::Push(args) => carry::push(args),
            Command::Fetch(args) => carry::fetch(args),
            Command::Loop(args) => goal_loop::run(args),
            Command::Plan(args) => plan::run(args),
            Command::Detected(args) => detected::run(args),
            Command::Hook(args) => hook::run(args),
            Command::Demo(args) => demo::run(args),
            Command::Manual(args) => manual::run(args),
            Command::StandInChecks(args) => stand_in_checks::run(args),
            Command::WriteHook(args) => write_hook::run(args),
        }
    }
}
