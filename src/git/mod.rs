//! The only code that calls git2 or git.
//!
//! git2 reads objects and refs, and `batch` and `ref_file` write them. The git program does all that makes an entry of an index or
//! touches a working tree, file contents in a merge, signing or the network, since git2 ignores hooks, filters and
//! merge drivers.

mod batch;
mod checkout;
mod command;
mod commits;
mod config_file;
mod create;
mod deflate;
mod deliver;
mod index;
mod listing;
mod merges;
mod notes;
mod permissions;
mod recent;
mod ref_file;
mod refs;
mod remote;
mod sha;
mod stash;
mod submodule;
mod survey;
#[cfg(test)]
mod tests;
mod tracker;
mod trees;
mod update;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, OnceLock, PoisonError};

use anyhow::{Context, Result};
pub use batch::Batch;
pub use command::REDIRECTIONS;
pub use commits::Commit;
pub use create::{create, seal};
pub use merges::{Merge, common_lines};
pub use notes::NOTES;
pub use permissions::insist;
pub use remote::{RefMove, is_branch_name};
pub use sha::Sha;
pub use submodule::Submodule;
pub use survey::Survey;
pub use trees::{Change, Entry};
pub use worktree::{SLOT_PREFIX, Worktree};

use crate::error::bad_input;

/// A repository, as seen from one of its checkouts. Threads can share it.
pub struct Repo {
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    format: git2::ObjectFormat,
    /// A git2 handle serves one thread at a time, so idle ones wait here.
    handles: Mutex<Vec<git2::Repository>>,
    identity: OnceLock<commits::Identity>,
    recent: Mutex<recent::Recent>,
    /// Marks each git process as this run's, so that the next runner can end those of a killed one.
    mark: Mutex<Vec<(String, String)>>,
}

impl Repo {
    /// The user's checkout: the one that we are in, or the one that the task worktree that we are in came from.
    pub fn discover() -> Result<Repo> {
        let here = Repo::here()?;
        match Worktree::home_of(&here.git_dir) {
            Some(home) => Repo::open(&home),
            None => Ok(here),
        }
    }

    /// The checkout that git itself would use here.
    pub fn here() -> Result<Repo> {
        configure_library();
        match git2::Repository::open_from_env() {
            Err(error) if error.code() == git2::ErrorCode::NotFound => {
                Err(bad_input("not in a git repository; run this in your project's checkout, or `git init` first"))
            }
            opened => Repo::new(opened.context("cannot open the repository")?),
        }
    }

    pub fn open(root: &Path) -> Result<Repo> {
        configure_library();
        Repo::new(git2::Repository::open(root).with_context(|| format!("cannot open {}", root.display()))?)
    }

    fn new(handle: git2::Repository) -> Result<Repo> {
        let root = handle.workdir().ok_or_else(|| bad_input("this repository is bare; run this in a checkout"))?;
        Ok(Repo {
            root: root.canonicalize()?,
            git_dir: handle.path().canonicalize()?,
            common_dir: handle.commondir().canonicalize()?,
            format: handle.object_format(),
            handles: Mutex::new(vec![configure(handle)?]),
            identity: OnceLock::new(),
            recent: Mutex::default(),
            mark: Mutex::default(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Where locks, hooks, scratch and logs live. All of it can be deleted between runs.
    pub fn sdd_dir(&self) -> PathBuf {
        self.common_dir.join("sdd")
    }

    pub fn mark_processes(&self, env: Vec<(String, String)>) {
        *self.mark.lock().unwrap_or_else(PoisonError::into_inner) = env;
    }

    fn with<T>(&self, work: impl FnOnce(&git2::Repository) -> Result<T>) -> Result<T> {
        let handles = || self.handles.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = handles().pop();
        let handle = idle.map_or_else(|| configure(git2::Repository::open(&self.git_dir)?), Ok)?;
        let result = work(&handle);
        handles().push(handle);
        result
    }
}

/// Objects and refs need nothing from the user's configuration.
fn configure(handle: git2::Repository) -> Result<git2::Repository> {
    handle.set_config(&git2::Config::new()?)?;
    Ok(handle)
}

#[allow(unsafe_code, reason = "libgit2's options are global; `Once` sets them before any other use of it")]
fn configure_library() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| unsafe {
        // Like git when it reads a blob or a tree, rely on zlib's checksum and do not hash it again.
        git2::opts::strict_hash_verification(false);
        // Neither can fail with these values; if one did, opening the repository would say so.
        git2::opts::set_extensions(&["partialclone"]).ok();
        git2::opts::set_cache_max_size(2 << 20).ok();
    });
}
