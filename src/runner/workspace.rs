//! The rules of a run, read once from the user's checkout: no worktree and no note has a say in them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::agent::{self, Agent};
use crate::brief::Prompts;
use crate::config::detect::{Project, detect, isolation};
use crate::config::{Config, Overrides};
use crate::engine::{Run, Settings};
use crate::error::bad_input;
use crate::git::{Repo, Sha};
use crate::protocol::Role;

#[derive(Clone)]
pub struct Workspace {
    pub repo: Arc<Repo>,
    pub settings: Settings,
    /// As they were given to this command.
    pub(super) flags: Overrides,
    /// The setup command, configured or detected.
    pub setup: Option<String>,
    pub project: Project,
    pub prompts: Prompts,
}

impl Workspace {
    pub fn load(flags: &Overrides) -> Result<Workspace> {
        let repo = Arc::new(Repo::discover()?);
        repo.head()?;
        let mut config = Config::load(repo.root())?;
        config.apply(flags);
        let mut project = detect(repo.root());
        project.env.extend(isolation(repo.root()));
        let prompts = Prompts::load(repo.root(), &config)?;
        let settings = Settings { config, ..Settings::default() };
        let mut workspace = Workspace { repo, settings, flags: flags.clone(), setup: None, project, prompts };
        workspace.choose();
        Ok(workspace)
    }

    /// Settles the agent and the commands: those that are configured, or else those that are found.
    pub(super) fn choose(&mut self) {
        let Settings { config, agent, test, .. } = &mut self.settings;
        let chosen = |set: &Option<String>, found: &Option<String>| {
            set.clone().or(found.clone()).filter(|command| !command.trim().is_empty())
        };
        (*test, self.setup) = (chosen(&config.test, &self.project.test), chosen(&config.setup, &self.project.setup));
        *agent = config.agent.clone().or_else(|| agent::first_on_path().map(String::from)).unwrap_or_default();
    }

    /// The same rules, with what depends on the run: its earlier flags, a gate where no test was found, and what is left
    /// of a shared budget.
    pub fn for_run(&self, run: &Run) -> Result<Arc<Workspace>> {
        let mut own = self.clone();
        super::flags::recall(&mut own, run);
        super::fallback::supply(&mut own, run)?;
        super::stack::share_budget(self, run, &mut own.settings)?;
        Ok(Arc::new(own))
    }

    pub fn config(&self) -> &Config {
        &self.settings.config
    }

    /// The agent of every role, by name. Fails if one is missing or cannot keep to the budget.
    pub fn agents(&self) -> Result<BTreeMap<String, Box<dyn Agent>>> {
        let mut agents = BTreeMap::new();
        for name in Role::ALL.map(|role| self.settings.agent_for(role)) {
            if name.is_empty() {
                let known = agent::BUILT_IN.join(", ");
                return Err(bad_input(format!(
                    "no agent on PATH; install one of {known}, or name your own under [agents] in .sdd.toml"
                )));
            }
            if !agents.contains_key(name) {
                agents.insert(name.to_owned(), self.agent(name)?);
            }
        }
        Ok(agents)
    }

    fn agent(&self, name: &str) -> Result<Box<dyn Agent>> {
        let config = self.config();
        let own = config.agents.get(name).cloned().unwrap_or_default();
        let agent = agent::open(&agent::Spec {
            name: name.into(),
            command: own.command,
            models: own.models,
            allow_commands: own.allow_commands,
            network: own.network,
            unrestricted: own.unrestricted,
        })?;
        if config.budget_usd.is_some() && !agent.reports_cost() {
            return Err(bad_input(format!(
                "budget_usd cannot be enforced, since {name} reports no cost; use budget_tokens"
            )));
        }
        if config.budget_tokens.is_some() && !agent.reports_tokens() {
            return Err(bad_input(format!("budget_tokens cannot be enforced, since {name} reports no usage")));
        }
        Ok(agent)
    }

    /// Where this repository's worktrees live: outside the checkout, and outside `.git`, under which agents will not write.
    pub fn state_dir(&self) -> Result<PathBuf> {
        let configured = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let home = configured
            .or_else(|| Some(std::env::home_dir()?.join(".local/state")))
            .context("set HOME or XDG_STATE_HOME")?;
        let common = self.repo.common_dir();
        let project = common.parent().and_then(|folder| folder.file_name()).unwrap_or_default().to_string_lossy();
        let digest = Sha::of_place(common);
        Ok(home.join("git-sdd").join(format!("{}-{digest}", crate::ledger::names::slug(&project))))
    }
}
