//! What the user can do to a run: answer, retry, skip, allow, and take a task in hand.

use anyhow::Result;

use super::event::{Event, Feature, Gate, Key};
use super::item::{By, Kind, Open, Settlement, Topic};
use super::journal::Journal;
use super::rulings;
use super::task::End;
use crate::error::bad_input;
use crate::plan::Scope;

pub fn answer(journal: &mut Journal, id: &str, words: &str) -> Result<()> {
    let questions = &journal.run().questions;
    let Some(open) = questions.iter().find(|open| open.question.id.eq_ignore_ascii_case(id)).cloned() else {
        return Err(bad_input(format!("there is no open question {id}; `git sdd status` lists the open ones")));
    };
    let Open { key, question, .. } = open;
    let words = words.trim();
    let (option, rest) = choose(question.kind, words)?;
    let item = question.items.first().map_or("", String::as_str);
    let id = question.id.clone();
    if question.kind == Topic::NeedsFeature && option != "yes" {
        journal.record(key, Event::Declined { id, bypass: (option == "skip").then(|| rest.into()) });
        return Ok(());
    }
    let budget = (question.kind == Topic::Budget).then(|| budget(journal, item, words)).transpose()?;
    journal.record(key, Event::Answered { id, answer: words.into() });
    match (question.kind, option) {
        (Topic::Context, _) => rulings::answer(journal, key, item, By::User, words),
        (Topic::Blocked, "retry") => again(journal, key, rest),
        (Topic::Blocked, _) => leave_out(journal, key, rest),
        (Topic::Baseline, "untested") => {
            let command = journal.run().baseline.as_ref().map(|test| test.command.clone()).unwrap_or_default();
            journal.record(key, Event::Waived { gate: Gate::Tests(command) });
        }
        (Topic::Budget, _) => budget.into_iter().for_each(|raised| journal.record(key, raised)),
        (Topic::Scope, "grant") => rulings::grant(journal, key, item, By::User, rest),
        (Topic::Scope, _) => rulings::refuse(journal, key, item, By::User, rest),
        (Topic::PlanConflict, "plan") => journal.settle(key, item, Settlement::Dismissed, By::User, words),
        (Topic::PlanConflict, _) => {
            let reason = format!("This finding overrides the plan's text. {rest}");
            rulings::uphold(journal, key, item, Kind::Finding, By::User, reason.trim());
        }
        (Topic::NeedsFeature, _) => want_feature(journal, key, item, rest),
        (Topic::ApprovePlan, _) => {
            let feature = journal.run()[key].feature.clone().filter(|_| option == "yes");
            journal
                .record(key, Event::Feature { feature: feature.map(|feature| Feature { approved: true, ..feature }) });
        }
        (Topic::Advance, "yes") => journal.record(key, Event::Advanced),
        (Topic::Advance, _) => journal.record(key, Event::Queued { plans: Vec::new() }),
        (Topic::Preflight | Topic::Baseline, _) => {}
    }
    Ok(())
}

/// Splits an answer into its option, if the question has any, and the rest.
fn choose(topic: Topic, words: &str) -> Result<(&'static str, &str)> {
    let (first, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    let first = first.trim_end_matches([',', '.', ':']);
    match topic.options() {
        [] if words.is_empty() => Err(bad_input("the answer is empty")),
        [] => Ok(("", words)),
        options => match options.iter().find(|option| option.eq_ignore_ascii_case(first)) {
            Some(option) => Ok((option, rest.trim())),
            None => Err(bad_input(format!("the answer must begin with one of: {}", options.join(", ")))),
        },
    }
}

/// The question's one item names the limit that was reached.
fn budget(journal: &Journal, limit: &str, words: &str) -> Result<Event> {
    let usage = journal.run().usage;
    let number = words.trim_start_matches('$').replace('_', "");
    let too_low =
        |spent: String| bad_input(format!("answer with a new limit, a plain number above the {spent} spent so far"));
    if limit == super::admission::TOKENS {
        let tokens = number.parse().ok().filter(|&tokens| tokens > usage.tokens());
        let tokens = tokens.ok_or_else(|| too_low(format!("{} tokens", usage.tokens())))?;
        Ok(Event::BudgetRaised { usd: None, tokens: Some(tokens) })
    } else {
        let spent = usage.cost_usd.unwrap_or_default();
        let usd = number.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > spent);
        Ok(Event::BudgetRaised { usd: Some(usd.ok_or_else(|| too_low(format!("${spent:.2}")))?), tokens: None })
    }
}

