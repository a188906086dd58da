//! Comparing and editing trees. Both skip what is untouched, so their cost follows the change and not the repository.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use git2::{FileMode, ObjectType};

use super::command::lossy;
use super::listing::{Item, Listing, order};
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
    fn is_folder(self) -> bool {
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
            self.compare([Some(self.listing(from)?), Some(self.listing(to)?)], &[], &mut changes)?;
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
        path.split(|&byte| byte == b'/').try_fold(Some(Entry::folder(at)), |above, name| {
            Ok(self.inside(above)?.and_then(|folder| folder.get(name)))
        })
    }

    /// The entry's tree, if it is a folder.
    pub(super) fn inside(&self, entry: Option<Entry>) -> Result<Option<Listing>> {
        entry.filter(|entry| entry.is_folder()).map(|folder| self.listing(folder.sha)).transpose()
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

    fn compare(&self, trees: [Option<Listing>; 2], folder: &[u8], changes: &mut Vec<Change>) -> Result<()> {
        let [mut old, mut new] = trees.each_ref().map(|tree| tree.iter().flat_map(Listing::items).peekable());
        // A file and a folder of one name are not next to each other in git's order.
        let mut sides: BTreeMap<&[u8], [Option<Entry>; 2]> = BTreeMap::new();
        loop {
            let is_new = match (old.peek(), new.peek()) {
                (Some(one), Some(other)) if one.bytes == other.bytes => {
                    _ = (old.next(), new.next());
                    continue;
                }
                (Some(one), Some(other)) => order(one.place(), other.place()).is_gt(),
                (one, _) => one.is_none(),
            };
            let Some(item) = (if is_new { new.next() } else { old.next() }) else { break };
            sides.entry(item.name).or_default()[usize::from(is_new)] = Some(item.entry());
        }
        for (name, [old, new]) in sides.into_iter().filter(|(_, [old, new])| old != new) {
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
        let base = base.map(|base| self.repo.listing(base)).transpose()?;
        if let Some(base) = base.as_ref().filter(|_| changes.is_empty()) {
            return Ok(base.sha);
        }
        let edits: Vec<_> = changes.iter().map(|change| (change.bytes.as_slice(), change.new)).collect();
        Ok(self.edit(base.as_ref(), &edits)?.unwrap_or_else(|| self.add(ObjectType::Tree, &[])))
    }

    /// Returns `None` if nothing is left in the tree.
    fn edit(&mut self, base: Option<&Listing>, edits: &[Edit]) -> Result<Option<Sha>> {
        let mut folders: BTreeMap<&[u8], Vec<Edit>> = BTreeMap::new();
        let mut files = Vec::new();
        for &(path, entry) in edits {
            match path.iter().position(|&byte| byte == b'/') {
                Some(slash) => folders.entry(&path[..slash]).or_default().push((&path[slash + 1..], entry)),
                None => files.push((path, entry)),
            }
        }
        let old_items = || base.into_iter().flat_map(Listing::items);
        let old_folders: BTreeMap<_, _> = old_items().filter(|it| it.is_folder()).map(|it| (it.name, it)).collect();
        // A file may take a folder's place, or give up its own, so removals go first and new files last.
        let removed = files.iter().filter(|(name, entry)| entry.is_none() && !old_folders.contains_key(name));
        let mut edited: BTreeMap<_, _> = removed.copied().collect();
        for (name, edits) in folders {
            let old = self.repo.inside(old_folders.get(name).map(|item| item.entry()))?;
            let new = self.edit(old.as_ref(), &edits)?;
            if old.is_some() || new.is_some() {
                edited.insert(name, new.map(Entry::folder));
            }
        }
        edited.extend(files.into_iter().filter(|(_, entry)| entry.is_some()));
        let new = edited.iter().filter_map(|(&name, entry)| Some((name, (*entry)?))).collect();
        let bytes = encode(old_items().filter(|old| !edited.contains_key(old.name)), new);
        Ok((!bytes.is_empty()).then(|| self.add(ObjectType::Tree, &bytes)))
    }
}

/// A tree of these items, which are in order, and these entries.
fn encode<'a>(old: impl Iterator<Item = Item<'a>>, mut new: Vec<(&[u8], Entry)>) -> Vec<u8> {
    new.sort_by(|(one, its), (other, theirs)| order((one, its.is_folder()), (other, theirs.is_folder())));
    let (mut old, mut bytes) = (old.peekable(), Vec::new());
    for (name, entry) in new {
        while let Some(item) = old.next_if(|old| order(old.place(), (name, entry.is_folder())).is_lt()) {
            bytes.extend(item.bytes);
        }
        bytes.extend([format!("{:o} ", entry.mode).as_bytes(), name, b"\0", entry.sha.0.as_bytes()].concat());
    }
    old.for_each(|item| bytes.extend(item.bytes));
    bytes
}
