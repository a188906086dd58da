//! End-to-end tests: the real binary and real git, with a scripted agent, in a sealed environment.
//!
//! They make one binary, so that there is one link step and the support code is compiled once.

mod support;

mod accidents;
mod by_hand;
mod check;
mod clones;
mod combinations;
mod corpus;
mod demo;
mod detect;
mod final_review;
mod finish;
mod foreign_ledgers;
mod goals;
mod harness;
mod kills;
mod limits;
mod manual;
mod questions;
mod recovery;
mod red;
mod repositories;
mod review;
mod run;
mod schedule;
mod scope;
mod slurm;
mod stand_in_checks;
mod supervision;
mod sync;
mod test_gate;
mod upkeep;
mod watching;
