//! A planner's drafts, each of which goes back to it with what `check` would say.

use serde_json::json;

use super::errand::Request;
use crate::engine::event::FeaturePlan;
use crate::plan::{self, Layout, Warning};
use crate::protocol::{Response, Role};

/// How many drafts of one plan a planner may write.
pub const DRAFTS: u32 = 3;

/// The best draft so far.
#[derive(Clone, Default)]
pub struct Draft {
    pub source: String,
    /// How many have been written.
    pub number: u32,
}

impl From<&FeaturePlan> for Draft {
    fn from(plan: &FeaturePlan) -> Draft {
        Draft { source: plan.source.clone(), number: plan.drafts }
    }
}

impl Draft {
    /// The warnings of `check`, or the error that it would fail with.
    pub fn check(&self, layout: &Layout) -> Result<Vec<String>, String> {
        let plan = plan::parse(&self.source, layout).map_err(|error| error.to_string())?;
        Ok(plan.warnings.iter().map(|Warning { line, text, hint }| format!("line {line}: {text} ({hint})")).collect())
    }

    /// Whether the planner is done with it, for better or worse.
    pub fn is_last(&self, layout: &Layout) -> bool {
        self.number >= DRAFTS || self.check(layout).is_ok_and(|warnings| warnings.is_empty())
    }

    /// The call for the next draft. A `small` plan is for a feature that a task waits for.
    pub fn request(&self, goal: &str, small: bool, layout: &Layout) -> Request<'static> {
        let faults = self.check(layout).unwrap_or_else(|error| vec![error]);
        let facts = json!({"goal": {"text": goal}, "small": small, "draft": self.source, "faults": faults});
        Request { role: Role::Planner, facts, fault: &empty }
    }

    /// Takes the planner's answer, unless that would trade a plan that can run for one that cannot.
    pub fn revised(self, response: Response, layout: &Layout) -> Draft {
        let Response::Draft(answer) = response else { return self };
        let new = Draft { source: format!("{}\n", answer.plan.trim_end()), number: self.number + 1 };
        if new.check(layout).is_err() && self.check(layout).is_ok() {
            Draft { source: self.source, ..new }
        } else {
            new
        }
    }
}

fn empty(response: &Response) -> Option<String> {
    matches!(response, Response::Draft(draft) if draft.plan.trim().is_empty()).then(|| "the plan is empty".into())
}
