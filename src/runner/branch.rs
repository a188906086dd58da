//! The run branch between runners: making it, and learning from it what the ledger does not know.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};

use super::history::{has_changes, identify, is_merged, landings, record_landings};
use crate::engine::{Event, Journal, Key, Run, planning};
use crate::error::needs_person;
use crate::git::{Change, Entry, Repo, Sha};
use crate::ledger::names;
use crate::plan::Plan;
use crate::trailers::Trailers;

pub(super) struct Wanted<'a> {
    pub new: bool,
    /// The plan's text is not the one that the run had.
    pub edited: bool,
    pub plan: Option<&'a Plan>,
}

/// Why the run branch may not move now, if it may not.
pub fn occupied(repo: &Repo, run: &str) -> Result<Option<String>> {
    let place = repo.checked_out_at(&format!("sdd/{run}"))?;
    Ok(place.map(|place| {
        let remedy = if place.exists() { "switch to another branch there" } else { "run `git worktree prune`" };
        let place = place.display();
        format!("sdd/{run} is checked out in {place}, and is never moved under you; {remedy}, then run this again")
    }))
}

/// Moves the run branch from where it is known to be. Returns false if it is elsewhere.
pub fn advance(repo: &Repo, run: &str, from: Option<Sha>, to: Sha) -> Result<bool> {
    let moved =
        repo.swap_ref(&names::branch(run), from, to).with_context(|| format!("cannot move the branch sdd/{run}"))?;
    if moved {
        repo.set_ref(&names::tip(run), to)?;
    }
    Ok(moved)
}

/// Records what happened to the branch behind the ledger's back: a landing without its note, commits, a rewrite.
pub(super) fn reconcile(repo: &Repo, journal: &mut Journal) -> Result<()> {
    let (name, known) = (journal.run().name().to_owned(), journal.run().tip);
    let Some(tip) = repo.find_ref(&names::branch(&name))?.filter(|&tip| tip != known) else { return Ok(()) };
    if repo.contains(tip, known).unwrap_or(false) {
        record_landings(journal, landings(repo, &journal.run().opening.plan, tip, Some(known)));
        if super::concerns::concludes(repo, journal.run(), tip)? {
            journal.record(Key::WHOLE, Event::Moved { tip });
            journal.record(Key::WHOLE, Event::Completed);
        }
    } else {
        if repo.has_commit(known) {
            repo.set_ref(&names::saved(&name, known), known)?;
        }
        planning::uproot(journal);
        let run = journal.run();
        let still = identify(run, landings(repo, &run.opening.plan, tip, None), |key| run[key].is_landed());
        let still: HashSet<_> = still.iter().map(|landing| landing.key).collect();
        // A rebase or a squash drops the landing commits and keeps the work. Only a rewind is sure to drop both.
        let rewound = repo.contains(known, tip).unwrap_or(false);
        let has_all = !rewound && has_changes(repo, &run.opening.plan, tip, known);
        let has_work = |(base, head)| {
            has_all
                || has_changes(repo, &run.opening.plan, tip, head)
                || repo.has_patches(tip, base, head).unwrap_or(false)
        };
        let unmarked = run.planned().filter(|task| task.is_landed() && !still.contains(&task.key()));
        let gone = unmarked.filter(|task| rewound || !task.landed_range.is_some_and(has_work)).map(|task| task.key());
        let start =
            repo.merge_bases(repo.head()?, tip)?.first().copied().filter(|&fork| fork != tip).unwrap_or(run.start);
        gone.collect::<Vec<_>>().into_iter().for_each(|key| planning::unlanded(journal, key));
        journal.record(Key::WHOLE, Event::Branched { start, tip });
        journal.record(Key::WHOLE, Event::Moved { tip });
    }
    if journal.run().tip != tip {
        journal.record(Key::WHOLE, Event::Moved { tip });
        planning::outrun(journal);
    }
    repo.set_ref(&names::tip(&name), tip)
}

