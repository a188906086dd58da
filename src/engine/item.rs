//! Things that stay open until someone rules on them: items, and questions for the user.

use serde::{Deserialize, Serialize};

use super::event::Key;
use crate::protocol::{Severity, display_as_serialized, is_default};

display_as_serialized!(Kind, Settlement, By, Topic);

/// A finding, a concern, a request or a failed gate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    pub id: String,
    pub kind: Kind,
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub severity: Option<Severity>,
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u32>,
}

impl Item {
    pub fn new(kind: Kind, text: impl Into<String>) -> Item {
        Item { kind, text: text.into(), ..Item::default() }
    }

    pub fn on(self, files: Vec<String>) -> Item {
        Item { files, ..self }
    }

    /// The text, after the place that it is about.
    pub fn located(&self) -> String {
        match (self.files.as_slice(), self.line) {
            ([], _) => self.text.clone(),
            ([file], Some(line)) => format!("{file}:{line}: {}", self.text),
            (files, _) => format!("{}: {}", files.join(", "), self.text),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Finding,
    /// A finding against something that the plan demands.
    PlanConflict,
    Unverified,
    Concern,
    Scope,
    Context,
    Blocker,
    Feature,
    Tests,
    Stray,
    /// One of the user's hooks refused the commit.
    Hook,
    /// The work does not merge with the run branch.
    Conflict,
    Critique,
}

impl Kind {
    /// A failed gate. Nobody can park it: the gate runs again after the fix.
    pub fn is_gate(self) -> bool {
        matches!(self, Kind::Tests | Kind::Stray | Kind::Hook | Kind::Conflict | Kind::Critique)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Settlement {
    Addressed,
    /// Left to the final review.
    Deferred,
    Parked,
    Dismissed,
    /// Found real; a new item carries it on.
    Upheld,
    Noted,
    Granted,
    Refused,
    Answered,
    /// The gate that raised it is to run again.
    Rechecked,
    /// The work that it is about was skipped or begun again.
    Dropped,
}

/// Who decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum By {
    Runner,
    Reviewer,
    Arbiter,
    Explorer,
    User,
}

/// An item and what has become of it.
#[derive(Clone, Debug)]
pub struct Tracked {
    pub item: Item,
    /// Why the arbiter left it to the user.
    pub escalated: Option<String>,
    pub ruling: Option<Ruled>,
}

impl Tracked {
    pub fn is(&self, settlement: Settlement) -> bool {
        self.ruling.as_ref().is_some_and(|ruled| ruled.settlement == settlement)
    }
}

#[derive(Clone, Debug)]
pub struct Ruled {
    pub settlement: Settlement,
    pub by: By,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub kind: Topic,
    pub text: String,
    /// The items that the answer settles.
    #[serde(default, skip_serializing_if = "is_default")]
    pub items: Vec<String>,
}

/// A question that waits for its answer.
#[derive(Clone, Debug)]
pub struct Open {
    pub key: Key,
    pub question: Question,
    pub declined: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Context,
    Preflight,
    Blocked,
    Baseline,
    Budget,
    Scope,
    PlanConflict,
    NeedsFeature,
    Advance,
    ApprovePlan,
}

impl Topic {
    /// The words that an answer may begin with; none for free text.
    pub fn options(self) -> &'static [&'static str] {
        match self {
            Topic::Context | Topic::Preflight | Topic::Budget => &[],
            Topic::Blocked => &["retry", "skip"],
            Topic::Baseline => &["retry", "untested"],
            Topic::Scope => &["grant", "refuse"],
            Topic::PlanConflict => &["plan", "finding"],
            Topic::NeedsFeature => &["yes", "no", "skip"],
            Topic::Advance | Topic::ApprovePlan => &["yes", "no"],
        }
    }
}
