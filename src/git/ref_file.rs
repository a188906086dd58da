//! Writing a ref as git does: the value goes into `NAME.lock`, which then takes the file's place.
//!
//! libgit2 would read all of `packed-refs` for each write, and a repository may have a ref for each of its pull requests.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use tempfile::TempPath;

use super::Sha;

/// A ref's lock is held for milliseconds. One on a ref of ours that is this old was left by a killed process.
const STALE: Duration = Duration::from_secs(2);

/// The right to move a ref.
pub(super) struct RefLock {
    path: PathBuf,
    file: File,
    lock: TempPath,
}

impl RefLock {
    pub fn take(path: &Path) -> io::Result<RefLock> {
        let lock = path.with_added_extension("lock");
        let (began, mut mishaps) = (Instant::now(), 0..5);
        loop {
            match File::create_new(&lock) {
                Ok(file) => return Ok(RefLock { path: path.into(), file, lock: TempPath::try_from_path(lock)? }),
                Err(error) if error.kind() == ErrorKind::AlreadyExists && began.elapsed() < STALE * 3 => {
                    clear_stale_lock(path);
                    std::thread::sleep(Duration::from_millis(5));
                }
                // The user's `git gc` removes empty folders, even one that has just been made.
                Err(error) if error.kind() == ErrorKind::NotFound && mishaps.next().is_some() => {
                    _ = fs::create_dir_all(folder_of(path));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// On return the value is on the disk.
    pub fn write(mut self, sha: Sha) -> io::Result<()> {
        self.file.write_all(format!("{sha}\n").as_bytes())?;
        rustix::fs::fsync(&self.file)?;
        let folder = File::open(folder_of(&self.path))?;
        self.lock.persist(&self.path)?;
        Ok(rustix::fs::fsync(folder)?)
    }

    /// For an index, which git does not sync either.
    pub fn replace(mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        Ok(self.lock.persist(&self.path)?)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn clear_stale_lock(path: &Path) {
    let lock = path.with_added_extension("lock");
    // After a power cut the clock may come up behind the lock's time.
    let age = |at: SystemTime| at.elapsed().unwrap_or_else(|ahead| ahead.duration());
    if fs::metadata(&lock).and_then(|lock| lock.modified()).is_ok_and(|at| age(at) > STALE) {
        fs::remove_file(&lock).ok();
    }
}
