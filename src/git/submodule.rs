//! The submodules of a task's worktree. Each is a clone that borrows its objects from the user's own copy, so it needs
//! no network, and nothing done in it moves a ref of theirs.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::{Git, fields, lossy};
use super::remote::ONLY_OBJECTS;
use super::{Repo, Sha, Worktree};

/// Whatever the user allows elsewhere: both ends are on this disk, and commits are asked for by id.
const LOCAL: [&str; 4] = ["-c", "protocol.file.allow=always", "-c", "protocol.version=2"];

pub struct Submodule<'a> {
    top: &'a Worktree,
    /// From the root of the task's worktree, however deeply it is nested.
    path: PathBuf,
    /// The commit that the index around it names.
    pub pinned: Sha,
}

impl Worktree {
    /// Visits the submodules that the index names, and after each those that are then inside it.
    pub fn each_submodule(&self, mut visit: impl FnMut(&Submodule) -> Result<()>) -> Result<()> {
        let mut next = self.submodules_of(self, Path::new(""))?;
        while let Some(submodule) = next.pop() {
            visit(&submodule)?;
            if let Some(inside) = submodule.worktree() {
                next.extend(self.submodules_of(&inside, &submodule.path)?);
            }
        }
        Ok(())
    }

    fn submodules_of(&self, parent: &Worktree, at: &Path) -> Result<Vec<Submodule<'_>>> {
        let listed = parent.git(&["ls-files", "--stage", "-z"]).bytes()?;
        let parse = |entry: &[u8]| {
            let mut parts = entry.strip_prefix(b"160000 ")?.splitn(2, |&byte| byte == b' ');
            let (pinned, path) = (parts.next()?, parts.next()?.strip_prefix(b"0\t")?);
            Some(Submodule { top: self, path: at.join(OsStr::from_bytes(path)), pinned: lossy(pinned).parse().ok()? })
        };
        // Behind a symlink lies something that is not ours to touch.
        let is_inside = |it: &Submodule| it.folder().canonicalize().is_ok_and(|real| real == it.folder());
        Ok(fields(&listed).filter_map(parse).filter(is_inside).collect())
    }
}

impl Submodule<'_> {
    /// With a slash at its end.
    pub fn prefix(&self) -> String {
        format!("{}/", self.path.to_string_lossy())
    }

    pub fn folder(&self) -> PathBuf {
        self.top.path.join(&self.path)
    }

    /// `None` unless its folder holds a repository that belongs to the task's worktree.
    pub fn worktree(&self) -> Option<Worktree> {
        let (top, git_dir) = (self.top, Repo::open(&self.folder()).ok()?.git_dir);
        let is_own = git_dir.starts_with(&top.path) || git_dir.starts_with(&top.git_dir);
        is_own.then(|| Worktree::new(&top.repo, self.folder(), git_dir))
    }

    /// The user's copy, if they have initialised it.
    fn source(&self) -> Option<Repo> {
        Repo::open(&self.top.repo.root.join(&self.path)).ok()
    }

    /// Replaces the folder with a clone of the user's copy that has no files yet, if they have one.
    pub fn create(&self) -> Result<Option<Worktree>> {
        let Some(source) = self.source() else { return Ok(None) };
        fs::remove_dir_all(self.folder())?;
        let no_push = "remote.origin.pushurl=/a task may not push";
        let clone = ["clone", "--quiet", "--shared", "--no-checkout", "--template=", "--origin=origin", "-c", no_push];
        self.top.repo.git(&[&LOCAL[..], &clone].concat()).arg(&source.common_dir).arg(self.folder()).run()?;
        let worktree = self.worktree();
        // A task that is to move the pointer has to fetch from where the user would.
        if let Some((worktree, url)) = worktree.as_ref().zip(source.local_config("remote.origin.url")?) {
            worktree.git(&["config", "remote.origin.url"]).arg(url).run()?;
        }
        Ok(worktree)
    }

    /// Gets the pinned commit if it is not there yet: from the user's copy, and only then from upstream.
    pub fn obtain(&self, worktree: &Worktree) -> Result<()> {
        if Repo::open(&worktree.path)?.has_commit(self.pinned) {
            return Ok(());
        }
        let source = self.source().filter(|source| source.has_commit(self.pinned));
        let from = source.map_or("origin".into(), |source| source.common_dir);
        fetch(|args| worktree.git(args), &from, self.pinned)
    }

    /// A commit in the submodule that only keeps something.
    pub fn commit_aside(&self, tree: Sha, parent: Option<Sha>, message: &str) -> Result<Sha> {
        Repo::open(&self.folder())?.in_the_name_of(&self.top.repo)?.commit_aside(tree, parent.as_slice(), message)
    }

    /// Keeps each of these commits, of its branches and of its stashes that is nowhere else, under the ref that `name`
    /// gives it. That is in the user's copy, where a pointer to it can be followed; without one, in the repository itself.
    pub fn keep(&self, worktree: &Worktree, tips: Vec<Sha>, name: impl Fn(Sha) -> String) -> Result<()> {
        let (inside, source) = (Repo::open(&worktree.path)?, self.source());
        let keeper = source.as_ref().unwrap_or(&self.top.repo);
        let mut tips: Vec<_> = inside.refs(&["refs/heads"])?.into_iter().map(|(_, tip)| tip).chain(tips).collect();
        tips.extend(inside.stashes()?);
        tips.sort();
        tips.dedup();
        let reaches = |repo: &Repo, refs: &str, tip: Sha| -> Result<bool> {
            let beyond = || repo.git(&["rev-list", "--max-count=1"]).sha(tip).arg("--not").arg(refs).bytes();
            Ok(repo.has_commit(tip) && beyond()?.is_empty())
        };
        for tip in tips {
            if !(reaches(keeper, "--all", tip)? || (source.is_none() && reaches(&inside, "--remotes", tip)?)) {
                fetch(|args| keeper.git(args), &worktree.git_dir, tip)?;
                keeper.set_ref(&name(tip), tip)?;
            }
        }
        Ok(())
    }
}

fn fetch(git: impl Fn(&[&str]) -> Git, from: &Path, commit: Sha) -> Result<()> {
    git(&[&LOCAL[..], &["fetch", "--quiet"], &ONLY_OBJECTS, &["--"]].concat()).arg(from).sha(commit).run()
}
