//! Writing to stdout and stderr.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde::Serialize;

use super::text::plain;

/// Writes a result, which may be styled, to stdout.
pub fn print(text: &str) -> Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        // `| head` has seen enough.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Writes a line of progress to stderr. A terminal that has gone away must not stop a run.
pub fn progress(text: &str) {
    std::io::stderr().write_all(format!("{}\n", plain(text)).as_bytes()).ok();
}

pub fn warn(text: &str) {
    progress(&format!("warning: {text}"));
}

/// Writes a value to stdout as JSON, indented or on one line.
pub fn json(value: &impl Serialize, indented: bool) -> Result<()> {
    let json = if indented { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) }?;
    // JSON leaves DEL and the C1 controls as they are, and a terminal may act on them.
    let is_raw = |c: char| c >= '\x7f' && c.is_control();
    let mut escaped = String::with_capacity(json.len() + 1);
    json.chars().for_each(|c| if is_raw(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) });
    print(&(escaped + "\n"))
}
