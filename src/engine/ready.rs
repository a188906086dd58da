//! When a task that has not started may start, and on what.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::event::Key;
use super::path::{Step, step};
use super::run::{Run, TaskState};
use super::settings::Settings;
use super::task::{End, Task};
use crate::plan::overlap;

pub(super) enum Readiness {
    /// It waits for a task that has not started, so nothing changes until some task starts or ends.
    Distant,
    Wait,
    /// It may start, on the run branch and the heads of these unlanded tasks.
    Go(Vec<Key>),
    /// This task, which it needs, was skipped.
    Orphaned(Key),
}

/// Follows edges, and looks through tasks that ended without landing to those before them.
fn reach(run: &Run, key: Key, edges: fn(&Task) -> &[Key]) -> BTreeSet<Key> {
    let mut found = BTreeSet::new();
    let mut next = vec![key];
    while let Some(key) = next.pop() {
        let new = edges(&run[key]).iter().filter(|&&other| found.insert(other));
        next.extend(new.filter(|&&other| run[other].end.is_some() && !run[other].is_landed()));
    }
    found
}

pub(super) fn needed(run: &Run, key: Key) -> BTreeSet<Key> {
    reach(run, key, |task| &task.def.needs)
}

pub(super) fn earlier(run: &Run, key: Key) -> BTreeSet<Key> {
    reach(run, key, |task| &task.def.after)
}

pub(super) fn is_held(run: &Run, settings: &Settings, key: Key) -> bool {
    run[key].in_hand().is_some_and(|attempt| attempt.red) && step(run, settings, key) == Some(Step::Held)
}

/// The first wave with work left, if the run goes wave by wave.
pub(super) fn current_wave(run: &Run, settings: &Settings) -> Option<u32> {
    let left = run.planned().filter(|task| task.end.is_none() && !is_held(run, settings, task.key()));
    settings.config.waves.then(|| left.map(|task| task.def.wave).min()).flatten()
}

pub(super) fn readiness(run: &Run, settings: &Settings, key: Key) -> Readiness {
    let def = &run[key].def;
    let skipped = def.needs.iter().filter(|&&other| matches!(run[other].end, Some(End::Skipped(_))));
    if let Some(&skipped) = skipped.max_by_key(|&&other| run[other].ended_at).filter(|_| !run[key].unchained) {
        return Readiness::Orphaned(skipped);
    }
    if def.needs.iter().chain(&def.after).any(|&other| run[other].is_unstarted()) {
        return Readiness::Distant;
    }
    let unlanded = |keys: BTreeSet<Key>| keys.into_iter().filter(|&other| run[other].end.is_none());
    let ahead = settings.config.start_ahead && !settings.config.waves;
    let is_sound = |other: Key| {
        let proven = run[other].in_hand().is_some_and(|attempt| attempt.proven.is_some());
        let paused = |key| run.task_state(key) == TaskState::Paused;
        proven && !paused(other) && !run.foundations(other).into_iter().any(paused)
    };
    let mut on = BTreeSet::new();
    let shared = unlanded(earlier(run, key)).map(|other| (other, false));
    for (other, may_lead) in shared.chain(unlanded(needed(run, key)).map(|other| (other, ahead))) {
        // A red task has not passed the tests, so it leads only once a reviewer has confirmed that it may be red.
        let may_lead = may_lead && run[other].in_hand().is_some_and(|attempt| !attempt.red);
        if !(is_sound(other) && (may_lead || is_held(run, settings, other))) {
            return Readiness::Wait;
        }
        on.insert(other);
    }
    // A grant makes a task share a path that the plan did not say it shares.
    let shares_grant = |&other: &Key| {
        let moving = run.task_state(other) == TaskState::Running && run.foundations(other).is_empty();
        moving && overlap(&run[other].granted, &def.scope) && !is_held(run, settings, other)
    };
    if run.active.iter().any(shares_grant) { Readiness::Wait } else { Readiness::Go(on.into_iter().collect()) }
}

/// The tasks that have yet to start: longest chain first, but those of one kind in the plan's order.
pub(super) fn waiting(run: &Run) -> Vec<Key> {
    let mut tasks: Vec<_> = run.planned().filter(|task| task.is_unstarted()).collect();
    let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for task in tasks.iter().rev() {
        by_kind.entry(&task.def.kind).or_default().push(task.key());
    }
    tasks.sort_by_key(|task| Reverse(task.def.chain));
    let in_turn = |task: &&Task| {
        task.def.kind.as_ref().and_then(|_| by_kind.get_mut(&task.def.kind)?.pop()).unwrap_or(task.key())
    };
    tasks.iter().map(in_turn).collect()
}
