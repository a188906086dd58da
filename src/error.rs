//! Exit codes, and the errors that choose one.

use std::fmt;

/// How the process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    /// Bad usage, plan or configuration.
    Usage = 2,
    /// Paused or stopped short: a person is needed.
    Paused = 3,
    Interrupted = 130,
}

impl Exit {
    /// The exit code for an error: `Usage` if the user's input caused it, else `Failed`.
    pub fn of(error: &anyhow::Error) -> Exit {
        if error.chain().any(|cause| cause.is::<BadInput>()) { Exit::Usage } else { Exit::Failed }
    }
}

/// An error in the command line, the plan, the configuration or the place that we were run in.
#[derive(Debug)]
struct BadInput(String);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

/// An error that exits with 2. The message says what is wrong and what to do about it.
pub fn bad_input(message: impl fmt::Display) -> anyhow::Error {
    BadInput(message.to_string()).into()
}
