//! Changes to a plan: ticks and inferred dependencies. Every other byte is kept.

use super::read::{Ids, SEQUENTIAL, checkbox};
use super::{Graph, Plan, PlanError};
use crate::protocol::Dependencies;

/// Where a task's dependency line would go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub offset: usize,
    /// For a task that is a list item, the indent of a bullet under it.
    pub indent: Option<usize>,
    pub blank_follows: bool,
}

impl Plan {
    /// The same plan with the proposed dependencies. They replace "all earlier tasks" for a task that says nothing,
    /// and add to what another declares.
    pub fn with_dependencies(&self, proposed: &[Dependencies]) -> Result<Plan, PlanError> {
        let ids = Ids::new(self.tasks.iter().map(|task| task.id.as_str()));
        // An agent may well answer "Task 2" for "2".
        let find = |id: &str| ids.find(id.split_whitespace().next_back()?);
        let mut plan = self.clone();
        for Dependencies { task: id, depends_on } in proposed {
            let found = find(id).filter(|found| found.start() == found.end());
            let index = *found.ok_or_else(|| PlanError::UnknownTask { id: id.clone() })?.start();
            let task = &mut plan.tasks[index];
            if task.depends_on.is_none() && task.waits.before == index {
                (task.waits.before, task.depends_on, task.inferred) = (0, Some(Vec::new()), true);
            }
            for need in depends_on {
                let unknown =
                    || PlanError::UnknownDependency { task: task.id.clone(), line: task.line, id: need.clone() };
                for need in find(need).ok_or_else(unknown)? {
                    if need >= task.waits.before && !task.waits.named.contains(&need) {
                        task.waits.named.push(need);
                        task.depends_on.get_or_insert_default().push(self.tasks[need].id.clone());
                        task.inferred = true;
                    }
                }
            }
        }
        plan.graph = Graph::new(&plan.tasks)?;
        if !plan.is_sequential() {
            plan.warnings.retain(|warning| warning.text != SEQUENTIAL);
        }
        Ok(plan)
    }

    /// The source, with a dependency line for each task that [`Plan::with_dependencies`] changed.
    pub fn write_dependencies(&self) -> String {
        let newline =
            if self.source.split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" };
        let (mut written, mut from) = (String::with_capacity(self.source.len()), 0);
        for (task, needs) in self.tasks.iter().zip(&self.graph.needs).filter(|(task, _)| task.inferred) {
            written += &self.source[from..task.slot.offset];
            from = task.slot.offset;
            if !written.ends_with('\n') {
                written += newline;
            }
            let names: Vec<String> = needs.iter().map(|&need| format!("Task {}", self.tasks[need].id)).collect();
            let list = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            written += &match task.slot.indent {
                Some(indent) => format!("{:indent$}- Depends on: {list}{newline}", ""),
                None if task.slot.blank_follows => format!("{newline}**Depends on:** {list}{newline}"),
                None => format!("{newline}**Depends on:** {list}{newline}{newline}"),
            };
        }
        written + &self.source[from..]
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

/// `text` with every box open, even in code: for telling whether two texts differ only by ticks.
pub fn untick(text: &str) -> String {
    let mut open = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let body = line.trim_start_matches('\u{feff}');
        match checkbox(body).map(|found| line.len() - body.len() + found.mark) {
            Some(mark) => open.extend([&line[..mark], " ", &line[mark + 1..]]),
            None => open += line,
        }
    }
    open
}
