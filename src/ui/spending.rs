//! What agents have used, with no figure that they did not report.

use std::fmt;

use super::text::{count, duration};
use crate::engine::Millis;
use crate::engine::task::Task;
use crate::protocol::Usage;

#[derive(Default)]
pub struct Spending {
    pub calls: usize,
    /// Calls that ran side by side each count in full.
    pub millis: Millis,
    usage: Usage,
    /// Some call reported no cost.
    partial: bool,
}

impl Spending {
    pub fn of<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Spending {
        let mut sum = Spending::default();
        for task in tasks {
            sum.calls += task.calls as usize;
            sum.millis = sum.millis.saturating_add(task.millis);
            sum.usage += task.usage;
            sum.partial |= task.unpriced > 0;
        }
        sum
    }

    /// With a plus sign if some calls are missing from the sum.
    pub fn cost(&self) -> Option<String> {
        self.usage.cost_usd.map(|cost| format!("${cost:.2}{}", if self.partial { "+" } else { "" }))
    }

    pub fn tokens(&self) -> Option<String> {
        let Usage { input_tokens, output_tokens, .. } = self.usage;
        (self.usage.tokens() > 0).then(|| format!("{} tokens in, {} out", round(input_tokens), round(output_tokens)))
    }
}

fn round(tokens: u64) -> String {
    match tokens {
        0..10_000 => tokens.to_string(),
        10_000..1_000_000 => format!("{}k", tokens / 1000),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

impl fmt::Display for Spending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.calls == 0 {
            return f.write_str("no agent calls");
        }
        let tokens = self.tokens().unwrap_or("tokens unknown".into());
        let cost = self.cost().unwrap_or("cost unknown".into());
        let caveat = if self.partial && self.usage.cost_usd.is_some() { " (some calls reported no cost)" } else { "" };
        write!(
            f,
            "{}, {} of agent time, {tokens}, {cost}{caveat}",
            count(self.calls, "agent call"),
            duration(self.millis)
        )
    }
}
