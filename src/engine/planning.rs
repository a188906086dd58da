//! From a plan to a run's tasks, at its start and after each edit.

use std::collections::HashMap;

use super::event::{Event, Key, PlanCopy, TaskDef};
use super::item::{By, Kind, Settlement, Topic};
use super::job::Landing;
use super::journal::Journal;
use super::kinship::{self, identity, substance};
use super::run::Run;
use crate::config::Config;
use crate::plan::{self, Plan, untick};
use crate::protocol::Tier;

/// The tasks of the plan that the run has.
pub fn define(run: &Run, plan: &Plan, config: &Config) -> Vec<TaskDef> {
    define_as(&kinship::keys(run, plan, &HashMap::new()), plan, config)
}

fn define_as(keys: &[Key], plan: &Plan, config: &Config) -> Vec<TaskDef> {
    let graph = plan.graph();
    let (mut wave, chain) = (vec![0; keys.len()], graph.remaining_chains());
    for (tasks, number) in graph.waves().into_iter().zip(0..) {
        tasks.into_iter().for_each(|index| wave[index] = number);
    }
    let define = |(index, task): (usize, &plan::Task)| {
        let named = task.model.as_deref().and_then(Tier::named);
        let simple = task.has_code && (1..=2).contains(&task.files.len());
        let kind = config.kinds.iter().find(|(_, kind)| plan::fields(&task.text, &kind.marker).is_some());
        TaskDef {
            key: keys[index],
            id: task.id.clone(),
            title: task.title.clone(),
            needs: graph.needs[index].iter().map(|&other| keys[other]).collect(),
            after: graph.after[index].iter().map(|&other| keys[other]).collect(),
            scope: task.paths(),
            wave: wave[index],
            chain: chain[index] as u32,
            tier: named.unwrap_or(if simple && task.model.is_none() { Tier::Fast } else { Tier::Standard }),
            model: task.model.clone(),
            kind: kind.map(|(name, _)| name.clone()),
            ticked: task.ticked,
        }
    };
    plan.tasks.iter().enumerate().map(define).collect()
}

/// Makes `plan` the run's plan. `old` is the run's copy as it was read before, if there was one.
pub fn adopt(journal: &mut Journal, copy: PlanCopy, plan: &Plan, old: Option<&Plan>, config: &Config) {
    let run = journal.run();
    let edited = untick(&copy.source) != untick(&run.copy.source);
    let old_texts: HashMap<_, _> = run.order.iter().copied().zip(old.iter().flat_map(|old| &old.tasks)).collect();
    let tasks = define_as(&kinship::keys(run, plan, &old_texts), plan, config);
    let new: HashMap<_, _> = tasks.iter().zip(&plan.tasks).map(|(def, task)| (def.key, (def, task))).collect();
    let unfinished: Vec<_> = run.planned().filter(|task| task.end.is_none()).map(|task| task.key()).collect();
    for key in unfinished {
        let task = &journal.run()[key];
        let Some((def, text)) = new.get(&key) else {
            journal.abandon(key, By::User, "the task was taken out of the plan");
            if journal.run()[key].attempt.is_some() {
                journal.record(key, Event::Restarted { reason: "the task was taken out of the plan".into() });
            }
            continue;
        };
        let reworded = old_texts.get(&key).is_some_and(|old| substance(old) != substance(text));
        if task.attempt.is_none() {
            if edited {
                journal.withdraw(key, "the plan was edited");
            }
        } else if reworded {
            // Work that was done to the old text, in the old scope, is no answer to the new one.
            let reason = "the task was edited in the plan";
            let kept = task.unlanded_work();
            journal.abandon(key, By::User, reason);
            journal.record(key, Event::Restarted { reason: reason.into() });
            if let Some(head) = kept {
                journal.tell(
                    key,
                    format!(
                        "This task's text has changed. Work on the earlier text is in commit {head}; reuse what fits."
                    ),
                );
            }
        } else if def.needs.iter().any(|need| {
            !task.def.needs.contains(need)
                && journal.run().all().get(need.0 as usize).is_none_or(|need| need.end.is_none())
        }) {
            let reason = "the task now depends on one that has not landed";
            journal.abandon(key, By::User, reason);
            journal.record(key, Event::Restarted { reason: reason.into() });
        }
    }
    if edited && journal.run().question_about(Topic::Preflight).is_some() {
        journal.withdraw(Key::WHOLE, "the plan was edited");
    }
    if edited {
        journal.reconsider_held();
    }
    if copy != journal.run().copy {
        journal.record(Key::WHOLE, Event::Copied(copy));
    }
    if !journal.run().planned().map(|task| &task.def).eq(&tasks) {
        journal.record(Key::WHOLE, Event::Planned { tasks });
    }
}

