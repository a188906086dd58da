//! Merges, all without a checkout: a task's base, its catching up, and its landing.

use std::sync::Arc;

use anyhow::Result;

use super::site::Site;
use super::{branch, ticks};
use crate::engine::job::{Landing, Outcome};
use crate::engine::planning::identity;
use crate::engine::{Key, Run};
use crate::git::{Change, Repo, Sha};
use crate::ledger::names;
use crate::plan::{self, Layout, Plan};
use crate::trailers::Trailers;

/// One task's landing, to be.
pub struct Load {
    key: Key,
    base: Sha,
    head: Sha,
    /// Its head descends from its base, which is a commit of the run branch. Not so for an import, or ahead of a task.
    linear: bool,
    message: String,
    /// Its place in the plan.
    index: Option<usize>,
}

impl Load {
    pub fn of(run: &Run, key: Key) -> Load {
        let task = &run[key];
        let (base, head) = task.attempt.as_ref().map_or((run.tip, run.tip), |attempt| (attempt.base, attempt.head));
        let (id, title) = (&task.def.id, &task.def.title);
        let subject = match task.import {
            Some(_) => title.clone(),
            None if key == Key::WHOLE => "Fix what the final checks found".into(),
            None => format!("Task {id}: {title}"),
        };
        let named = task.import.is_none().then(|| (id.clone(), title.clone()));
        let message =
            Trailers { plan: run.opening.plan.clone(), task: named, range: Some((base, head)) }.message(&subject);
        Load {
            key,
            base,
            head,
            linear: task.import.is_none() && task.attempt.as_ref().is_some_and(|attempt| attempt.on.is_empty()),
            message,
            index: run.order.iter().position(|&other| other == key),
        }
    }
}

/// One commit that holds all of these, unless they conflict.
fn combine(repo: &Repo, heads: &[Sha]) -> Result<Result<Sha, Vec<String>>> {
    let mut all = heads[0];
    for &head in &heads[1..] {
        if repo.contains(head, all)? {
            all = head;
        } else if !repo.contains(all, head)? {
            let merge = repo.merge(all, head)?;
            if !merge.conflicts.is_empty() {
                return Ok(Err(merge.conflicts));
            }
            all = repo.commit(merge.tree, &[all, head], "Merge the work that a task builds on")?;
        }
    }
    Ok(Ok(all))
}

pub fn base(site: &Site, key: Key, heads: &[Sha]) -> Result<Outcome> {
    Ok(match combine(site.repo(), heads)? {
        Ok(base) if heads.contains(&base) => Outcome::Based(base),
        Ok(base) => Outcome::Based(site.keep(key, base)?),
        Err(files) => Outcome::Conflict { key, files },
    })
}

pub fn catch_up(site: &Site, load: &Load, heads: &[Sha]) -> Result<Outcome> {
    let repo = site.repo();
    // If what it builds on is in conflict, that task's landing will say so.
    let base = combine(repo, heads)?.unwrap_or(load.base);
    let (head, conflicts) = if repo.contains(load.head, base)? {
        (load.head, Vec::new())
    } else if load.head == load.base || repo.contains(base, load.head)? {
        (base, Vec::new())
    } else {
        let merge = ticks::settle(repo, repo.merge(load.head, base)?, &[&site.plan_path], base, load.head)?;
        (
            repo.commit(merge.tree, &[load.head, base], &format!("Merge sdd/{} into the task", site.name))?,
            merge.conflicts,
        )
    };
    site.keep(load.key, head)?;
    Ok(Outcome::CaughtUp { base, head, content: site.content(head)?, conflicts })
}

pub fn merge(site: &Site, plan: Option<&Arc<Plan>>, onto: Sha, loads: &[Load]) -> Result<Outcome> {
    let repo = site.repo();
    let mut landings = Vec::new();
    let mut tip = onto;
    for load in loads {
        let empty = load.head == load.base;
        let mut tree = repo.read_commit(tip)?.tree;
        if !empty {
            let merge =
                if load.linear { repo.merge_from(load.base, tip, load.head) } else { repo.merge(tip, load.head) };
            let merge = ticks::settle(repo, merge?, &[&site.plan_path], tip, load.head)?;
            if !merge.conflicts.is_empty() {
                return Ok(Outcome::Conflict { key: load.key, files: merge.conflicts });
            }
            tree = merge.tree;
        }
        if let Some((plan, index)) = plan.zip(load.index).filter(|_| site.plan_on_branch) {
            tree = tick(site, plan, index, tree)?;
        }
        tip = repo.commit(tree, &[tip, load.head][..if empty { 1 } else { 2 }], &load.message)?;
        landings.push(Landing { key: load.key, commit: tip, base: load.base, head: load.head });
    }
    Ok(Outcome::Merged { landings, content: site.content(tip)? })
}

fn tick(site: &Site, plan: &Plan, index: usize, tree: Sha) -> Result<Sha> {
    let repo = site.repo();
    let Some((entry, old)) = repo.read_text(tree, &site.plan_path)? else { return Ok(tree) };
    let mut text = old.clone();
    // Boxes are where they were if no byte has changed but into a tick.
    let in_place = |same: bool, (now, was): (u8, u8)| same & ((now == was) | (now == b'x'));
    if old.len() == plan.source.len() && old.bytes().zip(plan.source.bytes()).fold(true, in_place) {
        plan.tick(index, &mut text);
    } else if let Ok(theirs) = plan::parse(&old, &Layout::default()) {
        // The branch has its own version: other line endings, or an edit made there.
        let wanted = &plan.tasks[index];
        let titled = |(_, task): &(usize, &plan::Task)| identity(&task.title) == identity(&wanted.title);
        let found = theirs.tasks.iter().enumerate().filter(titled).min_by_key(|(_, task)| task.id != wanted.id);
        found.into_iter().for_each(|(index, _)| theirs.tick(index, &mut text));
    }
    if text == old {
        return Ok(tree);
    }
    repo.edit_tree(Some(tree), &[Change::new(&site.plan_path, Some(entry.holding(repo.write_blob(text.as_bytes())?)))])
}

/// Moves the run branch, or says what is in the way.
pub fn land(site: &Site, from: Sha, to: Sha) -> Result<Option<Outcome>> {
    let (repo, name) = (site.repo(), &site.name);
    if let Some(reason) = branch::occupied(repo, name)? {
        return Ok(Some(Outcome::Occupied(reason)));
    }
    if branch::advance(repo, name, Some(from), to)? {
        return Ok(None);
    }
    match repo.find_ref(&names::branch(name))? {
        None if branch::advance(repo, name, None, to)? => Ok(None),
        Some(tip) if repo.contains(tip, from)? => {
            repo.set_ref(&names::tip(name), tip).map(|()| Some(Outcome::Moved(tip)))
        }
        _ => anyhow::bail!("sdd/{name} was rewritten during the run; run this again to go on from what it holds now"),
    }
}
