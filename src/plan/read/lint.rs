//! Warnings about the plan as a whole.

use std::cell::LazyCell;
use std::ops::Range;

use super::depends::Ids;
use super::field::Field;
use super::markdown::{Document, Kind, Line};
use super::outline::Section;
use super::syntax::task_name;
use super::words::FILES;
use crate::plan::{PlanError, Task, Warning};

/// The most ids that one warning lists.
const MAX_LISTED: usize = 12;
/// How far into a heading a task's name is looked for.
const MAX_PREFIX: usize = 30;

pub const SEQUENTIAL: &str = "no task has a dependency line, so the plan runs sequentially";

pub fn sequential(tasks: &[Task]) -> Option<Warning> {
    let hint = "add `**Depends on:** Task 1` or `**Depends on:** none` to each task, or have an agent propose them: \
                `git sdd run --infer-deps` for one run, `git sdd check --write-deps` to write them into the plan";
    tasks.get(1).map(|second| Warning::at(second.line - 1, SEQUENTIAL, hint))
}

pub fn ticked(tasks: &[Task]) -> Option<Warning> {
    let hint = "untick a box to have the task run";
    about(tasks.iter().filter(|task| task.ticked), ["is", "are"], "already ticked and will be skipped", hint)
}

/// `tasks` have neither a Files section nor any other path.
pub fn without_files<'a>(tasks: impl Iterator<Item = &'a Task>) -> Option<Warning> {
    let hint = "add a `**Files:**` list, or `**Files:** none` to a task that changes nothing";
    about(tasks, ["declares", "declare"], "no files: such a task runs alone, and must ask for each file", hint)
}

fn about<'a>(tasks: impl Iterator<Item = &'a Task>, verb: [&str; 2], rest: &str, hint: &str) -> Option<Warning> {
    let tasks: Vec<&Task> = tasks.collect();
    let ids = tasks.iter().take(MAX_LISTED).map(|task| task.id.as_str()).collect::<Vec<_>>().join(", ");
    let text = match tasks.len() {
        1 => format!("Task {ids} {} {rest}", verb[0]),
        count if count > MAX_LISTED => format!("Tasks {ids} and {} more {} {rest}", count - MAX_LISTED, verb[1]),
        _ => format!("Tasks {ids} {} {rest}", verb[1]),
    };
    Some(Warning::at(tasks.first()?.line - 1, text, hint))
}

pub fn unclosed_fences(document: &Document) -> impl Iterator<Item = Warning> {
    document.fences.iter().filter(|fence| !fence.closed).map(|fence| {
        let text = format!("this code fence is never closed, and was read as ending on line {}", fence.close);
        Warning::at(fence.open, text, "close it; to quote a fence, put a longer one (````) around it")
    })
}

/// With CR for its line ending a plan is one long line: no task, or one that swallows the others.
pub fn line_endings(document: &Document) -> Result<(), PlanError> {
    // A pasted progress bar has many too, but the lines around it have none.
    let broken = document.lines.iter().filter(|line| line.text.contains('\r')).count();
    let filled = document.lines.iter().filter(|line| !line.text.is_empty()).count();
    if 2 * broken > filled { Err(PlanError::CarriageReturns) } else { Ok(()) }
}

/// Colour codes, as in a plan saved from a terminal, hide a heading or a label. In code they may be meant.
pub fn control_codes(document: &Document) -> Option<Warning> {
    let has_code = |line: &Line| line.is_text() && line.text.contains(|c: char| c.is_control() && c != '\t');
    let first = document.lines.iter().position(has_code)?;
    let text = match document.lines.iter().filter(|line| has_code(line)).count() {
        1 => "this line has terminal control codes".to_owned(),
        count => format!("this is the first of {count} lines with terminal control codes"),
    };
    let hint = "remove them; a heading, a file or a dependency on such a line may be missed";
    Some(Warning::at(first, text, hint))
}

/// Lines that name a task which the plan lacks, and are set like a heading: `**Task 3: C**`, `### Phase 2 - Task 3: C`.
pub fn hidden_tasks(document: &Document, sections: &[Section]) -> Vec<Warning> {
    let ids = LazyCell::new(|| Ids::new(sections.iter().map(|section| section.id)));
    let hidden = |(index, line): (usize, &Line)| {
        let text = line.text.trim_start();
        let name = match line.kind {
            // One that starts with a task's name has been looked at, and so has the title.
            Kind::Heading(level) if level > 1 && task_name(text).is_none() => text
                .char_indices()
                .take(MAX_PREFIX)
                .filter(|&(_, c)| c == ' ')
                .find_map(|(at, _)| task_name(&text[at..])),
            Kind::Prose if text.starts_with('#') || (text.starts_with("**") && text.ends_with("**")) => task_name(text),
            _ => None,
        };
        let id = name.filter(|name| name.separated && !name.title.is_empty() && ids.find_span(name.id).is_err())?.id;
        let hint = format!("if it is one, give it a heading like the others: `### Task {id}: ...`");
        Some(Warning::at(index, format!("this line names Task {id}, and was not read as a task"), hint))
    };
    document.lines.iter().enumerate().filter_map(hidden).collect()
}

/// The first `**Files:**` list in a stretch that belongs to no task.
pub fn stray_files(document: &Document, gap: Range<usize>, is_exempt: impl Fn(usize) -> bool) -> Option<Warning> {
    let is_list =
        |field: &&Field| field.dressed && FILES.has(field.name) && document.lines[field.line].kind == Kind::Prose;
    let line = document.fields(gap).iter().filter(is_list).map(|field| field.line).find(|&line| !is_exempt(line))?;
    let hint = "if it is work, give it a heading like the others: `### Task N: ...`";
    Some(Warning::at(line, "these files are in no task, so no agent will change them", hint))
}

/// The first open checkbox in a stretch that belongs to no task.
pub fn stray_step(document: &Document, gap: Range<usize>, is_exempt: impl Fn(usize) -> bool) -> Option<Warning> {
    let is_open = |line: usize| document.lines[line].checkbox().is_some_and(|checkbox| !checkbox.ticked);
    let line = { gap }.find(|&line| is_open(line) && !is_exempt(line))?;
    Some(Warning::at(line, "this checkbox is in no task, so no agent will do it", "if it is work, move it into a task"))
}
