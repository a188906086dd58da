//! The reader is tested through [`parse`], one form at a time.

mod checklists;
mod dependencies;
mod edits;
mod files;
mod properties;
mod scope;
mod tasks;

use super::*;

#[track_caller]
fn read(source: &str) -> Plan {
    read_in(source, &[])
}

#[track_caller]
fn read_in(source: &str, tracked: &[&str]) -> Plan {
    let layout = Layout { root: Some("/home/me/repo".into()), tracked: strings(tracked) };
    parse(source, &layout).unwrap_or_else(|error| panic!("{error}\n{source}"))
}

#[track_caller]
fn error(source: &str) -> String {
    parse(source, &Layout::default()).expect_err(source).to_string()
}

fn ids(plan: &Plan) -> Vec<&str> {
    plan.tasks.iter().map(|task| task.id.as_str()).collect()
}

/// The lines of the warnings that hold `text`.
fn warned(plan: &Plan, text: &str) -> Vec<usize> {
    plan.warnings.iter().filter(|warning| warning.text.contains(text)).map(|warning| warning.line).collect()
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// Tasks 1, 2, ..., each with a Files line and a dependency line, unless that is empty.
fn numbered(tasks: &[(&str, &str)]) -> String {
    let task = |(index, (files, needs)): (usize, &(&str, &str))| {
        let needs = if needs.is_empty() { String::new() } else { format!("**Depends on:** {needs}\n\n") };
        format!("### Task {}: Work\n\n**Files:** {files}\n\n{needs}- [ ] Do it\n\n", index + 1)
    };
    tasks.iter().enumerate().map(task).collect()
}
