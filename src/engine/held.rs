//! Tasks that are red on purpose, once nothing else can move.

use std::collections::BTreeSet;

use super::Engine;
use super::event::{Event, Key};
use super::item::Topic;
use super::journal::Journal;
use super::path::{Step, step};
use super::ready::{self, is_held};

impl Engine {
    /// Tries each way in which a held task may yet pass, and then asks.
    pub(super) fn settle_held(&mut self) {
        let run = self.run();
        let may_move = |&key: &Key| {
            matches!(step(run, &self.settings, key), Some(Step::ByHand | Step::Land)) || run[key].feature.is_some()
        };
        let waits = self.has_jobs() || self.turn.wake.is_some() || self.occupied.is_some() || !run.questions.is_empty();
        if waits || run.active.iter().any(may_move) {
            return;
        }
        let held: Vec<_> = run.active.iter().copied().filter(|&key| is_held(run, &self.settings, key)).collect();
        // What makes its tests pass may have landed beside it.
        let is_behind = |&key: &Key| {
            run.foundations(key).is_empty() && run[key].in_hand().is_some_and(|attempt| attempt.base != run.tip)
        };
        if let Some(key) = held.iter().copied().find(is_behind) {
            self.catch_up(key);
        } else if let Some((below, key)) = self.siblings(&held) {
            self.journal.record(key, Event::Stacked { on: below });
            self.catch_up(key);
        } else if let Some(key) = held.into_iter().max_by_key(|&key| (run[key].def.wave, run.foundations(key).len())) {
            let text = "This task leaves a test failing on purpose, and no later task makes it pass.".into();
            self.journal.ask(key, Topic::Blocked, text, Vec::new());
        }
    }

    /// Two held tasks that belong together and have not met: each does a part of what one red test asks for, or a third
    /// task needs both and they conflict.
    fn siblings(&self, held: &[Key]) -> Option<(Key, Key)> {
        let run = self.run();
        let below: BTreeSet<_> = run.active.iter().flat_map(|&key| run.foundations(key)).collect();
        let tops: Vec<_> = held.iter().copied().filter(|key| !below.contains(key)).collect();
        let stuck = self.unmergeable.keys().filter(|&&key| run[key].is_unstarted());
        let stuck: Vec<_> = stuck.map(|&key| &ready::needed(run, key) | &ready::earlier(run, key)).collect();
        let belong = |&(one, other): &(Key, Key)| {
            !run.foundations(one).is_disjoint(&run.foundations(other))
                || stuck.iter().any(|needs| needs.contains(&one) && needs.contains(&other))
        };
        tops.iter()
            .enumerate()
            .flat_map(|(at, &one)| tops[at + 1..].iter().map(move |&other| (one, other)))
            .find(belong)
    }
}

impl Journal {
    /// Takes back the question about a held task, since what it waits for may be there now.
    pub(super) fn reconsider_held(&mut self) {
        let run = self.run();
        let is_held = |key: Key| run[key].failures == 0 && run[key].in_hand().is_some_and(|attempt| attempt.red);
        let asked =
            run.questions.iter().filter(|open| open.question.kind == Topic::Blocked && open.question.items.is_empty());
        for key in asked.map(|open| open.key).filter(|&key| is_held(key)).collect::<Vec<_>>() {
            self.withdraw(key, "the plan or the run branch has changed");
        }
    }
}
