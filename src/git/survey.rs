//! Finding what has changed in a worktree, and making a tree of it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::checkout::ignored;
use super::command::{fields, lossy};
use super::index::Part;
use super::tracker::{Suspects, folders_above};
use super::{Sha, Worktree, insist};

/// What `git status` says.
#[derive(Default)]
pub struct Survey {
    /// `None` on a branch with no commit.
    pub head: Option<Sha>,
    /// Changed, staged or untracked.
    pub files: Vec<Vec<u8>>,
    /// Untracked folders that git does not look into: repositories, or with `shallow`, any.
    pub folders: Vec<String>,
    /// Those of the files that the index already has as they are to be. One that it has dropped may still be on disk.
    staged: BTreeSet<Vec<u8>>,
    /// The part of the index that was enough to look at.
    pub(super) part: Option<Part>,
}

impl Survey {
    fn add(&mut self, path: &[u8]) {
        self.staged.remove(path);
        if path.ends_with(b"/") { self.folders.push(lossy(path)) } else { self.files.push(path.into()) }
    }

    /// Its files, and then its folders.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|path| lossy(path)).chain(self.folders.iter().cloned())
    }
}

impl Worktree {
    /// Looks at the suspects alone if it can. Else it clears the index's marks, but for those that stay, and looks at all.
    pub fn survey_after_job(&self, stays: impl Fn(&str) -> bool) -> Result<Survey> {
        self.survey_suspects().map_or_else(|| self.unhide(stays).and_then(|()| self.survey(false)), Ok)
    }

    /// Needs a tracked worktree on a detached HEAD, with nothing staged. Returns HEAD too.
    fn suspects_and_part(&self) -> Option<(Sha, Suspects, Part)> {
        let head: Sha = fs::read_to_string(self.git_dir.join("HEAD")).ok()?.trim_end().parse().ok()?;
        let tree = self.repo.read_commit(head).ok()?.tree;
        let suspects = self.suspects(tree)?;
        let part = Part::of(self, tree, suspects.paths.iter().map(Vec::as_slice))?;
        let has_submodule = part.lines().any(|line| line.entry().is_submodule());
        (!has_submodule).then_some((head, suspects, part))
    }

    /// `git status` would read each folder that has a suspect in it, and every tree of HEAD.
    fn survey_suspects(&self) -> Option<Survey> {
        let (head, suspects, part) = self.suspects_and_part()?;
        let mut untracked: Vec<_> = suspects.files.keys().filter(|path| !part.holds(path)).cloned().collect();
        let ignored = ignored(|args| self.git(args).arg("--no-index"), &untracked).ok()?;
        untracked.retain(|path| !ignored.contains(path));
        let list = || Part::given_to(Some(&part), self.git(&["ls-files", "-z", "--modified"])).bytes().ok();
        let modified = if part.is_untouched(&suspects.files) { Vec::new() } else { list()? };
        let files = fields(&modified).map(Vec::from).chain(untracked).collect();
        Some(Survey { head: Some(head), files, part: Some(part), ..Survey::default() })
    }

    /// Does what [`Worktree::clean`] would, if the suspects show that no tracked file was touched. Returns HEAD then.
    pub fn clean_suspects(&self, keep: &[String]) -> Option<Sha> {
        let (head, Suspects { mut paths, files }, part) = self.suspects_and_part()?;
        paths.retain(|path| !part.holds(path));
        // A checkout also undoes what git does not count as a change, such as a mode that it is told to ignore.
        (part.is_untouched(&files) && (paths.is_empty() || self.clean_at(keep, &paths).is_ok())).then_some(head)
    }

    fn holds_repository(&self, path: &[u8]) -> bool {
        let folder = self.at(path);
        folder.join(".git").exists() && !folder.is_symlink()
    }

    pub(super) fn is_beyond_symlink(&self, path: &[u8]) -> bool {
        folders_above(path).any(|folder| self.at(folder).is_symlink())
    }

    /// Looks at every file.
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
        let mut survey = Survey::default();
        // Whatever comes next writes the index anyway.
        for entry in fields(&self.git(&args).env("GIT_OPTIONAL_LOCKS", "0").bytes()?) {
            let after = |columns: usize| entry.splitn(columns + 1, |&byte| byte == b' ').last().unwrap_or_default();
            match entry[0] {
                b'#' if entry.starts_with(b"# branch.oid ") => survey.head = lossy(after(2)).parse().ok(),
                b'?' => survey.add(after(1)),
                b'1' => {
                    survey.add(after(8));
                    // Git does not list a repository that has taken the place of a tracked file.
                    let is_file = [&b"100"[..], b"120"].iter().any(|mode| after(4).starts_with(mode));
                    if is_file && self.holds_repository(after(8)) {
                        survey.add(&[after(8), b"/"].concat());
                    }
                    survey.staged.extend((entry[3] == b'.').then(|| after(8).into()));
                }
                b'u' => survey.add(after(10)),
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

    /// Stages the survey's files as they are on disk, and returns the index's tree. With no files it does nothing.
    pub fn snapshot(&self, Survey { mut files, staged, part, .. }: Survey) -> Result<Option<Sha>> {
        if files.is_empty() {
            return Ok(None);
        }
        files.retain(|path| !staged.contains(path));
        // A file has to leave the index before what is in the folder that has taken its place.
        files.sort();
        // Git refuses to look for a file through a symlink that has taken its folder's place, and it goes by the
        // attributes in the index for as long as they are there.
        let is_dropped = |path: PathBuf| path.ends_with(".gitattributes") && path.symlink_metadata().is_err();
        let gone: Vec<_> =
            files.extract_if(.., |path| self.is_beyond_symlink(path) || is_dropped(self.at(path))).collect();
        let stage = |part: Option<&Part>| {
            let steps = [(&["--force-remove"][..], &gone), (&["--add", "--remove", "--replace"], &files)];
            steps.into_iter().filter(|(_, paths)| !paths.is_empty()).try_for_each(|(options, paths)| {
                let git = self.git(&[&["update-index"], options, &["-z", "--stdin"]].concat());
                Part::given_to(part, git).input(paths.join(&0)).run()
            })
        };
        let quick = part.and_then(|part| stage(Some(&part)).and_then(|()| part.put_back(&self.repo, None)).ok());
        if let Some(tree) = quick {
            return Ok(Some(tree));
        }
        insist(&self.path, || stage(None))?;
        self.git(&["write-tree"]).text()?.parse().map(Some)
    }
}
