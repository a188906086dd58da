//! Names for what is made from a sentence: a goal's run, a feature's, and a new plan's file.

use std::sync::Arc;

use anyhow::Result;

use crate::git::{Repo, Sha};
use crate::ledger::{Ledger, names};

/// Where a plan goes that has no better place.
pub const PLANS: &str = crate::plans::PLACES[0];

const WORDS: usize = 6;
const BYTES: usize = 48;

/// The first words of `text`, fit for a branch and a file.
pub fn short(text: &str) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(WORDS).collect();
    let joined = words.join("-").to_lowercase();
    names::slug(&joined[..joined.floor_char_boundary(BYTES)])
}

/// `name`, `name-2`, `name-3` and so on, without end.
pub fn numbered(name: &str) -> impl Iterator<Item = String> {
    std::iter::once(name.to_owned()).chain((2..).map(move |number| format!("{name}-{number}")))
}

/// The first of the `numbered` names for which `pick` has something.
pub fn first<T>(name: &str, mut pick: impl FnMut(String) -> Result<Option<T>>) -> Result<T> {
    numbered(name).find_map(|name| pick(name).transpose()).expect("the names have no end")
}

/// Whether a run from `start` can have this name. A runner that was killed before its first note left a branch there.
pub fn is_free(repo: &Arc<Repo>, name: &str, start: Sha) -> Result<bool> {
    Ok(Ledger::read(repo, name)?.is_none() && repo.find_ref(&names::branch(name))?.is_none_or(|tip| tip == start))
}
