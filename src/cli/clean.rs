//! `clean`: removes worktrees, scratch and logs, and keeps all work.

use anyhow::Result;

use super::gates;
use crate::config::Overrides;
use crate::error::Exit;
use crate::ledger::names::SAVED;
use crate::runner::sweep::sweep;
use crate::ui::out;
use crate::ui::text::{count, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// Remove the worktrees that `start` gave out too, once their work is saved
    #[arg(short, long)]
    force: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = gates::workspace(&Overrides::default())?;
    let saved = || workspace.repo.refs(&[SAVED]);
    let before = saved()?;
    let swept = sweep(&workspace, args.force)?;
    let mut lines =
        vec![format!("Removed {}, scratch and logs. All work stays in git.", count(swept.removed, "worktree"))];
    let new = saved()?.into_iter().filter(|found| !before.contains(found));
    lines.extend(new.map(|(name, _)| format!("Saved what was left in a worktree as {name}")));
    lines.extend(swept.live.iter().map(|run| format!("Left sdd/{run} alone: it is running.")));
    lines.extend(swept.by_hand.iter().map(|(id, path)| {
        format!("Left {}, where task {id} is in hand; --force saves its work and removes it.", path.display())
    }));
    lines.extend(swept.rescued.map(|folder| format!("What no commit can hold is in {}", folder.display())));
    out::print(&lines.iter().map(|line| one_line(line) + "\n").collect::<String>()).map(|()| Exit::Done)
}
