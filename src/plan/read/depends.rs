//! Reads dependency lines.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::syntax::{extends, split_id};
use super::tokens::{Token, tokens, unbracketed};
use super::words::*;

/// What one dependency line says.
#[derive(Debug, PartialEq, Eq)]
pub enum Said {
    /// Runs of tasks in the document's order. None at all for "none".
    Tasks(Vec<RangeInclusive<usize>>),
    AllEarlier,
    /// Prose that names no task.
    Unclear,
}

/// Finds tasks by the ids that people write.
pub struct Ids {
    exact: HashMap<String, usize>,
    /// Other spellings, and groups: `3` for `T003`, and `2` for `2.1` to `2.4`.
    loose: HashMap<String, RangeInclusive<usize>>,
    /// In a plan of `A1` and `B2`, `C9` is a mistake. In any other it is prose.
    lettered: bool,
}

impl Ids {
    pub fn new<'a>(ids: impl Iterator<Item = &'a str>) -> Ids {
        let (mut exact, mut loose) = (HashMap::new(), HashMap::<String, RangeInclusive<usize>>::new());
        let mut spellings = Vec::new();
        for (index, id) in ids.enumerate() {
            exact.insert(id.to_lowercase(), index);
            let id = plain_id(id);
            for group in id.char_indices().skip(1).map(|(at, _)| &id[..at]).filter(|group| extends(&id, group)) {
                let members = loose.entry(group.to_owned()).or_insert(index..=index);
                *members = *members.start()..=index;
            }
            spellings.push((id, index..=index));
        }
        loose.extend(spellings);
        let lettered = loose.keys().any(|id| id.starts_with(char::is_alphabetic));
        Ids { exact, loose, lettered }
    }

    pub fn find(&self, id: &str) -> Option<RangeInclusive<usize>> {
        let exact = self.exact.get(&id.to_lowercase()).map(|&index| index..=index);
        exact.or_else(|| self.loose.get(&plain_id(id)).cloned())
    }

    /// An id, or two with a hyphen between them. The error is the id that does not exist.
    pub(super) fn find_span(&self, text: &str) -> Result<RangeInclusive<usize>, String> {
        let halves = |(at, _)| Some(span(&self.find(&text[..at])?, &self.find(&text[at + 1..])?));
        self.find(text).or_else(|| text.match_indices('-').find_map(halves)).ok_or_else(|| {
            text.split_once('-').filter(|(from, _)| self.find(from).is_some()).map_or(text, |(_, to)| to).to_owned()
        })
    }
}

fn plain_id(id: &str) -> String {
    let id = id.to_lowercase();
    let starts_with_digit = |text: &&str| text.starts_with(|c: char| c.is_ascii_digit());
    let mut plain = id.strip_prefix('t').filter(starts_with_digit).unwrap_or(&id);
    while let Some(shorter) = plain.strip_prefix('0').filter(starts_with_digit) {
        plain = shorter;
    }
    plain.to_owned()
}

fn span(from: &RangeInclusive<usize>, to: &RangeInclusive<usize>) -> RangeInclusive<usize> {
    *from.start().min(to.start())..=*from.end().max(to.end())
}

/// Reads the value of a dependency line. The error is an id that does not exist.
pub fn read(value: &str, ids: &Ids) -> Result<Said, String> {
    let value = value.trim_matches(|c: char| c.is_whitespace() || "*_`".contains(c));
    // A list in YAML's manner ends with its bracket.
    let listed =
        value.strip_prefix('[').and_then(|rest| rest.split_once(']')).filter(|(_, after)| !after.starts_with('('));
    let value = listed.map_or(value, |(list, _)| list);
    let head = value.trim_start_matches(['(', '*', '_']);
    if head.starts_with('?') || UNDECIDED.starts(head) {
        return Ok(Said::Unclear);
    }
    let is_dash = !value.contains(char::is_alphanumeric) && (listed.is_some() || !value.is_empty());
    if is_dash
        || head.eq_ignore_ascii_case("no")
        || NONE.strip(head).is_some_and(|rest| !EXCEPT.starts(rest.trim_start_matches([' ', ','])))
    {
        return Ok(Said::Tasks(Vec::new()));
    }
    let spaced = space_out(value);
    let all = tokens(&spaced);
    let mut named = named(&unbracketed(&all), ids)?;
    let main = head.split(['(', '—']).next().unwrap_or(head);
    if (ALL.starts(main) && (named.is_empty() || EXCEPT.occurs_in(main)))
        || (ALL_EARLIER.occurs_in(main) && !ASIDE.occurs_in(main))
    {
        return Ok(Said::AllEarlier);
    }
    if named.is_empty() {
        named = self::named(&all, ids)?;
    }
    Ok(if named.is_empty() { Said::Unclear } else { Said::Tasks(named) })
}

