//! What a worktree needs beyond its commit: submodules, the files of `.worktreeinclude`, and `setup`.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::included::include;
use super::site::Site;
use super::submodules;
use crate::engine::Key;
use crate::git::{Change, Sha, Worktree};
use crate::guard::decoy::with_decoy;
use crate::plan::{is_lockfile, lockfiles_of};
use crate::process::{Cancel, Ended, Shell};

const FILE: &str = "sdd-provisions.json";

/// Kept in the worktree's git directory, so that the next run finds it warm.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Provisions {
    /// The commit that it was last supplied for.
    pub at: Option<Sha>,
    /// The setup command that has succeeded for that commit's lockfiles.
    setup: Option<String>,
    /// What was put in that git does not ignore. It is nobody's work, and is not cleaned away.
    pub made: Vec<String>,
    /// The empty folders that `setup` made, which git cleans away.
    empty: Vec<PathBuf>,
    /// The tracked files that `setup` has marked as unchanged, as it may do with local settings.
    hidden: BTreeSet<String>,
    #[serde(skip)]
    included: bool,
}

impl Provisions {
    pub fn read(git_dir: &Path) -> Provisions {
        fs::read(git_dir.join(FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    pub fn covers(&self, path: &str) -> bool {
        self.made.iter().any(|made| made == path || (made.ends_with('/') && path.starts_with(made)))
    }

    pub fn hides(&self, path: &str) -> bool {
        self.hidden.contains(path)
    }

    /// Lets go of these hidden files. Returns whether there are any; `setup` then has to run again.
    pub fn give_up(&mut self, which: impl Fn(&str) -> bool) -> bool {
        let any = self.hidden.extract_if(.., |path| which(path)).count() > 0;
        self.setup.take_if(|_| any);
        any
    }

    /// Git does not check a commit out over a hidden change.
    pub fn make_way(&mut self, site: &Site, commit: Sha) {
        if let Some(at) = self.at.filter(|_| !self.hidden.is_empty()) {
            let changes = site.repo().changes(at, commit).ok();
            self.give_up(|path| {
                changes.as_ref().is_none_or(|changes| changes.iter().any(|change| change.path() == path))
            });
        }
    }

    /// Supplies a clean worktree at `commit`. Returns why a submodule or `setup` failed, if one did.
    pub fn supply(
        &mut self,
        site: &Site,
        worktree: &Worktree,
        slot: u32,
        commit: Sha,
        cancel: &Cancel,
    ) -> Result<Option<String>> {
        let (repo, setup) = (site.repo(), site.workspace.setup.as_ref());
        let changes = self.at.filter(|_| setup.is_some()).and_then(|at| repo.changes(at, commit).ok());
        let any = |wanted: &dyn Fn(&Change) -> bool| changes.as_ref().is_none_or(|changes| changes.iter().any(wanted));
        let lacking = submodules::update(worktree, &self.made)?;
        let mut added = include(site, &worktree.path, std::mem::replace(&mut self.included, true))?;
        // A task may have put a file in a folder's place.
        self.empty.iter().for_each(|folder| drop(fs::create_dir_all(worktree.path.join(folder))));
        // Where a manifest has no lockfile, it is its own.
        let pins = |change: &Change| {
            let (path, absent) =
                (change.path(), |lock: &String| repo.entry(commit, lock).is_ok_and(|entry| entry.is_none()));
            let locks = lockfiles_of(&path);
            is_lockfile(&path) || (!locks.is_empty() && locks.iter().all(absent)) || path.ends_with("requirements.txt")
        };
        let mut failure = None;
        if let Some(command) = setup.filter(|&command| self.setup.as_ref() != Some(command) || any(&pins)) {
            self.setup = None;
            self.write(worktree)?;
            site.setups().insert(slot);
            let ran = run_setup(site, worktree, slot, command, cancel);
            site.setups().remove(&slot);
            failure = ran?;
            self.setup = failure.is_none().then(|| command.clone());
            added = true;
        }
        if added {
            self.note_made(site, worktree, commit)?;
        }
        self.at = Some(commit);
        self.write(worktree)?;
        Ok(lacking.or(failure))
    }

    fn note_made(&mut self, site: &Site, worktree: &Worktree, commit: Sha) -> Result<()> {
        worktree.untrack();
        let survey = worktree.survey(true)?;
        let files = survey.files.iter().map(|path| String::from_utf8_lossy(path).into_owned());
        let (tracked, untracked): (Vec<_>, Vec<_>) =
            files.partition(|path| site.repo().entry(commit, path).is_ok_and(|entry| entry.is_some()));
        if !tracked.is_empty() {
            worktree.check_out(commit)?;
        }
        let folders = itemise(worktree, survey.folders)?;
        self.made = untracked.into_iter().chain(folders).chain(submodules::changed(worktree)?).collect();
        self.hidden = worktree.hidden()?.into_iter().collect();
        let folders = worktree.untracked_folders()?.into_iter().filter(|folder| !self.covers(folder));
        self.empty = empty_folders(&worktree.path, folders.map(PathBuf::from).collect());
        Ok(())
    }

    pub fn write(&self, worktree: &Worktree) -> Result<()> {
        Ok(fs::write(worktree.git_dir.join(FILE), serde_json::to_vec(self)?)?)
    }
}

/// The files of each folder that has few, so that what an agent adds there is seen. One of dependencies stays whole.
fn itemise(worktree: &Worktree, folders: Vec<String>) -> Result<Vec<String>> {
    const FEW: usize = 100;
    if folders.is_empty() {
        return Ok(folders);
    }
    let all: Vec<_> = worktree.survey(false)?.paths().collect();
    let itemise = |folder: String| {
        let inside: Vec<_> = all.iter().filter(|path| path.starts_with(&folder)).take(FEW + 1).cloned().collect();
        if inside.len() > FEW { vec![folder] } else { inside }
    };
    Ok(folders.into_iter().flat_map(itemise).collect())
}

/// The empty ones among these folders and those nearest under them.
fn empty_folders(root: &Path, mut next: VecDeque<PathBuf>) -> Vec<PathBuf> {
    // An ignored folder of dependencies may lie under one.
    const MOST: usize = 500;
    let mut empty = Vec::new();
    for _ in 0..MOST {
        let Some(folder) = next.pop_front() else { break };
        let entries: Vec<_> = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten().collect();
        let inside = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        next.extend(inside.map(|entry| folder.join(entry.file_name())));
        empty.extend((entries.is_empty() && folder.to_str().is_some()).then_some(folder));
    }
    empty
}

fn run_setup(site: &Site, worktree: &Worktree, slot: u32, command: &str, cancel: &Cancel) -> Result<Option<String>> {
    let log = site.log(Key::WHOLE, &format!("setup-{slot}.log"))?;
    let shell = Shell {
        command,
        cwd: &worktree.path,
        env: &site.env(slot),
        log: &log,
        timeout: site.workspace.config().test_timeout,
    };
    let ended = with_decoy(site.repo(), &worktree.git_dir, || site.supervisor.shell(&shell, cancel))?;
    worktree.drop_own_settings()?;
    let output = || crate::brief::log_tail(&log, 2_000).unwrap_or_default();
    Ok((ended != Ended::Exited(0)).then(|| format!("the setup command `{command}` {ended}:\n{}", output())))
}
