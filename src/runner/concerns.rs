//! The concerns file beside the plan.

use std::path::Path;

use anyhow::Result;

use super::landing::land;
use super::site::Site;
use crate::engine::item::{Kind, Settlement, Tracked};
use crate::engine::job::Outcome;
use crate::engine::{Key, Run};
use crate::git::{Change, Entry, Repo, Sha};
use crate::ledger::names;
use crate::trailers::Trailers;
use crate::ui::text::{one_line, plain};

const HEADING: &str = "# Implementation concerns\n";

/// The usual name, with a number if `tip` has a file of that name that we did not write.
fn path(repo: &Repo, tip: Sha, plan: &str) -> Result<String> {
    let plan = Path::new(plan);
    let stem = plan.file_stem().unwrap_or_default().to_string_lossy();
    let stem = if stem == "plan" { "implementation" } else { &stem };
    let mut name = format!("{stem}-concerns.md");
    for number in 2.. {
        name = plan.with_file_name(name).to_string_lossy().into();
        let is_ours = repo.read_text(tip, &name)?.is_some_and(|(_, text)| text.starts_with(HEADING));
        if is_ours || repo.entry(tip, &name)?.is_none() {
            break;
        }
        name = format!("{stem}-concerns-{number}.md");
    }
    Ok(name)
}

/// The file's text, unless there are no concerns.
pub fn text(run: &Run) -> Option<String> {
    let mut text = String::new();
    for task in run.planned().filter(|task| task.is_landed()).chain([&run[Key::WHOLE]]) {
        let stands = |tracked: &&Tracked| {
            (tracked.item.kind == Kind::Concern && tracked.is(Settlement::Noted)) || tracked.is(Settlement::Parked)
        };
        let mut entries = Vec::new();
        for tracked in task.items.iter().filter(stands) {
            let parked = tracked.ruling.iter().filter(|ruled| ruled.settlement == Settlement::Parked);
            let entry = parked
                .fold(tracked.item.located(), |entry, ruled| format!("{entry}\nA parked finding: {}", ruled.reason));
            let entry = format!("- {}\n", plain(entry.trim()).replace('\n', "\n  "));
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        if !entries.is_empty() {
            let heading = if task.key() == Key::WHOLE {
                task.def.title.clone()
            } else {
                format!("Task {}: {}", task.def.id, task.def.title)
            };
            text += &format!("\n## {}\n\n{}", one_line(&heading), entries.concat());
        }
    }
    (!text.is_empty()).then(|| format!("{HEADING}{text}"))
}

/// Writes, replaces or removes the file on the run branch.
pub fn conclude(site: &Site, tip: Sha, text: Option<&str>) -> Result<Outcome> {
    if !site.plan_on_branch {
        return unchanged(site, tip);
    }
    let (repo, path) = (site.repo(), path(site.repo(), tip, &site.plan_path)?);
    let old = repo.read_text(tip, &path)?.map(|(_, old)| old);
    if old.as_deref() == text {
        return unchanged(site, tip);
    }
    let entry = text.map(|text| repo.write_blob(text.as_bytes())).transpose()?.map(Entry::file);
    let tree = repo.edit_tree(Some(tip), &[Change::new(&path, entry)])?;
    let commit = repo.commit(tree, &[tip], &message(&site.plan_path, text.is_some()))?;
    Ok(land(site, tip, commit)?.unwrap_or(Outcome::Concluded(commit)))
}

/// Concludes with nothing to write, unless the branch is no longer what was checked.
fn unchanged(site: &Site, tip: Sha) -> Result<Outcome> {
    let in_place = site.repo().find_ref(&names::branch(&site.name))? == Some(tip);
    Ok(if in_place { None } else { land(site, tip, tip)? }.unwrap_or(Outcome::Concluded(tip)))
}

fn message(plan: &str, has_concerns: bool) -> String {
    let subject = if has_concerns { "Record the concerns" } else { "Remove the concerns, which no longer stand" };
    Trailers { plan: plan.into(), ..Trailers::default() }.message(subject)
}

/// Whether this is the commit that `conclude` made on the run's tip, which it does only after the last checks.
pub(super) fn concludes(repo: &Repo, run: &Run, commit: Sha) -> Result<bool> {
    let (found, plan) = (repo.read_commit(commit)?, &run.opening.plan);
    Ok(run.unfinished == 0
        && found.parents == [run.tip]
        && found.message == message(plan, text(run).is_some())
        && repo.changes(run.tip, commit)?.iter().map(Change::path).eq([path(repo, run.tip, plan)?]))
}
