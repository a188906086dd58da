//! What the ledger records. Events are facts; what follows from them is in `path.rs`.
//!
//! This file is the ledger's format: a change that an older release cannot read needs a new [`FORMAT`].

use serde::{Deserialize, Serialize};

use super::item::{By, Item, Question, Settlement};
use crate::agent::Session;
use crate::git::Sha;
use crate::protocol::{Critique, Dependencies, Report, Role, Tier, Usage, Verdict, display_as_serialized, is_default};

pub const FORMAT: u32 = 1;

/// Milliseconds: a span, or a time since the Unix epoch.
pub type Millis = u64;

/// Names a task for the life of its run, however the plan is renumbered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub u32);

impl Key {
    /// The run as a whole. It owns the baseline, the preflight and the final review.
    pub const WHOLE: Key = Key(0);
}

/// One line of the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Key,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    Opened(Opening),
    /// The run's copy of the plan, new or edited.
    Copied(PlanCopy),
    /// The tasks as they now stand, in the plan's order.
    Planned {
        tasks: Vec<TaskDef>,
    },
    /// The run branch was made at `start`; `tip` adds only the plan to it.
    Branched {
        start: Sha,
        tip: Sha,
    },
    /// The run branch moved without a task landing.
    Moved {
        tip: Sha,
    },
    /// The plans to run after this one.
    Queued {
        plans: Vec<String>,
    },
    /// The user let the next plan start.
    Advanced,
    Preflighted {
        design: Vec<Key>,
        dependencies: Option<Vec<Dependencies>>,
    },
    Explored {
        summary: String,
    },
    /// The user chose to go on without a gate.
    Waived {
        gate: Gate,
    },
    BudgetRaised {
        usd: Option<f64>,
        tokens: Option<u64>,
    },
    /// `on` names the unlanded tasks whose work `base` holds.
    Started {
        base: Sha,
        #[serde(default, skip_serializing_if = "is_default")]
        on: Vec<Key>,
    },
    /// A person works on the task, in place of an agent.
    Claimed,
    Calling(Calling),
    Called(Called),
    Worked(Work),
    Reported {
        report: Report,
    },
    Raised {
        item: Item,
    },
    /// The arbiter left an item to the user.
    Escalated {
        id: String,
        reason: String,
    },
    Settled {
        id: String,
        settlement: Settlement,
        by: By,
        #[serde(default, skip_serializing_if = "is_default")]
        reason: String,
    },
    /// Something that the implementer must hear and act on.
    Told {
        text: String,
    },
    Granted {
        paths: Vec<String>,
        by: By,
    },
    /// The implementer moves up a tier.
    Boosted,
    Split {
        steps: Vec<String>,
    },
    Round {
        number: u32,
        fresh: bool,
    },
    Tested(TestRun),
    /// `head` is through the audit and the tests, or fails the tests on purpose.
    Proven {
        head: Sha,
        #[serde(default, skip_serializing_if = "is_default")]
        red: bool,
    },
    Reviewed {
        role: Role,
        base: Sha,
        head: Sha,
        spec: Option<Verdict>,
        quality: Option<Verdict>,
    },
    Critiqued {
        head: Sha,
        critique: Critique,
    },
    /// The run branch is to be merged into the task before its next call.
    Behind,
    /// The run branch was merged into the task. `head` is the automatic merge, with any conflict markers.
    CaughtUp {
        base: Sha,
        head: Sha,
        content: Sha,
        conflicts: Vec<String>,
    },
    Feature {
        feature: Option<Feature>,
    },
    /// A branch is to be merged into the run branch, behind the same gates as a task.
    Importing {
        title: String,
        head: Sha,
        upstream: bool,
    },
    Asked {
        question: Question,
    },
    Answered {
        id: String,
        answer: String,
    },
    /// The user put a question off; it stays open.
    Declined {
        id: String,
        bypass: Option<String>,
    },
    Withdrawn {
        id: String,
        reason: String,
    },
    Retried {
        rounds: u32,
    },
    /// From here it builds on this task too.
    Stacked {
        on: Key,
    },
    /// The task begins again; its work so far stays under a ref.
    Restarted {
        reason: String,
    },
    Skipped {
        reason: String,
    },
    Landed {
        commit: Sha,
        base: Sha,
        head: Sha,
        /// The test command that the merged tree passed, if there was one and that is known.
        #[serde(default, skip_serializing_if = "is_default")]
        test: Option<String>,
    },
    Completed,
    Finished(Delivery),
}

