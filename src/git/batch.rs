//! New objects, stored together.
//!
//! libgit2 waits for the disk twice for each object, and a landing makes a dozen. Here they are all written before the
//! first is synced, so that one commit of the file system's journal serves them all.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{ObjectFormat, ObjectType, Oid};
use sha1::Digest;
use tempfile::NamedTempFile;

use super::deflate::deflate;
use super::{Repo, Sha};

/// How many files are open at once.
const AT_ONCE: usize = 32;
/// What fits in one block of a disk takes no less room for being compressed.
const BLOCK: usize = 4000;

/// Objects that nothing can read until they are stored.
pub struct Batch<'a> {
    pub repo: &'a Repo,
    objects: Vec<Object>,
}

struct Object {
    sha: Sha,
    kind: ObjectType,
    /// With the header.
    bytes: Vec<u8>,
    header: usize,
}

impl Repo {
    /// A batch that is never stored only tells what the objects' ids would be.
    pub fn batch(&self) -> Batch<'_> {
        Batch { repo: self, objects: Vec::new() }
    }

    /// Stores all that `make` adds to a batch.
    pub fn store<T>(&self, make: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        let mut batch = self.batch();
        let made = make(&mut batch)?;
        batch.store().map(|()| made)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Sha> {
        self.store(|batch| Ok(batch.blob(bytes)))
    }
}

impl Batch<'_> {
    pub fn blob(&mut self, bytes: &[u8]) -> Sha {
        self.add(ObjectType::Blob, bytes)
    }

    pub(super) fn add(&mut self, kind: ObjectType, body: &[u8]) -> Sha {
        let bytes = [format!("{kind} {}\0", body.len()).as_bytes(), body].concat();
        let oid = match self.repo.format {
            // Several times as fast as libgit2's, which also looks for collisions in what strangers send.
            ObjectFormat::Sha1 => Oid::from_bytes(&sha1::Sha1::digest(&bytes)),
            format => Oid::hash_object_ext(kind, body, format),
        };
        let sha = Sha(oid.expect("hashing in memory cannot fail"));
        self.objects.push(Object { sha, kind, header: bytes.len() - body.len(), bytes });
        sha
    }

    pub(super) fn holds(&self, sha: Sha) -> bool {
        self.objects.iter().any(|object| object.sha == sha)
    }

    /// As in git, a file gets its name only once it is on the disk, and its folder is left to the sync of the next ref.
    pub(super) fn store(&mut self) -> Result<()> {
        let folder = self.repo.common_dir.join("objects");
        let store = |objects: &[Object]| {
            let files = objects.iter().map(|object| object.write(&folder)).collect::<io::Result<Vec<_>>>()?;
            files.iter().try_for_each(|(file, _)| rustix::fs::fsync(file.as_file()))?;
            files.into_iter().try_for_each(|(file, path)| file.persist(path).map(drop).map_err(io::Error::from))
        };
        // The user's `git gc` removes empty folders, and with `--prune=now` temporary files, however new they are.
        let insist = |objects| {
            let is_final = |stored: &io::Result<()>| !stored.as_ref().is_err_and(|it| it.kind() == ErrorKind::NotFound);
            (0..4).map(|_| store(objects)).find(is_final).unwrap_or_else(|| store(objects))
        };
        let objects = std::mem::take(&mut self.objects);
        let stored = objects.chunks(AT_ONCE).try_for_each(insist);
        stored.with_context(|| format!("cannot write an object in {}", folder.display()))?;
        for tree in objects.iter().filter(|object| object.kind == ObjectType::Tree) {
            self.repo.remember(tree.sha, &tree.bytes[tree.header..]);
        }
        Ok(())
    }
}

impl Object {
    /// Returns its temporary file, under a name that `git gc` knows to clear, and the path that it is to have.
    fn write(&self, objects: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
        let hex = self.sha.to_string();
        let folder = objects.join(&hex[..2]);
        let create = || {
            tempfile::Builder::new().prefix("tmp_obj_").permissions(Permissions::from_mode(0o444)).tempfile_in(&folder)
        };
        let mut file = create().or_else(|_| fs::create_dir_all(&folder).and_then(|()| create()))?;
        // A tree is mostly ids, which do not compress.
        file.write_all(&deflate(&self.bytes, self.kind != ObjectType::Tree && self.bytes.len() >= BLOCK)?)?;
        Ok((file, folder.join(&hex[2..])))
    }
}
