//! `doctor`: checks what a run needs, and says how to mend what is missing. It starts no agent.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::config::{FILE_NAME, Overrides};
use crate::error::Exit;
use crate::git::Repo;
use crate::guard::health::{self, Health};
use crate::runner::Workspace;
use crate::ui::out;
use crate::ui::text::{count, hanging};

/// With less than the first a run cannot keep its ledger; with less than the second, builds soon fill the disk.
const LEAST_BYTES: u64 = 100 << 20;
const AMPLE_BYTES: u64 = 2 << 30;

/// An error is the third finding: something that stops a run.
enum Finding {
    Fine(String),
    Doubtful(String),
}

use Finding::{Doubtful, Fine};

pub fn run() -> Result<Exit> {
    let repo = Arc::new(Repo::discover()?);
    let mut findings =
        vec![("git", repo.check_version().map(Fine)), ("identity", identity(&repo)), ("hooks", hooks(&repo))];
    match Workspace::load(&Overrides::default()) {
        Ok(workspace) => {
            let launcher = &workspace.config().launcher;
            findings.push(("settings", Ok(Fine("valid".into()))));
            findings.push(("agents", agents(&workspace)));
            findings.extend(launcher.first().map(|program| ("launcher", self::launcher(program))));
            findings.push(("tests", tests(&workspace)));
            findings.extend(workspace.setup.as_ref().map(|setup| ("setup", command(&workspace, "setup", setup))));
            findings.push(("disk", workspace.state_dir().and_then(|dir| disk(&dir, ", or set XDG_STATE_HOME"))));
        }
        Err(error) => findings.push(("settings", Err(error))),
    }
    findings.push(("disk", disk(repo.common_dir(), "")));

    let problems = findings.iter().filter(|(_, finding)| finding.is_err()).count();
    for (name, finding) in findings {
        let (mark, text) = match finding {
            Ok(Fine(text)) => ("ok", text),
            Ok(Doubtful(text)) => ("warn", text),
            Err(error) => ("FAIL", format!("{error:#}")),
        };
        out::print(&format!("{mark:4}  {name:8}  {}\n", hanging(&text, 16)))?;
    }
    if problems > 0 {
        return out::print(&format!("\n{} to mend before a run.\n", count(problems, "problem"))).map(|()| Exit::Failed);
    }
    out::print("\nReady for: git sdd run PLAN\n").map(|()| Exit::Done)
}

/// Makes a commit that no ref keeps, since only that shows whether signing works.
fn identity(repo: &Repo) -> Result<Finding> {
    repo.check_identity()?;
    let made = repo.commit(repo.edit_tree(None, &[])?, &[], "Check that a commit can be made");
    made.context("mend `user.signingKey`, or switch `commit.gpgSign` off")?;
    Ok(Fine("commits can be made".into()))
}

fn hooks(repo: &Arc<Repo>) -> Result<Finding> {
    Ok(match health::of(repo)? {
        health @ (Health::Absent | Health::Working) => Fine(health.to_string()),
        health => Doubtful(health.to_string()),
    })
}

fn agents(workspace: &Workspace) -> Result<Finding> {
    let names: Vec<_> = workspace.agents()?.into_keys().collect();
    Ok(Fine(format!("{} found; logins are not checked", names.join(", "))))
}

fn launcher(program: &str) -> Result<Finding> {
    let path = which::which(program).ok();
    let path = path.with_context(|| format!("`{program}` is not on PATH; install it, or correct `launcher`"))?;
    Ok(Fine(path.display().to_string()))
}

fn tests(workspace: &Workspace) -> Result<Finding> {
    match (&workspace.settings.test, &workspace.config().test) {
        (Some(test), _) => command(workspace, "test", test),
        (None, Some(_)) => Ok(Fine("switched off".into())),
        (None, None) => Ok(Doubtful(format!("none found, so no tests gate the tasks; set `test` in {FILE_NAME}"))),
    }
}

/// Has the shell read a command and look for its first program, without running either.
fn command(workspace: &Workspace, key: &str, command: &str) -> Result<Finding> {
    let config = workspace.config();
    let shell = |args: &[&str]| {
        let mut shell = Command::new("/bin/sh");
        shell.args(args).current_dir(workspace.repo.root()).envs(workspace.project.env.clone()).envs(&config.env);
        shell.output().context("cannot run sh")
    };
    let remedy = format!("correct `{key}` in {FILE_NAME}");
    let read = shell(&["-n", "-c", command])?;
    ensure!(read.status.success(), "`{command}`: {}; {remedy}", String::from_utf8_lossy(&read.stderr).trim());
    let first = shlex::Shlex::new(command).find(|word| !word.contains('='));
    let first = first.map(|word| word.trim_start_matches('(').split([';', '&', '|', '<', '>', ')']).take(1).collect());
    // Behind a launcher, the program may well be on another machine alone.
    let program =
        first.filter(|word: &String| !word.is_empty() && !word.contains(['$', '`', '~']) && config.launcher.is_empty());
    match program {
        Some(program) if !shell(&["-c", "command -v -- \"$0\"", &program])?.status.success() => {
            // `setup` or a task may be what makes it.
            if program.contains('/') {
                return Ok(Doubtful(format!("`{command}`: {program} is not in this checkout; create it, or {remedy}")));
            }
            bail!("`{command}`: {program} is not on PATH; install it, or {remedy}")
        }
        _ => Ok(Fine(format!("`{command}`"))),
    }
}

fn disk(folder: &Path, or_move: &str) -> Result<Finding> {
    let (existing, place) = (folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder), folder.display());
    tempfile::tempfile_in(existing)
        .with_context(|| format!("cannot write in {place}; mend its permissions{or_move}"))?;
    let disk = rustix::fs::statvfs(existing)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let text = format!("{:.1} GiB free for {place}", free as f64 / f64::from(1 << 30));
    let short = format!("{text}; make room, with `git sdd clean` for one{or_move}");
    ensure!(free >= LEAST_BYTES, short);
    Ok(if free < AMPLE_BYTES { Doubtful(short) } else { Fine(text) })
}
