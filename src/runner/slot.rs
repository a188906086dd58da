//! One worktree of the pool. Nothing in it is reset before it is under a ref.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::provision::Provisions;
use super::site::Site;
use super::submodules;
use crate::git::{Change, Entry, Repo, SLOT_PREFIX, Sha, Survey, Worktree, insist};
use crate::guard::{decoy, stash};
use crate::ledger::lock::Lock;
use crate::plan::{Matcher, Scope};
use crate::process::Cancel;

/// Ends the name of a worktree that serves one test run.
pub(super) const FRESH: &str = "-fresh";
/// The extension of a file beside a worktree that nobody has worked in yet.
const BUILDING: &str = "building";

pub struct Slot {
    pub number: u32,
    name: String,
    worktree: Option<Worktree>,
    pub state: State,
    provisions: Provisions,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// It may hold work that is nowhere else.
    Unknown,
    /// It may differ from its HEAD, but by nothing worth keeping.
    Soiled,
    Clean(Sha),
}

/// All that is in a worktree, as git objects.
pub struct Snapshot {
    pub head: Sha,
    pub tree: Sha,
    /// Uncommitted changes inside submodules. No tree can hold them, so they are saved already.
    pub beyond: Vec<String>,
    /// The repositories that were inside it, and are now in `rescued/`.
    pub rescued: Vec<String>,
}

impl Slot {
    pub fn name_of(number: u32) -> String {
        format!("{SLOT_PREFIX}{number}")
    }

    pub fn new(number: u32) -> Slot {
        Slot {
            number,
            name: Slot::name_of(number),
            worktree: None,
            state: State::Unknown,
            provisions: Provisions::default(),
        }
    }

    /// A worktree that has never been used, beside the slot of this number.
    pub fn fresh(site: &Site, number: u32) -> Result<Slot> {
        let mut slot = Slot { name: format!("{}{FRESH}", Slot::name_of(number)), ..Slot::new(number) };
        slot.discard(site)?;
        Ok(slot)
    }

    /// Removes the worktree and all that is in it.
    pub fn discard(&mut self, site: &Site) -> Result<()> {
        self.worktree.take().or_else(|| Worktree::find(site.repo(), &self.name)).map_or(Ok(()), Worktree::remove)
    }

    pub fn is_untouched(&self) -> bool {
        self.worktree.is_none()
    }

    pub fn worktree(&self) -> Result<&Worktree> {
        self.worktree.as_ref().context("the slot has no worktree")
    }

    /// Takes up the worktree that an earlier process left, as it is. Returns whether there is one.
    pub fn attach(&mut self, site: &Site) -> Result<bool> {
        if self.worktree.as_ref().is_none_or(|worktree| !worktree.path.join(".git").exists()) {
            self.worktree = Worktree::find(site.repo(), &self.name);
            self.state = State::Unknown;
            if let Some(worktree) = &self.worktree {
                // A kill may have come between the worktree's completion and this.
                fs::remove_file(worktree.path.with_extension(BUILDING)).ok();
                decoy::lift(&worktree.git_dir)?;
                self.provisions = Provisions::read(&worktree.git_dir);
            }
        }
        Ok(self.worktree.is_some())
    }

    /// Spares the next [`Slot::enter`] its look at every file, if the worktree is known to be clean, or nearly, and
    /// `commit` is not far off.
    pub fn approach(&mut self, site: &Site, commit: Sha) -> Result<()> {
        if self.attach(site)? {
            self.rescue(site)?;
        }
        let Some(worktree) = self.worktree.as_ref().filter(|it| !submodules::are_listed(it)) else { return Ok(()) };
        if self.state == State::Soiled {
            self.state = worktree.clean_suspects(&self.provisions.made).map_or(State::Soiled, State::Clean);
        }
        let State::Clean(from) = self.state else { return Ok(()) };
        let changes = site.repo().changes(from, commit)?;
        if from != commit
            && Worktree::can_update(&changes)
            && !changes.iter().any(|change| uncovers(change) || self.provisions.hides(&change.path()))
        {
            self.state = worktree.update(from, commit, &changes).map_or(State::Soiled, |()| State::Clean(commit));
        }
        Ok(())
    }

