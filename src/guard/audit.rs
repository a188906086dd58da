//! The guarantee behind the hooks: reads a range commit by commit, and rebuilds it without what is out of scope.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::git::{Change, Entry, Repo, Sha};
use crate::plan::Matcher;
use crate::trailers::defuse;

/// More commits than any one call makes. A longer range has left its start behind.
const LONGEST_RANGE: usize = 1_000;

pub struct Audited {
    /// Descends from the start by single parents, and no commit on the way changes a path out of scope.
    pub head: Sha,
    pub strays: BTreeSet<String>,
}

/// Splits changes into those that may be kept and the paths of the others.
pub fn sift(changes: Vec<Change>, matcher: &Matcher) -> (Vec<Change>, BTreeSet<String>) {
    split(changes, |change| matcher.allows(&change.path()))
}

fn split(changes: Vec<Change>, allows: impl Fn(&Change) -> bool) -> (Vec<Change>, BTreeSet<String>) {
    let (allowed, strays): (Vec<_>, Vec<_>) = changes.into_iter().partition(allows);
    let mut strays: BTreeSet<_> = strays.iter().map(Change::path).collect();
    // Where a file and a folder swap places, keeping one side would delete the other.
    let (displacing, kept): (Vec<_>, Vec<_>) = allowed.into_iter().partition(|change| change.collides(&strays));
    strays.extend(displacing.iter().map(Change::path));
    (kept, strays)
}

/// The same for what turns one tree into another. A pointer to a repository is kept only beside a `.gitmodules`:
/// without one it would land as an empty folder that nobody can fill.
pub fn sift_between(repo: &Repo, from: Sha, to: Sha, matcher: &Matcher) -> Result<(Vec<Change>, BTreeSet<String>)> {
    let changes = repo.changes(from, to)?;
    let is_pointer = |change: &Change| change.new.is_some_and(Entry::is_submodule);
    let dangles = changes.iter().any(is_pointer) && repo.entry(to, ".gitmodules")?.is_none();
    Ok(split(changes, |change| matcher.allows(&change.path()) && !(dangles && is_pointer(change))))
}

pub fn audit(repo: &Repo, start: Sha, head: Sha, matcher: &Matcher) -> Result<Audited> {
    // Reviewed commits keep their ids, so if history was rewritten below the start, the difference goes on top.
    let rewritten = || repo.first_parents(head).take(1).collect();
    let range = repo.commits_on(start, head, LONGEST_RANGE).unwrap_or_else(rewritten);
    let mut audited = Audited { head: start, strays: BTreeSet::new() };
    let mut last_tree = repo.read_commit(start)?.tree;
    for commit in range.iter().rev() {
        let (kept, strays) = sift_between(repo, start, commit.tree, matcher)?;
        let message = defuse(&commit.message);
        // A second parent would bring in history that nobody audited.
        let sound = strays.is_empty() && commit.parents == [audited.head] && message == commit.message;
        // An agent whose sandbox hides the key commits unsigned. The copy is signed.
        if sound && !repo.lacks_signature(commit.sha)? {
            (audited.head, last_tree) = (commit.sha, commit.tree);
            continue;
        }
        let tree = repo.edit_tree(Some(start), &kept)?;
        if tree != last_tree {
            (audited.head, last_tree) = (repo.commit_as(commit, tree, audited.head, &message)?, tree);
        }
        audited.strays.extend(strays);
    }
    Ok(audited)
}
