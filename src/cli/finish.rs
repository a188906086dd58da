//! `finish`: merges a complete run into the current branch, or opens a pull request for it.

use std::sync::Arc;

use anyhow::Result;

use super::gates;
use super::pull_request::PullRequest;
use super::target::Which;
use crate::config::Overrides;
use crate::engine::{Key, Run};
use crate::error::{Exit, bad_input, needs_person};
use crate::git::{Repo, Sha};
use crate::runner::finish::{Finisher, Target, Update};
use crate::runner::site::TEST_LOG;
use crate::runner::{Workspace, edits, flags, locate};
use crate::trailers::Trailers;
use crate::ui::questions::which;
use crate::ui::text::{count, one_line, word};
use crate::ui::{out, status};

#[derive(clap::Args)]
pub struct Args {
    /// Make one commit a task, with its trailers and its note, in place of merge commits
    #[arg(long, conflicts_with = "pr")]
    linear: bool,
    /// Push the run branch and open a pull request with gh; your checkout stays as it is
    #[arg(long)]
    pr: bool,
    /// Where --pr pushes to [default: where `git push` would on the branch that the run started from]
    #[arg(long, requires = "pr")]
    remote: Option<String>,
    /// The shell command that runs the tests; "" is none
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
    /// Set a variable for setup and tests; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = crate::config::assignment)]
    env: Vec<(String, String)>,
    #[command(flatten)]
    which: Which,
    /// More options for `gh pr create`, such as --draft
    #[arg(last = true, requires = "pr")]
    gh_options: Vec<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = gates::workspace(&Overrides { test: args.test, env: args.env, ..Overrides::default() })?;
    let repo = &workspace.repo;
    let found = locate::run_for(repo, args.which.plan.as_deref(), |run| run.opening.stack.is_empty())?;
    edits::warnings(repo, &found.0, found.1.run()).iter().for_each(|warning| out::warn(warning));
    let workspace = workspace.for_run(found.1.run())?;
    let mut finisher = Finisher::open(&workspace, found)?;
    let run = finisher.run();
    refuse_unfinished(run)?;
    let target = target(&workspace, run, args.pr)?;
    let (from, into, tip) = (run.branch(), one_line(&target.branch), run.tip);

    let merge = (!target.holds(repo, tip)?).then(|| target.merge(repo, tip)).transpose()?;
    let unchanged = repo.read_commit(target.head)?.tree;
    let Some(merge) = merge.filter(|merge| merge.tree != unchanged || !merge.conflicts.is_empty()) else {
        if !run.is_delivered() {
            finisher.delivered(&target.branch, target.head, None)?;
        }
        return say(format!("{into} already has all of {from}; there is nothing to do.{}", others(repo, &target)?));
    };
    if let Some(url) = run.pull_request().filter(|(pushed, _)| args.pr && *pushed == tip).map(|(_, url)| url) {
        return say(format!("{from} already has a pull request; there is nothing to do: {}", one_line(url)));
    }
    if !merge.conflicts.is_empty() {
        let files: String = merge.conflicts.iter().map(|path| format!("\n    {}", one_line(path))).collect();
        return Err(needs_person(format!("{from} conflicts with {into} in:{files}\n{}", advice(repo, run, &target))));
    }

    let request = args.pr.then(|| PullRequest::prepare(repo, &target.branch, args.remote, args.gh_options));
    let request = request.transpose()?;
    let merged = finisher.merge_commit(&target, merge.tree)?;
    if request.is_none() {
        // The tests may take long, so this is looked at before them as well as after.
        Update::check(repo, &target, merged)?;
    }
    if !test(&workspace, &mut finisher, &target, merged)? {
        return Ok(Exit::Interrupted);
    }
    if let Some(request) = request {
        let url = request.open(repo, finisher.run())?;
        finisher.delivered(&target.branch, tip, Some(url.clone()))?;
        return say(one_line(&url));
    }
    let commit = if args.linear { finisher.linear_commits(&target, merge.tree)? } else { merged };
    Update::check(repo, &target, commit)?.apply(repo, &format!("sdd finish {from}"))?;
    finisher.delivered(&target.branch, commit, None)?;
    let tasks = count(finisher.run().planned().filter(|task| task.is_landed()).count(), "task");
    let untested = if finisher.run().has_any_pass() { "" } else { " No tests have passed on the result." };
    say(format!(
        "Merged {from} into {into}, now at {}: {tasks}.{untested}\n`git sdd clean` removes the worktrees.",
        commit.short()
    ))
}

