//! The plan's file in the user's checkout, and whether it is an edit of the run's copy.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{history, locate};
use crate::engine::{Event, Record, Run, kinship};
use crate::git::{Repo, Sha};
use crate::ledger::Ledger;
use crate::plan::{self, Layout, Plan, clean_path, untick};
use crate::plans;

/// Tells one clone's copies from another's.
pub(super) fn place(repo: &Repo) -> String {
    Sha::of_place(repo.common_dir())
}

/// The plan's file, if that and not the run's copy is to be read.
pub(super) fn file(
    repo: &Repo,
    (ledger, run): (&Ledger, &Run),
    given: Option<&Path>,
    warnings: &mut Vec<String>,
) -> Result<Option<PathBuf>> {
    let known_as = &run.opening.plan;
    let given = given.filter(|path| locate::plan_path(repo, path).is_ok_and(|path| path == *known_as));
    // A ledger may have been fetched, so a path from it is followed only inside the checkout.
    let inside = clean_path(known_as, None).filter(|path| path == known_as && run.opening.stack.is_empty());
    let path = given.map(Path::to_owned).or_else(|| inside.map(|path| repo.root().join(path)));
    let Some(path) = path.filter(|path| path.is_file() && run.opening.goal.is_none()) else { return Ok(None) };
    let Ok(text) = plans::read(&path) else { return Ok(Some(path)) };
    if is_next_plan(repo, run, &text) {
        warnings.push(format!("{known_as} holds another plan now; `git sdd run {known_as}` runs that"));
        return Ok(None);
    }
    if run.opening.origin.is_some() && repo.current_branch()? != run.opening.origin {
        if !is_alike(&text, &run.copy.source) {
            let origin = run.opening.origin.as_deref().unwrap_or_default();
            warnings.push(format!(
                "{known_as} differs from the run's copy, which stays: edits count only on the branch {origin}"
            ));
        }
        return Ok(None);
    }
    // A copy that was made in another clone is later than any text that the run has had before.
    if run.copy.place != place(repo) {
        let at_start = repo.read_text(run.opening.start, known_as).ok().flatten().map(|(_, text)| text);
        let had = |record: &Record| matches!(&record.event, Event::Copied(copy) if is_alike(&text, &copy.source));
        let is_older = !is_alike(&text, &run.copy.source) && ledger.records()?.iter().any(had);
        if is_older {
            warnings.push(format!("{known_as} is older than the run's copy, which was edited elsewhere and stays"));
        }
        if is_older || at_start.is_some_and(|start| text.lines().eq(start.lines())) {
            return Ok(None);
        }
    }
    Ok(Some(path))
}

/// Whether the run is over and merged, and this text of its file is a plan for a run of its own.
pub(super) fn is_next_plan(repo: &Repo, run: &Run, text: &str) -> bool {
    let parse = |text| plan::parse(text, &Layout::default()).ok();
    run.is_complete()
        && !is_alike(text, &run.copy.source)
        && parse(&run.copy.source).zip(parse(text)).is_some_and(|(old, new)| kinship::is_another(&old, &new))
        && repo.head().is_ok_and(|head| history::is_merged(repo, run, head))
}

fn is_alike(one: &str, other: &str) -> bool {
    one == other || untick(one).lines().eq(untick(other).lines())
}

/// The plan as the next runner will take it, if that is not as the run has it.
pub fn pending(repo: &Repo, ledger: &Ledger, run: &Run, warnings: &mut Vec<String>) -> Option<Plan> {
    let text = plans::read(&file(repo, (ledger, run), None, warnings).ok()??).ok()?;
    (!is_alike(&text, &run.copy.source)).then(|| plan::parse(&text, &Layout::default()).ok())?
}

/// For a command that goes by the ledger alone.
pub fn warnings(repo: &Repo, ledger: &Ledger, run: &Run) -> Vec<String> {
    let (plan, mut warnings) = (&run.opening.plan, Vec::new());
    if pending(repo, ledger, run, &mut warnings).is_some() {
        warnings.push(format!("{plan} has edits that the run has not had; `git sdd run {plan}` takes them in"));
    }
    warnings
}
