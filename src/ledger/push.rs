//! Sending runs to a remote.
//!
//! The notes that go are a new commit on the remote's own. This clone's notes commits never leave it, since their
//! history holds every run, and so the text of any plan that is to stay here.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::parcel::Shelf;
use super::transfer::{Outcome, Side, Transfer};
use super::{Ledger, names};
use crate::engine::{Event, Record};
use crate::git::{NOTES, RefMove, Repo};

/// How often other clones may get in first.
const RACES: u32 = 10;

/// Asked before a text leaves that git would not have sent: given the run's name and what the text is.
pub type Consent<'a> = &'a mut dyn FnMut(&str, &str) -> Result<bool>;

struct Push<'a> {
    repo: &'a Arc<Repo>,
    remote: &'a str,
    ours: &'a Shelf,
    consent: Consent<'a>,
    answers: BTreeMap<String, bool>,
    outcomes: BTreeMap<String, Outcome>,
}

/// What came of each of this clone's runs.
pub fn push(repo: &Arc<Repo>, remote: &str, consent: Consent) -> Result<Vec<(String, Outcome)>> {
    let ours = &Ledger::lock(repo).and_then(|_writing| Shelf::here(repo))?;
    let mut push = Push { repo, remote, ours, consent, answers: BTreeMap::new(), outcomes: BTreeMap::new() };
    let target = repo.push_target(remote);
    let mut theirs = Shelf::of_remote(repo, &target)?;
    let (mut batches, mut races) = (vec![ours.runs()], 0);
    while let Some(batch) = batches.pop() {
        theirs.fetch(repo, &target, &batch)?;
        let transfers = push.prepare(&batch, &theirs)?;
        if transfers.is_empty() {
            continue;
        }
        let sent = repo.push_refs(remote, &moves(repo, &theirs, &transfers)?);
        let runs: Vec<_> = transfers.iter().map(|&(name, _)| name).collect();
        if sent.is_ok() && batches.is_empty() {
            push.outcomes.extend(runs.into_iter().map(|name| (name.into(), Outcome::Carried)));
            break;
        }
        let before = std::mem::replace(&mut theirs, Shelf::of_remote(repo, &target)?);
        match sent {
            Err(_) if before != theirs && races < RACES => {
                races += 1;
                batches.push(runs);
            }
            // What the remote has against one run must not keep the others back.
            Err(_) if runs.len() > 1 => batches.extend(runs.into_iter().map(|name| vec![name])),
            sent => _ = push.outcomes.insert(runs[0].into(), sent.map_or_else(Outcome::Refused, |()| Outcome::Carried)),
        }
    }
    Ok(push.outcomes.into_iter().collect())
}

impl Push<'_> {
    /// The transfers to make. The outcome of every other run is recorded.
    fn prepare<'n>(&mut self, runs: &[&'n str], theirs: &Shelf) -> Result<Vec<(&'n str, Transfer)>> {
        let from = Side { shelf: self.ours, place: "here" };
        let to = Side { shelf: theirs, place: &format!("on {}", self.remote) };
        let mut transfers = Vec::new();
        for &name in runs {
            let outcome = match Transfer::plan(self.repo, name, from, to) {
                Ok(Ok(transfer)) => match private_text(self.repo, &transfer) {
                    Some(text) if !self.agrees(name, &text)? => Outcome::Withheld(text),
                    _ => {
                        transfers.push((name, transfer));
                        continue;
                    }
                },
                Ok(Err(outcome)) => outcome,
                Err(error) => Outcome::Refused(error),
            };
            self.outcomes.insert(name.into(), outcome);
        }
        // A fast-follow's plan is written from that of the run that waits for it.
        transfers.retain(|(name, transfer)| {
            let withheld = transfer.parcel.run.opening.stack.iter().find(|&run| self.answers.get(run) == Some(&false));
            let text = withheld.map(|run| format!("a plan that was written for sdd/{run}"));
            self.outcomes.extend(text.map(|text| ((*name).into(), Outcome::Withheld(text))));
            withheld.is_none()
        });
        Ok(transfers)
    }

    fn agrees(&mut self, run: &str, text: &str) -> Result<bool> {
        if !self.answers.contains_key(run) {
            self.answers.insert(run.into(), (self.consent)(run, text)?);
        }
        Ok(self.answers[run])
    }
}

/// What the transfer would publish that the user has kept out of git, if anything.
fn private_text(repo: &Repo, transfer: &Transfer) -> Option<String> {
    let opening = &transfer.parcel.run.opening;
    let has_file = opening.goal.is_none();
    let private = |record: &Record| {
        let Event::Copied(copy) = &record.event else { return None };
        let spec = copy.spec.as_ref().filter(|spec| !spec.given && repo.ignores(&spec.path).unwrap_or(true));
        let plan = (has_file && !copy.on_branch).then_some(&opening.plan);
        plan.or(spec.map(|spec| &spec.path)).map(|path| format!("the text of {path}, which is kept out of git"))
    };
    transfer.news().iter().find_map(private)
}

/// The moves of one atomic push.
fn moves(repo: &Repo, theirs: &Shelf, transfers: &[(&str, Transfer)]) -> Result<Vec<RefMove>> {
    let (mut moves, mut notes) = (Vec::new(), Vec::new());
    let to = |name: String, sha| RefMove { from: theirs.get(&name), name, to: Some(sha) };
    for (name, transfer) in transfers {
        moves.extend(transfer.moves.iter().cloned());
        moves.extend(transfer.pages.last().map(|(anchor, _)| to(names::ledger(name), *anchor)));
        notes.extend(transfer.landings.iter().chain(&transfer.pages).map(|(object, text)| (*object, text.as_str())));
    }
    if !notes.is_empty() {
        let runs: Vec<_> = transfers.iter().map(|(name, _)| format!("sdd/{name}")).collect();
        let message = format!("Push {}", runs.join(", "));
        moves.push(to(NOTES.into(), repo.commit_notes(theirs.get(NOTES), &notes, &message)?));
    }
    Ok(moves)
}
