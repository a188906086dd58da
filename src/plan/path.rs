//! Paths as people and agents write them, made relative to the repository or refused.

use super::pattern;

/// Longer than any path that a file system takes.
pub const MAX_PATH_BYTES: usize = 4096;

/// Work on a path is done once for each folder above it.
const MAX_DEPTH: usize = 100;

/// A repository-relative path or pattern. `None` if it leaves the repository, is its root, enters `.git`, holds
/// control characters, or has braces that explode. `root` is the checkout's absolute path.
pub fn clean_path(raw: &str, root: Option<&str>) -> Option<String> {
    if raw.len() > MAX_PATH_BYTES || raw.matches(['/', '\\']).count() > MAX_DEPTH || raw.chars().any(char::is_control) {
        return None;
    }
    let slashed = raw.trim().replace('\\', "/");
    let relative = match root.map(|root| root.trim_end_matches('/')) {
        Some(root) if slashed.starts_with('/') => slashed.strip_prefix(root)?.strip_prefix('/')?,
        _ => &slashed,
    };
    if starts_outside(relative) || enters_git(relative) {
        return None;
    }
    let mut names: Vec<&str> = Vec::new();
    for name in relative.split('/') {
        match name {
            "" | "." => {}
            // What is above a wildcard or an alternative cannot be told.
            ".." => drop(names.pop().filter(|parent| !parent.contains(['*', '{', '}']))?),
            _ => names.push(name),
        }
    }
    let slash = if relative.ends_with('/') && !names.is_empty() { "/" } else { "" };
    let clean = names.join("/") + slash;
    pattern::expand(&clean)?.iter().all(|path| is_inside(path) && !starts_outside(path)).then_some(clean)
}

/// Whether a path, taken literally, names something in the work tree.
pub fn is_inside(path: &str) -> bool {
    let names = path.strip_suffix('/').unwrap_or(path);
    !enters_git(path) && names.split('/').all(|name| !matches!(name, "" | "." | ".."))
}

/// An absolute path, a home folder, a variable that holds one, a drive or an address.
fn starts_outside(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or_default();
    let is_variable = first.strip_prefix('$').is_some_and(|name| !name.starts_with(char::is_lowercase))
        || (first.len() > 2 && first.starts_with('%') && first.ends_with('%'));
    path.starts_with(['/', '~']) || is_variable || first.ends_with(':')
}

/// Git itself refuses these spellings, because NTFS and HFS+ take them for `.git`.
fn enters_git(path: &str) -> bool {
    let ignored = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    path.split(['/', '\\']).any(|name| {
        let name = name.trim_end_matches(['.', ' ']);
        let seen = || name.chars().filter(|c| !ignored(c)).map(|c| c.to_ascii_lowercase());
        seen().eq(".git".chars()) || seen().eq("git~1".chars())
    })
}

/// The folder, with its slash, and the name.
pub fn split_name(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// Each folder above `path` with its slash, nearest first, ending with the root as `""`.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""])
}
