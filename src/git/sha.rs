//! Object ids.

use std::fmt;
use std::str::FromStr;

use git2::{ObjectFormat, Oid};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A full object id. It is parsed on the way in, so one from a ledger can never pass for an option or a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sha(pub(super) Oid);

impl Sha {
    /// A name for `text` that is the same on every machine and in every release.
    pub fn digest(text: impl AsRef<[u8]>) -> Sha {
        Sha(Oid::hash_object(git2::ObjectType::Blob, text.as_ref()).expect("hashing in memory cannot fail"))
    }

    /// A short name for a folder, which tells it from any other without giving its path away.
    pub fn of_place(path: &std::path::Path) -> String {
        Sha::digest(path.as_os_str().as_encoded_bytes()).short()
    }

    pub fn short(self) -> String {
        self.to_string()[..10].into()
    }

    /// How git spells "no object".
    pub fn is_zero(self) -> bool {
        self.0.is_zero()
    }
}

impl FromStr for Sha {
    type Err = anyhow::Error;

    fn from_str(hex: &str) -> anyhow::Result<Sha> {
        let format = match hex.len() {
            40 => ObjectFormat::Sha1,
            64 => ObjectFormat::Sha256,
            _ => anyhow::bail!("`{hex}` is not an object id"),
        };
        Ok(Sha(Oid::from_str_ext(hex, format)?))
    }
}

impl fmt::Display for Sha {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Sha {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Sha {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Sha, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
