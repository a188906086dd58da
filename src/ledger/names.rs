//! The refs of a run. Those under `refs/sdd/runs/` travel with `push`; those under `refs/sdd/saved/` may hold secrets and stay.

use crate::engine::Key;
use crate::git::Sha;

pub const RUNS: &str = "refs/sdd/runs";
pub const SAVED: &str = "refs/sdd/saved";

pub fn branch(run: &str) -> String {
    format!("refs/heads/sdd/{run}")
}

/// The newest anchor.
pub fn ledger(run: &str) -> String {
    format!("{RUNS}/{run}/ledger")
}

pub fn run_of(ledger_ref: &str) -> Option<&str> {
    ledger_ref.strip_prefix(RUNS)?.strip_prefix('/')?.strip_suffix("/ledger").filter(|run| !run.contains('/'))
}

/// Keeps what has landed, even if the branch is deleted.
pub fn tip(run: &str) -> String {
    format!("{RUNS}/{run}/tip")
}

/// Audited work. The name has the commit in it, so that no write ever replaces another.
pub fn work(run: &str, key: Key, commit: Sha) -> String {
    format!("{RUNS}/{run}/work/{}-{commit}", key.0)
}

/// Anything else that was in a worktree.
pub fn saved(run: &str, commit: Sha) -> String {
    format!("{SAVED}/{run}/{commit}")
}

/// The latest commit of a call that is still running.
pub fn live(run: &str, key: Key, call: u32) -> String {
    format!("{}{}-{call}", live_prefix(run), key.0)
}

pub fn live_prefix(run: &str) -> String {
    format!("{SAVED}/{run}/live-")
}

/// Makes any text the last part of a ref's name, and of a file's.
pub fn slug(text: &str) -> String {
    let words =
        text.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '-' | '.'))).filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("-");
    let dotted =
        joined.split('.').filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".").replace(".lock", "-lock");
    let slug = dotted[..dotted.floor_char_boundary(120)].trim_matches(['-', '.']);
    if slug.is_empty() { "run".into() } else { slug.into() }
}
