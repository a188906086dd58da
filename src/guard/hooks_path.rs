//! Defends the user's `core.hooksPath`. All worktrees share the repository's configuration, and an agent's or a test's
//! `npm install` runs husky, which sets it to a folder that exists in that worktree alone. The user's hooks would stop.

use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use crate::git::Repo;

const KEY: &str = "core.hooksPath";

/// The last value that was the user's.
pub struct HooksPath(Mutex<Option<String>>);

impl HooksPath {
    pub fn read(repo: &Repo) -> Result<HooksPath> {
        Ok(HooksPath(repo.local_config(KEY)?.into()))
    }

    /// Takes back a new value that names a folder of one of the worktrees in `pool`, and none of the user's.
    /// Any other may be the user's own change, and stands.
    pub fn defend(&self, repo: &Repo, pool: &Path) -> Result<()> {
        let mut theirs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = repo.local_config(KEY)?;
        let is_a_tasks = |path: &String| {
            let (pool, folder) = (pool.canonicalize().unwrap_or_else(|_| pool.into()), repo.root().join(path));
            let mut worktrees = fs::read_dir(&pool).into_iter().flatten().flatten();
            folder.starts_with(&pool) || (!folder.exists() && worktrees.any(|it| it.path().join(path).exists()))
        };
        if now != *theirs && now.as_ref().is_some_and(is_a_tasks) {
            return repo.set_local_config(KEY, theirs.as_deref());
        }
        // An installer may have yet to make its folder.
        if now.as_ref().is_none_or(|path| repo.root().join(path).exists()) {
            *theirs = now;
        }
        Ok(())
    }
}
