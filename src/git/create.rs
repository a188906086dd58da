//! A new repository that owes nothing to the user's configuration, for the demo.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Keeps the user's settings for git from a command and its children.
pub fn seal(command: &mut Command, root: &Path) {
    for (name, _) in env::vars_os() {
        if name != "GIT_EXEC_PATH" && name.as_encoded_bytes().starts_with(b"GIT_") {
            command.env_remove(name);
        }
    }
    command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")]);
    command.env("XDG_CONFIG_HOME", root.join(".git/no-config")).current_dir(root);
}

/// Makes a folder a repository, with all that is in it as the first commit on `main`.
pub fn create(root: &Path, (name, email): (&str, &str), message: &str) -> Result<()> {
    // The settings are stored, so that the commands which the user tries afterwards need no identity or key either.
    let steps: [&[&str]; 6] = [
        &["init", "--initial-branch=main"],
        &["config", "user.name", name],
        &["config", "user.email", email],
        &["config", "commit.gpgSign", "false"],
        &["add", "--all"],
        &["commit", "--message", message],
    ];
    for step in steps {
        let mut git = Command::new("git");
        seal(&mut git, root);
        let output = git.args(step).output().context("cannot run git; is it on PATH?")?;
        ensure!(output.status.success(), "git {} failed: {}", step[0], String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}
