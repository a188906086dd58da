//! Tests and tools leave read-only folders and unreadable files behind, as Go's module cache does.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Tries `work` once more if it fails, with all in this folder of ours open to its owner.
pub fn insist<T, E>(folder: &Path, work: impl Fn() -> Result<T, E>) -> Result<T, E> {
    work().or_else(|_| {
        open_up(folder);
        work()
    })
}

/// A file gets no right to be run, which git would take for a change.
fn open_up(path: &Path) {
    let Some(metadata) = path.symlink_metadata().ok().filter(|metadata| !metadata.is_symlink()) else { return };
    let (mode, wanted) = (metadata.permissions().mode(), if metadata.is_dir() { 0o700 } else { 0o400 });
    if mode & wanted != wanted {
        fs::set_permissions(path, Permissions::from_mode(mode | wanted)).ok();
    }
    fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| open_up(&entry.path()));
}
