//! Starts every job that the rules and the caps allow.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::event::{Called, Calling, Event, Key, Millis, Purpose};
use super::item::{By, Kind, Settlement, Topic, Tracked};
use super::job::{Call, Ground, Job, Test};
use super::path::{Step, step};
use super::ready::{self, Readiness};
use super::task::Task;
use super::{Busy, Engine, Stop, Turn, rulings};
use crate::plan::overlap;
use crate::protocol::{Matter, Role};

impl Engine {
    /// Decides all that can be decided now. The journal's `now` is the time.
    pub fn advance(&mut self) -> Turn {
        // One decision may allow another, so go round until nothing new is recorded.
        while self.stop.is_none() {
            let before = self.journal.unstored();
            self.pass();
            if self.journal.unstored() == before {
                break;
            }
        }
        if let Some((reason, _)) = self.occupied.as_ref().filter(|_| self.busy.is_empty() && self.turn.wake.is_none()) {
            self.stop(Stop::Occupied(reason.clone()));
        }
        if let Some(&(_, retry)) = self.occupied.as_ref().filter(|(_, retry)| *retry > self.journal.now) {
            self.wake_at(retry);
        }
        let pointless = |(key, busy): &(&Key, &Busy)| self.stop.is_some() || busy.epoch != self.run()[**key].epoch;
        for key in self.busy.iter().filter(pointless).map(|(key, _)| *key).collect::<Vec<_>>() {
            self.cancel(key);
        }
        self.turn.wake.take_if(|_| self.stop.is_some());
        std::mem::take(&mut self.turn)
    }

    fn pass(&mut self) {
        self.lift_budget_question();
        self.salvage();
        if !self.open_run() {
            return;
        }
        self.drive_train();
        // Work in hand goes first: it is nearer to landing, and it holds a worktree.
        let mut active = self.in_play();
        active.sort_by_key(|&key| Reverse(self.run()[key].def.chain));
        for key in active {
            self.drive(key);
        }
        if self.settings.only.is_none() {
            self.start_tasks();
            self.close_run();
            self.settle_held();
        }
    }

    /// The started tasks that this runner moves, with the final stage once it is its turn.
    pub(super) fn in_play(&self) -> Vec<Key> {
        let run = self.run();
        let closing = run.unfinished == 0 && !run.is_complete() && run[Key::WHOLE].attempt.is_some();
        let keys = run.active.iter().copied().chain(closing.then_some(Key::WHOLE));
        keys.filter(|&key| self.settings.only.is_none_or(|only| only == key)).collect()
    }

    /// Closes the calls that a dead runner left open.
    fn salvage(&mut self) {
        if self.prepared {
            return;
        }
        let open = self.run().all().iter().filter(|task| !self.busy.contains_key(&task.key()));
        let open: Vec<_> =
            open.filter_map(|task| Some((task.key(), task.calling.as_ref()?.role, task.in_hand().is_some()))).collect();
        for (key, role, in_hand) in open {
            if role.writes() && in_hand {
                self.launch(key, Job::Salvage);
            } else {
                self.journal.record(key, Event::Called(Called::interrupted(role)));
            }
        }
    }

    /// Takes a started task as far as it can go now.
    pub(super) fn drive(&mut self, key: Key) {
        while !self.busy.contains_key(&key) {
            let Some(step) = step(self.run(), &self.settings, key) else { return };
            let before = self.journal.unstored();
            self.take(key, step);
            if self.journal.unstored() == before {
                return;
            }
        }
    }

