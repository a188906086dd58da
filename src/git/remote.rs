//! Talking to another repository. Objects go by their ids, so no ref here moves before a caller has looked at them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::command::Git;
use super::{Repo, Sha};
use crate::error::bad_input;

/// Keeps `git fetch` from doing anything else.
pub(super) const ONLY_OBJECTS: [&str; 5] =
    ["--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance"];

/// A ref's move from the value that it is known to have. `None` is no ref.
#[derive(Clone, Debug)]
pub struct RefMove {
    pub name: String,
    pub from: Option<Sha>,
    pub to: Option<Sha>,
}

/// Whether git takes this for a branch, which an option is not.
pub fn is_branch_name(name: &str) -> bool {
    git2::Branch::name_is_valid(name).unwrap_or(false)
}

impl Repo {
    /// It may ask for a password, and a push runs the user's `pre-push` hook, by which Git LFS uploads.
    fn network(&self, args: &[&str]) -> Git {
        self.users_git(&self.root, args)
    }

    /// The current branch's remote, or else `origin`, or else the only one.
    pub fn default_remote(&self) -> Result<String> {
        let listed = self.git(&["remote"]).text()?;
        let remotes: Vec<_> = listed.lines().collect();
        let key = self.current_branch()?.map(|branch| format!("branch.{branch}.remote"));
        let tracked = key.map(|key| self.local_config(&key)).transpose()?.flatten();
        let known = [tracked.as_deref(), Some("origin")].into_iter().flatten().find(|name| remotes.contains(name));
        match (known, remotes.as_slice()) {
            (Some(remote), _) | (None, &[remote]) => Ok(remote.into()),
            (None, []) => Err(bad_input("this repository has no remote; give a URL, or add one with `git remote add`")),
            (None, _) => Err(bad_input(format!("name a remote: {}", remotes.join(", ")))),
        }
    }

    /// What to read in order to see what a push to `remote` would meet: itself, unless it has a push URL of its own.
    pub fn push_target(&self, remote: &str) -> String {
        let url = |args: &[&str]| self.git(args).arg(remote).text().ok();
        let pushes_to = url(&["remote", "get-url", "--push", "--"]);
        pushes_to.filter(|to| Some(to) != url(&["remote", "get-url", "--"]).as_ref()).unwrap_or(remote.into())
    }

    /// The remote's refs that match any of these globs.
    pub fn remote_refs(&self, remote: &str, globs: &[&str]) -> Result<BTreeMap<String, Sha>> {
        let listed = self.network(&[&["ls-remote", "--refs", "--", remote], globs].concat()).text();
        let parse = |line: &str| {
            let (sha, name) = line.split_once('\t').context("git ls-remote printed no ref")?;
            Ok((name.into(), sha.parse()?))
        };
        listed.with_context(|| format!("cannot read the remote {remote}"))?.lines().map(parse).collect()
    }

    /// Gets all that these objects reach, even in a partial clone, and moves no ref.
    pub fn fetch_objects(&self, remote: &str, tips: impl IntoIterator<Item = Sha>) -> Result<()> {
        let wanted: String = tips.into_iter().map(|sha| format!("{sha}\n")).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let args = [&["fetch", "--quiet", "--no-filter", "--stdin"], &ONLY_OBJECTS[..], &["--", remote]].concat();
        self.network(&args).input(wanted).run().with_context(|| format!("cannot fetch from {remote}"))
    }

    /// Makes all of the moves on the remote, or none if any ref is not where it is known to be.
    pub fn push_refs(&self, remote: &str, moves: &[RefMove]) -> Result<()> {
        let hex = |sha: Option<Sha>| sha.map(|sha| sha.to_string()).unwrap_or_default();
        let git = self.network(&["push", "--quiet", "--atomic", "--no-follow-tags"]);
        let git = moves.iter().fold(git, |git, it| git.arg(format!("--force-with-lease={}:{}", it.name, hex(it.from))));
        moves.iter().fold(git.arg("--").arg(remote), |git, it| git.arg(format!("{}:{}", hex(it.to), it.name))).run()
    }
}
