//! Runs as a document: Markdown for a pull request, or one HTML page.

mod graph;
mod markdown;
mod sheet;
mod timeline;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde_json::json;

use self::sheet::Sheet;
use super::spending::Spending;
use super::text::count;
use crate::engine::{Record, Run, RunState};

/// What the run as a whole is called among its tasks.
const WHOLE: &str = "Preflight and final checks";

pub fn markdown(runs: &[(&Run, RunState)]) -> String {
    let sheets = runs.iter().map(|&(run, state)| markdown::Markdown(&Sheet::of(run, state)).to_string());
    let total = total(runs.iter().map(|(run, _)| *run)).map(|total| format!("{total}.\n"));
    total.into_iter().chain(sheets).collect::<Vec<_>>().join("\n")
}

/// A page with no script, which loads nothing. A run that has not begun has no records.
pub fn html(runs: &[(&Run, RunState, &[Record])]) -> Result<String> {
    let section = |&(run, state, records): &(&Run, RunState, &[Record])| json!({"sheet": Sheet::of(run, state), "graph": graph::of(run), "timeline": timeline::of(run, records)});
    let facts = json!({
        "runs": runs.iter().map(section).collect::<Vec<_>>(),
        "total": total(runs.iter().map(|(run, ..)| *run)),
    });
    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    Ok(templates.render_str(include_str!("page.html"), Serde(&facts))? + "\n")
}

/// Whether [`html`] made this text.
pub fn is_html(text: &str) -> bool {
    text.starts_with("<!DOCTYPE html>") && text.contains(" - git sdd report</title>")
}

/// The sums, if there is more than one run.
fn total<'a>(runs: impl ExactSizeIterator<Item = &'a Run> + Clone) -> Option<String> {
    let tasks: Vec<_> = runs.clone().flat_map(Run::planned).collect();
    let (landed, all) = (tasks.iter().filter(|task| task.is_landed()).count(), count(tasks.len(), "task"));
    let spending = Spending::of(runs.clone().flat_map(Run::all));
    (runs.len() > 1).then(|| format!("{} plans: {landed} of {all} landed; {spending}", runs.len()))
}