    pub(super) fn take(&mut self, key: Key, step: Step) {
        let head = self.run()[key].attempt.as_ref().map_or(self.run().tip, |attempt| attempt.head);
        match step {
            Step::Paused | Step::ByHand | Step::Salvage | Step::Held | Step::Land => {}
            Step::Ask { topic, text, items } => drop(self.journal.ask(key, topic, text, items)),
            Step::Call(role) => self.call(key, role, None, Vec::new()),
            Step::Arbitrate(matter, items) => self.call(key, Role::Arbiter, Some(matter), items),
            Step::Refuse(id) => {
                rulings::refuse(&mut self.journal, key, &id, By::Runner, "This run grants no requests.")
            }
            Step::Unblock => self.unblock(key),
            Step::CatchUp if self.awaits_holder(key) => {}
            Step::CatchUp => self.catch_up(key),
            Step::Round { number, fresh } => self.journal.record(key, Event::Round { number, fresh }),
            Step::Prove => self.journal.record(key, Event::Proven { head, red: false }),
            Step::Test => {
                let command = self.settings.quick_test(self.run()).unwrap_or_default().to_owned();
                self.test(key, Test { purpose: Purpose::Task, commit: head, command });
            }
        }
    }

    fn unblock(&mut self, key: Key) {
        let Some(feature) = self.run()[key].feature.clone() else { return };
        self.journal.record(key, Event::Feature { feature: None });
        if feature.import.is_some_and(|import| self.run()[import].is_landed()) {
            self.journal.settle_all(
                key,
                |kind| kind == Kind::Feature,
                Settlement::Addressed,
                By::Runner,
                "it was built",
            );
            self.journal.record(key, Event::Behind);
            self.journal
                .tell(key, format!("The feature that this task lacked is now in the worktree: {}", feature.title));
        }
    }

    /// Whether a file that this task was granted, or conflicts in, is being changed by one that will land without its help.
    /// Waiting for that spares a conflict, and cannot deadlock.
    fn awaits_holder(&self, key: Key) -> bool {
        let run = self.run();
        let clashes = |task: &Task, is_wanted: fn(&Tracked) -> bool| -> Vec<String> {
            let conflicts =
                task.items.iter().filter(|tracked| tracked.item.kind == Kind::Conflict && is_wanted(tracked));
            conflicts.flat_map(|tracked| tracked.item.files.clone()).collect()
        };
        let open = clashes(&run[key], |tracked| tracked.ruling.is_none());
        let holds = |&other: &Key| {
            let task = &run[other];
            let waits = |step| matches!(step, Step::Paused | Step::ByHand | Step::Held | Step::CatchUp);
            let moving = self.busy.contains_key(&other) || !step(run, &self.settings, other).is_none_or(waits);
            let shares = overlap(&run[key].granted, &task.def.scope)
                || overlap(&run[key].granted, &task.granted)
                || clashes(task, |_| true).iter().any(|path| open.contains(path));
            other != key && shares && moving && run.foundations(other).is_empty()
        };
        self.in_play().iter().any(holds)
    }

    pub(super) fn catch_up(&mut self, key: Key) {
        let on = self.run()[key].attempt.iter().flat_map(|attempt| attempt.on.clone()).collect::<Vec<_>>();
        self.launch(key, Job::CatchUp(self.ground(&on)));
    }

    /// The run branch, with those of these tasks and of the ones under them that have not landed.
    pub(super) fn ground(&self, on: &[Key]) -> Ground {
        let run = self.run();
        let unlanded = on.iter().filter(|&&key| !run[key].is_landed());
        let below: BTreeSet<_> = unlanded.flat_map(|&key| run.foundations(key).into_iter().chain([key])).collect();
        let ranges = run.bottom_up(below).into_iter().filter_map(|key| run[key].in_hand()?.proven);
        Ground { tip: run.tip, ranges: ranges.collect() }
    }

