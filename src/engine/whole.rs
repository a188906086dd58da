//! A run's path around its tasks: baseline and preflight before them, the last checks after.

use super::Engine;
use super::event::{Event, Gate, Key, Purpose};
use super::item::Topic;
use super::job::{Job, Test};
use super::path::{Step, hindrance, step};
use super::task::Task;
use crate::protocol::Role;

const WHOLE: Key = Key::WHOLE;

impl Engine {
    /// Does what must come before any task moves. Returns whether all of that is done.
    pub(super) fn open_run(&mut self) -> bool {
        self.drop_stale_baseline();
        let run = self.run();
        if run.is_complete() {
            return false;
        }
        let busy = self.busy.contains_key(&WHOLE);
        if !self.prepared {
            if !self.has_jobs() {
                self.launch(WHOLE, Job::Prepare);
            }
            return false;
        }
        // With no task left, or one handed in alone, the gates that follow say all that a baseline would.
        if run.unfinished == 0 || self.settings.only.is_some() {
            return true;
        }
        let asked =
            run.question_of(WHOLE).is_some_and(|open| matches!(open.question.kind, Topic::Baseline | Topic::Preflight));
        // A goal may well be to make failing tests pass.
        let untried = self.settings.test(run).filter(|test| run.opening.goal.is_none() && !run.has_ever_passed(test));
        let unread = self.settings.wants_preflight(run) && run[WHOLE].attempt.is_none();
        if !(asked || untried.is_some() || unread || run.graph_is_stale) {
            return true;
        }
        if busy || asked {
            return false;
        }
        if let Some(command) = untried {
            self.test(WHOLE, Test { purpose: Purpose::Baseline, commit: run.tip, command: command.into() });
        } else if run.graph_is_stale {
            self.launch(WHOLE, Job::Replan);
        } else {
            self.take(WHOLE, hindrance(run, WHOLE).unwrap_or(Step::Call(Role::Preflight)));
        }
        false
    }

    /// A failed baseline says nothing about another command, or another commit.
    fn drop_stale_baseline(&mut self) {
        let run = self.run();
        let Some(baseline) = run.baseline.as_ref().filter(|_| run.question_about(Topic::Baseline).is_some()) else {
            return;
        };
        if baseline.commit != run.tip || self.settings.test(run) != Some(&baseline.command) {
            self.journal.withdraw(WHOLE, "the test command or the commit has changed");
        }
    }

    /// The final review and its fix wave take a task's path; then come the last test run and the concerns.
    pub(super) fn close_run(&mut self) {
        let run = self.run();
        if run.unfinished > 0 || self.has_jobs() || !self.train.is_empty() {
            return;
        }
        if !run.all().iter().any(Task::is_landed) {
            self.journal.withdraw(WHOLE, "no task is left");
            return self.journal.record(WHOLE, Event::Completed);
        }
        let Some(attempt) = &run[WHOLE].attempt else {
            let base = run.tip;
            self.journal.withdraw(WHOLE, "no task is left");
            return self.journal.record(WHOLE, Event::Started { base, on: Vec::new() });
        };
        if attempt.head != attempt.base || step(run, &self.settings, WHOLE) != Some(Step::Land) {
            return;
        }
        let known = run.waived.contains(&Gate::FinalTests)
            || run.fresh.as_ref().is_some_and(|test| test.passed && test.commit == run.tip);
        match self.settings.test(run).filter(|_| !known) {
            Some(command) => {
                self.test(WHOLE, Test { purpose: Purpose::Fresh, commit: run.tip, command: command.into() })
            }
            None if self.branch_is_free() => self.launch(WHOLE, Job::Conclude),
            None => {}
        }
    }

    pub(super) fn branch_is_free(&self) -> bool {
        self.occupied.as_ref().is_none_or(|(_, retry)| *retry <= self.journal.now)
    }
}