/// Parts `Task1`, `1–3` and `1/2` into words, and drops emphasis.
fn space_out(value: &str) -> String {
    let mut spaced = String::with_capacity(value.len());
    let (mut previous, mut chars) = (' ', value.chars().peekable());
    while let Some(c) = chars.next() {
        let between_digits = previous.is_ascii_digit() && chars.peek().is_some_and(char::is_ascii_digit);
        match c {
            '–' | '~' | '〜' | '…' => spaced += " to ",
            '—' if between_digits => spaced += " to ",
            '.' if chars.next_if_eq(&'.').is_some() => spaced += " to ",
            '/' | '+' if previous.is_ascii_digit() => spaced += ", ",
            '*' | '`' | '#' | '"' => spaced.push(' '),
            _ if is_unspaced(c) != is_unspaced(previous) => spaced.extend([' ', c]),
            _ => spaced.push(c),
        }
        previous = c;
    }
    spaced.replace(" - ", " to ")
}

/// A number is a task after the word "task", at the start, or in a list of tasks: not in "Node 18" or "2 API keys".
fn named(tokens: &[Token], ids: &Ids) -> Result<Vec<RangeInclusive<usize>>, String> {
    let mut found: Vec<RangeInclusive<usize>> = Vec::new();
    let (mut after_task_word, mut in_list, mut in_range, mut after_id) = (false, true, false, false);
    for (index, token) in tokens.iter().enumerate() {
        let word = match *token {
            Token::Word(word) | Token::Code(word) => word.trim_matches(['[', ']']),
            Token::Stop if !found.is_empty() && !is_label(tokens, index) && !needs_more(tokens, index) => break,
            _ => {
                (in_list, in_range) = (in_list || after_id || *token == Token::Open, false);
                continue;
            }
        };
        let after_word = TASK.strip(word).or(TASKS.strip(word)).map(|rest| rest.trim_start_matches('-'));
        after_task_word |= after_word.is_some();
        let word = after_word.unwrap_or(word);
        let id = split_id(word).filter(|(_, rest)| matches!(*rest, "" | "'s" | "’s")).map(|(id, _)| id);
        let stands_alone =
            !matches!(tokens.get(index + 1), Some(Token::Word(next)) if !AND.has(next) && !THROUGH.has(next));
        let is_task = |id: &&str| match (id.starts_with(char::is_alphabetic), id.len(), ids.find_span(id).is_ok()) {
            (true, 1, known) => known && (after_task_word || in_list && stands_alone),
            (true, _, true) => true,
            (true, _, false) if !ids.lettered && plain_id(id).starts_with(char::is_alphabetic) => after_task_word,
            (_, _, known) => after_task_word || in_list && (stands_alone || known && !found.is_empty() && !in_range),
        };
        if let Some(id) = id.filter(is_task) {
            let tasks = ids.find_span(id)?;
            let from = found.pop_if(|_| in_range);
            found.push(from.map_or(tasks.clone(), |from| span(&from, &tasks)));
            (after_task_word, in_list, in_range, after_id) = (false, false, false, true);
        } else if ASIDE.starts(word) {
            break;
        } else if !word.is_empty() {
            in_range = after_id && THROUGH.has(word);
            in_list = in_range || (AND.has(word) && (after_id || in_list));
            (after_task_word, after_id) = (false, false);
        }
    }
    Ok(found)
}

/// Whether the stop at `index` only introduces a remark on one task, and a later clause names another.
fn is_label(tokens: &[Token], index: usize) -> bool {
    let mut rest = tokens[index + 1..].iter().take_while(|token| **token != Token::Stop);
    rest.any(|token| *token == Token::Clause) && matches!(rest.next(), Some(Token::Word(word)) if TASK.starts(word))
}

/// Whether the sentence after the stop at `index` is like "Also needs Task 2", and not like "Task 6 needs this".
fn needs_more(tokens: &[Token], index: usize) -> bool {
    let words =
        tokens[index + 1..].iter().map_while(|token| if let Token::Word(word) = token { Some(*word) } else { None });
    words.take(3).take_while(|word| !TASK.starts(word) && !TASKS.starts(word)).any(|word| NEEDS.has(word))
}

/// The tasks in a checklist's "(depends on T010, T011)".
pub fn in_sentence(sentence: &str) -> Option<&str> {
    sentence
        .split(['(', ';', '—'])
        .skip(1)
        .find_map(|clause| DEPENDS.strip(clause.trim_start()))
        .map(|rest| rest.split(')').next().unwrap_or(rest).trim_start_matches([':', ' ']))
}

/// The part of a line before any "Depends on:" or "depends on Task 2", without the markup that opens the label.
pub fn before_dependencies(line: &str) -> &str {
    let is_label = |&at: &usize| {
        let names_tasks = |rest: &str| {
            let rest = rest.trim_start_matches(['*', '_', ' ']);
            rest.starts_with([':', '：']) || TASK.starts(rest) || TASKS.starts(rest)
        };
        !line[..at].ends_with(char::is_alphabetic) && DEPENDS.strip(&line[at..]).is_some_and(names_tasks)
    };
    let label = line.char_indices().map(|(at, _)| at).find(is_label);
    label.map_or(line, |at| line[..at].trim_end_matches(['*', '_', '`', '-', '>', ' ', '\t']))
}
