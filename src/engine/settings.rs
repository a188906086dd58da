//! The configuration as the rules see it.

use super::event::{Gate, Key};
use super::run::Run;
use crate::config::{Config, ReviewMode};
use crate::plan::Scope;
use crate::protocol::{Role, Tier, Usage};

/// Fix rounds for one task, and how many of them resume the same agent.
pub const ROUNDS: u32 = 5;
pub(super) const RESUMED_ROUNDS: u32 = 3;

#[derive(Clone, Default)]
pub struct Settings {
    pub config: Config,
    /// The agent for roles that name none.
    pub agent: String,
    /// The test command, configured or detected.
    pub test: Option<String>,
    /// `test` is not the project's, but a command of ours that stands in for one.
    pub stand_in: bool,
    pub infer_deps: bool,
    /// What other runs have spent of the same budget.
    pub spent_elsewhere: Usage,
    /// Move this task alone.
    pub only: Option<Key>,
}

impl Settings {
    /// The test command, unless the user chose to run without it.
    pub fn test(&self, run: &Run) -> Option<&str> {
        let waived =
            |test: &&str| run.waived.iter().any(|gate| matches!(gate, Gate::Tests(command) if command == test));
        self.test.as_deref().filter(|test| !waived(test))
    }

    /// The command for the gate before review.
    pub(super) fn quick_test(&self, run: &Run) -> Option<&str> {
        let quick = self.config.test_quick.as_deref().filter(|quick| !quick.is_empty());
        self.test(run).map(|test| quick.unwrap_or(test))
    }

    pub fn agent_for(&self, role: Role) -> &str {
        let configured = |role| self.config.roles.get(&role).and_then(|role| role.agent.as_deref());
        configured(role).or_else(|| configured(family(role))).unwrap_or(&self.agent)
    }

    pub fn tier_for(&self, run: &Run, key: Key, role: Role) -> Tier {
        let configured = |role| self.config.roles.get(&role).and_then(|role| role.tier);
        let configured = configured(role).or_else(|| configured(family(role)));
        let task = &run[key];
        let hard = task.design || key == Key::WHOLE;
        match role {
            Role::Implementer => {
                let named = task.def.model.as_ref().map(|_| task.def.tier);
                let usual = named.or(configured).unwrap_or(if task.design { Tier::Best } else { task.def.tier });
                let late = task.attempt.as_ref().is_some_and(|attempt| attempt.round > RESUMED_ROUNDS);
                (0..task.boosts + u32::from(late)).fold(usual, |tier, _| tier.up())
            }
            Role::Arbiter | Role::Preflight | Role::FinalReviewer | Role::Planner => configured.unwrap_or(Tier::Best),
            _ => configured.unwrap_or(if hard { Tier::Best } else { Tier::Standard }),
        }
    }

    /// The reviews that a task must have, in order.
    pub(super) fn reviewers(&self, run: &Run, key: Key) -> &'static [Role] {
        if run.opening.goal.is_some() || run[key].import.is_some() {
            return &[];
        }
        if key == Key::WHOLE {
            let wanted = self.config.final_review && run.start != run.tip && !run.waived.contains(&Gate::FinalReview);
            return if wanted { &[Role::FinalReviewer] } else { &[] };
        }
        match self.config.review {
            ReviewMode::Task => &[Role::Reviewer],
            ReviewMode::TwoStage => &[Role::SpecReviewer, Role::QualityReviewer],
            ReviewMode::None => &[],
        }
    }

    /// Whether a change after the first review is read again. Nothing else would read one to the final stage or a merge.
    pub(super) fn rereviews(&self, run: &Run, key: Key) -> bool {
        let last_word = key == Key::WHOLE || run[key].import.is_some();
        self.config.review != ReviewMode::None || (last_word && self.config.final_review)
    }

    pub(super) fn wants_preflight(&self, run: &Run) -> bool {
        let unread = self.config.preflight && !run.preflighted || self.infer_deps && run.inferred.is_none();
        unread && run.opening.goal.is_none() && !run.waived.contains(&Gate::Preflight)
    }

    /// The agent calls that the rest of the run takes if nothing needs a fix.
    pub fn expected_calls(&self, run: &Run) -> usize {
        let left = run.planned().filter(|task| task.end.is_none());
        let tasks: usize = left.map(|task| 1 + self.reviewers(run, task.key()).len()).sum();
        tasks + usize::from(self.wants_preflight(run)) + usize::from(self.config.final_review)
    }

    /// What a task may write. The final fix wave and a merge may write any task's files.
    pub fn scope(&self, run: &Run, key: Key) -> Scope {
        let task = &run[key];
        let owners = if key == Key::WHOLE || task.import.is_some() { run.all() } else { std::slice::from_ref(task) };
        let mut seen = std::collections::HashSet::new();
        let paths = owners.iter().flat_map(|task| task.def.scope.iter().chain(&task.granted));
        Scope {
            paths: paths.filter(|path| seen.insert(path.as_str())).cloned().collect(),
            always: self.config.scope.always.clone(),
            protected: self.config.scope.protected.clone(),
        }
    }
}

/// `[roles.reviewer]` speaks for the reviewer's stages too.
fn family(role: Role) -> Role {
    match role {
        Role::SpecReviewer | Role::QualityReviewer | Role::ReReviewer => Role::Reviewer,
        other => other,
    }
}