/// The landed tasks of `old`, the run's plan, that `new` does not ask for as they were.
pub fn outdated(run: &Run, old: &Plan, new: &Plan) -> Vec<Key> {
    let titles = kinship::outdated(old, new);
    let landed = run.planned().filter(|task| task.is_landed());
    landed.filter(|task| titles.contains(&identity(&task.def.title))).map(|task| task.key()).collect()
}

/// Records a landing, whether this runner made it or it was read from the branch.
pub fn landed(journal: &mut Journal, Landing { key, commit, base, head }: Landing, test: Option<String>) {
    journal.close_up(key, By::Runner, "the task has landed");
    if key != Key::WHOLE && journal.run()[key].import.is_none() && journal.run()[Key::WHOLE].attempt.is_some() {
        reopen_final_review(journal);
    }
    journal.record(key, Event::Landed { commit, base, head, test });
    journal.reconsider_held();
}

/// New work gets a new final review, which is shown what the last one left open.
fn reopen_final_review(journal: &mut Journal) {
    let (reason, wave) =
        ("more has landed since, and the branch is reviewed again", journal.run()[Key::WHOLE].unlanded_work());
    journal.settle_all(Key::WHOLE, |kind| kind == Kind::Finding, Settlement::Rechecked, By::Runner, reason);
    journal.settle_all(Key::WHOLE, |_| true, Settlement::Dropped, By::Runner, reason);
    if let Some(commit) = wave {
        journal.tell(Key::WHOLE, format!("Fixes for an earlier final review are in commit {commit}; reuse what fits."));
    }
}

/// Has the work in hand take in the user's commits before its next implementer: they may be what it lacked.
pub fn outrun(journal: &mut Journal) {
    journal.reconsider_held();
    let run = journal.run();
    let is_with_agents = |key: &Key| run[*key].in_hand().is_some_and(|attempt| !attempt.by_hand && !attempt.behind);
    let closing = (!run.is_complete()).then_some(Key::WHOLE);
    let behind: Vec<_> = run.active.iter().copied().chain(closing).filter(is_with_agents).collect();
    behind.into_iter().for_each(|key| journal.record(key, Event::Behind));
}

/// Records that a task's landing is no longer on the run branch.
pub fn unlanded(journal: &mut Journal, key: Key) {
    journal.record(key, Event::Restarted { reason: "its landing is no longer on the run branch".into() });
}

/// Restarts the work in hand, which was built on commits that the run branch no longer has.
pub fn uproot(journal: &mut Journal) {
    let reason = "the run branch was rewritten under it";
    let run = journal.run();
    let closing = (run[Key::WHOLE].attempt.is_some() && !run.is_complete()).then_some(Key::WHOLE);
    for key in run.active.clone().into_iter().chain(closing) {
        journal.close_up(key, By::Runner, reason);
        let event = match journal.run()[key].import {
            Some(_) => Event::Skipped { reason: reason.into() },
            None => Event::Restarted { reason: reason.into() },
        };
        journal.record(key, event);
    }
}
