//! Notes, read and written in batches.
//!
//! git2 would keep all notes in one flat tree and rewrite it for each. Here they fan out as git's own do.

use anyhow::Result;

use super::{Change, Entry, Repo, Sha};

pub const NOTES: &str = "refs/notes/sdd";

impl Repo {
    /// Where the note on `object` is in this notes commit, at whatever fan-out, and its blob.
    fn locate_note(&self, notes: Sha, object: Sha) -> Result<Option<(String, Sha)>> {
        let hex = object.to_string();
        let (mut tree, mut folder, mut rest) = (self.listing(notes)?, String::new(), hex.as_str());
        loop {
            if let Some(note) = tree.get(rest.as_bytes()) {
                return Ok(Some((folder + rest, note.sha)));
            }
            let Some((fan, below)) = rest.split_at_checked(2) else { return Ok(None) };
            let Some(next) = tree.get(fan.as_bytes()) else { return Ok(None) };
            (tree, folder, rest) = (self.inside(Some(next))?, format!("{folder}{fan}/"), below);
        }
    }

    pub fn read_note(&self, notes: Sha, object: Sha) -> Result<Option<Vec<u8>>> {
        self.locate_note(notes, object)?.map(|(_, blob)| self.read_blob(blob)).transpose()
    }

    /// A notes commit on `notes` that sets these notes. No ref moves.
    pub fn commit_notes(&self, notes: Option<Sha>, texts: &[(Sha, &str)], message: &str) -> Result<Sha> {
        self.store(|batch| {
            let mut changes = Vec::new();
            for &(object, text) in texts {
                let known = notes.map(|notes| self.locate_note(notes, object)).transpose()?.flatten();
                let hex = object.to_string();
                let path = known.map_or_else(|| format!("{}/{}", &hex[..2], &hex[2..]), |(path, _)| path);
                changes.push(Change::new(&path, Some(Entry::file(batch.blob(text.as_bytes())))));
            }
            let tree = batch.tree(notes, &changes)?;
            batch.commit_aside(tree, notes.as_slice(), message)
        })
    }
}
