//! A document as lines of its own source, each marked with the block that it belongs to.
//!
//! The text is never taken from rendered Markdown, which would turn `__init__.py` into bold.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::fences::{self, Fence};
use super::syntax::{Checkbox, checkbox, hashes, step_number, task_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Blank,
    Prose,
    Heading(usize),
    /// The first line of a list item, with the index of the line after its last.
    Item {
        end: usize,
    },
    /// A thematic break, or a heading's underline.
    Rule,
    Code,
    Comment,
}

pub struct Line<'a> {
    /// The offset in the source.
    pub start: usize,
    /// Without trailing white space.
    pub text: &'a str,
    pub kind: Kind,
}

impl<'a> Line<'a> {
    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Prose | Kind::Heading(_) | Kind::Item { .. })
    }

    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    pub fn heading(&self) -> Option<(usize, &'a str)> {
        let Kind::Heading(level) = self.kind else { return None };
        Some((level, hashes(self.text).map_or(self.text.trim(), |(_, title)| title)))
    }

    pub fn checkbox(&self) -> Option<Checkbox<'a>> {
        self.is_text().then(|| checkbox(self.text))?
    }

    pub fn step(&self) -> Option<usize> {
        self.is_text().then(|| step_number(self.text))?
    }

    pub fn is_step(&self) -> bool {
        self.checkbox().is_some() || self.step().is_some()
    }
}

pub struct Document<'a> {
    pub source: &'a str,
    pub lines: Vec<Line<'a>>,
    pub fences: Vec<Fence<'a>>,
}

impl<'a> Document<'a> {
    pub fn new(source: &'a str) -> Document<'a> {
        let body = source.trim_start_matches('\u{feff}');
        let mut start = source.len() - body.len();
        let mut lines = Vec::new();
        for whole in body.split_inclusive('\n') {
            let text = whole.trim_end();
            lines.push(Line { start, text, kind: if text.is_empty() { Kind::Blank } else { Kind::Prose } });
            start += whole.len();
        }
        let fences = fences::find(&lines.iter().map(|line| line.text).collect::<Vec<_>>());
        for fence in &fences {
            lines[fence.open..fence.end()].iter_mut().for_each(|line| line.kind = Kind::Code);
        }
        let mut document = Document { source, lines, fences };
        document.mark_blocks();
        document
    }

    /// The source of these lines with LF endings, less the blank lines and rules around them.
    pub fn text(&self, range: Range<usize>) -> String {
        let range = self.trim(range);
        if range.is_empty() {
            return String::new();
        }
        self.source[self.lines[range.start].start..self.offset(range.end)].replace("\r\n", "\n")
    }

    pub fn trim(&self, range: Range<usize>) -> Range<usize> {
        let has_content = |&line: &usize| !matches!(self.lines[line].kind, Kind::Blank | Kind::Rule);
        let start = range.clone().find(has_content).unwrap_or(range.end);
        start..(start..range.end).rfind(has_content).map_or(start, |last| last + 1)
    }

    /// Where a line starts, or the end of the source.
    pub fn offset(&self, line: usize) -> usize {
        self.lines.get(line).map_or(self.source.len(), |line| line.start)
    }

    /// The fences that open in these lines.
    pub fn fences_in(&self, range: Range<usize>) -> &[Fence<'a>] {
        let index = |line| self.fences.partition_point(|fence| fence.open < line);
        &self.fences[index(range.start)..index(range.end)]
    }

    /// The first heading after `line`, of `level` or above, or else `limit`.
    pub fn section_end(&self, line: usize, level: usize, limit: usize) -> usize {
        (line + 1..limit)
            .find(|&next| matches!(self.lines[next].kind, Kind::Heading(other) if other <= level))
            .unwrap_or(limit)
    }

    fn mark_blocks(&mut self) {
        let masked = self.mask();
        let mut quotes = 0;
        for (event, range) in Parser::new(&masked).into_offset_iter() {
            let line_of = |offset| self.lines.partition_point(|line| line.start <= offset).saturating_sub(1);
            let (first, last) = match &event {
                Event::Start(_) | Event::Rule => {
                    let block = &masked[range.clone()];
                    (
                        line_of(range.end - block.trim_start().len()),
                        line_of((range.start + block.trim_end().len()).saturating_sub(1)),
                    )
                }
                _ => (0, 0),
            };
            let mut mark = |lines: Range<usize>, kind| {
                let unmarked = self.lines.get_mut(lines).into_iter().flatten().filter(|line| line.kind == Kind::Prose);
                unmarked.for_each(|line| line.kind = kind);
            };
            match event {
                Event::Start(Tag::BlockQuote(_)) => quotes += 1,
                Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
                Event::Start(Tag::Heading { level, .. }) if quotes == 0 => {
                    // An underline makes a heading of the line above it, not of a whole paragraph.
                    let title = if last > first { last - 1 } else { first };
                    mark(title..title + 1, Kind::Heading(level as usize));
                    mark(title + 1..last + 1, Kind::Rule);
                }
                Event::Start(Tag::Item) => mark(first..first + 1, Kind::Item { end: last + 1 }),
                Event::Start(Tag::CodeBlock(_)) => mark(first..last + 1, Kind::Code),
                Event::Start(Tag::HtmlBlock) => mark(first..last + 1, Kind::Comment),
                Event::Rule => mark(first..first + 1, Kind::Rule),
                _ => {}
            }
        }
    }

    /// The source at the same offsets, without what would lead CommonMark astray.
    fn mask(&self) -> String {
        let last_comment_end = self.source.rfind("-->").unwrap_or(0);
        let mut masked = String::with_capacity(self.source.len());
        for (index, line) in self.lines.iter().enumerate() {
            masked.extend(std::iter::repeat_n(' ', line.start.saturating_sub(masked.len() + 1)));
            masked.extend((masked.len() < line.start).then_some('\n'));
            let text = line.text.trim_start();
            let underlines_task =
                || index > 0 && task_name(self.lines[index - 1].text).is_some_and(|name| name.separated);
            if line.kind == Kind::Code {
                continue;
            } else if text.len() >= 3 && text.bytes().all(|byte| byte == b'-') && !underlines_task() {
                // `---` straight after a paragraph is meant as a rule.
                masked += &line.text.replace('-', "*");
            } else if text.starts_with("<!--") && line.start < last_comment_end {
                masked += line.text;
            } else {
                // An HTML block would hide the headings in it. Brackets and backslashes only make work.
                masked += &line.text.replace(['<', '[', '\\', '\r'], "x").replace('\u{a0}', "  ");
            }
        }
        masked
    }
}
