//! Whether the hooks would run, and so refuse a stray commit.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::install::{SETTINGS, folder, is_executable, is_installed};
use crate::git::{Repo, Worktree};
use crate::runner::pool;
use crate::runner::slot::Slot;

pub enum Health {
    Absent,
    Working,
    /// Git's configuration has the entry, but the hooks or the program that they call are gone.
    Stale,
    /// In a task's worktree, git takes its hooks from this other folder.
    Overridden(PathBuf),
}

pub fn of(repo: &Arc<Repo>) -> Result<Health> {
    if !is_installed(repo)? {
        return Ok(Health::Absent);
    }
    let ours = folder(repo);
    let shim = fs::read_to_string(ours.join("reference-transaction")).unwrap_or_default();
    let program = shim.lines().find_map(|line| shlex::Shlex::new(line.trim_start().strip_prefix("exec ")?).next());
    if !(program.is_some_and(|program| is_executable(Path::new(&program))) && repo.common_dir().join(SETTINGS).exists())
    {
        return Ok(Health::Stale);
    }
    let worktree = pool::numbers(repo).into_iter().find_map(|number| Worktree::find(repo, &Slot::name_of(number)));
    let used = worktree.map(|worktree| Repo::open(&worktree.path)?.users_hooks()).transpose()?;
    Ok(used.filter(|used| *used != ours).map_or(Health::Working, Health::Overridden))
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Health::Absent => write!(f, "not installed; `git sdd run` installs them"),
            Health::Working => write!(f, "installed, for task worktrees only"),
            Health::Stale => write!(f, "out of date; `git sdd hooks install` or the next run writes them again"),
            Health::Overridden(other) => write!(
                f,
                "overridden by core.hooksPath = {}; if that is in .git/config, `git sdd hooks uninstall` and then \
                 `git sdd hooks install` puts them after it",
                other.display()
            ),
        }
    }
}
