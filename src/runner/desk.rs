//! The worktree in which a person works on a task. The gates run in others, so they may go on editing at any time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::collect::{collect, note_rescued, restore};
use super::pool::{self, guard_of, lock_slot};
use super::site::Site;
use super::slot::{Slot, Snapshot};
use super::{Workspace, call};
use crate::engine::event::Work;
use crate::engine::{Key, Run};
use crate::error::{bad_input, needs_person};
use crate::git::{Change, Sha, Worktree};
use crate::guard::audit::sift;
use crate::guard::{Guard, install};
use crate::ledger::lock::Lock;
use crate::ledger::names;
use crate::process::Cancel;

pub struct Desk {
    site: Site,
    slot: Slot,
    /// As it is on disk. Its `start` is the commit that the person's files go on from.
    guard: Guard,
    _lock: Lock,
}

/// The worktree for a task, and what its user should know.
pub struct Furnished {
    pub path: PathBuf,
    pub setup_failure: Option<String>,
    pub conflicts: Vec<String>,
}

/// Its processes have a mark of their own, since a runner that starts meanwhile ends all that have the run's.
fn site(workspace: &Arc<Workspace>, run: &Run) -> Result<Site> {
    let mut site = Site::bare(workspace, &format!("{}.by-hand", run.name()))?.serving(run);
    (site.name, site.hooks) = (run.name().into(), install::install(&workspace.repo)?);
    Ok(site)
}

/// A pool holds a slot's lock for an instant to look at it, which must not pass for a `submit`.
fn lock(workspace: &Workspace, number: u32) -> Result<Option<Lock>> {
    Lock::insist(|| lock_slot(&workspace.repo, number))
}

/// Gives the worktree that a person has for this task, brought up to date, or makes one.
pub fn furnish(workspace: &Arc<Workspace>, run: &Run, key: Key, cancel: &Cancel) -> Result<Furnished> {
    let repo = &workspace.repo;
    let _turn = Lock::wait(&repo.sdd_dir().join("locks").join(format!("start-{}-{}", run.name(), key.0)))?;
    let is_theirs = |guard: &Guard| guard.by_hand && guard.key == key && guard.run == run.name();
    let old =
        pool::numbers(repo).into_iter().find_map(|number| Some((number, guard_of(repo, number).filter(is_theirs)?)));
    let new = call::guard_for(run, &workspace.settings, key);
    let (number, lock, guard) = match old {
        Some((number, guard)) => (number, lock(workspace, number)?, guard),
        None => pool::free_slot(repo).map(|(number, lock)| (number, Some(lock), new.clone()))?,
    };
    let Some(lock) = lock else {
        let worktree = Worktree::find(repo, &Slot::name_of(number)).context("the task's worktree is in use")?;
        return Ok(Furnished { path: worktree.path, setup_failure: None, conflicts: Vec::new() });
    };
    let mut desk = Desk { site: site(workspace, run)?, slot: Slot::new(number), guard, _lock: lock };
    let in_place = guard_of(repo, number).is_some() && desk.slot.attach(&desk.site)?;
    let setup_failure = if in_place { None } else { desk.fill(run, new, cancel)? };
    let conflicts = if cancel.is_cancelled() { Vec::new() } else { desk.refit(run)? };
    Ok(Furnished { path: desk.path()?.into(), setup_failure, conflicts })
}

impl Desk {
    /// The guard and the number of the worktree that we are in, if `start` gave it.
    pub fn here() -> Result<(Guard, u32)> {
        let here = crate::git::Repo::here()?;
        let is_here = |&number: &u32| Worktree::git_dir_of(&here, &Slot::name_of(number)) == here.git_dir();
        let guard = Guard::read(here.git_dir()).filter(|guard| guard.by_hand);
        guard.zip(pool::numbers(&here).into_iter().find(is_here)).ok_or_else(|| {
            bad_input("no task is in hand here; run this in the worktree that `git sdd start TASK` prints")
        })
    }

    pub fn open(workspace: &Arc<Workspace>, run: &Run, number: u32) -> Result<Desk> {
        let lock = lock(workspace, number)?.context("another `git sdd submit` is running in this worktree")?;
        let (guard, _) = Desk::here()?;
        let mut desk = Desk { site: site(workspace, run)?, slot: Slot::new(number), guard, _lock: lock };
        ensure!(desk.slot.attach(&desk.site)?, "this worktree belongs to another copy of the repository");
        Ok(desk)
    }

    fn path(&self) -> Result<&Path> {
        Ok(&self.slot.worktree()?.path)
    }

