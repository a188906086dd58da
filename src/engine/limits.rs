//! Limits in time: a provider's rate limit, and how fast tasks of one kind may start.

use std::collections::{BTreeMap, VecDeque};

use super::event::Millis;

const MINUTE: Millis = 60_000;
const FIRST_BACKOFF: Millis = 5_000;
const LONGEST_BACKOFF: Millis = 10 * MINUTE;
/// Waits in a row after which the provider counts as down. The backoffs add up to about four hours.
const STRIKES: u32 = 30;

#[derive(Default)]
pub(super) struct Limits {
    holds: BTreeMap<String, Hold>,
    starts: BTreeMap<String, VecDeque<Millis>>,
}

#[derive(Default)]
struct Hold {
    until: Millis,
    strikes: u32,
}

impl Limits {
    /// Holds back every call of this agent. Returns the wait, or `None` when waiting has not helped.
    pub fn strike(&mut self, agent: &str, reset: Option<Millis>, now: Millis) -> Option<Millis> {
        let hold = self.holds.entry(agent.into()).or_default();
        // Calls that were already running meet the same limit, which is no reason to wait longer.
        hold.strikes += u32::from(now >= hold.until);
        let backoff = (FIRST_BACKOFF << hold.strikes.saturating_sub(1).min(16)).min(LONGEST_BACKOFF);
        hold.until = hold.until.max(now.saturating_add(reset.map_or(backoff, |reset| reset.max(1_000))));
        (hold.strikes <= STRIKES).then_some(hold.until - now)
    }

    pub fn answered(&mut self, agent: &str) {
        if let Some(hold) = self.holds.get_mut(agent) {
            hold.strikes = 0;
        }
    }

    pub fn held_until(&self, agent: &str, now: Millis) -> Option<Millis> {
        self.holds.get(agent).map(|hold| hold.until).filter(|&until| until > now)
    }

    pub fn started(&mut self, kind: &str, now: Millis) {
        let starts = self.starts.entry(kind.into()).or_default();
        starts.retain(|&start| start + MINUTE > now);
        starts.push_back(now);
    }

    /// When one more of this kind may start, if not now.
    pub fn next_start(&self, kind: &str, per_minute: usize, now: Millis) -> Option<Millis> {
        let oldest = self.starts.get(kind)?.iter().rev().nth(per_minute.checked_sub(1)?)?;
        Some(oldest + MINUTE).filter(|&free| free > now)
    }
}
