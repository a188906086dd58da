//! Finds plans and reads them from disk.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::bad_input;
use crate::plan::{self, Layout, MAX_BYTES, Plan, PlanError};
use crate::ui::text::one_line;

/// Where the tools that write plans put them.
pub const PLACES: &[&str] = &[
    "docs/plans",
    "docs/superpowers/plans",
    ".afyapowers/features",
    ".kadai",
    "specs",
    ".kiro/specs",
    "openspec/changes",
];

/// Folders into which those tools move finished plans.
const FINISHED: &[&str] = &["archive", "archived", "completed"];

/// Enough for `.afyapowers/features/NAME/artifacts/plan.md`, with room to spare.
const MAX_DEPTH: usize = 4;

/// The text of a plan.
pub fn read(path: &Path) -> Result<String> {
    let refuse = |why: &dyn std::fmt::Display| bad_input(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    // A pipe has no length to look at first.
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|e| refuse(&e))?;
    if bytes.len() > MAX_BYTES {
        return Err(refuse(&PlanError::TooLarge));
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        refuse(&format!("line {line} is not UTF-8 text; save the plan as UTF-8"))
    })
}

/// Reads and parses a plan.
pub fn load(path: &Path, layout: &Layout) -> Result<Plan> {
    plan::parse(&read(path)?, layout).map_err(|error| bad_input(format!("{}: {error}", path.display())))
}

/// For a command that was given no plan: a line for each plan under `root`, or an error that says where we looked.
pub fn listing(root: &Path) -> Result<String> {
    let found = discover(root);
    if found.is_empty() {
        return Err(bad_input(format!("no plan was given, and there is none in {}; name one", PLACES.join(", "))));
    }
    // Each path should work as an argument from where the user stands.
    let here = std::env::current_dir()?;
    let below_root = here.strip_prefix(root).map_or(0, |folder| folder.components().count());
    let name = |path: &PathBuf| match (path.strip_prefix(&here), path.strip_prefix(root)) {
        (Ok(near), _) => one_line(&near.to_string_lossy()),
        (_, far) => "../".repeat(below_root) + &one_line(&far.unwrap_or(path).to_string_lossy()),
    };
    let width = found.iter().map(|path| name(path).chars().count()).max().unwrap_or(0);
    let line = |path: &PathBuf| {
        let state = load(path, &Layout::default()).map_or("has an error".to_owned(), |plan| {
            let (open, all) = (plan.tasks.iter().filter(|task| !task.ticked).count(), plan.tasks.len());
            format!("{open} of {all} to do  {}", one_line(&plan.title))
        });
        format!("{:width$}  {}\n", name(path), state.trim_end())
    };
    Ok(found.iter().map(line).collect())
}

/// The plans in the usual places under `root`, each place in name order. The paths start with `root`.
pub fn discover(root: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for place in PLACES {
        collect_markdown(&root.join(place), MAX_DEPTH, &mut found);
    }
    // Specs and notes lie beside plans. A plan with a mistake in it is still a plan.
    found.retain(|path| {
        read(path).is_ok_and(|source| !matches!(plan::parse(&source, &Layout::default()), Err(PlanError::NoTasks)))
    });
    found
}

fn collect_markdown(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    for path in paths {
        if path.is_file() && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
            found.push(path);
        } else if depth > 0 && path.is_dir() && !FINISHED.iter().any(|name| path.ends_with(name)) {
            collect_markdown(&path, depth - 1, found);
        }
    }
}
