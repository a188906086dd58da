//! An index in its usual form: version 2, SHA-1, in one file, with no marks or conflicts. See gitformat-index(5).
//!
//! Git reads and writes the whole index in each command. Ours are about a few files, so git gets a [`Part`] that holds
//! only those. Every entry is still git's own, byte for byte. An index in any other form is left to git whole.

mod folders;
mod marks;
mod part;

use std::fs::{File, Metadata};
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{ObjectFormat, Oid};
use sha1::Digest;

use self::folders::Folder;
pub(super) use self::part::Part;
use super::{Entry, Sha, Worktree};

const SIGNATURE: &[u8] = b"DIRC\0\0\0\x02";
const FOLDERS: &[u8; 4] = b"TREE";
const ID_BYTES: usize = 20;
/// Where the fields of an entry begin, after ten numbers from `stat`.
const ID_AT: usize = 40;
const FLAGS_AT: usize = ID_AT + ID_BYTES;
const PATH_AT: usize = FLAGS_AT + 2;
/// Lesser flags are just the path's length. Higher bits tell of a mark or a conflict.
const LONG_PATH: usize = 0xfff;

pub(super) struct Index {
    bytes: Vec<u8>,
    /// Where each entry begins, in the order of their paths.
    starts: Vec<usize>,
    /// Where the last one ends.
    end: usize,
    /// Where the cache tree is.
    folders: Range<usize>,
    written: SystemTime,
}

/// One entry, with its padding.
#[derive(Clone, Copy)]
pub(super) struct Line<'a>(&'a [u8]);

impl Worktree {
    fn index_path(&self) -> PathBuf {
        self.git_dir.join("index")
    }

    /// `None` unless it is in the usual form.
    pub(super) fn index(&self) -> Option<Index> {
        (self.repo.format == ObjectFormat::Sha1).then(|| Index::read(&self.index_path()))?
    }
}

impl Index {
    fn read(path: &Path) -> Option<Index> {
        let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
        let written = file.read_to_end(&mut bytes).and_then(|_| file.metadata()?.modified()).ok()?;
        let body = &bytes[..bytes.len().checked_sub(ID_BYTES)?];
        let (count, mut rest) = body.strip_prefix(SIGNATURE)?.split_first_chunk()?;
        let mut starts = Vec::with_capacity(rest.len() / PATH_AT);
        for _ in 0..u32::from_be_bytes(*count) {
            starts.push(body.len() - rest.len());
            rest = &rest[Line::at(rest)?.0.len()..];
        }
        let (end, mut folders) = (body.len() - rest.len(), 0..0);
        while let Some((name, after)) = rest.split_first_chunk::<4>() {
            let (size, after) = after.split_first_chunk()?;
            let (extension, after) = after.split_at_checked(u32::from_be_bytes(*size) as usize)?;
            // An extension in capitals is a cache, which may be dropped. Any other changes what the entries mean.
            name[0].is_ascii_uppercase().then_some(())?;
            if name == FOLDERS {
                let end = body.len() - after.len();
                folders = end - extension.len()..end;
            }
            rest = after;
        }
        rest.is_empty().then_some(Index { bytes, starts, end, folders, written })
    }

    /// The tree that it holds, unless something was staged since a commit, a checkout or `write-tree`.
    pub fn tree(&self) -> Option<Sha> {
        Folder::parse(&mut self.folders(), false)?.1.tree()
    }

    fn folders(&self) -> &[u8] {
        &self.bytes[self.folders.clone()]
    }

    pub fn lines(&self, positions: impl Iterator<Item = usize>) -> impl Iterator<Item = Line<'_>> {
        positions.map(|position| self.line_at(self.starts[position]))
    }

    /// The bytes of these entries.
    fn run(&self, positions: Range<usize>) -> &[u8] {
        let start = |position| self.starts.get(position).copied().unwrap_or(self.end);
        &self.bytes[start(positions.start)..start(positions.end)]
    }

    pub fn all(&self) -> Range<usize> {
        0..self.starts.len()
    }

    /// The position of the entry for this path, if it has one.
    pub fn at(&self, path: &[u8]) -> Range<usize> {
        self.position(&[path])..self.position(&[path, b"\0"])
    }

    /// The positions of all entries under this folder.
    pub fn under(&self, folder: &[u8]) -> Range<usize> {
        // In ASCII `0` follows `/`.
        self.position(&[folder, b"/"])..self.position(&[folder, b"0"])
    }

    /// The positions of the entries that git matches with this path: the one at it, and all under it.
    pub fn matching(&self, path: &[u8]) -> impl Iterator<Item = usize> + use<> {
        self.at(path).chain(self.under(path))
    }

    fn position(&self, pieces: &[&[u8]]) -> usize {
        let path = pieces.concat();
        self.starts.partition_point(|&start| self.line_at(start).path() < &path[..])
    }

    fn line_at(&self, start: usize) -> Line<'_> {
        Line::at(&self.bytes[start..]).expect("it was read before")
    }
}

/// An index of `count` entries, which these runs hold in order.
fn encode<'a>(count: usize, runs: impl IntoIterator<Item = &'a [u8]>, folders: Option<&Folder>) -> Vec<u8> {
    let number = |number: usize| (number as u32).to_be_bytes();
    let mut extension = Vec::new();
    folders.into_iter().for_each(|root| root.encode(b"", &mut extension));
    let (count, size) = (number(count), number(extension.len()));
    let mut pieces = vec![SIGNATURE, &count];
    runs.into_iter().for_each(|run| pieces.push(run));
    pieces.extend(folders.into_iter().flat_map(|_| [FOLDERS, &size, &extension[..]]));
    pieces.push(&[0; ID_BYTES]);
    let mut bytes = pieces.concat();
    let (body, checksum) = bytes.split_last_chunk_mut::<ID_BYTES>().expect("there is room for it");
    checksum.copy_from_slice(&sha1::Sha1::digest(body));
    bytes
}

impl<'a> Line<'a> {
    fn at(bytes: &'a [u8]) -> Option<Line<'a>> {
        let length = Some(flags(bytes)?).filter(|&flags| flags < LONG_PATH)?;
        // A path ends with one to eight zeros.
        bytes.get(..(PATH_AT + length + 1).next_multiple_of(8)).map(Line)
    }

    pub fn path(self) -> &'a [u8] {
        &self.0[PATH_AT..][..flags(self.0).unwrap_or_default()]
    }

    fn numbers(self) -> [u32; 10] {
        std::array::from_fn(|field| u32::from_be_bytes(self.0.as_chunks().0[field]))
    }

    pub fn entry(self) -> Entry {
        let id = Oid::from_bytes(&self.0[ID_AT..FLAGS_AT]).expect("it has the length of an id");
        Entry { sha: Sha(id), mode: self.numbers()[6].cast_signed() }
    }

    /// Whether this is the very file that git saw, to the nanosecond.
    pub fn describes(self, file: &Metadata) -> bool {
        let [ctime, ctime_nanos, mtime, mtime_nanos, _, inode, _, _, _, size] = self.numbers();
        let times = [file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec()].map(|time| time as u32);
        times == [ctime, ctime_nanos, mtime, mtime_nanos] && [inode, size] == [file.ino() as u32, file.size() as u32]
    }
}

fn flags(line: &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(*line.get(FLAGS_AT..)?.first_chunk()?).into())
}
