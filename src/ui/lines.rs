//! Progress as plain lines on stderr, for a command that follows a run without moving it.

use super::out::{progress, warn};
use super::story::{is_news, line};
use crate::engine::{Record, Run};
use crate::runner::Observer;

pub struct Lines;

impl Observer for Lines {
    fn record(&mut self, run: &Run, record: &Record) {
        if is_news(&record.event) {
            progress(&line(run, record));
        }
    }

    fn warning(&mut self, text: &str) {
        warn(text);
    }
}
