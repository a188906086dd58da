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
    /// The exit code for an error: the one that it was made with, or else `Failed`.
    pub fn of(error: &anyhow::Error) -> Exit {
        error.chain().find_map(|cause| cause.downcast_ref::<Coded>()).map_or(Exit::Failed, |coded| coded.0)
    }
}

#[derive(Debug)]
struct Coded(Exit, String);

impl fmt::Display for Coded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Coded {}

/// An error in the command line, the plan, the configuration or the place that we were run in. It exits with 2.
/// The message says what is wrong and what to do about it.
pub fn bad_input(message: impl fmt::Display) -> anyhow::Error {
    Coded(Exit::Usage, message.to_string()).into()
}

/// Nothing is wrong, but nothing can go on until the user does what the message says. It exits with 3.
pub fn needs_person(message: impl fmt::Display) -> anyhow::Error {
    Coded(Exit::Paused, message.to_string()).into()
}
