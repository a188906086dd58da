//! Reads TOML into settings that already have values, and keeps the place of whatever is wrong.
//!
//! A derived parser could neither merge two files key by key nor ignore letter case, and still name the line.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

pub type Result<T> = std::result::Result<T, Fault>;

/// What is wrong with a file, and where.
pub struct Fault {
    offset: usize,
    pub message: String,
}

impl Fault {
    pub fn line(&self, text: &str) -> usize {
        1 + text.bytes().take(self.offset).filter(|&byte| byte == b'\n').count()
    }
}

/// Hands the document's top table to `read`, which takes the keys that it knows.
pub fn parse(text: &str, read: impl FnOnce(&mut Table) -> Result<()>) -> Result<()> {
    let top = DeTable::parse(text).map_err(|error| Fault {
        offset: error.span().map_or(0, |span| span.start),
        message: format!("not valid TOML: {}", error.message()),
    })?;
    let value = Spanned::new(top.span(), DeValue::Table(top.into_inner()));
    Entry { key: String::new(), path: String::new(), offset: 0, value }.table(read)
}

/// A key with its value.
pub struct Entry<'a> {
    /// As it was written.
    pub key: String,
    /// The dotted name from the top of the file.
    path: String,
    offset: usize,
    value: Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    /// The fault "`key` `problem`".
    pub fn fault(&self, problem: impl Display) -> Fault {
        Fault { offset: self.offset, message: format!("`{}` {problem}", self.path) }
    }

    /// The value, if it is of the type that `expected` describes and is `valid`.
    pub fn checked<T: DeserializeOwned>(&self, expected: &str, valid: impl FnOnce(&T) -> bool) -> Result<T> {
        let value = T::deserialize(ValueDeserializer::from(self.value.clone()));
        value.ok().filter(valid).ok_or_else(|| self.fault(format!("must be {expected}")))
    }

    pub fn get<T: DeserializeOwned>(&self, expected: &str) -> Result<T> {
        self.checked(expected, |_| true)
    }

    /// The one of `choices` that the value names, in any letter case.
    pub fn choice<T: Display + Copy>(&self, choices: &[T]) -> Result<T> {
        let word = self.value.get_ref().as_str().unwrap_or_default().trim();
        choices.iter().copied().find(|choice| word.eq_ignore_ascii_case(&choice.to_string())).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|choice| format!("\"{choice}\"")).collect();
            self.fault(format!("must be one of {}", names.join(", ")))
        })
    }

    /// The entries of a table whose keys are the user's to choose, in the file's order.
    pub fn entries(&self) -> Result<Vec<Entry<'a>>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.fault("must be a table"))?;
        let dot = if self.path.is_empty() { "" } else { "." };
        let entries = table.iter().map(|(key, value)| Entry {
            key: key.get_ref().to_string(),
            path: format!("{}{dot}{}", self.path, key.get_ref()),
            offset: key.span().start,
            value: value.clone(),
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.offset);
        Ok(entries)
    }

    /// Hands a table with fixed keys to `read`. A key that it does not take is a fault.
    pub fn table(&self, read: impl FnOnce(&mut Table) -> Result<()>) -> Result<()> {
        let mut table = Table { left: self.entries()?, known: Vec::new() };
        read(&mut table)?;
        let Some(unknown) = table.left.first() else { return Ok(()) };
        let mut message = format!("unknown key `{}`", unknown.path);
        if let Some(known) = nearest(&unknown.key, table.known.iter().map(String::as_str)) {
            message += &format!("; the nearest known one is `{known}`");
        }
        Err(Fault { offset: unknown.offset, message })
    }
}

/// The keys of a table that nobody has asked for yet.
pub struct Table<'a> {
    left: Vec<Entry<'a>>,
    known: Vec<String>,
}

impl Table<'_> {
    /// The keys that have been asked for so far.
    pub fn known(&self) -> &[String] {
        &self.known
    }

    /// Calls `read` if the table has `key`, in any letter case.
    pub fn with(&mut self, key: impl Display, read: impl FnOnce(&Entry) -> Result<()>) -> Result<()> {
        let key = key.to_string();
        let found: Vec<_> = self.left.extract_if(.., |entry| entry.key.eq_ignore_ascii_case(&key)).collect();
        self.known.push(key);
        match found.as_slice() {
            [] => Ok(()),
            [entry] => read(entry),
            [first, second, ..] => Err(second.fault(format!("repeats `{}`", first.key))),
        }
    }

    /// Replaces `setting` if the table has `key`.
    pub fn set<T, V: Into<T>>(&mut self, key: &str, setting: &mut T, read: fn(&Entry) -> Result<V>) -> Result<()> {
        self.with(key, |entry| read(entry).map(|value| *setting = value.into()))
    }
}

/// The candidate that is most like `word`.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    // The first measure sees swapped letters, the second a shared beginning.
    let likeness = |known| strsim::normalized_damerau_levenshtein(&word, known) + strsim::jaro_winkler(&word, known);
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
