//! The test's side of the scripted agent. `agent.sh` is the other side, and lists what a snippet may call.

use std::fs;
use std::path::PathBuf;

use super::{Sandbox, wait_until};

/// One call of the agent, as its `SDD_*` variables describe it. An unset variable is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub role: String,
    pub task: String,
    pub round: u32,
    pub tier: String,
    pub resume: Option<String>,
    pub matter: String,
    pub model: String,
    pub slot: String,
    pub files: Vec<String>,
    pub items: Vec<String>,
    pub worktree: PathBuf,
    pub prompt: String,
}

impl Sandbox {
    pub(super) fn install_agent(&self) {
        let script = self.agent_path("agent.sh");
        self.write(&script, include_str!("agent.sh"));
        self.agent("");
        let config = format!("agent = 'scripted'\n[agents.scripted]\ncommand = ['sh', '{}']\n", script.display());
        self.write(self.user_config(), config);
    }

    /// The user-level configuration, which chooses the scripted agent. Remove it to have no agent.
    pub fn user_config(&self) -> PathBuf {
        self.home.join(".config/git-sdd/config.toml")
    }

    fn agent_path(&self, name: &str) -> PathBuf {
        self.dir.join("agent").join(name)
    }

    /// Replaces the sh snippet that runs in every call, before the default for its role.
    pub fn agent(&self, snippet: &str) {
        self.write(self.agent_path("snippet.new"), snippet);
        fs::rename(self.agent_path("snippet.new"), self.agent_path("snippet.sh")).unwrap();
    }

    /// Every call so far, in the order in which they started.
    pub fn calls(&self) -> Vec<Call> {
        let folders = (0..).map(|n| self.agent_path(&format!("calls/{n}"))).take_while(|folder| folder.exists());
        let call = |folder: PathBuf| {
            let record = fs::read_to_string(folder.join("record")).ok()?;
            let mut fields = record.split('\0');
            let mut next = || fields.next().unwrap().to_owned();
            Some(Call {
                role: next(),
                task: next(),
                round: next().parse().unwrap_or(0),
                tier: next(),
                resume: Some(next()).filter(|session| !session.is_empty()),
                matter: next(),
                model: next(),
                slot: next(),
                files: next().lines().map(String::from).collect(),
                items: next().lines().map(String::from).collect(),
                worktree: next().into(),
                prompt: self.read(folder.join("prompt")),
            })
        };
        folders.filter_map(call).collect()
    }

    pub fn calls_of(&self, role: &str) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.role == role).collect()
    }

    /// The calls as `role:task:round`, for comparing a whole run in one assertion.
    pub fn trace(&self) -> Vec<String> {
        self.calls().iter().map(|call| format!("{}:{}:{}", call.role, call.task, call.round)).collect()
    }

    /// The prompt of `calls()[n]`.
    #[track_caller]
    pub fn prompt(&self, n: usize) -> String {
        self.calls()[n].prompt.clone()
    }

    /// Releases every agent that is in `await NAME`.
    pub fn mark(&self, name: &str) {
        self.write(self.agent_path("marks").join(name), "");
    }

    pub fn is_marked(&self, name: &str) -> bool {
        self.agent_path("marks").join(name).exists()
    }

    /// Waits until an agent has called `mark NAME`.
    #[track_caller]
    pub fn await_mark(&self, name: &str) {
        wait_until(|| self.is_marked(name));
    }

    #[track_caller]
    pub fn wait_until(&self, condition: impl FnMut() -> bool) {
        wait_until(condition);
    }
}
