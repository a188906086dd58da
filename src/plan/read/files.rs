//! Finds a task's Files sections and walks their lists, tables and fences.

use std::ops::Range;

use super::entry::{Mention, Verb, in_sentence, leading_verb, listed, split_label, verb_of_label};
use super::field::Field;
use super::markdown::{Document, Kind};
use super::words::*;
use crate::plan::MAX_PATHS;
use crate::plan::path::MAX_PATH_BYTES;

/// A longer label is a sentence.
const MAX_VERB_BYTES: usize = 40;

/// The writable paths of every Files section in these lines, or `None` if there is no such section.
pub fn declared(document: &Document, lines: Range<usize>, fields: &[Field]) -> Option<Vec<Mention>> {
    let first_step = lines.clone().skip(1).find(|&line| document.lines[line].is_step()).unwrap_or(lines.end);
    let mut found: Option<Vec<Mention>> = None;
    let mut read_up_to = 0;
    for (index, field) in fields.iter().enumerate() {
        // Among the steps, a plain `Files:` is more likely some command's output.
        let counts = field.line >= read_up_to && (field.dressed || field.line < first_step || found.is_none());
        let Some(verb) = files_label(field.name).filter(|_| counts) else { continue };
        let mut reader = Reader { document, limit: lines.end, verb, found: listed(&field.value, verb, field.line) };
        // What follows a line with several labels belongs to the last.
        if fields.get(index + 1).is_none_or(|next| next.line >= field.end) {
            read_up_to = reader.read_block(field);
        }
        found.get_or_insert_default().append(&mut reader.found);
    }
    found
}

/// The paths in a checklist's sentences and `_Boundary:_` lines.
pub fn in_prose(document: &Document, lines: Range<usize>) -> Vec<Mention> {
    let is_about_work = |&line: &usize| {
        let line = &document.lines[line];
        line.is_text() && !line.label().is_some_and(|label| REQUIREMENTS.has(label.name) || DEPENDS.has(label.name))
    };
    let paths = |line: usize| {
        let boundary = document.lines[line].label().filter(|label| BOUNDARY.has(label.name));
        in_sentence(boundary.map_or(document.lines[line].content(), |label| label.rest), line)
    };
    lines.filter(is_about_work).flat_map(paths).collect()
}

/// What the label of a Files section says of its paths: `Files to Create` is one, and `File Key` is not.
fn files_label(name: &str) -> Option<Verb> {
    let (mut rest, mut has_noun) = (name, false);
    while !rest.is_empty() {
        // "Key files" is a list of files, and "file key" is Figma's.
        if has_noun && rest.eq_ignore_ascii_case("key") {
            return None;
        }
        has_noun |= FILES.starts(rest);
        let tables = [FILES, FILES_QUALIFIER, NOT_WRITTEN, CREATE, CHANGE, TEST, WRITE, READ];
        rest = tables.iter().find_map(|words| words.strip(rest))?.trim_start_matches(|c: char| !c.is_alphanumeric());
    }
    let is_read = READ.occurs_in(name) && !CREATE.occurs_in(name) && !CHANGE.occurs_in(name);
    has_noun.then(|| if is_read { Verb::Read } else { verb_of_label(name).unwrap_or(Verb::Write) })
}

struct Reader<'d, 'a> {
    document: &'d Document<'a>,
    limit: usize,
    verb: Verb,
    found: Vec<Mention>,
}

impl Reader<'_, '_> {
    /// Reads what stands under the label, and returns the line after it.
    fn read_block(&mut self, field: &Field) -> usize {
        let lines = &self.document.lines;
        if let Kind::Item { end } = lines[field.line].kind {
            self.limit = self.limit.min(end);
        }
        // After paths on the label's own line, only entries with a verb are more of the same.
        let mut needs_verb = !self.found.is_empty() || NONE.starts(&field.value);
        // Nothing has been read since a label.
        let mut is_fresh = !needs_verb;
        let (mut subheadings, mut in_boxes, mut in_bullets) = (None, false, false);
        let mut at = field.end;
        while at < self.limit && self.found.len() <= MAX_PATHS {
            let line = &lines[at];
            if matches!(line.kind, Kind::Blank | Kind::Comment) {
                at += 1;
                continue;
            }
            let content = line.checkbox().map_or(line.content(), |checkbox| checkbox.rest);
            let label = split_label(content);
            let verb = label.filter(|(name, _)| name.len() < MAX_VERB_BYTES).and_then(|(name, _)| leading_verb(name));
            let was_fresh = std::mem::take(&mut is_fresh);
            // Boxes are steps, unless the list itself is made of them.
            in_boxes = line.checkbox().is_some() && verb.is_some() && (was_fresh || in_boxes);
            let is_other = |name| DEPENDS.has(name) || (line.kind == Kind::Prose && files_label(name).is_some());
            if (line.is_step() && !in_boxes) || line.label().is_some_and(|label| is_other(label.name)) {
                break;
            }
            in_bullets |= matches!(line.kind, Kind::Item { .. });
            let is_bare_entry = was_fresh || (!in_bullets && (content.starts_with('`') || !content.contains(' ')));
            at = match (line.kind, label) {
                (Kind::Heading(level), _)
                    if subheadings
                        .map_or(was_fresh && lines[field.line].heading().is_none(), |known| known == level) =>
                {
                    (subheadings, self.verb) = (Some(level), verb_of_label(content).unwrap_or(Verb::Write));
                    at + 1
                }
                (Kind::Code, _) if was_fresh => self.read_code(at),
                (Kind::Item { end }, _) if verb.is_some() || !needs_verb => self.read_item(at, end.min(self.limit)),
                (Kind::Prose, _) if content.starts_with('|') && !needs_verb => self.read_row(at),
                (Kind::Prose, Some((name, ""))) if verb.is_some() => {
                    (is_fresh, needs_verb, self.verb) = (true, false, verb_of_label(name).unwrap_or(self.verb));
                    at + 1
                }
                (Kind::Prose, Some((name, _))) if verb.is_some() && !name.trim().contains(' ') => {
                    needs_verb = true;
                    self.read_line(at)
                }
                (Kind::Prose, None) if !needs_verb && is_bare_entry => self.read_line(at),
                _ => break,
            };
        }
        at
    }

