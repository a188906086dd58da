//! Where a run stands, for people and for scripts.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::attention;
use super::spending::Spending;
use super::style::{BOLD, NOTICE};
use super::text::{clip, columns, count, duration, fit, one_line, path_word, some_of, word};
use crate::engine::item::{Open, Topic};
use crate::engine::task::{End, Task};
use crate::engine::{Key, Millis, Run, RunState};

/// The id of the task that a key stands for. The run as a whole is the task `final` once its last stage has begun.
pub(super) fn task_id(run: &Run, key: Key) -> Option<&str> {
    (key != Key::WHOLE || run[key].attempt.is_some()).then_some(&run[key].def.id)
}

/// The id of the task that a question is about, if it is about one.
pub(super) fn asked_of<'a>(run: &'a Run, open: &Open) -> Option<&'a str> {
    task_id(run, open.key).filter(|_| !matches!(open.question.kind, Topic::Budget | Topic::Advance))
}

pub fn question_json(run: &Run, open: &Open) -> Value {
    let question = &open.question;
    json!({"id": question.id, "task": asked_of(run, open), "kind": question.kind, "text": question.text, "options": question.kind.options()})
}

pub fn to_json(run: &Run, state: RunState) -> Value {
    let task = |task: &Task| {
        let attempt = task.attempt.as_ref();
        json!({
            "id": task.def.id,
            "title": task.def.title,
            "state": run.task_state(task.key()),
            "base": attempt.map(|attempt| attempt.base),
            "head": attempt.map(|attempt| attempt.head),
            "commit": if let Some(End::Landed(commit)) = task.end { Some(commit) } else { None },
            "round": attempt.map_or(0, |attempt| attempt.round),
            "needs": task.def.needs.iter().map(|&need| &run[need].def.id).collect::<Vec<_>>(),
            "calls": task.calls,
            "agent_seconds": task.millis as f64 / 1000.0,
            "usage": task.usage,
        })
    };
    let status = json!({
        "plan": run.opening.plan,
        "branch": run.branch(),
        "state": state,
        "tasks": run.planned().map(task).collect::<Vec<_>>(),
        "questions": run.questions.iter().map(|open| question_json(run, open)).collect::<Vec<_>>(),
        "usage": run.usage,
        "next": next(run, state),
    });
    super::stack::add_to(status, run)
}

/// The commands that answer a question, one for each option.
pub fn answers(open: &Open) -> Vec<String> {
    let id = word(&open.question.id);
    match open.question.kind {
        Topic::Budget => vec![format!("git sdd answer {id} NEW-LIMIT")],
        kind if kind.options().is_empty() => vec![format!("git sdd answer {id} YOUR ANSWER")],
        kind => kind.options().iter().map(|option| format!("git sdd answer {id} {option}")).collect(),
    }
}

/// The command to run next, if there is one.
pub fn next(run: &Run, state: RunState) -> Option<String> {
    let by_hand = run.all().iter().find(|task| task.in_hand().is_some_and(|attempt| attempt.by_hand));
    match state {
        RunState::Complete if run.is_delivered() => None,
        RunState::Complete if super::stack::leads_on(run) => Some("git sdd run".into()),
        RunState::Complete => Some("git sdd finish".into()),
        _ if !run.questions.is_empty() => answers(&run.questions[0]).into_iter().next(),
        RunState::Running => None,
        RunState::Idle if by_hand.is_some() => by_hand.map(|task| {
            format!("cd \"$(git sdd start {} --plan {})\" && git sdd submit", word(&task.def.id), word(run.name()))
        }),
        _ if run.opening.goal.is_some() || !run.opening.stack.is_empty() => Some("git sdd run".into()),
        _ => Some(format!("git sdd run {}", path_word(&run.opening.plan))),
    }
}

/// The headline, a line for each task, and what needs attention.
pub fn full(run: &Run, state: RunState) -> String {
    let merges = run.all().iter().filter(|task| task.import.is_some() && task.end.is_none());
    let closing = run[Key::WHOLE].attempt.as_ref().filter(|_| run.unfinished == 0 && !run.is_complete());
    let tasks: Vec<_> = run.planned().chain(merges).chain(closing.map(|_| &run[Key::WHOLE])).collect();
    let width = tasks.iter().map(|task| columns(&one_line(&task.def.id))).max().unwrap_or(0);
    let line = |task: &&Task| {
        let (id, title) = (fit(&one_line(&task.def.id), width), one_line(&task.def.title));
        let details = details(run, task, state).join(", ");
        let details = if details.is_empty() { details } else { format!(" ({})", one_line(&details)) };
        format!("  {id}  {:7}  {title}{details}\n", task_word(run, task))
    };
    format!("{}\n{}{}", headline(run, state, ""), tasks.iter().map(line).collect::<String>(), needs_attention(run))
}

