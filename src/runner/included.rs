//! The ignored files that `.worktreeinclude` names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::site::Site;

const INCLUDE_LIST: &str = ".worktreeinclude";

/// Copies in those of the user's checkout. Returns whether there were any to copy.
/// `again`, it is only those that are gone: one that a task stops ignoring is taken out as a stray.
pub(super) fn include(site: &Site, worktree: &Path, again: bool) -> Result<bool> {
    let root = site.repo().root();
    let list = root.join(INCLUDE_LIST);
    if site.included.get().is_none() {
        let files: Vec<PathBuf> = if list.is_file() { site.repo().ignored_files_in(&list)? } else { Vec::new() };
        site.included.get_or_init(|| files);
    }
    let is_at = |folder: &Path, file: &Path| folder.join(file).symlink_metadata().is_ok();
    let files = site.included.get().into_iter().flatten();
    let files: Vec<_> = files.filter(|file| !again || (!is_at(worktree, file) && is_at(root, file))).collect();
    for file in &files {
        let (from, to) = (root.join(file), worktree.join(file));
        copy(root, &from, &to).with_context(|| format!("cannot copy {} into a worktree", from.display()))?;
    }
    Ok(!files.is_empty())
}

fn copy(root: &Path, from: &Path, to: &Path) -> std::io::Result<()> {
    let source = from.symlink_metadata()?;
    // The copy gets its source's time, so a file that either side has changed is copied again.
    if source.is_dir()
        || to.symlink_metadata().is_ok_and(|copy| copy.is_file() && copy.modified().ok() == source.modified().ok())
    {
        return Ok(());
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::remove_file(to).ok();
    if source.is_symlink() {
        // A relative link that leaves the checkout would lead nowhere from a worktree.
        let (link, folder) = (fs::read_link(from)?, from.parent().unwrap_or(root));
        let target = folder.join(&link);
        let leaves =
            target.parent().and_then(|above| above.canonicalize().ok()).is_some_and(|it| !it.starts_with(root));
        return std::os::unix::fs::symlink(if leaves { target } else { link }, to);
    }
    reflink_copy::reflink_or_copy(from, to)?;
    fs::File::open(to)?.set_modified(source.modified()?)
}
