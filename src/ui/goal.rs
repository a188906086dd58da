//! The goal loop's final report.

use super::text::{count, hanging, one_line};
use crate::engine::item::{Kind, Settlement, Tracked};
use crate::engine::{APPROVAL, Run};
use crate::runner::goal::{Evidence, cap};

const LABEL: usize = 12;
const MOST_FILES: usize = 20;

/// What was done, the iterations, the score, the test result and what remains. Empty for a run that is no goal's.
pub fn report(run: &Run, evidence: &Evidence) -> String {
    let Some((goal, task)) = run.opening.goal.as_ref().zip(run.planned().next()) else { return String::new() };
    let attempt = task.attempt.as_ref().filter(|attempt| !attempt.reports.is_empty());
    let critique = attempt.and_then(|attempt| attempt.critique.as_ref());
    let reports = attempt.iter().flat_map(|attempt| &attempt.reports).filter(|report| report.is_finished());
    let score = match attempt.zip(critique) {
        Some((attempt, critique)) => {
            let stale = if attempt.seen == Some(attempt.head) { "" } else { ", for earlier work" };
            format!("{} of 10{stale} ({APPROVAL} approves)", critique.score)
        }
        None => "none yet".into(),
    };
    let stands = |tracked: &&Tracked| {
        tracked.item.kind != Kind::Critique
            && (tracked.ruling.is_none() || (tracked.item.kind == Kind::Concern && tracked.is(Settlement::Noted)))
    };
    let remains = critique.iter().flat_map(|critique| [critique.missing.clone(), critique.next_steps.clone()]);
    let remains = remains.chain(task.items.iter().filter(stands).map(|tracked| tracked.item.located()));
    let mut changed: Vec<_> = evidence.changed.iter().take(MOST_FILES).map(|path| one_line(path)).collect();
    changed.extend(evidence.changed.len().checked_sub(MOST_FILES + 1).map(|more| format!("and {} more", more + 1)));
    let rows = [
        ("Goal", goal.text.clone()),
        ("Result", if task.is_landed() { "approved" } else { "not approved" }.into()),
        ("Done", lines(reports.map(|report| report.summary.clone()), "nothing reported")),
        ("Changed", lines(changed.into_iter(), "nothing")),
        ("Iterations", format!("{} of {}", attempt.map_or(0, |attempt| attempt.round + 1), cap(run))),
        ("Score", score),
        ("Tests", tests(evidence)),
        ("Remains", lines(remains, "nothing reported")),
    ];
    rows.iter().map(|(label, text)| format!("{label:LABEL$}{}\n", hanging(text, LABEL))).collect()
}

fn lines(texts: impl Iterator<Item = String>, otherwise: &str) -> String {
    let texts: Vec<_> = texts.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect();
    if texts.is_empty() { otherwise.into() } else { texts.join("\n") }
}

fn tests(evidence: &Evidence) -> String {
    let Some(test) = &evidence.test else { return "not run on the latest work".into() };
    match (&evidence.unchecked, test.passed) {
        (None, true) => format!("passed (`{}`)", test.command),
        (None, false) => format!("failed (`{}`)", test.command),
        (Some(files), _) if files.is_empty() => {
            "no test command; the changed files passed their stand-in checks".into()
        }
        (Some(files), _) => {
            format!("no test command, and no check vouches for {}:\n{}", count(files.len(), "file"), files.join("\n"))
        }
    }
}
