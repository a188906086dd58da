//! A few entries of a worktree's index, in a file of their own for git to work on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

use super::{Folder, Index, Line, encode};
use crate::git::command::Git;
use crate::git::ref_file::RefLock;
use crate::git::{Change, Repo, Sha, Worktree};

const FILE: &str = "sdd-part";

/// The whole index is locked for as long as this lives.
pub(in crate::git) struct Part {
    lock: RefLock,
    whole: Index,
    /// The tree that the whole holds.
    tree: Sha,
    positions: BTreeSet<usize>,
    file: TempPath,
}

impl Part {
    /// The entries at and under these paths, if the index is in the usual form and holds `tree`.
    pub fn of<'a>(worktree: &Worktree, tree: Sha, paths: impl Iterator<Item = &'a [u8]>) -> Option<Part> {
        let lock = RefLock::take(&worktree.index_path()).ok()?;
        let whole = worktree.index().filter(|index| index.tree() == Some(tree))?;
        let positions: BTreeSet<_> = paths.flat_map(|path| whole.matching(path)).collect();
        let file = TempPath::try_from_path(worktree.git_dir.join(FILE)).ok()?;
        let mut opened = std::fs::File::create(&file).ok()?;
        opened
            .write_all(&encode(positions.len(), whole.lines(positions.iter().copied()).map(|line| line.0), None))
            .ok()?;
        // Git mistrusts each entry that is no older than its index.
        opened.set_modified(whole.written).ok()?;
        Some(Part { lock, whole, tree, positions, file })
    }

    /// Has this command take the part for its index, if there is one.
    pub fn given_to(part: Option<&Part>, git: Git) -> Git {
        part.into_iter().fold(git, |git, part| git.env("GIT_INDEX_FILE", &part.file))
    }

    /// Its entries, as they were when it was taken.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.whole.lines(self.positions.iter().copied())
    }

    /// Whether each of its files is among these, is as git saw it, and is older than the index.
    pub fn is_untouched(&self, files: &BTreeMap<Vec<u8>, Metadata>) -> bool {
        let is_older = |file: &Metadata| file.modified().is_ok_and(|modified| modified < self.whole.written);
        self.lines().all(|line| files.get(line.path()).is_some_and(|file| line.describes(file) && is_older(file)))
    }

    pub fn holds(&self, path: &[u8]) -> bool {
        !self.whole.at(path).is_empty()
    }

    /// Puts what git has made of the part back in the whole, which then holds the tree that this returns.
    /// That is `expected`, if the caller knows it. On an error the whole is as it was.
    pub fn put_back(self, repo: &Repo, expected: Option<Sha>) -> Result<Sha> {
        let part = Index::read(&self.file).context("git has changed the form of the index")?;
        let tree = expected.map_or_else(|| repo.edit_tree(Some(self.tree), &self.changes_to(&part)), Ok)?;
        let (_, folders) = Folder::parse(&mut self.whole.folders(), true).unwrap_or_default();
        let folders = folders.moved_to(repo, tree)?;
        let count = self.whole.all().len() - self.positions.len() + part.all().len();
        ensure!(folders.entries() == count, "the index does not hold the tree {tree}");
        let bytes = encode(count, self.runs_with(&part), Some(&folders));
        self.lock.replace(&bytes)?;
        Ok(tree)
    }

    /// The entries of the whole, with those of `part` in the place of the ones that were taken.
    fn runs_with<'a>(&'a self, part: &'a Index) -> Vec<&'a [u8]> {
        let put = part.lines(part.all()).map(|line| (self.whole.position(&[line.path()]), Some(line)));
        let mut edits: Vec<_> = put.chain(self.positions.iter().map(|&taken| (taken, None))).collect();
        // What is put at a position stays in front of what is taken from it.
        edits.sort_by_key(|&(position, _)| position);
        let (mut runs, mut next) = (Vec::new(), 0);
        for (position, line) in edits {
            runs.push(self.whole.run(next..position));
            runs.extend(line.map(|line| line.0));
            next = position + usize::from(line.is_none());
        }
        runs.push(self.whole.run(next..self.whole.all().end));
        runs
    }

    fn changes_to(&self, part: &Index) -> Vec<Change> {
        let gone = self.lines().filter(|line| part.at(line.path()).is_empty()).map(|line| (line, None));
        let present = part.lines(part.all()).map(|line| (line, Some(line.entry())));
        gone.chain(present).map(|(line, new)| Change::of_bytes(line.path(), new)).collect()
    }
}
