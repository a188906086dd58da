//! What history alone tells of a run: which tasks have landed, and whether its work is merged.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::Result;

use crate::engine::job::Landing;
use crate::engine::kinship::{self, identity};
use crate::engine::{Journal, Key, Run, planning};
use crate::git::{Repo, Sha};
use crate::ledger::names;
use crate::plan::{self, Layout, Plan};
use crate::trailers::Trailers;

/// How far history is searched for landings: this far in any case, and on while commits still have the plan.
const NEAR: usize = 200;
const FAR: usize = 50_000;

/// The landings of this plan that `tip` holds and `known` does not, oldest first.
pub(super) fn landings(repo: &Repo, plan: &str, tip: Sha, known: Option<Sha>) -> Vec<(Sha, Trailers)> {
    let mut found = Vec::new();
    let mut seen: HashSet<_> = known.into_iter().collect();
    let mut next = VecDeque::from([tip]);
    while let Some(sha) = next.pop_front().filter(|_| seen.len() < FAR) {
        let Some(commit) = seen.insert(sha).then(|| repo.read_commit(sha).ok()).flatten() else { continue };
        let ours: Vec<_> =
            Trailers::read(&commit.message).into_iter().filter(|trailers| trailers.are_of(plan)).collect();
        // Under a landing's second parent lies only that task's work.
        let parents = if ours.is_empty() && known.is_none() { commit.parents.len() } else { 1 };
        if seen.len() < NEAR || !ours.is_empty() || repo.entry(commit.tree, plan).is_ok_and(|entry| entry.is_some()) {
            next.extend(commit.parents.iter().take(parents));
        }
        found.extend(ours.into_iter().map(|trailers| (sha, trailers)));
    }
    found.reverse();
    found
}

/// Matches landings to tasks: one in hand by its head, any other by its title.
pub(super) fn identify(run: &Run, landings: Vec<(Sha, Trailers)>, among: impl Fn(Key) -> bool) -> Vec<Landing> {
    let mut by_title: HashMap<_, Vec<_>> = HashMap::new();
    for task in run.planned().filter(|task| among(task.key())) {
        by_title.entry(identity(&task.def.title)).or_default().push(task);
    }
    let identify = |(commit, trailers): (Sha, Trailers)| {
        let (base, head) = trailers.range?;
        let titled = trailers.task.as_ref().and_then(|(id, title)| {
            let tasks = by_title.get_mut(&identity(title)).filter(|tasks| !tasks.is_empty())?;
            Some(tasks.remove(tasks.iter().position(|task| task.def.id == *id).unwrap_or(0)).key())
        });
        let unplanned = run.all().iter().filter(|task| task.import.is_some() || task.key() == Key::WHOLE);
        let by_head = || {
            unplanned
                .clone()
                .find(|task| task.in_hand().is_some_and(|attempt| attempt.head == head))
                .map(|task| task.key())
        };
        Some(Landing { key: titled.or_else(by_head)?, commit, base, head })
    };
    landings.into_iter().filter_map(identify).collect()
}

pub(super) fn record_landings(journal: &mut Journal, landings: Vec<(Sha, Trailers)>) {
    let run = journal.run();
    let found = identify(run, landings, |key| !run[key].is_landed());
    found.into_iter().for_each(|landing| planning::landed(journal, landing, None));
}

/// For a run with no ledger: takes from trailers what has landed, on its branch and, with `merged_too`, in what it
/// starts from.
pub(super) fn recall(
    repo: &Repo,
    journal: &mut Journal,
    plan: Option<&Plan>,
    merged_too: bool,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let (start, path) = (journal.run().opening.start, &journal.run().opening.plan);
    let branch = repo.find_ref(&names::branch(journal.run().name()))?;
    let tip = branch.filter(|&tip| !repo.contains(start, tip).unwrap_or(false)).unwrap_or(start);
    let mut found = landings(repo, path, tip, None);
    if let Some(plan) = plan.filter(|_| !found.is_empty()) {
        let own: HashSet<_> = repo.first_parents_beyond(tip, start)?.iter().map(|commit| commit.sha).collect();
        let open: HashSet<_> =
            plan.tasks.iter().filter(|task| !task.ticked).map(|task| identity(&task.title)).collect();
        found.retain(|(commit, _)| merged_too || own.contains(commit));
        // A merged landing may be that of an earlier plan in the same file.
        found.retain(|(commit, trailers)| {
            let title = trailers.task.as_ref().map(|(_, title)| title).filter(|title| open.contains(&identity(title)));
            let Some(title) = title.filter(|_| !own.contains(commit)) else { return true };
            let old = repo.read_text(*commit, path).ok().flatten();
            let old = old.and_then(|(_, text)| plan::parse(&text, &Layout::default()).ok());
            if old.is_none() {
                let commit = commit.short();
                warnings.push(format!(
                    "\"{title}\" counts as landed in {commit}; if this task is another, change its title"
                ));
            }
            !old.is_some_and(|old| kinship::outdated(&old, plan).contains(&identity(title)))
        });
    }
    record_landings(journal, found);
    Ok(())
}

/// Whether `head` has the run's work: its commits, their copies by `finish --linear`, or a squash of them.
pub(super) fn is_merged(repo: &Repo, run: &Run, head: Sha) -> bool {
    let holds = |commit| repo.contains(head, commit).unwrap_or(false);
    holds(run.tip)
        || run.deliveries.iter().any(|delivery| delivery.tip == run.tip && holds(delivery.commit))
        || has_changes(repo, &run.opening.plan, head, run.tip)
        || squash_in(repo, run, head).is_some_and(|squash| has_changes(repo, &run.opening.plan, squash, run.tip))
}

/// The first commit of `head` that has one of the run's files as the run left it. Later ones may have changed them.
fn squash_in(repo: &Repo, run: &Run, head: Sha) -> Option<Sha> {
    let changes = repo.changes(run.start, run.tip).ok()?;
    let sample = changes.iter().find(|change| change.path() != run.opening.plan)?;
    let has_it = |commit: &Sha| repo.entry(*commit, &sample.path()).is_ok_and(|entry| entry == sample.new);
    repo.first_parents_beyond(head, run.tip).ok()?.iter().rev().map(|commit| commit.sha).find(has_it)
}

/// Whether merging `other` into `tip` would change nothing but the plan.
pub(super) fn has_changes(repo: &Repo, plan: &str, tip: Sha, other: Sha) -> bool {
    let merge = repo.merge(tip, other).ok().filter(|merge| merge.conflicts.iter().all(|path| path == plan));
    let changes = merge.and_then(|merge| repo.changes(tip, merge.tree).ok());
    changes.is_some_and(|changes| changes.iter().all(|change| change.path() == plan))
}
