//! A plan that is on two branches differs there by its ticks, which are no reason for a conflict.

use anyhow::Result;

use crate::git::{Change, Merge, Repo, Sha};
use crate::plan::untick;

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
