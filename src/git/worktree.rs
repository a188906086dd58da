//! A linked worktree of the runner's own, always on a detached HEAD.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::command::Git;
use super::ref_file::RefLock;
use super::tracker::Tracking;
use super::{Repo, Sha, insist};

/// Git names a worktree's own git directory after its folder, and the hooks are switched on by that name.
pub const SLOT_PREFIX: &str = "git-sdd-slot-";
/// In that directory: the path of the checkout that the worktree serves. Written last, so it also says "complete".
const HOME: &str = "sdd-home";

pub struct Worktree {
    pub(super) repo: Arc<Repo>,
    pub path: PathBuf,
    pub git_dir: PathBuf,
    pub(super) tracking: RefCell<Tracking>,
}

impl Worktree {
    pub(super) fn new(repo: &Arc<Repo>, path: PathBuf, git_dir: PathBuf) -> Worktree {
        Worktree { repo: repo.clone(), path, git_dir, tracking: RefCell::default() }
    }

    pub(super) fn at(&self, path: &[u8]) -> PathBuf {
        self.path.join(OsStr::from_bytes(path))
    }

    pub fn git_dir_of(repo: &Repo, name: &str) -> PathBuf {
        repo.common_dir.join("worktrees").join(name)
    }

    pub(super) fn home_of(git_dir: &Path) -> Option<PathBuf> {
        fs::read(git_dir.join(HOME)).ok().filter(|home| !home.is_empty()).map(|home| OsStr::from_bytes(&home).into())
    }

    pub fn is_complete(repo: &Repo, name: &str) -> bool {
        Worktree::home_of(&Worktree::git_dir_of(repo, name)).is_some()
    }

    /// The HEAD of the worktree of this name, which git still knows when the folder is gone.
    pub fn last_head(repo: &Repo, name: &str) -> Option<Sha> {
        repo.git(&["rev-parse", "--verify", &format!("worktrees/{name}/HEAD^{{commit}}")]).text().ok()?.parse().ok()
    }

    /// The worktree of this name, if it is complete and belongs to this repository and not to a copy of it.
    pub fn find(repo: &Arc<Repo>, name: &str) -> Option<Worktree> {
        let git_dir = Worktree::git_dir_of(repo, name);
        Worktree::home_of(&git_dir)?;
        let read = |file: &Path| fs::read(file).ok().map(|text| text.trim_ascii_end().to_vec());
        let link = git_dir.join(OsStr::from_bytes(&read(&git_dir.join("gitdir"))?));
        let path = link.parent()?.canonicalize().ok()?;
        let back = path.join(OsStr::from_bytes(read(&link)?.strip_prefix(b"gitdir: ")?));
        (back.canonicalize().ok()? == git_dir).then(|| Worktree::new(repo, path, git_dir))
    }

    /// Registers an empty worktree. Two at once can trip over each other's half-made files, so callers take turns.
    pub fn add(repo: &Arc<Repo>, path: &Path, commit: Sha) -> Result<Worktree> {
        let git_dir = Worktree::git_dir_of(repo, &path.file_name().unwrap_or_default().to_string_lossy());
        repo.git(&["worktree", "add", "--quiet", "--no-checkout", "--detach"]).arg(path).sha(commit).run()?;
        let worktree = Worktree::new(repo, path.canonicalize()?, git_dir);
        worktree.drop_own_settings().map(|()| worktree)
    }

    /// Git copies the sparse patterns and `config.worktree` of the user's checkout into a new worktree. But a task and
    /// its tests may need any file, and a `core.hooksPath` there would go over ours.
    pub fn drop_own_settings(&self) -> Result<()> {
        fs::remove_file(self.git_dir.join("info/sparse-checkout")).ok();
        let file = self.git_dir.join("config.worktree");
        if file.exists() {
            let mut config = git2::Config::open(&file)?;
            for key in ["core.hooksPath", "core.sparseCheckout", "index.sparse"] {
                match config.remove_multivar(key, ".*") {
                    Err(error) if error.code() == git2::ErrorCode::NotFound => {}
                    removed => removed.with_context(|| format!("cannot write {}", file.display()))?,
                }
            }
        }
        Ok(())
    }

