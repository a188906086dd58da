//! A slot's submodules: putting them at their commits, and saving what was left in them.

use std::fs;

use anyhow::Result;

use super::provision::Provisions;
use super::site::Site;
use super::slot::{narrow, set_aside};
use crate::git::{Submodule, Survey, Worktree};
use crate::ledger::names;

pub(super) const LIST: &str = ".gitmodules";

pub(super) fn are_listed(worktree: &Worktree) -> bool {
    worktree.path.join(LIST).exists()
}

/// Makes each one that the user has hold exactly the commit in the index, and what `setup` made there.
/// Returns why one cannot, since a task may have pinned a commit that is nowhere.
pub(super) fn update(worktree: &Worktree, made: &[String]) -> Result<Option<String>> {
    let mut failure = None;
    if are_listed(worktree) {
        worktree.each_submodule(|submodule| {
            let Some(inside) = submodule.worktree().map_or_else(|| submodule.create(), |it| Ok(Some(it)))? else {
                return Ok(());
            };
            let prefix = submodule.prefix();
            if let Err(error) = submodule.obtain(&inside) {
                failure = Some(format!(
                    "the submodule {prefix} lacks the commit {}; run `git submodule update` in the main checkout\n{error}",
                    submodule.pinned
                ));
                return Ok(());
            }
            let made: Vec<_> = made.iter().filter_map(|path| path.strip_prefix(&prefix)).map(String::from).collect();
            inside.unjam();
            inside.check_out(submodule.pinned)?;
            inside.clean(&made)
        })?;
    }
    Ok(failure)
}

/// The paths inside submodules that differ from their commits. A folder that git does not look into is one entry.
pub(super) fn changed(worktree: &Worktree) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    if are_listed(worktree) {
        worktree.each_submodule(|submodule| {
            let prefix = submodule.prefix();
            let Some(inside) = submodule.worktree() else {
                paths.extend(has_files(submodule).then_some(prefix));
                return Ok(());
            };
            paths.extend(listed(&inside.survey(true)?, &prefix));
            Ok(())
        })?;
    }
    Ok(paths)
}

/// Puts all work inside submodules under refs. Returns the paths that were not committed there, which cannot land.
pub(super) fn save(site: &Site, worktree: &Worktree, provisions: &Provisions) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    worktree.each_submodule(|submodule| {
        let prefix = submodule.prefix();
        let Some(inside) = submodule.worktree() else {
            // Git sees nothing in the folder of a submodule that is not initialised.
            if has_files(submodule) && !provisions.covers(&prefix) {
                set_aside(site, &submodule.folder())?;
                fs::create_dir(submodule.folder())?;
                paths.push(prefix);
            }
            return Ok(());
        };
        inside.unjam();
        let mut survey = inside.survey(false)?;
        narrow(site, &inside, &mut survey, |path| !provisions.covers(&format!("{prefix}{path}")))?;
        paths.extend(listed(&survey, &prefix));
        let (head, mut tips) = (survey.head, Vec::from_iter(survey.head));
        if let Some(tree) = inside.snapshot(survey)? {
            tips.push(submodule.commit_aside(tree, head, &format!("Changes found in {prefix}"))?);
        }
        submodule.keep(&inside, tips, |commit| names::saved(&site.name, commit))
    })?;
    Ok(paths)
}

fn listed(survey: &Survey, prefix: &str) -> Vec<String> {
    survey.paths().map(|path| format!("{prefix}{path}")).collect()
}

fn has_files(submodule: &Submodule) -> bool {
    fs::read_dir(submodule.folder()).is_ok_and(|mut entries| entries.next().is_some())
}
