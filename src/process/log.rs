//! A log file of bounded size, which keeps the start and the end of the output.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// How much is kept of the start, and at least how much of the end.
const KEPT: u64 = 4 << 20;
const GAP: &[u8] = b"\n[git-sdd: output left out here]\n";

pub struct Log {
    file: File,
    len: u64,
}

impl Log {
    pub fn create(path: &Path) -> io::Result<Log> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        Ok(Log { file: File::options().read(true).write(true).create(true).truncate(true).open(path)?, len: 0 })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.len)?;
        self.len += bytes.len() as u64;
        if self.len > 4 * KEPT { self.drop_middle() } else { Ok(()) }
    }

    /// Works in place, so that memory stays flat and the file is readable at any time.
    fn drop_middle(&mut self) -> io::Result<()> {
        self.file.write_all_at(GAP, KEPT)?;
        let (from, to) = (self.len - KEPT, KEPT + GAP.len() as u64);
        let mut buffer = vec![0; 64 << 10];
        for offset in (0..KEPT).step_by(buffer.len()) {
            self.file.read_exact_at(&mut buffer, from + offset)?;
            self.file.write_all_at(&buffer, to + offset)?;
        }
        self.len = to + KEPT;
        self.file.set_len(self.len)
    }
}
