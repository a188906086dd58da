//! Everything that a person reads: progress, the live view and reports.

pub mod reading;
pub mod text;
pub mod warnings;
