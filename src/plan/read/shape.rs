//! Whether a word or a code span has the shape of a path.

use super::entry::Verb;
use super::tokens::Token;
use super::words::{BARE_NAMES, COMMANDS, EXTENSIONS, NONE, is_unspaced};
use crate::plan::path::{MAX_PATH_BYTES, split_name};

/// The path that a token could be, and whether it could hardly be anything else.
pub fn path_of(token: Token, verb: Verb) -> Option<(String, bool)> {
    let (text, is_code) = match token {
        Token::Code(text) => (text.to_owned(), true),
        Token::Word(text) => (unescape(trim_sentence(text)), false),
        _ => return None,
    };
    let mut path = without_suffix(&text).replace('\\', "/");
    // It stays too long to be let into a scope, but no longer costs its length at each step.
    path.truncate((MAX_PATH_BYTES + 1..path.len()).find(|&at| path.is_char_boundary(at)).unwrap_or(path.len()));
    // What is to be created or changed, is in backticks and ends like a file, is neither an option nor a string.
    let is_file = is_code && matches!(verb, Verb::Create | Verb::Change) && has_known_extension(&path);
    let is_expression = path.contains(['=', ';', '|'])
        || path.contains("()")
        || path.contains("&&")
        || path.starts_with('#')
        || (!is_file && (path.contains('"') || path.starts_with(['-', '\''])));
    let is_word = path.contains(char::is_alphanumeric) || (is_code && path.contains('*'));
    if is_expression
        || !is_word
        || text.contains("://")
        || NONE.has(&path)
        || (path.contains(' ') && !is_spaced_path(&path, verb))
    {
        return None;
    }
    let (folder, name) = split_name(&path);
    let is_product = !is_code && folder.is_empty() && name.starts_with(char::is_uppercase) && name.ends_with(".js");
    let is_named = (has_known_extension(name) && !is_product) || BARE_NAMES.has(name) || is_dotfile(name);
    // Bare, `and/or` and `w/` are words.
    let is_nested =
        !folder.is_empty() && (is_code || (name.is_empty() && folder.len() > 2) || name.contains(['.', '*']));
    Some((if path.contains('{') { path.replace(", ", ",") } else { path }, is_named || is_nested))
}

/// Chinese and Japanese put no space between a path and the words around it.
fn trim_sentence(word: &str) -> &str {
    let trimmed = word.trim_end_matches(is_unspaced);
    let word = if has_known_extension(trimmed) { trimmed } else { word };
    let trimmed = word.trim_start_matches(is_unspaced);
    if trimmed.starts_with(|c: char| c.is_ascii_alphabetic()) { trimmed } else { word }
}

/// Markdown's escapes, unless the backslashes are Windows'.
fn unescape(word: &str) -> String {
    let is_escaped = word.contains('/') || word.starts_with("\\_");
    ["_", "*", "[", "]"]
        .iter()
        .filter(|_| is_escaped)
        .fold(word.to_owned(), |word, mark| word.replace(&format!("\\{mark}"), mark))
}

/// Tells `.gitignore` from `.length` and `.zip`.
fn is_dotfile(name: &str) -> bool {
    let endings = ["ignore", "rc", "config", "attributes", "modules", "keep", "-version", "-versions"];
    name.starts_with(".env") || (name.starts_with('.') && endings.iter().any(|ending| name.ends_with(ending)))
}

/// `:12-40`, `:symbol`, `::test`, `#L12` and ` (new)` say where in the file, or what about it.
fn without_suffix(text: &str) -> &str {
    let drive = if matches!(text.get(1..3), Some(":\\" | ":/")) { 2 } else { 0 };
    let colon = text[drive..].find(':').map(|at| drive + at);
    let remark = text.find(" (").filter(|_| text.ends_with(')'));
    text[..[colon, text.find("#L"), remark].into_iter().flatten().min().unwrap_or(text.len())].trim_end()
}

/// Tells `app/old page.tsx` from `pytest tests/a.py`.
fn is_spaced_path(path: &str, verb: Verb) -> bool {
    let joined = path.replace(", ", ",");
    let Some((first, rest)) = joined.split_once(' ') else { return path.contains('{') };
    let is_command = COMMANDS.has(first)
        || first.starts_with("./")
        || has_known_extension(first)
        || rest.starts_with('-')
        || rest.contains(" --");
    let could_be_command = verb == Verb::Test && !first.contains('/') && !first.starts_with(char::is_uppercase);
    !is_command && !could_be_command && (has_known_extension(path) || path.ends_with('/'))
}

pub fn has_known_extension(path: &str) -> bool {
    let name = split_name(path).1;
    let Some((stem, extension)) = name.trim_end_matches('}').rsplit_once('.') else { return false };
    !stem.is_empty() && EXTENSIONS.has(extension.rsplit(',').next().unwrap_or(extension))
}
