//! Scheduling and every rule, with no process, file or clock: outcomes go in, records and jobs come out.

mod admission;
mod errand;
pub mod event;
mod held;
pub mod item;
pub mod job;
mod journal;
pub mod kinship;
mod limits;
mod outcomes;
pub mod path;
pub mod planning;
mod ready;
mod replies;
mod rulings;
mod run;
mod schedule;
mod settings;
pub mod steer;
pub mod task;
#[cfg(test)]
mod tests;
mod train;
mod whole;

use std::collections::{BTreeMap, BTreeSet};

pub use event::{Event, Key, Millis, Record};
pub use journal::Journal;
pub use replies::{APPROVAL, salvaged, submit};
pub use run::{Run, RunState, TaskState};
pub use settings::{ROUNDS, Settings};

use job::Job;

pub struct Engine {
    journal: Journal,
    settings: Settings,
    busy: BTreeMap<Key, Busy>,
    /// The tasks that have yet to start, in the order to try them, as of a revision of the run.
    /// Beside each is the run's progress when it was last found to be distant.
    waiting: (Option<u32>, Vec<(Key, Option<u32>)>),
    /// Tasks whose dependencies' heads do not merge, with those heads.
    unmergeable: BTreeMap<Key, job::Ground>,
    train: Vec<train::Car>,
    limits: limits::Limits,
    prepared: bool,
    /// Why the run branch may not move, and when to look again.
    occupied: Option<(String, Millis)>,
    stop: Option<Stop>,
    cancelled: BTreeSet<Key>,
    turn: Turn,
}

struct Busy {
    job: Job,
    /// The task's epoch when the job began.
    epoch: u32,
    /// The paths that an implementer may write.
    paths: Vec<String>,
}

/// What the runner is to do, once it has stored the journal's records.
#[derive(Debug, Default)]
pub struct Turn {
    pub start: Vec<(Key, Job)>,
    pub cancel: Vec<Key>,
    /// When time alone lets something move.
    pub wake: Option<Millis>,
}

/// Why a run ends before its work does.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Interrupted,
    Failed(String),
    /// The run branch is checked out somewhere.
    Occupied(String),
}

impl Engine {
    pub fn new(journal: Journal, settings: Settings) -> Engine {
        Engine {
            journal,
            settings,
            busy: BTreeMap::new(),
            waiting: (None, Vec::new()),
            unmergeable: BTreeMap::new(),
            train: Vec::new(),
            limits: limits::Limits::default(),
            prepared: false,
            occupied: None,
            stop: None,
            cancelled: BTreeSet::new(),
            turn: Turn::default(),
        }
    }

    pub fn run(&self) -> &Run {
        self.journal.run()
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn journal(&mut self) -> &mut Journal {
        &mut self.journal
    }

    pub fn into_journal(self) -> Journal {
        self.journal
    }

    /// Starts nothing more, and cancels what runs. The first reason stands.
    pub fn stop(&mut self, stop: Stop) {
        self.stop.get_or_insert(stop);
    }

    pub fn stopped(&self) -> Option<&Stop> {
        self.stop.as_ref()
    }

    pub fn job(&self, key: Key) -> Option<&Job> {
        self.busy.get(&key).map(|busy| &busy.job)
    }

    /// When a rate limit on this agent ends, if one holds at `now`.
    pub fn held_until(&self, agent: &str, now: Millis) -> Option<Millis> {
        self.limits.held_until(agent, now)
    }

    pub fn has_jobs(&self) -> bool {
        !self.busy.is_empty()
    }

    /// Whether the task's implementer may be resumed, so that its worktree is worth keeping for it.
    pub fn may_resume(&self, key: Key) -> bool {
        !matches!(path::step(self.run(), &self.settings, key), None | Some(path::Step::Land))
    }
}
