//! The flags that a run was given, kept so that resuming it without them does not drop its test gate.
//!
//! They stay in this clone and out of the ledger: a note must never name a command to run, and `--env` may hold secrets.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Workspace;
use super::fallback::PROGRAM;
use crate::config::Overrides;
use crate::engine::Run;
use crate::error::bad_input;
use crate::git::Repo;
use crate::guard::replace_file;
use crate::ui::text::one_line;

#[derive(Default, Serialize, Deserialize)]
struct Kept {
    /// Tells the run from an earlier one of the same name.
    opened_at: u64,
    agent: Option<String>,
    test: Option<String>,
    env: BTreeMap<String, String>,
}

impl Kept {
    fn over(self, below: Kept) -> Kept {
        let env = below.env.into_iter().chain(self.env).collect();
        Kept { agent: self.agent.or(below.agent), test: self.test.or(below.test), env, ..self }
    }
}

fn folder(repo: &Repo) -> PathBuf {
    repo.sdd_dir().join("flags")
}

fn read(repo: &Repo, run: &Run) -> Kept {
    let kept = fs::read(folder(repo).join(run.name())).ok().and_then(|json| serde_json::from_slice::<Kept>(&json).ok());
    kept.filter(|kept| kept.opened_at == run.opened_at).unwrap_or_default()
}

pub(super) fn keep(workspace: &Workspace, run: &Run) -> Result<()> {
    let (repo, Overrides { agent, test, env, .. }) = (&workspace.repo, workspace.flags.clone());
    let given = Kept { agent, test, env: env.into_iter().collect(), ..Kept::default() };
    write(repo, run, given.over(read(repo, run)))
}

/// Gives a queued plan or a fast-follow the flags of the run that leads to it.
pub fn pass_on(repo: &Repo, from: &Run, to: &Run) -> Result<()> {
    write(repo, to, read(repo, to).over(read(repo, from)))
}

fn write(repo: &Repo, run: &Run, kept: Kept) -> Result<()> {
    if kept.agent.is_none() && kept.test.is_none() && kept.env.is_empty() {
        return Ok(());
    }
    let kept = Kept { opened_at: run.opened_at, ..kept };
    fs::create_dir_all(folder(repo))?;
    replace_file(&folder(repo).join(run.name()), &serde_json::to_vec(&kept)?, 0o600)
}

/// Fills in what neither a flag nor a configuration file sets now.
pub(super) fn recall(workspace: &mut Workspace, run: &Run) {
    let (kept, config) = (read(&workspace.repo, run), &workspace.settings.config);
    let flags = Overrides {
        agent: kept.agent.filter(|_| config.agent.is_none()),
        test: kept.test.filter(|_| config.test.is_none()),
        env: kept.env.into_iter().filter(|(name, _)| !config.env.contains_key(name)).collect(),
        ..Overrides::default()
    };
    workspace.settings.config.apply(&flags);
    workspace.choose();
}

/// Fails if the run has had a test gate, and would now go without one that the user has not turned off.
pub fn require_tests(workspace: &Workspace, run: &Run) -> Result<()> {
    let unset = (workspace.settings.test.is_none() || workspace.settings.stand_in) && workspace.config().test.is_none();
    match run.last_test.as_ref().filter(|command| unset && !command.starts_with(PROGRAM)) {
        None => Ok(()),
        Some(command) => Err(bad_input(format!(
            "{} was tested with `{}`, but no test command is set now; pass --test COMMAND, or --test '' for none",
            run.branch(),
            one_line(command)
        ))),
    }
}
