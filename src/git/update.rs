//! Moving a clean worktree to a commit nearby, at a cost that follows the changes and not the repository.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;

use super::index::Part;
use super::{Change, Entry, Sha, Worktree};

impl Worktree {
    /// Whether [`Worktree::update`] does what a checkout would, and sooner.
    pub fn can_update(changes: &[Change]) -> bool {
        // Git compares each of its files with each path that it is given.
        const FEW: usize = 100;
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

    /// Takes a worktree that is clean at `from` to `to`, which differs by these changes, and looks at no other file.
    pub fn update(&self, from: Sha, to: Sha, changes: &[Change]) -> Result<()> {
        if !changes.is_empty() {
            let paths: Vec<_> = changes.iter().map(Change::bytes).collect();
            let part = Part::of(self, self.repo.read_commit(from)?.tree, paths.iter().copied());
            // Git would hash each of these before it removes it.
            let is_replaced =
                |it: &&Change| it.new.is_some() && part.as_ref().is_some_and(|part| part.holds(it.bytes()));
            changes.iter().filter(is_replaced).for_each(|change| _ = fs::remove_file(self.at(change.bytes())));
            let args = ["restore", "--staged", "--worktree", "--no-recurse-submodules", "--pathspec-from-file=-"];
            let git = self.git(&args).arg("--pathspec-file-nul").arg("--source").sha(to).input(paths.join(&0));
            Part::given_to(part.as_ref(), git).run()?;
            if let Some(part) = part {
                part.put_back(&self.repo, Some(self.repo.read_commit(to)?.tree))?;
            }
        }
        self.set_head(to)
    }
}
