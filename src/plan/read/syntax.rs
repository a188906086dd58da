//! What the start of a single line can be: a bullet, a checkbox, a step or a task's heading.

use super::words::{STEP, TASK};

const MAX_ID_BYTES: usize = 40;

/// The text after a list marker.
pub fn strip_bullet(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if number.len() < line.len() {
        number.strip_prefix(['.', ')'])
    } else {
        line.strip_prefix(['-', '*', '+', '•'])
    }?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim_start())
}

/// A list item's checkbox.
pub struct Checkbox<'a> {
    /// The offset in the line of the character between the brackets.
    pub mark: usize,
    pub ticked: bool,
    pub rest: &'a str,
}

pub fn checkbox(line: &str) -> Option<Checkbox<'_>> {
    let item = strip_bullet(line.trim_start_matches([' ', '\t', '>']))?;
    // Kiro marks work in progress with `[-]`, and an optional task with a star after the box.
    let ticked = match item.get(..3)? {
        "[ ]" | "[-]" => false,
        "[x]" | "[X]" => true,
        _ => return None,
    };
    let rest = &item[3..];
    let rest = rest.strip_prefix("\\*").or_else(|| rest.strip_prefix("* ")).unwrap_or(rest);
    (!rest.starts_with('(')).then(|| Checkbox { mark: line.len() - item.len() + 1, ticked, rest: rest.trim() })
}

/// The number in `- [ ] **Step 3: ...`, `**Step 3` or `#### Step 3`.
pub fn step_number(line: &str) -> Option<usize> {
    let item = checkbox(line).map(|found| found.rest).or_else(|| strip_bullet(line)).unwrap_or(line);
    let rest = STEP.strip(item.trim_start_matches(['#', '*', '_', ' ']))?.trim_start();
    rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse().ok()
}

/// The level and text of a line that starts with `#`.
pub fn hashes(line: &str) -> Option<(usize, &str)> {
    let line = line.trim();
    let text = line.trim_start_matches('#');
    let level = line.len() - text.len();
    let unclosed = text.trim_end_matches('#');
    let title = if unclosed.ends_with(' ') { unclosed } else { text };
    ((1..=6).contains(&level) && text.starts_with(char::is_whitespace)).then(|| (level, title.trim()))
}

/// `Task 3: Title`, from a heading or a list item.
#[derive(Clone, Copy)]
pub struct TaskName<'a> {
    pub id: &'a str,
    pub title: &'a str,
    /// A separator follows the id, as it does not in `Task 3 progress note`.
    pub separated: bool,
}

pub fn task_name(text: &str) -> Option<TaskName<'_>> {
    // Emphasis, emoji, a box or a section number may come first.
    let text = text.strip_prefix("[x]").or_else(|| text.strip_prefix("[X]")).unwrap_or(text);
    let after_word = TASK.strip(text.trim_start_matches(|c: char| !c.is_alphabetic()))?;
    let (id, rest) = split_id(after_word.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '#' | '-')))?;
    let rest = rest.trim_start_matches(['*', '_']);
    let is_mark = |c: char| !c.is_alphanumeric() && !"`'’\"/,&".contains(c);
    let separated = rest.trim_start().chars().next().is_none_or(is_mark);
    (separated || rest.starts_with(char::is_whitespace)).then(|| TaskName {
        id,
        title: title_after_id(rest),
        separated,
    })
}

pub fn title_after_id(rest: &str) -> &str {
    let title = rest.trim_start_matches(|c: char| c.is_whitespace() || ":：—–-.)、|·".contains(c)).trim_end();
    // Bold that began before the id ends on one side of the title.
    if title.matches("**").count() % 2 == 1 { title.trim_matches('*').trim() } else { title }
}

/// The id at the start of `text`, such as `2.3`, `A1`, `10a`, `329a-1` or `B`, and the rest.
pub fn split_id(text: &str) -> Option<(&str, &str)> {
    let is_digit = |c: char| c.is_ascii_digit() || "一二三四五六七八九十".contains(c);
    let part = |text: &str| {
        let part = &text[..text.find(|c: char| !c.is_ascii_alphabetic() && !is_digit(c)).unwrap_or(text.len())];
        (part.contains(is_digit) || part.len() == 1).then_some(part.len())
    };
    let mut end = part(text)?;
    while let Some(length) = text[end..].strip_prefix(['.', '-']).and_then(part) {
        end += 1 + length;
    }
    (end <= MAX_ID_BYTES).then(|| text.split_at(end))
}

/// Whether `child` is a sub-task's id under `parent`: `2.1` or `2a` under `2`, but not `21`.
pub fn extends(child: &str, parent: &str) -> bool {
    let digits_go_on =
        |rest: &str| parent.ends_with(|c: char| c.is_ascii_digit()) && rest.starts_with(|c: char| c.is_ascii_digit());
    child.strip_prefix(parent).is_some_and(|rest| !rest.is_empty() && !digits_go_on(rest))
}

/// Whether `next` could be the id after `previous`: `3` after `2` or `2b`, `2.1` after `1.4`, `B1` after `A3`.
pub fn follows(next: &str, previous: Option<&str>) -> bool {
    let (next, previous) = (ordinals(next), previous.map(ordinals).unwrap_or_default());
    let shared = next.iter().zip(&previous).take_while(|(a, b)| a == b).count();
    let advances = previous.get(shared).map(|ordinal| next.get(shared) == Some(&ordinal.saturating_add(1)));
    let fresh = &next[(shared + usize::from(advances.is_some())).min(next.len())..];
    advances.unwrap_or(!fresh.is_empty()) && fresh.iter().all(|&ordinal| ordinal <= 1)
}

/// `10b.2` is 10, 2, 2.
fn ordinals(id: &str) -> Vec<u64> {
    let runs = id.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let value = |run: &[u8]| match run[0].to_ascii_lowercase() {
        letter @ b'a'..=b'z' => Some(u64::from(letter - b'a') + 1),
        _ => str::from_utf8(run).ok()?.parse().ok(),
    };
    runs.filter_map(value).collect()
}
