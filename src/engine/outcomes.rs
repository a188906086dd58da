//! Turns the outcome of a job into events.

use super::event::{CallEnd, Called, Event, Key, Millis, Purpose, TestRun};
use super::item::{Item, Kind, Topic};
use super::job::{Call, Job, Outcome, Reply};
use super::train::{CONFLICT, Car, CarState};
use super::{Engine, Stop, replies};

/// How long to leave the run branch alone after finding it checked out.
const OCCUPIED_RETRY: Millis = 2_000;

impl Engine {
    /// Takes in the outcome of the job that `key` had. The journal's `now` is the time.
    pub fn finish(&mut self, key: Key, outcome: Outcome) {
        let Some(busy) = self.busy.remove(&key) else { return };
        self.cancelled.remove(&key);
        // The task may have been skipped or restarted meanwhile.
        let current = busy.epoch == self.run()[key].epoch;
        match (busy.job, outcome) {
            (_, Outcome::Failed(reason)) => self.stop(Stop::Failed(reason)),
            (_, Outcome::Prepared) => self.prepared = true,
            (_, Outcome::Replanned(tasks)) => self.journal.record(key, Event::Planned { tasks }),
            (Job::Base { on, .. }, Outcome::Based(base)) if current && self.can_build_on(key, &on) => {
                self.journal.record(key, Event::Started { base, on });
                // It has been holding a place among the agents.
                if self.stop.is_none() {
                    self.drive(key);
                }
            }
            (Job::Base { ground, .. }, Outcome::Conflict { .. }) => drop(self.unmergeable.insert(key, ground)),
            (Job::Call(call), Outcome::Called(reply)) => self.take_reply(key, Some(&call), *reply, current),
            (_, Outcome::Called(reply)) => self.take_reply(key, None, *reply, current),
            (_, Outcome::CaughtUp { base, head, content, conflicts }) if current => {
                self.journal.record(key, Event::CaughtUp { base, head, content, conflicts: conflicts.clone() });
                // A held task catches up with no call to follow, and its markers must not reach the gates.
                if !conflicts.is_empty() && self.run()[key].in_hand().is_some_and(|attempt| !attempt.due) {
                    self.journal.raise(key, Item::new(Kind::Conflict, CONFLICT).on(conflicts));
                }
            }
            (_, Outcome::Tested(test)) => self.take_test(key, test, current),
            (Job::Merge { onto, .. }, Outcome::Merged { landings, content }) => {
                if let Some(car) = self.car(key).filter(|car| car.onto == onto) {
                    car.state = CarState::Merged { landings, content, failed: false };
                }
            }
            (Job::Merge { onto, .. }, Outcome::Conflict { key: culprit, files }) => {
                if let Some(car) = self.car(key).filter(|car| car.onto == onto) {
                    car.state = CarState::Conflict { key: culprit, files };
                }
            }
            (Job::Land { landings, .. }, Outcome::Landed) => {
                self.occupied = None;
                self.train.retain(|car| car.key != key);
                let test = self.settings.test(self.run()).filter(|_| self.run().has_any_pass()).map(String::from);
                for landing in landings {
                    super::planning::landed(&mut self.journal, landing, test.clone());
                }
            }
            (_, Outcome::Concluded(tip)) => {
                self.occupied = None;
                if tip != self.run().tip {
                    self.journal.record(key, Event::Moved { tip });
                }
                self.journal.record(key, Event::Completed);
            }
            (_, Outcome::Moved(tip)) => {
                self.occupied = None;
                self.journal.record(Key::WHOLE, Event::Moved { tip });
            }
            (_, Outcome::Occupied(reason)) => self.occupied = Some((reason, self.journal.now + OCCUPIED_RETRY)),
            _ => {}
        }
    }

    fn car(&mut self, key: Key) -> Option<&mut Car> {
        self.train.iter_mut().find(|car| car.key == key)
    }

