//! Tells the paths in a line from the names, commands and commentary around them.

use std::rc::Rc;

use super::shape::{has_known_extension, path_of};
use super::tokens::{Token, tokens, unbracketed};
use super::words::*;
use crate::plan::path::split_name;

/// What a task does to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    /// It must be there already.
    Change,
    Test,
    Write,
    Read,
}

/// A writable path as the plan spells it, without a line suffix.
#[derive(Clone, Debug)]
pub struct Mention {
    pub path: String,
    pub line: usize,
    pub verb: Verb,
    /// For a bare name in a list, the folder of the path before it.
    pub beside: Option<Rc<str>>,
}

/// The verb that starts `text`.
pub fn leading_verb(text: &str) -> Option<Verb> {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '`');
    let tables = [
        (NOT_WRITTEN, Verb::Read),
        (CREATE, Verb::Create),
        (CHANGE, Verb::Change),
        (TEST, Verb::Test),
        (WRITE, Verb::Write),
        (READ, Verb::Read),
    ];
    // `test/a.rs` and `check_all.py` start with no verb, but `Inspect/Modify` does.
    let is_whole = |rest: &str| match rest.strip_prefix('/') {
        Some(other) => tables
            .iter()
            .any(|(words, _)| words.strip(other).is_some_and(|rest| !rest.starts_with(['/', '.', '_', '-']))),
        None => {
            !rest.strip_prefix(['.', '_', '-', '\\']).unwrap_or(rest).starts_with(|c: char| c.is_ascii_alphanumeric())
        }
    };
    tables.iter().find(|(words, _)| words.strip(text).is_some_and(is_whole)).map(|&(_, verb)| verb)
}

/// What a label such as `Inspect/Modify` or `Test (read-only)` says.
pub fn verb_of_label(label: &str) -> Option<Verb> {
    if NOT_WRITTEN.occurs_in(label) {
        return Some(Verb::Read);
    }
    let head = label.split(['(', '（']).next().unwrap_or(label);
    let (creates, changes) = (CREATE.occurs_in(head), CHANGE.occurs_in(head));
    match leading_verb(label) {
        Some(Verb::Read) if !creates && !changes => Some(Verb::Read),
        _ if creates => Some(Verb::Create),
        Some(Verb::Read) => Some(Verb::Write),
        other => other,
    }
}

/// The label before a colon, if the entry has one, and the rest.
pub fn split_label(entry: &str) -> Option<(&str, &str)> {
    let mut in_code = false;
    let (at, colon) = entry.match_indices(['`', ':', '：']).find(|&(_, mark)| {
        in_code ^= mark == "`";
        !in_code && mark != "`"
    })?;
    let (label, rest) = (&entry[..at], &entry[at + colon.len()..]);
    let rest = rest.strip_prefix("**").filter(|_| label.starts_with("**") && !label.ends_with("**")).unwrap_or(rest);
    let is_suffix = colon == ":" && !rest.is_empty() && !rest.starts_with([' ', '`']) && leading_verb(label).is_none();
    let names_path =
        unbracketed(&tokens(label)).iter().any(|&token| path_of(token, Verb::Write).is_some_and(|(_, sure)| sure));
    // "Modify exact `.mjs` hunks only:" is a label, and "`Makefile`: add a rule" is not.
    (!is_suffix && !names_path && !label.starts_with('`')).then_some((label, rest.trim()))
}

/// The writable paths in one entry of a Files section. `verb` is that of the list around it.
pub fn listed(entry: &str, verb: Verb, line: usize) -> Vec<Mention> {
    let (own, rest) = match split_label(entry) {
        Some((label, rest)) => (verb_of_label(label), rest),
        // Under `Notes:` or `Read:`, a sentence that starts with a verb declares nothing.
        None => (leading_verb(entry).filter(|_| verb != Verb::Read), entry),
    };
    // "None", but not `none/a.rs`.
    if NONE
        .strip(rest)
        .is_some_and(|after| !after.trim_start_matches(['/', '.', '_', '-']).starts_with(char::is_alphanumeric))
    {
        return Vec::new();
    }
    let all = tokens(rest);
    let remark = |at: usize| {
        all[at..].iter().take(3).map_while(|token| if let Token::Word(word) = token { Some(*word) } else { None })
    };
    let remarked = all
        .iter()
        .position(|token| matches!(token, Token::Open | Token::Stop))
        .map(|at| remark(at + 1).collect::<Vec<_>>().join(" "));
    let only_read = own.is_none() && remarked.is_some_and(|remark| NOT_WRITTEN.starts(&remark));
    let mut list = List {
        verb: if only_read { Verb::Read } else { own.unwrap_or(verb) },
        place: Place::Start,
        folder: None,
        line,
        found: Vec::new(),
    };
    let outside = unbracketed(&all);
    for (index, &token) in outside.iter().enumerate() {
        list.take(token, outside.get(index + 1).copied());
    }
    list.found
}

