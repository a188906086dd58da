//! The note on a landing commit, as `git log --notes=sdd` shows it.

use super::story::raised;
use super::text::{count, duration, hanging, one_line};
use crate::engine::{Key, Run};
use crate::protocol::Role;
use crate::trailers::defuse;

pub fn landing(run: &Run, key: Key) -> String {
    let task = &run[key];
    let mut lines = vec![one_line(&format!("Task {}: {}", task.def.id, task.def.title))];
    if let Some(attempt) = task.attempt.as_ref().filter(|attempt| !attempt.reports.is_empty()) {
        let summaries = attempt.reports.iter().filter(|report| report.is_finished() && !report.summary.is_empty());
        lines.extend(summaries.map(|report| format!("Reported: {}", one_line(&report.summary))));
        let reviewers: Vec<_> = attempt.reviewers.iter().map(Role::to_string).collect();
        let reviews = attempt
            .critique
            .as_ref()
            .map_or(reviewers.join(", "), |critique| format!("critic, {} of 10", critique.score));
        lines.push(format!("Reviews: {}", if reviews.is_empty() { "none" } else { &reviews }));
        lines.push(format!("Fix rounds: {}", attempt.round));
    }
    if let Some(command) = &task.landed_test {
        lines.push(format!("Tests: `{}` passed", one_line(command)));
    }
    if !task.granted.is_empty() {
        lines.push(format!("Granted: {}", one_line(&task.granted.join(", "))));
    }
    for tracked in &task.items {
        lines.push(hanging(&raised(&tracked.item), 4));
        lines.extend(tracked.ruling.iter().map(|ruled| {
            format!("    {}", hanging(&format!("-> {} ({}) {}", ruled.settlement, ruled.by, ruled.reason), 4))
        }));
    }
    lines.push(format!("Agents: {} in {}, {}", count(task.calls as usize, "call"), duration(task.millis), task.usage));
    defuse(&(lines.join("\n") + "\n"))
}
