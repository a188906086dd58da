//! Everything that a person reads: progress, the live view and reports.

pub mod text;
