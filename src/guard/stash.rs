//! The stash is the user's. Their hooks may borrow it, as lint-staged does, and what one leaves there is taken out again.
//!
//! No hook hears of `git stash pop` in time, so what an agent takes from it is put back.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::git::{Repo, Sha};
use crate::ledger::lock::Lock;

/// In a worktree's git directory: the entries that hooks have made from there.
const MADE: &str = "sdd-stashes";
/// The entries that there were when an agent started there, and when something there was refused the stash.
const AT_START: &str = "sdd-stash-at-start";
const AT_REFUSAL: &str = "sdd-stash-at-refusal";

/// Hooks find their entry by its position, so only one at a time may have one.
pub(super) fn take_turn(repo: &Repo) -> Result<Lock> {
    Lock::wait(&repo.sdd_dir().join("locks/stash"))
}

/// Notes that a hook in this worktree is about to point the stash at `entry`.
pub(super) fn note(repo: &Repo, entry: Sha) -> Result<()> {
    // Dropping an entry points it at the one below, which may be the user's.
    if !repo.stashes()?.contains(&entry) {
        append(&repo.git_dir().join(MADE), entry)?;
    }
    Ok(())
}

/// Comes before an agent starts in this worktree.
pub fn remember(repo: &Repo, git_dir: &Path) -> Result<()> {
    list(repo, repo.stashes()?, &git_dir.join(AT_START))
}

/// `git stash; ...; git stash pop` goes on after the refusal, and pops an entry of the user's.
pub(super) fn note_refusal(repo: &Repo) -> Result<()> {
    // The last entry has left the list by the time that git asks to delete the ref.
    let entries: Vec<_> = repo.find_ref("refs/stash")?.into_iter().chain(repo.stashes()?).collect();
    list(repo, entries, &repo.git_dir().join(AT_REFUSAL))
}

/// Lists those of these entries that are the user's, oldest first.
fn list(repo: &Repo, entries: Vec<Sha>, file: &Path) -> Result<()> {
    entries.into_iter().rev().filter(|&entry| !is_borrowed(repo, entry)).try_for_each(|entry| append(file, entry))
}

fn append(file: &Path, entry: Sha) -> Result<()> {
    Ok(writeln!(fs::File::options().create(true).append(true).open(file)?, "{entry}")?)
}

/// Undoes what was done to the stash from this worktree. `save` keeps an entry under a ref.
/// Returns what the user should hear of it.
pub fn give_back(repo: &Repo, git_dir: &Path, save: impl Fn(Sha) -> Result<Sha>) -> Result<Vec<String>> {
    let mut news = Vec::new();
    for (file, is_certain) in [(AT_REFUSAL, true), (AT_START, false)] {
        let Ok(listed) = fs::read_to_string(git_dir.join(file)) else { continue };
        let mut present = repo.stashes()?;
        for entry in listed.lines().filter_map(|line| line.parse().ok()).filter(|&entry| repo.has_commit(entry)) {
            if present.contains(&entry) {
                continue;
            }
            // With no refusal, it may have been the user who dropped it.
            if is_certain {
                let _turn = take_turn(repo)?;
                repo.store_stash(entry)?;
                news.push(format!(
                    "it took your stash entry {}, which is back; look for its changes in the task's diff",
                    entry.short()
                ));
            } else {
                news.push(format!(
                    "a stash entry went during the call; if not by you: git stash store {}",
                    save(entry)?
                ));
            }
            present.push(entry);
        }
        fs::remove_file(git_dir.join(file))?;
    }
    take_out(repo, git_dir, save).map(|()| news)
}

fn is_borrowed(repo: &Repo, entry: Sha) -> bool {
    let worktrees = fs::read_dir(repo.common_dir().join("worktrees")).into_iter().flatten().flatten();
    worktrees
        .filter_map(|it| fs::read_to_string(it.path().join(MADE)).ok())
        .any(|made| made.contains(&entry.to_string()))
}

/// Takes out what hooks that failed or were killed in this worktree left, each entry once it is kept.
fn take_out(repo: &Repo, git_dir: &Path, save: impl Fn(Sha) -> Result<Sha>) -> Result<()> {
    let Ok(made) = fs::read_to_string(git_dir.join(MADE)) else { return Ok(()) };
    for entry in repo.stashes()?.into_iter().filter(|entry| made.contains(&entry.to_string())) {
        let _turn = take_turn(repo)?;
        repo.drop_stash(save(entry)?)?;
    }
    Ok(fs::remove_file(git_dir.join(MADE))?)
}
