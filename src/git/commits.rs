//! Reading and making commits, with no working tree.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::command::lossy;
use super::{Batch, Repo, Sha};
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
    /// `None` is now.
    date: Option<git2::Time>,
}

#[derive(Clone)]
pub(super) struct Identity {
    author: Person,
    committer: Person,
    signs: bool,
}

impl Person {
    /// The time as git writes it: seconds, and the zone's offset in hours and minutes.
    fn date(&self) -> Result<String> {
        let now = || git2::Signature::now(&self.name, "@").map(|now| now.when());
        let time = self.date.map_or_else(now, Ok)?;
        Ok(format!("{} {:+05}", time.seconds(), time.offset_minutes() / 60 * 100 + time.offset_minutes() % 60))
    }

    fn line(&self, role: &str) -> Result<String> {
        Ok(format!("{role} {} <{}> {}\n", self.name, self.email, self.date()?))
    }
}

impl Batch<'_> {
    /// A commit for the run branch: signed if the user signs theirs.
    pub fn commit(&mut self, tree: Sha, parents: &[Sha], message: &str) -> Result<Sha> {
        let identity = self.repo.identity()?;
        self.commit_by(&identity.author, identity.signs, tree, parents, message)
    }

    /// A commit that only keeps something, and is never signed.
    pub fn commit_aside(&mut self, tree: Sha, parents: &[Sha], message: &str) -> Result<Sha> {
        self.commit_by(&self.repo.identity()?.author, false, tree, parents, message)
    }

    fn commit_by(&mut self, author: &Person, sign: bool, tree: Sha, parents: &[Sha], message: &str) -> Result<Sha> {
        let message = format!("{}\n", message.replace('\0', "").trim_end());
        if sign {
            self.store()?;
            let git = self.repo.git(&["commit-tree", "-S"]).sha(tree).input(message);
            let git = parents.iter().fold(git, |git, &parent| git.arg("-p").sha(parent));
            let git = git.env("GIT_AUTHOR_NAME", &author.name).env("GIT_AUTHOR_EMAIL", &author.email);
            let git = git.env("GIT_AUTHOR_DATE", format!("@{}", author.date()?));
            return git.text().context("cannot sign a commit")?.parse();
        }
        // An id may come from a fetched ledger, and a commit that names a missing object would damage the repository.
        parents.iter().try_for_each(|&parent| self.repo.read_commit(parent).map(drop))?;
        if !self.holds(tree) {
            let (_, kind) = self.repo.with(|repo| Ok(repo.odb()?.read_header(tree.0)?))?;
            anyhow::ensure!(kind == git2::ObjectType::Tree, "{tree} is not a tree");
        }
        let parents: String = parents.iter().map(|parent| format!("parent {parent}\n")).collect();
        let people = author.line("author")? + &self.repo.identity()?.committer.line("committer")?;
        Ok(self.add(git2::ObjectType::Commit, format!("tree {tree}\n{parents}{people}\n{message}").as_bytes()))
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
                    date: Some(author.when()),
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

    /// The first parents from `tip` down to just above `base`, if they reach it within `most` commits.
    pub fn commits_on(&self, base: Sha, tip: Sha, most: usize) -> Option<Vec<Commit>> {
        let range: Vec<_> = self.first_parents(tip).take(most).take_while(|commit| commit.sha != base).collect();
        (range.last().map_or(Some(&tip), |oldest| oldest.parents.first()) == Some(&base)).then_some(range)
    }

    /// Whether `commit` is `ancestor` or descends from it.
    pub fn contains(&self, commit: Sha, ancestor: Sha) -> Result<bool> {
        if self.misreads_shallow() {
            return Ok(self.git(&["merge-base", "--is-ancestor"]).sha(ancestor).sha(commit).answer()?.0);
        }
        Ok(commit == ancestor || self.with(|repo| Ok(repo.graph_descendant_of(commit.0, ancestor.0)?))?)
    }

    /// Those of these commits that no other one holds, in the order given.
    pub fn independent(&self, commits: &[Sha]) -> Result<Vec<Sha>> {
        if commits.len() < 2 {
            return Ok(commits.into());
        }
        let listed = commits.iter().fold(self.git(&["merge-base", "--independent"]), |git, &commit| git.sha(commit));
        let mut left: BTreeSet<Sha> = listed.text()?.lines().map(str::parse).collect::<Result<_>>()?;
        Ok(commits.iter().copied().filter(|commit| left.remove(commit)).collect())
    }

    /// `tip` and its first parents, newest first, down to the first that `other` holds.
    pub fn first_parents_beyond(&self, tip: Sha, other: Sha) -> Result<Vec<Commit>> {
        // Most ranges are a few commits on their base, and need no process.
        if let Some(few) = self.commits_on(other, tip, 16) {
            return Ok(few);
        }
        let listed = self.git(&["rev-list", "--first-parent"]).sha(tip).arg("--not").sha(other).arg("--").text()?;
        listed.lines().map(|line| self.read_commit(line.parse()?)).collect()
    }

    pub fn merge_bases(&self, one: Sha, other: Sha) -> Result<Vec<Sha>> {
        let (_, listed) = self.git(&["merge-base", "--all"]).sha(one).sha(other).answer()?;
        lossy(&listed).lines().map(str::parse).collect()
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

    /// Stores one [`Batch::commit`].
    pub fn commit(&self, tree: Sha, parents: &[Sha], message: &str) -> Result<Sha> {
        self.store(|batch| batch.commit(tree, parents, message))
    }

    /// The same, in the name and at the date of another commit's author.
    pub fn commit_as(&self, original: &Commit, tree: Sha, parent: Sha, message: &str) -> Result<Sha> {
        self.store(|batch| batch.commit_by(&original.author, self.identity()?.signs, tree, &[parent], message))
    }

    /// Stores one [`Batch::commit_aside`].
    pub fn commit_aside(&self, tree: Sha, parents: &[Sha], message: &str) -> Result<Sha> {
        self.store(|batch| batch.commit_aside(tree, parents, message))
    }

    /// One line for each commit of `base..head`, oldest first.
    pub fn commit_list(&self, base: Sha, head: Sha) -> Result<String> {
        let line = |commit: &Commit| format!("{} {}", commit.sha.short(), commit.message.lines().next().unwrap_or(""));
        Ok(self.first_parents_beyond(head, base)?.iter().rev().map(line).collect::<Vec<_>>().join("\n"))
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
