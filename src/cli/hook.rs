//! `hook`: what the shims in a task's worktree run.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::error::Exit;
use crate::guard::hook::{self, Verdict};
use crate::ui::out;

#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// The folder of the user's own hooks
    user_hooks: PathBuf,
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    args: Vec<OsString>,
}

pub fn run(args: Args) -> Result<Exit> {
    Ok(match hook::run(&args.name, &args.user_hooks, &args.args)? {
        Verdict::Allowed => Exit::Done,
        Verdict::Failed => Exit::Failed,
        Verdict::Refused(reason) => {
            out::progress(&format!("git-sdd: {reason}"));
            Exit::Failed
        }
    })
}
