//! Runs a Markdown implementation plan with coding agents. `docs/architecture.md` is the map.

pub mod agent;
pub mod checks;
pub mod cli;
pub mod config;
pub mod error;
pub mod plan;
pub mod plans;
pub mod process;
pub mod protocol;
pub mod ui;
