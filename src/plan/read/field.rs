//! Labelled values, such as `**Files:** ...`, in all the ways that labels are dressed.

use std::ops::Range;

use super::markdown::{Document, Kind, Line};
use super::syntax::{hashes, strip_bullet};
use super::words::Words;

const MAX_LABEL_BYTES: usize = 160;

pub struct Field<'a> {
    pub line: usize,
    /// Without emphasis, colon or a remark in brackets.
    pub name: &'a str,
    /// In bold or italics, or a heading: not just a sentence with a colon in it.
    pub dressed: bool,
    /// The rest of the line up to the next label, and the lines that it wraps onto.
    pub value: String,
    /// The line after the value.
    pub end: usize,
}

pub struct Label<'a> {
    pub name: &'a str,
    pub dressed: bool,
    has_colon: bool,
    pub rest: &'a str,
}

/// The label that starts `text`: `**Name:**`, `**Name**:`, `_Name:_`, `**Name: value**` or `Name:`.
pub fn label(text: &str) -> Option<Label<'_>> {
    let inner = text.trim_start_matches(['*', '_']);
    let dress = &text[..text.len() - inner.len()];
    let mut reach = inner.char_indices().take_while(|&(at, _)| at < MAX_LABEL_BYTES);
    let ends_name = |&(at, c): &(usize, char)| {
        matches!(c, ':' | '：') || (c == '`' && dress.len() < 2) || (dress.len() > 1 && inner[at..].starts_with(dress))
    };
    let (name, after) = inner.split_at(reach.find(ends_name)?.0);
    let (rest, has_colon) = match after.strip_prefix(dress).filter(|_| !dress.is_empty()) {
        Some(rest) => {
            let rest = rest.trim_start();
            let after_remark = rest.strip_prefix('(').and_then(|remark| {
                let close = remark.bytes().take(MAX_LABEL_BYTES).position(|byte| byte == b')')?;
                remark[close + 1..].strip_prefix(':')
            });
            after_remark.or(rest.strip_prefix([':', '：'])).map_or((rest, false), |rest| (rest, true))
        }
        None => {
            let rest = after.strip_prefix([':', '：'])?;
            (rest.strip_prefix(dress).or(rest.strip_suffix(dress)).unwrap_or(rest), true)
        }
    };
    Some(Label { name: bare_name(name), dressed: !dress.is_empty(), has_colon, rest: rest.trim() })
}

/// Without a leading emoji or number, or a trailing remark.
pub fn bare_name(name: &str) -> &str {
    let name = name.trim_start_matches(|c: char| !c.is_alphabetic());
    name[..name.find(['(', '（']).unwrap_or(name.len())].trim_end_matches(['*', '_', ' '])
}

impl<'a> Line<'a> {
    /// The text after any quote mark, bullet or hashes.
    pub fn content(&self) -> &'a str {
        let text = self.text.trim_start_matches([' ', '\t', '>']);
        self.heading().map(|(_, title)| title).or_else(|| strip_bullet(text)).unwrap_or(text)
    }

    pub fn label(&self) -> Option<Label<'a>> {
        let content = self.content();
        match self.kind {
            Kind::Heading(_) => {
                let whole = Label { name: bare_name(content), dressed: true, has_colon: false, rest: "" };
                Some(label(content).map_or(whole, |found| Label { dressed: true, ..found }))
            }
            Kind::Prose | Kind::Item { .. } if self.checkbox().is_none() => label(content),
            _ => None,
        }
    }

    /// Whether this line goes on with the sentence above it.
    pub fn is_wrapped(&self) -> bool {
        let is_new = |label: Label| label.dressed || (label.name.len() < 20 && !label.name.contains(['/', '.']));
        self.kind == Kind::Prose
            && strip_bullet(self.text).is_none()
            && !self.content().starts_with('|')
            && self.step().is_none()
            && !self.label().is_some_and(is_new)
    }
}

