//! What a plan says to all of its tasks: title, preamble, constraints and design spec.

use std::ops::Range;

use super::field::Field;
use super::markdown::{Document, Kind};
use super::outline::Section;
use super::resolve::Resolver;
use super::words::{CONSTRAINTS, SPEC};
use crate::plan::clean_path;

pub struct Front {
    pub title: String,
    pub preamble: String,
    pub constraints: String,
    /// The lines of the constraints, with their labels.
    pub constraint_lines: Vec<Range<usize>>,
    pub spec: Option<String>,
}

impl Document<'_> {
    /// The first heading, if it is of the top level.
    pub fn title_line(&self) -> Option<usize> {
        let first = self.lines.iter().position(|line| line.heading().is_some())?;
        (self.lines[first].kind == Kind::Heading(1)).then_some(first)
    }
}

/// The stretches before, between and after the tasks.
pub fn gaps(document: &Document, sections: &[Section]) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(sections.iter().map(|section| section.lines.end));
    let ends = sections.iter().map(|section| section.lines.start).chain([document.lines.len()]);
    starts.zip(ends).map(|(start, end)| start..end).collect()
}

pub fn read(document: &Document, sections: &[Section], resolver: &Resolver, root: Option<&str>) -> Front {
    let first_task = sections.first().map_or(0, |section| section.lines.start);
    let (mut blocks, mut constraint_lines) = (Vec::new(), Vec::<Range<usize>>::new());
    let mut stretches: Vec<_> = gaps(document, sections).into_iter().map(|gap| (gap, false)).collect();
    stretches.extend(sections.iter().map(|section| (section.lines.start + 1..section.lines.end, true)));
    stretches.sort_by_key(|(lines, _)| lines.start);
    for (lines, in_task) in stretches {
        for field in document.fields(lines.clone()) {
            // Inside a task, a label of that name repeats the constraints or speaks of them.
            let stands_alone = if in_task { document.lines[field.line].heading().is_some() } else { field.dressed };
            if stands_alone
                && CONSTRAINTS.starts(field.name)
                && constraint_lines.last().is_none_or(|last| last.end <= field.line)
            {
                let end = document.block_end(&field, lines.end);
                blocks.push(format!("{}\n{}", field.value, document.text(field.end.min(end)..end)).trim().to_owned());
                constraint_lines.push(field.line..end);
            }
        }
    }

    let (mut preamble, mut from) = (Vec::new(), 0);
    for cut in constraint_lines.iter().filter(|lines| lines.start < first_task).chain([&(first_task..first_task)]) {
        preamble.extend(Some(document.text(from..cut.start)).filter(|text| !text.is_empty()));
        from = cut.end;
    }
    let title = document.lines[..first_task].iter().find_map(|line| line.heading()).map(|(_, title)| title);
    Front {
        title: title.unwrap_or_default().to_owned(),
        preamble: preamble.join("\n"),
        constraints: blocks.join("\n\n"),
        constraint_lines,
        spec: document
            .fields(0..first_task)
            .iter()
            .filter(|field| field.is(SPEC))
            .find_map(|field| spec(field, resolver, root)),
    }
}

fn spec(field: &Field, resolver: &Resolver, root: Option<&str>) -> Option<String> {
    let words = field.value.split(|c: char| c.is_whitespace() || "`[](),;#§".contains(c));
    let documents: Vec<&str> =
        words.map(|word| word.trim_end_matches('.')).filter(|word| word.ends_with(".md")).collect();
    // A link is relative to the plan, whose place is not known here.
    let locate = |path: &&str| match path.trim_start_matches("../") {
        linked if linked.len() < path.len() => resolver.complete(linked),
        _ => clean_path(path, root),
    };
    let (with_folder, bare): (Vec<&str>, Vec<&str>) = documents.iter().partition(|path| path.contains('/'));
    with_folder.iter().chain(&bare).find_map(locate)
}
