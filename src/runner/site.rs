//! What the jobs of one run share.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result};

use super::Workspace;
use super::ticks::Ticks;
use crate::agent::Agent;
use crate::engine::{Key, Run};
use crate::git::{Repo, Sha, Worktree};
use crate::guard::hooks_path::HooksPath;
use crate::guard::install::{self, Hooks};
use crate::guard::stash;
use crate::ledger::names;
use crate::process::Supervisor;

pub struct Site {
    pub workspace: Arc<Workspace>,
    /// The run's name.
    pub name: String,
    pub plan_path: String,
    pub plan_on_branch: bool,
    pub agents: BTreeMap<String, Box<dyn Agent>>,
    pub hooks: Hooks,
    users_hooks: HooksPath,
    pub state_dir: PathBuf,
    /// For agents, setup and tests.
    pub supervisor: Supervisor,
    /// For `git commit`, which runs here even with a launcher.
    pub local: Supervisor,
    /// The ignored files that `.worktreeinclude` names, once they are looked for.
    pub(super) included: OnceLock<Vec<PathBuf>>,
    pub(super) ticks: Ticks,
    setups: Mutex<BTreeSet<u32>>,
}

/// Where a task's transcripts and test output lie. They never go into the ledger.
pub fn log_dir(repo: &Repo, run: &str, key: Key) -> PathBuf {
    repo.sdd_dir().join("logs").join(run).join(key.0.to_string())
}

/// Holds a folder for each run, with a record of each of its running jobs.
pub(super) fn records_dir(repo: &Repo) -> PathBuf {
    repo.sdd_dir().join("scratch")
}

/// Every runner of a run gets one that knows the same processes.
pub(super) fn supervisor(repo: &Repo, run: &str, launcher: Vec<String>) -> Supervisor {
    let token = format!("{} {run}", repo.common_dir().display());
    Supervisor::new(&token, &records_dir(repo).join(run), launcher)
}

pub const TEST_LOG: &str = "test.log";
pub const HOOK_LOG: &str = "hook.log";

impl Site {
    pub fn of_run(workspace: &Arc<Workspace>, run: &Run) -> Result<Site> {
        Ok(Site::new(workspace, run.name())?.serving(run))
    }

    pub fn serving(self, run: &Run) -> Site {
        Site { plan_path: run.opening.plan.clone(), plan_on_branch: run.copy.on_branch, ..self }
    }

    /// Installs the hooks. `name` keeps this site's files, refs and processes apart from any other's.
    pub fn new(workspace: &Arc<Workspace>, name: &str) -> Result<Site> {
        Ok(Site {
            agents: workspace.agents()?,
            hooks: install::install(&workspace.repo)?,
            ..Site::bare(workspace, name)?
        })
    }

    /// For work that needs neither agents nor hooks.
    pub fn bare(workspace: &Arc<Workspace>, name: &str) -> Result<Site> {
        let repo = &workspace.repo;
        Ok(Site {
            workspace: workspace.clone(),
            name: name.into(),
            plan_path: String::new(),
            plan_on_branch: false,
            agents: BTreeMap::new(),
            hooks: Hooks::default(),
            users_hooks: HooksPath::read(repo)?,
            state_dir: workspace.state_dir()?,
            local: supervisor(repo, name, Vec::new()),
            supervisor: supervisor(repo, name, workspace.config().launcher.clone()),
            included: OnceLock::new(),
            ticks: Ticks::default(),
            setups: Mutex::default(),
        })
    }

    pub fn repo(&self) -> &Arc<Repo> {
        &self.workspace.repo
    }

    /// Comes after an agent or a test, either of which may have run a hook installer, or popped the stash.
    /// Returns what the user should hear of that.
    pub(super) fn defend_user(&self, worktree: &Worktree) -> Vec<String> {
        // Git may have a file locked. That must not cost the job its result, and the next job tries again.
        self.users_hooks.defend(self.repo(), &self.state_dir).ok();
        stash::give_back(self.repo(), &worktree.git_dir, |entry| self.save(entry)).unwrap_or_default()
    }

    /// The slots in which `setup` is running.
    pub(super) fn setups(&self) -> MutexGuard<'_, BTreeSet<u32>> {
        self.setups.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The path for one of a task's logs, with its folder made.
    pub fn log(&self, key: Key, file: &str) -> Result<PathBuf> {
        let folder = log_dir(self.repo(), &self.name, key);
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder.join(file))
    }

    /// For files that agents read and write, which cannot be under `.git`.
    pub fn scratch(&self) -> PathBuf {
        self.state_dir.join("scratch").join(&self.name)
    }

    pub fn remove_scratch(&self) {
        for folder in [self.scratch(), records_dir(self.repo()).join(&self.name)] {
            fs::remove_dir_all(folder).ok();
        }
    }

    /// Fails if the worktrees' disk or the repository's is full, when no failure is a task's fault.
    pub fn check_room(&self) -> Result<()> {
        // A write that does not fit can leave a few blocks free.
        const LEAST: u64 = 1 << 20;
        for folder in [&self.state_dir, self.repo().common_dir()] {
            // Some file systems count no blocks or no files.
            let full = rustix::fs::statvfs(folder).is_ok_and(|disk| {
                let no_bytes = disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST;
                no_bytes || (disk.f_files > 0 && disk.f_favail == 0)
            });
            anyhow::ensure!(!full, "{}: No space left on device; make room, then run this again", folder.display());
        }
        Ok(())
    }

    /// The variables for agents, setup and tests in a slot.
    pub fn env(&self, slot: u32) -> Vec<(String, String)> {
        let own = [("SDD_SLOT".to_owned(), slot.to_string()), ("SDD_PLAN".to_owned(), self.plan_path.clone())];
        let workspace = &self.workspace;
        workspace.project.env.iter().cloned().chain(workspace.config().env.clone()).chain(own).collect()
    }

    /// Keeps audited work under a ref that travels with the run.
    pub fn keep(&self, key: Key, commit: Sha) -> Result<Sha> {
        self.repo().set_ref(&names::work(&self.name, key, commit), commit).map(|()| commit)
    }

    /// Keeps anything else under a ref that stays in this clone.
    pub fn save(&self, commit: Sha) -> Result<Sha> {
        self.repo().set_ref(&names::saved(&self.name, commit), commit).map(|()| commit)
    }

    /// What a test result is remembered for: the commit's tree, but for the plan's ticks.
    pub fn content(&self, commit: Sha) -> Result<Sha> {
        let repo = self.repo();
        let tree = repo.read_commit(commit)?.tree;
        if !self.plan_on_branch || self.workspace.settings.test.is_none() {
            return Ok(tree);
        }
        self.ticks.without(repo, tree, &self.plan_path)
    }
}
