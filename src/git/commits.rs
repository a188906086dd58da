//! Reading, making and merging commits, with no working tree.

use std::path::Path;

use anyhow::{Context, Result};

use super::command::{fields, lossy};
use super::{Change, Repo, Sha};
use crate::error::bad_input;

#[derive(Clone, Debug)]
pub struct Commit {
    pub sha: Sha,
    pub tree: Sha,
    pub parents: Vec<Sha>,
    pub message: String,
    author: Person,
}

#[derive(Clone, Debug)]
struct Person {
    name: String,
    email: String,
    /// As git writes it; `None` is now.
    date: Option<(i64, i32)>,
}

#[derive(Clone)]
pub(super) struct Identity {
    author: Person,
    committer: Person,
    signs: bool,
}

/// The result of a merge. With conflicts, the tree holds their markers.
pub struct Merge {
    pub tree: Sha,
    pub conflicts: Vec<String>,
}

impl Person {
    fn signature(&self) -> Result<git2::Signature<'static>> {
        Ok(match self.date {
            Some((seconds, offset)) => {
                git2::Signature::new(&self.name, &self.email, &git2::Time::new(seconds, offset))?
            }
            None => git2::Signature::now(&self.name, &self.email)?,
        })
    }
}

impl Repo {
    pub fn read_commit(&self, sha: Sha) -> Result<Commit> {
        self.with(|repo| {
            let commit = repo.find_commit(sha.0).with_context(|| format!("cannot read commit {sha}"))?;
            let author = commit.author();
            Ok(Commit {
                sha,
                tree: Sha(commit.tree_id()),
                parents: commit.parent_ids().map(Sha).collect(),
                message: lossy(commit.message_raw_bytes()),
                author: Person {
                    name: lossy(author.name_bytes()),
                    email: lossy(author.email_bytes()),
                    date: Some((author.when().seconds(), author.when().offset_minutes())),
                },
            })
        })
    }

    pub fn has_commit(&self, sha: Sha) -> bool {
        self.read_commit(sha).is_ok()
    }

    /// `tip` and its first parents, newest first, as far as this clone has them.
    pub fn first_parents(&self, tip: Sha) -> impl Iterator<Item = Commit> {
        std::iter::successors(self.read_commit(tip).ok(), |commit| self.read_commit(*commit.parents.first()?).ok())
    }

    /// Whether `commit` is `ancestor` or descends from it.
    pub fn contains(&self, commit: Sha, ancestor: Sha) -> Result<bool> {
        if self.misreads_shallow() {
            return Ok(self.git(&["merge-base", "--is-ancestor"]).sha(ancestor).sha(commit).answer()?.0);
        }
        Ok(commit == ancestor || self.with(|repo| Ok(repo.graph_descendant_of(commit.0, ancestor.0)?))?)
    }

    pub fn merge_base(&self, one: Sha, other: Sha) -> Result<Option<Sha>> {
        if self.misreads_shallow() {
            return Ok(self.git(&["merge-base"]).sha(one).sha(other).text().ok().and_then(|base| base.parse().ok()));
        }
        self.with(|repo| Ok(repo.merge_base(one.0, other.0).ok().map(Sha)))
    }

    /// libgit2 looks for the list of cut-off commits in a linked worktree's own directory, and so walks off their end.
    fn misreads_shallow(&self) -> bool {
        self.git_dir != self.common_dir && self.common_dir.join("shallow").exists()
    }

    /// Whether the user signs their commits, and this one has no signature.
    pub fn lacks_signature(&self, commit: Sha) -> Result<bool> {
        let is_signed = |repo: &git2::Repository| {
            let commit = repo.find_commit(commit.0)?;
            Ok(["gpgsig", "gpgsig-sha256"].iter().any(|header| commit.header_field_bytes(*header).is_ok()))
        };
        Ok(self.identity()?.signs && !self.with(is_signed)?)
    }

    /// Whether each commit of `base..head` is in `tip`, itself or as a copy that makes the same change.
    pub fn has_patches(&self, tip: Sha, base: Sha, head: Sha) -> Result<bool> {
        let listed = self.git(&["cherry"]).sha(tip).sha(head).sha(base).text()?;
        Ok(listed.lines().all(|line| line.starts_with('-')))
    }

    /// Fails, with the remedy, if git does not know who is committing.
    pub fn check_identity(&self) -> Result<()> {
        self.identity().map(drop)
    }

    /// The same repository, committing as the user does in `other`.
    pub(super) fn in_the_name_of(self, other: &Repo) -> Result<Repo> {
        Ok(Repo { identity: other.identity()?.clone().into(), ..self })
    }