impl<'a> Document<'a> {
    /// Every field in these lines, outside code.
    pub fn fields(&self, range: Range<usize>) -> Vec<Field<'a>> {
        let mut fields: Vec<Field> = Vec::new();
        for index in range {
            let line = &self.lines[index];
            if !line.is_text() || line.checkbox().is_some() {
                continue;
            }
            let start = |Label { name, dressed, .. }| Field {
                line: index,
                name,
                dressed,
                value: String::new(),
                end: index + 1,
            };
            let goes_on = |field: &Field| field.end == index && !field.value.is_empty() && line.is_wrapped();
            let mut rest = line.content();
            match (fields.last_mut(), line.label()) {
                (Some(field), _) if goes_on(field) => {
                    field.value.push(' ');
                    field.end += 1;
                }
                (_, Some(found)) => {
                    rest = found.rest;
                    fields.push(start(found));
                }
                _ => {}
            }
            loop {
                let next = later_label(rest);
                if let Some(field) = fields.last_mut().filter(|field| field.end == index + 1) {
                    field.value += rest[..next.as_ref().map_or(rest.len(), |(at, _)| *at)].trim_end();
                }
                let Some((_, found)) = next else { break };
                rest = found.rest;
                fields.push(start(found));
            }
        }
        fields
    }

    /// The text of a line and of those that it wraps onto, and the line after them.
    pub fn unwrap(&self, line: usize, limit: usize) -> (String, usize) {
        let end = (line + 1..limit).find(|&next| !self.lines[next].is_wrapped()).unwrap_or(limit);
        (self.lines[line..end].iter().map(Line::content).collect::<Vec<_>>().join(" "), end)
    }

    /// Where the block under a field ends: a heading's section, a list item, or the list or paragraph after a label.
    pub fn block_end(&self, field: &Field, limit: usize) -> usize {
        match self.lines[field.line].kind {
            Kind::Heading(level) => self.section_end(field.line, level, limit),
            Kind::Item { end } => end.min(limit),
            _ => {
                let mut started = !field.value.is_empty();
                let ends = |&next: &usize| {
                    let line = &self.lines[next];
                    let after_blank = self.lines[next - 1].kind == Kind::Blank;
                    let is_over = match line.kind {
                        Kind::Heading(_) | Kind::Rule => true,
                        Kind::Prose if line.indent() == 0 => after_blank && started && !line.text.starts_with('|'),
                        _ => false,
                    };
                    let new_label = line.kind == Kind::Prose
                        && line.indent() == 0
                        && line.label().is_some_and(|label| label.dressed);
                    started |= line.kind != Kind::Blank;
                    is_over || new_label || line.is_step()
                };
                (field.end..limit).find(ends).unwrap_or(limit)
            }
        }
    }
}

impl Field<'_> {
    pub fn is(&self, words: Words) -> bool {
        words.has(self.name)
    }
}

/// A label further along a line: in bold with a colon, or `depends_on:` in backticks.
fn later_label(text: &str) -> Option<(usize, Label<'_>)> {
    let mut in_code = false;
    text.match_indices(['`', '*']).find_map(|(at, mark)| {
        in_code ^= mark == "`";
        let found = match &text[at..] {
            rest if in_code && rest.starts_with("`depends_on:") => label(&rest[1..])?,
            rest if !in_code && rest.starts_with("**") && (at == 0 || text[..at].ends_with(' ')) => label(rest)?,
            _ => return None,
        };
        (found.has_colon && !found.name.is_empty()).then_some((at, found))
    })
}

/// The block under a marker such as `**Figma:**` in a task's text, if the marker starts a line outside code.
pub fn fields(task_text: &str, marker: &str) -> Option<String> {
    let document = Document::new(task_text);
    let limit = document.lines.len();
    let marker = hashes(marker).map_or(marker.trim(), |(_, title)| title);
    let name = label(marker).map_or(bare_name(marker), |found| found.name).to_lowercase();
    let is_marker = |field: &Field| {
        (field.dressed || field.value.is_empty() || !marker.starts_with(['*', '_']))
            && field.name.to_lowercase() == name
    };
    let Some(field) = document.fields(0..limit).into_iter().find(is_marker) else {
        // A marker need not be a label: `[gpu]` in a heading will do.
        let is_label = label(marker).is_some();
        let rest = |line: &Line<'_>| {
            Some(line.text.split_once(marker).filter(|_| line.is_text() && !is_label)?.1.trim().to_owned())
        };
        return document.lines.iter().find_map(rest);
    };
    let block = document.text(field.end..document.block_end(&field, limit));
    Some(format!("{}\n{block}", field.value).trim().to_owned())
}
