//! The plan's ticks on a branch. They are no reason for a conflict, nor for running the tests again.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::engine::kinship::identity;
use crate::git::{Batch, Change, Merge, Repo, Sha};
use crate::plan::{self, Layout, Plan, untick};

/// Remembers the plan's blobs, since a long plan would otherwise be read and hashed at each step of each task.
#[derive(Default)]
pub struct Ticks(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The blob that was last made, and its text.
    last: Option<(Sha, String)>,
    /// What each blob would be with its boxes open.
    unticked: HashMap<Sha, Sha>,
}

impl Ticks {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The change to `tree` that ticks one task of the plan at `path`, if there is anything to tick.
    pub fn tick(&self, batch: &mut Batch, tree: Sha, path: &str, plan: &Plan, task: usize) -> Result<Option<Change>> {
        let Some(entry) = batch.repo.entry(tree, path)?.filter(|entry| entry.is_file()) else { return Ok(None) };
        let last = self.known().last.take().filter(|(sha, _)| *sha == entry.sha).map(|(_, text)| Ok(Ok(text)));
        let Ok(mut text) = last.unwrap_or_else(|| batch.repo.read_blob(entry.sha).map(String::from_utf8))? else {
            return Ok(None);
        };
        tick(plan, task, &mut text);
        let sha = batch.blob(text.as_bytes());
        let mut known = self.known();
        known.last = Some((sha, text));
        if let Some(&unticked) = known.unticked.get(&entry.sha) {
            known.unticked.insert(sha, unticked);
        }
        Ok((sha != entry.sha).then(|| Change::new(path, Some(entry.holding(sha)))))
    }

    /// The id that `tree` would have with the boxes of the plan at `path` open. No such tree is stored.
    pub fn without(&self, repo: &Repo, tree: Sha, path: &str) -> Result<Sha> {
        let Some(entry) = repo.entry(tree, path)?.filter(|entry| entry.is_file()) else { return Ok(tree) };
        let (mut batch, known) = (repo.batch(), self.known().unticked.get(&entry.sha).copied());
        let work_out = || {
            let text = String::from_utf8(repo.read_blob(entry.sha)?);
            anyhow::Ok(text.map_or(entry.sha, |text| batch.blob(untick(&text).as_bytes())))
        };
        let unticked = known.map_or_else(work_out, Ok)?;
        self.known().unticked.insert(entry.sha, unticked);
        batch.tree(Some(tree), &[Change::new(path, Some(entry.holding(unticked)))])
    }
}

/// Ticks a task in the branch's text of the plan.
fn tick(plan: &Plan, task: usize, text: &mut String) {
    // Boxes are where they were if no byte has changed but into a tick.
    let in_place = |same: bool, (now, was): (u8, u8)| same & ((now == was) | (now == b'x'));
    if text.len() == plan.source.len() && text.bytes().zip(plan.source.bytes()).fold(true, in_place) {
        plan.tick(task, text);
    } else if let Ok(theirs) = plan::parse(text, &Layout::default()) {
        // The branch has its own version: other line endings, or an edit made there.
        let wanted = &plan.tasks[task];
        let titled = |(_, task): &(usize, &plan::Task)| identity(&task.title) == identity(&wanted.title);
        let found = theirs.tasks.iter().enumerate().filter(titled).min_by_key(|(_, task)| task.id != wanted.id);
        found.into_iter().for_each(|(index, _)| theirs.tick(index, text));
    }
}

/// Whether two blobs differ by ticks at most.
pub fn alike(repo: &Repo, one: Sha, other: Sha) -> Result<bool> {
    let unticked = |sha| repo.read_blob(sha).map(|bytes| String::from_utf8(bytes).ok().map(|text| untick(&text)));
    Ok(one == other || unticked(one)?.zip(unticked(other)?).is_some_and(|(one, other)| one == other))
}

/// Settles each conflict in one of `plans` that is about ticks alone. Those of `ticked`, the run's side, stand.
pub fn settle(repo: &Repo, merge: Merge, plans: &[impl AsRef<str>], ticked: Sha, other: Sha) -> Result<Merge> {
    let (mut settled, mut conflicts) = (Vec::new(), Vec::new());
    for path in merge.conflicts {
        let is_plan = plans.iter().any(|plan| plan.as_ref() == path);
        match repo.entry(ticked, &path)?.zip(repo.entry(other, &path)?) {
            Some((ours, theirs)) if is_plan && alike(repo, ours.sha, theirs.sha)? => {
                settled.push(Change::new(&path, Some(ours)));
            }
            _ => conflicts.push(path),
        }
    }
    Ok(Merge { tree: repo.edit_tree(Some(merge.tree), &settled)?, conflicts })
}
