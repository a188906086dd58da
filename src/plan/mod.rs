//! Markdown to tasks, graph and scope. Pure: no git, no processes, no file system.

mod error;
mod graph;
mod lockfiles;
mod path;
mod pattern;
mod read;
pub mod scope;

use std::collections::HashMap;

pub use error::{CycleStep, PlanError};
pub use graph::Graph;
use graph::Waits;
pub use read::{fields, parse, untick};
pub use scope::{Matcher, Scope, clean_path, is_lockfile, lockfiles_of, overlap};
use serde::Serialize;

use crate::protocol::Dependencies;

pub const MAX_BYTES: usize = 10_000_000;
pub const MAX_TASKS: usize = 5000;
/// Ranges let a small plan name very many dependencies.
pub const MAX_EDGES: usize = 1_000_000;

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
    /// The task's whole source.
    pub text: String,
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
    /// Declared relative to a sub-project, and found among the tracked files.
    Resolved,
    /// Named by a `git add` in the task's steps.
    GitAdd,
    /// The lockfile of a manifest in scope.
    Lockfile,
}

/// A place where the plan may not mean what it was read as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

    fn waits_line(&self) -> usize {
        self.line
    }
}

impl Plan {
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Whether no task has a dependency line.
    pub fn is_sequential(&self) -> bool {
        self.tasks.iter().all(|task| task.depends_on.is_none())
    }

    /// The same plan, with the proposed dependencies for the tasks that declare none.
    pub fn with_dependencies(&self, proposed: &[Dependencies]) -> Result<Plan, PlanError> {
        let index: HashMap<&str, usize> = self.tasks.iter().enumerate().map(|(i, task)| (&*task.id, i)).collect();
        let mut plan = self.clone();
        for Dependencies { task: id, depends_on } in proposed {
            let task = &mut plan.tasks[*index.get(&**id).ok_or_else(|| PlanError::UnknownTask { id: id.clone() })?];
            let unknown =
                |need: &String| PlanError::UnknownDependency { task: id.clone(), line: task.line, id: need.clone() };
            let needs = depends_on.iter().map(|need| index.get(&**need).copied().ok_or_else(|| unknown(need)));
            let needs = needs.collect::<Result<_, _>>()?;
            if task.depends_on.is_none() {
                (task.waits, task.depends_on) = (Waits::For(needs), Some(depends_on.clone()));
            }
        }
        plan.graph = Graph::new(&plan.tasks)?;
        Ok(plan)
    }

    /// The source, with a dependency line for each task that got its dependencies from [`Plan::with_dependencies`].
    pub fn write_dependencies(&self) -> String {
        let mut lines: Vec<String> = self.source.split_inclusive('\n').map(str::to_owned).collect();
        for task in self.tasks.iter().filter(|task| !task.text.contains("**Depends on:**")) {
            if let Some(ids) = &task.depends_on {
                let list = if ids.is_empty() { "none".to_owned() } else { format!("Task {}", ids.join(", ")) };
                lines[task.line - 1] += &format!("\n**Depends on:** {list}\n");
            }
        }
        lines.concat()
    }

    /// Ticks the boxes of one task in `text`, which is `source` with perhaps other tasks ticked.
    pub fn tick(&self, task: usize, text: &mut String) {
        for &mark in &self.tasks[task].open_boxes {
            if matches!(text.get(mark - 1..mark + 2), Some("[ ]" | "[-]")) {
                text.replace_range(mark..=mark, "x");
            }
        }
    }
}
