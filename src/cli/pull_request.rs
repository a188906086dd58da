//! `finish --pr`: pushes the run branch, and has `gh` open a pull request with the run's report.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::engine::Run;
use crate::error::bad_input;
use crate::git::Repo;
use crate::plan::{self, Layout};
use crate::ui::text::one_line;
use crate::ui::{out, report};

/// GitHub refuses a body of more than 65,536 characters, and a title of more than 256.
const BODY_BYTES: usize = 65_000;
const TITLE_CHARS: usize = 200;

pub struct PullRequest {
    gh: PathBuf,
    remote: String,
    base: String,
    options: Vec<String>,
}

impl PullRequest {
    /// Finds what is needed, so that nothing is tested or pushed in vain.
    pub fn prepare(repo: &Repo, base: &str, remote: Option<String>, options: Vec<String>) -> Result<PullRequest> {
        let gh = which::which("gh")
            .map_err(|_| bad_input("--pr needs GitHub's `gh` on PATH; install it, and run `gh auth login`"))?;
        let remote = remote.map_or_else(|| repo.push_remote(base).context("--pr needs a remote; see --remote"), Ok)?;
        Ok(PullRequest { gh, remote, base: base.into(), options })
    }

    /// Returns the pull request's address. One that the run has open is brought up to date by the push.
    pub fn open(self, repo: &Repo, run: &Run) -> Result<String> {
        let closed = run.pull_request().filter(|_| self.is_closed(repo, run)).map(|(pushed, _)| pushed);
        // Once it is squashed, the run branch starts anew, and no longer holds what was pushed.
        repo.push_branch(&self.remote, run.tip, &run.branch(), closed)?;
        if let Some((_, url)) = run.pull_request().filter(|_| closed.is_none()) {
            return Ok(url.into());
        }
        let mut body = tempfile::tempfile()?;
        body.write_all(shortened(report::markdown(&[(run, run.state(false))])).as_bytes())?;
        body.rewind()?;
        let mut gh = Command::new(&self.gh);
        gh.args(["pr", "create", "--head", &run.branch(), "--base", &self.base, "--title", &title(run)]);
        gh.args(["--body-file", "-"]).args(&self.options).current_dir(repo.root());
        let output = gh.stdin(body).stderr(Stdio::inherit()).output().context("cannot run gh")?;
        ensure!(output.status.success(), "{} is pushed, but gh opened no pull request; it has said why", run.branch());
        Ok(String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().into())
    }

    /// Asks by the branch: an address from a ledger may have been fetched.
    fn is_closed(&self, repo: &Repo, run: &Run) -> bool {
        let mut gh = Command::new(&self.gh);
        gh.args(["pr", "view", &run.branch(), "--json", "state", "--jq", ".state"]).current_dir(repo.root());
        let output = gh.stderr(Stdio::inherit()).output().ok().filter(|output| output.status.success());
        if output.is_none() {
            out::warn("gh cannot tell whether the pull request is still open");
        }
        output.is_some_and(|output| matches!(output.stdout.trim_ascii(), b"MERGED" | b"CLOSED"))
    }
}

fn title(run: &Run) -> String {
    let planned = || plan::parse(&run.copy.source, &Layout::default()).ok().map(|plan| plan.title);
    let title = run.opening.goal.as_ref().map(|goal| goal.text.clone()).or_else(planned);
    let title = title.map(|title| one_line(&title)).filter(|title| !title.is_empty());
    title.unwrap_or_else(|| run.name().into()).chars().take(TITLE_CHARS).collect()
}

fn shortened(mut body: String) -> String {
    if body.len() > BODY_BYTES {
        body.truncate(body[..body.floor_char_boundary(BODY_BYTES)].rfind('\n').unwrap_or(0));
        body += "\n\nThe report is cut short here; `git sdd report` prints all of it.\n";
    }
    body
}
