//! Everything that a person reads: progress, the live view and reports.

pub mod attention;
pub mod goal;
pub mod lines;
pub mod note;
pub mod out;
pub mod reading;
pub mod report;
pub mod spending;
pub mod stack;
pub mod status;
pub mod story;
pub mod text;
pub mod warnings;
