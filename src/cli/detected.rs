//! `detected`: sets up or tests the project in the current folder, for a plan that creates it.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::config::detect::detect;
use crate::error::Exit;
use crate::runner::fallback::NO_TESTS_YET;
use crate::ui::out;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Step {
    Setup,
    Test,
}

#[derive(clap::Args)]
pub struct Args {
    step: Step,
}

pub fn run(args: Args) -> Result<Exit> {
    let project = detect(&std::env::current_dir()?);
    // No agent can mend a toolchain that is not installed, so its absence blames no task.
    let can_run = project.tools.iter().any(|tool| which::which(tool).is_ok());
    let (command, no_tests) = match (args.step, project.setup, project.test) {
        (Step::Setup, Some(command), _) if can_run => (command, None),
        (Step::Test, _, Some(command)) if can_run => (command, project.no_tests),
        (Step::Setup, ..) => return Ok(Exit::Done),
        (Step::Test, ..) => std::process::exit(NO_TESTS_YET),
    };
    out::progress(&format!("$ {command}"));
    // The project's own exit code must not pass for ours.
    let none_yet = no_tests.map(|code| format!("[ $? -ne {code} ] || exit {NO_TESTS_YET}; ")).unwrap_or_default();
    let script = format!("({command}) || {{ {none_yet}exit 1; }}");
    Err(Command::new("sh").args(["-c", &script]).envs(project.env).exec()).context("cannot run sh")
}