fn say(text: String) -> Result<Exit> {
    out::print(&(text + "\n")).map(|()| Exit::Done)
}

/// A line for each complete run that the target lacks, since `finish` may have been meant for one of those.
fn others(repo: &Arc<Repo>, target: &Target) -> Result<String> {
    let runs = locate::all_runs(repo)?;
    let waits = |run: &&Run| run.is_complete() && !run.is_delivered() && !target.holds(repo, run.tip).unwrap_or(true);
    let line = |run: &Run| format!("\n{} is not merged: git sdd finish --plan {}", run.branch(), word(run.name()));
    Ok(runs.iter().map(|(_, journal)| journal.run()).filter(waits).map(line).collect())
}

fn refuse_unfinished(run: &Run) -> Result<()> {
    if run.is_complete() {
        return Ok(());
    }
    let left = match run.unfinished {
        0 => "its final checks are still to pass".into(),
        left => format!("it has {} to go", count(left, "task")),
    };
    let next = status::next(run, run.state(false)).unwrap_or_default();
    Err(needs_person(format!("{} is not complete: {left}. Next: {next}", run.branch())))
}

/// The current branch; for a pull request, the one that the run started from.
fn target(workspace: &Workspace, run: &Run, for_request: bool) -> Result<Target> {
    let repo = &workspace.repo;
    let origin = run.opening.origin.clone().filter(|_| for_request);
    let branch = origin.or(repo.current_branch()?).filter(|branch| *branch != run.branch());
    let switch = || bad_input(format!("switch to the branch that {} is to go into, then run this again", run.branch()));
    let branch = branch.ok_or_else(switch)?;
    let gone =
        || bad_input(format!("the branch {branch}, which {} is to go into, is gone; create it again", run.branch()));
    let head = repo.find_branch(&branch)?.ok_or_else(gone)?;
    Target::new(repo, branch, head)
}

/// Fails unless the merged result passes the tests, or has before. Returns false on an interrupt.
fn test(workspace: &Workspace, finisher: &mut Finisher, target: &Target, commit: Sha) -> Result<bool> {
    let run = finisher.run();
    if let Err(lost) = flags::require_tests(workspace, run) {
        // Whatever the runner put on the branch has been through the gates, if the run had any.
        let is_ours = !Trailers::read(&workspace.repo.read_commit(commit)?.message).is_empty();
        return if commit == run.tip && is_ours && run.has_any_pass() { Ok(true) } else { Err(lost) };
    }
    let Some(command) = workspace.settings.test(run) else { return Ok(true) };
    if finisher.has_passed(command, commit)? {
        return Ok(true);
    }
    out::progress(&format!("Testing the merged result with `{command}`"));
    let Some(test) = finisher.test(command, commit)? else { return Ok(false) };
    if test.passed {
        return Ok(true);
    }
    let run = finisher.run();
    let output = gates::excerpt(&workspace.repo, run, Key::WHOLE, TEST_LOG);
    let (from, into) = (run.branch(), &target.branch);
    if commit == run.tip {
        let advice = format!("Nothing was changed. Commit a fix on {from}, or add a task to the plan and run it.");
        return Err(needs_person(format!("the tests fail on {from}:\n{output}{advice}")));
    }
    Err(needs_person(format!(
        "the tests fail once {from} is merged with {into}:\n{output}{}",
        advice(&workspace.repo, run, target)
    )))
}

fn advice(repo: &Repo, run: &Run, target: &Target) -> String {
    let named = run.opening.origin.as_ref() != Some(&target.branch);
    let branch = if named { format!(" {}", word(&target.branch)) } else { String::new() };
    let which = which(repo, run);
    format!(
        "Nothing was changed. `git sdd sync{branch}{which}` has an agent settle that on the run branch; then run this again."
    )
}
