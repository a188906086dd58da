//! From a plan to a run's tasks, at its start and after each edit.

use std::collections::{HashMap, HashSet, VecDeque};

use super::event::{Event, Key, PlanCopy, TaskDef};
use super::item::{By, Topic};
use super::job::Landing;
use super::journal::Journal;
use super::run::Run;
use crate::config::Config;
use crate::plan::{self, Plan, untick};
use crate::protocol::Tier;

/// A title without the differences that an editor or a trailer makes.
pub fn identity(title: &str) -> String {
    crate::ui::text::one_line(title).to_lowercase()
}

/// The plan's tasks, each with the key of the run's task of the same title or a new one.
pub fn define(run: &Run, plan: &Plan, config: &Config) -> Vec<TaskDef> {
    let keys = keys(run, plan);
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

/// Tasks of one title are matched in order.
fn keys(run: &Run, plan: &Plan) -> Vec<Key> {
    let mut known: HashMap<String, VecDeque<Key>> = HashMap::new();
    let current: HashSet<_> = run.order.iter().collect();
    let former = run.all()[1..].iter().filter(|task| task.import.is_none() && !current.contains(&task.key()));
    for task in run.planned().chain(former) {
        known.entry(identity(&task.def.title)).or_default().push_back(task.key());
    }
    let mut unused = (run.next_key().0..).map(Key);
    let key = |task: &plan::Task| {
        known.get_mut(&identity(&task.title)).and_then(VecDeque::pop_front).or_else(|| unused.next())
    };
    plan.tasks.iter().filter_map(key).collect()
}

/// Makes `plan` the run's plan. `old` is the run's copy as it was read before, if there was one.
pub fn adopt(journal: &mut Journal, copy: PlanCopy, plan: &Plan, old: Option<&Plan>, config: &Config) {
    let run = journal.run();
    let tasks = define(run, plan, config);
    let edited = untick(&copy.source) != untick(&run.copy.source);
    let old_texts: HashMap<_, _> = run.order.iter().copied().zip(old.iter().flat_map(|old| &old.tasks)).collect();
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
            let kept = task.attempt.as_ref().filter(|attempt| attempt.head != attempt.base).map(|attempt| attempt.head);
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
    if copy != journal.run().copy {
        journal.record(Key::WHOLE, Event::Copied(copy));
    }
    if !journal.run().planned().map(|task| &task.def).eq(&tasks) {
        journal.record(Key::WHOLE, Event::Planned { tasks });
    }
}

/// A task's words, without its ticks, its layout, or the numbers that change when the plan is renumbered.
fn substance(task: &plan::Task) -> Vec<String> {
    let text = untick(&task.text);
    let lines = text.lines().skip(1).map(plan::before_dependencies);
    lines.flat_map(str::split_whitespace).map(str::to_owned).collect()
}

/// Records a landing, whether this runner made it or it was read from the branch.
pub fn landed(journal: &mut Journal, Landing { key, commit, base, head }: Landing, test: Option<String>) {
    journal.close_up(key, By::Runner, "the task has landed");
    journal.record(key, Event::Landed { commit, base, head, test });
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
