//! Where each task begins and ends, in a plan whose tasks are headings.

use std::collections::HashSet;
use std::ops::Range;

use super::markdown::{Document, Kind};
use super::syntax::{TaskName, extends, follows, task_name};
use super::words::FILES;
use crate::plan::Warning;

/// A task's place in the document.
pub struct Section<'a> {
    pub id: &'a str,
    pub title: String,
    pub lines: Range<usize>,
    /// The introductions of the groups around it, outermost first.
    pub groups: Vec<Range<usize>>,
    /// With no Files section, the paths in its sentences are its files.
    pub paths_in_prose: bool,
    /// It is marked as independent of the tasks from this one on.
    pub parallel_from: Option<usize>,
}

#[derive(Clone, Copy)]
struct Heading<'a> {
    line: usize,
    level: usize,
    name: TaskName<'a>,
}

pub fn sections<'a>(document: &Document<'a>, warnings: &mut Vec<Warning>) -> Vec<Section<'a>> {
    let headings = task_headings(document, warnings);
    let mut sections = Vec::new();
    for (index, heading) in headings.iter().enumerate() {
        let next = headings.get(index + 1);
        let end = end_of_task(document, heading, next.map_or(document.lines.len(), |next| next.line));
        if !next.is_some_and(|next| is_group(document, heading, next)) {
            sections.push(Section {
                id: heading.name.id,
                title: heading.name.title.to_owned(),
                lines: heading.line..end,
                groups: Vec::new(),
                paths_in_prose: false,
                parallel_from: None,
            });
        }
    }
    sections
}

fn task_headings<'a>(document: &Document<'a>, warnings: &mut Vec<Warning>) -> Vec<Heading<'a>> {
    let heading = |line: usize| {
        let (level, text) = document.lines[line].heading()?;
        Some(Heading { line, level, name: task_name(text)? })
    };
    let mut found: Vec<Heading> = (0..document.lines.len()).filter_map(heading).collect();
    let title = document.title_line().filter(|_| found.iter().filter(|heading| heading.level == 1).count() == 1);
    found.retain(|heading| Some(heading.line) != title);

    let mut used: HashSet<&str> =
        found.iter().filter(|heading| heading.name.separated).map(|heading| heading.name.id).collect();
    let mut tasks: Vec<Heading> = Vec::new();
    for heading in found {
        let (id, previous) = (heading.name.id, tasks.last());
        if previous.is_some_and(|task| task.name.id == id && task.level < heading.level) {
            continue;
        }
        if heading.name.separated {
            tasks.push(heading);
        } else if id.contains(|c: char| c.is_ascii_digit()) && !used.contains(id) {
            let is_next = follows(id, previous.map(|task| task.name.id))
                && previous.is_none_or(|task| task.level == heading.level);
            let reading = if is_next { "was read as a task" } else { "was not read as a task" };
            warnings.push(Warning::at(
                heading.line,
                format!("this heading has no colon after its id, and {reading}"),
                format!("write `Task {id}: ...` if it is one, and reword it if not"),
            ));
            if is_next {
                used.insert(id);
                tasks.push(heading);
            }
        }
    }
    tasks
}

/// A heading over sub-tasks is no task, unless it has steps that would be lost.
fn is_group(document: &Document, heading: &Heading, next: &Heading) -> bool {
    let body = heading.line + 1..next.line;
    let signs =
        [next.level > heading.level, extends(next.name.id, heading.name.id), document.trim(body.clone()).is_empty()];
    signs.into_iter().filter(|&sign| sign).count() >= 2 && !document.lines[body].iter().any(|line| line.is_step())
}

/// At the first heading of the task's level or above, unless the task's numbered steps go on after it: then it is a
/// heading of an example that slipped out of its fence.
fn end_of_task(document: &Document, task: &Heading, limit: usize) -> usize {
    let (mut end, mut last_step) = (None, 0_usize);
    for index in task.line + 1..limit {
        let line = &document.lines[index];
        if let Some(step) = line.step() {
            let resumes =
                step == last_step.saturating_add(1) && (step > 1 || end.is_none() && line.heading().is_some());
            if end.is_none() || resumes {
                (end, last_step) = (None, step);
            }
        } else if let Kind::Heading(level) = line.kind
            && level <= task.level
            && !(level == task.level && last_step == 0 && FILES.has(line.content().trim_end_matches(':')))
        {
            end = end.or(Some(index));
        }
    }
    end.unwrap_or(limit)
}

/// Gives each section the introductions under the headings that enclose it.
pub fn assign_groups(document: &Document, sections: &mut [Section]) {
    let title = document.title_line();
    let mut enclosing: Vec<(usize, Option<&str>, Range<usize>)> = Vec::new();
    let mut from = 0;
    for section in sections {
        let start = section.lines.start;
        for line in (from..start).filter(|&line| Some(line) != title) {
            let Some((level, text)) = document.lines[line].heading() else { continue };
            enclosing.retain(|(outer, ..)| *outer < level);
            enclosing.push((
                level,
                task_name(text).map(|name| name.id),
                line..document.section_end(line, level, start),
            ));
        }
        // `Task 2` encloses `Task 2.1` even at the same level, and any other heading beside a task does not.
        let own_level = document.lines[start].heading().map_or(usize::MAX, |(level, _)| level);
        enclosing.retain(|(level, id, _)| *level < own_level || id.is_some_and(|id| extends(section.id, id)));
        section.groups.splice(0..0, enclosing.iter().map(|(.., intro)| intro.clone()));
        from = section.lines.end;
    }
}
