//! The agent protocol: who can be called, and the shape of what each role must return.
//!
//! One type gives both the JSON schema that a CLI is shown and the parser of its result.

use std::fmt;
use std::ops::AddAssign;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Shows an enum by the name that it has in JSON, so that the two cannot drift apart.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_serialized;

display_as_serialized!(Role, Tier, Status, Verdict, Severity, Matter, Decision);

/// The job that an agent is called for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Implementer,
    Reviewer,
    SpecReviewer,
    QualityReviewer,
    ReReviewer,
    FinalReviewer,
    Arbiter,
    Preflight,
    Explorer,
    Critic,
    Planner,
}

impl Role {
    pub const ALL: [Role; 11] = [
        Role::Implementer,
        Role::Reviewer,
        Role::SpecReviewer,
        Role::QualityReviewer,
        Role::ReReviewer,
        Role::FinalReviewer,
        Role::Arbiter,
        Role::Preflight,
        Role::Explorer,
        Role::Critic,
        Role::Planner,
    ];

    /// Only the implementer may change files; every other role is read-only.
    pub fn writes(self) -> bool {
        self == Role::Implementer
    }

    /// The verdicts that this role must give.
    fn verdicts(self) -> &'static [&'static str] {
        match self {
            Role::Reviewer | Role::FinalReviewer => &["spec", "quality"],
            Role::SpecReviewer => &["spec"],
            Role::QualityReviewer => &["quality"],
            _ => &[],
        }
    }

    /// The JSON schema of this role's result, with no references in it.
    pub fn schema(self) -> Value {
        match self {
            Role::Implementer => schema_of::<Report>(),
            Role::Reviewer | Role::FinalReviewer | Role::SpecReviewer | Role::QualityReviewer => {
                review_schema(self.verdicts())
            }
            Role::ReReviewer => schema_of::<ReReview>(),
            Role::Arbiter => schema_of::<Rulings>(),
            Role::Preflight => schema_of::<Preflight>(),
            Role::Explorer => schema_of::<Exploration>(),
            Role::Critic => schema_of::<Critique>(),
            Role::Planner => schema_of::<Draft>(),
        }
    }

    /// Reads a result, or says what is wrong with it.
    pub fn parse(self, mut value: Value) -> Result<Response, String> {
        if !value.is_object() {
            return Err("the result is not a JSON object".into());
        }
        drop_nulls(&mut value);
        if let Some(field) = self.verdicts().iter().find(|field| value.get(field).is_none()) {
            return Err(format!("the result has no `{field}`"));
        }
        use serde_json::from_value as read;
        match self {
            Role::Implementer => read(value).map(Response::Report),
            Role::Reviewer | Role::FinalReviewer | Role::SpecReviewer | Role::QualityReviewer => {
                read(value).map(Response::Review)
            }
            Role::ReReviewer => read(value).map(Response::ReReview),
            Role::Arbiter => read(value).map(Response::Rulings),
            Role::Preflight => read(value).map(Response::Preflight),
            Role::Explorer => read(value).map(Response::Exploration),
            Role::Critic => read(value).map(Response::Critique),
            Role::Planner => read(value).map(Response::Draft),
        }
        .map_err(|error| format!("the result does not fit the format: {error}"))
    }
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// A reviewer must give exactly the verdicts that it was asked for.
fn review_schema(verdicts: &[&str]) -> Value {
    let mut schema = schema_of::<Review>();
    if let Some(fields) = schema["properties"].as_object_mut() {
        fields.retain(|name, _| !matches!(name.as_str(), "spec" | "quality") || verdicts.contains(&name.as_str()));
    }
    schema["required"] = verdicts.into();
    schema
}

/// Strict output modes spell an absent field as `null`.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// For `skip_serializing_if`: what is left out is read back as the default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How capable, and how costly, a model is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    Fast,
    #[default]
    Standard,
    Best,
}

impl Tier {
    /// The tier that a task's `**Model:**` names, if it names one and not a model.
    pub fn named(name: &str) -> Option<Tier> {
        serde_json::from_value(name.to_lowercase().into()).ok()
    }

    /// The next tier up; the best one stays.
    pub fn up(self) -> Tier {
        match self {
            Tier::Fast => Tier::Standard,
            Tier::Standard | Tier::Best => Tier::Best,
        }
    }
}

/// What one call, or a sum of calls, consumed. An unknown cost is `None`, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Includes the tokens read from and written to a provider's cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        if let Some(cost) = other.cost_usd {
            self.cost_usd = Some(self.cost_usd.unwrap_or(0.0) + cost);
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // No call works without tokens, so none means that the agent did not say.
        match self.tokens() {
            0 => f.write_str("tokens unknown, ")?,
            _ => write!(f, "{} tokens in, {} out, ", self.input_tokens, self.output_tokens)?,
        }
        match self.cost_usd {
            Some(cost) => write!(f, "${cost:.2}"),
            None => f.write_str("cost unknown"),
        }
    }
}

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
