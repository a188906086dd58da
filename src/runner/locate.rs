//! Which run a plan, or no plan, stands for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::engine::{Journal, Run};
use crate::error::bad_input;
use crate::git::{Repo, SLOT_PREFIX, Worktree};
use crate::ledger::{Ledger, names};
use crate::trailers::Trailers;

/// A name may be taken by a branch, or have been given up, so this many with no ledger do not end a search.
const GAPS: usize = 12;

/// How a run knows its plan: by its path in the repository, or by its absolute path if it lies outside.
pub fn plan_path(repo: &Repo, path: &Path) -> Result<String> {
    let real = real_path(&in_checkout(repo, path)?)?;
    let known = real.strip_prefix(repo.root()).unwrap_or(&real).to_str();
    known.map(String::from).ok_or_else(|| bad_input(format!("the path {} is not UTF-8", path.display())))
}

/// A path in a task's worktree stands for the same one in the user's checkout. Any other stays as it is.
pub fn in_checkout(repo: &Repo, path: &Path) -> Result<PathBuf> {
    let real = real_path(path)?;
    let is_slot = |name: &str| name.starts_with(SLOT_PREFIX) && Worktree::is_complete(repo, name);
    let slot = real.ancestors().find(|folder| folder.file_name().and_then(OsStr::to_str).is_some_and(is_slot));
    Ok(slot.and_then(|slot| real.strip_prefix(slot).ok()).map_or_else(|| path.into(), |rest| repo.root().join(rest)))
}

/// The file itself may be gone, on another branch, so only its folder is resolved.
fn real_path(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok());
    Ok(folder.zip(absolute.file_name()).map_or(absolute.clone(), |(folder, name)| folder.join(name)))
}

/// The names that a plan's run may have, best first: its stem, then with one more folder in front each time.
fn candidates(plan: &str) -> impl Iterator<Item = String> {
    let path = Path::new(plan);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let folders =
        path.parent().into_iter().flat_map(|folder| folder.iter().rev()).map(|folder| folder.to_string_lossy());
    let mut all = vec![stem.clone()];
    for folder in folders.filter(|folder| folder != "/") {
        all.push(format!("{folder}-{}", all[all.len() - 1]));
    }
    if all.len() > 1 && ["plan", "tasks"].iter().any(|common| stem.eq_ignore_ascii_case(common)) {
        all.remove(0);
    }
    let last = all[all.len() - 1].clone();
    all.into_iter().chain((2..1_000).map(move |number| format!("{last}-{number}"))).map(|name| names::slug(&name))
}

/// The latest run of the plan at this path.
pub fn run_of(repo: &Arc<Repo>, plan: &str) -> Result<Option<Found>> {
    let (mut latest, mut gaps): (Option<Found>, _) = (None, 0);
    for name in candidates(plan) {
        let found = match Ledger::open(repo, &name) {
            Err(_) if Ledger::plan_of(repo, &name).is_some_and(|other| other != plan) => continue,
            found => found?,
        };
        gaps += usize::from(found.is_none());
        let ours = latest.into_iter().chain(found.filter(|(_, journal)| journal.run().opening.plan == plan));
        latest = ours.max_by_key(|(_, journal)| journal.run().opened_at);
        if gaps > GAPS + Path::new(plan).iter().count() {
            break;
        }
    }
    Ok(latest)
}

/// The name for a new run of this plan.
pub fn free_name(repo: &Arc<Repo>, plan: &str) -> Result<String> {
    let is_free = |name: &String| {
        matches!(Ledger::open(repo, name), Ok(None)) && branch_is_free(repo, name, plan).unwrap_or(false)
    };
    // Of several runs of one file whose ledgers are gone, the last is the one to go on with.
    let has_branch = |name: &String| repo.find_ref(&names::branch(name)).is_ok_and(|tip| tip.is_some());
    let left = candidates(plan).take(GAPS).filter(has_branch).filter(is_free).last();
    let name = left.or_else(|| candidates(plan).find(is_free));
    name.ok_or_else(|| bad_input(format!("every branch name for {plan} is taken; rename the plan")))
}

/// A branch with no ledger is this plan's if its last commit of ours says so. Any other is not ours to move.
fn branch_is_free(repo: &Repo, name: &str, plan: &str) -> Result<bool> {
    let Some(tip) = repo.find_ref(&names::branch(name))? else { return Ok(true) };
    let ours = repo.first_parents(tip).take(1_000).find_map(|commit| Trailers::read(&commit.message).pop());
    // A runner that was killed just after it made the branch left it at HEAD.
    Ok(ours.is_some_and(|trailers| trailers.are_of(plan)) || tip == repo.head()?)
}

type Found = (Ledger, Journal);

/// The runs that can be read, and why the others cannot.
pub fn readable_runs(repo: &Arc<Repo>) -> Result<(Vec<Found>, Vec<anyhow::Error>)> {
    let (mut runs, mut unreadable) = (Vec::new(), Vec::new());
    for name in Ledger::runs(repo)? {
        match Ledger::open(repo, &name) {
            Ok(found) => runs.extend(found),
            Err(error) => unreadable.push(error),
        }
    }
    Ok((runs, unreadable))
}

/// All runs, the one that was last worked on first. One that cannot be read is an error only if no other can.
pub fn all_runs(repo: &Arc<Repo>) -> Result<Vec<Found>> {
    let (mut runs, mut unreadable) = readable_runs(repo)?;
    let fatal = unreadable.pop_if(|_| runs.is_empty());
    unreadable.iter().for_each(|error| crate::ui::out::warn(&format!("{error:#}")));
    fatal.map_or(Ok(()), Err)?;
    runs.sort_by_key(|(_, journal)| std::cmp::Reverse(journal.run().updated_at));
    super::stack::top_first(&mut runs);
    Ok(runs)
}

/// The run of a plan, which may also be given by its run's name or branch.
pub fn named(repo: &Arc<Repo>, plan: &Path) -> Result<Option<(Ledger, Journal)>> {
    let name = plan.to_string_lossy();
    let name = name.strip_prefix("sdd/").unwrap_or(&name);
    match run_of(repo, &plan_path(repo, plan)?)? {
        None if !plan.is_file() && names::slug(name) == name => Ledger::open(repo, name),
        found => Ok(found),
    }
}

/// The run that a command is about: that of the plan, or else the latest that `fits`, or else the latest.
pub fn run_for(repo: &Arc<Repo>, plan: Option<&Path>, fits: impl Fn(&Run) -> bool) -> Result<(Ledger, Journal)> {
    if let Some(plan) = plan {
        let unknown = || bad_input(format!("{0} has no run yet; start it with `git sdd run {0}`", plan.display()));
        return named(repo, plan)?.ok_or_else(unknown);
    }
    let mut runs = all_runs(repo)?;
    if runs.is_empty() {
        return Err(bad_input("there is no run in this repository; start one with `git sdd run PLAN`"));
    }
    Ok(runs.swap_remove(runs.iter().position(|(_, journal)| fits(journal.run())).unwrap_or(0)))
}
