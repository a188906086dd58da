//! Landing. Cleared tasks line up, each merged onto the one before, so that their trees can be tested side by side.
//!
//! Only the first car is ever blamed or landed: all that is under it has passed.

use super::Engine;
use super::event::{Event, Key, Purpose};
use super::item::{By, Item, Kind};
use super::job::{Job, Landing, Test};
use super::path::{Step, step};
use super::ready::is_held;
use crate::git::Sha;

pub(super) const CONFLICT: &str = "These files conflict with the run branch, which is now merged into the worktree.";

pub(super) struct Car {
    /// The tasks that land together, with their heads: those that are held, then the one whose turn it is.
    tasks: Vec<(Key, Sha)>,
    pub key: Key,
    pub onto: Sha,
    pub state: CarState,
}

pub(super) enum CarState {
    Merging,
    Conflict { key: Key, files: Vec<String> },
    Merged { landings: Vec<Landing>, content: Sha, failed: bool },
}

impl Car {
    /// The commit that the next car is merged onto, unless this one is not going to land.
    pub fn top(&self) -> Option<Sha> {
        match &self.state {
            CarState::Merged { landings, failed: false, .. } => landings.last().map(|landing| landing.commit),
            _ => None,
        }
    }
}

impl Engine {
    pub(super) fn drive_train(&mut self) {
        self.uncouple();
        self.blame_first();
        for position in 0..self.train.len() {
            self.move_car(position);
        }
        self.couple();
    }

    /// Drops the cars from the first one that no longer describes what would land.
    fn uncouple(&mut self) {
        let mut onto = Some(self.run().tip);
        let mut sound = 0;
        for car in &self.train {
            let landing = self.busy.get(&car.key).is_some_and(|busy| matches!(busy.job, Job::Land { .. }));
            if !landing
                && (onto != Some(car.onto) || self.load(car.key, &self.train[..sound]).as_ref() != Some(&car.tasks))
            {
                break;
            }
            onto = car.top();
            sound += 1;
        }
        for car in self.train.split_off(sound) {
            self.cancel(car.key);
        }
    }

    /// What would land with this task behind those cars, if it may land at all.
    fn load(&self, key: Key, ahead: &[Car]) -> Option<Vec<(Key, Sha)>> {
        let run = self.run();
        let attempt = run[key].in_hand()?;
        if step(run, &self.settings, key)? != Step::Land || (key == Key::WHOLE && attempt.head == attempt.base) {
            return None;
        }
        let aboard = |key: &Key| ahead.iter().any(|car| car.tasks.iter().any(|(other, _)| other == key));
        let tasks: Vec<_> = run.foundations(key).into_iter().filter(|key| !aboard(key)).collect();
        if !tasks.iter().all(|&below| is_held(run, &self.settings, below)) {
            return None;
        }
        run.bottom_up(tasks).into_iter().chain([key]).map(|key| Some((key, run[key].in_hand()?.head))).collect()
    }

    fn couple(&mut self) {
        // One more than can be tested, so that the next merge is ready when a test ends.
        let onto = self.train.last().map_or(Some(self.run().tip), Car::top);
        let Some(onto) = onto.filter(|_| self.train.len() <= self.settings.config.test_jobs) else { return };
        let free = |key: &Key| !self.busy.contains_key(key) && self.train.iter().all(|car| car.key != *key);
        let next = self.in_play().into_iter().filter(free).find_map(|key| Some((key, self.load(key, &self.train)?)));
        if let Some((key, tasks)) = next {
            self.launch(key, Job::Merge { onto, tasks: tasks.iter().map(|(key, _)| *key).collect() });
            self.train.push(Car { tasks, key, onto, state: CarState::Merging });
        }
    }

    fn move_car(&mut self, position: usize) {
        let car = &self.train[position];
        let (CarState::Merged { landings, content, .. }, Some(commit)) = (&car.state, car.top()) else { return };
        if self.busy.contains_key(&car.key) {
            return;
        }
        let run = self.run();
        // A goal may be to make the tests pass, and a feature that it waits for cannot do that for it.
        let serves_goal = run.opening.goal.is_some() && run[car.key].import.is_some_and(|import| !import.upstream);
        let is_due = |test: &&str| {
            !run.has_passed(test, *content) && (!serves_goal || self.settings.stand_in || run.has_ever_passed(test))
        };
        match self.settings.test(run).filter(is_due) {
            Some(command) => self.test(car.key, Test { purpose: Purpose::Merged, commit, command: command.into() }),
            None if position == 0 && self.branch_is_free() => {
                self.launch(car.key, Job::Land { from: car.onto, landings: landings.clone() });
            }
            None => {}
        }
    }

    /// Sends the first car's task back to its implementer if it conflicts or fails.
    fn blame_first(&mut self) {
        let Some(car) = self.train.first().filter(|car| !self.busy.contains_key(&car.key)) else { return };
        let (key, item) = match &car.state {
            CarState::Conflict { key, files } => (*key, Item::new(Kind::Conflict, CONFLICT).on(files.clone())),
            CarState::Merged { failed: true, .. } => {
                (car.key, Item::new(Kind::Tests, "The tests fail once the task is merged with the run branch."))
            }
            _ => return,
        };
        self.train.clear();
        let task = &self.run()[key];
        let Some(attempt) = task.in_hand() else { return };
        if item.kind == Kind::Tests && task.may_be_red() {
            return self.journal.record(key, Event::Proven { head: attempt.head, red: true });
        }
        // Whoever settles a conflict has to write the files that it is in.
        let matcher = self.settings.scope(self.run(), key).matcher();
        let lacking = item.files.iter().filter(|path| !matcher.allows(path)).cloned();
        let (protected, paths): (Vec<_>, Vec<_>) = lacking.partition(|path| matcher.is_protected(path));
        if !protected.is_empty() {
            let text = "Its conflicts with the run branch cannot be settled without them.";
            self.journal.raise(key, Item::new(Kind::Scope, text).on(protected));
        }
        if !paths.is_empty() {
            self.journal.record(key, Event::Granted { paths, by: By::Runner });
        }
        self.journal.raise(key, item);
        self.journal.record(key, Event::Behind);
    }
}
