//! What a child inherits.

use std::path::Path;
use std::process::Command;

use crate::git::REDIRECTIONS;

/// The agent protocol's variables, which are stale if the runner was itself started by an agent.
const PROTOCOL: [&str; 12] = [
    "SDD_FILES",
    "SDD_ITEMS",
    "SDD_MATTER",
    "SDD_MODEL",
    "SDD_PLAN",
    "SDD_RESULT",
    "SDD_RESUME",
    "SDD_ROLE",
    "SDD_ROUND",
    "SDD_SLOT",
    "SDD_TASK",
    "SDD_TIER",
];

pub fn prepare(command: &mut Command, cwd: &Path, env: &[(String, String)]) {
    for name in REDIRECTIONS.iter().chain(&PROTOCOL) {
        command.env_remove(name);
    }
    // A background process that asks on the terminal is suspended, and would hang until its timeout.
    command.env("GIT_TERMINAL_PROMPT", "0");
    command.envs(env.iter().map(|(name, value)| (name, value)));
    // opencode trusts this over its real directory.
    command.env("PWD", cwd);
}

/// The variable that marks a run's processes. With a name for each run, a run inside a run carries both marks.
pub fn mark(run_token: &str) -> String {
    // FNV-1a, since the standard hasher may change between the build that was killed and the one that resumes.
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("GIT_SDD_RUN_{:016X}", run_token.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}
