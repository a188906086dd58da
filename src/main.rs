//! Arguments in, exit code out.

use std::process::ExitCode;

use clap::Parser;
use git_sdd::cli::Cli;
use git_sdd::error::Exit;
use git_sdd::ui::text::plain;

fn main() -> ExitCode {
    let exit = Cli::parse().run().unwrap_or_else(|error| {
        anstream::eprintln!("error: {}", plain(&format!("{error:#}")));
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}
