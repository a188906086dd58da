//! Taking in a remote's runs, one at a time. Nothing of a run is stored before all of it has been checked.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::parcel::Shelf;
use super::transfer::{Outcome, Side, Transfer};
use super::{Ledger, lock, names};
use crate::git::{NOTES, RefMove, Repo, Sha};
use crate::runner::branch::occupied;

/// What came of each of the remote's runs.
pub fn fetch(repo: &Arc<Repo>, remote: &str) -> Result<Vec<(String, Outcome)>> {
    let theirs = Shelf::of_remote(repo, remote)?;
    theirs.fetch(repo, remote, &theirs.runs())?;
    let from = Side { shelf: &theirs, place: &format!("on {remote}") };
    let take = |name: &str| (name.to_owned(), take(repo, name, from).unwrap_or_else(Outcome::Refused));
    Ok(theirs.runs().into_iter().map(take).collect())
}

fn take(repo: &Arc<Repo>, name: &str, from: Side) -> Result<Outcome> {
    // The name becomes that of a lock file.
    ensure!(names::slug(name) == name, "that is not a run's name");
    let runner = lock::runner(repo, name)?;
    let _writing = Ledger::lock(repo)?;
    let transfer = match Transfer::plan(repo, name, from, Side { shelf: &Shelf::here(repo)?, place: "here" })? {
        Ok(transfer) => transfer,
        Err(outcome) => return Ok(outcome),
    };
    if runner.is_none() {
        return Ok(Outcome::Held("it is running here; stop it, then fetch again".into()));
    }
    if let Some(reason) = occupied(repo, name)? {
        return Ok(Outcome::Held(reason));
    }
    store(repo, name, &transfer).map(|()| Outcome::Carried)
}

/// In a runner's own order, so that a kill leaves an earlier state of the run, and the next fetch does the rest.
fn store(repo: &Repo, name: &str, transfer: &Transfer) -> Result<()> {
    let mut spent = Vec::new();
    for RefMove { name: reference, from, to } in &transfer.moves {
        let Some(to) = *to else {
            spent.push(reference.clone());
            continue;
        };
        if let Some(from) = from.filter(|&from| !repo.contains(to, from).unwrap_or(false)) {
            repo.set_ref(&names::saved(name, from), from)?;
        }
        ensure!(repo.swap_ref(reference, *from, to)?, "{reference} moved during the fetch; fetch again");
    }
    let write = |notes: &[(Sha, String)]| {
        let notes: Vec<_> = notes.iter().map(|(object, text)| (*object, text.as_str())).collect();
        let old = repo.find_ref(NOTES)?;
        let new = repo.commit_notes(old, &notes, &format!("Fetch sdd/{name}"))?;
        ensure!(repo.swap_ref(NOTES, old, new)?, "{NOTES} moved during the fetch; fetch again");
        Ok(())
    };
    if !transfer.landings.is_empty() {
        write(&transfer.landings)?;
    }
    for page in &transfer.pages {
        repo.set_ref(&names::ledger(name), page.0)?;
        write(std::slice::from_ref(page))?;
    }
    repo.delete_refs(&spent)
}
