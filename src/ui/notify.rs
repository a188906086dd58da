//! The user's `notify` command. It gets the event on stdin only, and nothing that it does holds up a run.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::text::one_line;
use crate::brief::log_tail;
use crate::process::file_with;

/// At the end a command gets this long, since a closing terminal or CI job may take it along. It is never killed.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Notifier {
    /// Each with its output. A pipe of ours would fill up, and our own streams would keep a reader waiting.
    running: Vec<(Child, NamedTempFile)>,
    failures: Vec<String>,
}

impl Notifier {
    pub fn send(&mut self, command: &str, cwd: &Path, event: &Value) {
        let start = || -> io::Result<_> {
            let output = NamedTempFile::new()?;
            let mut shell = Command::new("sh");
            // In a group of its own, it outlasts the Ctrl-C that it may be there to report.
            shell.args(["-c", command]).current_dir(cwd).process_group(0);
            shell.stdin(file_with(&format!("{event}\n"))?).stdout(Stdio::null()).stderr(output.reopen()?);
            Ok((shell.spawn()?, output))
        };
        match start() {
            Ok(started) => self.running.push(started),
            Err(error) => self.failures.push(format!("cannot start the notify command: {error}")),
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }

    /// What has gone wrong since the last look.
    pub fn failures(&mut self) -> Vec<String> {
        self.running.retain_mut(|(child, output)| {
            let ended = child.try_wait();
            if let Ok(Some(status)) = ended
                && !status.success()
            {
                let said = log_tail(output.path(), 300).unwrap_or_default();
                self.failures.push(one_line(&format!("the notify command failed ({status}) {said}")));
            }
            matches!(ended, Ok(None))
        });
        std::mem::take(&mut self.failures)
    }

    pub fn finish(&mut self) -> Vec<String> {
        let (began, mut failures) = (Instant::now(), self.failures());
        while !self.running.is_empty() && began.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(5));
            failures.extend(self.failures());
        }
        failures
    }
}
