//! Merging trees, with no working tree.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::command::{fields, lossy};
use super::{Change, Repo, Sha};

/// The result of a merge. With conflicts, the tree holds their markers.
#[derive(Clone)]
pub struct Merge {
    pub tree: Sha,
    pub conflicts: Vec<String>,
}

impl Repo {
    /// Merges two commits as `git merge` would, but never moves a file because its folder was renamed:
    /// that would put it outside its task's scope.
    pub fn merge(&self, ours: Sha, theirs: Sha) -> Result<Merge> {
        let args =
            ["-c", "merge.directoryRenames=false", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let (clean, output) = self.git(&args).sha(ours).sha(theirs).answer()?;
        let mut fields = fields(&output).map(lossy);
        let tree =
            fields.next().with_context(|| format!("git merge-tree cannot merge {ours} and {theirs}"))?.parse()?;
        let mut conflicts: Vec<_> = fields.collect();
        conflicts.dedup();
        anyhow::ensure!(clean == conflicts.is_empty(), "{ours} and {theirs} conflict in a way that names no file");
        Ok(Merge { tree, conflicts })
    }

    /// What each side has changed since their merge base, if that is in different paths. The merge is then either side
    /// with the other's changes, and needs no process.
    pub fn disjoint_changes(&self, base: Sha, ours: Sha, theirs: Sha) -> Result<Option<[Vec<Change>; 2]>> {
        let (ours, theirs) = (self.changes(base, ours)?, self.changes(base, theirs)?);
        let touched = ours.iter().map(Change::path).collect();
        Ok((!theirs.iter().any(|change| change.collides(&touched))).then_some([ours, theirs]))
    }

    /// Merges two trees or commits from this base, whatever their history. With no base, git finds one for two commits.
    pub fn merge_from(&self, base: Option<Sha>, ours: Sha, theirs: Sha) -> Result<Merge> {
        let Some(base) = base else { return self.merge(ours, theirs) };
        if let Some([mine, other]) = self.disjoint_changes(base, ours, theirs)? {
            let (side, fewer) = if mine.len() < other.len() { (theirs, mine) } else { (ours, other) };
            return Ok(Merge { tree: self.edit_tree(Some(side), &fewer)?, conflicts: Vec::new() });
        }
        // Git 2.39 has no `--merge-base`, so each side gets a commit of its own on the base.
        let (ours, theirs) = self.store(|batch| {
            let mut on_base = |side| {
                let tree = batch.tree(Some(side), &[])?;
                batch.commit_aside(tree, &[base], "One side of a merge")
            };
            Ok((on_base(ours)?, on_base(theirs)?))
        })?;
        self.merge(ours, theirs)
    }
}

/// Where each line of `old` begins, and where it does in `new`, if git's diff finds it there.
pub fn common_lines(old: &[u8], new: &[u8]) -> Result<Vec<(usize, Option<usize>)>> {
    let mut options = git2::DiffOptions::new();
    let mut patch = git2::Patch::from_buffers(old, None, new, None, Some(options.force_text(true)))?;
    let (mut removed, mut added) = (BTreeSet::new(), BTreeSet::new());
    patch.print(&mut |_, _, line| {
        removed.extend(line.old_lineno().filter(|_| line.origin() == '-'));
        added.extend(line.new_lineno().filter(|_| line.origin() == '+'));
        true
    })?;
    let mut kept = (1..).zip(line_starts(new)).filter(|(line, _)| !added.contains(line)).map(|(_, start)| start);
    let twin = |(line, start)| (start, if removed.contains(&line) { None } else { kept.next() });
    Ok((1..).zip(line_starts(old)).map(twin).collect())
}

fn line_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    text.split_inclusive(|&byte| byte == b'\n').scan(0, |end, line| Some(std::mem::replace(end, *end + line.len())))
}
