//! The stash, which all of a repository's worktrees share.

use anyhow::Result;

use super::{Repo, Sha};

impl Repo {
    /// Newest first.
    pub fn stashes(&self) -> Result<Vec<Sha>> {
        if self.find_ref("refs/stash")?.is_none() {
            return Ok(Vec::new());
        }
        self.git(&["rev-list", "--walk-reflogs", "refs/stash"]).text()?.lines().map(str::parse).collect()
    }

    /// Puts an entry back, on top.
    pub fn store_stash(&self, stash: Sha) -> Result<()> {
        // A ref that outlived its last entry would not move, and git lists only moves.
        if self.find_ref("refs/stash")? == Some(stash) && self.stashes()?.is_empty() {
            self.git(&["update-ref", "-d", "refs/stash"]).sha(stash).run()?;
        }
        let message = self.read_commit(stash)?.message;
        self.git(&["stash", "store", "--quiet", "--message", message.trim_end()]).sha(stash).run()
    }

    pub fn drop_stash(&self, stash: Sha) -> Result<()> {
        let position = self.stashes()?.iter().position(|&other| other == stash);
        position
            .map_or(Ok(()), |position| self.git(&["stash", "drop", "--quiet", &format!("stash@{{{position}}}")]).run())
    }
}
