//! Shields our hooks from the user's. lefthook, for one, installs its hooks again whenever its configuration has
//! changed, in whatever folder git names, and in a task's worktree that would be ours.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use super::install::{folder, hooks_path_setting, parameters};
use crate::git::Repo;
use crate::ledger::lock::Lock;

/// Where lefthook notes, for all checkouts, which configuration it last installed.
const SYNC_NOTE: &str = "info/lefthook.checksum";

/// Lasts while one of the user's hooks runs.
pub(super) struct Shield {
    /// For `GIT_CONFIG_PARAMETERS`: makes a copy of our hooks the ones that git names and runs.
    pub parameters: String,
    _copy: TempDir,
    note: (PathBuf, Option<Vec<u8>>),
    _turn: Option<Lock>,
}

impl Shield {
    pub fn raise(repo: &Repo, hook: &str) -> Result<Shield> {
        let note = repo.common_dir().join(SYNC_NOTE);
        // All worktrees share one stash and one such note, so the hooks that use them take turns.
        // One that runs under a ref's lock must not wait for another, which may need that lock.
        let takes_turn = hook == "pre-commit" || (note.exists() && hook != "reference-transaction");
        let _turn = takes_turn.then(|| super::stash::take_turn(repo)).transpose()?;
        let copy = tempfile::Builder::new().prefix("git-sdd-hooks-").tempdir()?;
        let (hooks, settings) = (copy.path().join("hooks"), copy.path().join("config"));
        fs::create_dir(&hooks)?;
        for entry in fs::read_dir(folder(repo))?.flatten() {
            // A runner may be replacing it just now.
            fs::copy(entry.path(), hooks.join(entry.file_name())).ok();
        }
        fs::write(&settings, hooks_path_setting(&hooks)?)?;
        let before = fs::read(&note).ok();
        Ok(Shield { parameters: parameters(repo, &settings)?, _copy: copy, note: (note, before), _turn })
    }
}

impl Drop for Shield {
    /// Left with a note of what it installed in the copy, lefthook would take the user's own hooks for up to date.
    fn drop(&mut self) {
        let (note, before) = &self.note;
        if fs::read(note).ok() != *before {
            before.as_ref().map_or_else(|| fs::remove_file(note), |before| fs::write(note, before)).ok();
        }
    }
}
