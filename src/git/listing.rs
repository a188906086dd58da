//! One tree object, in git's own bytes.
//!
//! libgit2 keeps no tree over 4 KB, and takes it apart anew at each use. A folder may have thousands of entries, and a
//! task reads the same few trees a dozen times.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::CStr;
use std::sync::{Arc, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use git2::{ObjectType, Oid};

use super::{Entry, Repo, Sha};

/// Bytes of the latest trees.
const REMEMBERED: usize = 4 << 20;
/// The bits of a mode that tell a file from a folder, a symlink or a submodule.
const KIND: i32 = 0o170_000;

#[derive(Clone)]
pub(super) struct Listing {
    pub sha: Sha,
    bytes: Arc<[u8]>,
}

/// An octal mode, a space, the name, a zero and the id.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub bytes: &'a [u8],
    mode: &'a [u8],
    pub name: &'a [u8],
    id: &'a [u8],
}

#[derive(Default)]
pub(super) struct Recent {
    trees: HashMap<Sha, Listing>,
    order: VecDeque<Sha>,
    bytes: usize,
}

impl Repo {
    /// A tree, or a commit's.
    pub(super) fn listing(&self, sha: Sha) -> Result<Listing> {
        if let Some(known) = self.recent().trees.get(&sha) {
            return Ok(known.clone());
        }
        let (tree, bytes) = self.with(|repo| {
            let objects = repo.odb()?;
            let object = objects.read(sha.0).with_context(|| format!("cannot read the tree of {sha}"))?;
            Ok(match object.kind() {
                ObjectType::Tree => (sha, Some(Arc::from(object.data()))),
                _ => (Sha(repo.find_commit(sha.0)?.tree_id()), None),
            })
        })?;
        let Some(bytes) = bytes else { return self.listing(tree) };
        let listing = Listing { sha, bytes }.checked().with_context(|| format!("the tree {sha} is damaged"))?;
        self.recent().add(listing.clone());
        Ok(listing)
    }

    /// For a tree that is stored.
    pub(super) fn remember(&self, sha: Sha, bytes: &[u8]) {
        self.recent().add(Listing { sha, bytes: bytes.into() });
    }

    fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recent {
    fn add(&mut self, tree: Listing) {
        let (sha, bytes) = (tree.sha, tree.bytes.len());
        if self.trees.insert(sha, tree).is_none() {
            self.order.push_back(sha);
            self.bytes += bytes;
        }
        while self.bytes > REMEMBERED
            && let Some(oldest) = self.order.pop_front()
        {
            self.bytes -= self.trees.remove(&oldest).map_or(0, |tree| tree.bytes.len());
        }
    }
}

impl Listing {
    /// Refuses a name that is there twice, which could hide a change. Puts in order what an old tool did not.
    fn checked(&self) -> Option<Listing> {
        let mut items: Vec<_> = self.items().collect();
        items.sort_by(|one, other| order(one.place(), other.place()));
        let names: HashSet<_> = items.iter().map(|item| item.name).collect();
        let bytes = items.iter().map(|item| item.bytes).collect::<Vec<_>>().concat();
        (names.len() == items.len() && bytes.len() == self.bytes.len())
            .then(|| Listing { sha: self.sha, bytes: bytes.into() })
    }

    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        let (mut rest, id_bytes) = (&self.bytes[..], self.sha.0.as_bytes().len());
        std::iter::from_fn(move || {
            let text = CStr::from_bytes_until_nul(rest).ok()?.to_bytes();
            let space = text.iter().position(|&byte| byte == b' ')?;
            let bytes = rest.split_off(..text.len() + 1 + id_bytes)?;
            Some(Item { bytes, mode: &text[..space], name: &text[space + 1..], id: &bytes[text.len() + 1..] })
        })
    }

    pub fn get(&self, name: &[u8]) -> Option<Entry> {
        self.items().find(|item| item.name == name).map(Item::entry)
    }
}

impl<'a> Item<'a> {
    fn mode(self) -> i32 {
        self.mode.iter().fold(0, |mode, digit| mode << 3 | i32::from(digit & 7))
    }

    pub fn is_folder(self) -> bool {
        self.mode() & KIND == 0o040_000
    }

    /// What [`order`] goes by.
    pub fn place(self) -> (&'a [u8], bool) {
        (self.name, self.is_folder())
    }

    /// As in git, a file's mode says only whether it may be run, and any other says only its kind.
    pub fn entry(self) -> Entry {
        let mode = match self.mode() & KIND {
            0o100_000 if self.mode() & 0o100 != 0 => 0o100_755,
            0o100_000 => 0o100_644,
            kind => kind,
        };
        Entry { sha: Sha(Oid::from_bytes(self.id).expect("it has the length of an id")), mode }
    }
}

/// Git sorts a folder as if its name ended with a slash.
pub(super) fn order(one: (&[u8], bool), other: (&[u8], bool)) -> Ordering {
    let common = one.0.len().min(other.0.len());
    let next = |(name, is_folder): (&[u8], bool)| name.get(common).copied().or(is_folder.then_some(b'/'));
    one.0[..common].cmp(&other.0[..common]).then_with(|| next(one).cmp(&next(other)))
}
