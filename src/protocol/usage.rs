//! Tokens and cost.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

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
