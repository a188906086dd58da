//! `answer`, `retry`, `skip` and `allow`. They write to the ledger, where a live runner finds them.

use anyhow::Result;

use super::target::{self, Which};
use crate::engine::{Journal, Run, steer};
use crate::error::{Exit, bad_input};
use crate::git::{Repo, Worktree};
use crate::guard::install::OWN_GIT_DIR;
use crate::ledger::lock::is_live;
use crate::plan::clean_path;
use crate::runner::pool;
use crate::runner::slot::Slot;
use crate::ui::out;
use crate::ui::story::{describe, is_news, subject};
use crate::ui::text::{hanging, one_line};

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
    change(&args.which, asks, |_, journal| steer::answer(journal, &args.id, &args.words.join(" ")))
}

pub fn retry(args: Steer) -> Result<Exit> {
    change(
        &args.which,
        |_| true,
        |_, journal| steer::retry(journal, target::task(journal.run(), &args.task)?, &args.words.join(" ")),
    )
}

pub fn skip(args: Steer) -> Result<Exit> {
    change(
        &args.which,
        |_| true,
        |_, journal| steer::skip(journal, target::task(journal.run(), &args.task)?, &args.words.join(" ")),
    )
}

pub fn allow(args: Allow) -> Result<Exit> {
    change(
        &args.which,
        |_| true,
        |repo, journal| {
            let key = target::task(journal.run(), &args.task)?;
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
        },
    )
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

fn change(
    which: &Which,
    fits: impl Fn(&Run) -> bool,
    decide: impl FnOnce(&Repo, &mut Journal) -> Result<()>,
) -> Result<Exit> {
    let (repo, mut ledger, mut journal) = which.ledger(fits)?;
    refuse_agents(&repo)?;
    let (writing, _) = ledger.begin_turn(&mut journal)?;
    decide(&repo, &mut journal)?;
    let records = ledger.store(&writing, &mut journal)?;
    drop(writing);
    let run = journal.run();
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
