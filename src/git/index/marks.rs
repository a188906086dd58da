//! Marks in an index that hide a file's changes from `git status`, and so from a snapshot.

use anyhow::Result;

use crate::git::Worktree;
use crate::git::command::{fields, lossy};

impl Worktree {
    /// The marked entries, each as `git ls-files -v` lists it.
    fn marked(&self) -> Result<Vec<Vec<u8>>> {
        if self.index().is_some() {
            return Ok(Vec::new());
        }
        let listed = self.git(&["ls-files", "-v", "-z"]).bytes()?;
        Ok(fields(&listed).filter(|entry| entry[0] == b'S' || entry[0].is_ascii_lowercase()).map(Vec::from).collect())
    }

    pub fn hidden(&self) -> Result<Vec<String>> {
        Ok(self.marked()?.iter().map(|entry| lossy(&entry[2..])).collect())
    }

    /// Clears `assume-unchanged` and `skip-worktree`, which would otherwise outlast the task that set them.
    pub fn unhide(&self, stays: impl Fn(&str) -> bool) -> Result<()> {
        let mut entries = self.marked()?;
        entries.retain(|entry| !stays(&lossy(&entry[2..])));
        let marked = |has_mark: fn(&u8) -> bool| -> Vec<_> {
            entries.iter().filter(|entry| has_mark(&entry[0])).map(|entry| &entry[2..]).collect()
        };
        let (assumed, skipped) = (marked(u8::is_ascii_lowercase), marked(|tag| tag.eq_ignore_ascii_case(&b'S')));
        if !skipped.is_empty() {
            self.drop_own_settings()?;
        }
        // What a sparse checkout left out, nobody has deleted.
        let is_absent = |path: &&[u8]| self.at(path).symlink_metadata().is_err();
        let absent = skipped.iter().copied().filter(is_absent).collect();
        let steps = [
            (["update-index", "--no-assume-unchanged"], assumed),
            (["update-index", "--no-skip-worktree"], skipped),
            (["checkout-index", "--index"], absent),
        ];
        for (args, paths) in steps.into_iter().filter(|(_, paths)| !paths.is_empty()) {
            self.git(&args).arg("-z").arg("--stdin").input(paths.join(&0)).run()?;
        }
        Ok(())
    }
}