    /// Makes the worktree hold exactly `commit`, set up for work. Returns why `setup` failed, if it did.
    pub fn enter(&mut self, site: &Site, commit: Sha, cancel: &Cancel) -> Result<Option<String>> {
        if !self.attach(site)? {
            self.create(site, commit)?;
        }
        self.rescue(site)?;
        site.hooks.mend()?;
        let before = std::mem::replace(&mut self.state, State::Soiled);
        let worktree = self.worktree.as_ref().context("the slot has no worktree")?;
        if before != State::Clean(commit) {
            let changes = if let State::Clean(from) = before { Some(site.repo().changes(from, commit)?) } else { None };
            self.provisions.make_way(site, commit);
            worktree.unhide(|path| self.provisions.hides(path))?;
            worktree.check_out(commit)?;
            if changes.is_none_or(|changes| changes.iter().any(uncovers)) {
                worktree.clean(&self.provisions.made)?;
            }
        }
        let failure = self.provisions.supply(site, worktree, self.number, commit, cancel)?;
        self.state = State::Clean(commit);
        Ok(failure)
    }

    /// Takes back what `setup` has hidden in files that a task is about to write, so that it cannot pass for its work.
    pub fn clear_for(&mut self, scope: &Scope, commit: Sha) -> Result<()> {
        let worktree = self.worktree.as_ref().context("the slot has no worktree")?;
        if self.provisions.give_up(|path| scope.matcher().allows(path)) {
            self.provisions.write(worktree)?;
            worktree.unhide(|path| self.provisions.hides(path))?;
            worktree.check_out(commit)?;
        }
        Ok(())
    }

    fn create(&mut self, site: &Site, commit: Sha) -> Result<()> {
        let repo = site.repo();
        let path = site.state_dir.join(&self.name);
        let turn = turn_at_worktrees(repo)?;
        Slot::clear_place(site, &self.name)?;
        let building = path.with_extension(BUILDING);
        fs::create_dir_all(&site.state_dir)
            .and_then(|()| fs::write(&building, ""))
            .with_context(|| format!("cannot create {}", path.display()))?;
        let worktree = Worktree::add(repo, &path, commit)?;
        drop(turn);
        worktree.check_out(commit)?;
        worktree.settle()?;
        fs::remove_file(building)?;
        (self.worktree, self.state, self.provisions) = (Some(worktree), State::Clean(commit), Provisions::default());
        Ok(())
    }

    /// Removes what there is of a worktree that cannot be used, once all that may be somebody's work is saved.
    pub(super) fn clear_place(site: &Site, name: &str) -> Result<()> {
        let (repo, path) = (site.repo(), site.state_dir.join(name));
        let (git_dir, building) = (Worktree::git_dir_of(repo, name), path.with_extension(BUILDING));
        let holds_no_work = building.exists() || name.ends_with(FRESH);
        if holds_no_work {
            insist(&path, || fs::remove_dir_all(&path)).ok();
        } else if path.exists() {
            // Git has forgotten it, so nobody can tell what in it is unsaved.
            set_aside(site, &path)?;
        }
        if git_dir.exists() {
            if let Some(head) = Worktree::last_head(repo, name).filter(|_| !holds_no_work)
                && !repo.is_kept(head)?
            {
                site.save(head)?;
            }
            fs::remove_dir_all(&git_dir).with_context(|| format!("cannot remove {}", git_dir.display()))?;
        }
        fs::remove_file(building).ok();
        Ok(())
    }

    /// Puts whatever may be nowhere else under a ref.
    pub fn rescue(&mut self, site: &Site) -> Result<()> {
        if self.state == State::Unknown && self.worktree.is_some() {
            let (repo, Snapshot { head, tree, beyond, .. }) = (site.repo(), self.snapshot(site, None)?);
            if tree != repo.read_commit(head)?.tree {
                site.save(repo.commit_aside(tree, &[head], &format!("Changes found in {}", self.name))?)?;
                self.state = State::Soiled;
                return Ok(());
            }
            if self.provisions.at != Some(head) && !repo.is_kept(head)? {
                site.save(head)?;
            }
            self.state = if beyond.is_empty() { State::Clean(head) } else { State::Soiled };
        }
        Ok(())
    }

