//! Progress as plain lines on stderr.

use super::out::{progress, warn};
use super::story::{describe, is_news, subject};
use super::text::hanging;
use crate::engine::{Record, Run};
use crate::runner::Observer;

pub struct Lines;

impl Observer for Lines {
    fn record(&mut self, run: &Run, record: &Record) {
        if is_news(&record.event) {
            progress(&format!("{}: {}", subject(run, record.key), hanging(&describe(run, record), 4)));
        }
    }

    fn warning(&mut self, text: &str) {
        warn(text);
    }
}