/// Where we are in an entry, which decides how much like a path a token must look.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Start,
    /// After words and before any path, as in "all files in ...".
    Lead,
    AfterPath,
    /// After a path and a comma, an "and" or an arrow.
    Joined,
    /// In words that follow a path.
    Trail,
    /// After those words and a comma.
    Resumed,
    /// After a semicolon.
    Clause,
    /// After a dash or a full stop, until another clause begins.
    Commentary,
}

struct List {
    verb: Verb,
    place: Place,
    folder: Option<Rc<str>>,
    line: usize,
    found: Vec<Mention>,
}

impl List {
    fn take(&mut self, token: Token, next: Option<Token>) {
        use Place::*;
        let ends_item = !matches!(next, Some(Token::Word(word)) if !AND.has(word) && !ARROW.has(word));
        if let Some((path, sure)) = path_of(token, self.verb) {
            let is_code = matches!(token, Token::Code(_));
            let wanted = match self.place {
                Start => {
                    sure || (self.verb != Verb::Test || path.contains('/'))
                        && if is_code { ends_item } else { next.is_none() && path.contains(['/', '.']) }
                }
                Joined => {
                    sure || is_code
                        && ends_item
                        && (path.starts_with('.') || !path.contains(char::is_lowercase) && !path.contains('_'))
                }
                Lead | Clause => sure,
                AfterPath => sure && is_code,
                Resumed => sure && path.contains('/'),
                Trail | Commentary => false,
            };
            if wanted {
                return self.push(path);
            }
        }
        let names_path_next =
            next.is_some_and(|next| next == Token::Stop || path_of(next, Verb::Write).is_some_and(|(_, sure)| sure));
        self.place = match (self.place, token) {
            (Start, Token::Word(word)) if self.verb == Verb::Test && COMMANDS.has(word) => Commentary,
            (Start | Clause | Joined | AfterPath, Token::Word(word))
                if names_path_next && leading_verb(word).is_some() =>
            {
                self.verb = leading_verb(word).filter(|_| self.place != Start).unwrap_or(self.verb);
                Start
            }

            (Start, Token::Word(word)) if leading_verb(word).is_some() => Start,
            (Start | Lead, Token::Stop) => self.place,
            (_, Token::Clause) => Clause,
            (Commentary, _) | (_, Token::Stop) => Commentary,
            (Start | Lead, _) => Lead,
            (AfterPath | Joined, Token::Code(suffix) | Token::Word(suffix)) if suffix.starts_with(':') => AfterPath,
            (AfterPath | Joined, Token::Comma) => Joined,
            (AfterPath | Joined, Token::Word(word)) if AND.has(word) || ARROW.has(word) || FILLER.has(word) => Joined,
            (Trail | Resumed, Token::Comma) => Resumed,
            (Clause, _) => Commentary,
            _ => Trail,
        };
    }

    fn push(&mut self, path: String) {
        self.place = Place::AfterPath;
        let (folder, name) = split_name(&path);
        let beside = self.folder.clone().filter(|_| folder.is_empty());
        if !folder.is_empty() {
            self.folder = (!name.is_empty() && !folder.contains('*')).then(|| folder.into());
        }
        if self.verb != Verb::Read {
            self.found.push(Mention { path, line: self.line, verb: self.verb, beside });
        }
    }
}

/// The paths in a sentence of a checklist, which has no Files section.
pub fn in_sentence(sentence: &str, line: usize) -> Vec<Mention> {
    let (mut found, mut previous) = (Vec::new(), "");
    for token in tokens(sentence) {
        let is_file = |path: &str| has_known_extension(path) || path.ends_with(['/', '*']) || !path.contains('/');
        let path = path_of(token, Verb::Test).filter(|(path, sure)| *sure && is_file(path) && !path.starts_with('@'));
        if let Some((path, _)) = path.filter(|_| !CITES.has(previous)) {
            let verb = if CREATE.has(previous) { Verb::Create } else { Verb::Write };
            found.push(Mention { path, line, verb, beside: None });
        } else if let Token::Word(word) = token
            && !AND.has(word)
        {
            previous = word;
        }
    }
    found
}
