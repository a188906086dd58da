//! Output split into lines, in bounded memory.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use tempfile::SpooledTempFile;

/// Only a tool's output, such as an image, makes an event longer than this, and nothing is learned from that.
const LONGEST: usize = 1 << 20;
/// A line that is longer waits for its end in a file, so that many agents cost no more memory than one.
const IN_MEMORY: usize = 64 << 10;

pub struct Lines {
    /// `None` if the line is to be left out.
    partial: Option<SpooledTempFile>,
    len: usize,
}

impl Default for Lines {
    fn default() -> Lines {
        Lines { partial: Some(SpooledTempFile::new(IN_MEMORY)), len: 0 }
    }
}

impl Lines {
    /// Calls `each` with every line that `bytes` completes. One that is too long, or that no disk takes, is left out.
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.len = self.len.saturating_add(piece.len());
            self.partial.take_if(|partial| self.len > LONGEST || partial.write_all(piece).is_err());
            if piece.ends_with(b"\n")
                && let Some(line) = std::mem::take(self).partial
            {
                hand_over(line, &mut each).ok();
            }
        }
    }
}

fn hand_over(mut line: SpooledTempFile, each: impl FnOnce(&[u8])) -> io::Result<()> {
    static LONG_LINE: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    let (mut shared, mut own) =
        (line.is_rolled().then(|| LONG_LINE.lock().unwrap_or_else(PoisonError::into_inner)), Vec::new());
    let bytes = shared.as_deref_mut().unwrap_or(&mut own);
    bytes.clear();
    line.rewind()?;
    line.read_to_end(bytes).map(|_| each(bytes))
}

/// Calls `each` with every line of a file that is JSON, as far as the file can be read.
pub fn each_json_line(path: &Path, mut each: impl FnMut(Value)) {
    let Ok(mut file) = File::open(path) else { return };
    let (mut lines, mut buffer) = (Lines::default(), vec![0; 32 << 10]);
    while let Ok(count @ 1..) = file.read(&mut buffer) {
        lines.push(&buffer[..count], |line| serde_json::from_slice(line).into_iter().for_each(&mut each));
    }
}
