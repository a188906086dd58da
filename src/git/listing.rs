//! One tree object, in git's own bytes.
//!
//! A folder may have thousands of entries, of which a task changes a few. So entries are found by bisection, and runs
//! of untouched ones are compared and copied whole.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;

use git2::Oid;

use super::{Entry, Sha};

/// The bits of a mode that tell a file from a folder, a symlink or a submodule.
const KIND: i32 = 0o170_000;
/// How many bytes of two trees are compared at once.
const STRIDE: usize = 256;

/// The default is the empty tree.
#[derive(Default)]
pub(super) struct Listing {
    bytes: Vec<u8>,
    /// Where each item ends.
    ends: Vec<u32>,
    id_bytes: usize,
}

/// An octal mode, a space, the name, a zero and the id.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    bytes: &'a [u8],
    mode: &'a [u8],
    pub name: &'a [u8],
    id: &'a [u8],
}

/// A name, and whether it is a folder's.
type Place<'a> = (&'a [u8], bool);

impl Listing {
    /// For bytes that [`Listing::edited`] has made.
    pub fn split(bytes: Vec<u8>, id_bytes: usize) -> Option<Listing> {
        let (mut ends, mut end) = (Vec::new(), 0);
        while end < bytes.len() {
            let text = CStr::from_bytes_until_nul(&bytes[end..]).ok()?.to_bytes();
            end += text.len() + 1 + id_bytes;
            ends.push(u32::try_from(end).ok().filter(|_| text.contains(&b' '))?);
        }
        (end == bytes.len()).then_some(Listing { bytes, ends, id_bytes })
    }

    /// Refuses a name that is there twice or has a slash, which could hide a change. Puts in order what an old tool did not.
    pub fn parse(bytes: Vec<u8>, id_bytes: usize) -> Option<Listing> {
        let mut tree = Listing::split(bytes, id_bytes).filter(|it| it.items().all(|it| !it.name.contains(&b'/')))?;
        if !tree.is_ascending() {
            let mut items: Vec<_> = tree.items().collect();
            items.sort_by(|one, other| order(one.place(), other.place()));
            let bytes = items.iter().flat_map(|item| item.bytes).copied().collect();
            tree = Listing::split(bytes, id_bytes).filter(Listing::is_ascending)?;
        }
        let is_both = tree.items().any(|item| item.is_folder() && tree.at((item.name, false)).is_some());
        (!is_both).then_some(tree)
    }

    fn is_ascending(&self) -> bool {
        self.items().map(Item::place).is_sorted_by(|&one, &other| order(one, other).is_lt())
    }

    /// The bytes of memory that it takes.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }

    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        (0..).map_while(|position| self.item(position))
    }

    fn start(&self, position: usize) -> usize {
        position.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    fn item(&self, position: usize) -> Option<Item<'_>> {
        let end = *self.ends.get(position)? as usize;
        let bytes = &self.bytes[self.start(position)..end];
        let (text, id) = bytes.split_at(bytes.len() - self.id_bytes);
        let space = text.iter().position(|&byte| byte == b' ')?;
        Some(Item { bytes, mode: &text[..space], name: &text[space + 1..text.len() - 1], id })
    }

    /// The position of the item in this place, or the empty range where it would be.
    fn locate(&self, place: Place) -> Range<usize> {
        let (mut low, mut high) = (0, self.ends.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.item(middle).map_or(Ordering::Greater, |item| order(item.place(), place)) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return middle..middle + 1,
                Ordering::Greater => high = middle,
            }
        }
        low..low
    }

    fn at(&self, place: Place) -> Option<Item<'_>> {
        self.item(self.locate(place).next()?)
    }

    pub fn get(&self, name: &[u8]) -> Option<Entry> {
        self.at((name, false)).or_else(|| self.at((name, true))).map(Item::entry)
    }

    /// What this tree and the other have under each name where they differ.
    pub fn differences<'a>(&'a self, other: &'a Listing) -> BTreeMap<&'a [u8], [Option<Entry>; 2]> {
        // A file and a folder of one name are not next to each other in git's order.
        let (mut sides, mut next) = (BTreeMap::<_, [_; 2]>::new(), [0, 0]);
        loop {
            let items = [self.item(next[0]), other.item(next[1])];
            let side = match items {
                [Some(ours), Some(theirs)] if ours.bytes == theirs.bytes => {
                    let alike = self.alike(next[0], &other.bytes[other.start(next[1])..]).max(1);
                    next = next.map(|position| position + alike);
                    continue;
                }
                [Some(ours), Some(theirs)] => usize::from(order(ours.place(), theirs.place()).is_gt()),
                [ours, _] => usize::from(ours.is_none()),
            };
            let Some(item) = items[side] else { break };
            sides.entry(item.name).or_default()[side] = Some(item.entry());
            next[side] += 1;
        }
        sides.retain(|_, [ours, theirs]| ours != theirs);
        sides
    }

    /// How many items from this position on are surely at the front of `other`.
    fn alike(&self, position: usize, other: &[u8]) -> usize {
        let start = self.start(position);
        let strides = self.bytes[start..].chunks_exact(STRIDE).zip(other.chunks_exact(STRIDE));
        let limit = start + strides.take_while(|(ours, theirs)| ours == theirs).count() * STRIDE;
        self.ends[position..].partition_point(|&end| end as usize <= limit)
    }

    /// The bytes of this tree with these entries under these names, whatever was there.
    pub fn edited(&self, edits: &BTreeMap<&[u8], Option<Entry>>) -> Vec<u8> {
        let mut places: Vec<Place> = edits.keys().flat_map(|&name| [(name, false), (name, true)]).collect();
        places.sort_by(|&one, &other| order(one, other));
        let (mut bytes, mut copied) = (Vec::with_capacity(self.bytes.len() + STRIDE), 0);
        for (name, is_folder) in places {
            let old = self.locate((name, is_folder));
            bytes.extend(&self.bytes[copied..self.start(old.start)]);
            copied = self.start(old.end);
            if let Some(new) = edits[name].filter(|new| new.is_folder() == is_folder) {
                bytes.extend([format!("{:o} ", new.mode).as_bytes(), name, b"\0", new.sha.0.as_bytes()].concat());
            }
        }
        bytes.extend(&self.bytes[copied..]);
        bytes
    }
}

impl<'a> Item<'a> {
    fn mode(self) -> i32 {
        self.mode.iter().fold(0, |mode, digit| mode << 3 | i32::from(digit & 7))
    }

    pub fn is_folder(self) -> bool {
        self.mode() & KIND == 0o040_000
    }

    fn place(self) -> Place<'a> {
        (self.name, self.is_folder())
    }

    /// As in git, a file's mode says only whether it may be run, and any other says only its kind.
    pub fn entry(self) -> Entry {
        let mode = match self.mode() & KIND {
            0o100_000 if self.mode() & 0o100 != 0 => 0o100_755,
            0o100_000 => 0o100_644,
            kind => kind,
        };
        Entry { sha: Sha(Oid::from_bytes(self.id).expect("it has the length of an id")), mode }
    }
}

/// Git sorts a folder as if its name ended with a slash.
fn order(one: Place, other: Place) -> Ordering {
    let common = one.0.len().min(other.0.len());
    let next = |(name, is_folder): Place| name.get(common).copied().or(is_folder.then_some(b'/'));
    one.0[..common].cmp(&other.0[..common]).then_with(|| next(one).cmp(&next(other)))
}
