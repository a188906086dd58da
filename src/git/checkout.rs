//! Questions about the user's checkout. None of them changes it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::{Git, fields, lossy};
use super::{Repo, Sha};
use crate::error::bad_input;
use crate::plan::Layout;

/// `git merge-tree --write-tree` and `core.fsync` are older, but this is the oldest that we test.
const OLDEST_GIT: (u32, u32) = (2, 39);

/// Those of these untracked paths that git ignores. `git` makes the command from its arguments.
pub(super) fn ignored(git: impl Fn(&[&str]) -> Git, paths: &[Vec<u8>]) -> Result<BTreeSet<Vec<u8>>> {
    if paths.is_empty() {
        return Ok(BTreeSet::new());
    }
    // A colon in front would be magic.
    let input: Vec<_> = paths.iter().flat_map(|path| [b"./", &path[..], b"\0"].concat()).collect();
    let (_, listed) = git(&["--no-literal-pathspecs", "check-ignore", "-z", "--stdin"]).input(input).answer()?;
    Ok(fields(&listed).filter_map(|path| path.strip_prefix(b"./")).map(Vec::from).collect())
}

impl Repo {
    pub fn head(&self) -> Result<Sha> {
        self.find_ref("HEAD")?.ok_or_else(|| {
            bad_input("the repository has no commits; make one first: git commit --allow-empty -m Start")
        })
    }

    /// Returns git's version, or fails if it is too old.
    pub fn check_version(&self) -> Result<String> {
        let said = self.git(&["version"]).text()?;
        let version = said.trim_start_matches("git version ");
        let mut numbers = version.split('.').map_while(|number| number.parse().ok());
        let (major, minor) = OLDEST_GIT;
        if numbers.next().zip(numbers.next()).is_some_and(|found| found < OLDEST_GIT) {
            return Err(bad_input(format!("git {version} is too old; install {major}.{minor} or later")));
        }
        Ok(version.into())
    }

    pub fn layout(&self) -> Result<Layout> {
        let tracked = fields(&self.git(&["ls-files", "-z"]).bytes()?).map(lossy).collect();
        Ok(Layout { root: self.root.to_str().map(String::from), tracked })
    }

    /// The paths with uncommitted changes. An untracked folder is one entry.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let status = self.git(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]).bytes()?;
        Ok(fields(&status).map(|entry| lossy(&entry[3..])).collect())
    }

    pub fn ignores(&self, path: &str) -> Result<bool> {
        Ok(!ignored(|args| self.git(args), &[path.into()])?.is_empty())
    }

    /// The ignored files that match the patterns in `list`.
    pub fn ignored_files_in(&self, list: &Path) -> Result<Vec<PathBuf>> {
        let matching = self.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"]).arg(list).bytes()?;
        let ignored = ignored(|args| self.git(args), &fields(&matching).map(Vec::from).collect::<Vec<_>>())?;
        Ok(ignored.iter().map(|path| OsStr::from_bytes(path).into()).collect())
    }

    /// Stores `text` as git would store a file at `path`, line endings and filters included.
    pub fn write_as_file(&self, path: &str, text: &str) -> Result<Sha> {
        self.git(&["hash-object", "-w", "--stdin", "--path", path]).input(text).text()?.parse()
    }

    /// The folder whose hooks run on the user's own commits.
    pub fn users_hooks(&self) -> Result<PathBuf> {
        let path = self.users_git(&self.root, &["rev-parse", "--git-path", "hooks"]).bytes()?;
        Ok(self.root.join(OsStr::from_bytes(path.trim_ascii_end())))
    }

    /// The paths that a commit here would change since `base`. Honours the index that git names for a hook.
    pub fn staged_since(&self, base: Sha) -> Result<Vec<String>> {
        let git =
            self.git(&["diff-index", "--cached", "--name-only", "--no-renames", "--ignore-submodules=none", "-z"]);
        let index = std::env::var_os("GIT_INDEX_FILE");
        let git = index.into_iter().fold(git, |git, index| git.env("GIT_INDEX_FILE", index));
        Ok(fields(&git.sha(base).arg("--").bytes()?).map(lossy).collect())
    }
}
