//! Claude Code's `PreToolUse` hook, which puts each edit to the same matcher as the git hooks and the audit.
//!
//! Permission rules alone are not enough: the user's own may allow any edit, and none can say why it refuses.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Call;
use super::cli::subject;
use crate::plan::Scope;

/// The hidden subcommand that calls [`answer`].
pub const COMMAND: &str = "write-hook";

#[derive(Serialize, Deserialize)]
struct Rules {
    worktree: PathBuf,
    files: Vec<String>,
}

/// The `hooks` setting for a call.
pub(super) fn setting(call: &Call) -> anyhow::Result<Value> {
    let rules = Rules { worktree: real(call.cwd), files: call.files.to_vec() };
    let rules = call.write("files.json", &serde_json::to_string(&rules)?)?;
    let program = std::env::current_exe().context("cannot find the git-sdd program")?;
    let command = shlex::try_join([&program.to_string_lossy(), COMMAND, &rules])?;
    let hook = json!({"type": "command", "command": command});
    Ok(json!({"PreToolUse": [{"matcher": "Edit|Write|NotebookEdit", "hooks": [hook]}]}))
}

/// What the hook prints, given the path of its rules and what it got on stdin.
pub fn answer(rules: &Path, request: &str) -> anyhow::Result<Value> {
    let text = fs::read(rules).with_context(|| format!("cannot read {}", rules.display()))?;
    let Rules { worktree, files } = serde_json::from_slice(&text)?;
    let request: Value = serde_json::from_str(request).context("the request is not JSON")?;
    let path = real(&worktree.join(subject(&request["tool_input"])));
    let listed = files.join(", ");
    let matcher = Scope { paths: files, ..Scope::default() }.matcher();
    let (decision, reason) = match path.strip_prefix(&worktree).map(Path::to_string_lossy) {
        Ok(path) if matcher.allows(&path) => ("allow", format!("{path} is one of this task's files")),
        Ok(path) => (
            "deny",
            format!(
                "{path} is not one of this task's files ({listed}). If the task has to change it, return \
                 NEEDS_CONTEXT with it in `needs_files` and the reason in `question`."
            ),
        ),
        Err(_) => ("deny", format!("{} is outside this task's worktree, {}.", path.display(), worktree.display())),
    };
    Ok(json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    }}))
}

/// Where a write to `path` would land, though the file and its folders may not exist yet.
fn real(path: &Path) -> PathBuf {
    let resolve = |existing: &Path| {
        let mut real = existing.canonicalize().ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into())
}
