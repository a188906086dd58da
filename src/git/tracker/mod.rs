//! Where a worktree may have changed, so that git need not look at every file after a short job.
//!
//! It only ever narrows where git looks. At any doubt it says nothing, and git looks everywhere.

#[cfg(target_os = "linux")]
mod inotify;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

#[cfg(target_os = "linux")]
use self::inotify::Watch;
use super::index::{Index, Line};
use super::{Sha, Worktree};

/// The kernel does not report a write through a hard link in a folder that we do not watch. After a job this long, a
/// look at every file costs next to nothing, so it is taken.
const SHORT: Duration = Duration::from_secs(10);
/// Git compares each path with each other, and they must fit in its arguments.
const MOST_PATHS: usize = 500;

#[derive(Default)]
pub(super) enum Tracking {
    #[default]
    Off,
    On(Tracker),
    /// It has failed here, or would save nothing.
    Futile,
}

/// The worktree's files are those of `tree`, except perhaps at and under the suspects and the paths in the watch.
pub(super) struct Tracker {
    watch: Watch,
    tree: Sha,
    /// What git ignores is always among them, since the rules may change.
    suspects: BTreeSet<Vec<u8>>,
    since: Instant,
}

impl Worktree {
    /// Comes before a job. Nothing may be writing here.
    pub fn track(&self) {
        let Some((index, tree)) = self.index().and_then(|index| index.tree().map(|tree| (index, tree))) else { return };
        let begin =
            || Some(Tracker { watch: Watch::new(&self.path)?, tree, suspects: BTreeSet::new(), since: Instant::now() });
        let tracker = match self.tracking.take() {
            Tracking::On(tracker) => tracker.caught_up(self, tree).or_else(begin),
            Tracking::Off => begin(),
            Tracking::Futile => None,
        };
        let tracker = tracker.and_then(|tracker| tracker.covering(self, &index));
        self.tracking.replace(tracker.map_or(Tracking::Futile, Tracking::On));
    }

    /// Forgets what is known, after something has run here that may have linked files.
    pub fn untrack(&self) {
        self.tracking.take();
    }

    /// The only paths at or under which the files can differ from `tree`, or be untracked.
    pub(super) fn suspects(&self, tree: Sha) -> Option<Vec<Vec<u8>>> {
        let mut tracking = self.tracking.borrow_mut();
        let tracker = match std::mem::take(&mut *tracking) {
            Tracking::On(tracker) => tracker.caught_up(self, tree)?,
            other => {
                *tracking = other;
                return None;
            }
        };
        // Without all of the index, git would take a tracked folder in which `git init` was run for a repository.
        let is_odd =
            |path: &Vec<u8>| self.at(path).ends_with(".git") || self.is_linked(path) || self.is_beyond_symlink(path);
        let is_sure = tracker.since.elapsed() < SHORT
            && tracker.suspects.len() <= MOST_PATHS
            && !tracker.suspects.iter().any(is_odd);
        let suspects = is_sure.then(|| tracker.suspects.iter().cloned().collect());
        *tracking = Tracking::On(tracker);
        suspects
    }

    fn is_linked(&self, path: &[u8]) -> bool {
        self.at(path).symlink_metadata().is_ok_and(|file| file.is_file() && file.nlink() > 1)
    }
}

impl Tracker {
    fn caught_up(mut self, worktree: &Worktree, tree: Sha) -> Option<Tracker> {
        self.suspects.extend(self.watch.take()?);
        // `git reset` and `git rm --cached` touch no file.
        let changes = worktree.repo.changes(self.tree, tree).ok()?;
        self.suspects.extend(changes.iter().map(|change| change.bytes().into()));
        // A folder that is no longer tracked would have to be a suspect itself.
        let mut emptied = changes.iter().filter(|change| change.new.is_none()).map(|change| parent(change.bytes()));
        let is_lost = |folder| self.watch.covers(folder) && !worktree.repo.has_folder(tree, folder);
        (!emptied.any(is_lost)).then_some(Tracker { tree, ..self })
    }

    /// Watches each folder of the index, and clears each suspect that is as the index has it.
    fn covering(mut self, worktree: &Worktree, index: &Index) -> Option<Tracker> {
        let mut parents: Vec<_> = index.lines(index.all()).map(|line| parent(line.path())).collect();
        parents.dedup();
        let mut new = BTreeSet::new();
        for mut folder in parents.into_iter().chain([&b""[..]]) {
            while !self.watch.covers(folder) && new.insert(folder) {
                folder = parent(folder);
            }
        }
        for folder in &new {
            self.watch.add(folder)?;
            for entry in fs::read_dir(worktree.at(folder)).ok()? {
                self.suspects.insert(join(folder, &entry.ok()?.file_name().into_vec()));
            }
            // What is tracked there may be missing.
            let inside = index.lines(if folder.is_empty() { index.all() } else { index.under(folder) });
            self.suspects.extend(inside.map(Line::path).filter(|path| parent(path) == *folder).map(Vec::from));
        }
        self.suspects.retain(|path| {
            let (line, file) = (index.lines(index.at(path)).next(), worktree.at(path).symlink_metadata());
            match (line, file) {
                (Some(line), Ok(file)) => !line.describes(&file) || file.is_dir() || file.nlink() > 1,
                (None, Ok(_)) => path != b".git" && !self.watch.covers(path),
                (line, Err(error)) => line.is_some() || error.kind() != std::io::ErrorKind::NotFound,
            }
        });
        (self.suspects.len() <= MOST_PATHS).then(|| Tracker { since: Instant::now(), ..self })
    }
}

fn parent(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat() }
}

/// FSEvents, on macOS, reports late.
#[cfg(not(target_os = "linux"))]
enum Watch {}

#[cfg(not(target_os = "linux"))]
impl Watch {
    fn new(_: &std::path::Path) -> Option<Watch> {
        None
    }

    fn covers(&self, _: &[u8]) -> bool {
        match *self {}
    }

    fn add(&mut self, _: &[u8]) -> Option<()> {
        match *self {}
    }

    fn take(&self) -> Option<Vec<Vec<u8>>> {
        match *self {}
    }
}
