//! Marks in an index that hide a file's changes from `git status`, and so from a snapshot.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use git2::ObjectFormat;

use super::Worktree;
use super::command::{fields, lossy};

impl Worktree {
    /// The marked entries, each as `git ls-files -v` lists it.
    fn marked(&self) -> Result<Vec<Vec<u8>>> {
        let id_bytes = if self.repo.format == ObjectFormat::Sha1 { 20 } else { 32 };
        if fs::read(self.git_dir.join("index")).ok().is_none_or(|index| is_plain(&index, id_bytes) == Some(true)) {
            return Ok(Vec::new());
        }
        let listed = self.git(&["ls-files", "-v", "-z"]).bytes()?;
        Ok(fields(&listed).filter(|entry| entry[0] == b'S' || entry[0].is_ascii_lowercase()).map(Vec::from).collect())
    }

    pub fn hidden(&self) -> Result<Vec<String>> {
        Ok(self.marked()?.iter().map(|entry| lossy(&entry[2..])).collect())
    }

    /// Clears `assume-unchanged` and `skip-worktree`, which would otherwise outlast the task that set them.
    pub fn unhide(&self, stays: impl Fn(&str) -> bool) -> Result<()> {
        let mut entries = self.marked()?;
        entries.retain(|entry| !stays(&lossy(&entry[2..])));
        let marked = |has_mark: fn(&u8) -> bool| -> Vec<_> {
            entries.iter().filter(|entry| has_mark(&entry[0])).map(|entry| &entry[2..]).collect()
        };
        let (assumed, skipped) = (marked(u8::is_ascii_lowercase), marked(|tag| tag.eq_ignore_ascii_case(&b'S')));
        if !skipped.is_empty() {
            self.drop_own_settings()?;
        }
        // What a sparse checkout left out, nobody has deleted.
        let is_absent = |path: &&[u8]| self.path.join(OsStr::from_bytes(path)).symlink_metadata().is_err();
        let absent = skipped.iter().copied().filter(is_absent).collect();
        let steps = [
            (["update-index", "--no-assume-unchanged"], assumed),
            (["update-index", "--no-skip-worktree"], skipped),
            (["checkout-index", "--index"], absent),
        ];
        for (args, paths) in steps.into_iter().filter(|(_, paths)| !paths.is_empty()) {
            self.git(&args).arg("-z").arg("--stdin").input(paths.join(&0)).run()?;
        }
        Ok(())
    }
}

/// Whether an index in the usual form has no marks, which spares a process after each call. See gitformat-index(5).
pub(super) fn is_plain(index: &[u8], id_bytes: usize) -> Option<bool> {
    const STAT_BYTES: usize = 40;
    const ASSUMED: u16 = 0x8000;
    const LONG_NAME: u16 = 0xfff;
    // Version 2 has no room for `skip-worktree`.
    let (count, mut rest) = index.strip_prefix(b"DIRC\0\0\0\x02")?.split_first_chunk()?;
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + id_bytes..)?.first_chunk()?);
        if flags & ASSUMED != 0 || flags & LONG_NAME == LONG_NAME {
            return Some(false);
        }
        // A name ends with one to eight zeros.
        rest = rest.get((STAT_BYTES + id_bytes + 2 + usize::from(flags & LONG_NAME) + 1).next_multiple_of(8)..)?;
    }
    // The entries of a split index are in another file.
    Some(!rest.starts_with(b"link"))
}
