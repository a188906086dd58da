//! From a task's dependency lines and marks to what it waits for.

use std::collections::HashSet;

use super::depends::{self, Ids, Said};
use super::field::Field;
use super::markdown::{Document, Kind};
use super::outline::Section;
use super::words::DEPENDS;
use crate::plan::graph::Waits;
use crate::plan::{MAX_EDGES, PlanError, Warning};

/// Up to here "all previous tasks" is spelled out. A larger plan would spell out millions of ids.
const MAX_SPELLED_OUT: usize = 500;

pub struct Reader<'d, 'a> {
    document: &'d Document<'a>,
    sections: &'d [Section<'a>],
    ids: Ids,
    edges: usize,
    pub warnings: Vec<Warning>,
}

impl<'d, 'a> Reader<'d, 'a> {
    pub fn new(document: &'d Document<'a>, sections: &'d [Section<'a>]) -> Self {
        let ids = Ids::new(sections.iter().map(|section| section.id));
        Reader { document, sections, ids, edges: 0, warnings: Vec::new() }
    }

    /// What the task waits for, and the ids that it declares, if it has a dependency line.
    pub fn read(&mut self, task: usize, fields: &[Field]) -> Result<(Waits, Option<Vec<String>>), PlanError> {
        let section = &self.sections[task];
        let mut waits = Waits { before: 0, named: Vec::new(), line: section.lines.start + 1 };
        let (mut is_clear, mut unclear) = (false, None);
        let lines: Vec<&Field> = fields.iter().filter(|field| field.is(DEPENDS)).collect();
        for (index, field) in lines.iter().enumerate() {
            let limit = lines.get(index + 1).map_or(section.lines.end, |next| next.line.max(field.end));
            for (line, value) in self.values(field, limit) {
                match self.add(task, &value, line, &mut waits)? {
                    true => is_clear = true,
                    false => unclear = unclear.or(Some(line)),
                }
            }
        }
        if let Some(line) = unclear.filter(|_| !is_clear) {
            let text = format!("this line names no task, so Task {} waits for all earlier tasks", section.id);
            self.warnings.push(Warning::at(line, text, "write `Task 1, Task 2`, `none` or `all previous tasks`"));
            (waits.before, waits.line) = (task, line + 1);
        }
        let has_line = is_clear || unclear.is_some();
        let spelled_out = if waits.before <= MAX_SPELLED_OUT { 0..waits.before } else { 0..0 };
        if !has_line {
            // A checklist is in order. What its sentences add can only hold a task back further.
            if let Some(value) = depends::in_sentence(&section.title).filter(|_| section.paths_in_prose) {
                self.add(task, value, section.lines.start, &mut waits)?;
            }
            waits.before = section.parallel_from.unwrap_or(task);
        }
        let mut seen: HashSet<usize> = spelled_out.clone().collect();
        waits.named.retain(|&need| seen.insert(need));
        let declared = spelled_out.chain(waits.named.iter().copied()).map(|need| self.sections[need].id.to_owned());
        let declared = (has_line || !waits.named.is_empty()).then(|| declared.collect());
        Ok((waits, declared))
    }

    /// The field's value, or each line of the block under an empty one.
    fn values(&self, field: &Field, limit: usize) -> Vec<(usize, String)> {
        let block = field.end..if field.value.is_empty() { self.document.block_end(field, limit) } else { field.end };
        let is_entry = |&line: &usize| matches!(self.document.lines[line].kind, Kind::Prose | Kind::Item { .. });
        let entries: Vec<_> =
            block.filter(is_entry).map(|line| (line, self.document.lines[line].content().to_owned())).collect();
        if entries.is_empty() { vec![(field.line, field.value.clone())] } else { entries }
    }

    /// Returns whether the value was understood.
    fn add(&mut self, task: usize, value: &str, line: usize, waits: &mut Waits) -> Result<bool, PlanError> {
        let line = line + 1;
        let unknown = |id| PlanError::UnknownDependency { task: self.sections[task].id.to_owned(), line, id };
        match depends::read(value, &self.ids).map_err(unknown)? {
            Said::Unclear => return Ok(false),
            Said::AllEarlier => waits.before = task,
            Said::Tasks(runs) => {
                for run in runs {
                    self.edges += run.end() - run.start() + 1;
                    if self.edges > MAX_EDGES {
                        return Err(PlanError::TooManyDependencies { line });
                    }
                    // Of a range or a group that takes in the task itself, the part before it.
                    let surrounds = run.start() < run.end() && run.contains(&task);
                    waits.named.extend(run.filter(|&need| !surrounds || need < task));
                }
            }
        }
        waits.line = line;
        Ok(true)
    }
}
