//! A task's path: from the facts about it, the one thing that it needs next.
//!
//! [`Step::Land`] is reached only by falling through every gate, so nothing lands unchecked.

use super::event::Key;
use super::item::{Kind, Topic, Tracked};
use super::run::Run;
use super::settings::{RESUMED_ROUNDS, ROUNDS, Settings};
use super::task::{Attempt, Task};
use crate::config::Requests;
use crate::protocol::{Matter, Role};

/// Calls in a row that may give no result.
const TRIES: u32 = 2;
/// How often the arbiter may send one task on before the user is asked.
const CONSULTS: u32 = 4;
/// Plans with few declared paths get their scope by request, so those have more room.
const SCOPE_CONSULTS: u32 = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Waits for an answer, or for a feature.
    Paused,
    /// Waits for `submit`.
    ByHand,
    /// A runner died during this task's call.
    Salvage,
    Ask {
        topic: Topic,
        text: String,
        items: Vec<String>,
    },
    Call(Role),
    Arbitrate(Matter, Vec<String>),
    /// `scope.requests = "never"`.
    Refuse(String),
    /// The feature that it waited for is on the run branch, or will never be.
    Unblock,
    CatchUp,
    Round {
        number: u32,
        fresh: bool,
    },
    Test,
    Prove,
    /// Reviewed, and red on purpose: it lands with a later task.
    Held,
    Land,
}

fn ids<'a>(items: impl IntoIterator<Item = &'a Tracked>) -> Vec<String> {
    items.into_iter().map(|tracked| tracked.item.id.clone()).collect()
}

/// A question that quotes the items and what the arbiter said of them.
fn ask(topic: Topic, lead: &str, items: &[&Tracked]) -> Step {
    let mut text = lead.to_owned();
    for tracked in items {
        text += &format!("\n{}", tracked.item.located());
        if let Some(reason) = tracked.escalated.as_ref().filter(|reason| !reason.is_empty()) {
            text += &format!("\nThe arbiter says: {reason}");
        }
    }
    Step::Ask { topic, text, items: ids(items.iter().copied()) }
}

/// What stops any work on this key, started or not.
pub(super) fn hindrance(run: &Run, key: Key) -> Option<Step> {
    let task = &run[key];
    if task.calling.is_some() {
        Some(Step::Salvage)
    } else if run.question_of(key).is_some() {
        Some(Step::Paused)
    } else if task.failures >= TRIES {
        let reason = task.mishap.as_deref().unwrap_or_default();
        Some(ask(Topic::Blocked, &format!("The agent gave no valid result, twice: {reason}"), &[]))
    } else {
        None
    }
}

/// The next step of a task that has started and not ended.
pub fn step(run: &Run, settings: &Settings, key: Key) -> Option<Step> {
    let task = &run[key];
    let path = Path { run, settings, task, attempt: task.in_hand()? };
    let step = hindrance(run, key)
        .or_else(|| path.requests())
        .or_else(|| path.implement())
        .or_else(|| path.failed_gates())
        .or_else(|| path.critic())
        .or_else(|| path.tests())
        .or_else(|| path.review())
        .or_else(|| path.arbitrate(Kind::Concern, Matter::Concerns));
    Some(step.unwrap_or(if path.attempt.red { Step::Held } else { Step::Land }))
}

struct Path<'a> {
    run: &'a Run,
    settings: &'a Settings,
    task: &'a Task,
    attempt: &'a Attempt,
}

