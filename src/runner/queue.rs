//! Several plans in order. The run whose turn it is holds the rest of the queue, and hands it on to the next.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::session::Prospect;
use super::{Session, Workspace, branch, history, locate};
use crate::engine::item::Topic;
use crate::engine::{Event, Key, Run, steer};
use crate::error::bad_input;
use crate::git::{Repo, Sha};
use crate::ledger::names;
use crate::plan::clean_path;

/// Whether `run` has more to do, itself or through its queue.
pub fn goes_on(run: &Run) -> bool {
    !run.is_complete() || !run.queue.is_empty()
}

/// Checks a list of plans. Returns the position of the one whose turn it is, and how the runs know those after it.
pub fn line_up(workspace: &Workspace, prospects: Vec<Prospect>) -> Result<(usize, Vec<String>)> {
    let mut runs: Vec<(Run, bool)> = Vec::new();
    for prospect in prospects {
        let (begun, (run, _)) = (!prospect.new, prospect.preview(workspace)?);
        let plan = &run.opening.plan;
        if run.opening.goal.is_some() || !run.opening.stack.is_empty() {
            return Err(bad_input(format!("{plan} is a goal or a fast-follow, and cannot be queued; run it alone")));
        }
        if runs.iter().any(|(earlier, _)| earlier.opening.plan == *plan) {
            return Err(bad_input(format!("{plan} is named twice; name each plan once")));
        }
        runs.push((run, begun));
    }
    let mut turn = 0;
    while let [(run, _), (next, true), ..] = &runs[turn..] {
        let tip = workspace.repo.find_ref(&names::branch(run.name()))?.unwrap_or(run.tip);
        if !(run.is_complete() && builds_on(&workspace.repo, next, tip)?) {
            break;
        }
        turn += 1;
    }
    Ok((turn, runs.into_iter().skip(turn + 1).map(|(run, _)| run.opening.plan).collect()))
}

/// Whether `run` has that commit, or was ever given it to merge.
fn builds_on(repo: &Repo, run: &Run, commit: Sha) -> Result<bool> {
    let given = run.all().iter().any(|task| task.import.is_some_and(|import| import.head == commit));
    Ok(given || repo.contains(run.tip, commit)?)
}

/// Makes these the plans that follow. With none, the run keeps the queue that it has.
pub fn enqueue(session: &mut Session, plans: Vec<String>) -> Result<()> {
    if plans.is_empty() || plans == session.run().queue {
        return Ok(());
    }
    session.decide(|journal| {
        if let Some(id) = journal.run().question_about(Topic::Advance).map(|open| open.question.id.clone()) {
            journal.record(Key::WHOLE, Event::Withdrawn { id, reason: "other plans follow now".into() });
        }
        journal.record(Key::WHOLE, Event::Queued { plans });
        Ok(())
    })
}

/// After a complete run, asks whether the next plan may start or, with `yes`, lets it.
pub fn pause(session: &mut Session, yes: bool) -> Result<()> {
    if !session.run().is_complete() || session.run().queue.is_empty() {
        return Ok(());
    }
    session.decide(|journal| {
        let run = journal.run();
        let Some(next) = run.queue.first().filter(|_| !run.advanced) else { return Ok(()) };
        match run.question_about(Topic::Advance).map(|open| open.question.id.clone()) {
            Some(id) if yes => steer::answer(journal, &id, "yes")?,
            Some(_) => {}
            None if yes => journal.record(Key::WHOLE, Event::Advanced),
            None => {
                let (plan, branch, start) = (&run.opening.plan, run.branch(), run.start.short());
                let text = format!(
                    "{plan} is complete; `git diff {start} {branch}` shows its result.\n\
                     Start {next} on that? `no` ends the queue here."
                );
                journal.ask(Key::WHOLE, Topic::Advance, text, Vec::new());
            }
        }
        Ok(())
    })
}

/// The next plan's run, if it may start. `given` are the paths that the user named this time.
pub fn next(session: &mut Session, given: &[PathBuf], spec: Option<&Path>) -> Result<Option<Prospect>> {
    let (workspace, run) = (session.workspace.clone(), session.run());
    let Some(plan) = run.queue.first().filter(|_| run.is_complete() && run.advanced).cloned() else { return Ok(None) };
    let repo = &workspace.repo;
    let named = given.iter().find(|path| locate::plan_path(repo, path).is_ok_and(|path| path == plan)).cloned();
    // A ledger may have been fetched, so a path from it is followed only inside the checkout.
    let inside = clean_path(&plan, None).filter(|path| *path == plan).map(|path| repo.root().join(path));
    let path = named.or(inside).ok_or_else(|| {
        bad_input(format!("the next plan, {plan}, is outside the checkout; name all plans again to go on"))
    })?;
    if !path.is_file() && locate::run_of(repo, &plan)?.is_none() {
        // The answer is taken back, so that the queue can be ended.
        session.decide(|journal| {
            journal.record(Key::WHOLE, Event::Queued { plans: journal.run().queue.clone() });
            Ok(())
        })?;
        pause(session, false)?;
        let remedy = "put it back, name the plans again, or end the queue as `git sdd status` shows";
        return Err(bad_input(format!("the next plan, {plan}, is gone; {remedy}")));
    }
    // The user may have committed on the branch while reviewing it, or merged it.
    session.decide(|journal| branch::reconcile(repo, journal))?;
    let head = repo.head()?;
    let follows = Some(session.run()).filter(|run| !history::is_merged(repo, run, head));
    Prospect::of_file(&workspace, &path, spec, follows).map(Some)
}

/// Passes the rest of the queue on. A run that began without the earlier one's result gets it as an import, which is
/// returned.
pub fn hand_over(mut from: Session, to: &mut Session) -> Result<Option<Key>> {
    let earlier = from.run();
    let import = (!builds_on(&to.workspace.repo, to.run(), earlier.tip)?).then(|| Event::Importing {
        title: format!("Merge {}", earlier.branch()),
        head: earlier.tip,
        upstream: true,
    });
    let mut key = None;
    to.decide(|journal| {
        key = import.is_some().then(|| journal.run().next_key());
        import.into_iter().for_each(|import| journal.record(Key::WHOLE, import));
        Ok(())
    })?;
    enqueue(to, earlier.queue.iter().skip(1).cloned().collect())?;
    from.decide(|journal| {
        // This must not make it the latest run again.
        journal.now = journal.run().updated_at;
        journal.record(Key::WHOLE, Event::Queued { plans: Vec::new() });
        Ok(())
    })?;
    Ok(key)
}
