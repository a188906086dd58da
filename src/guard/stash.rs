//! The stash is the user's. Their hooks may borrow it, as lint-staged does, and what one leaves there is taken out again.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::git::{Repo, Sha};
use crate::ledger::lock::Lock;

/// In a worktree's git directory: the entries that hooks have made from there.
const MADE: &str = "sdd-stashes";

/// Hooks find their entry by its position, so only one at a time may have one.
pub(super) fn take_turn(repo: &Repo) -> Result<Lock> {
    Lock::wait(&repo.sdd_dir().join("locks/stash"))
}

/// Notes that a hook in this worktree is about to point the stash at `entry`.
pub(super) fn note(repo: &Repo, entry: Sha) -> Result<()> {
    // Dropping an entry points it at the one below, which may be the user's.
    if !repo.stashes()?.contains(&entry) {
        writeln!(fs::File::options().create(true).append(true).open(repo.git_dir().join(MADE))?, "{entry}")?;
    }
    Ok(())
}

/// Takes out what hooks that failed or were killed in this worktree left, each entry once `save` has kept it.
pub fn give_back(repo: &Repo, git_dir: &Path, save: impl Fn(Sha) -> Result<Sha>) -> Result<()> {
    let Ok(made) = fs::read_to_string(git_dir.join(MADE)) else { return Ok(()) };
    for entry in repo.stashes()?.into_iter().filter(|entry| made.contains(&entry.to_string())) {
        let _turn = take_turn(repo)?;
        repo.drop_stash(save(entry)?)?;
    }
    Ok(fs::remove_file(git_dir.join(MADE))?)
}
