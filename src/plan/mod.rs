//! Markdown to tasks, graph and scope. Pure: no git, no processes, no file system.

mod edit;
mod error;
mod graph;
mod holders;
mod lockfiles;
mod path;
pub(crate) mod pattern;
mod read;
pub mod scope;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use edit::untick;
pub use error::{CycleStep, PlanError};
use graph::Waits;
pub use graph::{Graph, order as topological_order};
pub use path::is_inside;
pub use read::{before_dependencies, fields, is_counted, parse};
pub use scope::{Matcher, Scope, clean_path, is_lockfile, lockfiles_of, overlap};
use serde::Serialize;

pub const MAX_BYTES: usize = 10_000_000;
pub const MAX_TASKS: usize = 5000;
/// Ranges let a small plan name very many dependencies.
pub const MAX_EDGES: usize = 1_000_000;
/// In all tasks together. Braces and groups let a small plan name very many.
pub const MAX_PATHS: usize = 100_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub title: String,
    /// Exactly as given.
    pub source: String,
    /// What stands before the first task, without the constraints.
    pub preamble: String,
    /// The Global Constraints section, wherever it stands.
    pub constraints: String,
    /// The path of a design spec that the plan names.
    pub spec: Option<String>,
    pub tasks: Vec<Task>,
    pub warnings: Vec<Warning>,
    graph: Graph,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub line: usize,
    /// The task's whole source, with LF line endings.
    pub text: String,
    /// The introduction of the phase or group that the task is in, or empty. A brief needs it beside `text`.
    pub context: Arc<str>,
    /// The writable paths that the task declares, as written.
    pub files: Vec<String>,
    /// What will be enforced.
    pub scope: Vec<ScopeEntry>,
    /// `None` if the task has no dependency line.
    pub depends_on: Option<Vec<String>>,
    /// It has boxes, and all are ticked.
    pub ticked: bool,
    /// From `**Model:**`.
    pub model: Option<String>,
    /// Its code is in the plan.
    pub has_code: bool,
    waits: Waits,
    /// The offset in the source of the mark in each open box.
    open_boxes: Vec<usize>,
    slot: edit::Slot,
    /// Some of its dependencies are not in the source.
    inferred: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ScopeEntry {
    pub path: String,
    pub origin: Origin,
}

/// Why a path is in a task's scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Declared,
    /// Named in the sentences of a checklist, which has no Files section.
    Mentioned,
    /// Declared by name alone, after a path in the same folder.
    Sibling,
    /// Declared relative to a sub-project, and found among the tracked files.
    Resolved,
    /// Named by a `git add` in the task's steps.
    GitAdd,
    /// The lockfile of a manifest in scope.
    Lockfile,
}

/// A place where the plan may not mean what it was read as.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Warning {
    pub line: usize,
    pub text: String,
    pub hint: String,
}

/// What is known of the repository. The default is none.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The absolute path of the checkout.
    pub root: Option<String>,
    pub tracked: Vec<String>,
}

impl Task {
    /// The paths of `scope`.
    pub fn paths(&self) -> Vec<String> {
        self.scope.iter().map(|entry| entry.path.clone()).collect()
    }
}

impl Warning {
    /// `index` counts lines from 0.
    fn at(index: usize, text: impl Into<String>, hint: impl Into<String>) -> Warning {
        Warning { line: index + 1, text: text.into(), hint: hint.into() }
    }
}

impl Plan {
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Whether no task has a dependency line, or a mark that lets it run beside another.
    pub fn is_sequential(&self) -> bool {
        self.tasks.iter().enumerate().all(|(index, task)| task.depends_on.is_none() && task.waits.before == index)
    }
}