    /// Stages all that git does not ignore, but for what `setup` made and `scope` does not ask for.
    pub fn snapshot(&self, site: &Site, scope: Option<&Matcher>) -> Result<Snapshot> {
        let worktree = self.worktree()?;
        stash::give_back(site.repo(), &worktree.git_dir, |entry| site.save(entry))?;
        worktree.unjam();
        let mut survey = worktree.survey_after_job(|path| self.provisions.hides(path))?;
        let wanted = |path: &str| {
            !self.provisions.covers(path) || (!path.ends_with('/') && scope.is_some_and(|scope| scope.allows(path)))
        };
        narrow(site, worktree, &mut survey, wanted)?;
        let head = survey.head.or(self.provisions.at).map_or_else(|| site.repo().head(), Ok)?;
        let rescued = survey.folders.clone();
        let tree = worktree.snapshot(survey)?.map_or_else(|| site.repo().read_commit(head).map(|it| it.tree), Ok)?;
        // An agent may have added a repository of its own, which no list names.
        let since = self.provisions.at.and_then(|at| site.repo().changes(at, tree).ok()).unwrap_or_default();
        let any = submodules::are_listed(worktree) || since.iter().filter_map(|it| it.new).any(Entry::is_submodule);
        let beyond = if any { submodules::save(site, worktree, &self.provisions)? } else { Vec::new() };
        Ok(Snapshot { head, tree, beyond, rescued })
    }

    /// Makes the files those of `tree`, as uncommitted changes.
    pub fn lay_out(&mut self, tree: Sha) -> Result<()> {
        self.state = State::Soiled;
        let worktree = self.worktree()?;
        worktree.stage(tree)?;
        // A pointer to a commit that is not in this clone stays as it was; the draft still has it.
        submodules::update(worktree, &self.provisions.made)?;
        worktree.unstage()
    }

    /// Leaves nothing that the next runner would take for unsaved work.
    pub fn tidy(&mut self) -> Result<()> {
        if let (State::Soiled, Some(worktree), Some(at)) = (self.state, &self.worktree, self.provisions.at) {
            worktree.check_out(at)?;
            worktree.clean(&self.provisions.made)?;
            submodules::update(worktree, &self.provisions.made)?;
            self.state = State::Clean(at);
        }
        Ok(())
    }
}

/// What one commit ignores, the next may not, and git leaves the folder of a submodule that is gone.
fn uncovers(change: &Change) -> bool {
    change.path().ends_with(".gitignore") || change.path() == submodules::LIST
}

/// Git reads the records of all worktrees when it adds one, so only one at a time may be half there.
pub(super) fn turn_at_worktrees(repo: &Repo) -> Result<Lock> {
    Lock::wait(&repo.sdd_dir().join("locks/worktrees"))
}

/// Leaves a survey its `wanted` changes. No commit can hold a repository inside the worktree, so that is moved aside.
pub(super) fn narrow(
    site: &Site,
    worktree: &Worktree,
    survey: &mut Survey,
    wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    survey.files.retain(|path| wanted(&String::from_utf8_lossy(path)));
    survey.folders.retain(|folder| wanted(folder));
    survey.folders.iter().try_for_each(|folder| set_aside(site, &worktree.path.join(folder)))
}

/// Moves a folder that cannot be put under a ref to `rescued/`, where nothing removes it.
pub(super) fn set_aside(site: &Site, folder: &Path) -> Result<()> {
    let rescued = site.state_dir.join("rescued");
    fs::create_dir_all(&rescued)?;
    let place = tempfile::Builder::new().prefix(&format!("{}-", site.name)).tempdir_in(rescued)?.keep();
    fs::rename(folder, place.join(folder.file_name().unwrap_or_default()))
        .with_context(|| format!("cannot move {} aside", folder.display()))
}
