//! Events to and from notes. `docs/recovery.md` describes the format.
//!
//! A run's ledger is a series of pages of JSON lines. Each page is the note on an anchor commit, and each anchor is
//! the parent of the next, so one ref keeps them all alive and a write costs the same however long the run is.

mod bell;
mod fetch;
pub mod lock;
pub mod names;
mod parcel;
mod push;
mod transfer;
mod vet;

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

pub use self::bell::Bell;
pub use self::fetch::fetch;
use self::lock::Lock;
pub use self::push::push;
pub use self::transfer::Outcome;
use crate::engine::event::{Event, FORMAT, Opening};
use crate::engine::{Journal, Key, Millis, Record, Run};
use crate::error::{Exit, bad_input};
use crate::git::{NOTES, Repo, Sha};

/// A page that has reached this size is closed.
const PAGE: usize = 16 * 1024;

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond().try_into().unwrap_or_default()
}

pub struct Ledger {
    repo: Arc<Repo>,
    name: String,
    /// The last page that was read or written: its anchor and its text.
    page: Option<(Sha, String)>,
    /// The notes commit as of then.
    notes: Option<Sha>,
    /// The records that it was opened with, until it first looks for more.
    opened_with: Option<Vec<Record>>,
    is_runners: bool,
}

/// Proof that no other process is writing any ledger of this repository.
pub struct Writing(#[expect(dead_code, reason = "held, not read")] Lock);

impl Ledger {
    fn unread(repo: &Arc<Repo>, name: &str) -> Ledger {
        Ledger { repo: repo.clone(), name: name.into(), page: None, notes: None, opened_with: None, is_runners: false }
    }

    /// A run's ledger and all of its records, unless there is no such run or its notes are gone.
    pub fn read(repo: &Arc<Repo>, name: &str) -> Result<Option<(Ledger, Vec<Record>)>> {
        let mut ledger = Ledger::unread(repo, name);
        let records = ledger.news().map_err(|error| unreadable(name, error))?;
        Ok((!records.is_empty()).then_some((ledger, records)))
    }

    /// All of this ledger's records.
    pub fn records(&self) -> Result<Cow<'_, [Record]>> {
        Ok(match &self.opened_with {
            Some(records) => records.into(),
            None => Ledger::read(&self.repo, &self.name)?.map(|(_, records)| records).unwrap_or_default().into(),
        })
    }

    /// A run's ledger, folded.
    pub fn open(repo: &Arc<Repo>, name: &str) -> Result<Option<(Ledger, Journal)>> {
        let Some((ledger, records)) = Ledger::read(repo, name)? else { return Ok(None) };
        let run = Run::replay(&records).context("it is damaged").map_err(|error| unreadable(name, error))?;
        ensure!(run.name() == name, "the ledger of sdd/{name} belongs to another run");
        Ok(Some((Ledger { opened_with: Some(records), ..ledger }, Journal::new(run))))
    }

    /// The plan of a run whose ledger may be damaged or in a newer format, if its first line says.
    pub fn plan_of(repo: &Repo, name: &str) -> Option<String> {
        let first = repo.first_parents(repo.find_ref(&names::ledger(name)).ok()??).last()?;
        let page = repo.read_note(repo.find_ref(NOTES).ok()??, first.sha).ok()??;
        heading(str::from_utf8(&page).ok()?).ok()?.plan
    }

    /// A new run, which exists once its journal is first stored.
    pub fn begin(repo: &Arc<Repo>, opening: Opening) -> (Ledger, Journal) {
        let ledger = Ledger::unread(repo, &opening.name);
        let mut journal = Journal::new(Run::new(opening.clone(), now()));
        journal.record(Key::WHOLE, Event::Opened(opening));
        (ledger, journal)
    }

    /// The names of all runs that this clone knows.
    pub fn runs(repo: &Repo) -> Result<Vec<String>> {
        let refs = repo.refs(&[names::ledger("*")])?;
        Ok(refs.iter().filter_map(|(name, _)| names::run_of(name)).map(String::from).collect())
    }

    /// Calls `heard` when another has stored records, until the bell is dropped. This is for the run's one runner.
    pub fn listen(&mut self, heard: impl Fn() + Send + 'static) -> std::io::Result<Bell> {
        self.is_runners = true;
        Bell::hang(&self.repo, &self.name, heard)
    }

    /// Whether anyone has written a note since this ledger last looked.
    pub fn is_stale(&self) -> Result<bool> {
        Ok(self.repo.find_ref(NOTES)? != self.notes)
    }

    /// The records that were stored since this ledger last looked.
    pub fn news(&mut self) -> Result<Vec<Record>> {
        self.opened_with = None;
        // An anchor is written before its note, so the notes are read first.
        let notes = self.repo.find_ref(NOTES)?;
        if notes == self.notes {
            return Ok(Vec::new());
        }
        self.news_in(notes, self.repo.find_ref(&names::ledger(&self.name))?)
    }

    /// The same, from this notes commit and this newest anchor, which may be a remote's.
    fn news_in(&mut self, notes: Option<Sha>, tip: Option<Sha>) -> Result<Vec<Record>> {
        let known = self.page.as_ref().map(|(anchor, _)| *anchor);
        let chain = tip.into_iter().flat_map(|tip| self.repo.first_parents(tip)).map(|anchor| anchor.sha);
        let anchors: Vec<_> = chain.take_while(|&anchor| Some(anchor) != known).chain(known).collect();
        let mut records = Vec::new();
        for (position, &anchor) in anchors.iter().enumerate().rev() {
            let note = notes.map(|notes| self.repo.read_note(notes, anchor)).transpose()?.flatten();
            let text = String::from_utf8(note.unwrap_or_default())?;
            let read = self.page.as_ref().filter(|_| Some(anchor) == known).map_or("", |(_, text)| text);
            let new = text.strip_prefix(read).context("its notes were rewritten while they were in use")?;
            if text.is_empty() {
                // Only the newest page can have been cut off before its first write. Others may be newer than `notes`.
                let explained = position == 0 || self.page.is_none() || self.repo.find_ref(NOTES)? != notes;
                ensure!(explained, "the note on {anchor} is missing");
                break;
            }
            if self.page.is_none() {
                check_format(new)?;
            }
            for line in new.lines() {
                records.push(serde_json::from_str(line).with_context(|| format!("the note on {anchor} is damaged"))?);
            }
            self.page = Some((anchor, text));
        }
        self.notes = notes;
        Ok(records)
    }

    pub fn lock(repo: &Repo) -> Result<Writing> {
        Lock::wait(&repo.sdd_dir().join("locks/ledger")).map(Writing)
    }

    /// Takes the lock and brings the journal up to date, so that what is decided next is decided on the whole ledger.
    /// Returns what others had stored.
    pub fn begin_turn(&mut self, journal: &mut Journal) -> Result<(Writing, Vec<Record>)> {
        let writing = Ledger::lock(&self.repo)?;
        let news = if self.page.is_some() { self.news()? } else { Vec::new() };
        news.iter().try_for_each(|record| journal.read(record))?;
        journal.now = now();
        Ok((writing, news))
    }

    /// Stores what the journal has recorded, all of it or none, with a readable note on each new landing.
    pub fn store(&mut self, _: &Writing, journal: &mut Journal) -> Result<Vec<Record>> {
        let records = journal.take();
        if records.is_empty() {
            return Ok(records);
        }
        let landings = records.iter().filter_map(|record| match record.event {
            Event::Landed { commit, .. } => Some((commit, crate::ui::note::landing(journal.run(), record.key))),
            _ => None,
        });
        let landings: Vec<_> = landings.collect();
        self.append(&records, &landings).context("cannot write the ledger")?;
        if !self.is_runners {
            bell::ring(&self.repo, &self.name);
        }
        Ok(records)
    }

    /// One whole turn: reads what is new, lets `decide` record events, and stores them. Returns both kinds of record.
    pub fn update<T>(
        &mut self,
        journal: &mut Journal,
        decide: impl FnOnce(&mut Journal) -> Result<T>,
    ) -> Result<(T, Vec<Record>)> {
        let (writing, mut records) = self.begin_turn(journal)?;
        let decided = decide(journal)?;
        records.extend(self.store(&writing, journal)?);
        Ok((decided, records))
    }

    fn append(&mut self, records: &[Record], landings: &[(Sha, String)]) -> Result<()> {
        let (anchor, mut text) = match self.page.clone() {
            Some((anchor, text)) if text.len() < PAGE => (anchor, text),
            last => (self.new_anchor(last.map(|(anchor, _)| anchor))?, String::new()),
        };
        for record in records {
            text += &serde_json::to_string(record)?;
            text.push('\n');
        }
        let texts: Vec<_> =
            landings.iter().map(|(commit, note)| (*commit, note.as_str())).chain([(anchor, text.as_str())]).collect();
        // The lock keeps our own processes out; only a `git notes` command can get in between.
        for _ in 0..20 {
            let old = self.repo.find_ref(NOTES)?;
            let new = self.repo.commit_notes(old, &texts, &format!("Record events of sdd/{}", self.name))?;
            if self.repo.swap_ref(NOTES, old, new)? {
                (self.page, self.notes) = (Some((anchor, text)), Some(new));
                return Ok(());
            }
        }
        bail!("another program keeps moving {NOTES}")
    }

    fn new_anchor(&self, last: Option<Sha>) -> Result<Sha> {
        // No two runs may share an anchor, even if they begin in the same second under the same name.
        let nonce = Sha::digest(format!(
            "{:?} {:?} {}",
            self.repo.common_dir(),
            std::time::SystemTime::now(),
            std::process::id()
        ));
        let message = format!("A page of the ledger of sdd/{}\n\n{nonce}", self.name);
        let anchor = self.repo.commit_aside(self.repo.edit_tree(None, &[])?, last.as_slice(), &message)?;
        self.repo.set_ref(&names::ledger(&self.name), anchor)?;
        Ok(anchor)
    }
}

fn unreadable(name: &str, error: anyhow::Error) -> anyhow::Error {
    let error = error.context(format!("cannot read the ledger of sdd/{name}"));
    if Exit::of(&error) == Exit::Usage {
        return error;
    }
    let ledger = names::ledger(name);
    anyhow!("{error:#}\nTo give it up and go on from the trailers on the branch, run `git update-ref -d {ledger}`.")
}

/// What the first line has in every format. Nothing else in a newer ledger need make sense to us.
#[derive(Deserialize)]
struct Heading {
    format: u32,
    plan: Option<String>,
}

fn heading(first_page: &str) -> Result<Heading> {
    serde_json::from_str(first_page.lines().next().unwrap_or_default()).context("it has no format version")
}

fn check_format(first_page: &str) -> Result<()> {
    let Heading { format, .. } = heading(first_page)?;
    if format > FORMAT {
        return Err(bad_input(format!(
            "it has format {format}, and this git-sdd reads up to {FORMAT}; install a newer git-sdd"
        )));
    }
    Ok(())
}
