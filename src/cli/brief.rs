//! `brief`: what a task's implementer is told.

use std::path::Path;

use anyhow::Result;

use super::target::{self, Which};
use crate::brief::{Brief, Setting};
use crate::engine::event::Calling;
use crate::engine::job::Call;
use crate::error::Exit;
use crate::protocol::Role;
use crate::ui::{out, text};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id
    task: String,
    #[command(flatten)]
    which: Which,
}

pub fn run(args: Args) -> Result<Exit> {
    let (workspace, run, plan) = args.which.preview()?;
    let (key, settings, role) = (target::task(&run, &args.task)?, &workspace.settings, Role::Implementer);
    let calling = Calling { role, round: 0, tier: settings.tier_for(&run, key, role), agent: String::new() };
    let call = Call { calling, head: run.tip, base: run.tip, matter: None, items: Vec::new() };
    let brief = Brief::for_call(&workspace.repo, &run, settings, plan.as_ref(), key, &call);
    let setting = Setting {
        worktree: Path::new("."),
        scratch: None,
        resumed: false,
        setup_failure: None,
        unrestored: Vec::new(),
    };
    out::print(&text::plain(&brief.render(&workspace, &setting)?)).map(|()| Exit::Done)
}
