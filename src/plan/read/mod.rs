//! Reads a plan as people write them. `docs/plans.md` lists the forms.
//!
//! [`markdown`] marks the lines; [`outline`] or [`checklist`] cuts them into tasks; [`files`], [`git_add`] and
//! [`waits`] read each task; and [`resolve`] turns the paths into a scope.

mod checklist;
mod depends;
mod entry;
mod fences;
mod field;
mod files;
mod front;
mod git_add;
mod lint;
mod markdown;
mod outline;
mod resolve;
mod shape;
mod syntax;
mod tokens;
mod waits;
mod words;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

pub(super) use depends::Ids;
pub use depends::before_dependencies;
use entry::Mention;
use field::Field;
pub use field::fields;
pub(super) use lint::SEQUENTIAL;
use markdown::{Document, Kind};
use outline::Section;
use resolve::Resolver;
pub(super) use syntax::checkbox;
use tokens::{Token, tokens, unbracketed};

use super::edit::Slot;
use super::{Graph, Layout, MAX_BYTES, MAX_TASKS, Plan, PlanError, Task, Warning};

pub fn parse(source: &str, layout: &Layout) -> Result<Plan, PlanError> {
    if source.len() > MAX_BYTES {
        return Err(PlanError::TooLarge);
    }
    let document = Document::new(source);
    lint::line_endings(&document)?;
    let mut warnings: Vec<Warning> = lint::unclosed_fences(&document).chain(lint::control_codes(&document)).collect();
    let sections = sections(&document, &mut warnings)?;
    let mut resolver = Resolver::new(layout);
    let mut tasks = tasks(&document, &sections, &mut resolver, &mut warnings)?;
    let graph = Graph::new(&tasks)?;
    for (task, needs) in tasks.iter_mut().zip(&graph.needs) {
        // Too far down to have spelled out "all previous tasks": `needs` says the same in short.
        if task.waits.before > 0 && task.depends_on.as_ref().is_some_and(Vec::is_empty) {
            task.depends_on = Some(needs.iter().map(|&need| sections[need].id.to_owned()).collect());
        }
    }

    let front = front::read(&document, &sections, &resolver, layout.root.as_deref());
    for (index, gap) in front::gaps(&document, &sections).into_iter().enumerate().skip(1) {
        let groups = sections.get(index).map_or(&[][..], |next| &next.groups);
        let constraints =
            |line| front.constraint_lines.get(front.constraint_lines.partition_point(|lines| lines.end <= line));
        let is_exempt = |line| {
            groups.iter().any(|group| group.start == line)
                || constraints(line).is_some_and(|lines| lines.contains(&line))
        };
        let is_for_group = |line| groups.iter().any(|group| group.contains(&line));
        let step = lint::stray_step(&document, gap.clone(), is_exempt);
        warnings.extend(step.or_else(|| lint::stray_files(&document, gap, is_for_group)));
    }
    warnings.extend(lint::hidden_tasks(&document, &sections));
    warnings.append(&mut resolver.warnings);
    warnings.extend(lint::ticked(&tasks));
    let front::Front { title, preamble, constraints, spec, .. } = front;
    let mut plan = Plan { title, source: source.to_owned(), preamble, constraints, spec, tasks, warnings, graph };
    if plan.is_sequential() {
        plan.warnings.extend(lint::sequential(&plan.tasks));
    }
    // Sub-tasks share their group's lines, and with them its warnings.
    plan.warnings.sort();
    plan.warnings.dedup();
    Ok(plan)
}

fn sections<'a>(document: &Document<'a>, warnings: &mut Vec<Warning>) -> Result<Vec<Section<'a>>, PlanError> {
    let mut sections = outline::sections(document, warnings);
    if sections.is_empty() {
        sections = checklist::sections(document);
    }
    if sections.is_empty() {
        return Err(PlanError::NoTasks);
    }
    if let Some(extra) = sections.get(MAX_TASKS) {
        return Err(PlanError::TooManyTasks { line: extra.lines.start + 1 });
    }
    let mut lines = HashMap::new();
    for section in &sections {
        let second = section.lines.start + 1;
        if let Some(first) = lines.insert(section.id.to_lowercase(), second) {
            return Err(PlanError::DuplicateId { id: section.id.to_owned(), first, second });
        }
    }
    outline::assign_groups(document, &mut sections);
    Ok(sections)
}

/// What the introduction of a group gives to the tasks under it.
struct Group {
    files: Option<Rc<Vec<Mention>>>,
    /// `None` if there is only a heading.
    text: Option<Arc<str>>,
}

/// A task before its paths are resolved, which needs to know what all tasks create.
struct Draft<'a> {
    fields: Vec<Field<'a>>,
    mentions: Rc<Vec<Mention>>,
    has_files_section: bool,
    context: Arc<str>,
}

