//! A file for each running job, by which the next runner finds one that has cleared its environment.
//!
//! The folder may be deleted at any time, and the mark finds nearly everything without it, so errors are ignored.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use super::table::{self, Id};

pub struct Records {
    folder: PathBuf,
    prefix: String,
}

/// Removes its file when dropped.
pub struct Record(PathBuf);

impl Records {
    pub fn new(folder: &Path, mark: &str) -> Records {
        Records { folder: folder.into(), prefix: format!("{mark}.") }
    }

    pub fn add(&self, pid: Pid) -> Option<Record> {
        let Id { started, .. } = table::get(pid)?.id;
        let path = self.folder.join(format!("{}{}.{}.{started}", self.prefix, table::boot(), pid.as_raw_pid()));
        fs::create_dir_all(&self.folder).and_then(|()| fs::write(&path, "")).ok()?;
        Some(Record(path))
    }

    /// The jobs recorded since the machine started.
    pub fn read(&self) -> Vec<Id> {
        self.files().filter_map(|path| job_of(&path)).collect()
    }

    pub fn clear(&self) {
        self.files().for_each(|path| drop(Record(path)));
    }

    /// This run's files.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        entries(&self.folder).filter(|path| name_of(path).starts_with(&self.prefix))
    }
}

/// Whether a job of any run whose records are in a folder under `runs` is at work in `worktree`.
pub fn has_job(runs: &Path, worktree: &Path) -> bool {
    let mut jobs = entries(runs).flat_map(|folder| entries(&folder)).filter_map(|path| job_of(&path));
    jobs.any(|job| job.is_alive() && table::paths_in_use(job.pid).iter().any(|path| path.starts_with(worktree)))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn name_of(record: &Path) -> &str {
    record.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn job_of(record: &Path) -> Option<Id> {
    let [_mark, boot, pid, started] = name_of(record).split('.').collect::<Vec<_>>()[..] else { return None };
    Some(Id { pid: table::parse_pid(pid)?, started: started.parse().ok()? }).filter(|_| boot == table::boot())
}

impl Drop for Record {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}