    fn read_line(&mut self, at: usize) -> usize {
        self.found.extend(listed(self.document.lines[at].content(), self.verb, at));
        at + 1
    }

    /// An item that names no path, such as `Create:`, heads the items under it. Under a path they are commentary.
    fn read_item(&mut self, start: usize, end: usize) -> usize {
        let mut outer: Vec<(usize, Option<Verb>)> = Vec::new();
        for at in start..end {
            let line = &self.document.lines[at];
            let Kind::Item { end: own_end } = line.kind else { continue };
            while outer.pop_if(|(end, _)| *end <= at).is_some() {}
            let (text, _) = self.document.unwrap(at, end);
            let text = if line.checkbox().is_some() {
                text.split_once(']').map_or("", |(_, rest)| rest.trim())
            } else {
                &text
            };
            let own = split_label(text).map_or_else(|| leading_verb(text), |(label, _)| verb_of_label(label));
            let inherited = outer.last().map_or(Some(self.verb), |&(_, verb)| verb);
            let mentions = inherited.map(|verb| listed(text, verb, at)).unwrap_or_default();
            let heads = mentions.is_empty() && !text.contains('`');
            outer.push((own_end, inherited.filter(|_| heads).map(|verb| own.unwrap_or(verb))));
            self.found.extend(mentions);
        }
        end.max(start + 1)
    }

    fn read_row(&mut self, at: usize) -> usize {
        let is_delimiter = |text: &str| text.contains("--") && text.chars().all(|c| "|-: ".contains(c));
        if self.document.lines.get(at + 1).is_some_and(|next| is_delimiter(next.text)) {
            return at + 2;
        }
        let cells: Vec<&str> = self.document.lines[at].content().trim_matches('|').split('|').map(str::trim).collect();
        // "Check the input" in a column of descriptions is not the row's verb.
        let is_verb = |cell: &&&str| {
            cell.split_whitespace().count() == 1 || NOT_WRITTEN.has(cell) || (cell.contains('(') && !cell.contains('`'))
        };
        let verb = cells
            .iter()
            .filter(is_verb)
            .find_map(|cell| leading_verb(cell).and(verb_of_label(cell)))
            .unwrap_or(self.verb);
        let before = self.found.len();
        for cell in cells.iter().filter(|cell| cell.contains(['`', '.', '/']) || BARE_NAMES.has(cell)) {
            let is_bare_path = !cell.contains(' ') && cell.contains('/') && leading_verb(cell).is_none();
            if (self.found.len() == before && (cell.contains(['`', ' ']) || leading_verb(cell).is_none()))
                || is_bare_path
            {
                self.found.extend(listed(cell, verb, at));
            }
        }
        at + 1
    }

    /// One path a line, or a tree in which a folder heads the lines indented under it.
    fn read_code(&mut self, start: usize) -> usize {
        let lines = &self.document.lines;
        let (body, end) = match self.document.fences_in(start..start + 1) {
            [fence] if TEXT_FENCE.has(fence.language) || SHELL_FENCE.has(fence.language) => (fence.body(), fence.end()),
            [fence] => return fence.end(),
            _ => {
                let end = (start..self.limit).find(|&at| lines[at].kind != Kind::Code).unwrap_or(self.limit);
                (start..end, end)
            }
        };
        let mut folders: Vec<(usize, String)> = Vec::new();
        for at in body.filter(|&at| !lines[at].text.is_empty()).take(MAX_PATHS + 1) {
            let entry = lines[at].text.trim_start_matches(|c: char| c.is_whitespace() || "│├└─|-".contains(c));
            let depth = lines[at].text.chars().count() - entry.chars().count();
            while folders.pop_if(|(outer, _)| *outer >= depth).is_some() {}
            let folder = folders.last().map(|(_, folder)| folder.clone()).unwrap_or_default();
            for mut mention in listed(entry, self.verb, at) {
                self.found.pop_if(|last| last.path == folder);
                mention.path.insert_str(0, &folder);
                if mention.path.ends_with('/') && mention.path.len() < MAX_PATH_BYTES {
                    folders.push((depth, mention.path.clone()));
                }
                self.found.push(mention);
            }
        }
        end
    }
}
