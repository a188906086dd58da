//! Who can be called, and which result is asked of each.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Critique, Draft, Exploration, Preflight, ReReview, Report, Response, Review, Rulings};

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
        // All of a re-review may be left out, so anything at all would pass for one that has found nothing.
        let mut said = value.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
        let is_foreign = ["addressed", "findings", "spec", "quality"].iter().all(|field| value.get(field).is_none());
        if self == Role::ReReviewer && is_foreign && said.any(|field| !matches!(field, "session" | "usage")) {
            return Err("the result has neither `addressed` nor `findings`".into());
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
