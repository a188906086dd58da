//! `clean`: saves what is in the worktrees, then removes all that a run can make again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::site::{Site, records_dir};
use super::slot::{Slot, turn_at_worktrees};
use super::{Workspace, call, collect, dispatch, leftovers, pool};
use crate::engine::{self, Event};
use crate::git::{SLOT_PREFIX, Worktree};
use crate::guard::Guard;
use crate::ledger::Ledger;
use crate::ledger::lock::{self, Lock};
use crate::process::Cancel;

/// What is found in a worktree of no run is saved under this name.
const NOBODY: &str = "clean";

#[derive(Default)]
pub struct Swept {
    pub removed: usize,
    pub live: Vec<String>,
    /// The worktrees that people have, each with its task's id.
    pub by_hand: Vec<(String, PathBuf)>,
    /// Holds what no ref can keep, if there is any such thing.
    pub rescued: Option<PathBuf>,
}

/// With `force`, the worktrees that people have go too.
pub fn sweep(workspace: &Arc<Workspace>, force: bool) -> Result<Swept> {
    let (repo, state_dir) = (&workspace.repo, workspace.state_dir()?);
    let folders = [repo.sdd_dir().join("logs"), records_dir(repo), state_dir.join("scratch")];
    let runs: BTreeSet<_> = Ledger::runs(repo)?.into_iter().collect();
    let mut swept = Swept::default();
    let mut idle: BTreeMap<String, Lock> = BTreeMap::new();
    for name in folders.iter().flat_map(|folder| names_in(folder)).chain(runs.clone()).collect::<BTreeSet<_>>() {
        match lock::runner(repo, &name)? {
            Some(lock) => drop(idle.insert(name, lock)),
            None => swept.live.push(name),
        }
    }
    for name in idle.keys().filter(|name| runs.contains(*name)) {
        // The agents of a killed runner would go on writing after their work was saved.
        leftovers::end_orphans(repo, name);
    }
    leftovers::clear_worktrees(&Site::bare(workspace, NOBODY)?)?;

    let on_disk = names_in(&state_dir).filter_map(|name| name.strip_prefix(SLOT_PREFIX)?.parse().ok());
    let mut in_use = false;
    for number in on_disk.chain(pool::numbers(repo)).collect::<BTreeSet<u32>>() {
        let lock = pool::lock_slot(repo, number)?;
        let guard = pool::guard_of(repo, number);
        if lock.is_none() || guard.as_ref().is_some_and(|guard| swept.live.contains(&guard.run)) {
            in_use = true;
            continue;
        }
        let mut slot = Slot::new(number);
        let site = Site::bare(workspace, guard.as_ref().map_or(NOBODY, |guard| &guard.run))?;
        if let Some(guard) = guard
            && !take_work(workspace, &mut slot, &guard, force)?
        {
            swept
                .by_hand
                .extend(Worktree::find(repo, &Slot::name_of(number)).map(|worktree| (guard.id, worktree.path)));
            continue;
        }
        slot.attach(&site)?;
        slot.rescue(&site)?;
        let _turn = turn_at_worktrees(repo)?;
        slot.discard(&site)?;
        Slot::clear_place(&site, &Slot::name_of(number))?;
        swept.removed += 1;
    }

    // Scratch that belongs to no run may belong to whoever is using a worktree.
    for name in idle.keys().filter(|name| runs.contains(*name) || !in_use) {
        for folder in folders.iter().map(|folder| folder.join(name)).filter(|folder| folder.is_dir()) {
            fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
        }
    }
    if swept.live.is_empty() && !in_use {
        // Only an empty folder goes.
        folders.iter().chain([&state_dir]).for_each(|folder| drop(fs::remove_dir(folder)));
    }
    swept.rescued = Some(state_dir.join("rescued")).filter(|rescued| rescued.exists());
    Ok(swept)
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

/// Records the unfinished work under a guard, for whoever has the task next. Returns false if the worktree is to stay.
fn take_work(workspace: &Arc<Workspace>, slot: &mut Slot, found: &Guard, force: bool) -> Result<bool> {
    let open =
        Ledger::open(&workspace.repo, &found.run)?.filter(|(_, journal)| dispatch::is_open(journal.run(), found));
    let Some((mut ledger, mut journal)) = open else { return Ok(true) };
    let site = Site::bare(workspace, &found.run)?.serving(journal.run());
    let (key, cancel) = (found.key, Cancel::default());
    let guard = call::guard_for(journal.run(), &workspace.settings, key);
    if !slot.attach(&site)? {
        return Ok(true);
    }
    if !found.by_hand {
        let reply = call::salvage(&site, slot, &guard, journal.run()[key].draft(), &cancel)?;
        ledger.update(&mut journal, |journal| {
            engine::salvaged(journal, key, reply);
            Ok(())
        })?;
    } else if !force {
        return Ok(false);
    } else if guard.start == found.start {
        let work = collect::collect(&site, slot, &guard, None, &cancel)?;
        ledger.update(&mut journal, |journal| {
            // The gates must not take it for something that was submitted.
            if journal.run()[key].in_hand().is_some_and(|attempt| attempt.due) {
                journal.record(key, Event::Worked(work));
            }
            Ok(())
        })?;
    }
    Ok(true)
}
