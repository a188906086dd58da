//! The paths that a task's own steps hand to `git add`, `git rm` or `git mv`.

use std::ops::Range;
use std::rc::Rc;

use super::markdown::Document;
use super::tokens::{Token, tokens};
use super::words::{NOT_WRITTEN, SHELL_FENCE};

pub struct Staged {
    pub path: String,
    /// Where an earlier `cd` went, with a slash, or empty.
    pub folder: Rc<str>,
    pub line: usize,
}

pub fn staged(document: &Document, lines: Range<usize>) -> Vec<Staged> {
    let mut found = Vec::new();
    for fence in document.fences_in(lines.clone()).iter().filter(|fence| SHELL_FENCE.has(fence.language)) {
        let script: Vec<&str> = document.lines[fence.body()].iter().map(|line| line.text).collect();
        // A script that the task writes, or one that works in a repository of its own, stages nothing here.
        if !script
            .iter()
            .any(|line| line.trim_start().starts_with("#!") || line.contains("git init") || line.contains("mktemp"))
        {
            read_script(&script.join("\n").replace("\\\n", " "), fence.open, &mut found);
        }
    }
    for index in lines {
        let line = &document.lines[index];
        if line.is_text()
            && line.text.contains("git ")
            && !line.text.split('`').next().is_some_and(|lead| NOT_WRITTEN.occurs_in(lead))
        {
            for token in tokens(line.text) {
                if let Token::Code(code) = token {
                    read_script(code, index, &mut found);
                }
            }
        }
    }
    found
}

fn read_script(script: &str, line: usize, found: &mut Vec<Staged>) {
    let mut folder = Rc::<str>::default();
    let mut here_document_ends: Option<&str> = None;
    for text in script.lines().map(str::trim) {
        if let Some(end) = here_document_ends {
            here_document_ends = Some(end).filter(|_| text != end);
            continue;
        }
        let delimiter =
            text.split_once("<<").and_then(|(_, rest)| rest.trim_start_matches(['-', ' ']).split([' ', ')']).next());
        here_document_ends =
            delimiter.map(|word| word.trim_matches(['\'', '"'])).filter(|word| word.starts_with(char::is_alphabetic));
        for command in text.trim_start_matches("$ ").split(['&', ';', '|']) {
            let words = shlex::split(command).unwrap_or_default();
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let (within, arguments) = match words[..] {
                ["cd", to] => {
                    folder = enter(&folder, to);
                    continue;
                }
                ["git", "-C", to, "add" | "rm" | "mv", ref arguments @ ..] => (enter(&folder, to), arguments),
                ["git", "add" | "rm" | "mv", ref arguments @ ..] => (folder.clone(), arguments),
                _ => continue,
            };
            let paths =
                arguments.iter().take_while(|word| !word.contains(['<', '>'])).filter(|word| is_named_path(word));
            found.extend(paths.map(|&path| Staged { path: path.to_owned(), folder: within.clone(), line }));
        }
    }
}

/// An absolute path or a variable is the author's own checkout, wherever that was.
fn enter(folder: &str, to: &str) -> Rc<str> {
    let is_relative = !to.starts_with(['/', '~', '$', '-']);
    let entered = crate::plan::clean_path(&format!("{folder}{to}/"), None).filter(|_| is_relative);
    entered.unwrap_or_default().into()
}

/// `git add .` and `git add -A` name nothing, and must not open the whole repository.
fn is_named_path(word: &str) -> bool {
    !word.starts_with(['-', ':', '*']) && !word.contains(['$', '`']) && word.contains(char::is_alphanumeric)
}
