//! The trees that were last read or written.
//!
//! libgit2 keeps no tree over 4 KB, and takes it apart anew at each use. A task reads the same few a dozen times.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use git2::ObjectType;

use super::listing::Listing;
use super::{Repo, Sha};

/// In bytes.
const REMEMBERED: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Recent {
    trees: HashMap<Sha, Arc<Listing>>,
    order: VecDeque<Sha>,
    bytes: usize,
}

impl Repo {
    /// A tree, or a commit's.
    pub(super) fn listing(&self, sha: Sha) -> Result<Arc<Listing>> {
        self.tree(sha).map(|(_, listing)| listing)
    }

    /// The same, after its id.
    pub(super) fn tree(&self, sha: Sha) -> Result<(Sha, Arc<Listing>)> {
        if let Some(known) = self.recent().trees.get(&sha) {
            return Ok((sha, known.clone()));
        }
        let (tree, bytes) = self.with(|repo| {
            let objects = repo.odb()?;
            let object = objects.read(sha.0).with_context(|| format!("cannot read the tree of {sha}"))?;
            Ok(match object.kind() {
                ObjectType::Tree => (sha, Some(object.data().to_vec())),
                _ => (Sha(repo.find_commit(sha.0)?.tree_id()), None),
            })
        })?;
        let Some(bytes) = bytes else { return self.tree(tree) };
        let listing = Listing::parse(bytes, sha.0.as_bytes().len());
        let listing = Arc::new(listing.with_context(|| format!("the tree {sha} is damaged"))?);
        self.recent().add(sha, listing.clone());
        Ok((sha, listing))
    }

    /// For a tree that we have made and stored.
    pub(super) fn remember(&self, sha: Sha, bytes: &[u8]) {
        if let Some(listing) = Listing::split(bytes.into(), sha.0.as_bytes().len()) {
            self.recent().add(sha, listing.into());
        }
    }

    fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recent {
    fn add(&mut self, sha: Sha, tree: Arc<Listing>) {
        let bytes = tree.size();
        if self.trees.insert(sha, tree).is_none() {
            self.order.push_back(sha);
            self.bytes += bytes;
        }
        while self.bytes > REMEMBERED
            && let Some(oldest) = self.order.pop_front()
        {
            self.bytes -= self.trees.remove(&oldest).map_or(0, |tree| tree.size());
        }
    }
}
