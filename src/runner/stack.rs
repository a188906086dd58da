//! The stack of runs that wait for one another's features.

use std::sync::Arc;

use anyhow::Result;

use super::Workspace;
use crate::engine::event::FeaturePlan;
use crate::engine::{Journal, Key, Run, Settings, steer};
use crate::git::Repo;
use crate::ledger::Ledger;

/// The approved plans that this run's tasks wait for, and that are not merged in yet.
pub fn awaited(run: &Run) -> impl Iterator<Item = (Key, &FeaturePlan)> {
    run.active.iter().filter_map(|&key| {
        let feature = run[key].feature.as_ref().filter(|feature| feature.approved && feature.import.is_none())?;
        Some((key, feature.plan.as_ref()?))
    })
}

fn awaits(run: &Run, other: &Run) -> bool {
    other.opening.stack.last() == Some(&run.opening.name) && awaited(run).any(|(_, plan)| plan.run == other.name())
}

/// Ends the run that builds this task's feature, and those that it waits for in turn. A live runner finds that.
pub fn give_up(repo: &Arc<Repo>, run: &Run, task: Option<Key>) -> Result<()> {
    for (_, plan) in awaited(run).filter(|(key, _)| task.is_none_or(|task| task == *key)) {
        let is_deeper = |other: &Run| awaits(run, other) && other.opening.stack.len() > run.opening.stack.len();
        let builder = Ledger::open(repo, &plan.run)?.filter(|(_, journal)| is_deeper(journal.run()));
        let Some((mut ledger, mut journal)) = builder.filter(|(_, journal)| !journal.run().is_complete()) else {
            continue;
        };
        give_up(repo, journal.run(), None)?;
        ledger.update(&mut journal, |journal| {
            // This must not make it the latest run.
            journal.now = journal.run().updated_at;
            steer::give_up(journal);
            Ok(())
        })?;
    }
    Ok(())
}

/// The outermost run that waits for this one, or else this one. A stack is always resumed from there.
pub fn bottom(repo: &Arc<Repo>, mut found: (Ledger, Journal)) -> Result<(Ledger, Journal)> {
    for name in found.1.run().opening.stack.clone().iter().rev() {
        match Ledger::open(repo, name)? {
            Some(below) if awaits(below.1.run(), found.1.run()) => found = below,
            _ => break,
        }
    }
    Ok(found)
}

/// A run that only waits for a feature gives the first place to the run that builds it: that is where the work is.
pub(super) fn top_first(runs: &mut [(Ledger, Journal)]) {
    // A ledger may have come from anywhere, so runs that wait for each other must not keep this going.
    for _ in 1..runs.len() {
        let latest = runs[0].1.run();
        let above = runs.iter().position(|(_, other)| awaits(latest, other.run()) && !other.run().is_complete());
        let Some(position) = above.filter(|_| latest.questions.is_empty()) else { return };
        runs[..=position].rotate_right(1);
    }
}

/// Makes the budget one for a plan and all of its fast-follows together, wherever it was spent or raised.
pub(super) fn share_budget(workspace: &Workspace, run: &Run, settings: &mut Settings) -> Result<()> {
    let config = &mut settings.config;
    if config.budget_usd.is_none() && config.budget_tokens.is_none() {
        return Ok(());
    }
    let outermost = |run: &Run| run.opening.stack.first().unwrap_or(&run.opening.name).clone();
    for (_, journal) in super::locate::all_runs(&workspace.repo)? {
        let other = journal.run();
        if other.name() != run.name() && outermost(other) == outermost(run) {
            settings.spent_elsewhere += other.usage;
            config.budget_usd = config.budget_usd.map(|limit| limit.max(other.budget_usd.unwrap_or(0.0)));
            config.budget_tokens = config.budget_tokens.map(|limit| limit.max(other.budget_tokens.unwrap_or(0)));
        }
    }
    Ok(())
}
