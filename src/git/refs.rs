//! Reading and moving refs.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use git2::ErrorCode;

use super::command::Git;
use super::ref_file::{RefLock, clear_stale_lock};
use super::{Repo, SLOT_PREFIX, Sha};

impl Repo {
    pub fn find_ref(&self, name: &str) -> Result<Option<Sha>> {
        self.with(|repo| match repo.refname_to_id(name) {
            Err(error) if matches!(error.code(), ErrorCode::NotFound | ErrorCode::InvalidSpec) => Ok(None),
            found => Ok(Some(Sha(found.with_context(|| format!("cannot read {name}"))?))),
        })
    }

    pub fn find_branch(&self, branch: &str) -> Result<Option<Sha>> {
        self.find_ref(&format!("refs/heads/{branch}"))
    }

    /// The refs that match any of these patterns: a folder, or a glob in which only `**` crosses slashes.
    pub fn refs(&self, patterns: &[impl AsRef<OsStr>]) -> Result<Vec<(String, Sha)>> {
        let git = patterns.iter().fold(self.git(&["for-each-ref", "--format=%(objectname) %(refname)"]), Git::arg);
        let listed = git.text()?;
        listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(sha, name)| Ok((name.into(), sha.parse()?)))
            .collect()
    }

    /// The refs under these folders whose commits `tip` holds. One walk answers for all, and stops below the oldest.
    pub fn refs_in(&self, tip: Sha, folders: &[String]) -> Result<Vec<String>> {
        let refs = self.refs(folders)?;
        let range: String = refs.iter().map(|(_, sha)| format!("{sha}\n")).chain([format!("^{tip}\n")]).collect();
        let beyond = self.git(&["rev-list", "--stdin"]).input(range).text()?;
        let beyond: HashSet<Sha> = beyond.lines().map(str::parse).collect::<Result<_>>()?;
        Ok(refs.into_iter().filter(|(_, sha)| !beyond.contains(sha)).map(|(name, _)| name).collect())
    }

    /// The branch that this checkout is on.
    pub fn current_branch(&self) -> Result<Option<String>> {
        self.with(branch_of)
    }

    /// Moves one of our refs, but only from `expected`, which is `None` to create it. Returns whether it moved.
    pub fn swap_ref(&self, name: &str, expected: Option<Sha>, new: Sha) -> Result<bool> {
        let Err(error) = self.write_ref(name, Some(expected), new) else { return Ok(true) };
        // A write can fail after it has moved the ref, and that move must not pass for someone else's.
        let found = self.find_ref(name)?;
        if found == expected { Err(error) } else { Ok(found == Some(new)) }
    }

    /// Points one of our refs at `sha`, wherever it was.
    pub fn set_ref(&self, name: &str, sha: Sha) -> Result<()> {
        self.write_ref(name, None, sha)
    }

    /// Whether all refs share one lock. If we held it when killed, nobody could tell it from a live one, so a git
    /// process writes them, which finishes without us.
    pub(super) fn has_reftable(&self) -> bool {
        self.common_dir.join("reftable").is_dir()
    }

    fn write_ref(&self, name: &str, expected: Option<Option<Sha>>, new: Sha) -> Result<()> {
        let write = || {
            ensure!(git2::Reference::is_valid_name(name), "git does not allow that name");
            self.read_commit(new)?;
            let path = self.common_dir.join(name);
            // Only git can tell whether a new branch is in the way of one of the user's, as `sdd/x` would be of `sdd`,
            // and whether a folder in a ref's place is just left over.
            let needs_git = (expected == Some(None) && name.starts_with("refs/heads/")) || path.is_dir();
            if needs_git && !self.has_reftable() {
                // This waits out a lock that a killed runner left. Git says what else is wrong.
                RefLock::take(&path).ok();
            }
            if needs_git || self.has_reftable() {
                let settings = ["-c", "reftable.lockTimeout=5000", "-c", "core.logAllRefUpdates=false"];
                let git = self.git(&[&settings[..], &["update-ref", name]].concat()).sha(new);
                let old = expected.map(|old| old.map(|old| old.to_string()).unwrap_or_default());
                return old.into_iter().fold(git, Git::arg).run();
            }
            let lock = RefLock::take(&path)?;
            if let Some(expected) = expected {
                ensure!(self.find_ref(name)? == expected, "it has moved");
            }
            Ok(lock.write(new)?)
        };
        write().with_context(|| format!("cannot write {name}"))
    }

    /// Deleting takes the lock on `packed-refs`, which is everybody's, so a git process does it.
    pub fn delete_refs(&self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        names.iter().for_each(|name| clear_stale_lock(&self.common_dir.join(name)));
        let commands: String = names.iter().map(|name| format!("delete {name}\0\0")).collect();
        self.git(&["update-ref", "-z", "--stdin"]).input(commands).run()
    }

    /// Whether a branch or one of our refs keeps this commit alive.
    pub fn is_kept(&self, commit: Sha) -> Result<bool> {
        let git = self.git(&["rev-list", "--max-count=1"]).sha(commit);
        Ok(git.arg("--not").arg("--branches").arg("--glob=refs/sdd").bytes()?.is_empty())
    }

    /// Whether `packed-refs` has this ref at this value, so that its loose file is only a copy.
    pub fn is_packed(&self, name: &str, sha: Sha) -> bool {
        let packed = fs::read(self.common_dir.join("packed-refs")).unwrap_or_default();
        let wanted = format!("{sha} {name}");
        packed.split(|&byte| byte == b'\n').any(|line| line == wanted.as_bytes())
    }

    /// The checkout of the user's that is on `branch`, or is rebasing it.
    pub fn checked_out_at(&self, branch: &str) -> Result<Option<PathBuf>> {
        let linked = fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
        let linked = linked.filter(|entry| !entry.file_name().to_string_lossy().starts_with(SLOT_PREFIX));
        for git_dir in linked.map(|entry| entry.path()).chain([self.common_dir.clone()]) {
            let rebases = |state| {
                let name = fs::read_to_string(git_dir.join(state).join("head-name")).unwrap_or_default();
                name.trim_end().strip_prefix("refs/heads/") == Some(branch)
            };
            let look = |repo: &git2::Repository| {
                let on_it =
                    branch_of(repo)?.as_deref() == Some(branch) || rebases("rebase-merge") || rebases("rebase-apply");
                Ok(repo.workdir().filter(|_| on_it).map(PathBuf::from))
            };
            let found = if git_dir == self.git_dir {
                self.with(look)?
            } else {
                // As for git, one whose folder is gone counts until it is pruned: its disk may only be unplugged.
                git2::Repository::open(&git_dir).map_or(Ok(None), |repo| look(&repo))?
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

fn branch_of(repo: &git2::Repository) -> Result<Option<String>> {
    let head = repo.find_reference("HEAD")?;
    Ok(head.symbolic_target()?.and_then(|target| target.strip_prefix("refs/heads/")).map(String::from))
}