/// What `finish` did with the run branch when that was at `tip`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub tip: Sha,
    /// The branch that it went into, or that the pull request is for.
    pub branch: String,
    /// The commit that holds the work there, or that was pushed.
    pub commit: Sha,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pull_request: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub format: u32,
    /// The run branch is `sdd/<name>`.
    pub name: String,
    /// The plan's path in the repository, or its file name if it lies outside.
    pub plan: String,
    /// The branch that the run started from.
    pub origin: Option<String>,
    pub start: Sha,
    #[serde(default, skip_serializing_if = "is_default")]
    pub goal: Option<Goal>,
    /// In a queue: the run whose result this one starts from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows: Option<String>,
    /// For a fast-follow: the runs that wait for this one, outermost first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stack: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub text: String,
    pub done: Option<String>,
    /// Iterations.
    pub max: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanCopy {
    pub source: String,
    pub spec: Option<SpecCopy>,
    /// False for a plan that lives in the ledger only.
    pub on_branch: bool,
    /// A digest that tells the clone in which the text was read from any other.
    pub place: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpecCopy {
    pub path: String,
    pub text: String,
    /// It came from `--spec`, and stays until that is given again.
    pub given: bool,
}

/// What scheduling needs to know of a task, so that the ledger can be read without parsing the plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskDef {
    pub key: Key,
    pub id: String,
    pub title: String,
    /// The tasks whose results it uses.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Vec<Key>,
    /// The earlier tasks that it shares a path with.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<Key>,
    pub scope: Vec<String>,
    pub wave: u32,
    /// The tasks on the longest chain from here to the end.
    pub chain: u32,
    pub tier: Tier,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<String>,
    /// Its boxes were all ticked in the plan.
    #[serde(skip_serializing_if = "is_default")]
    pub ticked: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gate {
    /// This test command, which failed before the run began.
    Tests(String),
    Preflight,
    FinalReview,
    FinalTests,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calling {
    pub role: Role,
    pub round: u32,
    pub tier: Tier,
    pub agent: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Called {
    pub role: Role,
    pub end: CallEnd,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    pub millis: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resume: Option<Resume>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub denials: Vec<String>,
}

impl Called {
    /// A call of which nothing is known but that it did not end.
    pub fn interrupted(role: Role) -> Called {
        let end = CallEnd::Interrupted;
        Called { role, end, usage: Usage::default(), millis: 0, model: None, resume: None, denials: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallEnd {
    Responded,
    Failed(String),
    /// The agent no longer knows the session that it was to resume.
    SessionLost,
    Limited {
        reason: String,
        wait: Option<Millis>,
    },
    /// No call can succeed until the user acts.
    Fatal(String),
    Interrupted,
}

/// An agent's session, which goes on only in the worktree where it began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    pub agent: String,
    pub slot: u32,
    /// A digest of the worktree's path, which differs between clones.
    pub place: String,
    pub session: Session,
}

/// What was in a worktree when its implementer stopped, after the audit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// In scope, commit by commit.
    pub head: Sha,
    /// The head's tree without plan ticks: what a test result is remembered for.
    pub content: Sha,
    /// In-scope changes that are not committed yet, for the next implementer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draft: Option<Sha>,
    /// The whole worktree, if it held anything out of scope.
    #[serde(default, skip_serializing_if = "is_default")]
    pub saved: Option<Sha>,
    /// Out-of-scope paths that got into commits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strays: Vec<String>,
    /// Out-of-scope paths that were changed and not committed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: Vec<String>,
    /// Out-of-scope paths for which the hook refused a commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejected: Vec<String>,
    /// Repositories that were left inside the worktree, and moved to `rescued/`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rescued: Vec<String>,
    /// Those of them that may have held some of the task's own files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missed: Vec<String>,
    /// Declared files that exist but that git ignores.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: Vec<String>,
    /// Files that still hold conflict markers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unresolved: Vec<String>,
    /// One of the user's hooks refused the runner's commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Baseline,
    /// A task's own head, before review.
    Task,
    Merged,
    /// The finished branch, in a new worktree.
    Fresh,
}

display_as_serialized!(Purpose);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestRun {
    pub purpose: Purpose,
    pub commit: Sha,
    pub content: Sha,
    /// Only ever compared with the configured command, never run.
    pub command: String,
    pub passed: bool,
    /// It failed once and then passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky: bool,
    /// It passed only because the project has no tests yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub empty: bool,
    pub millis: Millis,
}

/// A missing feature that a task waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    pub title: String,
    pub reason: String,
    /// Once a planner has written its plan: the run that builds it, and that plan.
    pub plan: Option<FeaturePlan>,
    pub approved: bool,
    /// Once it is built: the import that brings it in.
    pub import: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeaturePlan {
    pub run: String,
    pub source: String,
    /// How many drafts the planner has written.
    #[serde(default)]
    pub drafts: u32,
}
