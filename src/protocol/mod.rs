//! The agent protocol: who can be called, what each role must return, and what a call consumed.

mod results;
mod role;
mod usage;

pub use results::*;
pub use role::{Role, Tier};
pub use usage::Usage;

/// Shows an enum by the name that it has in JSON, so that the two cannot drift apart.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_serialized;

display_as_serialized!(Role, Tier, Status, Verdict, Severity, Matter, Decision);

/// For `skip_serializing_if`: what is left out is read back as the default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
