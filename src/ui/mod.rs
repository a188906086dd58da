//! Everything that a person reads: progress, the live view and reports.

pub mod attention;
pub mod events;
pub mod goal;
pub mod lines;
mod live;
pub mod note;
mod notify;
pub mod out;
pub mod questions;
pub mod reading;
pub mod report;
pub mod spending;
pub mod stack;
pub mod status;
pub mod story;
mod style;
pub mod text;
pub mod warnings;
pub mod watch;
