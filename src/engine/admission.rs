//! Whether an agent may be called now: the caps, the paths that others hold, rate limits and the budget.

use super::event::{Event, Key};
use super::item::Topic;
use super::job::Job;
use super::path::{Step, step};
use super::{Busy, Engine};
use crate::plan::overlap;
use crate::protocol::Role;

/// The item of a question about the limit on tokens, as against dollars.
pub(super) const TOKENS: &str = "budget_tokens";

/// For each test that may run at once, how many tasks may wait to be tested or to land before no more are started.
const BACKLOG: usize = 32;

impl Engine {
    /// The jobs that hold a place among the agents.
    fn agents(&self) -> impl Iterator<Item = (&Key, &Busy)> {
        self.busy.iter().filter(|(_, busy)| matches!(busy.job, Job::Call(_) | Job::Base { .. }))
    }

    pub(super) fn has_room(&self) -> bool {
        self.settings.config.jobs == 0 || self.agents().count() < self.settings.config.jobs
    }

    /// Whether so many wait for the tests that one more task would end no sooner, and would only build on an older tip.
    pub(super) fn is_backed_up(&self) -> bool {
        let run = self.run();
        let waits = |&&key: &&Key| matches!(step(run, &self.settings, key), Some(Step::Test | Step::Land));
        self.tests_running() > 0 && run.active.iter().filter(waits).count() >= BACKLOG * self.settings.config.test_jobs
    }

    pub(super) fn tests_running(&self) -> usize {
        self.busy.values().filter(|busy| matches!(busy.job, Job::Test(_))).count()
    }

    /// Whether this call may begin now. It takes all of its paths or none.
    pub(super) fn admits(&mut self, key: Key, role: Role) -> bool {
        let now = self.journal.now;
        if !self.has_room() {
            return false;
        }
        let mut free_at = self.limits.held_until(self.settings.agent_for(role), now);
        if role.writes() {
            let run = self.run();
            let paths = self.settings.scope(run, key).paths;
            let mut writers =
                self.agents().filter(|(_, busy)| !matches!(&busy.job, Job::Call(call) if !call.calling.role.writes()));
            let kind = run[key].def.kind.as_ref();
            let mut by_hand =
                run.active.iter().filter(|&&other| step(run, &self.settings, other) == Some(Step::ByHand));
            if by_hand.any(|&other| overlap(&self.settings.scope(run, other).paths, &paths)) {
                return false;
            }
            let mut alike = 0;
            let mut clashes = |(&other, busy): (&Key, &Busy)| {
                alike += usize::from(run[other].def.kind.as_ref() == kind);
                overlap(&busy.paths, &paths)
            };
            if writers.any(&mut clashes) {
                return false;
            }
            if let Some((name, limits)) = kind.and_then(|kind| self.settings.config.kinds.get_key_value(kind)) {
                if limits.max_running.is_some_and(|most| most > 0 && alike >= most) {
                    return false;
                }
                free_at =
                    free_at.max(limits.max_starts_per_minute.and_then(|most| self.limits.next_start(name, most, now)));
            }
        }
        if !self.within_budget() {
            return false;
        }
        free_at.inspect(|&at| self.wake_at(at)).is_none()
    }

    /// The limit that is reached, and how much of it is spent.
    fn overspent(&self) -> Option<(&'static str, String)> {
        let (run, config) = (self.run(), &self.settings.config);
        let usd = config.budget_usd.map(|limit| limit.max(run.budget_usd.unwrap_or(0.0)));
        let tokens = config.budget_tokens.map(|limit| limit.max(run.budget_tokens.unwrap_or(0)));
        let mut usage = self.settings.spent_elsewhere;
        usage += run.usage;
        let (cost, used) = (usage.cost_usd.unwrap_or(0.0), usage.tokens());
        let usd = usd.filter(|&limit| cost >= limit).map(|limit| ("budget_usd", format!("${cost:.2} of ${limit:.2}")));
        usd.or_else(|| tokens.filter(|&limit| used >= limit).map(|limit| (TOKENS, format!("{used} of {limit} tokens"))))
    }

    fn within_budget(&mut self) -> bool {
        let Some((limit, spent)) = self.overspent() else { return true };
        if self.run().question_about(Topic::Budget).is_none() {
            let text = format!("The budget is spent: {spent}. Answer with a new limit, or raise {limit}.");
            self.journal.ask(Key::WHOLE, Topic::Budget, text, vec![limit.into()]);
        }
        false
    }

    pub(super) fn lift_budget_question(&mut self) {
        if let Some(open) = self.run().question_about(Topic::Budget).filter(|_| self.overspent().is_none()) {
            let withdrawn = Event::Withdrawn { id: open.question.id.clone(), reason: "the budget was raised".into() };
            self.journal.record(Key::WHOLE, withdrawn);
        }
    }
}
