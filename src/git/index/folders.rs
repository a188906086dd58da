//! The index's cache tree, by which git knows each folder's id without hashing its entries.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use git2::Oid;

use super::ID_BYTES;
use crate::git::{Repo, Sha};

#[derive(Default)]
pub(super) struct Folder {
    /// How many entries are under it, and its tree. Staging a file forgets both in each folder above.
    known: Option<(usize, Sha)>,
    inside: BTreeMap<Vec<u8>, Folder>,
}

impl Folder {
    /// Takes one folder and its name from the front of `bytes`, and if `deep`, all inside it.
    pub fn parse(bytes: &mut &[u8], deep: bool) -> Option<(Vec<u8>, Folder)> {
        let mut until = |end: u8| {
            let field = bytes.split_off(..=bytes.iter().position(|&byte| byte == end)?)?;
            field.split_last().map(|(_, field)| field)
        };
        let number = |field| str::from_utf8(field).ok()?.parse::<isize>().ok();
        let (name, entries, folders) = (until(0)?, number(until(b' ')?)?, number(until(b'\n')?)?);
        let known = match usize::try_from(entries) {
            Ok(entries) => Some((entries, Sha(Oid::from_bytes(bytes.split_off(..ID_BYTES)?).ok()?))),
            Err(_) => None,
        };
        let inside = (0..folders).take_while(|_| deep).map(|_| Folder::parse(bytes, deep)).collect::<Option<_>>()?;
        Some((name.into(), Folder { known, inside }))
    }

    pub fn encode(&self, name: &[u8], bytes: &mut Vec<u8>) {
        bytes.extend(name);
        let entries = self.known.map_or(-1, |(entries, _)| entries.cast_signed());
        writeln!(bytes, "\0{entries} {}", self.inside.len()).expect("memory takes any write");
        bytes.extend(self.known.iter().flat_map(|(_, tree)| tree.0.as_bytes()));
        self.inside.iter().for_each(|(name, folder)| folder.encode(name, bytes));
    }

    pub fn tree(&self) -> Option<Sha> {
        self.known.map(|(_, tree)| tree)
    }

    pub fn entries(&self) -> usize {
        self.known.map_or(0, |(entries, _)| entries)
    }

    /// The cache for an index that holds `tree`. Only the trees that differ are read.
    pub fn moved_to(mut self, repo: &Repo, tree: Sha) -> Result<Folder> {
        if self.tree() == Some(tree) {
            return Ok(self);
        }
        let (mut entries, mut inside) = (0, BTreeMap::new());
        for item in repo.listing(tree)?.items() {
            if item.is_folder() {
                let old = self.inside.remove(item.name).unwrap_or_default();
                let new = old.moved_to(repo, item.entry().sha)?;
                entries += new.entries();
                inside.insert(item.name.into(), new);
            } else {
                entries += 1;
            }
        }
        Ok(Folder { known: Some((entries, tree)), inside })
    }
}
