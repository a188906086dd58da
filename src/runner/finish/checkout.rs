//! Moving the user's checkout on, without overwriting anything of theirs.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;

use super::Target;
use crate::error::needs_person;
use crate::git::{Repo, Sha};
use crate::runner::ticks;
use crate::ui::text::one_line;

/// A move of the current branch that nothing in the checkout stands in the way of.
pub struct Update {
    commit: Sha,
    /// The uncommitted plans that give way to their ticked copies, each with its text.
    plans: Vec<(String, String)>,
}

impl Update {
    pub fn check(repo: &Repo, target: &Target, commit: Sha) -> Result<Update> {
        if repo.current_branch()?.as_ref() != Some(&target.branch) || repo.head()? != target.head {
            return Err(needs_person(format!("{} has moved meanwhile; run this again", target.branch)));
        }
        let uncommitted: HashSet<_> = repo.uncommitted()?.into_iter().collect();
        let (mut plans, mut in_the_way) = (Vec::new(), String::new());
        for change in repo.changes(target.head, commit)? {
            let path = change.path();
            let on_disk = repo.root().join(&path).symlink_metadata().is_ok_and(|file| !file.is_dir());
            if !(uncommitted.contains(&path) || (on_disk && repo.entry(target.head, &path)?.is_none())) {
                continue;
            }
            let is_plan = target.plans.contains(&path);
            let new = change.new.filter(|_| is_plan);
            match new.map(|new| replaceable(repo, target, &path, new.sha)).transpose()?.flatten() {
                Some(text) => plans.push((path, text)),
                None => {
                    let why = if is_plan { " (it differs from the run's copy by more than ticks)" } else { "" };
                    in_the_way += &format!("\n    {}{why}", one_line(&path));
                }
            }
        }
        if !in_the_way.is_empty() {
            return Err(needs_person(format!(
                "the merge would overwrite your uncommitted changes to:{in_the_way}\n\
                 Nothing was changed. Commit them, stash them or move them away, then run this again."
            )));
        }
        Ok(Update { commit, plans })
    }

    pub fn apply(self, repo: &Repo, reflog: &str) -> Result<()> {
        let staged = self.plans.iter().map(|(path, _)| repo.staged(path)).collect::<Result<Vec<_>>>()?;
        // The plan is never off the disk, and git takes a file that is staged as the merge has it for no obstacle.
        let replaced = self.plans.iter().try_for_each(|(path, _)| repo.check_out_file(self.commit, path));
        let Err(error) = replaced.and_then(|()| repo.fast_forward(self.commit, reflog)) else { return Ok(()) };
        for ((path, text), staged) in self.plans.iter().zip(staged) {
            fs::write(repo.root().join(path), text)?;
            repo.restage(staged)?;
        }
        Err(needs_person(format!("{error:#}\nNothing was merged. Run this again once that is settled.")))
    }
}

/// The text of a plan on disk, if `new` would take nothing but ticks from it or from what is staged of it.
fn replaceable(repo: &Repo, target: &Target, path: &str, new: Sha) -> Result<Option<String>> {
    let file = repo.root().join(path);
    let Some(text) = fs::read_to_string(&file).ok().filter(|_| !file.is_symlink()) else { return Ok(None) };
    // `git add --intent-to-add` stages an empty file.
    let nothing = [repo.entry(target.head, path)?.map(|entry| entry.sha), Some(repo.write_blob(b"")?)];
    let staged = repo.staged(path)?.blob().filter(|&blob| !nothing.contains(&Some(blob)));
    for blob in staged.into_iter().chain([repo.write_as_file(path, &text)?]) {
        if !ticks::alike(repo, blob, new)? {
            return Ok(None);
        }
    }
    Ok(Some(text))
}
