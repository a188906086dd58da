//! Each record of the ledger as a sentence, for the log and for progress.

use super::text::{count, duration, hanging, one_line, some_of};
use crate::engine::event::{CallEnd, Called, Delivery, Gate, Purpose, TestRun, Work};
use crate::engine::item::{By, Item, Kind, Settlement};
use crate::engine::task::End;
use crate::engine::{Event, Key, Record, Run};
use crate::protocol::Verdict;

/// Whose record it is: "task 3", or "run".
pub fn subject(run: &Run, key: Key) -> String {
    match &run[key] {
        _ if key == Key::WHOLE => "run".into(),
        task if task.import.is_some() => task.def.id.clone(),
        task => format!("task {}", task.def.id),
    }
}

/// Whether someone who watches a run wants to see this. The log has everything.
pub fn is_news(event: &Event) -> bool {
    match event {
        Event::Called(called) => called.end != CallEnd::Responded || !called.denials.is_empty(),
        Event::Worked(work) => !(work.rejected.is_empty() && work.removed.is_empty() && work.rescued.is_empty()),
        Event::Settled { settlement, .. } => {
            !matches!(settlement, Settlement::Rechecked | Settlement::Noted | Settlement::Dropped)
        }
        Event::Opened(_) | Event::Copied(_) | Event::Planned { .. } | Event::Branched { .. } | Event::Queued { .. } => {
            false
        }
        Event::Started { .. }
        | Event::Proven { red: false, .. }
        | Event::Told { .. }
        | Event::Behind
        | Event::Completed => false,
        _ => true,
    }
}

/// Whether it deserves a line above the live view, which shows the ordinary steps itself.
pub fn is_milestone(event: &Event) -> bool {
    match event {
        Event::Calling(_) | Event::Reported { .. } | Event::Reviewed { .. } | Event::Preflighted { .. } => false,
        // The question follows.
        Event::Escalated { .. } => false,
        Event::Tested(test) => !test.passed || test.flaky || matches!(test.purpose, Purpose::Baseline | Purpose::Fresh),
        event => is_news(event),
    }
}

/// The record after its subject, safe to print.
pub fn line(run: &Run, record: &Record) -> String {
    format!("{}: {}", one_line(&subject(run, record.key)), hanging(&describe(run, record), 4))
}