/// Makes sure that the branch exists, starts from the right commit and has the run's plan.
pub(super) fn establish(repo: &Repo, journal: &mut Journal, wanted: &Wanted, warnings: &mut Vec<String>) -> Result<()> {
    let name = journal.run().name().to_owned();
    let branch = repo.find_ref(&names::branch(&name))?;
    let run = journal.run();
    let head = repo.head()?;
    if run.is_complete() {
        if branch.is_none() && !run.is_delivered() && !is_merged(repo, run, head) {
            advance(repo, &name, None, run.tip)?;
        }
        return Ok(());
    }
    if let Some(reason) = occupied(repo, &name)? {
        return Err(needs_person(reason));
    }
    let on_origin = run.opening.stack.is_empty() && repo.current_branch()? == run.opening.origin;
    // Until a task starts, and again once the branch is merged, the run follows the user's HEAD. That takes what has
    // landed out of the final review, so it must have had one.
    let (start, bare) = match branch {
        Some(tip) if wanted.new && !repo.contains(run.opening.start, tip)? => {
            (repo.merge_bases(run.opening.start, tip)?.first().copied().unwrap_or(tip), tip)
        }
        _ if wanted.new => (run.opening.start, run.opening.start),
        _ if on_origin
            && head != run.start
            && run.active.is_empty()
            && ((run.pristine && run.opening.follows.is_none()) || (run.completed && is_merged(repo, run, head))) =>
        {
            if !run.pristine && !repo.contains(head, run.tip)? {
                // The ledger names these commits, and HEAD has only copies.
                repo.set_ref(&names::work(&name, Key::WHOLE, run.tip), run.tip)?;
            }
            (head, head)
        }
        _ => (run.start, run.tip),
    };
    let rebranched = wanted.new || bare != run.tip;
    let tip = match wanted.plan.filter(|_| run.copy.on_branch && (rebranched || wanted.edited)) {
        Some(plan) => with_plan(repo, run, plan, bare)?,
        None => bare,
    };
    if branch == Some(tip) {
        // A runner may have been killed between making the branch and this.
        if repo.find_ref(&names::tip(&name))? != branch {
            repo.set_ref(&names::tip(&name), tip)?;
        }
    } else if !advance(repo, &name, branch, tip)? {
        bail!("sdd/{name} moved while the run was starting; run this again");
    }
    if rebranched && start == head {
        warnings.extend(left_behind(repo, &run.opening.plan)?);
    }
    let (pristine, moved) = (run.pristine, tip != run.tip);
    if rebranched || (pristine && moved) {
        journal.record(Key::WHOLE, Event::Branched { start, tip });
    }
    if (rebranched && bare != start) || (!rebranched && !pristine && moved) {
        journal.record(Key::WHOLE, Event::Moved { tip });
    }
    Ok(())
}

/// `tip`, or a commit on it that has the run's plan with the landed tasks ticked.
fn with_plan(repo: &Repo, run: &Run, plan: &Plan, tip: Sha) -> Result<Sha> {
    let path = &run.opening.plan;
    let mut text = plan.source.clone();
    run.planned().enumerate().filter(|(_, task)| task.is_landed()).for_each(|(index, _)| plan.tick(index, &mut text));
    let blob = repo.write_as_file(path, &text)?;
    let old = repo.entry(tip, path)?;
    if let Some(old) = old
        && (old.is_symlink() || super::ticks::alike(repo, old.sha, blob)?)
    {
        return Ok(tip);
    }
    let tree =
        repo.edit_tree(Some(tip), &[Change::new(path, Some(old.map_or(Entry::file(blob), |old| old.holding(blob))))])?;
    let subject = if old.is_some() { "Update the plan" } else { "Add the plan" };
    repo.commit(tree, &[tip], &Trailers { plan: path.clone(), ..Trailers::default() }.message(subject))
}

fn left_behind(repo: &Repo, plan: &str) -> Result<Option<String>> {
    let mut paths = repo.uncommitted()?;
    paths.retain(|path| {
        path != plan && path != crate::config::FILE_NAME && !(path.ends_with('/') && plan.starts_with(path))
    });
    let more = if paths.len() > 3 { format!(" and {} more", paths.len() - 3) } else { String::new() };
    paths.truncate(3);
    Ok((!paths.is_empty()).then(|| {
        format!("uncommitted changes stay behind, and the tasks will not see them: {}{more}", paths.join(", "))
    }))
}
