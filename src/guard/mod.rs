//! Keeps a task to its files: git hooks that refuse a stray commit, and the audit that catches what got past them.

pub mod audit;
pub mod decoy;
pub mod health;
pub mod hook;
pub mod hooks_path;
pub mod install;
mod shield;
pub mod stash;

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::engine::Key;
use crate::git::Sha;
use crate::plan::Scope;

const FILE: &str = "sdd-task.json";
const REJECTED: &str = "sdd-rejected";

/// Says who is writing in a worktree, and what they may write. It lies in the worktree's git directory
/// for as long as there is work in it that the ledger does not know of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guard {
    pub run: String,
    pub key: Key,
    /// The task's id and title, for messages.
    pub id: String,
    pub title: String,
    /// The number of this call among the task's.
    pub call: u32,
    /// The audited commit that the work goes on from.
    pub start: Sha,
    pub scope: Scope,
    /// The files that conflict in `start`, if it is an automatic merge.
    pub conflicts: Vec<String>,
    pub by_hand: bool,
}

impl Guard {
    pub fn read(git_dir: &Path) -> Option<Guard> {
        serde_json::from_slice(&fs::read(git_dir.join(FILE)).ok()?).ok()
    }

    pub fn write(&self, git_dir: &Path) -> Result<()> {
        replace_file(&git_dir.join(FILE), &serde_json::to_vec(self)?, 0o644)
    }

    pub fn remove(git_dir: &Path) {
        for file in [FILE, REJECTED] {
            fs::remove_file(git_dir.join(file)).ok();
        }
    }

    /// The paths for which a hook has refused a commit.
    pub fn rejected(git_dir: &Path) -> Vec<String> {
        let listed = fs::read_to_string(git_dir.join(REJECTED)).unwrap_or_default();
        listed.split_terminator('\0').map(String::from).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    fn note_rejected(git_dir: &Path, paths: &[String]) {
        // Only for the log: a sandbox that forbids this write must not change the hook's answer.
        if let Ok(mut file) = fs::File::options().create(true).append(true).open(git_dir.join(REJECTED)) {
            write!(file, "{}\0", paths.join("\0")).ok();
        }
    }
}

/// Writes a file so that a reader sees all of the old one or all of the new.
pub(crate) fn replace_file(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(path))?;
        file.write_all(contents)?;
        file.into_temp_path().persist(path).map_err(|error| error.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
