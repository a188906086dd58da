//! A sealed repository to measure in: its own home, and a PATH on which no real agent can be found.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub const PLAN: &str = "plan/work.md";
pub const NO_REVIEWS: &str = "review = 'none'\npreflight = false\nfinal_review = false\n";
/// An implementer that appends a line to each of its files, and leaves the commit to the runner.
pub const WRITES: &str = r#"for file in $SDD_FILES; do echo "$SDD_TASK $SDD_ROUND" >>"$file"; done"#;
pub const DONE: &str = r#"echo '{"status": "DONE", "session": "s"}' >"$SDD_RESULT""#;

const TOOLS: [&str; 12] = ["git", "sh", "env", "cat", "mkdir", "sleep", "dirname", "which", "uname", "tr", "sed", "cp"];
const PEERS: [&str; 3] = ["ralphy-cli@4.7.2", "lefthook@2.3.3", "@j178/prek@0.5.3"];

pub struct Bed {
    temp: TempDir,
    pub repo: PathBuf,
}

impl Bed {
    /// A packed repository with this many files, a hundred to a folder.
    pub fn new(files: usize) -> Result<Bed> {
        // Disks are noisy, so a RAM disk is the default where there is one.
        let ram = Some(PathBuf::from("/dev/shm")).filter(|path| path.is_dir());
        let place = std::env::var_os("SDD_BENCH_DIR").map(PathBuf::from).or(ram).unwrap_or_else(std::env::temp_dir);
        let temp = tempfile::Builder::new().prefix("sdd-bench-").tempdir_in(place)?;
        let bed = Bed { repo: temp.path().join("repo"), temp };
        fs::create_dir(bed.path("bin"))?;
        for tool in TOOLS {
            bed.link(tool, &which::which(tool)?)?;
        }
        bed.link("git-sdd", Path::new(env!("CARGO_BIN_EXE_git-sdd")))?;
        bed.write("home/.gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n[maintenance]\nauto = false\n")?;
        for file in 0..files {
            bed.write(&format!("repo/src/m{}/f{file}.txt", file / 100), &format!("line of file {file}\n").repeat(20))?;
        }
        bed.write("repo/README.md", "# Bench\n")?;
        bed.sh("git init -q -b main && git add -A && git commit -qm Start && git gc -q")?;
        Ok(bed)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.temp.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.path(path);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(fs::write(path, text)?)
    }

    pub fn link(&self, name: &str, program: &Path) -> Result<()> {
        Ok(symlink(program, self.path("bin").join(name))?)
    }

    pub fn program(&self, name: &str, script: &str) -> Result<()> {
        self.write(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"))?;
        Ok(fs::set_permissions(self.path("bin").join(name), fs::Permissions::from_mode(0o755))?)
    }

    /// Commits a plan and its configuration, with `agent` as the script of every role.
    pub fn plan(&self, tasks: impl IntoIterator<Item = String>, config: &str, agent: &str) -> Result<()> {
        self.program("agent", agent)?;
        self.write(
            "repo/.sdd.toml",
            &format!("agent = 'scripted'\ntest = ''\n{config}\n[agents.scripted]\ncommand = ['agent']\n"),
        )?;
        self.write(
            &format!("repo/{PLAN}"),
            &tasks.into_iter().fold("# Work\n\n".to_owned(), |plan, task| plan + &task),
        )?;
        self.sh("git add -A && git commit -qm Plan")
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(self.path("bin").join(program));
        command.args(args).current_dir(&self.repo).stdin(Stdio::null()).env_clear();
        command.env("HOME", self.path("home")).env("PATH", self.path("bin")).env("TMPDIR", self.temp.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("BED", self.temp.path());
        command
    }

    pub fn sh(&self, script: &str) -> Result<()> {
        output(&mut self.command("sh", &["-ec", script])).map(drop)
    }

    /// Runs the plan to its end, and returns the seconds that it took.
    pub fn run(&self) -> Result<f64> {
        seconds(&mut self.command("git", &["sdd", "run", PLAN]))
    }
}

/// A task in the usual form. `needs` is `None` for one with no dependency line.
pub fn task(id: &str, files: &[String], needs: Option<&[String]>) -> String {
    let files: String = files.iter().map(|file| format!("- Modify: `{file}`\n")).collect();
    let line = |needs: &[String]| {
        format!(
            "**Depends on:** {}\n\n",
            if needs.is_empty() { "none".into() } else { format!("Task {}", needs.join(", ")) }
        )
    };
    format!(
        "### Task {id}: Part {id}\n\n**Files:**\n{files}\n{}- [ ] Build part {id}\n\n",
        needs.map(line).unwrap_or_default()
    )
}

/// Independent tasks, each on one of the files that `Bed::new` makes.
pub fn independent(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|n| task(&(n + 1).to_string(), &[format!("src/m{}/f{n}.txt", n / 100)], Some(&[])))
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    Ok(stdout)
}

pub fn seconds(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    output(command)?;
    Ok(began.elapsed().as_secs_f64())
}

/// The median time of each contender. They take turns, so that a slow spell of the machine hits them all.
pub fn race<const N: usize>(rounds: usize, contenders: [&dyn Fn() -> Result<f64>; N]) -> Result<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (times, contender) in times.iter_mut().zip(contenders) {
            times.push(contender()?);
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[rounds / 2]
    }))
}

/// A peer's program under `node_modules`, installed from npm on first use. These are the builds for Linux on x86-64.
pub fn peer(path: &str) -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
    let program = folder.join("node_modules").join(path);
    if !program.exists() {
        fs::create_dir_all(&folder)?;
        output(
            Command::new("npm")
                .args(["install", "--ignore-scripts", "--no-audit", "--prefix"])
                .arg(&folder)
                .args(PEERS),
        )?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
    }
    Ok(program)
}
