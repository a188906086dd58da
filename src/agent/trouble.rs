//! Why a CLI could not do its work, as told by its error events and never by the model's prose.

use std::time::Duration;

use jiff::Timestamp;

use super::{Call, Outcome};

#[derive(Clone, Debug, PartialEq)]
pub enum Trouble {
    /// It will pass by itself.
    Limited {
        reason: String,
        retry_after: Option<Duration>,
        /// The provider failed, as opposed to refusing.
        is_outage: bool,
    },
    Login,
    NoCredit,
    UnknownModel,
    /// The CLI does not know a flag that we gave it.
    Version,
    SessionLost,
    /// In our words, since the CLI's may quote anything.
    Other(String),
}

impl Trouble {
    pub fn limited(reason: &str) -> Trouble {
        Trouble::Limited { reason: reason.into(), retry_after: None, is_outage: false }
    }

    fn outage(reason: &str) -> Trouble {
        Trouble::Limited { reason: reason.into(), retry_after: None, is_outage: true }
    }

    pub fn unexplained() -> Trouble {
        Trouble::Other("the agent stopped with an error".into())
    }

    pub fn unreachable() -> Trouble {
        Trouble::outage("no connection to the provider")
    }

    /// The meaning of an HTTP error from a provider. Some say only in the message that a key or a balance is at fault.
    pub fn of_status(status: u64, message: &str) -> Trouble {
        let message = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        match status {
            402 => Trouble::NoCredit,
            400..500 if says(&["insufficient_quota", "credit balance", "insufficient balance"]) => Trouble::NoCredit,
            401 | 403 => Trouble::Login,
            400 if says(&["api key not valid", "api key expired"]) => Trouble::Login,
            404 => Trouble::UnknownModel,
            429 => Trouble::limited("rate limit (HTTP 429)"),
            503 | 529 => Trouble::outage(&format!("the provider is overloaded (HTTP {status})")),
            408 | 500..600 => Trouble::outage(&format!("server error (HTTP {status})")),
            _ => Trouble::Other(format!("the provider refused a request (HTTP {status})")),
        }
    }

    /// Adds how long a limit lasts.
    pub fn lasting(self, wait: Option<Duration>) -> Trouble {
        match self {
            Trouble::Limited { reason, retry_after, is_outage } => {
                Trouble::Limited { reason, retry_after: wait.or(retry_after), is_outage }
            }
            other => other,
        }
    }

    /// Whether it accounts for a CLI that has then said nothing for this long. After an outage, the request that was
    /// to follow has hung, unless the CLI was told to wait. A rate limit may be retried in silence for ever.
    pub fn explains(&self, silence: Duration) -> bool {
        !matches!(self, Trouble::Limited { is_outage: true, retry_after, .. } if retry_after.is_none_or(|wait| wait < silence))
    }

    pub fn outcome(self, call: &Call, name: &str, login: &str) -> Outcome {
        match self {
            Trouble::Limited { reason, retry_after, .. } => Outcome::Limited { retry_after, reason },
            Trouble::Login => Outcome::Fatal(format!("{name} is not logged in, or its key was refused: {login}")),
            Trouble::NoCredit => {
                Outcome::Fatal(format!("the account that {name} uses has no credit: add some, or choose another agent"))
            }
            // The other tasks can go on.
            Trouble::UnknownModel if call.model.is_some() => {
                Outcome::Failed(format!("{name} cannot use the model that the task names"))
            }
            Trouble::UnknownModel => Outcome::Fatal(format!(
                "{name} cannot use the model for the {} tier: set `models` under [agents.{name}]",
                call.tier
            )),
            Trouble::Version => Outcome::Fatal(format!(
                "{name} refused its arguments: update it, and check `command` under [agents.{name}] if that is set"
            )),
            Trouble::SessionLost => Outcome::SessionLost,
            Trouble::Other(why) => Outcome::Failed(why),
        }
    }
}

/// The time left until `moment`, unless that has passed.
pub fn until(moment: Timestamp) -> Option<Duration> {
    Timestamp::now().duration_until(moment).try_into().ok()
}

/// The number that follows `label` in `text`.
pub fn number_after(text: &str, label: &str) -> Option<u64> {
    text.split_once(label)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
