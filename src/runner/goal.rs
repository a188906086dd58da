//! A goal's run: one task, and the checks that stand in for a missing test command.

use std::fs;

use anyhow::Result;

use super::fallback::STAND_IN;
use super::session::{self, Prospect};
use super::site::{TEST_LOG, log_dir};
use super::{Session, Workspace, naming};
use crate::engine::event::{Goal, Opening, TaskDef, TestRun};
use crate::engine::item::Topic;
use crate::engine::task::Task;
use crate::engine::{Event, Key, Record, Run, steer};
use crate::git::{Change, Repo};
use crate::ledger::{Ledger, names};
use crate::plan::lockfiles_of;
use crate::ui::text::one_line;

/// The goal's one task.
const TASK: Key = Key(1);
const TITLE_CHARS: usize = 64;

/// The run that is working on this goal, or else a new one. An empty `scope` is left to the explorer.
pub fn prospect(workspace: &Workspace, goal: &Goal, scope: &[String]) -> Result<Prospect> {
    let (repo, head) = (&workspace.repo, workspace.repo.head()?);
    naming::first(&naming::short(&goal.text), |name| {
        let Some(found) = Ledger::open(repo, &name)? else {
            // Trailers of this name in history would pass for the new run's own landing.
            let free = naming::is_free(repo, &name, head)?
                && !begin(workspace, &name, goal, scope)?.preview(workspace)?.0.all().iter().any(Task::is_landed);
            return free.then(|| begin(workspace, &name, goal, scope)).transpose();
        };
        let run = found.1.run();
        let same = |old: &Goal| old.text == goal.text && (goal.done.is_none() || old.done == goal.done);
        let resumes = run.opening.goal.as_ref().is_some_and(same) && !is_spent(repo, run)?;
        resumes.then(|| Prospect::of_run(workspace, found, None, None)).transpose()
    })
}

/// Whether the user is done with this run, so that the same goal again means new work.
fn is_spent(repo: &Repo, run: &Run) -> Result<bool> {
    let deleted = repo.find_ref(&names::branch(run.name()))?.is_none();
    Ok(run.is_complete() && (deleted || run.is_delivered() || repo.contains(repo.head()?, run.tip)?))
}

fn begin(workspace: &Workspace, name: &str, goal: &Goal, scope: &[String]) -> Result<Prospect> {
    let opening = Opening { goal: Some(goal.clone()), ..session::opening(&workspace.repo, name.into(), name.into())? };
    let mut prospect = Prospect::of_text(workspace, opening, None)?;
    let title = one_line(goal.text.lines().next().unwrap_or_default()).chars().take(TITLE_CHARS).collect();
    let task = TaskDef { key: TASK, id: "1".into(), title, scope: with_lockfiles(scope), ..TaskDef::default() };
    prospect.journal.record(Key::WHOLE, Event::Planned { tasks: vec![task] });
    Ok(prospect)
}

fn with_lockfiles(paths: &[String]) -> Vec<String> {
    let mut all = Vec::new();
    for path in paths.iter().cloned().chain(paths.iter().flat_map(|path| lockfiles_of(path))) {
        if !all.contains(&path) {
            all.push(path);
        }
    }
    all
}

/// The iterations that a goal may take, with those that the user has added.
pub fn cap(run: &Run) -> u32 {
    let added = run.planned().filter_map(|task| task.attempt.as_ref()).map(|attempt| attempt.extra_rounds).sum();
    run.opening.goal.as_ref().map_or(0, |goal| goal.max).saturating_add(added)
}

/// Gives a resumed goal the files and the iterations that it does not have yet.
pub fn widen(session: &mut Session, scope: &[String], max: Option<u32>) -> Result<()> {
    session.decide(|journal| {
        let Some(task) = journal.run().planned().find(|task| task.end.is_none()) else { return Ok(()) };
        let (key, started) = (task.key(), task.attempt.is_some());
        let mut paths = with_lockfiles(scope);
        paths.retain(|path| !task.def.scope.contains(path) && !task.granted.contains(path));
        if !paths.is_empty() {
            steer::allow(journal, key, paths)?;
        }
        let rounds = max.unwrap_or(0).saturating_sub(cap(journal.run()));
        if rounds > 0 && started {
            let blocked = journal.run().question_of(key).filter(|open| open.question.kind == Topic::Blocked);
            if let Some(id) = blocked.map(|open| open.question.id.clone()) {
                journal.record(key, Event::Withdrawn { id, reason: "the user raised --max".into() });
            }
            journal.record(key, Event::Retried { rounds });
        }
        Ok(())
    })?;
    let cap = cap(session.run());
    if max.is_some_and(|max| max != cap) && !session.run().is_complete() {
        session.warnings.push(format!("this goal has begun, and keeps its cap of {cap} iterations"));
    }
    Ok(())
}

fn test_runs(session: &Session) -> Result<Vec<(Key, TestRun)>> {
    let tested = |Record { key, event, .. }| if let Event::Tested(test) = event { Some((key, test)) } else { None };
    Ok(session.ledger.records()?.into_owned().into_iter().filter_map(tested).collect())
}

/// What is known of a goal's work, beside what its run says.
pub struct Evidence {
    pub changed: Vec<String>,
    /// The last test run, if it was of the work as it now stands.
    pub test: Option<TestRun>,
    /// If that was a stand-in: each changed file that it did not pass, with the reason.
    pub unchecked: Option<Vec<String>>,
}

pub fn evidence(session: &Session) -> Result<Evidence> {
    let (repo, run) = (&session.workspace.repo, session.run());
    let in_hand = run.planned().find(|task| !task.is_landed()).and_then(|task| task.attempt.as_ref());
    let mut changes = repo.changes(run.start, in_hand.map_or(run.tip, |attempt| attempt.head))?;
    let changed = changes.iter().map(Change::path).collect();
    let last =
        test_runs(session)?.pop().filter(|(_, test)| in_hand.is_none_or(|attempt| attempt.content == test.content));
    changes.retain(|change| change.new.is_some());
    let unchecked = last.as_ref().filter(|(_, test)| test.command.starts_with(STAND_IN)).map(|&(key, _)| {
        // Only the checks' own word counts: the worktree that they ran in may lack a tool that the checkout has.
        let log = fs::read_to_string(log_dir(repo, run.name(), key).join(TEST_LOG)).unwrap_or_default();
        let verdict = |change: &Change| {
            let path = format!("{}: ", one_line(&change.path()));
            let said = log.lines().rev().find_map(|line| line.strip_prefix(&path));
            let said = said.unwrap_or("not validated: the log of its check is gone");
            (said != "ok").then(|| format!("{path}{said}"))
        };
        changes.iter().filter_map(verdict).collect()
    });
    Ok(Evidence { changed, test: last.map(|(_, test)| test), unchecked })
}
