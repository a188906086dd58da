//! All of one run as one repository has it: its ledger, the notes on its landings, its refs and its branch.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Ledger, names, vet};
use crate::engine::{Event, Key, Record, Run};
use crate::git::{NOTES, Repo, Sha};
use crate::trailers::Trailers;

/// The refs that travel, of this clone or of a remote.
#[derive(PartialEq)]
pub struct Shelf {
    refs: BTreeMap<String, Sha>,
    is_ours: bool,
}

pub struct Parcel {
    pub run: Run,
    pub records: Vec<Record>,
    /// Each anchor with its text, oldest first. There is at least one.
    pub pages: Vec<(Sha, String)>,
    /// Those under `refs/sdd/runs/NAME/`, but for the ledger's.
    pub refs: BTreeMap<String, Sha>,
    pub branch: Option<Sha>,
    notes: Sha,
}

fn globs() -> [String; 3] {
    [NOTES.into(), format!("{}/**", names::RUNS), names::branch("**")]
}

impl Shelf {
    /// Whoever holds [`Ledger::lock`] gets the runs as they are at one instant.
    pub fn here(repo: &Repo) -> Result<Shelf> {
        Ok(Shelf { refs: repo.refs(&globs())?.into_iter().collect(), is_ours: true })
    }

    pub fn of_remote(repo: &Repo, remote: &str) -> Result<Shelf> {
        Ok(Shelf { refs: repo.remote_refs(remote, &globs().each_ref().map(String::as_str))?, is_ours: false })
    }

    /// Fetches the objects of these runs.
    pub fn fetch(&self, repo: &Repo, remote: &str, runs: &[&str]) -> Result<()> {
        let of_run = |run: &&str| self.refs_of(run).into_values().chain(self.get(&names::branch(run)));
        repo.fetch_objects(remote, runs.iter().flat_map(of_run).chain(self.get(NOTES)))
    }

    pub fn get(&self, name: &str) -> Option<Sha> {
        self.refs.get(name).copied()
    }

    pub fn runs(&self) -> Vec<&str> {
        self.refs.keys().filter_map(|name| names::run_of(name)).collect()
    }

    pub fn refs_of(&self, run: &str) -> BTreeMap<String, Sha> {
        let prefix = format!("{}/{run}/", names::RUNS);
        self.refs.iter().filter(|(name, _)| name.starts_with(&prefix)).map(|(name, &sha)| (name.clone(), sha)).collect()
    }

    /// The run of this name, unless there is none or its notes are gone.
    pub fn parcel(&self, repo: &Arc<Repo>, name: &str) -> Result<Option<Parcel>> {
        let mut refs = self.refs_of(name);
        let Some((notes, tip)) = self.get(NOTES).zip(refs.remove(&names::ledger(name))) else { return Ok(None) };
        let mut ledger = Ledger::unread(repo, name);
        let records = ledger.news_in(Some(notes), Some(tip))?;
        let Some((last, _)) = ledger.page else { return Ok(None) };
        let mut pages = Vec::new();
        for anchor in repo.first_parents(last) {
            let text = String::from_utf8(repo.read_note(notes, anchor.sha)?.unwrap_or_default())?;
            ensure!(text.ends_with('\n'), "the note on {} is cut short", anchor.sha);
            // Whatever an anchor held would travel with the run, unaudited.
            let bare = anchor.parents.len() < 2 && anchor.tree == repo.edit_tree(None, &[])?;
            ensure!(bare, "{} is not an anchor", anchor.sha);
            pages.push((anchor.sha, text));
        }
        ensure!(!pages.is_empty(), "{last} is not an anchor");
        pages.reverse();
        vet::numbers(&records)?;
        let run = Run::replay(&records).context("it is damaged")?;
        ensure!(run.name() == name, "it belongs to another run");
        // Until it is merged, nothing else need reach the head of a branch that is being brought in.
        for task in run.all().iter().filter(|task| self.is_ours && task.end.is_none()) {
            refs.extend(task.import.map(|import| (names::work(name, task.key(), import.head), import.head)));
        }
        Ok(Some(Parcel { run, records, pages, refs, branch: self.get(&names::branch(name)), notes }))
    }
}

impl Parcel {
    /// Tells this run from any other, even of the same name.
    pub fn identity(&self) -> Sha {
        self.pages[0].0
    }

    /// Whether this ledger has all that the other has.
    pub fn continues(&self, other: &Parcel) -> bool {
        let last = other.pages.len() - 1;
        let (anchor, text) = &other.pages[last];
        self.pages.starts_with(&other.pages[..last])
            && self.pages.get(last).is_some_and(|(ours, longer)| ours == anchor && longer.starts_with(text))
    }

    /// Whether the ledger says that the branch was at `commit`, and has since been taken elsewhere.
    pub fn has_left(&self, repo: &Repo, commit: Sha) -> Result<bool> {
        let was_at = self.records.iter().any(|record| match record.event {
            Event::Branched { tip, .. } | Event::Moved { tip } | Event::Landed { commit: tip, .. } => tip == commit,
            _ => false,
        });
        Ok(was_at && !repo.contains(self.run.tip, commit)?)
    }

    /// The notes on the run's landings. Trailers tell those from any other commit that a ledger may name.
    pub fn landing_notes(&self, repo: &Repo) -> Result<Vec<(Sha, String)>> {
        let mut notes = BTreeMap::new();
        for record in &self.records {
            let Event::Landed { commit, .. } = record.event else { continue };
            let trailers = repo.read_commit(commit).map(|commit| Trailers::read(&commit.message)).unwrap_or_default();
            if trailers.iter().any(|trailers| trailers.are_of(&self.run.opening.plan)) {
                let note = repo.read_note(self.notes, commit)?;
                notes.extend(note.map(|note| (commit, String::from_utf8_lossy(&note).into_owned())));
            }
        }
        Ok(notes.into_iter().collect())
    }

    /// Fails unless the run is safe to act on, and can go on with nothing but what its refs reach.
    pub fn check(&self, repo: &Repo) -> Result<()> {
        vet::names(&self.run, &self.records)?;
        let tips: Vec<_> = self.refs.values().copied().chain(self.branch).collect();
        ensure!(tips.iter().all(|&tip| repo.has_commit(tip)), "one of its refs names no commit");
        let mut needed = vec![self.run.tip];
        for task in self.run.all() {
            // The final stage keeps its last base even when the branch is rewritten, and begins anew from the tip.
            let attempt = task.in_hand().filter(|attempt| task.key() != Key::WHOLE || attempt.head != attempt.base);
            let draft = task.in_hand().and_then(|attempt| attempt.work.as_ref()?.draft);
            needed.extend(attempt.into_iter().flat_map(|attempt| [attempt.base, attempt.head]).chain(draft));
            needed.extend(task.import.filter(|_| task.end.is_none()).map(|import| import.head));
        }
        // Being in this clone is not enough: a ledger could name a saved stray, and have it landed.
        let reached = |commit| tips.iter().any(|&tip| repo.contains(tip, commit).unwrap_or(false));
        match needed.into_iter().find(|&commit| !reached(commit)) {
            Some(commit) => anyhow::bail!("it needs the commit {commit}, which none of its refs holds"),
            None => Ok(()),
        }
    }
}