pub fn describe(run: &Run, Record { key, event, .. }: &Record) -> String {
    let task = &run[*key];
    match event {
        Event::Opened(opening) => format!("opened for {} at {}", opening.plan, opening.start.short()),
        Event::Copied(copy) => format!(
            "recorded the plan{}",
            copy.spec.as_ref().map(|spec| format!(" and the spec {}", spec.path)).unwrap_or_default()
        ),
        Event::Planned { tasks } => format!("planned {}", count(tasks.len(), "task")),
        Event::Branched { start, .. } => format!("{} starts from {}", run.branch(), start.short()),
        Event::Moved { tip } => format!("{} is now at {}", run.branch(), tip.short()),
        Event::Queued { plans } if plans.is_empty() => "holds no more of the queue".into(),
        Event::Queued { plans } => format!("to be followed by {}", plans.join(", ")),
        Event::Advanced => "the next plan may start".into(),
        Event::Preflighted { design, .. } if design.is_empty() => "preflight done".into(),
        Event::Preflighted { design, .. } => {
            format!("preflight done; {} marked as design work", count(design.len(), "task"))
        }
        Event::Explored { summary } => format!("explored: {summary}"),
        Event::Waived { gate } => format!("goes on without {}, by the user's choice", waived(gate)),
        Event::BudgetRaised { usd: Some(usd), .. } => format!("the budget is now ${usd:.2}"),
        Event::BudgetRaised { tokens, .. } => format!("the budget is now {} tokens", tokens.unwrap_or_default()),
        Event::Started { base, .. } if *key == Key::WHOLE => format!("final checks begin at {}", base.short()),
        Event::Started { base, on } => {
            let ahead: String = on.iter().map(|&below| format!(", built ahead on {}", subject(run, below))).collect();
            format!("started at {}{ahead}: {}", base.short(), task.def.title)
        }
        Event::Claimed => "taken in hand by the user".into(),
        Event::Calling(call) if call.role.writes() && call.round == 0 => {
            format!("implementer called ({}, {}): {}", call.agent, call.tier, task.def.title)
        }
        Event::Calling(call) => format!("{} called ({}, {})", call.role, call.agent, call.tier),
        Event::Called(called) => call_end(called),
        Event::Worked(work) => worked(work),
        Event::Reported { report } => format!("reported {}{}", report.status, because(&report.summary)),
        Event::Raised { item } => raised(item),
        Event::Escalated { id, reason } => format!("{id} is left to the user{}", because(reason)),
        Event::Settled { id, settlement, by, reason } => format!("{id} {}", ruling(*settlement, *by, reason)),
        Event::Told { text } => format!("for the implementer: {text}"),
        Event::Granted { paths, by } => format!("the {by} adds to its scope: {}", paths.join(", ")),
        Event::Boosted => "moves to a stronger model".into(),
        Event::Split { steps } => format!("split into {}:\n{}", count(steps.len(), "step"), steps.join("\n")),
        Event::Round { number, .. } if run.opening.goal.is_some() => format!("iteration {}", number + 1),
        Event::Round { number, fresh } => {
            format!("fix round {number}{}", if *fresh { ", with a fresh agent" } else { "" })
        }
        Event::Tested(test) => tested(test),
        Event::Proven { head, red: false } => format!("{} is through the audit and the test gate", head.short()),
        Event::Proven { head, red: true } => {
            format!("{} fails the tests on purpose, and will land with a later task", head.short())
        }
        Event::Reviewed { role, base, head, spec, quality } => {
            let verdict = |name, verdict: &Option<Verdict>| {
                verdict.map(|verdict| format!(", {name} {verdict}")).unwrap_or_default()
            };
            format!(
                "{role} read {}..{}{}{}",
                base.short(),
                head.short(),
                verdict("spec", spec),
                verdict("quality", quality)
            )
        }
        Event::Critiqued { head, critique } => format!("the critic scores {} {} of 10", head.short(), critique.score),
        Event::Stacked { on } => format!("builds on {} too", subject(run, *on)),
        Event::Behind => "the run branch is to be merged into its work".into(),
        Event::CaughtUp { base, conflicts, .. } => {
            format!("caught up with {}, with {}", base.short(), count(conflicts.len(), "conflict"))
        }
        Event::Feature { feature: Some(feature) } => format!("waits for a feature: {}", feature.title),
        Event::Feature { feature: None } => "no longer waits for a feature".into(),
        Event::Importing { title, .. } => title.clone(),
        Event::Asked { question } => format!("question {} ({}): {}", question.id, question.kind, question.text),
        Event::Answered { id, answer } => format!("{id} answered: {answer}"),
        Event::Declined { id, bypass: None } => format!("{id} declined"),
        Event::Declined { id, bypass: Some(reason) } => format!("{id} skipped, as a bypass{}", because(reason)),
        Event::Withdrawn { id, reason } => format!("{id} withdrawn: {reason}"),
        Event::Retried { .. } => "sent on by the user".into(),
        Event::Restarted { reason } if task.end == Some(End::Removed) => format!("set aside: {reason}"),
        Event::Restarted { reason } => format!("begins again: {reason}"),
        Event::Skipped { reason } => format!("skipped: {reason}"),
        Event::Landed { commit, .. } => format!("landed as {}: {}", commit.short(), task.def.title),
        Event::Completed => "complete".into(),
        Event::Finished(delivery) => delivered(delivery),
    }
}

