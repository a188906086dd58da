//! Where a worktree may have changed, so that git need not look at every file after a short job.
//!
//! It only ever narrows where git looks. At any doubt it says nothing, and git looks everywhere.

#[cfg_attr(target_os = "linux", path = "inotify.rs")]
#[cfg_attr(not(target_os = "linux"), path = "no_watch.rs")]
mod watch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use self::watch::Watch;
use super::index::{Index, Line};
use super::{Change, Sha, Worktree};

/// How long a tracker is trusted. The kernel does not report a write through a hard link outside the worktree, and
/// beside a job this long, a look at every file costs next to nothing.
const LIFE: Duration = Duration::from_secs(10);
/// Git compares each path with each other, and they must fit in its arguments.
const MOST_PATHS: usize = 500;

#[derive(Default)]
pub(super) struct Tracking {
    tracker: Option<Tracker>,
    /// When the last job began.
    last: Option<Instant>,
    /// It has failed here, or would save nothing.
    is_futile: bool,
}

/// The worktree's files are those of `tree`, except perhaps at and under the suspects and the paths in the watch.
struct Tracker {
    watch: Watch,
    tree: Sha,
    /// What git ignores is always among them, since the rules may change.
    suspects: BTreeSet<Vec<u8>>,
    born: Instant,
}

pub(super) struct Suspects {
    pub paths: Vec<Vec<u8>>,
    /// The files and symlinks that are at and under them now.
    pub files: BTreeMap<Vec<u8>, Metadata>,
}

impl Worktree {
    /// Comes before a job, whose `own` paths are looked at whatever the kernel says. Nothing may be writing here.
    pub fn track(&self, own: &[String]) {
        let tracking = &mut *self.tracking.borrow_mut();
        let (old, now) = (tracking.tracker.take(), Instant::now());
        // To begin takes a look at every file, which pays only where jobs are short.
        if tracking.last.replace(now).is_some_and(|last| now - last >= LIFE) || tracking.is_futile {
            return;
        }
        let Some((tree, index)) = self.index().and_then(|index| Some((index.tree()?, index))) else { return };
        let begin = || Some(Tracker { watch: Watch::new(&self.path)?, tree, suspects: BTreeSet::new(), born: now });
        let tracker = old.and_then(|old| old.caught_up(self, tree)).or_else(begin);
        tracking.tracker = tracker.and_then(|tracker| tracker.covering(self, &index));
        let own = own.iter().map(|path| path.trim_end_matches('/').as_bytes());
        let tracked = own.flat_map(|path| index.lines(index.matching(path)));
        match &mut tracking.tracker {
            Some(tracker) => tracker.suspects.extend(tracked.take(MOST_PATHS + 1).map(|line| line.path().into())),
            None => tracking.is_futile = true,
        }
    }

    /// Forgets what is known, after something has run here that may have linked files.
    pub fn untrack(&self) {
        self.tracking.borrow_mut().tracker = None;
    }

    /// Where alone the files can differ from `tree`, or be untracked.
    pub(super) fn suspects(&self, tree: Sha) -> Option<Suspects> {
        let tracker = &mut self.tracking.borrow_mut().tracker;
        *tracker = tracker.take()?.caught_up(self, tree);
        let paths: Vec<_> = tracker.as_ref()?.suspects.iter().cloned().collect();
        let files =
            self.plain_files(paths.clone()).filter(|_| !paths.iter().any(|path| self.is_beyond_symlink(path)))?;
        Some(Suspects { paths, files })
    }

    /// The files at and under these paths, if there are few, and nothing there bears on others: no hard link, no
    /// attributes and no repository.
    fn plain_files(&self, mut next: Vec<Vec<u8>>) -> Option<BTreeMap<Vec<u8>, Metadata>> {
        let mut files = BTreeMap::new();
        for _ in 0..=MOST_PATHS {
            let Some(path) = next.pop() else { return Some(files) };
            let place = self.at(&path);
            match place.symlink_metadata() {
                _ if place.ends_with(".git") || place.ends_with(".gitattributes") => return None,
                Ok(file) if file.is_dir() => {
                    for entry in fs::read_dir(place).ok()?.take(MOST_PATHS) {
                        next.push(join(&path, &entry.ok()?.file_name().into_vec()));
                    }
                }
                Ok(file) if file.nlink() == 1 && (file.is_file() || file.is_symlink()) => _ = files.insert(path, file),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                _ => return None,
            }
        }
        None
    }
}

impl Tracker {
    fn caught_up(mut self, worktree: &Worktree, tree: Sha) -> Option<Tracker> {
        self.suspects.extend(self.watch.take().filter(|_| self.born.elapsed() < LIFE)?);
        // `git reset` and `git rm --cached` touch no file.
        let changes = worktree.repo.changes(self.tree, tree).ok()?;
        self.suspects.extend(changes.iter().map(|change| change.bytes().into()));
        // A folder that is no longer tracked would have to be a suspect itself.
        let deleted = changes.iter().filter(|change| change.new.is_none()).map(Change::bytes);
        let mut emptied = deleted.flat_map(folders_above);
        let is_lost = |folder| self.watch.covers(folder) && !worktree.repo.has_folder(tree, folder);
        (!emptied.any(is_lost)).then_some(Tracker { tree, ..self })
    }

    /// Watches each folder of the index, and clears each suspect that is as the index has it.
    fn covering(mut self, worktree: &Worktree, index: &Index) -> Option<Tracker> {
        // Once the root is watched, a folder can only have come with a path that has changed.
        let mut parents: Vec<_> = match self.watch.covers(b"") {
            true => index
                .lines(self.suspects.iter().flat_map(|path| index.at(path)))
                .map(|line| parent(line.path()))
                .collect(),
            false => index.lines(index.all()).map(|line| parent(line.path())).collect(),
        };
        parents.dedup();
        let mut new = BTreeSet::new();
        for mut folder in parents.into_iter().chain([&b""[..]]) {
            while !self.watch.covers(folder) && new.insert(folder) {
                folder = parent(folder);
            }
        }
        let is_clear = |line: Line, file: &Metadata| line.describes(file) && !file.is_dir() && file.nlink() == 1;
        for folder in &new {
            self.watch.add(folder)?;
            let inside = index.lines(if folder.is_empty() { index.all() } else { index.under(folder) });
            let mut unseen: HashMap<_, _> =
                inside.map(|line| (line.path(), line)).filter(|(path, _)| parent(path) == *folder).collect();
            for entry in fs::read_dir(worktree.at(folder)).ok()? {
                let entry = entry.ok()?;
                let path = join(folder, &entry.file_name().into_vec());
                if !unseen.remove(&path[..]).is_some_and(|line| entry.metadata().is_ok_and(|it| is_clear(line, &it))) {
                    self.suspects.insert(path);
                }
            }
            self.suspects.extend(unseen.into_keys().map(Vec::from));
        }
        self.suspects.retain(|path| match (index.lines(index.at(path)).next(), worktree.at(path).symlink_metadata()) {
            (Some(line), Ok(file)) => !is_clear(line, &file),
            (None, Ok(_)) => path != b".git" && !self.watch.covers(path),
            (line, Err(error)) => line.is_some() || error.kind() != ErrorKind::NotFound,
        });
        (self.suspects.len() <= MOST_PATHS).then_some(self)
    }
}

fn parent(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

/// All but the root.
pub(super) fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..path.len()).filter(|&end| path[end] == b'/').map(|end| &path[..end])
}

fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat() }
}
