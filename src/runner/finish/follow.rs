//! The target merged with each commit of a run in turn.
//!
//! A whole merge costs as much as all that the run has changed so far. But most commits change only files that the
//! target has not, and tick the plan, and so change the last merge in just that way.

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Target;
use crate::git::{Change, Merge, Repo, Sha, common_lines};

pub struct Follower<'a> {
    repo: &'a Repo,
    target: &'a Target,
    fork: Option<Sha>,
    original: Sha,
    pub merge: Merge,
    /// What the target has changed since the fork, and the conflicts.
    contested: BTreeSet<String>,
    /// The run has removed one of those, so git may take a file that it has added for that one, renamed.
    may_rename: bool,
    plans: BTreeMap<String, Twins>,
}

/// A plan as the run has it, and as it is merged.
struct Twins {
    original: Vec<u8>,
    merged: Vec<u8>,
    /// Where each line of the original begins, and where the merged text has it, between the same neighbours.
    lines: BTreeMap<usize, Option<usize>>,
}

impl<'a> Follower<'a> {
    /// Makes a whole merge. `fork` is the merge base, if there is just one.
    pub fn start(repo: &'a Repo, target: &'a Target, fork: Option<Sha>, original: Sha) -> Result<Follower<'a>> {
        let merge = target.merge_from(repo, fork, original)?;
        let base = fork.unwrap_or(target.ours);
        let changed = repo.changes(base, target.ours)?;
        let contested: BTreeSet<_> = changed.iter().map(Change::path).chain(merge.conflicts.iter().cloned()).collect();
        let is_lost = |change: &Change| change.new.is_none() && contested.contains(&change.path());
        let may_rename = repo.changes(base, original)?.iter().any(is_lost);
        Ok(Follower { repo, target, fork, original, merge, contested, may_rename, plans: BTreeMap::new() })
    }

    pub fn advance(mut self, fork: Option<Sha>, original: Sha) -> Result<Follower<'a>> {
        let same = fork.filter(|_| fork == self.fork);
        let Some(changes) = same.map(|fork| self.carry(fork, original)).transpose()?.flatten() else {
            return Follower::start(self.repo, self.target, fork, original);
        };
        self.merge.tree = self.repo.edit_tree(Some(self.merge.tree), &changes)?;
        Ok(Follower { original, ..self })
    }

    /// What the next commit changes in the merge, if that is plain.
    fn carry(&mut self, fork: Sha, next: Sha) -> Result<Option<Vec<Change>>> {
        let (repo, mut carried) = (self.repo, Vec::new());
        for change in repo.changes(self.original, next)? {
            let path = change.path();
            if !(change.collides(&self.contested) || (self.may_rename && repo.entry(fork, &path)?.is_none())) {
                carried.push(change);
                continue;
            }
            let sides = (repo.entry(self.original, &path)?, repo.entry(self.merge.tree, &path)?, change.new);
            let (Some(was), Some(merged), Some(now)) = sides else { return Ok(None) };
            let stays_a_file = was.is_file() && merged.is_file() && was.holding(now.sha) == now;
            if !(stays_a_file && self.target.plans.contains(&path)) {
                return Ok(None);
            }
            let twins = match self.plans.entry(path.clone()) {
                Slot::Occupied(known) => known.into_mut(),
                Slot::Vacant(free) => free.insert(Twins::new(repo.read_blob(was.sha)?, repo.read_blob(merged.sha)?)?),
            };
            let Some(text) = twins.tick(repo.read_blob(now.sha)?) else { return Ok(None) };
            carried.push(Change::new(&path, Some(merged.holding(repo.write_blob(text)?))));
        }
        Ok(Some(carried))
    }
}

impl Twins {
    fn new(original: Vec<u8>, merged: Vec<u8>) -> Result<Twins> {
        // For git, a change next to another is a conflict too.
        let ends = [(0, Some(0)), (original.len(), Some(merged.len()))];
        let lines = [&ends[..1], &common_lines(&original, &merged)?, &ends[1..]].concat();
        let shift = |&(start, twin): &(usize, Option<usize>)| twin.map(|twin| twin.wrapping_sub(start));
        let is_calm = |three: &[_]| three.iter().all(|line| shift(line) == shift(&three[1]));
        let lines = lines.windows(3).map(|three| (three[1].0, three[1].1.filter(|_| is_calm(three)))).collect();
        Ok(Twins { original, merged, lines })
    }

    /// The merged text with the ticks that `next` adds, if it adds nothing else and their lines are in both.
    fn tick(&mut self, next: Vec<u8>) -> Option<&[u8]> {
        let last = std::mem::replace(&mut self.original, next);
        (last.len() == self.original.len()).then_some(())?;
        for (at, (&was, &now)) in last.iter().zip(&self.original).enumerate().filter(|(_, (was, now))| was != now) {
            let (start, twin) = self.lines.range(..=at).next_back().filter(|_| now == b'x' && was != b'\n')?;
            self.merged[(*twin)? + at - start] = now;
        }
        Some(&self.merged)
    }
}
