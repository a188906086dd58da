//! `cargo bench` times the real binary against its peers, all in one run. `docs/performance.md` has the method.
//!
//! `cargo bench -- NAME...` runs only those parts.

mod bed;
mod commands;
mod commit;
mod footprint;
mod overhead;
mod scale;
mod schedule;

use anyhow::Result;

type Part = fn() -> Result<()>;

const PARTS: [(&str, Part); 7] = [
    ("overhead", overhead::run),
    ("commit", commit::run),
    ("scale", scale::growth),
    ("read", scale::reading),
    ("commands", commands::run),
    ("footprint", footprint::run),
    ("schedule", schedule::run),
];

fn main() -> Result<()> {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, part) in
        PARTS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n{name}");
        part()?;
    }
    Ok(())
}

/// One line of results: the figures, and whether the target holds.
fn verdict(figures: &str, target: &str, met: bool) {
    println!("  {figures}  [{target}: {}]", if met { "met" } else { "MISSED" });
}
