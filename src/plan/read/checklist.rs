//! Task files that are one long checklist: spec-kit, Kiro and OpenSpec.

use std::collections::HashSet;
use std::ops::Range;

use super::field::Field;
use super::markdown::{Document, Kind};
use super::outline::Section;
use super::syntax::{extends, split_id, task_name, title_after_id};
use super::words::{BOUNDARY, DEPENDS, GROUP, REQUIREMENTS};

const PARALLEL_MARKS: [&str; 4] = ["[P]", "(P)", "[p]", "(p)"];

struct Item<'a> {
    line: usize,
    id: &'a str,
    title: String,
    parallel: bool,
}

pub fn sections<'a>(document: &Document<'a>) -> Vec<Section<'a>> {
    let mut items: Vec<Item> = (0..document.lines.len()).filter_map(|line| item(document, line)).collect();
    // A numbered list under `T001` is that task's steps.
    if items.iter().any(|item| item.id.starts_with(['T', 't'])) {
        items.retain(|item| item.id.starts_with(['T', 't']));
    }
    let is_kiro_field = |field: &Field| {
        document.lines[field.line].content().starts_with(['_', '*'])
            && document.lines[field.line].indent() > 0
            && [REQUIREMENTS, BOUNDARY, DEPENDS].iter().any(|&words| field.is(words))
    };
    let is_kiro =
        items.iter().any(|item| item.parallel) || document.fields(0..document.lines.len()).iter().any(is_kiro_field);
    let groups = if is_kiro { None } else { numbered_groups(document, &items) };
    groups.unwrap_or_else(|| one_task_an_item(document, items))
}

/// `- [ ] T001 ...`, `- [ ] 1.2 ...`, `- [ ] 3. ...` or `- [ ] Task 3: ...`
fn item<'a>(document: &Document<'a>, line: usize) -> Option<Item<'a>> {
    let text = document.lines[line].checkbox()?.rest;
    let (id, rest) = match task_name(text).filter(|name| name.separated) {
        Some(name) => (name.id, name.title),
        None => {
            let (id, rest) = split_id(text.trim_start_matches(['*', '[']))?;
            let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
            let is_number = starts_with_digit(id) && (id.contains('.') || rest.starts_with(['.', ')']));
            let is_id = is_number || id.strip_prefix(['T', 't']).is_some_and(starts_with_digit);
            (is_id.then_some(id)?, title_after_id(rest.trim_start_matches(['*', ']'])))
        }
    };
    // Marks come first, among tags such as `[US1]`, or last.
    let tags = rest
        .split_whitespace()
        .take_while(|word| word.starts_with(['[', '(']))
        .chain(rest.split_whitespace().next_back());
    let mark = { tags }.find(|word| PARALLEL_MARKS.contains(word));
    let title = mark.map_or(rest.to_owned(), |mark| rest.replacen(mark, "", 1).trim().to_owned());
    Some(Item { line, id, title, parallel: mark.is_some() })
}

/// OpenSpec's items are too small for an agent each, so a task is a numbered heading with the items under it.
fn numbered_groups<'a>(document: &Document<'a>, items: &[Item]) -> Option<Vec<Section<'a>>> {
    let mut sections: Vec<Section> = Vec::new();
    let title = document.title_line();
    for line in 0..document.lines.len() {
        let Some((level, text)) = document.lines[line].heading() else { continue };
        let Some((id, rest)) = split_id(GROUP.strip(text).unwrap_or(text).trim_start()) else { continue };
        if !id.starts_with(|c: char| c.is_ascii_digit())
            || sections.last().is_some_and(|last| last.lines.contains(&line))
        {
            continue;
        }
        let lines = line..document.section_end(line, level, document.lines.len());
        if title != Some(line) && document.lines[lines.clone()].iter().any(|line| line.checkbox().is_some()) {
            let title = title_after_id(rest).to_owned();
            sections.push(Section { id, title, lines, groups: Vec::new(), paths_in_prose: true, parallel_from: None });
        }
    }
    let group_of = |item: &Item| {
        sections
            .get(sections.partition_point(|group| group.lines.end <= item.line))
            .filter(|group| group.lines.contains(&item.line))
    };
    let distinct = sections.iter().map(|group| group.id).collect::<HashSet<_>>().len() == sections.len();
    let fits = distinct
        && items.iter().all(|item| group_of(item).is_some() && item.id.contains('.'))
        && items.iter().any(|item| group_of(item).is_some_and(|group| extends(item.id, group.id)));
    fits.then_some(sections)
}

fn one_task_an_item<'a>(document: &Document<'a>, mut items: Vec<Item<'a>>) -> Vec<Section<'a>> {
    // An item inside another is one of its steps, unless it is numbered as a sub-task.
    let mut outer: Option<(&str, usize)> = None;
    items.retain(|item| {
        let inside = outer.filter(|&(_, end)| item.line < end);
        outer = inside.or(Some((item.id, item_end(document, item.line))));
        inside.is_none_or(|(id, _)| extends(item.id, id))
    });

    let mut sections: Vec<Section> = Vec::new();
    let mut parents: Vec<(&str, Range<usize>)> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let next = items.get(index + 1);
        let lines = item.line..end_of_task(document, item.line, next.map_or(document.lines.len(), |next| next.line));
        parents.retain(|(id, _)| extends(item.id, id));
        // `T009a` is a task that was put in after `T009`, not a part of it.
        if next.is_some_and(|next| next.id.strip_prefix(item.id).is_some_and(|rest| rest.starts_with('.'))) {
            parents.push((item.id, lines));
            continue;
        }
        let adjoins = |last: &&Section| {
            let between = &document.lines[last.lines.end..item.line];
            between.iter().all(|line| line.heading().is_none() && line.checkbox().is_none())
                && last.groups.iter().eq(parents.iter().map(|(_, lines)| lines))
        };
        let run = sections.last().filter(adjoins).and_then(|last| last.parallel_from);
        sections.push(Section {
            id: item.id,
            title: item.title.clone(),
            lines,
            groups: parents.iter().map(|(_, lines)| lines.clone()).collect(),
            paths_in_prose: true,
            parallel_from: item.parallel.then(|| run.unwrap_or(sections.len())),
        });
    }
    sections
}

fn item_end(document: &Document, line: usize) -> usize {
    match document.lines[line].kind {
        Kind::Item { end } => end,
        _ => line + 1,
    }
}

/// The item, and any code or bullets that follow it without being indented.
fn end_of_task(document: &Document, line: usize, limit: usize) -> usize {
    let is_break = |&next: &usize| matches!(document.lines[next].kind, Kind::Heading(_) | Kind::Rule);
    let own_end = item_end(document, line).min(limit);
    let limit = (own_end..limit).find(is_break).unwrap_or(limit);
    let end_of = |next: usize| match document.lines[next].kind {
        Kind::Code => Some(next + 1),
        Kind::Item { end } => Some(end.min(limit)),
        _ => None,
    };
    (own_end..limit).filter_map(end_of).max().unwrap_or(own_end)
}
