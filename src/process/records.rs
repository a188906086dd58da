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
        let parse = |name: &str| {
            let (pid, started) = name.strip_prefix(table::boot())?.strip_prefix('.')?.split_once('.')?;
            Some(Id { pid: table::parse_pid(pid)?, started: started.parse().ok()? })
        };
        self.files().filter_map(|(_, name)| parse(&name)).collect()
    }

    pub fn clear(&self) {
        self.files().for_each(|(path, _)| drop(Record(path)));
    }

    /// This run's files, each with its name less the prefix.
    fn files(&self) -> impl Iterator<Item = (PathBuf, String)> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.path(), entry.file_name().to_str()?.strip_prefix(&self.prefix)?.into())))
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}
