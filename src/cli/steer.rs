//! `answer`, `retry`, `skip` and `allow`. They write to the ledger, where a live runner finds them.

use std::sync::Arc;

use anyhow::Result;

use super::target::{self, Which};
use crate::engine::kinship::identity;
use crate::engine::{Event, Journal, Key, Run, steer};
use crate::error::{Exit, bad_input};
use crate::git::{Repo, Worktree};
use crate::guard::install::OWN_GIT_DIR;
use crate::ledger::Ledger;
use crate::ledger::lock::is_live;
use crate::plan::clean_path;
use crate::runner::slot::Slot;
use crate::runner::{edits, locate, pool, stack};
use crate::ui::out;
use crate::ui::story::{describe, is_news, subject};
use crate::ui::text::{hanging, one_line, word};

#[derive(clap::Args)]
pub struct Answer {
    /// The question's id, as `status` shows it
    id: String,
    /// The answer. If the question has options, the first word is one of them
    #[arg(required = true)]
    words: Vec<String>,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Steer {
    /// The task's id
    task: String,
    words: Vec<String>,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Allow {
    /// The task's id
    task: String,
    /// Files, folders or globs, relative to the repository's root
    #[arg(required = true)]
    paths: Vec<String>,
    #[command(flatten)]
    which: Which,
}

pub fn answer(args: Answer) -> Result<Exit> {
    let asks = |run: &Run| run.questions.iter().any(|open| open.question.id.eq_ignore_ascii_case(&args.id));
    let found = args.which.ledger(asks)?;
    if args.which.plan.is_none() {
        let runs = locate::readable_runs(&found.0)?.0;
        let asking = runs.iter().map(|(_, journal)| journal.run()).filter(|run| asks(run));
        let choices: Vec<_> = asking.map(|run| format!("--plan {}", word(run.name()))).collect();
        if choices.len() > 1 {
            return Err(bad_input(format!("several runs have a question {}; add {}", args.id, choices.join(" or "))));
        }
    }
    change(found, |_, journal| steer::answer(journal, &args.id, &args.words.join(" ")))
}

pub fn retry(args: Steer) -> Result<Exit> {
    change_task(&args.which, &args.task, |_, journal, key| steer::retry(journal, key, &args.words.join(" ")))
}

pub fn skip(args: Steer) -> Result<Exit> {
    change_task(&args.which, &args.task, |_, journal, key| steer::skip(journal, key, &args.words.join(" ")))
}

pub fn allow(args: Allow) -> Result<Exit> {
    change_task(&args.which, &args.task, |repo, journal, key| {
        let clean = |path: &String| {
            clean_path(path, repo.root().to_str())
                .ok_or_else(|| bad_input(format!("{path} is not a path inside the repository")))
        };
        steer::allow(journal, key, args.paths.iter().map(clean).collect::<Result<_>>()?)?;
        // An agent gets its paths call by call, so that no two share one. A person has no next call.
        for number in pool::numbers(repo) {
            let guard = pool::guard_of(repo, number)
                .filter(|guard| guard.by_hand && guard.key == key && guard.run == journal.run().name());
            if let Some(mut guard) = guard {
                guard.scope.paths.extend(journal.run()[key].granted.iter().cloned());
                guard.write(&Worktree::git_dir_of(repo, &Slot::name_of(number)))?;
            }
        }
        Ok(())
    })
}

/// An agent that could steer its own run could change its own rules.
pub(super) fn refuse_agents(repo: &Repo) -> Result<()> {
    match std::env::var_os(OWN_GIT_DIR) {
        Some(git_dir) if std::path::Path::new(&git_dir).starts_with(repo.common_dir()) => {
            Err(bad_input("an agent of a run may not steer it; ask through your result"))
        }
        _ => Ok(()),
    }
}

fn change_task(which: &Which, id: &str, decide: impl FnOnce(&Repo, &mut Journal, Key) -> Result<()>) -> Result<Exit> {
    let (repo, ledger, journal) = which.ledger(|_| true)?;
    let edited = edits::pending(&repo, &ledger, journal.run(), &mut Vec::new());
    change((repo, ledger, journal), |repo, journal| {
        let key = target::task(journal.run(), id)?;
        let title = &journal.run()[key].def.title;
        let written = edited.iter().flat_map(|plan| &plan.tasks).find(|task| task.id.eq_ignore_ascii_case(id));
        if let Some(other) = written.filter(|task| identity(&task.title) != identity(title)) {
            let [ours, theirs] = [title, &other.title].map(|title| word(&one_line(title)));
            return Err(bad_input(format!(
                "task {id} is {ours} in the run, and {theirs} in the edited plan; give the title in place of the id"
            )));
        }
        decide(repo, journal, key)
    })
}

fn change(
    (repo, mut ledger, mut journal): (Arc<Repo>, Ledger, Journal),
    decide: impl FnOnce(&Repo, &mut Journal) -> Result<()>,
) -> Result<Exit> {
    refuse_agents(&repo)?;
    let (writing, _) = ledger.begin_turn(&mut journal)?;
    let before = stack::awaited(journal.run()).next().is_some().then(|| journal.run().clone());
    decide(&repo, &mut journal)?;
    let records = ledger.store(&writing, &mut journal)?;
    drop(writing);
    let run = journal.run();
    for record in records.iter().filter(|record| matches!(record.event, Event::Skipped { .. })) {
        before.iter().try_for_each(|before| stack::give_up(&repo, before, Some(record.key)))?;
    }
    for record in records.iter().filter(|record| is_news(&record.event)) {
        out::print(&format!("{}: {}\n", one_line(&subject(run, record.key)), hanging(&describe(run, record), 4)))?;
    }
    out::progress(if is_live(&repo, run.name()) {
        "The run is live, and takes it from here."
    } else {
        "Go on with: git sdd run"
    });
    Ok(Exit::Done)
}
