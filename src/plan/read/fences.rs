//! Finds code fences as their author meant them.
//!
//! Plans quote Markdown files, fences and all, inside a fence of the same length. CommonMark closes the outer one at
//! the first inner close, which exposes the example's headings and can hide the plan's own.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use super::syntax::{follows, hashes, step_number, strip_bullet, task_name};
use super::words::MARKDOWN_FENCE;

/// A fenced block, in line indices.
pub struct Fence<'a> {
    pub open: usize,
    /// The closing marker, or where the block was cut off.
    pub close: usize,
    pub closed: bool,
    pub language: &'a str,
}

impl Fence<'_> {
    pub fn body(&self) -> Range<usize> {
        self.open + 1..self.close
    }

    pub fn end(&self) -> usize {
        self.close + usize::from(self.closed)
    }
}

#[derive(Clone, Copy)]
struct Marker<'a> {
    line: usize,
    indent: usize,
    run: &'a str,
    language: &'a str,
}

impl<'a> Marker<'a> {
    fn parse(lines: &[&'a str], line: usize) -> Option<Marker<'a>> {
        let text = strip_bullet(lines[line]).unwrap_or(lines[line].trim_start());
        let info = text.trim_start_matches(text.chars().next().filter(|c| matches!(c, '`' | '~'))?);
        let run = &text[..text.len() - info.len()];
        let language = info.split_whitespace().next().unwrap_or_default();
        let indent = lines[line].len() - text.len();
        (run.len() >= 3 && !info.contains(&run[..1])).then_some(Marker { line, indent, run, language })
    }

    /// A shorter or deeply indented marker is only text to the fence around it.
    fn concerns(&self, outer: &Marker) -> bool {
        self.run.starts_with(outer.run) && self.indent < outer.indent + 4
    }

    fn fence(&self, close: usize, closed: bool) -> Fence<'a> {
        Fence { open: self.line, close, closed, language: self.language }
    }
}

pub fn find<'a>(lines: &[&'a str]) -> Vec<Fence<'a>> {
    let headings: Headings = (0..lines.len()).filter_map(|line| Some((line, task_heading(lines[line])?))).collect();
    let first = scan(lines, &headings, true, |_, _, _| false);
    let first = if first.left_open.is_none() { first } else { scan(lines, &headings, false, |_, _, _| false) };
    let used: HashSet<&str> = first.visible.iter().map(|line| headings[line].1).collect();
    let is_balanced = first.left_open.is_none();
    if is_balanced && headings.values().all(|(_, id)| used.contains(id)) {
        return first.fences;
    }
    // A hidden heading is a task if it has the next unused id and something is amiss: the fences do not pair up, or
    // the visible tasks skip it.
    let is_lost_task = |line: usize, fence: &Marker, previous: Option<usize>| {
        let (level, id) = headings[&line];
        let previous = previous.map(|line| headings[&line]);
        let previous_id = previous.map(|(_, id)| id);
        let is_next = follows(id, previous_id) && previous.is_none_or(|(previous, _)| previous == level);
        let is_repeated = headings.range(line + 1..).next().is_some_and(|(_, next)| *next == (level, id));
        // Whoever chose a longer fence, and closed it, meant to quote something.
        let is_quoted = fence.run.len() > 3 && first.left_open != Some(fence.line);
        let leaves_gap = first.visible.range(line..).next().is_some_and(|next| !follows(headings[next].1, previous_id));
        let is_lost = is_next && !used.contains(id) && !is_repeated && !is_quoted && (!is_balanced || leaves_gap);
        is_lost || first.visible.contains(&line)
    };
    scan(lines, &headings, is_balanced, is_lost_task).fences
}

/// The level and id of each line that looks like a task's heading, in a fence or not.
type Headings<'a> = BTreeMap<usize, (usize, &'a str)>;

fn task_heading(line: &str) -> Option<(usize, &str)> {
    let (level, text) = hashes(line).filter(|_| line.starts_with('#'))?;
    task_name(text).filter(|name| name.separated).map(|name| (level, name.id))
}

struct Scan<'a> {
    fences: Vec<Fence<'a>>,
    /// Task headings outside every fence.
    visible: BTreeSet<usize>,
    /// The fence that was still open at the end.
    left_open: Option<usize>,
}

/// Lets a marker that names a language open a fence inside another. `is_task` gets a heading inside a fence, that
/// fence and the last task heading, and says whether the fence must have ended by there.
fn scan<'a>(
    lines: &[&'a str],
    headings: &Headings,
    bare_may_nest: bool,
    is_task: impl Fn(usize, &Marker, Option<usize>) -> bool,
) -> Scan<'a> {
    let (mut fences, mut visible) = (Vec::new(), BTreeSet::new());
    let mut open: Vec<Marker> = Vec::new();
    for line in 0..lines.len() {
        if let Some(marker) = Marker::parse(lines, line) {
            match open.last().copied() {
                None => open.push(marker),
                Some(outer) if !marker.concerns(&outer) => {}
                Some(_) if !marker.language.is_empty() => open.push(marker),
                Some(outer)
                    if bare_may_nest && MARKDOWN_FENCE.has(outer.language) && looks_like_opening(lines, line) =>
                {
                    open.push(marker)
                }
                Some(outer) => {
                    open.pop();
                    fences.extend(open.is_empty().then(|| outer.fence(line, true)));
                }
            }
        } else if headings.contains_key(&line) {
            if let Some(first) = open.first() {
                if !is_task(line, first, visible.last().copied()) {
                    continue;
                }
                fences.extend(scan_flat(lines, first.line..line));
                open.clear();
            }
            visible.insert(line);
        }
    }
    fences.extend(open.first().map(|first| scan_flat(lines, first.line..lines.len())).unwrap_or_default());
    Scan { fences, visible, left_open: open.first().map(|first| first.line) }
}

/// An opening marker hugs the line below it, and a closing one the line above.
fn looks_like_opening(lines: &[&str], line: usize) -> bool {
    let above = lines[line - 1].trim();
    let hugs_below =
        |below: &&str| !below.trim().is_empty() && step_number(below).is_none() && task_heading(below).is_none();
    (above.is_empty() || above.trim_end_matches('*').ends_with(':')) && lines.get(line + 1).is_some_and(hugs_below)
}

/// For a stretch whose fences do not pair up: nothing nests, and a step ends a fence that was left open.
fn scan_flat<'a>(lines: &[&'a str], range: Range<usize>) -> Vec<Fence<'a>> {
    let mut fences = Vec::new();
    let mut open: Option<Marker> = None;
    for line in range.clone() {
        match (open, Marker::parse(lines, line)) {
            (None, marker) => open = marker,
            (Some(outer), Some(marker)) if marker.concerns(&outer) && marker.language.is_empty() => {
                fences.push(outer.fence(line, true));
                open = None;
            }
            (Some(outer), None) if lines[line].starts_with(['-', '*']) && step_number(lines[line]).is_some() => {
                fences.push(outer.fence(line, false));
                open = None;
            }
            _ => {}
        }
    }
    fences.extend(open.map(|outer| outer.fence(range.end, false)));
    fences
}
