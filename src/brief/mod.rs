//! What an agent is told: the facts for its call, and the template that words them.

mod facts;
mod prompts;

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
pub use prompts::Prompts;
use serde_json::{Value, json};

use crate::config::detect::affects_tests;
use crate::git::{Change, Sha};
use crate::runner::Workspace;

/// A longer diff or plan goes into a file, which the agent reads in parts.
const INLINE: usize = 120_000;

pub struct Brief {
    pub template: String,
    pub facts: Value,
    /// The changes to be read.
    pub range: Option<(Sha, Sha)>,
}

/// What is known only once the call has its worktree.
pub struct Setting<'a> {
    pub worktree: &'a Path,
    /// Where attachments go. Without it there are none.
    pub scratch: Option<&'a Path>,
    /// The agent has had the whole brief before.
    pub resumed: bool,
    pub setup_failure: Option<String>,
    /// The files whose unfinished changes could not be put back.
    pub unrestored: Vec<String>,
}

impl Brief {
    pub fn render(&self, workspace: &Workspace, setting: &Setting) -> Result<String> {
        let mut facts = self.facts.clone();
        let (root, worktree) = (workspace.repo.root().to_string_lossy(), setting.worktree.to_string_lossy());
        for written in ["plan", "spec", "task", "goal"] {
            facts.get_mut(written).into_iter().for_each(|value| relocate(value, &root, &worktree));
        }
        if let Some(scratch) = setting.scratch {
            if let Some(whole) = facts["plan"]["source"].as_str().filter(|whole| whole.len() > INLINE) {
                let file = scratch.join("plan.md");
                fs::write(&file, whole)?;
                facts["plan"]["source"] = format!("The plan is long. Read it in {}.", file.display()).into();
            }
            if let Some((base, head)) = self.range {
                facts["changes"] = package(workspace, base, head, &scratch.join("changes.diff"))?;
            }
        }
        facts["worktree"] = worktree.into();
        facts["setup_failure"] = setting.setup_failure.clone().into();
        facts["unrestored"] = setting.unrestored.clone().into();
        workspace.prompts.render(if setting.resumed { "resume.md" } else { &self.template }, &facts)
    }
}

/// The commit list, the stat and the diff, and the changed files that have a say in how tests are run.
fn package(workspace: &Workspace, base: Sha, head: Sha, file: &Path) -> Result<Value> {
    let repo = &workspace.repo;
    let commits = repo.commit_list(base, head)?;
    repo.write_diff(base, head, file)?;
    let mut start = Vec::new();
    File::open(file)?.take(INLINE as u64 + 1).read_to_end(&mut start)?;
    let (whole, start) = (start.len() <= INLINE, String::from_utf8_lossy(&start));
    let diff = if whole { &start } else { start.split("\ndiff --git ").next().unwrap_or_default() };
    let named = |path: &str| {
        workspace
            .settings
            .test
            .iter()
            .flat_map(|test| test.split_whitespace())
            .any(|word| word.trim_start_matches("./") == path)
    };
    let test_setup: Vec<_> =
        repo.changes(base, head)?.iter().map(Change::path).filter(|path| affects_tests(path) || named(path)).collect();
    Ok(
        json!({"base": base, "head": head, "commits": commits, "diff": diff, "file": (!whole).then_some(file), "test_setup": test_setup}),
    )
}

/// Rewrites absolute paths into the user's checkout, so that an agent that follows them stays in its worktree.
fn relocate(value: &mut Value, root: &str, worktree: &str) {
    match value {
        Value::String(text) if text.contains(root) => {
            let in_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
            let (mut moved, mut done) = (String::new(), 0);
            for (at, _) in text.match_indices(root) {
                let rest = &text[at + root.len()..];
                let longer =
                    rest.starts_with(in_name) || rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(in_name));
                if !longer && !text[..at].ends_with(in_name) {
                    moved += &text[done..at];
                    moved += worktree;
                    done = at + root.len();
                }
            }
            *text = moved + &text[done..];
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| relocate(field, root, worktree)),
        _ => {}
    }
}

/// The end of a log, as plain text.
pub fn log_tail(path: &Path, bytes: u64) -> Option<String> {
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(bytes))).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    Some(crate::ui::text::plain(String::from_utf8_lossy(&tail).trim_end()))
}
