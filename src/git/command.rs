//! Running the git program.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::PoisonError;

use anyhow::{Context, Result, bail};

use super::{Repo, Sha};

/// What a hook or an alias exports to point git at one repository. We say where by the working directory.
pub const REDIRECTIONS: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

pub(super) struct Git {
    command: Command,
    name: String,
    input: Option<Vec<u8>>,
}

impl Repo {
    /// Git in `dir` as the user has it configured, for what they asked for by name.
    pub(super) fn users_git(&self, dir: &Path, args: &[&str]) -> Git {
        let mut command = Command::new("git");
        command.current_dir(dir).args(args);
        REDIRECTIONS.iter().for_each(|name| _ = command.env_remove(name));
        let name = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('=')).unwrap_or(&"");
        Git { command, name: format!("git {name}"), input: None }
    }

    /// Git in `dir` for the runner's own plumbing: no hook runs, and Ctrl-C is left to the runner.
    pub(super) fn git_in(&self, dir: &Path, args: &[&str]) -> Git {
        let quiet =
            ["--literal-pathspecs", "-c", "core.hooksPath=/dev/null", "-c", "core.fsync=loose-object,reference"];
        // Work is stored whatever its line endings are.
        let mut git = self.users_git(dir, &[&quiet[..], &["-c", "core.safecrlf=false"], args].concat());
        // In a process group of its own, a signer or a fetch that asked on the terminal would be suspended for good.
        git.command.env("GIT_TERMINAL_PROMPT", "0").env("SSH_ASKPASS_REQUIRE", "force");
        git.command.process_group(0).envs(self.mark.lock().unwrap_or_else(PoisonError::into_inner).clone());
        git
    }

    /// The same in the user's checkout, where not even the index's cache may be refreshed.
    pub(super) fn git(&self, args: &[&str]) -> Git {
        self.git_in(&self.root, args).env("GIT_OPTIONAL_LOCKS", "0")
    }
}

impl Git {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Git {
        self.command.arg(arg);
        self
    }

    pub fn sha(self, sha: Sha) -> Git {
        self.arg(sha.to_string())
    }

    /// Comes after all options.
    pub fn paths(self, paths: &[Vec<u8>]) -> Git {
        paths.iter().fold(self.arg("--"), |git, path| git.arg(OsStr::from_bytes(path)))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Git {
        Git { input: Some(input.into()), ..self }
    }

    /// Runs it. Exit code 1 is an answer, not an error, where `may_say_no` is set.
    fn finish(mut self, may_say_no: bool) -> Result<Output> {
        let mut output = self.attempt()?;
        // The user's `git gc` removes an empty folder of objects, even one that this git has just made.
        for _ in 0..4 {
            if !output.status.success() && lossy(&output.stderr).contains("unable to create temporary file") {
                output = self.attempt()?;
            }
        }
        if !(output.status.success() || (may_say_no && output.status.code() == Some(1))) {
            bail!("{} failed: {}", self.name, lossy(&output.stderr).trim());
        }
        Ok(output)
    }

    fn attempt(&mut self) -> Result<Output> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        let spawned = self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {}", self.name))?;
        Ok(std::thread::scope(|scope| {
            if let Some((mut pipe, input)) = child.stdin.take().zip(self.input.as_ref()) {
                // If git stops reading, its exit code says why.
                scope.spawn(move || pipe.write_all(input).ok());
            }
            child.wait_with_output()
        })?)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.finish(false)?.stdout)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// The output without its last newline.
    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\n').into())
    }

    /// For commands that exit with 1 to say no: whether it said yes, and its output.
    pub fn answer(self) -> Result<(bool, Vec<u8>)> {
        self.finish(true).map(|output| (output.status.success(), output.stdout))
    }

    /// Runs it on the user's terminal.
    pub fn show(mut self) -> Result<ExitStatus> {
        self.command.status().with_context(|| format!("cannot run {}", self.name))
    }
}

/// The fields of `-z` output.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
