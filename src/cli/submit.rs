//! `submit`: sends the work in this worktree through its task's gates.

use anyhow::Result;

use super::gates;
use super::view::View;
use crate::config::Overrides;
use crate::engine::event::{Called, Work};
use crate::engine::item::Kind;
use crate::engine::path::{Step, step};
use crate::engine::{self, Event, Journal, Key, Run, Settings, steer};
use crate::error::{Exit, needs_person};
use crate::git::Sha;
use crate::runner::access::Access;
use crate::runner::desk::Desk;
use crate::runner::site::{HOOK_LOG, TEST_LOG};
use crate::runner::{Workspace, interrupt};
use crate::ui::out;
use crate::ui::story::raised;
use crate::ui::text::{hanging, one_line, some_of, word};

#[derive(clap::Args)]
pub struct Args {
    /// What you did: the reviewer reads it, and uncommitted changes are committed with it [default: the task's title]
    #[arg(short, long)]
    message: Option<String>,
    /// Submit the task although it changes nothing
    #[arg(long)]
    allow_empty: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    view: View,
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = gates::workspace(&args.overrides)?;
    let (guard, number) = Desk::here()?;
    let (key, settings) = (guard.key, &workspace.settings);
    let mut access = Access::to_run(&workspace, &guard.run)?;
    gates::check_ready(&access)?;
    let mut desk = Desk::open(&workspace, access.run(), number)?;

    let guest = access.is_guest();
    if access.update(|journal| take_back(journal, settings, key, guest))?.0 {
        if step(access.run(), settings, key) == Some(Step::CatchUp) {
            let Some(caught_up) = gates::attend(&args.view, &workspace, access, key)? else {
                return Ok(Exit::Interrupted);
            };
            access = caught_up;
        }
        if !hand_in(&args, &workspace, &mut access, &mut desk, key)? {
            return Ok(Exit::Interrupted);
        }
    } else if access.run()[key].end.is_none() {
        out::warn("your last submission is still with the gates; changes made since then are not part of it");
    }
    match gates::attend(&args.view, &workspace, access, key)? {
        Some(access) => {
            let (exit, text) = verdict(&workspace, access.run(), desk, key)?;
            gates::conclude(&args.view, &workspace, &access, exit, &text)
        }
        None => Ok(Exit::Interrupted),
    }
}

/// Makes the task wait for a submission. Returns false if it has ended, or a live runner is busy with the last one.
fn take_back(journal: &mut Journal, settings: &Settings, key: Key, guest: bool) -> Result<bool> {
    let (run, task) = (journal.run(), &journal.run()[key]);
    if task.end.is_some() {
        return Ok(false);
    }
    let Some(attempt) = task.in_hand().filter(|attempt| attempt.by_hand) else {
        let id = word(&task.def.id);
        return Err(needs_person(format!(
            "task {id} was begun again or handed to the agents; `git sdd start {id}` takes it back"
        )));
    };
    if guest && !attempt.due && !gates::is_at_rest(run, settings, key) {
        return Ok(false);
    }
    // With no runner, an open call is the review of a `submit` that was killed.
    if let Some(role) = task.calling.as_ref().filter(|_| !guest).map(|calling| calling.role) {
        journal.record(key, Event::Called(Called::interrupted(role)));
    }
    if step(journal.run(), settings, key) != Some(Step::ByHand) {
        steer::claim(journal, key)?;
    }
    Ok(true)
}

/// Records the worktree's work as the task's. Returns false on an interrupt.
fn hand_in(args: &Args, workspace: &Workspace, access: &mut Access, desk: &mut Desk, key: Key) -> Result<bool> {
    desk.refit(access.run())?;
    let task = access.run()[key].def.clone();
    let given = args.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
    let message = given.map_or_else(|| format!("Task {}: {}", task.id, task.title), String::from);
    let cancel = interrupt::cancel_on_signal()?;
    let work = desk.collect(&message, &cancel)?;
    if cancel.is_cancelled() {
        return Ok(false);
    }
    if !work.removed.is_empty() {
        let (paths, id) = (some_of(&work.removed), word(&task.id));
        out::warn(&format!("left out, as not among the task's files: {paths}; `git sdd allow {id} PATH...` adds them"));
    }
    if !work.rescued.is_empty() {
        out::warn(&crate::ui::story::rescued(&work.rescued));
    }
    access.update(|journal| {
        let (run, settings) = (journal.run(), &workspace.settings);
        // A live runner may have merged the run branch in meanwhile, and this work would undo that.
        let waits = matches!(step(run, settings, key), Some(Step::ByHand | Step::Paused | Step::Ask { .. }));
        let Some(attempt) =
            run[key].in_hand().filter(|attempt| waits && attempt.by_hand && attempt.head == desk.start())
        else {
            return Err(needs_person("the task changed while its work was being collected; submit again"));
        };
        if is_empty(&work, attempt.base) && !args.allow_empty {
            return Err(needs_person("none of the task's files has changed; if none has to, pass --allow-empty"));
        }
        engine::submit(journal, settings, key, &work, given.unwrap_or("Done by hand").into());
        Ok(())
    })?;
    desk.accept(&work).map(|()| true)
}

fn is_empty(work: &Work, base: Sha) -> bool {
    work.head == base && !work.refused && work.unresolved.is_empty() && work.strays.is_empty()
}

/// Leaves the worktree ready for what comes next, and says what that is.
fn verdict(workspace: &Workspace, run: &Run, mut desk: Desk, key: Key) -> Result<(Exit, String)> {
    let (task, id) = (&run[key], one_line(&run[key].def.id));
    if task.end.is_some() {
        if let Some((commit, paths)) = desk.leave()? {
            out::warn(&format!("changes that did not land are kept as commit {}: {}", commit.short(), some_of(&paths)));
        }
        let (exit, end) = if task.is_landed() {
            (Exit::Done, format!("has landed on {}", run.branch()))
        } else {
            (Exit::Paused, "was skipped".into())
        };
        return Ok((exit, format!("Task {id} {end}. This worktree goes back to the pool; do no more work in it.")));
    }
    let by_hand = task.in_hand().is_some_and(|attempt| attempt.by_hand);
    let conflicts = if by_hand { desk.refit(run)? } else { Vec::new() };
    let mut text = format!("Task {id} has not landed.\n");
    for tracked in task.open_items() {
        text += &format!("\n{}\n", hanging(&raised(&tracked.item), 4));
        let log =
            [(Kind::Tests, TEST_LOG), (Kind::Hook, HOOK_LOG)].into_iter().find(|(kind, _)| *kind == tracked.item.kind);
        text.extend(log.map(|(_, log)| gates::excerpt(&workspace.repo, run, key, log)));
    }
    if !conflicts.is_empty() {
        text += &format!("\nSettle the conflict markers in: {}\n", one_line(&some_of(&conflicts)));
    }
    let below: Vec<_> = run.foundations(key).into_iter().map(|below| one_line(&run[below].def.id)).collect();
    text += &match step(run, &workspace.settings, key) {
        Some(Step::Land) if !below.is_empty() => format!("\nIt lands after task {}: git sdd run", some_of(&below)),
        Some(Step::ByHand) => "\nFix that in this worktree, then: git sdd submit".into(),
        _ => "\nAnswer the question, or fix what it is about. Then, in this worktree: git sdd submit".into(),
    };
    Ok((Exit::Paused, text))
}