    /// Puts the task's work so far into the worktree. Returns why `setup` failed, if it did.
    fn fill(&mut self, run: &Run, guard: Guard, cancel: &Cancel) -> Result<Option<String>> {
        let repo = self.site.repo();
        // The hook keeps each commit under a ref, so they outlive a worktree that was deleted.
        let committed = repo.find_ref(&names::live(&guard.run, guard.key, self.guard.call))?;
        let committed =
            committed.filter(|&last| last != guard.start && repo.contains(last, guard.start).unwrap_or(false));
        let failure = self.slot.enter(&self.site, committed.unwrap_or(guard.start), cancel)?;
        self.slot.clear_for(&guard.scope, committed.unwrap_or(guard.start))?;
        if let Some(work) = run[guard.key].in_hand().and_then(|attempt| attempt.work.as_ref()) {
            let from = Guard { start: committed.unwrap_or(guard.start), ..guard.clone() };
            restore(&self.site, &mut self.slot, &from, work)?;
        }
        // Without a guard, a worktree whose setup was cut short goes back to the pool.
        if !cancel.is_cancelled() {
            self.set_guard(guard)?;
        }
        Ok(failure)
    }

    fn set_guard(&mut self, guard: Guard) -> Result<()> {
        self.guard = guard;
        self.guard.write(&self.slot.worktree()?.git_dir)
    }

    /// All that is in the worktree. This stages it.
    fn snapshot(&self) -> Result<Snapshot> {
        if self.slot.worktree()?.is_rebasing() {
            return Err(needs_person("a rebase is in progress in the task's worktree; finish or abort it first"));
        }
        self.slot.snapshot(&self.site, Some(&self.guard.scope.matcher()))
    }

    /// The same as a commit, which is put under a ref unless it is the start.
    fn save(&self) -> Result<(Sha, Sha)> {
        let (repo, Snapshot { head, tree, .. }) = (self.site.repo(), self.snapshot()?);
        let commit = if tree == repo.read_commit(head)?.tree {
            head
        } else {
            repo.commit_aside(tree, &[head], &format!("Changes made by hand for task {}", self.guard.id))?
        };
        Ok((if commit == self.guard.start { commit } else { self.site.save(commit)? }, tree))
    }

    /// Moves the worktree on to the task's head, and keeps what the person has changed on top of that, uncommitted.
    /// Returns the files that have conflicts to settle.
    pub fn refit(&mut self, run: &Run) -> Result<Vec<String>> {
        let mut guard = call::guard_for(run, &self.site.workspace.settings, self.guard.key);
        if guard.start == self.guard.start {
            guard.conflicts.clone_from(&self.guard.conflicts);
            return self.set_guard(guard).map(|()| self.guard.conflicts.clone());
        }
        let (repo, (mine, tree)) = (self.site.repo(), self.save()?);
        let merge = repo.merge(mine, guard.start)?;
        self.slot.worktree()?.switch(tree, merge.tree)?;
        let conflicts: BTreeSet<_> = guard.conflicts.iter().cloned().chain(merge.conflicts).collect();
        // A guard's conflicts have its start replaced by the resolution, which is right for the task's own merge alone.
        let is_own = run[guard.key].in_hand().is_some_and(|attempt| attempt.base != guard.start);
        if is_own && repo.read_commit(guard.start)?.parents.len() > 1 {
            guard.conflicts = conflicts.iter().cloned().collect();
        }
        self.restart(guard)?;
        Ok(conflicts.into_iter().collect())
    }

    /// Makes HEAD and the index the guard's start, and leaves the files.
    fn restart(&mut self, guard: Guard) -> Result<()> {
        let worktree = self.slot.worktree()?;
        worktree.set_head(guard.start)?;
        worktree.unstage()?;
        self.set_guard(guard)
    }

    pub fn start(&self) -> Sha {
        self.guard.start
    }

    /// Audits the work and commits what is in scope. What is not stays in the worktree.
    pub fn collect(&mut self, message: &str, cancel: &Cancel) -> Result<Work> {
        let Snapshot { tree: before, rescued, .. } = self.snapshot()?;
        let mut work = collect(&self.site, &mut self.slot, &self.guard, Some(message), cancel)?;
        note_rescued(&mut work, &self.guard, rescued);
        if self.site.hooks.user_checks_commits {
            // The user's hooks were shown the work without its strays, and one that failed may have dropped any of it.
            let (repo, kept) = (self.site.repo(), work.draft.unwrap_or(work.head));
            let mut strays = repo.changes(kept, before)?;
            let (_, paths) = sift(strays.clone(), &self.guard.scope.matcher());
            strays.retain(|change| paths.contains(&change.path()));
            let (wanted, now) = (repo.edit_tree(Some(kept), &strays)?, self.snapshot()?.tree);
            if wanted != now {
                self.save()?;
                self.slot.worktree()?.switch(now, wanted)?;
            }
        }
        Ok(work)
    }

    /// Goes on from work that the ledger now has.
    pub fn accept(&mut self, work: &Work) -> Result<()> {
        let mut guard = Guard { start: work.head, ..self.guard.clone() };
        guard.conflicts.retain(|_| work.head == self.guard.start);
        self.restart(guard)
    }

    /// Gives the worktree back to the pool. Returns the commit that keeps what was never handed in, and its paths.
    pub fn leave(self) -> Result<Option<(Sha, Vec<String>)>> {
        let (commit, tree) = self.save()?;
        let paths: Vec<_> = self.site.repo().changes(self.guard.start, tree)?.iter().map(Change::path).collect();
        Guard::remove(&self.slot.worktree()?.git_dir);
        Ok((!paths.is_empty()).then_some((commit, paths)))
    }
}