pub fn delivered(delivery: &Delivery) -> String {
    match &delivery.pull_request {
        Some(url) => format!("proposed for {} in {url}", delivery.branch),
        None => format!("merged into {} as {}", delivery.branch, delivery.commit.short()),
    }
}

fn because(reason: &str) -> String {
    if reason.is_empty() { String::new() } else { format!(": {reason}") }
}

pub fn ruling(settlement: Settlement, by: By, reason: &str) -> String {
    match settlement {
        Settlement::Addressed => format!("addressed, says the {by}"),
        Settlement::Rechecked => "sent back through the gate that raised it".into(),
        _ => format!("{settlement} by the {by}{}", because(reason)),
    }
}

pub fn waived(gate: &Gate) -> String {
    match gate {
        Gate::Tests(command) => format!("the test gate (`{command}`)"),
        Gate::Preflight => "the preflight".into(),
        Gate::FinalReview => "the rest of the final review".into(),
        Gate::FinalTests => "passing tests in a fresh worktree".into(),
    }
}

pub fn raised(item: &Item) -> String {
    format!("{} {}: {}", item.id, kind_of(item), item.located())
}

pub fn kind_of(item: &Item) -> String {
    match (item.kind, item.severity) {
        (Kind::Finding, Some(severity)) => format!("{severity} finding"),
        (Kind::Context, _) => "request for context".into(),
        (Kind::Scope, _) => "scope request".into(),
        (kind, _) => kind.to_string(),
    }
}

fn call_end(called: &Called) -> String {
    let end = match &called.end {
        CallEnd::Responded => "answered".into(),
        CallEnd::Failed(reason) => format!("gave no result ({reason})"),
        CallEnd::SessionLost => "could not be resumed, so a fresh one takes over".into(),
        CallEnd::Limited { reason, wait } => {
            format!("was refused ({reason}); its agent waits {}", duration(wait.unwrap_or_default()))
        }
        CallEnd::Fatal(reason) => format!("cannot work ({reason})"),
        CallEnd::Interrupted => "was interrupted".into(),
    };
    let model = called.model.as_ref().map(|model| format!(", {model}")).unwrap_or_default();
    let denials: String = called.denials.iter().map(|denial| format!("\n{denial}")).collect();
    format!("{} {end}; {}{model}, {}{denials}", called.role, duration(called.millis), called.usage)
}

pub fn rescued(folders: &[String]) -> String {
    format!("moved to `rescued/`, beside the worktrees, as no commit can hold a repository: {}", some_of(folders))
}

fn worked(work: &Work) -> String {
    let paths = [
        ("the hook rejected a commit of", &work.rejected),
        ("rebuilt without", &work.strays),
        ("set aside the uncommitted strays", &work.removed),
    ];
    let paths = paths.into_iter().filter(|(_, paths)| !paths.is_empty());
    let mut parts: Vec<_> = paths.map(|(what, paths)| format!("{what} {}", some_of(paths))).collect();
    parts.extend(work.saved.map(|saved| format!("all of it is saved as {}", saved.short())));
    parts.extend((!work.rescued.is_empty()).then(|| rescued(&work.rescued)));
    parts.extend(work.draft.map(|draft| format!("unfinished work is kept as {}", draft.short())));
    parts.push(format!("HEAD is {}", work.head.short()));
    parts.join("; ")
}

fn tested(test: &TestRun) -> String {
    let what = match test.purpose {
        Purpose::Baseline => "baseline tests",
        Purpose::Task => "tests",
        Purpose::Merged => "tests of the merged tree",
        Purpose::Fresh => "tests in a fresh worktree",
    };
    if test.empty {
        return format!("{what}: the project has none yet");
    }
    let result = match (test.passed, test.flaky) {
        (true, false) => "passed",
        (true, true) => "are flaky: they failed, then passed",
        (false, _) => "failed twice",
    };
    format!("{what} {result} (`{}`, {})", test.command, duration(test.millis))
}