impl Path<'_> {
    fn first(&self, kind: Kind) -> Option<&Tracked> {
        self.task.open(kind).next()
    }

    fn arbitrate(&self, kind: Kind, matter: Matter) -> Option<Step> {
        self.first(kind).map(|_| Step::Arbitrate(matter, ids(self.task.open(kind))))
    }

    /// The arbiter, until it gives up or has been asked too often; then the user.
    fn consult(&self, kind: Kind, matter: Matter, topic: Topic, lead: &str) -> Option<Step> {
        let tracked = self.first(kind)?;
        let cap = if matter == Matter::Scope { SCOPE_CONSULTS } else { CONSULTS };
        Some(if tracked.escalated.is_some() || self.task.consults >= cap || self.attempt.by_hand {
            ask(topic, lead, &[tracked])
        } else {
            Step::Arbitrate(matter, ids([tracked]))
        })
    }

    /// What someone must decide before the work can go on.
    fn requests(&self) -> Option<Step> {
        if let Some(feature) = &self.task.feature {
            let arrived = feature.import.is_some_and(|import| self.run[import].end.is_some());
            return Some(if arrived { Step::Unblock } else { Step::Paused });
        }
        if let Some(tracked) = self.first(Kind::Feature) {
            return Some(ask(
                Topic::NeedsFeature,
                "The task needs a feature that is not there. Plan and build it first?",
                &[tracked],
            ));
        }
        if let Some(tracked) = self.first(Kind::PlanConflict) {
            return Some(ask(
                Topic::PlanConflict,
                "A finding goes against the plan's text. Which one holds?",
                &[tracked],
            ));
        }
        self.scope_request()
            .or_else(|| self.consult(Kind::Context, Matter::Context, Topic::Context, "The implementer asks:"))
            .or_else(|| self.consult(Kind::Blocker, Matter::Blocked, Topic::Blocked, "The task is blocked:"))
            .or_else(|| self.arbitrate(Kind::Unverified, Matter::Unverified))
    }

    fn scope_request(&self) -> Option<Step> {
        let tracked = self.first(Kind::Scope)?;
        let matcher = self.settings.scope(self.run, self.task.key()).matcher();
        let protected = tracked.item.files.iter().any(|path| matcher.is_protected(path));
        let lead = if protected { "The task asks for protected files:" } else { "The task asks for more files:" };
        match self.settings.config.scope.requests {
            Requests::Never => Some(Step::Refuse(tracked.item.id.clone())),
            Requests::Arbiter if !protected => self.consult(Kind::Scope, Matter::Scope, Topic::Scope, lead),
            _ => Some(ask(Topic::Scope, lead, &[tracked])),
        }
    }

    fn implement(&self) -> Option<Step> {
        if !self.attempt.due {
            return None;
        }
        let unexplored =
            self.run.opening.goal.is_some() && self.task.def.scope.is_empty() && self.task.explored.is_none();
        let is_task = self.task.key() != Key::WHOLE && self.task.import.is_none();
        Some(if self.attempt.behind && self.attempt.conflicts.is_empty() {
            Step::CatchUp
        } else if self.attempt.by_hand {
            Step::ByHand
        } else if unexplored && is_task {
            Step::Call(Role::Explorer)
        } else {
            Step::Call(Role::Implementer)
        })
    }

    /// The next fix round, if one is left.
    fn round(&self) -> Option<Step> {
        let goal = self.run.opening.goal.as_ref().filter(|_| self.task.import.is_none());
        let cap = match goal {
            _ if self.task.key() == Key::WHOLE => 1,
            Some(goal) => goal.max.saturating_sub(1),
            None => ROUNDS,
        };
        let number = self.attempt.round + 1;
        let fresh = goal.is_some() || number > RESUMED_ROUNDS;
        (number <= cap + self.attempt.extra_rounds).then_some(Step::Round { number, fresh })
    }

    fn failed_gates(&self) -> Option<Step> {
        let failed: Vec<_> = self.task.open_items().filter(|tracked| tracked.item.kind.is_gate()).collect();
        if failed.is_empty() {
            return None;
        }
        let is_goal = self.run.opening.goal.is_some();
        if is_goal && self.attempt.reports.last().is_some_and(|report| report.nothing_left) {
            return Some(ask(
                Topic::Blocked,
                "The implementer has nothing left to do, but the work is not approved:",
                &failed,
            ));
        }
        let lead = if is_goal { "The iterations are used up:" } else { "The fix rounds are used up:" };
        self.round().or_else(|| Some(ask(Topic::Blocked, lead, &failed)))
    }

    fn critic(&self) -> Option<Step> {
        let unread = self.attempt.replied || self.attempt.seen != Some(self.attempt.head);
        (self.run.opening.goal.is_some() && unread).then_some(Step::Call(Role::Critic))
    }

    fn tests(&self) -> Option<Step> {
        let attempt = self.attempt;
        if attempt.proven.is_some_and(|proven| proven.head == attempt.head) && (!attempt.red || attempt.claims_red()) {
            return None;
        }
        let passed =
            |command: Option<&str>| command.is_none_or(|command| self.run.has_passed(command, attempt.content));
        let known = passed(self.settings.quick_test(self.run)) || passed(self.settings.test(self.run));
        Some(if known { Step::Prove } else { Step::Test })
    }

    fn review(&self) -> Option<Step> {
        let (attempt, key) = (self.attempt, self.task.key());
        let findings: Vec<_> = self.task.open(Kind::Finding).collect();
        let changed = attempt.seen.is_some_and(|seen| seen != attempt.head) && self.settings.rereviews(self.run, key);
        // A failing test that is first said to be meant after the review is a claim that nobody has checked.
        let newly_red = attempt.red && attempt.seen.is_some() && self.settings.rereviews(self.run, key);
        if changed || (attempt.replied && (newly_red || !findings.is_empty())) {
            return Some(Step::Call(Role::ReReviewer));
        }
        if !findings.is_empty() {
            let blocking: Vec<_> = findings.iter().copied().filter(|tracked| tracked.escalated.is_some()).collect();
            if !blocking.is_empty() {
                return Some(ask(
                    Topic::Blocked,
                    "The fix rounds are used up, and these findings cannot be parked:",
                    &blocking,
                ));
            }
            return self.round().or_else(|| Some(Step::Arbitrate(Matter::OpenFindings, ids(findings))));
        }
        let mut reviewers = self.settings.reviewers(self.run, key).iter();
        reviewers.find(|role| !attempt.reviewers.contains(role)).map(|&role| Step::Call(role))
    }
}
