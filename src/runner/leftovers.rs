//! What a killed runner leaves behind, and how the next one clears it.

use std::fs;

use anyhow::Result;

use super::pool::{guard_of, lock_slot, numbers};
use super::site::{Site, supervisor};
use super::slot::{FRESH, Slot, turn_at_worktrees};
use crate::git::{Repo, SLOT_PREFIX, Worktree};
use crate::guard::Guard;
use crate::ledger::names;

/// Ends the processes of the run's earlier runners, and returns the warning for that. One of them may be about to move
/// the branch, so this comes before the branch is read.
pub(super) fn end_orphans(repo: &Repo, run: &str) -> Option<String> {
    let ended = supervisor(repo, run, Vec::new()).end_orphans();
    (ended > 0).then(|| format!("ended {ended} processes that an earlier runner left"))
}

/// A new ledger numbers its tasks and calls afresh, so it would take over the refs of the calls of one that is gone.
pub(super) fn retire_calls(repo: &Repo, run: &str) -> Result<()> {
    let (live, commits): (Vec<_>, Vec<_>) = repo.refs(&[names::live_prefix(run) + "*"])?.into_iter().unzip();
    commits.into_iter().try_for_each(|commit| repo.set_ref(&names::saved(run, commit), commit))?;
    repo.delete_refs(&live)
}

/// Removes the worktrees that were half made, on which git's own commands fail, and those made for one test run.
pub(super) fn clear_worktrees(site: &Site) -> Result<()> {
    let repo = site.repo();
    for entry in fs::read_dir(repo.common_dir().join("worktrees")).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let number = name.strip_prefix(SLOT_PREFIX).and_then(|rest| rest.trim_end_matches(FRESH).parse().ok());
        let is_left = || name.ends_with(FRESH) || !Worktree::is_complete(repo, &name);
        let Some(number) = number.filter(|_| is_left()) else { continue };
        // Another run may be at work on it, or may have just finished it.
        if let Some(_lock) = lock_slot(repo, number)?.filter(|_| is_left() && entry.path().exists()) {
            let _turn = turn_at_worktrees(repo)?;
            Slot::clear_place(site, &name)?;
        }
    }
    Ok(())
}

/// Saves the work of this run's calls that no task waits for any more, since their worktrees may never be used again.
pub(super) fn rescue_abandoned(site: &Site, is_open: impl Fn(&Guard) -> bool) -> Result<()> {
    for number in numbers(site.repo()) {
        if guard_of(site.repo(), number).is_some_and(|guard| guard.run == site.name && !is_open(&guard))
            && let Some(_lock) = lock_slot(site.repo(), number)?
        {
            let mut slot = Slot::new(number);
            slot.attach(site)?;
            slot.rescue(site)?;
        }
    }
    Ok(())
}
