//! What the engine asks the runner to do, and what can come of it.

use super::event::{Called, Calling, Key, Purpose, TaskDef, TestRun, Work};
use crate::git::Sha;
use crate::protocol::{Matter, Response};

/// A key has one job at a time, so the key names the job too.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Make sure that a worktree can be set up and a commit made.
    Prepare,
    /// Read the plan again, with the dependencies that the preflight proposed.
    Replan,
    /// Merge the run branch and the heads of unlanded tasks into a BASE.
    Base {
        ground: Ground,
        on: Vec<Key>,
    },
    Call(Call),
    /// Recover what an implementer wrote before its runner died.
    Salvage,
    /// Merge that into the task.
    CatchUp(Ground),
    Test(Test),
    /// Make the landing commits of `tasks`, one on the other, without moving the branch.
    Merge {
        onto: Sha,
        tasks: Vec<Key>,
    },
    /// Move the run branch over these landing commits.
    Land {
        from: Sha,
        landings: Vec<Landing>,
    },
    /// Write the concerns file.
    Conclude,
}

/// What a task builds on.
#[derive(Clone, Debug, PartialEq)]
pub struct Ground {
    pub tip: Sha,
    /// The proven work of the unlanded tasks under it, each after those that it builds on.
    pub ranges: Vec<Range>,
}

impl Ground {
    pub fn heads(&self) -> Vec<Sha> {
        std::iter::once(self.tip).chain(self.ranges.iter().map(|range| range.head)).collect()
    }
}

/// A task's own work is what `head` has made of `base`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub base: Sha,
    pub head: Sha,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub calling: Calling,
    /// The commit to check out.
    pub head: Sha,
    /// Where the changes that a reviewer reads begin.
    pub base: Sha,
    pub matter: Option<Matter>,
    pub items: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub purpose: Purpose,
    pub commit: Sha,
    pub command: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Landing {
    pub key: Key,
    pub commit: Sha,
    pub base: Sha,
    pub head: Sha,
}

#[derive(Debug)]
pub enum Outcome {
    Prepared,
    Replanned(Vec<TaskDef>),
    Based(Sha),
    Called(Box<Reply>),
    CaughtUp {
        base: Sha,
        head: Sha,
        content: Sha,
        conflicts: Vec<String>,
    },
    Tested(TestRun),
    Merged {
        landings: Vec<Landing>,
        content: Sha,
    },
    /// The commits to be merged conflict; for a landing, at this task.
    Conflict {
        key: Key,
        files: Vec<String>,
    },
    Landed,
    Concluded(Sha),
    /// Someone else moved the run branch.
    Moved(Sha),
    /// The run branch is checked out, so it may not move.
    Occupied(String),
    Cancelled,
    /// The runner could not do its own part.
    Failed(String),
}

#[derive(Debug)]
pub struct Reply {
    pub called: Called,
    pub response: Option<Response>,
    pub work: Option<Work>,
}
