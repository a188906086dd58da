//! Coding agents behind one trait. `docs/agents.md` tells what each adapter enforces.

mod activity;
mod claude;
mod cli;
mod codex;
mod command;
mod gemini;
mod launch;
mod lines;
mod opencode;
mod rights;
#[cfg(test)]
mod tests;
mod trouble;
pub mod write_hook;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::error::bad_input;
use crate::process::{Cancel, Supervisor};
use crate::protocol::{Response, Role, Tier, Usage, is_default};

/// The agents that need no configuration, in the order in which they are looked for.
pub const BUILT_IN: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

pub trait Agent: Send + Sync {
    /// Calls the agent and waits for it. Whatever the agent does is an `Outcome`; an error is our own I/O failing.
    fn call(&self, call: &Call, supervisor: &Supervisor) -> anyhow::Result<Reply>;

    /// False if `budget_usd` could never be enforced.
    fn reports_cost(&self) -> bool;

    /// False if `budget_tokens` could never be enforced.
    fn reports_tokens(&self) -> bool;
}

/// An agent's configuration.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    pub name: String,
    /// For a built-in name, the program and leading arguments to use instead of the one on `PATH`.
    pub command: Vec<String>,
    pub models: BTreeMap<Tier, String>,
    /// Command prefixes that an implementer may run besides the project's.
    pub allow_commands: Vec<String>,
    pub network: bool,
    pub unrestricted: bool,
}

/// One request to an agent.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub role: Role,
    pub tier: Tier,
    /// A task's own model, which goes over the tier's.
    pub model: Option<&'a str>,
    /// Ends with a description of the result's fields. The adapter adds how to deliver it.
    pub prompt: &'a str,
    pub cwd: &'a Path,
    pub git_dir: &'a Path,
    pub common_dir: &'a Path,
    pub env: &'a [(String, String)],
    /// The paths that may be written: literals, folders and globs.
    pub files: &'a [String],
    /// The test and setup commands and the toolchain's prefixes, which an implementer may run.
    pub project_commands: &'a [String],
    pub mcp_servers: &'a [String],
    /// A session that began in this `cwd`. From any other, Gemini CLI fails and opencode hangs.
    pub resume: Option<&'a Session>,
    /// A folder for this call alone, outside the worktree and `.git`. Every role may read it.
    pub scratch: &'a Path,
    pub transcript: &'a Path,
    pub timeout: Duration,
    pub idle_timeout: Duration,
    pub cancel: &'a Cancel,
    /// Is told what the agent is doing now, in one line.
    pub activity: &'a (dyn Fn(&str) + Sync),
}

/// A conversation that can be resumed. It may come from another clone's ledger, so its id is only ever data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    /// The CLI's running totals, where it reports those in place of a call's own usage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub total: Usage,
}

/// What came of a call.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub outcome: Outcome,
    pub session: Option<Session>,
    /// Of this call alone, also if it failed.
    pub usage: Usage,
    /// The model that was really used, if that is known.
    pub model: Option<String>,
    /// Each says what was denied, and which setting allows it.
    pub denials: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Responded(Response),
    /// A crash, a timeout or no valid result. It goes into the ledger, so it quotes nothing from the transcript.
    Failed(String),
    /// The session to resume is unknown.
    SessionLost,
    /// A rate limit, an overload or a server's error.
    Limited {
        retry_after: Option<Duration>,
        reason: String,
    },
    /// Trying again cannot help. The text has the remedy.
    Fatal(String),
    Cancelled,
}

impl Call<'_> {
    /// A variable as the agent would inherit it.
    fn variable(&self, name: &str) -> Option<String> {
        let configured = self.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        configured.or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    /// Writes a file for the CLI to read, and returns its path.
    fn write(&self, name: &str, content: &str) -> anyhow::Result<String> {
        let path = self.scratch.join(name);
        let written = fs::create_dir_all(self.scratch).and_then(|()| fs::write(&path, content));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path.display().to_string())
    }
}

impl From<Outcome> for Reply {
    fn from(outcome: Outcome) -> Reply {
        Reply { outcome, session: None, usage: Usage::default(), model: None, denials: Vec::new() }
    }
}

pub fn first_on_path() -> Option<&'static str> {
    BUILT_IN.into_iter().find(|name| which::which(name).is_ok())
}

/// The agent that `spec` describes, if its program is there.
pub fn open(spec: &Spec) -> anyhow::Result<Box<dyn Agent>> {
    let name = spec.name.as_str();
    if spec.command.is_empty() && !BUILT_IN.contains(&name) {
        let known = BUILT_IN.join(", ");
        return Err(bad_input(format!(
            "unknown agent `{name}`: use one of {known}, or set `command` under [agents.{name}] in .sdd.toml"
        )));
    }
    let program = launch::Program::find(spec)?;
    Ok(match name {
        "claude" => cli::adapter::<claude::Claude>(program),
        "codex" => cli::adapter::<codex::Codex>(program),
        "gemini" => cli::adapter::<gemini::Gemini>(program),
        "opencode" => cli::adapter::<opencode::Opencode>(program),
        _ => Box::new(command::AnyCommand(program)),
    })
}
