//! Telling the user what an agent is doing.

use std::time::{Duration, Instant};

use crate::ui::text::one_line;

/// A flood of output must not become a flood of events.
const MOST_A_SECOND: u32 = 20;

pub struct Activity<'a> {
    show: &'a (dyn Fn(&str) + Sync),
    second: Instant,
    shown: u32,
}

impl<'a> Activity<'a> {
    pub fn new(show: &'a (dyn Fn(&str) + Sync)) -> Activity<'a> {
        Activity { show, second: Instant::now(), shown: 0 }
    }

    pub fn show(&mut self, text: &str) {
        if self.second.elapsed() >= Duration::from_secs(1) {
            (self.second, self.shown) = (Instant::now(), 0);
        }
        if self.shown < MOST_A_SECOND && !text.trim().is_empty() {
            self.shown += 1;
            (self.show)(&brief(text));
        }
    }
}

/// The start of an agent's text, as one line that is safe to print.
pub fn brief(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(200) {
        Some((end, _)) => one_line(&text[..end]) + "...",
        None => one_line(text),
    }
}
