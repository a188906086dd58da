//! What `finish` does to the user's checkout, and to their remote.

use anyhow::{Result, ensure};

use super::command::lossy;
use super::{Repo, Sha};

/// What the index holds for one path, if anything.
pub struct Staged {
    path: String,
    /// As `ls-files --stage -z` lists it.
    listed: Vec<u8>,
}

impl Staged {
    pub fn blob(&self) -> Option<Sha> {
        lossy(&self.listed).split(' ').nth(1)?.parse().ok()
    }
}

impl Repo {
    pub fn staged(&self, path: &str) -> Result<Staged> {
        Ok(Staged { path: path.into(), listed: self.git(&["ls-files", "--stage", "-z", "--", path]).bytes()? })
    }

    /// Makes the index hold for a path what it held before.
    pub fn restage(&self, Staged { path, listed }: Staged) -> Result<()> {
        self.git(&["update-index", "--force-remove", "--", &path]).run()?;
        self.git(&["update-index", "-z", "--index-info"]).input(listed).run()
    }

    /// Overwrites one file, on disk and in the index, with that of `commit`.
    pub fn check_out_file(&self, commit: Sha, path: &str) -> Result<()> {
        self.git(&["checkout", "--quiet"]).sha(commit).arg("--").arg(path).run()
    }

    /// Moves the current branch and its files on to `commit`, through the user's hooks.
    /// Git changes nothing if that would overwrite a change, or an untracked or ignored file.
    pub fn fast_forward(&self, commit: Sha, reflog: &str) -> Result<()> {
        let args = ["merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        self.users_git(&self.root, &args).sha(commit).env("GIT_REFLOG_ACTION", reflog).run()
    }

    /// The remote that `git push` would choose on `branch`.
    pub fn push_remote(&self, branch: &str) -> Result<String> {
        for key in
            [format!("branch.{branch}.pushRemote"), "remote.pushDefault".into(), format!("branch.{branch}.remote")]
        {
            let (set, remote) = self.git(&["config", "--get", &key]).answer()?;
            // A dot stands for this repository, on a branch that tracks a local one.
            if set && remote.trim_ascii_end() != b"." {
                return Ok(lossy(remote.trim_ascii_end()));
            }
        }
        self.default_remote()
    }

    /// Pushes `commit` as `branch`, through the user's hooks and on their terminal, where git may ask for a password.
    /// The remote's branch is overwritten only if it is still at `spent`.
    pub fn push_branch(&self, remote: &str, commit: Sha, branch: &str, spent: Option<Sha>) -> Result<()> {
        let (name, mut git) = (format!("refs/heads/{branch}"), self.users_git(&self.root, &["push"]));
        if let Some(spent) = spent
            && self.users_git(&self.root, &["ls-remote", "--", remote, &name]).text()?.starts_with(&spent.to_string())
        {
            git = git.arg(format!("--force-with-lease={name}:{spent}"));
        }
        let git = git.arg("--").arg(remote).arg(format!("{commit}:{name}"));
        ensure!(git.show()?.success(), "cannot push {branch} to {remote}; git has said why");
        Ok(())
    }
}
