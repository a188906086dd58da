//! Reading and moving refs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use git2::{ErrorClass, ErrorCode};

use super::{Repo, SLOT_PREFIX, Sha};

/// A ref's lock is held for milliseconds. One on a ref of ours that is this old was left by a killed process.
const STALE: Duration = Duration::from_secs(2);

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

    /// The refs whose names match `glob`, in which `*` crosses slashes.
    pub fn refs(&self, glob: &str) -> Result<Vec<(String, Sha)>> {
        self.with(|repo| {
            let mut found = Vec::new();
            for reference in repo.references_glob(glob)? {
                let reference = reference?;
                found.extend(reference.target().map(|oid| (super::command::lossy(reference.name_bytes()), Sha(oid))));
            }
            Ok(found)
        })
    }

    /// The refs under these folders whose commits `tip` holds. One walk of history answers for all of them.
    pub fn refs_in(&self, tip: Sha, folders: &[String]) -> Result<Vec<String>> {
        let git = self.git(&["for-each-ref", "--format=%(refname)", "--merged"]).sha(tip);
        Ok(folders.iter().fold(git, |git, folder| git.arg(folder)).text()?.lines().map(String::from).collect())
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

    /// Detaches the HEAD of the worktree with this git directory.
    pub(super) fn set_head_of(&self, git_dir: &Path, sha: Sha) -> Result<()> {
        let mark = self.mark.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Repo { mark: mark.into(), ..Repo::open(git_dir)? }.set_ref("HEAD", sha)
    }

    fn write_ref(&self, name: &str, expected: Option<Option<Sha>>, new: Sha) -> Result<()> {
        // All refs of a reftable share one lock. If we held it when killed, nobody could tell it from a live one;
        // a git process of its own finishes without us.
        if self.common_dir.join("reftable").is_dir() {
            let git = self.git(&["-c", "reftable.lockTimeout=5000", "update-ref", "--no-deref", name]).sha(new);
            return expected
                .into_iter()
                .fold(git, |git, old| git.arg(old.map(|old| old.to_string()).unwrap_or_default()))
                .run();
        }
        let write = |repo: &git2::Repository| match expected {
            Some(Some(old)) => repo.reference_matching(name, new.0, true, old.0, "").map(drop),
            _ => repo.reference(name, new.0, expected.is_none(), "").map(drop),
        };
        let (began, mut mishaps) = (Instant::now(), 0..3);
        loop {
            match self.with(|repo| Ok(write(repo)))? {
                Err(error) if error.code() == ErrorCode::Locked && began.elapsed() < STALE * 3 => {
                    self.clear_stale_lock(name);
                    std::thread::sleep(Duration::from_millis(5));
                }
                // The user's `git gc` removes empty folders, such as one just made for this ref.
                // Git itself then tries again, and libgit2 does not.
                Err(error) if error.class() == ErrorClass::Os && mishaps.next().is_some() => {}
                written => return written.with_context(|| format!("cannot write {name}")),
            }
        }
    }

    fn clear_stale_lock(&self, name: &str) {
        let lock = if name == "HEAD" { &self.git_dir } else { &self.common_dir }.join(format!("{name}.lock"));
        // After a power cut the clock may come up behind the lock's time.
        let age = |at: SystemTime| at.elapsed().unwrap_or_else(|ahead| ahead.duration());
        if fs::metadata(&lock).and_then(|lock| lock.modified()).is_ok_and(|at| age(at) > STALE) {
            fs::remove_file(&lock).ok();
        }
    }

    /// Deleting takes the lock on `packed-refs`, which is everybody's, so a git process does it.
    pub fn delete_refs(&self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        names.iter().for_each(|name| self.clear_stale_lock(name));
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