/// Why a task is in its state, and what it has taken.
fn details(run: &Run, task: &Task, state: RunState) -> Vec<String> {
    let key = task.key();
    let why = match (&task.end, run.question_of(key), &task.attempt) {
        (Some(End::Landed(commit)), ..) => Some(commit.short()),
        (Some(_), ..) => None,
        (None, Some(open), _) => Some(format!("waits for your answer to {}", open.question.id)),
        (None, ..) if task.feature.is_some() => Some("waits for a feature".into()),
        (None, _, Some(attempt)) if attempt.by_hand && attempt.due => Some("by hand, until `git sdd submit`".into()),
        (None, _, Some(_)) if state != RunState::Running => Some("goes on with the run".into()),
        (None, _, Some(_)) => task.calling.as_ref().map(|calling| format!("with the {}", calling.role)),
        (None, _, None) => {
            let earlier: BTreeSet<_> = task.def.needs.iter().chain(&task.def.after).collect();
            let unfinished = earlier.into_iter().map(|&key| &run[key]).filter(|earlier| earlier.end.is_none());
            let ids: Vec<_> = unfinished.map(|earlier| earlier.def.id.clone()).collect();
            (!ids.is_empty()).then(|| format!("after {}", some_of(&ids)))
        }
    };
    let rounds = task.attempt.as_ref().map(|attempt| attempt.round as usize).filter(|&rounds| rounds > 0);
    why.into_iter().chain(rounds.map(|rounds| count(rounds, "fix round"))).chain(Spending::of([task]).cost()).collect()
}

/// What landed, what it cost and what needs attention, after this command has run for `took`.
pub fn summary(run: &Run, state: RunState, took: Millis) -> String {
    let left: Vec<_> = run.planned().filter(|task| task.end.is_none()).map(|task| one_line(&task.def.id)).collect();
    let left = if left.is_empty() { String::new() } else { format!("Still to land: {}\n", some_of(&left)) };
    headline(run, state, &format!(" after {}", duration(took))) + &left + &needs_attention(run)
}

fn headline(run: &Run, state: RunState, when: &str) -> String {
    let gloss = Some(standing(run, state)).filter(|&gloss| gloss != state.to_string());
    let gloss = gloss.map(|gloss| format!(" ({gloss})")).unwrap_or_default();
    let plan = one_line(&run.opening.plan);
    format!("{BOLD}{plan}: {state}{gloss}{BOLD:#}{when}\n{}\n{}\n", landed(run), Spending::of(run.all()))
}

fn needs_attention(run: &Run) -> String {
    const SHOWN: usize = 5;
    const LONGEST: usize = 300;
    let mut text = super::stack::text(run);
    for group in attention::of(run) {
        text += &format!("\n{NOTICE}{}:{NOTICE:#}\n", group.heading);
        for note in group.notes.iter().take(SHOWN) {
            text += &format!("  {}: {}\n", note.subject, clip(&note.text, LONGEST));
            text.extend(note.kept.iter().map(|kept| format!("    git show {}\n", word(kept))));
        }
        if group.notes.len() > SHOWN {
            text += &format!("  and {} more: git sdd report {}\n", group.notes.len() - SHOWN, word(run.name()));
        }
    }
    text
}

/// A run's state in a stranger's words.
pub fn standing(run: &Run, state: RunState) -> &'static str {
    match state {
        RunState::Idle if run.pristine && run.baseline.is_none() && run[Key::WHOLE].calls == 0 => "not started",
        RunState::Idle => "idle",
        RunState::Running => "running",
        RunState::Interrupted => "interrupted",
        RunState::PausedBlocked => "waiting for an answer",
        RunState::PausedNeedsFeature => "waiting for a missing feature",
        RunState::PausedReview => "waiting for your review",
        RunState::Complete => "complete",
    }
}

/// A task's state. One whose boxes were ticked before the run was not skipped by anyone.
pub fn task_word(run: &Run, task: &Task) -> String {
    if task.end == Some(End::Ticked) { "ticked".into() } else { run.task_state(task.key()).to_string() }
}

/// "3 of 5 tasks landed on sdd/x, 1 skipped".
pub fn landed(run: &Run) -> String {
    let ended = |how: fn(&End) -> bool| run.planned().filter(|task| task.end.as_ref().is_some_and(how)).count();
    let (landed, all) = (ended(|end| matches!(end, End::Landed(_))), count(run.order.len(), "task"));
    let others = [
        (ended(|end| matches!(end, End::Skipped(_))), "skipped"),
        (ended(|end| *end == End::Ticked), "already ticked"),
    ];
    let others: String =
        others.iter().filter(|(number, _)| *number > 0).map(|(number, how)| format!(", {number} {how}")).collect();
    format!("{landed} of {all} landed on {}{others}", one_line(&run.branch()))
}
