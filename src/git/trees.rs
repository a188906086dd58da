//! Comparing and editing trees. Both skip what is untouched, so their cost follows the change and not the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use git2::{FileMode, ObjectType};

use super::command::lossy;
use super::listing::Listing;
use super::{Batch, Repo, Sha};

/// A file, a symlink or a submodule pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub sha: Sha,
    pub(super) mode: i32,
}

impl Entry {
    pub fn file(sha: Sha) -> Entry {
        Entry { sha, mode: FileMode::Blob.into() }
    }

    fn folder(sha: Sha) -> Entry {
        Entry { sha, mode: FileMode::Tree.into() }
    }

    /// No change has such an entry, and [`Repo::entry`] returns none.
    pub(super) fn is_folder(self) -> bool {
        self.mode == i32::from(FileMode::Tree)
    }

    pub fn is_submodule(self) -> bool {
        self.mode == i32::from(FileMode::Commit)
    }

    pub fn is_symlink(self) -> bool {
        self.mode == i32::from(FileMode::Link)
    }

    /// Neither a symlink nor a submodule.
    pub fn is_file(self) -> bool {
        !(self.is_submodule() || self.is_symlink())
    }

    /// The same kind of entry, with other contents.
    pub fn holding(self, sha: Sha) -> Entry {
        Entry { sha, ..self }
    }
}

/// One path's new state: `None` deletes it. A rename is two changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    bytes: Vec<u8>,
    pub new: Option<Entry>,
}

impl Change {
    pub fn new(path: &str, new: Option<Entry>) -> Change {
        Change::of_bytes(path.as_bytes(), new)
    }

    pub(super) fn of_bytes(path: &[u8], new: Option<Entry>) -> Change {
        Change { bytes: path.into(), new }
    }

    pub fn path(&self) -> String {
        lossy(&self.bytes)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether one of these paths is this one, a folder above it, or something under it.
    pub fn collides(&self, paths: &BTreeSet<String>) -> bool {
        let path = self.path();
        let folder = format!("{path}/");
        let holds_one = paths.range(folder.clone()..).next().is_some_and(|other| other.starts_with(&folder));
        holds_one || folder.match_indices('/').any(|(slash, _)| paths.contains(&path[..slash]))
    }
}

impl Repo {
    /// What turns one tree into the other. Either may be given by a commit.
    pub fn changes(&self, from: Sha, to: Sha) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        if from != to {
            self.compare([self.listing(from)?, self.listing(to)?], &[], &mut changes)?;
        }
        Ok(changes)
    }

    /// The tree of `base`, or an empty one, with these changes.
    pub fn edit_tree(&self, base: Option<Sha>, changes: &[Change]) -> Result<Sha> {
        self.store(|batch| batch.tree(base, changes))
    }

    /// What a tree or a commit has at `path`, unless that is nothing or a folder.
    pub fn entry(&self, at: Sha, path: &str) -> Result<Option<Entry>> {
        Ok(self.find(at, path.as_bytes())?.filter(|entry| !entry.is_folder()))
    }

    pub(super) fn has_folder(&self, at: Sha, path: &[u8]) -> bool {
        self.find(at, path).is_ok_and(|entry| entry.is_some_and(Entry::is_folder))
    }

    fn find(&self, at: Sha, path: &[u8]) -> Result<Option<Entry>> {
        let mut names = path.split(|&byte| byte == b'/');
        names.try_fold(Some(Entry::folder(at)), |above, name| Ok(self.inside(above)?.get(name)))
    }

    /// The entry's tree, or an empty one if it is not a folder.
    pub(super) fn inside(&self, entry: Option<Entry>) -> Result<Arc<Listing>> {
        entry.filter(|entry| entry.is_folder()).map_or_else(|| Ok(Arc::default()), |folder| self.listing(folder.sha))
    }

    pub fn read_blob(&self, sha: Sha) -> Result<Vec<u8>> {
        let here = self.with(|repo| Ok(repo.find_blob(sha.0).ok().map(|blob| blob.content().to_vec())))?;
        // In a partial clone only git can fetch it.
        here.map_or_else(|| self.git(&["cat-file", "blob"]).sha(sha).bytes(), Ok)
    }

    /// The text of a regular file in a tree or a commit.
    pub fn read_text(&self, at: Sha, path: &str) -> Result<Option<(Entry, String)>> {
        let Some(entry) = self.entry(at, path)?.filter(|entry| entry.is_file()) else {
            return Ok(None);
        };
        Ok(String::from_utf8(self.read_blob(entry.sha)?).ok().map(|text| (entry, text)))
    }

    fn compare(&self, [from, to]: [Arc<Listing>; 2], folder: &[u8], changes: &mut Vec<Change>) -> Result<()> {
        for (name, [old, new]) in from.differences(&to) {
            let path = [folder, name].concat();
            let [old_file, new_file] = [old, new].map(|side| side.filter(|side| !side.is_folder()));
            if old_file != new_file {
                changes.push(Change { bytes: path.clone(), new: new_file });
            }
            self.compare([self.inside(old)?, self.inside(new)?], &[&path[..], b"/"].concat(), changes)?;
        }
        Ok(())
    }
}

type Edit<'a> = (&'a [u8], Option<Entry>);

impl Batch<'_> {
    /// The tree of `base`, which is stored, or an empty one, with these changes.
    pub fn tree(&mut self, base: Option<Sha>, changes: &[Change]) -> Result<Sha> {
        let base = base.map(|base| self.repo.tree(base)).transpose()?;
        if let Some((same, _)) = base.as_ref().filter(|_| changes.is_empty()) {
            return Ok(*same);
        }
        let base = base.map(|(_, listing)| listing).unwrap_or_default();
        let edits: Vec<_> = changes.iter().map(|change| (change.bytes.as_slice(), change.new)).collect();
        Ok(self.edit(&base, &edits)?.unwrap_or_else(|| self.add(ObjectType::Tree, &[])))
    }

    /// Returns `None` if nothing is left in the tree.
    fn edit(&mut self, base: &Listing, edits: &[Edit]) -> Result<Option<Sha>> {
        let mut folders: BTreeMap<&[u8], Vec<Edit>> = BTreeMap::new();
        let mut files = Vec::new();
        for &(path, entry) in edits {
            match path.iter().position(|&byte| byte == b'/') {
                Some(slash) => folders.entry(&path[..slash]).or_default().push((&path[slash + 1..], entry)),
                None => files.push((path, entry)),
            }
        }
        let old_folder = |name| base.get(name).filter(|old| old.is_folder());
        // A file may take a folder's place, or give up its own, so removals go first and new files last.
        let removed = files.iter().filter(|(name, entry)| entry.is_none() && old_folder(name).is_none());
        let mut edited: BTreeMap<_, _> = removed.copied().collect();
        for (name, edits) in folders {
            let old = old_folder(name);
            let new = self.edit(&*self.repo.inside(old)?, &edits)?;
            if old.is_some() || new.is_some() {
                edited.insert(name, new.map(Entry::folder));
            }
        }
        edited.extend(files.into_iter().filter(|(_, entry)| entry.is_some()));
        let bytes = base.edited(&edited);
        Ok((!bytes.is_empty()).then(|| self.add(ObjectType::Tree, &bytes)))
    }
}
