//! Where a run stands, for people and for scripts.

use serde_json::{Value, json};

use super::story::{subject, waived};
use super::text::{count, hanging, one_line, word};
use crate::engine::item::{Open, Topic};
use crate::engine::task::{End, Task};
use crate::engine::{Key, Run, RunState};

/// The id of the task that a question is about, if it is about one.
fn asked_of<'a>(run: &'a Run, open: &Open) -> Option<&'a str> {
    let of_final = open.question.kind != Topic::Budget
        && open.question.kind != Topic::Advance
        && run[Key::WHOLE].attempt.is_some();
    (open.key != Key::WHOLE || of_final).then_some(&run[open.key].def.id)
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
    match state {
        RunState::Complete if run.is_delivered() => None,
        RunState::Complete if super::stack::leads_on(run) => Some("git sdd run".into()),
        RunState::Complete => Some("git sdd finish".into()),
        _ if !run.questions.is_empty() => answers(&run.questions[0]).into_iter().next(),
        RunState::Running => None,
        _ if run.opening.goal.is_some() || !run.opening.stack.is_empty() => Some("git sdd run".into()),
        _ => Some(format!("git sdd run {}", word(&run.opening.plan))),
    }
}

/// The headline, a line for each task, and all that follows them in `summary`.
pub fn full(run: &Run, state: RunState) -> String {
    let width = run.planned().map(|task| one_line(&task.def.id).chars().count()).max().unwrap_or(0);
    let line = |task: &Task| {
        let detail = match (&task.end, &task.calling, &task.attempt) {
            (Some(End::Ticked), ..) => " (already ticked)".into(),
            (None, Some(calling), _) => format!(" ({})", calling.role),
            (None, None, Some(attempt)) if attempt.by_hand && attempt.due => " (by hand)".into(),
            (.., Some(attempt)) if attempt.round > 0 => format!(" ({})", count(attempt.round as usize, "fix round")),
            _ => String::new(),
        };
        format!(
            "  {:width$}  {:7}  {}{detail}\n",
            one_line(&task.def.id),
            run.task_state(task.key()).to_string(),
            one_line(&task.def.title)
        )
    };
    format!("{}\n{}{}", headline(run, state), run.planned().map(line).collect::<String>(), tail(run, state))
}

/// What landed, what it cost, what needs attention, and what to run next.
pub fn summary(run: &Run, state: RunState) -> String {
    headline(run, state) + &tail(run, state)
}

fn headline(run: &Run, state: RunState) -> String {
    let landed = run.planned().filter(|task| task.is_landed()).count();
    let skipped = run.planned().filter(|task| task.end.is_some()).count() - landed;
    let skipped = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
    let calls = count(run.all().iter().map(|task| task.calls as usize).sum(), "agent call");
    let (plan, tasks) = (one_line(&run.opening.plan), count(run.order.len(), "task"));
    format!("{plan}: {state}\n{landed} of {tasks} landed on {}{skipped}; {calls}, {}\n", run.branch(), run.usage)
}

fn tail(run: &Run, state: RunState) -> String {
    let mut text: String =
        run.waived.iter().map(|gate| format!("\nIt goes without {}.\n", one_line(&waived(gate)))).collect();
    text += &super::stack::text(run);
    for open in &run.questions {
        let question = &open.question;
        text += &format!(
            "\nQuestion {} ({}, {}):\n  {}\n",
            one_line(&question.id),
            question.kind,
            one_line(&subject(run, open.key)),
            hanging(&question.text, 2)
        );
        answers(open).iter().for_each(|command| text += &format!("    {command}\n"));
    }
    match next(run, state) {
        Some(_) if !run.questions.is_empty() && state != RunState::Running => {
            text + "\nAnswer, then go on with: git sdd run\n"
        }
        Some(next) if run.questions.is_empty() => text + &format!("\nNext: {next}\n"),
        _ => match run.deliveries.last().filter(|_| run.is_delivered()) {
            Some(delivery) => text + &format!("\nIt is {}.\n", one_line(&super::story::delivered(delivery))),
            None => text,
        },
    }
}

/// A run's state in a stranger's words.
pub fn standing(run: &Run, state: RunState) -> &'static str {
    match state {
        RunState::Idle if run.pristine && run.baseline.is_none() && run[Key::WHOLE].calls == 0 => "not started",
        RunState::Idle => "idle",
        RunState::Running => "running",
        RunState::Interrupted => "interrupted",
        RunState::PausedBlocked => "paused for an answer",
        RunState::PausedNeedsFeature => "paused for a missing feature",
        RunState::PausedReview => "paused for your review",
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
