//! A sandbox for one test.
//!
//! ```ignore
//! let sandbox = Sandbox::new();
//! sandbox.plan(&[task("1"), task("2").files(&["b.txt"]).after(&["1"])]);
//! sandbox.agent(r#"case $SDD_ROLE:$SDD_TASK in reviewer:2) reply '{"spec": "fail", "quality": "pass"}' ;; esac"#);
//! sandbox.sdd(&["run", PLAN]).expect(0);
//! assert_eq!(sandbox.on_branch("b.txt").unwrap(), "task 2 round 0\ntask 2 round 1\n");
//! ```

#![allow(dead_code, unused_imports, reason = "a toolbox, of which each test takes what it needs")]

mod agent;
mod plan;
mod process;
mod terminal;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub use self::agent::Call;
pub use self::plan::{BRANCH, PLAN, Task, task};
pub use self::process::{Live, Output, wait_until};
pub use self::terminal::Terminal;

/// All that is on PATH beside git and git-sdd, so that no test can start an agent that the machine has.
const UTILITIES: &str = "sh awk basename cat chmod cmp cp cut date diff dirname echo env expr false find grep head \
    ln ls mkdir mktemp mv printf pwd readlink rm rmdir sed sleep sort tail tee test touch tr true uname uniq wc xargs";

pub struct Sandbox {
    /// Holds `repo`, `home`, `bin`, `tmp` and `agent`.
    pub dir: PathBuf,
    /// The user's checkout: on `main`, with one commit.
    pub repo: PathBuf,
    pub home: PathBuf,
    env: BTreeMap<String, OsString>,
    _temp: TempDir,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let temp = tempfile::Builder::new().prefix("sdd-test-").tempdir().unwrap();
        // On macOS the temporary folder is behind a symlink, and git reports real paths.
        let dir = temp.path().canonicalize().unwrap();
        let env = [
            ("HOME", "home"),
            ("XDG_CONFIG_HOME", "home/.config"),
            ("XDG_STATE_HOME", "home/.local/state"),
            ("PATH", "bin"),
            ("TMPDIR", "tmp"),
            ("GIT_CEILING_DIRECTORIES", ""),
        ];
        let env = env.into_iter().map(|(name, folder)| {
            fs::create_dir_all(dir.join(folder)).unwrap();
            (name.into(), dir.join(folder).into())
        });
        let sandbox = Sandbox { env: env.collect(), repo: dir.join("repo"), home: dir.join("home"), dir, _temp: temp };
        let sandbox = UTILITIES.split_whitespace().fold(sandbox, Sandbox::with_tool);
        let sandbox = sandbox.with_env("GIT_CONFIG_NOSYSTEM", "1").with_env("LC_ALL", "C");
        sandbox.link("git", env::var_os("SDD_TEST_GIT").unwrap_or("git".into()));
        sandbox.link("git-sdd", env!("CARGO_BIN_EXE_git-sdd"));
        // Background maintenance would still be writing when the folder is removed.
        let gitconfig = "[user]\nname = Tester\nemail = tester@example.com\n[maintenance]\nauto = false\n";
        sandbox.write(sandbox.home.join(".gitconfig"), gitconfig);
        sandbox.install_agent();
        sandbox.write("README.md", "# Project\n");
        sandbox.git(&["init", "-q", "-b", "main"]);
        sandbox.commit_all("Start");
        sandbox
    }

    /// Puts one more of the machine's programs on PATH.
    pub fn with_tool(self, name: &str) -> Sandbox {
        self.link(name, name);
        self
    }

    /// Puts `program`, a path or a name on the machine's PATH, on the sandbox's PATH as `name`.
    pub fn link(&self, name: &str, program: impl AsRef<OsStr>) {
        let program = which::which(program).unwrap_or_else(|_| panic!("this test needs `{name}`"));
        let link = self.dir.join("bin").join(name);
        fs::remove_file(&link).ok();
        symlink(program, link).unwrap();
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Sandbox {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// Here and below, a relative path is in the checkout.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.repo.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Writes an executable sh script, such as a hook, or a stand-in for a program under `../bin/`.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        // A link in `bin` must be replaced, not written through.
        fs::remove_file(self.path(&path)).ok();
        self.write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    #[track_caller]
    pub fn commit_all(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    /// Writes one file and commits it alone.
    #[track_caller]
    pub fn commit_file(&self, path: &str, text: &str) {
        self.write(path, text);
        self.git(&["add", "--", path]);
        self.git(&["commit", "-q", "--allow-empty", "-m", &format!("Write {path}"), "--", path]);
    }

    /// Writes and commits `.sdd.toml`.
    #[track_caller]
    pub fn config(&self, toml: &str) {
        self.commit_file(".sdd.toml", toml);
    }

    /// A sealed command in the checkout, for what the methods below cannot say. `Live::start` runs it.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.dir.join("bin").join(program));
        command.current_dir(&self.repo).env_clear().envs(&self.env);
        command
    }

    /// Runs git, which must succeed, and returns what it printed without the last newline.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Live::start(self.command("git").args(args)).wait().expect(0).stdout.trim_end().to_owned()
    }

    /// Runs `sh -ec`, which may fail.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        Live::start(self.command("sh").args(["-ec", script])).wait()
    }

    /// Runs `git sdd` to its end.
    #[track_caller]
    pub fn sdd(&self, args: &[&str]) -> Output {
        self.sdd_in(&self.repo, args)
    }

    #[track_caller]
    pub fn sdd_in(&self, folder: impl AsRef<Path>, args: &[&str]) -> Output {
        Live::start(self.command("git").arg("sdd").args(args).current_dir(self.path(folder))).wait()
    }

    /// Starts `git-sdd` itself, so that a signal reaches it and not git.
    pub fn spawn(&self, args: &[&str]) -> Live {
        Live::start(self.command("git-sdd").args(args))
    }

    /// `status --json` of the latest run.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.sdd(&["status", "--json"]).json()
    }

    /// A file on the latest run's branch, if it is there.
    #[track_caller]
    pub fn on_branch(&self, path: &str) -> Option<String> {
        let status = self.status();
        let branch = status["branch"].as_str().expect("the status names a branch");
        let listed = self.git(&["ls-tree", branch, "--", path]);
        let show = || Live::start(self.command("git").args(["show", &format!("{branch}:{path}")])).wait().expect(0);
        (!listed.is_empty()).then(|| show().stdout)
    }
}
