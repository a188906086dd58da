//! Configuration: flags over `.sdd.toml` over the user's own file over the defaults.

pub mod detect;
mod keys;
mod reader;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::bad_input;
use crate::protocol::{Role, Tier, display_as_serialized};

/// The project's configuration file, at the root of the checkout.
pub const FILE_NAME: &str = ".sdd.toml";

/// Every setting, with its default filled in. `docs/configuration.md` describes them.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// In lower case, as are the names in `agents`, `roles` and `kinds`.
    pub agent: Option<String>,
    /// 0 is no cap.
    pub jobs: usize,
    pub review: ReviewMode,
    pub preflight: bool,
    pub final_review: bool,
    pub start_ahead: bool,
    pub waves: bool,
    /// `None` is to be detected; an empty command is no tests.
    pub test: Option<String>,
    /// Never empty.
    pub test_quick: Option<String>,
    pub test_jobs: usize,
    /// `None` is to be detected; an empty command is no setup.
    pub setup: Option<String>,
    pub timeout: Duration,
    pub test_timeout: Duration,
    pub idle_timeout: Duration,
    pub budget_usd: Option<f64>,
    pub budget_tokens: Option<u64>,
    /// Never empty.
    pub notify: Option<String>,
    pub launcher: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub scope: ScopeConfig,
    pub roles: BTreeMap<Role, RoleConfig>,
    pub agents: BTreeMap<String, AgentConfig>,
    pub kinds: BTreeMap<String, KindConfig>,
}

display_as_serialized!(ReviewMode, Requests);

/// Who reads a task's work before it lands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewMode {
    /// One reviewer judges both spec and quality
    #[default]
    Task,
    /// One reviewer judges the spec, then another the quality
    TwoStage,
    /// Only the final review
    None,
}

/// Who decides when a task asks for a file outside its scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Requests {
    #[default]
    Arbiter,
    User,
    Never,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScopeConfig {
    pub requests: Requests,
    pub always: Vec<String>,
    pub protected: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleConfig {
    pub agent: Option<String>,
    pub tier: Option<Tier>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentConfig {
    /// Empty only for a built-in agent.
    pub command: Vec<String>,
    pub models: BTreeMap<Tier, String>,
    pub allow_commands: Vec<String>,
    pub network: bool,
    pub unrestricted: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KindConfig {
    pub marker: String,
    /// A template's file name in `.sdd/prompts/`; `None` stands for `<kind>.md`.
    pub prompt: Option<String>,
    pub mcp_servers: Vec<String>,
    pub max_running: Option<usize>,
    pub max_starts_per_minute: Option<usize>,
}

impl Default for Config {
    fn default() -> Config {
        // A task makes 3 calls, and Figma allows 15 a minute.
        let figma = KindConfig {
            marker: "**Figma:**".into(),
            prompt: None,
            mcp_servers: vec!["figma".into()],
            max_running: Some(4),
            max_starts_per_minute: Some(4),
        };
        Config {
            agent: None,
            jobs: 8,
            review: ReviewMode::Task,
            preflight: true,
            final_review: true,
            start_ahead: true,
            waves: false,
            test: None,
            test_quick: None,
            test_jobs: 1,
            setup: None,
            timeout: Duration::from_secs(45 * 60),
            test_timeout: Duration::from_secs(45 * 60),
            idle_timeout: Duration::from_secs(15 * 60),
            budget_usd: None,
            budget_tokens: None,
            notify: None,
            launcher: Vec::new(),
            env: BTreeMap::new(),
            scope: ScopeConfig::default(),
            roles: BTreeMap::new(),
            agents: BTreeMap::new(),
            kinds: BTreeMap::from([("figma".into(), figma)]),
        }
    }
}

impl Config {
    /// Reads the user's file and then that of the checkout at `root`. Neither has to exist.
    pub fn load(root: &Path) -> Result<Config> {
        let mut config = Config::default();
        for path in user_file().into_iter().chain([root.join(FILE_NAME)]) {
            match fs::read_to_string(&path) {
                Ok(text) => config.merge(&path, &text)?,
                Err(error) => match error.kind() {
                    io::ErrorKind::NotFound => {}
                    io::ErrorKind::InvalidData => {
                        return Err(bad_input(format!("{} is not UTF-8 text; save it as UTF-8", path.display())));
                    }
                    _ => return Err(bad_input(format!("cannot read {}: {error}", path.display()))),
                },
            }
        }
        Ok(config)
    }

    fn merge(&mut self, path: &Path, text: &str) -> Result<()> {
        // Otherwise an editor's line endings would get into commands that span lines.
        let text = text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
        reader::parse(&text, |table| keys::read(table, self))
            .map_err(|fault| bad_input(format!("{}:{}: {}", path.display(), fault.line(&text), fault.message)))
    }

    pub fn apply(&mut self, flags: &Overrides) {
        self.agent = flags.agent.as_deref().map(str::to_lowercase).or(self.agent.take());
        self.jobs = flags.jobs.unwrap_or(self.jobs);
        self.review = flags.review.unwrap_or(self.review);
        self.test = flags.test.as_deref().map(|test| test.trim().to_owned()).or(self.test.take());
        self.env.extend(flags.env.iter().cloned());
    }
}

/// Where the user's own configuration is, or would be.
pub fn user_file() -> Option<PathBuf> {
    // The XDG specification has a relative path ignored.
    let xdg = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(xdg.or_else(|| Some(env::home_dir()?.join(".config")))?.join("git-sdd/config.toml"))
}

// The flags that stand above both files. Not a doc comment, which clap would take for the command's help.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Overrides {
    /// The agent to use: claude, codex, gemini, opencode, or one that you configured
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// How many agents may work at once; 0 is no cap
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<usize>,
    /// How each task is reviewed
    #[arg(long, value_name = "MODE", ignore_case = true)]
    pub review: Option<ReviewMode>,
    /// The shell command that runs the tests; "" is none
    #[arg(long, value_name = "COMMAND")]
    pub test: Option<String>,
    /// Set a variable for agents, setup and tests; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub env: Vec<(String, String)>,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("write it as KEY=VALUE"),
    }
}