    fn identity(&self) -> Result<&Identity> {
        if let Some(identity) = self.identity.get() {
            return Ok(identity);
        }
        let person = |variable| {
            let ident = self.git(&["var", variable]).text().ok()?;
            let (name, rest) = ident.split_once(" <")?;
            Some(Person { name: name.into(), email: rest.split_once('>')?.0.into(), date: None })
        };
        let (author, committer) = person("GIT_AUTHOR_IDENT").zip(person("GIT_COMMITTER_IDENT")).ok_or_else(|| {
            bad_input("git has no identity to commit with; set one with `git config --global user.name NAME` and `git config --global user.email EMAIL`")
        })?;
        let signs = self.git(&["config", "--type=bool", "commit.gpgSign"]).answer()?.1.starts_with(b"true");
        Ok(self.identity.get_or_init(|| Identity { author, committer, signs }))
    }

    /// A commit for the run branch: signed if the user signs theirs.
    pub fn commit(&self, tree: Sha, parents: &[Sha], message: &str) -> Result<Sha> {
        let identity = self.identity()?;
        self.write_commit(tree, parents, message, &identity.author, identity.signs)
    }

    /// The same, in the name and at the date of another commit's author.
    pub fn commit_as(&self, original: &Commit, tree: Sha, parent: Sha, message: &str) -> Result<Sha> {
        self.write_commit(tree, &[parent], message, &original.author, self.identity()?.signs)
    }

    /// A commit that only keeps something, and is never signed.
    pub fn commit_aside(&self, tree: Sha, parents: &[Sha], message: &str) -> Result<Sha> {
        self.write_commit(tree, parents, message, &self.identity()?.author, false)
    }

    fn write_commit(&self, tree: Sha, parents: &[Sha], message: &str, author: &Person, sign: bool) -> Result<Sha> {
        let message = format!("{}\n", message.replace('\0', "").trim_end());
        if sign {
            let git = self.git(&["commit-tree", "-S"]).sha(tree).input(message);
            let git = parents.iter().fold(git, |git, &parent| git.arg("-p").sha(parent));
            let mut git = git.env("GIT_AUTHOR_NAME", &author.name).env("GIT_AUTHOR_EMAIL", &author.email);
            if let Some((seconds, offset)) = author.date {
                git = git.env("GIT_AUTHOR_DATE", format!("@{seconds} {:+05}", offset / 60 * 100 + offset % 60));
            }
            return git.text().context("cannot sign a commit")?.parse();
        }
        let (author, committer) = (author.signature()?, self.identity()?.committer.signature()?);
        self.write(|repo| {
            let parents = parents.iter().map(|parent| repo.find_commit(parent.0)).collect::<Result<Vec<_>, _>>()?;
            let parents: Vec<_> = parents.iter().collect();
            Ok(Sha(repo.commit(None, &author, &committer, &message, &super::trees::tree(repo, tree)?, &parents)?))
        })
    }

    /// Merges two commits as `git merge` would, but never moves a file because its folder was renamed:
    /// that would put it outside its task's scope.
    pub fn merge(&self, ours: Sha, theirs: Sha) -> Result<Merge> {
        let args =
            ["-c", "merge.directoryRenames=false", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let (clean, output) = self.git(&args).sha(ours).sha(theirs).answer()?;
        let mut fields = fields(&output).map(lossy);
        let tree =
            fields.next().with_context(|| format!("git merge-tree cannot merge {ours} and {theirs}"))?.parse()?;
        let mut conflicts: Vec<_> = fields.collect();
        conflicts.dedup();
        anyhow::ensure!(clean == conflicts.is_empty(), "{ours} and {theirs} conflict in a way that names no file");
        Ok(Merge { tree, conflicts })
    }

    /// The same, where `base` is known to be the merge base. If the sides changed different paths, no file has to be
    /// merged, and no process is started.
    pub fn merge_from(&self, base: Sha, ours: Sha, theirs: Sha) -> Result<Merge> {
        let (touched, added) =
            (self.changes(base, ours)?.iter().map(Change::path).collect(), self.changes(base, theirs)?);
        if added.iter().any(|change| change.collides(&touched)) {
            return self.merge(ours, theirs);
        }
        Ok(Merge { tree: self.edit_tree(Some(ours), &added)?, conflicts: Vec::new() })
    }

    /// One line for each commit of `base..head`, oldest first.
    pub fn commit_list(&self, base: Sha, head: Sha) -> Result<String> {
        let args =
            ["log", "--first-parent", "--reverse", "--no-color", "--no-show-signature", "--no-notes", "--format=%h %s"];
        self.git(&args).arg(format!("{base}..{head}")).arg("--").text()
    }

    /// Writes the stat and a diff with ten lines of context, whatever diff tools the user has set up.
    pub fn write_diff(&self, base: Sha, head: Sha, file: &Path) -> Result<()> {
        let args = ["diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--stat=200", "-p", "-U10", "--output"];
        self.git(&[&["-c", "core.quotePath=false"], &args[..]].concat()).arg(file).sha(base).sha(head).run()
    }

    /// `git diff` on the terminal, with the user's pager and colours.
    pub fn show_diff(&self, base: Sha, head: Sha, options: &[String]) -> Result<bool> {
        let git = self.users_git(&self.root, &["diff"]).sha(base).sha(head);
        Ok(options.iter().fold(git, |git, option| git.arg(option)).show()?.success())
    }
}