    fn start_tasks(&mut self) {
        let run = self.journal.run();
        if self.waiting.0 != Some(run.revision) {
            self.waiting = (Some(run.revision), ready::waiting(run).into_iter().map(|key| (key, None)).collect());
        }
        let wave = ready::current_wave(run, &self.settings);
        let mut waiting = std::mem::take(&mut self.waiting.1);
        let mut has_room = self.has_room() && !self.is_backed_up();
        waiting.retain_mut(|(key, distant_at)| {
            let run = self.run();
            if !has_room || *distant_at == Some(run.progress) {
                return true;
            }
            let is_unstarted = run[*key].is_unstarted();
            if is_unstarted && wave.is_none_or(|wave| run[*key].def.wave <= wave) {
                match ready::readiness(run, &self.settings, *key) {
                    Readiness::Distant => *distant_at = Some(run.progress),
                    Readiness::Wait => {}
                    readiness => {
                        self.try_start(*key, readiness);
                        has_room = self.has_room();
                    }
                }
            }
            is_unstarted
        });
        self.waiting.1 = waiting;
    }

    fn try_start(&mut self, key: Key, readiness: Readiness) {
        let run = self.run();
        if self.busy.contains_key(&key) || run.question_of(key).is_some() {
            return;
        }
        match readiness {
            Readiness::Orphaned(skipped) => {
                let skipped = &run[skipped].def;
                let text = format!(
                    "This task needs task {} ({}), which was skipped. `retry` runs it all the same.",
                    skipped.id, skipped.title
                );
                self.journal.ask(key, Topic::Blocked, text, Vec::new());
            }
            Readiness::Go(on) if on.is_empty() || self.unmergeable.get(&key) != Some(&self.ground(&on)) => {
                if !self.admits(key, Role::Implementer) {
                    return;
                }
                if on.is_empty() {
                    self.journal.record(key, Event::Started { base: self.run().tip, on });
                    self.drive(key);
                } else {
                    self.launch(key, Job::Base { ground: self.ground(&on), on });
                }
            }
            _ => {}
        }
    }

    pub(super) fn call(&mut self, key: Key, role: Role, matter: Option<Matter>, mut items: Vec<String>) {
        if !self.admits(key, role) {
            return;
        }
        let run = self.run();
        let task = &run[key];
        let attempt = task.attempt.as_ref().filter(|_| role != Role::Preflight);
        let (mut base, head) = attempt.map_or((run.tip, run.tip), |attempt| (attempt.base, attempt.head));
        match role {
            Role::FinalReviewer => base = run.start,
            Role::ReReviewer => {
                base = attempt.and_then(|attempt| attempt.seen).unwrap_or(base);
                items = task.open(Kind::Finding).map(|tracked| tracked.item.id.clone()).collect();
            }
            _ => {}
        }
        let (tier, agent) = (self.settings.tier_for(run, key, role), self.settings.agent_for(role).into());
        let calling = Calling { role, round: attempt.map_or(0, |attempt| attempt.round), tier, agent };
        if let Some(kind) = task.def.kind.clone().filter(|_| role.writes()) {
            self.limits.started(&kind, self.journal.now);
        }
        self.journal.record(key, Event::Calling(calling.clone()));
        self.launch(key, Job::Call(Call { calling, head, base, matter, items }));
    }

    pub(super) fn test(&mut self, key: Key, test: Test) {
        if self.tests_running() < self.settings.config.test_jobs {
            self.launch(key, Job::Test(test));
        }
    }

    pub(super) fn launch(&mut self, key: Key, job: Job) {
        let writes = matches!(&job, Job::Base { .. }) || matches!(&job, Job::Call(call) if call.calling.role.writes());
        let paths = if writes { self.settings.scope(self.run(), key).paths } else { Vec::new() };
        self.busy.insert(key, Busy { job: job.clone(), epoch: self.run()[key].epoch, paths });
        self.turn.start.push((key, job));
    }

    pub(super) fn cancel(&mut self, key: Key) {
        if self.busy.contains_key(&key) && self.cancelled.insert(key) {
            self.turn.cancel.push(key);
        }
    }

    pub(super) fn wake_at(&mut self, at: Millis) {
        self.turn.wake = Some(self.turn.wake.map_or(at, |wake| wake.min(at)));
    }
}
