//! Writing events: each one changes the state at once and waits to be stored.

use super::event::{Event, Key, Millis, Record};
use super::item::{By, Item, Kind, Question, Settlement, Topic};
use super::run::Run;

pub struct Journal {
    run: Run,
    /// The time that new records get.
    pub now: Millis,
    unstored: Vec<Record>,
}

impl Journal {
    pub fn new(run: Run) -> Journal {
        Journal { now: run.updated_at, run, unstored: Vec::new() }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn into_run(self) -> Run {
        self.run
    }

    /// Takes in a record that another process stored.
    pub fn read(&mut self, record: &Record) -> anyhow::Result<()> {
        self.run.read(record)
    }

    pub fn record(&mut self, key: Key, event: Event) {
        let record = Record { at: self.now, key, event };
        self.run.apply(&record);
        self.unstored.push(record);
    }

    /// The records since the last call, which must be stored before anything acts on them.
    pub fn take(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.unstored)
    }

    pub(super) fn unstored(&self) -> usize {
        self.unstored.len()
    }

    pub(super) fn raise(&mut self, key: Key, mut item: Item) -> String {
        let prefix = if matches!(item.kind, Kind::Finding | Kind::PlanConflict) { 'f' } else { 'i' };
        let id = format!("{prefix}{}", self.run.items_raised + 1);
        item.id.clone_from(&id);
        self.record(key, Event::Raised { item });
        id
    }

    pub(super) fn settle(&mut self, key: Key, id: &str, settlement: Settlement, by: By, reason: &str) {
        self.record(key, Event::Settled { id: id.into(), settlement, by, reason: reason.into() });
    }

    pub(super) fn settle_all(
        &mut self,
        key: Key,
        which: impl Fn(Kind) -> bool,
        settlement: Settlement,
        by: By,
        reason: &str,
    ) {
        let open = self.run[key].open_items().filter(|tracked| which(tracked.item.kind));
        for id in open.map(|tracked| tracked.item.id.clone()).collect::<Vec<_>>() {
            self.settle(key, &id, settlement, by, reason);
        }
    }

    pub(super) fn tell(&mut self, key: Key, text: String) {
        self.record(key, Event::Told { text });
    }

    pub fn ask(&mut self, key: Key, kind: Topic, text: String, items: Vec<String>) -> String {
        let id = format!("q{}", self.run.questions_asked + 1);
        self.record(key, Event::Asked { question: Question { id: id.clone(), kind, text, items } });
        id
    }

    /// Closes the task's question, if it has one, without an answer.
    pub(super) fn withdraw(&mut self, key: Key, reason: &str) {
        if let Some(id) = self.run.question_of(key).map(|open| open.question.id.clone()) {
            self.record(key, Event::Withdrawn { id, reason: reason.into() });
        }
    }

    /// Gives up a task's work in hand: rules on all that is open, and restarts the tasks that were built on it.
    pub(super) fn abandon(&mut self, key: Key, by: By, reason: &str) {
        let above = self.run.active.iter().filter(|&&other| self.run.foundations(other).contains(&key));
        let cause = format!("task {} was dropped, and this was built on it", self.run[key].def.id);
        for other in above.copied().collect::<Vec<_>>() {
            self.close_up(other, By::Runner, &cause);
            self.record(other, Event::Restarted { reason: cause.clone() });
        }
        self.close_up(key, by, reason);
    }

    pub(super) fn close_up(&mut self, key: Key, by: By, reason: &str) {
        self.withdraw(key, reason);
        self.settle_all(key, |_| true, Settlement::Dropped, by, reason);
    }
}
