//! What each task in hand is doing now.

use std::collections::HashMap;

use super::frame::{Mood, Picture, Row};
use crate::engine::event::{Calling, Purpose};
use crate::engine::job::Job;
use crate::engine::path::{Step, step};
use crate::engine::{Engine, Event, Key, Millis, Record, Run};
use crate::protocol::{Role, Tier};
use crate::runner::Moment;
use crate::ui::spending::Spending;
use crate::ui::text::{clock, one_line};

#[derive(Default)]
pub struct Board {
    /// What each key's agent last said that it does.
    activity: HashMap<Key, String>,
    /// Each key's step, and since when.
    steps: HashMap<Key, (&'static str, Millis)>,
    calls: HashMap<Key, Calling>,
    /// The model that an agent turned out to use for a tier.
    models: HashMap<(String, Tier), String>,
}

impl Board {
    pub fn record(&mut self, run: &Run, record: &Record) {
        match &record.event {
            Event::Calling(calling) => {
                self.calls.insert(record.key, calling.clone());
                self.steps.remove(&record.key);
            }
            Event::Called(called) => {
                self.activity.remove(&record.key);
                let call = self.calls.remove(&record.key).filter(|_| run[record.key].def.model.is_none());
                self.models.extend(call.map(|call| (call.agent, call.tier)).zip(called.model.clone()));
            }
            _ => {}
        }
    }

    pub fn activity(&mut self, key: Key, text: &str) {
        self.activity.insert(key, text.into());
    }

    pub fn picture(&mut self, moment: &Moment, began: Millis, now: Millis) -> Picture {
        let (engine, run) = (moment.engine, moment.engine.run());
        let only = engine.settings().only;
        let whole =
            (engine.job(Key::WHOLE).is_some() || (run.unfinished == 0 && !run.is_complete())).then_some(Key::WHOLE);
        let in_hand = run.active.iter().copied().filter(|&key| only.is_none_or(|only| only == key));
        let rows = whole.into_iter().chain(in_hand).map(|key| self.row(moment, key, now)).collect();
        let held = Role::ALL.into_iter().find_map(|role| held(engine, role, now));
        let cost = Spending::of(run.all()).cost();
        Picture {
            branch: one_line(&run.branch()),
            landed: run.planned().filter(|task| task.is_landed()).count(),
            ended: run.planned().filter(|task| task.end.is_some()).count(),
            tasks: run.order.len(),
            time: clock(now.saturating_sub(began)),
            cost: cost
                .unwrap_or(if run.all().iter().any(|task| task.unpriced > 0) { "cost unknown" } else { "" }.into()),
            notice: engine.stopped().map(|_| "Stopping, and saving the agents' work".into()).or(held),
            rows,
        }
    }

    fn row(&mut self, moment: &Moment, key: Key, now: Millis) -> Row {
        let (engine, run) = (moment.engine, moment.engine.run());
        let (task, job) = (&run[key], engine.job(key));
        let (mood, (step, detail)) = match job {
            Some(_) if (moment.is_setting_up)(key) => (Mood::Busy, ("setup", "preparing its worktree".into())),
            Some(job) => (Mood::Busy, working(job)),
            None if run.question_of(key).is_some() => (Mood::Asking, waiting(engine, key, now)),
            None => (Mood::Waiting, waiting(engine, key, now)),
        };
        let current = self.steps.entry(key).or_insert((step, now));
        if current.0 != step {
            *current = (step, now);
        }
        let time = clock(now.saturating_sub(current.1));
        let round = task.attempt.as_ref().map_or(0, |attempt| attempt.round);
        let unknown = if task.unpriced > 0 { "?" } else { "" };
        Row {
            task: one_line(&match key {
                Key::WHOLE if task.attempt.is_none() || run.unfinished > 0 => "Before the tasks".into(),
                Key::WHOLE => "Final checks".into(),
                _ => format!("{} {}", task.def.id, task.def.title),
            }),
            mood,
            step,
            round: match round {
                _ if run.opening.goal.is_some() => format!("try {}", round + 1),
                0 => String::new(),
                _ => format!("fix {round}"),
            },
            model: task.calling.as_ref().map(|calling| one_line(&self.model(engine, key, calling))).unwrap_or_default(),
            time,
            cost: Spending::of([task]).cost().unwrap_or(unknown.into()),
            detail: one_line(self.activity.get(&key).unwrap_or(&detail)),
        }
    }

    /// The tier stands in for a model that is not known yet.
    fn model(&self, engine: &Engine, key: Key, calling: &Calling) -> String {
        let def = &engine.run()[key].def;
        let named = def.model.as_ref().filter(|_| calling.role.writes() && calling.tier == def.tier);
        let configured =
            engine.settings().config.agents.get(&calling.agent).and_then(|it| it.models.get(&calling.tier));
        let seen = self.models.get(&(calling.agent.clone(), calling.tier));
        named.or(configured).or(seen).cloned().unwrap_or_else(|| calling.tier.to_string())
    }
}

fn held(engine: &Engine, role: Role, now: Millis) -> Option<String> {
    let agent = engine.settings().agent_for(role);
    let until = engine.held_until(agent, now)?;
    Some(one_line(&format!("{agent} hit a rate limit; trying again in {}", clock(until - now + 999))))
}

fn working(job: &Job) -> (&'static str, String) {
    let step = match job {
        Job::Prepare | Job::Replan | Job::Base { .. } => "preparing",
        Job::Salvage => "recovering work",
        Job::CatchUp { .. } => "catching up",
        Job::Merge { .. } | Job::Land { .. } => "landing",
        Job::Conclude => "concluding",
        Job::Test(test) => {
            let step = match test.purpose {
                Purpose::Baseline => "baseline tests",
                Purpose::Task => "tests",
                Purpose::Merged => "merge tests",
                Purpose::Fresh => "final tests",
            };
            return (step, test.command.clone());
        }
        Job::Call(call) => match call.calling.role {
            Role::Implementer if call.calling.round > 0 => "fixing",
            Role::Implementer => "implementing",
            Role::Reviewer => "review",
            Role::SpecReviewer => "spec review",
            Role::QualityReviewer => "quality review",
            Role::ReReviewer => "re-review",
            Role::FinalReviewer => "final review",
            Role::Arbiter => "arbiter",
            Role::Preflight => "preflight",
            Role::Explorer => "exploring",
            Role::Critic => "critique",
            Role::Planner => "planning",
        },
    };
    (step, String::new())
}

/// Why a task has no job.
fn waiting(engine: &Engine, key: Key, now: Millis) -> (&'static str, String) {
    let run = engine.run();
    let for_call = |role| match held(engine, role, now) {
        Some(detail) => ("rate limit", detail),
        None => ("queued", format!("for the {role}")),
    };
    if let Some(open) = run.question_of(key) {
        return ("needs an answer", format!("question {}", open.question.id));
    }
    match step(run, engine.settings(), key) {
        Some(Step::Call(role)) => for_call(role),
        Some(Step::Arbitrate(..)) => for_call(Role::Arbiter),
        Some(Step::Test) => ("queued", "for the tests".into()),
        Some(Step::ByHand) => ("by hand", "until `git sdd submit`".into()),
        Some(Step::Paused) => ("paused", "for a missing feature".into()),
        Some(Step::Held) => ("waiting to land", "with the task that makes its tests pass".into()),
        Some(Step::Land) => {
            let below = run.foundations(key).last().map(|&below| format!("after task {}", run[below].def.id));
            ("waiting to land", below.unwrap_or_default())
        }
        _ => ("waiting", String::new()),
    }
}
