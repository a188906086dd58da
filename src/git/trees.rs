//! Comparing and editing trees. Both skip what is untouched, so their cost follows the change and not the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use git2::{FileMode, ObjectType, Oid, Repository, Tree};

use super::command::lossy;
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
            self.with(|repo| compare(repo, Some(&tree(repo, from)?), Some(&tree(repo, to)?), &[], &mut changes))?;
        }
        Ok(changes)
    }

    /// The tree of `base`, or an empty one, with these changes.
    pub fn edit_tree(&self, base: Option<Sha>, changes: &[Change]) -> Result<Sha> {
        self.store(|batch| batch.tree(base, changes))
    }

    /// What a tree or a commit has at `path`, unless that is nothing or a folder.
    pub fn entry(&self, at: Sha, path: &str) -> Result<Option<Entry>> {
        self.with(|repo| {
            let found = tree(repo, at)?.get_path(Path::new(path)).ok();
            let found = found.filter(|entry| entry.kind() != Some(ObjectType::Tree));
            Ok(found.map(|entry| Entry { sha: Sha(entry.id()), mode: entry.filemode() }))
        })
    }

    pub(super) fn has_folder(&self, at: Sha, path: &[u8]) -> bool {
        let kind = |repo: &Repository| Ok(tree(repo, at)?.get_path(Path::new(OsStr::from_bytes(path)))?.kind());
        self.with(kind).is_ok_and(|kind| kind == Some(ObjectType::Tree))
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
}

pub(super) fn tree(repo: &Repository, sha: Sha) -> Result<Tree<'_>> {
    Ok(repo.find_object(sha.0, None)?.peel_to_tree()?)
}

fn compare(
    repo: &Repository,
    old: Option<&Tree>,
    new: Option<&Tree>,
    folder: &[u8],
    changes: &mut Vec<Change>,
) -> Result<()> {
    let mut sides: BTreeMap<Vec<u8>, [Option<(Oid, i32)>; 2]> = BTreeMap::new();
    let describe = |entry: &git2::TreeEntry| (entry.id(), entry.filemode());
    for (side, (this, other)) in [(old, new), (new, old)].into_iter().enumerate() {
        for (position, entry) in this.into_iter().flatten().enumerate() {
            let same =
                |twin: git2::TreeEntry| twin.name_bytes() == entry.name_bytes() && describe(&twin) == describe(&entry);
            let unchanged = |other: &Tree| {
                other.get(position).is_some_and(same) || other.get_name_bytes(entry.name_bytes()).is_some_and(same)
            };
            if !other.is_some_and(unchanged) {
                sides.entry(entry.name_bytes().into()).or_default()[side] = Some(describe(&entry));
            }
        }
    }
    for (name, [old, new]) in sides {
        let path = [folder, &name].concat();
        let is_folder = |&(_, mode): &(Oid, i32)| mode == i32::from(FileMode::Tree);
        let [old_file, new_file] = [old, new].map(|side| side.filter(|side| !is_folder(side)));
        if old_file != new_file {
            changes
                .push(Change { bytes: path.clone(), new: new_file.map(|(oid, mode)| Entry { sha: Sha(oid), mode }) });
        }
        let [old, new] = [old, new].map(|side| side.filter(is_folder).map(|(oid, _)| repo.find_tree(oid)).transpose());
        let (old, new) = (old?, new?);
        if old.is_some() || new.is_some() {
            compare(repo, old.as_ref(), new.as_ref(), &[&path[..], b"/"].concat(), changes)?;
        }
    }
    Ok(())
}

type Edit<'a> = (&'a [u8], Option<Entry>);

impl Batch<'_> {
    /// The tree of `base`, which is stored, or an empty one, with these changes.
    pub fn tree(&mut self, base: Option<Sha>, changes: &[Change]) -> Result<Sha> {
        self.repo.with(|repo| {
            let base = base.map(|base| tree(repo, base)).transpose()?;
            if let Some(base) = base.as_ref().filter(|_| changes.is_empty()) {
                return Ok(Sha(base.id()));
            }
            let edits: Vec<_> = changes.iter().map(|change| (change.bytes.as_slice(), change.new)).collect();
            Ok(self.edit(repo, base.as_ref(), &edits)?.unwrap_or_else(|| self.add(ObjectType::Tree, &[])))
        })
    }

    /// Returns `None` if nothing is left in the tree.
    fn edit(&mut self, repo: &Repository, base: Option<&Tree>, edits: &[Edit]) -> Result<Option<Sha>> {
        let mut folders: BTreeMap<&[u8], Vec<Edit>> = BTreeMap::new();
        let mut files = Vec::new();
        for &(path, entry) in edits {
            match path.iter().position(|&byte| byte == b'/') {
                Some(slash) => folders.entry(&path[..slash]).or_default().push((&path[slash + 1..], entry)),
                None => files.push((path, entry)),
            }
        }
        let old_folder = |name| base?.get_name_bytes(name).filter(|entry| entry.kind() == Some(ObjectType::Tree));
        // A file may take a folder's place, or give up its own, so removals go first and new files last.
        let removed = files.iter().filter(|(name, entry)| entry.is_none() && old_folder(name).is_none());
        let mut edited: BTreeMap<_, _> = removed.copied().collect();
        for (name, edits) in folders {
            let old = old_folder(name).map(|entry| repo.find_tree(entry.id())).transpose()?;
            let new = self.edit(repo, old.as_ref(), &edits)?;
            if old.is_some() || new.is_some() {
                edited.insert(name, new.map(|sha| Entry { sha, mode: FileMode::Tree.into() }));
            }
        }
        edited.extend(files.into_iter().filter(|(_, entry)| entry.is_some()));
        let old: Vec<_> = base.into_iter().flatten().filter(|old| !edited.contains_key(old.name_bytes())).collect();
        let old = old.iter().map(|old| (old.name_bytes(), Entry { sha: Sha(old.id()), mode: old.filemode_raw() }));
        let entries: Vec<_> = old.chain(edited.into_iter().filter_map(|(name, entry)| Some((name, entry?)))).collect();
        Ok((!entries.is_empty()).then(|| self.add(ObjectType::Tree, &encode(entries))))
    }
}

/// Git sorts a folder as if its name ended with a slash.
fn encode(mut entries: Vec<(&[u8], Entry)>) -> Vec<u8> {
    fn order<'a>(&(name, entry): &(&'a [u8], Entry)) -> impl Iterator<Item = &'a u8> + use<'a> {
        name.iter().chain((entry.mode == i32::from(FileMode::Tree)).then_some(&b'/'))
    }
    entries.sort_by(|one, other| order(one).cmp(order(other)));
    let mut bytes = Vec::new();
    for (name, Entry { sha, mode }) in entries {
        bytes.extend(format!("{mode:o} ").bytes());
        [name, b"\0", sha.0.as_bytes()].into_iter().for_each(|part| bytes.extend_from_slice(part));
    }
    bytes
}
