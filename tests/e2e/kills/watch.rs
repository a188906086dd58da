//! Waits for a runner to reach an aim.
//!
//! The runner starts no program inside a ledger write, or between a move of the branch and its note. To stop it there,
//! the watch takes the lock of the ref that it writes next, and leaves that behind as the kill would have.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use git_sdd::git::{NOTES, Repo, Sha};
use git_sdd::ledger::{Ledger, names};

use crate::recovery::leave_lock;
use crate::support::{Live, Sandbox};

const CREATION: &str = "branch-creation";
const LANDING: &str = "landing-before-its-note";
const CONCERNS: &str = "concerns-before-their-note";
const WRITE: &str = "ledger-write";
const ANY_TIME: &str = "any-time";
/// One run's worth.
pub const AIMS: [&str; 9] = [CREATION, LANDING, LANDING, CONCERNS, WRITE, WRITE, ANY_TIME, ANY_TIME, ANY_TIME];

pub struct Watch<'a> {
    sandbox: &'a Sandbox,
    repo: Arc<Repo>,
    life: PathBuf,
    aims: Vec<&'static str>,
    /// When the aims that go by time are due.
    due: Instant,
    /// The notes as the runner found them.
    notes: Option<Sha>,
    held: Vec<(String, File)>,
    /// Since when the runner has had the ledger to itself.
    writing: Option<Instant>,
}

impl<'a> Watch<'a> {
    pub fn new(sandbox: &'a Sandbox, life: &Path, aims: &[&'static str], dice: u32) -> Watch<'a> {
        // Only some runners get these, or the first few would use them all up.
        let now = |aim: &&str| match *aim {
            WRITE => dice.is_multiple_of(6),
            ANY_TIME => dice % 6 == 1,
            LANDING => !dice.is_multiple_of(4),
            _ => true,
        };
        let repo = Arc::new(Repo::open(&sandbox.repo).unwrap());
        Watch {
            sandbox,
            life: life.into(),
            aims: aims.iter().copied().filter(now).collect(),
            due: Instant::now() + Duration::from_micros(u64::from(dice >> 8) % 300_000),
            notes: repo.find_ref(NOTES).unwrap(),
            repo,
            held: Vec::new(),
            writing: None,
        }
    }

    /// The kind of the aim that the runner has reached, unless it has ended.
    pub fn until_hit(&mut self, runner: &mut Live) -> Option<String> {
        while runner.is_running() {
            let hits = fs::read_to_string(self.life.join("hits")).unwrap_or_default();
            let reported = hits.split_once('\n').map(|(kind, _)| kind);
            if let Some(kind) = reported.or_else(|| self.moved_branch()).or_else(|| self.timed()) {
                return Some(kind.into());
            }
            assert!(self.due.elapsed() < Duration::from_secs(120), "the runner hangs:\n{}", runner.stderr());
            // A lock that looks old would be taken from us.
            self.held.iter().for_each(|(_, lock)| lock.set_modified(SystemTime::now()).unwrap());
            std::thread::sleep(Duration::from_millis(3));
        }
        None
    }

    /// Whether the watch has the lock of this ref. It takes it if it is free, or stale.
    fn hold(&mut self, name: &str) -> bool {
        if self.held.iter().all(|(held, _)| held != name) {
            let path = self.sandbox.path(format!(".git/{name}.lock"));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let is_stale = |lock: &File| lock.metadata().unwrap().modified().unwrap() == SystemTime::UNIX_EPOCH;
            let lock = File::create_new(&path).ok().or_else(|| File::open(&path).ok().filter(is_stale));
            self.held.extend(lock.map(|lock| (name.into(), lock)));
        }
        self.held.iter().any(|(held, _)| held == name)
    }

    fn moved_branch(&mut self) -> Option<&'static str> {
        let (find, tip) = (|repo: &Repo, name: &str| repo.find_ref(name).ok().flatten(), names::tip("feature"));
        let branch = |repo: &Repo| find(repo, &names::branch("feature"));
        let concluded = |tip| self.repo.entry(tip, "docs/feature-concerns.md").unwrap().is_some();
        let held = self.held.iter().any(|(held, _)| *held == tip);
        let closing = self.life.with_file_name("fresh").exists();
        let aim = match find(&self.repo, NOTES) {
            None if held || branch(&self.repo).is_none() => CREATION,
            _ if closing && (held || !branch(&self.repo).is_some_and(concluded)) => CONCERNS,
            // Until its first write, a runner may be catching up with a move that an earlier one made.
            notes if notes == self.notes || closing => return None,
            _ => LANDING,
        };
        let holds = held || (self.aims.contains(&aim) && self.hold(&tip));
        let moved = branch(&self.repo).filter(|&moved| holds && Some(moved) != find(&self.repo, &tip))?;
        let known = Ledger::open(&self.repo, "feature").unwrap().map(|(_, journal)| journal.run().tip);
        (known != Some(moved)).then_some(aim)
    }

    fn timed(&mut self) -> Option<&'static str> {
        if Instant::now() < self.due {
            return None;
        }
        if self.aims.contains(&WRITE) && self.hold(NOTES) {
            let lock = File::open(self.sandbox.path(".git/sdd/locks/ledger"));
            let busy = lock.is_ok_and(|lock| lock.try_lock_shared().is_err());
            self.writing = busy.then(|| self.writing.unwrap_or_else(Instant::now));
            // A turn that has nothing to write is over sooner.
            return self.writing.filter(|since| since.elapsed() > Duration::from_millis(60)).map(|_| WRITE);
        }
        self.aims.contains(&ANY_TIME).then_some(ANY_TIME)
    }

    /// Leaves its locks as stale ones.
    pub fn close(self) {
        self.held.iter().for_each(|(name, _)| leave_lock(self.sandbox, name));
    }
}
