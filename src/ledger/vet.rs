//! What a ledger must be like to pass between clones. This release writes nothing that fails here, but for a queue
//! of plans that lie outside the repository.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::names::slug;
use super::now;
use crate::engine::event::{CallEnd, Called, TaskDef};
use crate::engine::item::Kind;
use crate::engine::{Event, Millis, Record, Run};
use crate::git::is_branch_name;
use crate::plan::{clean_path, is_inside, topological_order};

const YEAR: Millis = 365 * 24 * 3600 * 1000;
/// Far beyond any run, and a few of them add up within 32 bits.
const MOST_ROUNDS: u64 = 1 << 30;

/// Bounds what the fold and the reports do sums with, so it comes before them.
pub(super) fn numbers(records: &[Record]) -> Result<()> {
    let latest = now() + YEAR;
    let mut extra_rounds = 0;
    for (record, line) in records.iter().zip(1..) {
        let sound = match &record.event {
            Event::Round { number, .. } => u64::from(*number) < MOST_ROUNDS,
            Event::Calling(calling) => u64::from(calling.round) < MOST_ROUNDS,
            Event::Retried { rounds } => {
                extra_rounds += u64::from(*rounds);
                extra_rounds < MOST_ROUNDS
            }
            Event::Called(Called { end: CallEnd::Limited { wait: Some(YEAR..), .. }, .. }) => false,
            Event::Called(called) => called.millis < YEAR && called.usage.cost_usd.is_none_or(|cost| cost >= 0.0),
            Event::Tested(test) => test.millis < YEAR,
            _ => true,
        };
        ensure!(sound && record.at < latest, "its event {line} has a number out of range");
    }
    Ok(())
}

/// Whatever may become a path, a ref or an argument of git.
pub(super) fn names(run: &Run, records: &[Record]) -> Result<()> {
    let opening = &run.opening;
    [&opening.name].into_iter().chain(&opening.follows).chain(&opening.stack).try_for_each(|name| run_name(name))?;
    opening.origin.iter().try_for_each(|origin| branch(origin))?;
    run.queue.iter().try_for_each(|plan| file(plan))?;
    // For a plan outside the repository the path is a label. It is read only if the user types it.
    file(opening.plan.strip_prefix('/').unwrap_or(&opening.plan))?;
    for record in records {
        match &record.event {
            Event::Copied(copy) if copy.on_branch => file(&opening.plan)?,
            Event::Planned { tasks } => {
                tasks.iter().try_for_each(|task| patterns(&task.scope))?;
                ensure!(is_ordered(tasks), "its tasks cannot be put in an order");
            }
            Event::Granted { paths, .. } => patterns(paths)?,
            Event::Raised { item } if item.kind == Kind::Scope => patterns(&item.files)?,
            Event::Feature { feature: Some(feature) } => {
                feature.plan.iter().try_for_each(|plan| run_name(&plan.run))?;
            }
            Event::Finished(delivery) => branch(&delivery.branch)?,
            _ => {}
        }
    }
    Ok(())
}

fn check(sound: bool, text: &str, what: &str) -> Result<()> {
    ensure!(sound, "it names {text:?}, which is not {what}");
    Ok(())
}

fn run_name(name: &str) -> Result<()> {
    check(slug(name) == name, name, "a run's name")
}

fn branch(name: &str) -> Result<()> {
    check(is_branch_name(name), name, "a branch")
}

fn file(path: &str) -> Result<()> {
    check(is_inside(path) && !path.contains('\0'), path, "a path inside the repository")
}

fn patterns(paths: &[String]) -> Result<()> {
    paths.iter().try_for_each(|path| check(clean_path(path, None).is_some(), path, "a path inside the repository"))
}

/// Each task is there once, and waits only for others that are there, in no circle.
fn is_ordered(tasks: &[TaskDef]) -> bool {
    let places: HashMap<_, _> = tasks.iter().enumerate().map(|(place, task)| (task.key, place)).collect();
    let waits = |task: &TaskDef| task.needs.iter().chain(&task.after).map(|key| places.get(key).copied()).collect();
    let waits: Option<Vec<Vec<usize>>> = tasks.iter().map(waits).collect();
    places.len() == tasks.len() && waits.is_some_and(|waits| topological_order(&waits).is_ok())
}
