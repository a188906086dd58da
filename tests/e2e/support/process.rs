//! Processes that a test starts, and waiting without guessing how long.

use std::fmt;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

/// Long enough for a loaded machine; only a failing test waits this long.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

pub(super) fn poll(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    true
}

#[track_caller]
pub fn wait_until(condition: impl FnMut() -> bool) {
    assert!(poll(PATIENCE, condition), "the condition still did not hold after {PATIENCE:?}");
}

/// A running process, which is ended when this is dropped.
pub struct Live {
    child: Child,
    // Files, not pipes: they can be read at any time, and an orphan that holds them open blocks nobody.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Live {
    pub fn start(command: &mut Command) -> Live {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Live { child: command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once the child is reaped, its id may be somebody else's.
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text_of(&self.stderr)
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        assert!(poll(PATIENCE, || !self.is_running()), "still running after {PATIENCE:?}:\n{}", self.stderr());
        let status = self.child.wait().unwrap();
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
        Output { code, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// SIGKILL, which leaves it no time to tidy up.
    pub fn kill(mut self) -> Output {
        self.signal(Signal::KILL);
        self.wait()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        // Asked first, so that a runner ends its agents.
        for signal in [Signal::TERM, Signal::KILL] {
            self.signal(signal);
            poll(Duration::from_secs(10), || !self.is_running());
        }
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// A finished process. Death by a signal is 128 plus its number, as in a shell.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect(self, code: i32) -> Output {
        assert!(self.code == code, "expected exit code {code}, got {self}");
        self
    }

    /// Asserts that `text` is in stdout or in stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Output {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?}, got {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is not JSON ({error}): {self}"))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}