fn draft<'a>(document: &Document<'a>, section: &Section, groups: &mut HashMap<usize, Group>) -> Draft<'a> {
    for intro in &section.groups {
        groups.entry(intro.start).or_insert_with(|| {
            let says_more = document.lines[intro.start + 1..intro.end]
                .iter()
                .any(|line| line.is_text() && line.heading().is_none());
            let files = files::declared(document, intro.clone(), &document.fields(intro.start + 1..intro.end));
            Group { files: files.map(Rc::new), text: says_more.then(|| document.text(intro.clone()).into()) }
        });
    }
    let nearest_first = || section.groups.iter().rev().map(|intro| &groups[&intro.start]);
    let lines = section.lines.clone();
    let fields = document.fields(lines.start + 1..lines.end);
    let declared = files::declared(document, lines.clone(), &fields).map(Rc::new);
    let declared = declared.or_else(|| nearest_first().find_map(|group| group.files.clone()));
    let in_prose = || Rc::new(if section.paths_in_prose { files::in_prose(document, lines) } else { Vec::new() });
    Draft {
        fields,
        has_files_section: declared.is_some(),
        mentions: declared.unwrap_or_else(in_prose),
        context: nearest_first().find_map(|group| group.text.clone()).unwrap_or_default(),
    }
}

fn tasks(
    document: &Document,
    sections: &[Section],
    resolver: &mut Resolver,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Task>, PlanError> {
    let mut groups = HashMap::new();
    let drafts: Vec<Draft> = sections.iter().map(|section| draft(document, section, &mut groups)).collect();
    drafts.iter().try_for_each(|draft| resolver.expect(&draft.mentions))?;

    let mut dependencies = waits::Reader::new(document, sections);
    let mut tasks = Vec::with_capacity(sections.len());
    for (index, (section, draft)) in sections.iter().zip(&drafts).enumerate() {
        let lines = section.lines.clone();
        let paths =
            resolver.resolve(&draft.mentions, !draft.has_files_section, &git_add::staged(document, lines.clone()))?;
        let (waits, depends_on) = dependencies.read(index, &draft.fields)?;
        let boxes: Vec<_> =
            document.lines[lines.clone()].iter().filter_map(|line| Some((line.start, line.checkbox()?))).collect();
        tasks.push(Task {
            id: section.id.to_owned(),
            title: section.title.clone(),
            line: lines.start + 1,
            text: document.text(lines.clone()),
            context: draft.context.clone(),
            files: paths.files,
            scope: paths.scope,
            depends_on,
            ticked: !boxes.is_empty() && boxes.iter().all(|(_, checkbox)| checkbox.ticked),
            model: draft.fields.iter().find_map(model),
            has_code: document.fences_in(lines).iter().any(|fence| is_code(document, fence)),
            waits,
            open_boxes: boxes
                .iter()
                .filter(|(_, checkbox)| !checkbox.ticked)
                .map(|(start, checkbox)| start + checkbox.mark)
                .collect(),
            slot: slot(document, section),
            inferred: false,
        });
    }
    warnings.append(&mut dependencies.warnings);
    let undeclared = tasks
        .iter()
        .zip(&drafts)
        .filter(|(task, draft)| !draft.has_files_section && task.scope.is_empty() && !task.ticked);
    warnings.extend(lint::without_files(undeclared.map(|(task, _)| task)));
    Ok(tasks)
}

/// Whether a number after this word counts tasks or steps.
pub fn is_counted(word: &str) -> bool {
    [words::TASK, words::TASKS, words::STEP].iter().any(|words| words.has(word))
}

/// One word, so that "**Model:** a User has many Posts" chooses nothing.
fn model(field: &Field) -> Option<String> {
    if !(field.dressed && field.is(words::MODEL)) {
        return None;
    }
    match unbracketed(&tokens(&field.value))[..] {
        [Token::Word(name) | Token::Code(name)]
        | [Token::Word(name) | Token::Code(name), Token::Stop | Token::Comma, ..] => {
            Some(name.to_lowercase()).filter(|name| name.starts_with(char::is_alphanumeric) && !name.contains(' '))
        }
        _ => None,
    }
}

/// Something to put in a file, rather than a command or its output.
fn is_code(document: &Document, fence: &fences::Fence) -> bool {
    let is_script = document.lines[fence.body()].first().is_some_and(|line| line.text.trim_start().starts_with("#!"));
    is_script || !(words::SHELL_FENCE.has(fence.language) || words::TEXT_FENCE.has(fence.language))
}

/// Where a dependency line can go: under the heading, or as the item's first bullet.
fn slot(document: &Document, section: &Section) -> Slot {
    let Section { lines, .. } = section;
    let first = &document.lines[lines.start];
    let (after, indent) = match first.checkbox() {
        Some(checkbox) => (document.unwrap(lines.start, lines.end).1, Some(checkbox.mark - 1)),
        None if !first.text.trim_start().starts_with('#') => (lines.start + 2, None),
        None => (lines.start + 1, None),
    };
    let blank_follows = document.lines.get(after).is_none_or(|line| line.kind == Kind::Blank);
    Slot { offset: document.offset(after), indent, blank_follows }
}