    /// Whether the task is still to start, and none of these was dropped while its base was being made.
    fn can_build_on(&self, key: Key, on: &[Key]) -> bool {
        let run = self.run();
        let stands = |&below: &Key| {
            run[below].is_landed() || run[below].in_hand().is_some_and(|attempt| attempt.proven.is_some())
        };
        run[key].attempt.is_none() && on.iter().all(stands)
    }

    fn take_reply(&mut self, key: Key, call: Option<&Call>, mut reply: Reply, current: bool) {
        if let Some(call) = call {
            replies::vet(call, &mut reply);
            self.heed(&call.calling.agent, &mut reply.called.end);
            self.check_metered(&call.calling.agent, &reply.called);
        }
        if !current && matches!(reply.called.end, CallEnd::Failed(_)) {
            reply.called.end = CallEnd::Interrupted;
        }
        self.journal.record(key, Event::Called(reply.called));
        if !current {
            return;
        }
        if let Some(work) = &reply.work {
            self.journal.record(key, Event::Worked(work.clone()));
        }
        if let (Some(call), Some(response)) = (call, reply.response) {
            replies::respond(&mut self.journal, &self.settings, key, call, response);
        }
        if let Some(work) = &reply.work {
            replies::take_audit(&mut self.journal, key, work);
        }
    }

    /// Acts on what a call's end says about its provider.
    fn heed(&mut self, agent: &str, end: &mut CallEnd) {
        match end {
            CallEnd::Responded => self.limits.answered(agent),
            CallEnd::Fatal(reason) => self.stop(Stop::Failed(reason.clone())),
            CallEnd::Limited { reason, wait } => {
                *wait = self.limits.strike(agent, *wait, self.journal.now);
                if wait.is_none() {
                    self.stop(Stop::Failed(format!("{agent} has refused every call for too long: {reason}")));
                }
            }
            _ => {}
        }
    }

    /// Whether a program reports its usage, or opencode knows a model's price, shows only once work has been done.
    fn check_metered(&mut self, agent: &str, called: &Called) {
        let (config, mut usage) = (&self.settings.config, self.run().writers_usage);
        usage += called.usage;
        let (budget, measure) = match (config.budget_usd, config.budget_tokens) {
            _ if !called.role.writes() || called.end != CallEnd::Responded => return,
            (Some(_), _) if usage.cost_usd.is_none() => ("budget_usd", "cost"),
            (_, Some(_)) if usage.tokens() == 0 => ("budget_tokens", "tokens"),
            _ => return,
        };
        self.stop(Stop::Failed(format!("{budget} cannot be enforced, since {agent} reports no {measure}; unset it")));
    }

    fn take_test(&mut self, key: Key, test: TestRun, current: bool) {
        self.journal.record(key, Event::Tested(test.clone()));
        if test.passed || !current {
            return;
        }
        match test.purpose {
            Purpose::Baseline => {
                let text = format!(
                    "`{}` already fails, before any task. `untested` runs without the test gate.",
                    test.command
                );
                self.journal.ask(key, Topic::Baseline, text, Vec::new());
            }
            Purpose::Task if self.run()[key].may_be_red() => {
                self.journal.record(key, Event::Proven { head: test.commit, red: true })
            }
            Purpose::Task => {
                self.journal.raise(key, Item::new(Kind::Tests, "The tests fail."));
                // The fault may lie in the unlanded work that it started on, and be mended there by now.
                if self.run()[key].in_hand().is_some_and(|attempt| !attempt.on.is_empty()) {
                    self.journal.record(key, Event::Behind);
                }
            }
            Purpose::Fresh => {
                let text = "The tests fail in a fresh worktree. A file that they need may be ignored by git or never committed.";
                self.journal.raise(key, Item::new(Kind::Tests, text));
                self.journal.record(key, Event::Behind);
            }
            Purpose::Merged => {
                let car = self.car(key).filter(|car| car.top() == Some(test.commit));
                if let Some(CarState::Merged { failed, .. }) = car.map(|car| &mut car.state) {
                    *failed = true;
                }
            }
        }
    }
}
