//! `sync`: merges the branch that a run started from into the run branch, behind the test gate.

use anyhow::Result;

use super::gates;
use super::target::Which;
use super::view::View;
use crate::config::Overrides;
use crate::engine::{Event, Journal, Key, Run};
use crate::error::{Exit, bad_input};
use crate::git::Sha;
use crate::runner::access::Access;
use crate::runner::finish::Target;
use crate::runner::locate;
use crate::ui::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// The branch to bring in, which may be a remote one [default: the one that the run started from]
    branch: Option<String>,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    view: View,
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = gates::workspace(&args.overrides)?;
    let (repo, view) = (&workspace.repo, &args.view);
    let (_, journal) = locate::run_for(repo, args.which.plan.as_deref(), |run| run.opening.stack.is_empty())?;
    let (ours, before) = (journal.run().branch(), journal.run().tip);
    let branch = args.branch.or(journal.run().opening.origin.clone());
    let branch = branch.ok_or_else(|| bad_input(format!("{ours} started from no branch; name the one to bring in")))?;
    let head = repo.find_branch(&branch)?.or(repo.find_ref(&format!("refs/remotes/{branch}"))?);
    let head = head.ok_or_else(|| bad_input(format!("there is no branch {branch}; name the one to bring in")))?;
    let theirs = one_line(&branch);
    let mut access = Access::to_run(&workspace, journal.run().name())?;
    let run = access.run();
    if run.is_complete() && Target::new(repo, branch, head)?.holds(repo, run.tip)? {
        let text = format!("{theirs} already has all of {ours}; there is nothing to do.");
        return gates::conclude(view, &workspace, &access, Exit::Done, &text);
    }
    // A merge that an earlier `sync` began comes first, and may bring only a part of what is new.
    while unfinished(access.run()).is_some() || !repo.contains(access.run().tip, head)? {
        gates::check_ready(&access)?;
        let (key, _) = access.update(|journal| Ok(import(journal, &theirs, head)))?;
        let Some(rested) = gates::attend(view, &workspace, access, key)? else { return Ok(Exit::Interrupted) };
        access = rested;
        if !access.run()[key].is_landed() {
            let text = format!("{theirs} is not merged into {ours}. To go on with that: git sdd sync");
            return gates::conclude(view, &workspace, &access, Exit::Paused, &text);
        }
    }
    let idle = if access.run().tip == before { "; there is nothing to do" } else { "" };
    gates::conclude(view, &workspace, &access, Exit::Done, &format!("{ours} is up to date with {theirs}{idle}."))
}

fn unfinished(run: &Run) -> Option<Key> {
    run.active.iter().copied().find(|&key| run[key].import.is_some_and(|import| import.upstream))
}

fn import(journal: &mut Journal, branch: &str, head: Sha) -> Key {
    unfinished(journal.run()).unwrap_or_else(|| {
        let (key, title) = (journal.run().next_key(), format!("Merge {branch} into {}", journal.run().branch()));
        journal.record(Key::WHOLE, Event::Importing { title, head, upstream: true });
        key
    })
}
