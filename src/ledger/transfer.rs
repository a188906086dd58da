//! What it takes to bring one repository's copy of a run up to another's. `push` and `fetch` differ only in which is which.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::names;
use super::parcel::{Parcel, Shelf};
use crate::engine::Record;
use crate::git::{NOTES, RefMove, Repo, Sha};

/// A repository's runs, and how to say where they are: "here", or "on origin".
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub shelf: &'a Shelf,
    pub place: &'a str,
}

/// What came of one run.
pub enum Outcome {
    Carried,
    Same,
    /// The receiving side has more of it.
    Behind,
    /// Its text is not in git, and the user did not agree to send it.
    Withheld(String),
    /// It can move once the user has done what the text says.
    Held(String),
    Refused(anyhow::Error),
}

pub(super) struct Transfer {
    pub parcel: Parcel,
    /// How many of its records the receiver has.
    known: usize,
    /// The branch and the run's refs, but for the ledger's.
    pub moves: Vec<RefMove>,
    /// The notes to write: pages, oldest first, and those of landings.
    pub pages: Vec<(Sha, String)>,
    pub landings: Vec<(Sha, String)>,
}

impl Transfer {
    /// The inner error says why there is nothing to carry; the outer one, why the run is refused.
    pub fn plan(repo: &Arc<Repo>, name: &str, from: Side, to: Side) -> Result<Result<Transfer, Outcome>> {
        let unfit = |side: Side| format!("its ledger {} cannot be used", side.place);
        let Some(source) = from.shelf.parcel(repo, name).with_context(|| unfit(from))? else {
            bail!("it has no notes {}, so there is no ledger to carry", from.place);
        };
        let target = to.shelf.parcel(repo, name).with_context(|| unfit(to))?;
        let both = format!("{} and {}", from.place, to.place);
        let way_out = format!(
            "To give this clone's up for the other, run `git branch -m sdd/{name} NEW-NAME` and `git update-ref -d {}`, then fetch.",
            names::ledger(name)
        );
        let (ahead, behind) = match &target {
            Some(target) if target.identity() != source.identity() => {
                bail!("two different runs have this name, {both}.\n{way_out}")
            }
            Some(target) => (!target.continues(&source), !source.continues(target)),
            None => (true, false),
        };
        ensure!(!(ahead && behind), "it has diverged: it went on both {both}.\n{way_out}");
        if ahead {
            source.check(repo).with_context(|| unfit(from))?;
        }
        if target.is_none() {
            ensure!(!is_taken(repo, to.shelf, &source), "{}: its pages are another run's", unfit(from));
        }
        let branch = Branches { repo, source: &source, target: target.as_ref(), ahead };
        let moved = branch.reconcile(to.shelf.get(&names::branch(name))).with_context(|| {
            format!("its branch has diverged, with different commits {both}; merge them on sdd/{name}, then try again")
        })?;
        let mut transfer = Transfer {
            known: target.as_ref().map_or(0, |target| target.records.len()),
            parcel: source,
            moves: Vec::new(),
            pages: Vec::new(),
            landings: Vec::new(),
        };
        if ahead {
            transfer.add_ledger(repo, to.shelf, target.as_ref())?;
        }
        transfer.moves.extend(moved);
        Ok(match (ahead || !transfer.moves.is_empty(), behind) {
            (true, _) => Ok(transfer),
            (false, true) => Err(Outcome::Behind),
            (false, false) => Err(Outcome::Same),
        })
    }

    /// The records that the receiver lacks.
    pub fn news(&self) -> &[Record] {
        self.parcel.records.get(self.known..).unwrap_or_default()
    }

    fn add_ledger(&mut self, repo: &Repo, to: &Shelf, target: Option<&Parcel>) -> Result<()> {
        let (parcel, name) = (&self.parcel, self.parcel.run.name());
        for (name, &sha) in parcel.refs.iter().filter(|&(name, &sha)| to.get(name) != Some(sha)) {
            self.moves.push(RefMove { name: name.clone(), from: to.get(name), to: Some(sha) });
        }
        for (old, sha) in to.refs_of(name) {
            // Work that has landed needs no ref of its own. Any other stays, whoever made it.
            let dropped = old != names::ledger(name) && !parcel.refs.contains_key(&old);
            if dropped && repo.contains(parcel.run.tip, sha).unwrap_or(false) {
                self.moves.push(RefMove { name: old, from: Some(sha), to: None });
            }
        }
        let shared = target.map_or(0, |target| parcel.pages.iter().zip(&target.pages).filter(|(a, b)| a == b).count());
        self.pages = parcel.pages[shared..].to_vec();
        for (commit, text) in parcel.landing_notes(repo)? {
            if to.get(NOTES).map(|notes| repo.read_note(notes, commit)).transpose()?.flatten().is_none() {
                self.landings.push((commit, text));
            }
        }
        Ok(())
    }
}

/// Whether a run of another name has the same anchors, so that its pages would be overwritten.
fn is_taken(repo: &Repo, shelf: &Shelf, parcel: &Parcel) -> bool {
    let others = shelf.runs().into_iter().filter(|&other| other != parcel.run.name());
    let mut anchors =
        others.filter_map(|other| shelf.get(&names::ledger(other))).flat_map(|tip| repo.first_parents(tip));
    anchors.any(|anchor| anchor.sha == parcel.identity())
}

/// The user may commit on the run branch in any clone, so it moves apart from the ledger.
struct Branches<'a> {
    repo: &'a Repo,
    source: &'a Parcel,
    target: Option<&'a Parcel>,
    /// The source's ledger is the longer.
    ahead: bool,
}

impl Branches<'_> {
    /// How the receiver's branch moves from `theirs`, if at all. Fails if a commit would be dropped that no ledger gave up.
    fn reconcile(&self, theirs: Option<Sha>) -> Result<Option<RefMove>> {
        let Branches { repo, source, target, ahead } = *self;
        let moved = |to| Some(RefMove { name: names::branch(source.run.name()), from: theirs, to: Some(to) });
        let Some(theirs) = theirs else {
            // The branch of a complete run was deleted because it was merged.
            let finished = !ahead && target.is_some_and(|target| target.run.is_complete());
            return Ok(source.branch.filter(|_| !finished).and_then(moved));
        };
        // A branch that was left behind its ledger would be taken for one that the user rewound.
        let ours = source.branch.unwrap_or(source.run.tip);
        let (newer, older) = match target {
            Some(target) if !ahead => (target, Some(source)),
            _ => (source, target),
        };
        Ok(if ours == theirs || newer.has_left(repo, ours)? {
            None
        } else if newer.has_left(repo, theirs)? {
            moved(ours)
        } else if older.is_some_and(|older| older.run.tip == ours) || repo.contains(theirs, ours)? {
            None
        } else {
            ensure!(repo.contains(ours, theirs)?, "neither {} nor {} holds the other", ours.short(), theirs.short());
            moved(ours)
        })
    }
}