    /// Marks the worktree as complete, and as serving this repository's checkout.
    pub fn settle(&self) -> Result<()> {
        Ok(fs::write(self.git_dir.join(HOME), self.repo.root.as_os_str().as_bytes())?)
    }

    /// Removes the folder and git's record of it. Without the mark, what a kill leaves counts as half made.
    pub fn remove(self) -> Result<()> {
        fs::remove_file(self.git_dir.join(HOME)).ok();
        for folder in [&self.path, &self.git_dir] {
            insist(folder, || fs::remove_dir_all(folder))
                .with_context(|| format!("cannot remove {}", folder.display()))?;
        }
        Ok(())
    }

    pub(super) fn git(&self, args: &[&str]) -> Git {
        // If the link to its git directory were gone, git must not fall back on a repository further up.
        self.repo.git_in(&self.path, args).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.path)
    }

    /// Clears what a git process that was killed or left half way would keep us from doing. Nothing may be running here.
    pub fn unjam(&self) {
        let entries =
            fs::read_dir(&self.git_dir).into_iter().chain(fs::read_dir(self.git_dir.join("reftable"))).flatten();
        for path in entries.flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|extension| extension == "lock") {
                fs::remove_file(&path).ok();
            } else if ["rebase-merge", "rebase-apply", "sequencer"].iter().any(|state| path.ends_with(state)) {
                fs::remove_dir_all(&path).ok();
            } else if ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"].iter().any(|state| path.ends_with(state)) {
                fs::remove_file(&path).ok();
            }
        }
    }

    /// Makes HEAD, the index and the tracked files those of `commit`.
    pub fn check_out(&self, commit: Sha) -> Result<()> {
        let args = ["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules"];
        insist(&self.path, || self.git(&args).sha(commit).arg("--").run())
    }

    /// Moves HEAD alone, and off any branch.
    pub fn set_head(&self, commit: Sha) -> Result<()> {
        if self.repo.has_reftable() {
            return self.git(&["update-ref", "--no-deref", "HEAD"]).sha(commit).run();
        }
        let head = self.git_dir.join("HEAD");
        RefLock::take(&head)
            .and_then(|lock| lock.write(commit))
            .with_context(|| format!("cannot write {}", head.display()))
    }

    /// Makes the index and the tracked files those of `tree`, and leaves HEAD.
    pub fn stage(&self, tree: Sha) -> Result<()> {
        self.git(&["read-tree", "--reset", "-u", "--no-recurse-submodules"]).sha(tree).run()
    }

    /// Takes the index and the files from one tree to another. It fails rather than overwrite a change made since.
    pub fn switch(&self, from: Sha, to: Sha) -> Result<()> {
        self.git(&["update-index", "-q", "--refresh"]).answer()?;
        self.git(&["read-tree", "-m", "-u", "--no-recurse-submodules"]).sha(from).sha(to).run()
    }

    pub fn is_rebasing(&self) -> bool {
        ["rebase-merge", "rebase-apply"].iter().any(|state| self.git_dir.join(state).exists())
    }

    pub fn unstage(&self) -> Result<()> {
        self.git(&["reset", "--quiet"]).run()
    }

    /// Removes the untracked files that git does not ignore, but for those in `keep`.
    pub fn clean(&self, keep: &[String]) -> Result<()> {
        self.clean_at(keep, &[])
    }

    /// The same at and under these paths, or with none, everywhere.
    pub(super) fn clean_at(&self, keep: &[String], paths: &[Vec<u8>]) -> Result<()> {
        let literal = |path: &String| {
            path.chars().fold("/".to_owned(), |text, c| {
                text + if "*?[\\ ".contains(c) { "\\" } else { "" } + c.encode_utf8(&mut [0; 4])
            })
        };
        let git = || keep.iter().fold(self.git(&["clean", "-ffdq"]), |git, path| git.arg("-e").arg(literal(path)));
        insist(&self.path, || git().paths(paths).run())
    }

    /// The command that commits the index, with the message on stdin, through the hooks.
    pub fn commit_command() -> [OsString; 5] {
        ["git", "commit", "--quiet", "--file", "-"].map(OsString::from)
    }
}
