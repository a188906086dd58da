//! The zlib stream of a loose object. See RFC 1950.
//!
//! Each landing stores the whole plan again for a few ticks. So a long object is compressed in pieces that do not refer
//! to each other, and a piece that is as it was in the last long object is not compressed again.

use std::io;
use std::sync::{LazyLock, Mutex, PoisonError};

use zlib_rs::adler32::adler32;
use zlib_rs::{Deflate, DeflateFlush, compress_bound};

/// As far as zlib looks back anyway.
const PIECE: usize = 32 << 10;
const HEADER: [u8; 2] = [0x78, 0x01];
/// A last block with nothing in it.
const END: [u8; 2] = [0x03, 0x00];

struct Compressor {
    zlib: Deflate,
    /// The last whole piece that shrank at each position, before and after.
    known: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Without `shrink` the bytes are only wrapped.
pub(super) fn deflate(bytes: &[u8], shrink: bool) -> io::Result<Vec<u8>> {
    // A compressor is large, and one for each object leaves the heap of every thread in pieces.
    static STORING: LazyLock<Mutex<Compressor>> = LazyLock::new(|| Compressor::at_level(0).into());
    static SHRINKING: LazyLock<Mutex<Compressor>> = LazyLock::new(|| Compressor::at_level(2).into());
    let mut compressor = if shrink { &SHRINKING } else { &STORING }.lock().unwrap_or_else(PoisonError::into_inner);
    let mut stream = Vec::from(HEADER);
    for (position, piece) in bytes.chunks(PIECE).enumerate() {
        compressor.append(position, piece, &mut stream)?;
    }
    stream.extend(END.into_iter().chain(adler32(1, bytes).to_be_bytes()));
    Ok(stream)
}

impl Compressor {
    fn at_level(level: i32) -> Compressor {
        Compressor { zlib: Deflate::new(level, false, 15), known: Vec::new() }
    }

    fn append(&mut self, position: usize, piece: &[u8], stream: &mut Vec<u8>) -> io::Result<()> {
        if let Some((_, deflated)) = self.known.get(position).filter(|(known, _)| known == piece) {
            stream.extend(deflated);
            return Ok(());
        }
        // The flush ends the piece on a byte, with a few of its own.
        let mut deflated = vec![0; compress_bound(piece.len()) + 16];
        self.zlib.reset();
        let result = self.zlib.compress(piece, &mut deflated, DeflateFlush::SyncFlush);
        let size = self.zlib.total_out() as usize;
        // Only with room to spare has zlib surely said all.
        if result.is_err() || size == deflated.len() {
            return Err(io::Error::other(format!("zlib did not finish: {result:?}")));
        }
        stream.extend(&deflated[..size]);
        if piece.len() == PIECE && size < PIECE {
            self.known.resize(self.known.len().max(position + 1), Default::default());
            self.known[position] = (piece.into(), deflated[..size].into());
        }
        Ok(())
    }
}
