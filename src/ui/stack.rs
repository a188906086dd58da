//! A run's place among others, for `status`: the stack of fast-follows, and the queue.

use serde_json::{Value, json};

use super::text::one_line;
use crate::engine::Run;
use crate::engine::event::Feature;
use crate::engine::task::Task;
use crate::runner::stack::awaited;

/// The branches of the stack, each waiting for the next. Empty if this run neither waits nor is waited for.
fn branches(run: &Run) -> Vec<String> {
    let above = awaited(run).next().map(|(_, plan)| &plan.run);
    let names: Vec<_> = run.opening.stack.iter().chain([&run.opening.name]).chain(above).collect();
    if names.len() == 1 { Vec::new() } else { names.iter().map(|name| format!("sdd/{name}")).collect() }
}

fn features(run: &Run) -> impl Iterator<Item = (&Task, &Feature)> {
    run.active.iter().filter_map(|&key| Some((&run[key], run[key].feature.as_ref()?)))
}

/// Adds `stack`, `waits_for` and `queue` to the JSON of `status`.
pub fn add_to(mut status: Value, run: &Run) -> Value {
    let feature = |(task, feature): (&Task, &Feature)| {
        let branch = feature.plan.as_ref().map(|plan| format!("sdd/{}", plan.run));
        json!({"task": task.def.id, "title": feature.title, "branch": branch, "approved": feature.approved})
    };
    status["stack"] = branches(run).into();
    status["waits_for"] = features(run).map(feature).collect();
    status["queue"] = run.queue.clone().into();
    status
}

pub fn text(run: &Run) -> String {
    let mut lines = Vec::new();
    for (depth, branch) in branches(run).iter().enumerate() {
        let lead = if depth == 0 { "Stack:" } else { "  waits for" };
        let mark = if *branch == run.branch() { " (this run)" } else { "" };
        lines.push(format!("{}{lead} {}{mark}", "  ".repeat(depth.saturating_sub(1)), one_line(branch)));
    }
    for (task, feature) in features(run) {
        lines.push(one_line(&format!("Task {} waits for the feature: {}", task.def.id, feature.title)));
    }
    if !run.queue.is_empty() {
        lines.push(one_line(&format!("Queued next: {}", run.queue.join(", "))));
    }
    if lines.is_empty() { String::new() } else { format!("\n{}\n", lines.join("\n")) }
}

/// Whether a complete run is only a step: it is to be merged into another, or another is to follow it.
pub fn leads_on(run: &Run) -> bool {
    !run.opening.stack.is_empty() || !run.queue.is_empty()
}
