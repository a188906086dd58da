//! What a report says of one run, in either form. Every string is one plain line, and not yet escaped.

use serde::Serialize;

use crate::engine::item::Tracked;
use crate::engine::task::Task;
use crate::engine::{Key, Run, RunState};
use crate::plan::{self, Layout};
use crate::protocol::Role;
use crate::ui::attention::{self, Group, Note};
use crate::ui::spending::Spending;
use crate::ui::status::{landed, standing, task_word};
use crate::ui::story::{kind_of, ruling, subject};
use crate::ui::text::{duration, one_line};

#[derive(Serialize)]
pub(super) struct Sheet {
    pub title: String,
    pub plan: String,
    pub state: &'static str,
    pub landed: String,
    pub spending: String,
    /// From the first record to the last, pauses included.
    pub elapsed: Option<String>,
    pub tests: Option<String>,
    pub attention: Vec<Group>,
    pub tasks: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub key: Key,
    pub id: String,
    pub title: String,
    pub state: String,
    pub summary: String,
    pub range: Option<String>,
    pub reviews: String,
    pub rounds: u32,
    pub time: String,
    pub cost: String,
    pub tokens: Option<String>,
    pub granted: String,
    pub items: Vec<Entry>,
}

#[derive(Serialize)]
pub(super) struct Entry {
    pub kind: String,
    pub text: String,
    pub ruling: String,
}

impl Sheet {
    pub fn of(run: &Run, state: RunState) -> Sheet {
        let title = match &run.opening.goal {
            Some(goal) => Some(goal.text.clone()),
            None => plan::parse(&run.copy.source, &Layout::default()).ok().map(|plan| plan.title),
        };
        let questions = run.questions.iter().map(|open| Note {
            subject: one_line(&format!("{}, {}", open.question.id, subject(run, open.key))),
            text: one_line(&open.question.text),
            kept: None,
        });
        let questions = Some(Group { heading: "Open questions", notes: questions.collect() });
        let merges = run.all().iter().filter(|task| task.import.is_some());
        let whole = Some(&run[Key::WHOLE]).filter(|whole| whole.calls > 0 || !whole.items.is_empty());
        let spending = Spending::of(run.all());
        Sheet {
            title: one_line(title.as_ref().filter(|title| !title.is_empty()).unwrap_or(&run.opening.plan)),
            plan: one_line(&run.opening.plan),
            state: standing(run, state),
            landed: landed(run),
            elapsed: (spending.calls > 0).then(|| duration(run.updated_at.saturating_sub(run.opened_at))),
            spending: spending.to_string(),
            tests: tests(run),
            attention: questions
                .filter(|group| !group.notes.is_empty())
                .into_iter()
                .chain(attention::of(run))
                .collect(),
            tasks: run.planned().chain(merges).chain(whole).map(|task| Row::of(run, task)).collect(),
        }
    }
}

/// Says no more than the ledger holds.
fn tests(run: &Run) -> Option<String> {
    // A command speaks for the run only if it gated every landing.
    let mut gates = run.planned().filter(|task| task.is_landed()).map(|task| task.landed_test.as_ref());
    let gate = gates.next().flatten().filter(|_| gates.all(|gate| gate.is_some()));
    match (run.fresh.as_ref().filter(|test| !test.empty), gate) {
        (Some(test), _) => {
            let result = if test.passed { "passed" } else { "failed" };
            Some(one_line(&format!("“{}” {result} in a fresh worktree at {}", test.command, test.commit.short())))
        }
        (None, Some(command)) => Some(one_line(&format!("“{command}”, not yet run in a fresh worktree"))),
        (None, None) => run.all().iter().any(Task::is_landed).then(|| "no passing run is recorded".into()),
    }
}

impl Row {
    fn of(run: &Run, task: &Task) -> Row {
        let (attempt, spending, is_whole) = (task.attempt.as_ref(), Spending::of([task]), task.key() == Key::WHOLE);
        let range = task.landed_range.or(attempt.map(|attempt| (attempt.base, attempt.head)));
        let mut reviews: Vec<_> = attempt.iter().flat_map(|attempt| &attempt.reviewers).map(Role::to_string).collect();
        reviews.dedup();
        let critique = attempt.and_then(|attempt| attempt.critique.as_ref());
        reviews.extend(critique.map(|critique| format!("critic ({} of 10)", critique.score)));
        let report = attempt.and_then(|attempt| attempt.reports.iter().find(|report| report.is_finished()));
        let if_called = |text: String| if task.calls > 0 { text } else { String::new() };
        Row {
            key: task.key(),
            id: one_line(&task.def.id),
            title: if is_whole { super::WHOLE.into() } else { one_line(&task.def.title) },
            state: if is_whole { String::new() } else { task_word(run, task) },
            summary: report.map(|report| one_line(&report.summary)).unwrap_or_default(),
            range: range
                .filter(|(base, head)| base != head)
                .map(|(base, head)| format!("{}..{}", base.short(), head.short())),
            reviews: if reviews.is_empty() && task.is_landed() { if_called("none".into()) } else { reviews.join(", ") },
            rounds: attempt.map_or(0, |attempt| attempt.round),
            time: if_called(duration(task.millis)),
            cost: if_called(spending.cost().unwrap_or("unknown".into())),
            tokens: spending.tokens(),
            granted: one_line(&task.granted.join(", ")),
            items: task.items.iter().map(Entry::of).collect(),
        }
    }
}

impl Entry {
    fn of(tracked: &Tracked) -> Entry {
        let ruled = tracked.ruling.as_ref().map(|ruled| ruling(ruled.settlement, ruled.by, &ruled.reason));
        Entry {
            kind: kind_of(&tracked.item),
            text: one_line(&tracked.item.located()),
            ruling: one_line(ruled.as_deref().unwrap_or("still open")),
        }
    }
}
