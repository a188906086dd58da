//! The run branch as a straight line of commits on the user's branch.

use anyhow::{Result, ensure};

use super::Target;
use super::follow::Follower;
use crate::git::{Change, Commit, Merge, NOTES, Repo, Sha};
use crate::ledger::Ledger;
use crate::trailers::Trailers;

/// Copies each commit of the run branch that the target lacks. Returns the last copy, whose tree is `merged`.
///
/// A copy holds the target merged with its original. A rebase would meet again the conflicts that `sync` has settled;
/// here a file that conflicts takes the first later version that does not.
pub fn copy(repo: &Repo, target: &Target, tip: Sha, merged: Sha) -> Result<Sha> {
    let originals = repo.first_parents_beyond(tip, target.ours)?;
    let (mut merges, mut follower) = (Vec::new(), None::<Follower>);
    for (original, fork) in originals.iter().zip(forks(repo, target, &originals)?).skip(1).rev() {
        let next = match follower.take() {
            Some(last) => last.advance(fork, original.sha)?,
            None => Follower::start(repo, target, fork, original.sha)?,
        };
        merges.push(follower.insert(next).merge.clone());
    }
    merges.push(Merge { tree: merged, conflicts: Vec::new() });
    let (mut steps, mut tree) = (Vec::new(), merged);
    for (original, merge) in originals.into_iter().zip(merges.into_iter().rev()) {
        let later = merge.conflicts.iter().map(|path| Ok(Change::new(path, repo.entry(tree, path)?)));
        tree = repo.edit_tree(Some(merge.tree), &later.collect::<Result<Vec<_>>>()?)?;
        steps.push((original, tree));
    }
    let mut last = (target.head, repo.read_commit(target.head)?.tree);
    let mut copies = Vec::new();
    for (original, tree) in steps.into_iter().rev() {
        let lands_task = Trailers::read(&original.message).iter().any(|trailers| trailers.task.is_some());
        if lands_task || tree != last.1 {
            last = (repo.commit_as(&original, tree, last.0, &original.message)?, tree);
            copies.push((original.sha, last.0));
        }
    }
    copy_notes(repo, &copies)?;
    Ok(last.0)
}

/// Each commit's merge base with the target, if it has just one. A search walks the whole run, and the answer changes
/// only where `sync` brought more of the target in, so those places are found by bisection.
fn forks(repo: &Repo, target: &Target, line: &[Commit]) -> Result<Vec<Option<Sha>>> {
    let mut forks = Vec::new();
    while let Some((first, rest)) = line[forks.len()..].split_first() {
        let bases = repo.merge_bases(target.ours, first.sha)?;
        let is_alike = |next: &Commit| repo.merge_bases(target.ours, next.sha).is_ok_and(|its| its == bases);
        let alike = if rest.last().is_some_and(is_alike) { rest.len() } else { rest.partition_point(is_alike) };
        forks.extend(std::iter::repeat_n(bases.first().copied().filter(|_| bases.len() == 1), 1 + alike));
    }
    Ok(forks)
}

fn copy_notes(repo: &Repo, copies: &[(Sha, Sha)]) -> Result<()> {
    let _writing = Ledger::lock(repo)?;
    let Some(notes) = repo.find_ref(NOTES)? else { return Ok(()) };
    let mut texts = Vec::new();
    for &(original, copy) in copies {
        texts.extend(repo.read_note(notes, original)?.map(|note| (copy, String::from_utf8_lossy(&note).into_owned())));
    }
    let texts: Vec<_> = texts.iter().map(|(copy, text)| (*copy, text.as_str())).collect();
    let new = repo.commit_notes(Some(notes), &texts, "Copy the notes of landings")?;
    ensure!(repo.swap_ref(NOTES, Some(notes), new)?, "another program moved {NOTES}; run this again");
    Ok(())
}
