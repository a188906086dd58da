//! Locks on files, which the system lets go when their holder dies.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::git::Repo;

pub struct Lock(File);

impl Lock {
    fn file(path: &Path) -> Result<File> {
        fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| File::options().create(true).append(true).read(true).open(path))
            .with_context(|| format!("cannot create {}", path.display()))
    }

    pub fn wait(path: &Path) -> Result<Lock> {
        let file = Lock::file(path)?;
        file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Lock(file))
    }

    /// `None` if someone holds it.
    pub fn take(path: &Path) -> Result<Option<Lock>> {
        let file = Lock::file(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    /// Tries for a moment, so that someone who only looks at a lock is not taken for its holder.
    pub fn insist(take: impl Fn() -> Result<Option<Lock>>) -> Result<Option<Lock>> {
        for _ in 0..10 {
            if let Some(lock) = take()? {
                return Ok(Some(lock));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(None)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A child that another thread has just forked shares the file for a moment, and would keep it locked.
        self.0.unlock().ok();
    }
}

fn runner_path(repo: &Repo, run: &str) -> PathBuf {
    repo.sdd_dir().join("locks").join(format!("run-{run}"))
}

/// Becomes the run's one runner, unless it has one.
pub fn runner(repo: &Repo, run: &str) -> Result<Option<Lock>> {
    // `is_live` holds the lock for an instant, which must not pass for a runner.
    Lock::insist(|| Lock::take(&runner_path(repo, run)))
}

pub fn is_live(repo: &Repo, run: &str) -> bool {
    File::open(runner_path(repo, run)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