fn want_feature(journal: &mut Journal, key: Key, item: &str, added: &str) {
    let text = journal.run()[key].item(item).map(|tracked| tracked.item.text.clone()).unwrap_or_default();
    let title = text.lines().next().unwrap_or_default().chars().take(72).collect();
    let reason = format!("{text}\n{added}").trim().to_owned();
    let feature = Some(Feature { title, reason, plan: None, approved: false, import: None });
    journal.record(key, Event::Feature { feature });
}

/// Sends a stuck or skipped task on, or hands one back to the agents.
pub fn retry(journal: &mut Journal, key: Key, words: &str) -> Result<()> {
    let task = &journal.run()[key];
    let by_hand = task.in_hand().is_some_and(|attempt| attempt.by_hand);
    let question = journal.run().question_of(key).map(|open| open.question.clone());
    match (&task.end, question) {
        (Some(End::Skipped(_)), _) if task.import.is_none() => {
            journal.record(key, Event::Restarted { reason: "the user asked to run it after all".into() });
            journal.reconsider_held();
            // Those that were asked about it can wait for it again.
            let asked =
                journal.run().planned().filter(|other| other.attempt.is_none() && other.def.needs.contains(&key));
            for other in asked.map(|other| other.key()).collect::<Vec<_>>() {
                journal.withdraw(other, "the task that it needs will run after all");
            }
        }
        (None, Some(question)) if question.kind.options().contains(&"retry") => {
            answer(journal, &question.id, &format!("retry {words}"))?;
        }
        (None, Some(question)) if question.kind == Topic::NeedsFeature => {
            journal.withdraw(key, "the user asked for another try");
            again(journal, key, words);
        }
        (None, Some(question)) => {
            return Err(bad_input(format!(
                "task {} waits for an answer: `git sdd answer {} ...`",
                task.def.id, question.id
            )));
        }
        (None, None) if by_hand => journal.record(key, Event::Retried { rounds: 0 }),
        _ => {
            return Err(bad_input(format!(
                "task {} is {}; there is nothing to retry",
                task.def.id,
                journal.run().task_state(key)
            )));
        }
    }
    Ok(())
}

fn again(journal: &mut Journal, key: Key, words: &str) {
    let run = journal.run();
    let task = &run[key];
    // While a feature is on its way, it is its planner that gets another try.
    let is_stuck = |kind| kind == Kind::Blocker || (kind == Kind::Feature && task.feature.is_none());
    let stuck = task.open_items().filter(|tracked| is_stuck(tracked.item.kind));
    let stuck: Vec<_> = stuck.map(|tracked| tracked.item.id.clone()).collect();
    let failed_call = task.failures > 0;
    let held = task.in_hand().is_some_and(|attempt| attempt.red) && !failed_call && task.open_items().next().is_none();
    let gave_up = task.in_hand().and_then(|attempt| attempt.reports.last()).is_some_and(|report| report.nothing_left);
    let by_hand = task.in_hand().is_some_and(|attempt| attempt.by_hand && attempt.due);
    let out_of_rounds = stuck.is_empty() && !failed_call && !by_hand;
    let rounds = if out_of_rounds { run.opening.goal.as_ref().map_or(1, |goal| goal.max) } else { 0 };
    journal.record(key, Event::Retried { rounds });
    let advice = format!("Try again. {words}");
    for id in &stuck {
        rulings::answer(journal, key, id, By::User, advice.trim());
    }
    if held {
        journal.tell(key, format!("No later task makes the failing tests pass, so this one has to. {words}"));
    } else if stuck.is_empty() && (gave_up || !words.is_empty()) {
        journal.tell(key, format!("The user says: {advice}"));
    } else if out_of_rounds {
        // The cause may have been outside the code, so the tests speak before an agent is paid.
        journal.settle_all(key, |kind| kind == Kind::Tests, Settlement::Rechecked, By::User, "");
    }
}

