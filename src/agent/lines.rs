//! Output split into lines, in bounded memory.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

/// Only a tool's output, such as an image, makes an event longer than this, and nothing is learned from that.
const LONGEST: usize = 1 << 20;

#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    too_long: bool,
}

impl Lines {
    /// Calls `each` with every line that `bytes` completes. One that is too long is left out.
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.too_long |= self.partial.len() + piece.len() > LONGEST;
            if self.too_long {
                self.partial = Vec::new();
            } else {
                self.partial.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                let Lines { partial, too_long } = std::mem::take(self);
                if !too_long {
                    each(&partial);
                }
            }
        }
    }
}

/// Calls `each` with every line of a file that is JSON, as far as the file can be read.
pub fn each_json_line(path: &Path, mut each: impl FnMut(Value)) {
    let Ok(mut file) = File::open(path) else { return };
    let (mut lines, mut buffer) = (Lines::default(), vec![0; 32 << 10]);
    while let Ok(count @ 1..) = file.read(&mut buffer) {
        lines.push(&buffer[..count], |line| serde_json::from_slice(line).into_iter().for_each(&mut each));
    }
}
