//! Merges, all without a checkout: a task's base, its catching up, and its landing.
//!
//! Each is told its merge base. Tasks that start ahead make a criss-cross history, in which git would work a base out
//! by merging its way down to the start of the run, each time.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::site::Site;
use super::{branch, ticks};
use crate::engine::job::{Ground, Landing, Outcome};
use crate::engine::{Key, Run};
use crate::git::{Repo, Sha};
use crate::ledger::names;
use crate::plan::Plan;
use crate::trailers::Trailers;

/// One task's landing, to be.
pub struct Load {
    key: Key,
    base: Sha,
    head: Sha,
    /// Its base, unless it is an import, whose head does not descend from that.
    fork: Option<Sha>,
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
            fork: task.import.is_none().then_some(base),
            message,
            index: run.order.iter().position(|&other| other == key),
        }
    }
}

/// One commit that holds all of it, unless its parts conflict.
fn combine(repo: &Repo, ground: &Ground) -> Result<Result<Sha, Vec<String>>> {
    let parents = repo.independent(&ground.heads())?;
    if let [only] = parents[..] {
        return Ok(Ok(only));
    }
    let mut tree = ground.tip;
    for range in &ground.ranges {
        let merge = repo.merge_from(Some(range.base), tree, range.head)?;
        if !merge.conflicts.is_empty() {
            return Ok(Err(merge.conflicts));
        }
        tree = merge.tree;
    }
    repo.commit(tree, &parents, "Merge the work that a task builds on").map(Ok)
}

pub fn base(site: &Site, key: Key, ground: &Ground) -> Result<Outcome> {
    Ok(match combine(site.repo(), ground)? {
        Ok(base) if ground.heads().contains(&base) => Outcome::Based(base),
        Ok(base) => Outcome::Based(site.keep(key, base)?),
        Err(files) => Outcome::Conflict { key, files },
    })
}

pub fn catch_up(site: &Site, load: &Load, ground: &Ground) -> Result<Outcome> {
    let repo = site.repo();
    // If what it builds on is in conflict, that task's landing will say so.
    let base = combine(repo, ground)?.unwrap_or(load.base);
    let (head, conflicts) = if repo.contains(load.head, base)? {
        (load.head, Vec::new())
    } else if load.head == load.base || repo.contains(base, load.head)? {
        (base, Vec::new())
    } else {
        let merge = repo.merge_from(load.fork, load.head, base)?;
        let merge = ticks::settle(repo, merge, &[&site.plan_path], base, load.head)?;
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
        // What is to change in `tree`. One edit and one write then make the whole landing.
        let (mut tree, mut changes) = (tip, Vec::new());
        let disjoint =
            load.fork.filter(|_| !empty).map(|fork| repo.disjoint_changes(fork, tip, load.head)).transpose()?;
        let plan_path = BTreeSet::from([site.plan_path.clone()]);
        let own = disjoint.flatten().map(|[_, own]| own);
        match own.filter(|own| !own.iter().any(|change| change.collides(&plan_path))) {
            Some(own) => changes = own,
            None if empty => {}
            None => {
                let merge = repo.merge_from(load.fork, tip, load.head)?;
                let merge = ticks::settle(repo, merge, &[&site.plan_path], tip, load.head)?;
                if !merge.conflicts.is_empty() {
                    return Ok(Outcome::Conflict { key: load.key, files: merge.conflicts });
                }
                tree = merge.tree;
            }
        }
        tip = repo.store(|batch| {
            if let Some((plan, index)) = plan.zip(load.index).filter(|_| site.plan_on_branch) {
                changes.extend(site.ticks.tick(batch, tree, &site.plan_path, plan, index)?);
            }
            let tree = batch.tree(Some(tree), &changes)?;
            batch.commit(tree, &[tip, load.head][..if empty { 1 } else { 2 }], &load.message)
        })?;
        landings.push(Landing { key: load.key, commit: tip, base: load.base, head: load.head });
    }
    Ok(Outcome::Merged { landings, content: site.content(tip)? })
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