pub fn skip(journal: &mut Journal, key: Key, words: &str) -> Result<()> {
    let run = journal.run();
    let blocked = run.question_of(key).filter(|open| open.question.kind == Topic::Blocked);
    if let Some(id) = blocked.map(|open| open.question.id.clone()) {
        return answer(journal, &id, &format!("skip {words}"));
    }
    if key == Key::WHOLE || run[key].end.is_some() {
        return Err(bad_input(format!("task {} is {}; it cannot be skipped", run[key].def.id, run.task_state(key))));
    }
    leave_out(journal, key, words);
    Ok(())
}

/// Ends a fast-follow that no task waits for any more.
pub fn give_up(journal: &mut Journal) {
    let left: Vec<_> =
        journal.run().all()[1..].iter().filter(|task| task.end.is_none()).map(|task| task.key()).collect();
    left.into_iter().for_each(|key| leave_out(journal, key, "the task that needed the feature was skipped"));
    journal.record(Key::WHOLE, Event::Waived { gate: Gate::FinalReview });
}

fn leave_out(journal: &mut Journal, key: Key, words: &str) {
    let reason = if words.is_empty() { "skipped by the user" } else { words };
    journal.abandon(key, By::User, reason);
    let run = journal.run();
    if key != Key::WHOLE {
        journal.record(key, Event::Skipped { reason: reason.into() });
    } else if run[key].attempt.is_none() {
        journal.record(key, Event::Waived { gate: Gate::Preflight });
    } else {
        let (base, tests_failed) = (run.tip, run.fresh.as_ref().is_some_and(|test| !test.passed));
        journal.record(key, Event::Started { base, on: Vec::new() });
        journal.record(key, Event::Waived { gate: Gate::FinalReview });
        if tests_failed {
            journal.record(key, Event::Waived { gate: Gate::FinalTests });
        }
    }
}

/// Adds paths to a task's scope, and grants its open request if they cover it.
pub fn allow(journal: &mut Journal, key: Key, paths: Vec<String>) -> Result<()> {
    let run = journal.run();
    if run[key].end.is_some() {
        return Err(bad_input(format!("task {} is {}", run[key].def.id, run.task_state(key))));
    }
    let given = Scope { paths: [paths.as_slice(), &run[key].granted].concat(), ..Scope::default() }.matcher();
    let covered = run[key].open(Kind::Scope).find(|request| request.item.files.iter().all(|path| given.allows(path)));
    let covered = covered.map(|request| request.item.id.clone());
    rulings::widen(journal, key, paths, By::User);
    if let Some(id) = covered {
        journal.withdraw(key, "the user allowed the files");
        rulings::grant(journal, key, &id, By::User, "");
    }
    Ok(())
}

/// Gives a task to a person. One that has not started begins at the run branch's tip.
pub fn claim(journal: &mut Journal, key: Key) -> Result<()> {
    let run = journal.run();
    let task = &run[key];
    let id = &task.def.id;
    if task.end.is_some() || (key == Key::WHOLE && task.attempt.is_none()) {
        return Err(bad_input(format!("task {id} is {}; it cannot be started", run.task_state(key))));
    }
    if task.calling.is_some() {
        return Err(bad_input(format!(
            "an agent has task {id}; if its run was killed, `git sdd run` recovers its work"
        )));
    }
    if task.attempt.is_none() {
        let earlier = super::ready::earlier(run, key).into_iter().chain(super::ready::needed(run, key));
        if let Some(first) = earlier.into_iter().find(|&other| run[other].end.is_none()) {
            return Err(bad_input(format!("task {id} comes after task {}, which has not landed", run[first].def.id)));
        }
        journal.record(key, Event::Started { base: run.tip, on: Vec::new() });
    }
    let reason = "the user took the task in hand";
    if journal.run().question_of(key).is_some_and(|open| open.question.kind != Topic::PlanConflict) {
        journal.withdraw(key, reason);
        journal.record(key, Event::Retried { rounds: 1 });
    }
    let asked = |kind| matches!(kind, Kind::Scope | Kind::Context | Kind::Blocker | Kind::Feature);
    journal.settle_all(key, asked, Settlement::Answered, By::User, reason);
    if journal.run()[key].feature.is_some() {
        journal.record(key, Event::Feature { feature: None });
    }
    journal.record(key, Event::Claimed);
    Ok(())
}
