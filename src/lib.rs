//! Runs a Markdown implementation plan with coding agents. `docs/architecture.md` is the map.

pub mod agent;
pub mod brief;
pub mod checks;
pub mod cli;
pub mod config;
pub mod engine;
pub mod error;
pub mod git;
pub mod guard;
pub mod ledger;
pub mod plan;
pub mod plans;
pub mod process;
pub mod protocol;
pub mod runner;
pub mod trailers;
pub mod ui;
