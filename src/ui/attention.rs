//! What a person should know of a run before trusting its branch. Open questions are shown apart.

use std::collections::HashMap;

use serde::Serialize;

use super::story::{rescued, subject, waived};
use super::text::{one_line, some_of};
use crate::engine::event::Gate;
use crate::engine::item::{Kind, Settlement, Tracked};
use crate::engine::task::{End, Incident, Task};
use crate::engine::{Key, Run};
use crate::ledger::names;
use crate::protocol::Role;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Sort {
    Untested,
    Waived,
    Skipped,
    Bypassed,
    Parked,
    Concern,
    Minor,
    Strays,
    Flaky,
    Denied,
}

impl Sort {
    fn heading(self) -> &'static str {
        match self {
            Sort::Untested => "Untested",
            Sort::Waived => "Waived gates",
            Sort::Skipped => "Skipped tasks",
            Sort::Bypassed => "Bypassed features",
            Sort::Parked => "Parked findings",
            Sort::Concern => "Concerns",
            Sort::Minor => "Minor findings",
            Sort::Strays => "Out-of-scope changes, saved and left out",
            Sort::Flaky => "Flaky tests",
            Sort::Denied => "Denied commands",
        }
    }
}

#[derive(Serialize)]
pub struct Group {
    pub heading: &'static str,
    pub notes: Vec<Note>,
}

/// Each field is one plain line.
#[derive(Serialize)]
pub struct Note {
    /// Those that it is about: "task 2, task 5".
    pub subject: String,
    pub text: String,
    /// The ref that keeps what it speaks of.
    pub kept: Option<String>,
}

type Fact = (Sort, String, Option<String>);

pub fn of(run: &Run) -> Vec<Group> {
    let gates =
        run.waived.iter().map(|gate| (Key::WHOLE, (Sort::Waived, format!("goes without {}", waived(gate)), None)));
    let of_tasks = run.all().iter().flat_map(|task| facts(run, task).map(|fact| (task.key(), fact)));
    // A flaky suite or a missing permission meets every task, and is one thing to mend.
    let mut merged: HashMap<Fact, (usize, Vec<String>)> = HashMap::new();
    for (position, (key, fact)) in untested(run).into_iter().chain(gates).chain(of_tasks).enumerate() {
        let (_, subjects) = merged.entry(fact).or_insert((position, Vec::new()));
        subjects.push(one_line(&subject(run, key)));
        subjects.dedup();
    }
    let mut merged: Vec<_> = merged.into_iter().collect();
    merged.sort_by_key(|((sort, ..), (position, _))| (*sort, *position));
    let note = |((_, text, kept), (_, subjects)): &(Fact, (usize, Vec<String>))| Note {
        subject: some_of(subjects),
        text: one_line(text),
        kept: kept.as_deref().map(one_line),
    };
    let groups = merged.chunk_by(|((one, ..), _), ((other, ..), _)| one == other);
    groups.map(|facts| Group { heading: facts[0].0.0.heading(), notes: facts.iter().map(note).collect() }).collect()
}

/// The warning at the start of a run has long scrolled away when its user comes back to "complete".
fn untested(run: &Run) -> Option<(Key, Fact)> {
    let is_waived = run.waived.iter().any(|gate| matches!(gate, Gate::Tests(_)));
    if run.has_any_pass() || is_waived || !run.all().iter().any(Task::is_landed) {
        return None;
    }
    let remedy = if run.is_delivered() { "" } else { "; `git sdd finish --test COMMAND` tests it before the merge" };
    Some((Key::WHOLE, (Sort::Untested, format!("no passing test run is recorded for what has landed{remedy}"), None)))
}

fn facts<'a>(run: &'a Run, task: &'a Task) -> impl Iterator<Item = Fact> + 'a {
    let skipped = match &task.end {
        Some(End::Skipped(reason)) => Some((Sort::Skipped, format!("{} ({reason})", task.def.title), None)),
        _ => None,
    };
    let incidents = task.incidents.iter().map(|incident| match incident {
        Incident::Flaky(command) => (Sort::Flaky, format!("`{command}` failed, then passed"), None),
        Incident::Denied(denial) => (Sort::Denied, denial.clone(), None),
        Incident::Bypassed(reason) if reason.is_empty() => (Sort::Bypassed, "no reason was given".into(), None),
        Incident::Bypassed(reason) => (Sort::Bypassed, reason.clone(), None),
        Incident::Rescued(folders) => (Sort::Strays, rescued(folders), None),
        Incident::Saved(commit, paths) => {
            let what = if paths.is_empty() { "the worktree as it was left".into() } else { some_of(paths) };
            (Sort::Strays, what, Some(names::saved(run.name(), *commit)))
        }
    });
    // What was said of work that will never land no longer matters.
    let counts = task.end.is_none() || task.is_landed();
    skipped
        .into_iter()
        .chain(task.items.iter().filter(move |_| counts).filter_map(|tracked| standing(run, task, tracked)))
        .chain(incidents)
}

fn standing(run: &Run, task: &Task, tracked: &Tracked) -> Option<Fact> {
    let (item, ruled) = (&tracked.item, tracked.ruling.as_ref()?);
    let had_final_review =
        run[Key::WHOLE].attempt.iter().any(|attempt| attempt.reviewers.contains(&Role::FinalReviewer));
    match ruled.settlement {
        Settlement::Parked => Some((Sort::Parked, format!("{} (parked: {})", item.located(), ruled.reason), None)),
        Settlement::Noted if item.kind == Kind::Concern => Some((Sort::Concern, item.located(), None)),
        // There is no later review to defer these to.
        Settlement::Deferred if task.key() == Key::WHOLE || (run.is_complete() && !had_final_review) => {
            Some((Sort::Minor, item.located(), None))
        }
        _ => None,
    }
}
