//! How a plan was read: as text for its author, or as a Mermaid graph.

use std::fmt::{self, Write};

use anstyle::Style;

use super::text::one_line;
use super::warnings::shorten;
use crate::plan::{Origin, Plan, Task};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const MAX_TITLE_CHARS: usize = 100;
const MAX_NODE_CHARS: usize = 40;
/// A deep path should not push every origin to the right.
const MAX_PATH_COLUMN: usize = 60;

/// Each task with its scope and what it waits for, then the waves.
pub struct Summary<'a>(pub &'a Plan);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = self.0;
        if !plan.title.is_empty() {
            writeln!(f, "{BOLD}{}{BOLD:#}", one_line(&plan.title))?;
        }
        if let Some(spec) = &plan.spec {
            writeln!(f, "Spec: {}", one_line(spec))?;
        }
        if !plan.constraints.is_empty() {
            writeln!(f, "Global constraints: {}", count(plan.constraints.lines().count(), "line"))?;
        }
        for (index, task) in plan.tasks.iter().enumerate() {
            let title = shorten(&one_line(&task.title), MAX_TITLE_CHARS);
            let skipped = if task.ticked { ", ticked" } else { "" };
            writeln!(f, "\n{BOLD}Task {}: {title}{BOLD:#} {DIM}(line {}{skipped}){DIM:#}", task.id, task.line)?;
            write_order(f, plan, index)?;
            write_scope(f, task)?;
        }
        let (waves, chain) = (plan.graph().waves(), plan.graph().longest_chain());
        writeln!(f)?;
        // One task a wave is the longest chain over again.
        for (number, wave) in waves.iter().enumerate().filter(|_| waves.len() < plan.tasks.len()) {
            writeln!(f, "Wave {}: {}", number + 1, ids(plan, wave, ", "))?;
        }
        writeln!(f, "Longest chain: {}", ids(plan, &chain, " -> "))?;
        let (tasks, waves, speed_up) =
            (count(plan.tasks.len(), "task"), count(waves.len(), "wave"), plan.graph().speed_up());
        writeln!(f, "{BOLD}{tasks} in {waves}{BOLD:#}: a speed-up of {speed_up:.1}x if tasks take equally long")
    }
}

fn write_order(f: &mut fmt::Formatter<'_>, plan: &Plan, task: usize) -> fmt::Result {
    let needs = &plan.graph().needs[task];
    if !needs.is_empty() {
        let implied = if plan.tasks[task].depends_on.is_none() { " (by its place in the plan)" } else { "" };
        writeln!(f, "  needs  {}{DIM}{implied}{DIM:#}", ids(plan, needs, ", "))?;
    }
    let shared = only_after(plan, task);
    if !shared.is_empty() && !plan.is_sequential() {
        writeln!(f, "  after  {} {DIM}(may write the same files){DIM:#}", ids(plan, &shared, ", "))?;
    }
    match &plan.tasks[task].model {
        Some(model) => writeln!(f, "  model  {}", one_line(model)),
        None => Ok(()),
    }
}

fn write_scope(f: &mut fmt::Formatter<'_>, task: &Task) -> fmt::Result {
    if task.scope.is_empty() {
        return writeln!(f, "  scope  {DIM}empty: runs alone, and asks for any file{DIM:#}");
    }
    let width = task.scope.iter().map(|entry| entry.path.chars().count()).max().unwrap_or(0).min(MAX_PATH_COLUMN);
    for (index, entry) in task.scope.iter().enumerate() {
        let origin = match entry.origin {
            Origin::Declared => "declared",
            Origin::Mentioned => "named in the text",
            Origin::Sibling => "declared, beside the path before it",
            Origin::Resolved => "declared, found in a sub-project",
            Origin::GitAdd => "from git add",
            Origin::Lockfile => "lockfile",
        };
        let label = if index == 0 { "scope" } else { "" };
        writeln!(f, "  {label:5}  {:width$}  {DIM}{origin}{DIM:#}", one_line(&entry.path))?;
    }
    Ok(())
}

/// Solid arrows are dependencies, and dotted ones shared files.
pub struct Mermaid<'a>(pub &'a Plan);

impl fmt::Display for Mermaid<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = self.0;
        writeln!(f, "flowchart TD")?;
        for (index, task) in plan.tasks.iter().enumerate() {
            write!(f, "    t{index}[\"")?;
            for c in shorten(&one_line(&format!("{}: {}", task.id, task.title)), MAX_NODE_CHARS).chars() {
                // Mermaid reads quotes, HTML, Markdown and directives in a label, but not in an entity.
                if c.is_ascii_punctuation() && !".,:-/".contains(c) {
                    write!(f, "#{};", u32::from(c))?
                } else {
                    f.write_char(c)?
                }
            }
            writeln!(f, "\"]")?;
        }
        for task in 0..plan.tasks.len() {
            plan.graph().needs[task].iter().try_for_each(|need| writeln!(f, "    t{need} --> t{task}"))?;
            if !plan.is_sequential() {
                only_after(plan, task).iter().try_for_each(|earlier| writeln!(f, "    t{earlier} -.-> t{task}"))?;
            }
        }
        Ok(())
    }
}

/// The tasks that this one waits for only because they share files.
fn only_after(plan: &Plan, task: usize) -> Vec<usize> {
    let graph = plan.graph();
    graph.after[task].iter().copied().filter(|earlier| graph.needs[task].binary_search(earlier).is_err()).collect()
}

fn ids(plan: &Plan, tasks: &[usize], separator: &str) -> String {
    tasks.iter().map(|&task| plan.tasks[task].id.as_str()).collect::<Vec<_>>().join(separator)
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
