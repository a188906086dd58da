//! What agents return. One type gives both the JSON schema that a CLI is shown and the parser of its result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// A valid result of any role.
#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    Report(Report),
    Review(Review),
    ReReview(ReReview),
    Rulings(Rulings),
    Preflight(Preflight),
    Exploration(Exploration),
    Critique(Critique),
    Draft(Draft),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    #[default]
    Done,
    DoneWithConcerns,
    NeedsContext,
    Blocked,
}

/// The implementer's account of its work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub status: Status,
    /// One line on what was done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: String,
    /// What changed, which tests were run, and what they printed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub report: String,
    /// The names and signatures that later tasks will build on.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "prose")]
    pub interfaces: String,
    /// The message for any changes left uncommitted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit_message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub concerns: Vec<Concern>,
    /// With NEEDS_CONTEXT: what you need to know, or why you need the files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub question: String,
    /// With NEEDS_CONTEXT: paths outside the allowed list that the task has to change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_files: Vec<String>,
    /// With BLOCKED: what stops the task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocker: String,
    /// True only if the plan asks this task to leave a test failing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaves_tests_red: bool,
    /// When working towards a goal: true if you see nothing more to do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nothing_left: bool,
}

impl Report {
    /// Whether the work is offered to the gates.
    pub fn is_finished(&self) -> bool {
        matches!(self.status, Status::Done | Status::DoneWithConcerns)
            && !self.concerns.iter().any(|concern| concern.blocking)
    }
}

/// Free text, which agents give as one string or as a list of lines.
fn prose<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Prose {
        Text(String),
        Lines(Vec<String>),
    }
    Ok(match Prose::deserialize(deserializer)? {
        Prose::Text(text) => text,
        Prose::Lines(lines) => lines.join("\n"),
    })
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Concern {
    pub text: String,
    /// True for tests that do not pass or an integration that is stubbed.
    #[serde(default)]
    pub blocking: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Critical,
    #[default]
    Important,
    Minor,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Finding {
    pub severity: Severity,
    pub text: String,
    #[serde(default)]
    pub file: String,
    pub line: Option<u32>,
    /// True if fixing this would go against what the plan's text demands.
    #[serde(default)]
    pub plan_conflict: bool,
}

/// A reviewer's verdicts and findings.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Review {
    #[schemars(with = "Verdict")]
    pub spec: Option<Verdict>,
    #[schemars(with = "Verdict")]
    pub quality: Option<Verdict>,
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// Requirements that could not be checked from the repository.
    #[serde(default)]
    pub unverified: Vec<String>,
}

/// The check of a fix.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct ReReview {
    /// The ids of the findings that are now fixed. All others stay open.
    #[serde(default)]
    pub addressed: Vec<String>,
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// No verdict is asked for, but one that fails is not passed over.
    #[schemars(skip)]
    pub spec: Option<Verdict>,
    #[schemars(skip)]
    pub quality: Option<Verdict>,
}

/// What the arbiter is asked to decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Matter {
    Scope,
    Context,
    Blocked,
    Concerns,
    Unverified,
    OpenFindings,
}

impl Matter {
    pub fn decisions(self) -> &'static [Decision] {
        use Decision::*;
        match self {
            Matter::Scope => &[Grant, Refuse, Ask],
            Matter::Context => &[Answer, Ask],
            Matter::Blocked => &[Context, Stronger, Split, Ask],
            Matter::Concerns => &[Note, Block],
            Matter::Unverified => &[Fine, Gap],
            Matter::OpenFindings => &[Park, Block],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Grant,
    Refuse,
    Ask,
    Answer,
    Context,
    Stronger,
    Split,
    Note,
    Block,
    Fine,
    Gap,
    Park,
}

/// The arbiter's decisions, one for each item.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Rulings {
    pub rulings: Vec<Ruling>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Ruling {
    pub id: String,
    pub decision: Decision,
    /// Why; for `answer` and `context`, the text that the implementer gets.
    #[serde(default)]
    pub reason: String,
    /// For `split`: the steps, in order.
    #[serde(default)]
    pub steps: Vec<String>,
}

/// What a reading of the whole plan turned up.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Preflight {
    #[serde(default)]
    pub conflicts: Vec<Conflict>,
    #[serde(default)]
    pub dependencies: Vec<Dependencies>,
    /// The ids of the tasks that need design judgement.
    #[serde(default)]
    pub design_tasks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Conflict {
    pub text: String,
    /// The words of the plan that conflict, quoted.
    #[serde(default)]
    pub plan_text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependencies {
    pub task: String,
    #[serde(default)]
    pub depends_on: Vec<String>,
}

/// Where a goal's work lies.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Exploration {
    #[serde(default)]
    pub summary: String,
    /// The paths to change or create.
    #[serde(default)]
    pub files: Vec<String>,
}

/// How close the work is to its goal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Critique {
    /// From 1 to 10; 7 approves.
    pub score: u8,
    #[serde(default, deserialize_with = "prose")]
    pub works: String,
    #[serde(default, deserialize_with = "prose")]
    pub missing: String,
    #[serde(default, deserialize_with = "prose")]
    pub next_steps: String,
}

/// A new plan.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Draft {
    /// The whole plan, in Markdown.
    pub plan: String,
}
