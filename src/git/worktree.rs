//! A linked worktree of the runner's own, always on a detached HEAD.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::command::{Git, fields, lossy};
use super::ref_file::RefLock;
use super::{Change, Entry, Repo, Sha, insist};

/// Git names a worktree's own git directory after its folder, and the hooks are switched on by that name.
pub const SLOT_PREFIX: &str = "git-sdd-slot-";
/// In that directory: the path of the checkout that the worktree serves. Written last, so it also says "complete".
const HOME: &str = "sdd-home";

pub struct Worktree {
    pub(super) repo: Arc<Repo>,
    pub path: PathBuf,
    pub git_dir: PathBuf,
}

/// What `git status` says.
pub struct Survey {
    /// `None` on a branch with no commit.
    pub head: Option<Sha>,
    /// Changed, staged or untracked.
    pub files: Vec<Vec<u8>>,
    /// Untracked folders that git does not look into: repositories, or with `shallow`, any.
    pub folders: Vec<String>,
}

impl Worktree {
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
        (back.canonicalize().ok()? == git_dir).then(|| Worktree { repo: repo.clone(), path, git_dir })
    }

    /// Registers an empty worktree. Two at once can trip over each other's half-made files, so callers take turns.
    pub fn add(repo: &Arc<Repo>, path: &Path, commit: Sha) -> Result<Worktree> {
        let git_dir = Worktree::git_dir_of(repo, &path.file_name().unwrap_or_default().to_string_lossy());
        repo.git(&["worktree", "add", "--quiet", "--no-checkout", "--detach"]).arg(path).sha(commit).run()?;
        let worktree = Worktree { repo: repo.clone(), path: path.canonicalize()?, git_dir };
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

    pub fn survey(&self, shallow: bool) -> Result<Survey> {
        let untracked = if shallow { "--untracked-files=normal" } else { "--untracked-files=all" };
        let args = [
            "status",
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "-z",
            "--no-renames",
            "--ignore-submodules=dirty",
            untracked,
        ];
        let mut survey = Survey { head: None, files: Vec::new(), folders: Vec::new() };
        // Whatever comes next writes the index anyway.
        for entry in fields(&self.git(&args).env("GIT_OPTIONAL_LOCKS", "0").bytes()?) {
            let after = |columns: usize| entry.splitn(columns + 1, |&byte| byte == b' ').last().unwrap_or_default();
            match entry[0] {
                b'#' if entry.starts_with(b"# branch.oid ") => survey.head = lossy(after(2)).parse().ok(),
                b'?' if entry.ends_with(b"/") => survey.folders.push(lossy(after(1))),
                b'?' => survey.files.push(after(1).into()),
                b'1' => survey.files.push(after(8).into()),
                b'u' => survey.files.push(after(10).into()),
                _ => {}
            }
        }
        Ok(survey)
    }

    /// The outermost untracked folders that git does not ignore, the empty ones too.
    pub fn untracked_folders(&self) -> Result<Vec<String>> {
        let listed = self.git(&["ls-files", "-z", "--others", "--directory", "--exclude-standard"]).bytes()?;
        Ok(fields(&listed).filter(|path| path.ends_with(b"/")).map(lossy).collect())
    }

    /// Stages these paths as they are on disk, and returns the index's tree.
    pub fn snapshot(&self, paths: &[Vec<u8>]) -> Result<Sha> {
        let args = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
        insist(&self.path, || self.git(&args).input(paths.join(&0)).run())?;
        self.git(&["write-tree"]).text()?.parse()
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

    /// Whether [`Worktree::update`] does what a checkout would, and sooner.
    pub fn can_update(changes: &[Change]) -> bool {
        // Git compares each of its files with each path that it is given.
        const FEW: usize = 40;
        // Where the file system ignores case, a change of case alone is one file under two names.
        let paths: BTreeSet<_> = changes.iter().map(|change| change.path().to_lowercase()).collect();
        let swaps = |path: &String| path.match_indices('/').any(|(slash, _)| paths.contains(&path[..slash]));
        // `git restore` would write the other files by the old attributes.
        let is_special =
            |change: &Change| change.path().ends_with(".gitattributes") || change.new.is_some_and(Entry::is_submodule);
        changes.len() <= FEW
            && paths.len() == changes.len()
            && !paths.iter().any(swaps)
            && !changes.iter().any(is_special)
    }

    /// Takes a clean worktree to `commit`, from which it differs by these changes, and looks at no other file.
    pub fn update(&self, commit: Sha, changes: &[Change]) -> Result<()> {
        if !changes.is_empty() {
            let paths = changes.iter().map(Change::bytes).collect::<Vec<_>>().join(&0);
            let args = ["restore", "--staged", "--worktree", "--no-recurse-submodules", "--pathspec-from-file=-"];
            self.git(&args).arg("--pathspec-file-nul").arg("--source").sha(commit).input(paths).run()?;
        }
        self.set_head(commit)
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
        let literal = |path: &String| {
            path.chars().fold("/".to_owned(), |text, c| {
                text + if "*?[\\ ".contains(c) { "\\" } else { "" } + c.encode_utf8(&mut [0; 4])
            })
        };
        let git = || keep.iter().fold(self.git(&["clean", "-ffdq"]), |git, path| git.arg("-e").arg(literal(path)));
        insist(&self.path, || git().run())
    }

    /// The command that commits the index, with the message on stdin, through the hooks.
    pub fn commit_command() -> [OsString; 5] {
        ["git", "commit", "--quiet", "--file", "-"].map(OsString::from)
    }
}
