//! What an implementer may do, in the terms that every CLI's rules are made from.

use std::collections::BTreeSet;

use super::activity::brief;
use super::{Call, Spec};
use crate::plan::pattern::Pattern;

/// Looking around, and committing. Nothing here reaches the network or another branch.
const BASICS: [&str; 28] = [
    "cat",
    "cd",
    "chmod +x",
    "diff",
    "echo",
    "git add",
    "git blame",
    "git clean",
    "git commit",
    "git diff",
    "git grep",
    "git log",
    "git ls-files",
    "git mv",
    "git restore",
    "git rev-parse",
    "git rm",
    "git show",
    "git status",
    "grep",
    "head",
    "ls",
    "mkdir",
    "pwd",
    "tail",
    "true",
    "wc",
    "which",
];

/// Every prefix that a command may start with.
pub fn commands<'a>(spec: &'a Spec, call: &Call<'a>) -> BTreeSet<&'a str> {
    project_commands(spec, call).into_iter().chain(BASICS).collect()
}

/// The prefixes that come from the project and the configuration.
pub fn project_commands<'a>(spec: &'a Spec, call: &Call<'a>) -> BTreeSet<&'a str> {
    call.project_commands.iter().chain(&spec.allow_commands).flat_map(|line| simple_commands(line)).collect()
}

/// The CLIs judge each part of `a && b | c` by itself.
fn simple_commands(line: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let (mut start, mut quote, mut previous) = (0, None, ' ');
    for (at, c) in line.char_indices() {
        match (quote, c) {
            _ if previous == '\\' && quote != Some('\'') => {}
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '&') if previous == '>' => {}
            (None, ';' | '&' | '|' | '\n') => {
                parts.push(&line[start..at]);
                start = at + 1;
            }
            _ => {}
        }
        previous = c;
    }
    parts.push(&line[start..]);
    parts.into_iter().map(without_grouping).filter(|part| !part.is_empty()).collect()
}

fn without_grouping(part: &str) -> &str {
    let part = part.trim_start_matches(|c: char| c == '(' || c.is_whitespace()).trim_end();
    if part.contains('(') { part } else { part.trim_end_matches([')', ' ']) }
}

/// The allowed files with only two wildcards left: `*` within a name, and `**` as a whole name.
pub fn globs(files: &[String]) -> BTreeSet<String> {
    let mut globs = BTreeSet::new();
    for entry in files.iter().map(|entry| entry.trim_start_matches("./")).filter(|entry| !entry.is_empty()) {
        // A file's name may really hold `{a,b}`.
        if !entry.contains('*') && !entry.ends_with('/') {
            globs.insert(entry.to_owned());
        }
        for pattern in Pattern::all_of(entry) {
            let path = pattern.as_str().trim_end_matches('/');
            let is_folder = pattern.as_str().ends_with('/');
            if !is_folder {
                globs.insert(path.to_owned());
            }
            if is_folder || pattern.is_literal() {
                globs.insert(format!("{path}/**"));
            }
        }
    }
    globs
}

/// Something that a CLI kept its model from doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Denial {
    Command(String),
    Write(String),
    /// A command that a sandbox cut off from the network, or a web tool.
    Network(String),
    /// A command that a sandbox kept from writing, or any other tool.
    Other(String),
    /// A whole line, for what no setting of ours allows.
    Explained(String),
}

impl Denial {
    /// A line for the user, with what would allow it.
    pub fn line(&self, name: &str, call: &Call) -> String {
        let under = format!("under [agents.{name}]");
        match self {
            Denial::Command(command) => {
                format!("{name} was denied `{}`; to allow it, add it to `allow_commands` {under}", brief(command))
            }
            Denial::Write(path) => {
                let path = path.strip_prefix(&format!("{}/", call.cwd.display())).unwrap_or(path);
                format!("{name} was denied a write to `{}`; `git sdd allow` adds a path to a task", brief(path))
            }
            Denial::Network(what) => format!(
                "{name} was denied the network, loopback included, for `{}`; to allow it, set `network = true` {under}",
                brief(what)
            ),
            Denial::Other(what) => {
                format!("{name} was denied `{}`; to allow it, set `unrestricted = true` {under}", brief(what))
            }
            Denial::Explained(line) => brief(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_line_is_split_where_a_shell_would() {
        assert_eq!(
            simple_commands("(cd web; npm test 2>&1) && pytest -k 'a|b;c' | tee \"$(date)\" || x \\; y"),
            ["cd web", "npm test 2>&1", "pytest -k 'a|b;c'", "tee \"$(date)\"", "x \\; y"]
        );
    }

    #[test]
    fn entries_become_plain_globs() {
        let files = ["./app/[id]/a.ts", "docs/", "src/*.{c,h}", ""].map(String::from);
        let expected = ["app/[id]/a.ts", "app/[id]/a.ts/**", "docs/**", "src/*.c", "src/*.h"];
        assert_eq!(Vec::from_iter(globs(&files)), expected);
    }
}
