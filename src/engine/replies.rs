//! Turns what an agent said into events.

use super::event::{CallEnd, Event, Key, Work};
use super::item::{By, Item, Kind, Settlement, Topic};
use super::job::{Call, Reply};
use super::journal::Journal;
use super::rulings;
use super::settings::Settings;
use crate::config::ReviewMode;
use crate::plan::clean_path;
use crate::protocol::{Critique, Exploration, Finding, Preflight, Report, Response, Review, Severity, Status, Verdict};

/// The critic's score that approves.
pub const APPROVAL: u8 = 7;
/// How deep fast-follows nest.
const FEATURE_DEPTH: usize = 3;

/// Marks a result that has the right shape but does not answer this call as a failure.
pub(super) fn vet(call: &Call, reply: &mut Reply) {
    let fault = match &reply.response {
        Some(Response::Rulings(given)) => rulings::fault(call, given),
        Some(Response::Critique(critique)) if !(1..=10).contains(&critique.score) => {
            Some("the score is not from 1 to 10".into())
        }
        _ => None,
    };
    if let Some(fault) = fault {
        (reply.response, reply.called.end) = (None, CallEnd::Failed(fault));
    }
}

pub(super) fn respond(journal: &mut Journal, settings: &Settings, key: Key, call: &Call, response: Response) {
    let reviewed =
        |spec, quality| Event::Reviewed { role: call.calling.role, base: call.base, head: call.head, spec, quality };
    match response {
        Response::Report(report) => take_report(journal, settings, key, report),
        Response::Review(review) => {
            journal.record(key, reviewed(review.spec, review.quality));
            take_review(journal, key, review);
        }
        Response::ReReview(review) => {
            journal.record(key, reviewed(None, None));
            for id in call.items.iter().filter(|id| review.addressed.contains(id)) {
                journal.settle(key, id, Settlement::Addressed, By::Reviewer, "");
            }
            // A finding that stays open carries a failed verdict already.
            let is_clear = journal.run()[key].open(Kind::Finding).next().is_none();
            let [spec, quality] = [review.spec, review.quality].map(|verdict| verdict.filter(|_| is_clear));
            take_review(journal, key, Review { spec, quality, findings: review.findings, ..Review::default() });
        }
        Response::Rulings(given) => rulings::apply(journal, settings, key, call, &given),
        Response::Preflight(preflight) => take_preflight(journal, settings, preflight),
        Response::Exploration(exploration) => take_exploration(journal, settings, key, exploration),
        Response::Critique(critique) => take_critique(journal, key, call, critique),
        Response::Draft(_) => {}
    }
}

/// Records work that a person handed in, as if an implementer had reported it done.
pub fn submit(journal: &mut Journal, settings: &Settings, key: Key, work: &Work, summary: String) {
    journal.record(key, Event::Worked(work.clone()));
    take_report(journal, settings, key, Report { summary, ..Report::default() });
    take_audit(journal, key, work);
}

/// Records the end of a call whose runner died, with what was collected of its work outside any run.
pub fn salvaged(journal: &mut Journal, key: Key, Reply { called, work, .. }: Reply) {
    journal.record(key, Event::Called(called));
    if let Some(work) = work {
        journal.record(key, Event::Worked(work.clone()));
        take_audit(journal, key, &work);
    }
}

/// Raises what the audit found. It comes after the report, which clears the gates that failed before.
pub(super) fn take_audit(journal: &mut Journal, key: Key, work: &Work) {
    let kept = work.saved.map(|saved| format!(" They are kept in commit {saved}.")).unwrap_or_default();
    if !work.strays.is_empty() {
        let text = format!("Commits changed these files outside the task's list, so the changes were taken out.{kept}");
        journal.raise(key, Item::new(Kind::Stray, text).on(work.strays.clone()));
    }
    if !work.missed.is_empty() {
        let text = "A git repository of its own cannot be committed, so it was saved and taken out of the worktree. \
            Put the task's files there again, without a `.git`.";
        journal.raise(key, Item::new(Kind::Stray, text).on(work.missed.clone()));
    }
    if !work.unresolved.is_empty() {
        journal.raise(key, Item::new(Kind::Conflict, "Conflict markers remain.").on(work.unresolved.clone()));
    }
    if work.refused {
        journal.raise(key, Item::new(Kind::Hook, "One of the repository's hooks refused the commit."));
    }
    let item = Item::new(Kind::Concern, "Declared by the task but ignored by git, so not on the branch.")
        .on(work.ignored.clone());
    let known = journal.run()[key].items.iter().any(|old| old.item.text == item.text && old.item.files == item.files);
    if !work.ignored.is_empty() && !known {
        let id = journal.raise(key, item);
        journal.settle(key, &id, Settlement::Noted, By::Runner, "");
    }
}

fn first_said(texts: [&str; 3]) -> &str {
    texts.into_iter().map(str::trim).find(|text| !text.is_empty()).unwrap_or("The agent gave no reason.")
}

/// What a model writes in a field that it must fill and has no use for: "None", "N/A", "No blockers."
fn is_filler(text: &str) -> bool {
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(4).collect();
    let denies = |word: &&str| ["no", "none", "n", "na", "null", "nothing", "not"].contains(&&*word.to_lowercase());
    words.len() < 4 && words.first().is_none_or(denies)
}

fn take_report(journal: &mut Journal, settings: &Settings, key: Key, report: Report) {
    journal.record(key, Event::Reported { report: report.clone() });
    if report.is_finished() {
        journal.settle_all(key, Kind::is_gate, Settlement::Rechecked, By::Runner, "");
    }
    for concern in &report.concerns {
        let kind = if concern.blocking && report.status != Status::Blocked { Kind::Blocker } else { Kind::Concern };
        journal.raise(key, Item::new(kind, &concern.text));
    }
    let said = |main| first_said([main, &report.summary, &report.report]);
    if report.leaves_tests_red && settings.config.review == ReviewMode::None {
        journal.raise(key, Item::new(Kind::Concern, "The task leaves a test failing. Only the plan can ask for that."));
    }
    if matches!(report.status, Status::Done | Status::DoneWithConcerns) {
        let lacking = Some(report.needs_files.join(", ")).filter(|paths| !paths.is_empty());
        let texts = [report.question.clone(), report.blocker.clone()].into_iter().filter(|text| !is_filler(text));
        for text in texts.chain(lacking.map(|paths| format!("It wanted to change {paths} too."))) {
            journal.raise(key, Item::new(Kind::Concern, text));
        }
    }
    match report.status {
        Status::DoneWithConcerns if report.concerns.is_empty() => {
            journal.raise(key, Item::new(Kind::Concern, said("")));
        }
        Status::Done | Status::DoneWithConcerns => {}
        Status::NeedsContext if !report.needs_files.is_empty() => {
            request(journal, settings, key, &report.needs_files, said(&report.question));
        }
        Status::NeedsContext => {
            journal.raise(key, Item::new(Kind::Context, said(&report.question)));
        }
        Status::Blocked => {
            let text = said(&report.blocker);
            let can_nest = journal.run().opening.stack.len() < FEATURE_DEPTH;
            match text.split_once(':').filter(|(label, _)| label.eq_ignore_ascii_case("needs-feature")) {
                Some((_, feature)) if can_nest => journal.raise(key, Item::new(Kind::Feature, feature.trim())),
                _ => journal.raise(key, Item::new(Kind::Blocker, text)),
            };
        }
    }
}

/// A request that the runner can answer is answered once. Made again, it is a blocker, so that it cannot loop.
fn request(journal: &mut Journal, settings: &Settings, key: Key, asked: &[String], reason: &str) {
    let matcher = settings.scope(journal.run(), key).matcher();
    let mut wanted: Vec<_> =
        asked.iter().filter_map(|path| clean_path(path, None)).filter(|path| !matcher.allows(path)).collect();
    wanted.sort();
    wanted.dedup();
    let requests = || journal.run()[key].items.iter().filter(|old| old.item.kind == Kind::Scope);
    let refused = || requests().filter(|old| old.is(Settlement::Refused));
    let repeated = refused().any(|old| old.item.files == wanted) || refused().count() >= 3;
    if repeated {
        let text = format!("It asks again for files, after a refusal: {}. {reason}", asked.join(", "));
        journal.raise(key, Item::new(Kind::Blocker, text));
        return;
    }
    let id = journal.raise(key, Item::new(Kind::Scope, reason).on(wanted.clone()));
    if wanted.is_empty() {
        let why =
            "Each path is either allowed already or not a path inside the repository. Give paths relative to its root.";
        rulings::refuse(journal, key, &id, By::Runner, why);
    }
}

fn take_review(journal: &mut Journal, key: Key, review: Review) {
    journal.settle_all(key, |kind| kind == Kind::Concern, Settlement::Noted, By::Reviewer, "");
    let weighty = |finding: &Finding| finding.plan_conflict || finding.severity != Severity::Minor;
    let failed: Vec<_> = [("spec", review.spec), ("quality", review.quality)]
        .into_iter()
        .filter_map(|(name, verdict)| (verdict == Some(Verdict::Fail)).then_some(name))
        .collect();
    // A failed verdict stands until a re-review lifts it, so it needs a finding to carry it.
    if !failed.is_empty() && !review.findings.iter().any(weighty) {
        let mut text = format!("The review failed on {}.", failed.join(" and "));
        let hints = review.findings.iter().map(|finding| &finding.text).chain(&review.unverified);
        hints.for_each(|hint| text += &format!("\n- {hint}"));
        journal.raise(key, Item { severity: Some(Severity::Important), ..Item::new(Kind::Finding, text) });
    }
    for finding in review.findings {
        let deferred = !weighty(&finding);
        let kind = if finding.plan_conflict { Kind::PlanConflict } else { Kind::Finding };
        let files = Some(finding.file).filter(|file| !file.is_empty()).into_iter().collect();
        let item =
            Item { severity: Some(finding.severity), line: finding.line, ..Item::new(kind, finding.text).on(files) };
        let id = journal.raise(key, item);
        if deferred {
            journal.settle(key, &id, Settlement::Deferred, By::Runner, "");
        }
    }
    for text in review.unverified {
        journal.raise(key, Item::new(Kind::Unverified, text));
    }
}

fn take_preflight(journal: &mut Journal, settings: &Settings, preflight: Preflight) {
    let run = journal.run();
    let answered = !run.clarifications.is_empty() && run.preflighted;
    let design = preflight.design_tasks.iter().filter_map(|id| run.find(id)).map(|task| task.key()).collect();
    let dependencies = settings.infer_deps.then_some(preflight.dependencies);
    journal.record(Key::WHOLE, Event::Preflighted { design, dependencies });
    if !preflight.conflicts.is_empty() && !answered {
        let mut text = "The plan contradicts itself or the review rubric. Say how each point is to be read.".to_owned();
        for (conflict, number) in preflight.conflicts.iter().zip(1..) {
            text += &format!("\n{number}. {}", conflict.text);
            conflict.plan_text.lines().for_each(|line| text += &format!("\n   > {line}"));
        }
        journal.ask(Key::WHOLE, Topic::Preflight, text, Vec::new());
    }
}

fn take_exploration(journal: &mut Journal, settings: &Settings, key: Key, exploration: Exploration) {
    let matcher = settings.scope(journal.run(), key).matcher();
    let found = exploration.files.iter().filter_map(|path| clean_path(path, None));
    let paths = found.filter(|path| !matcher.is_protected(path)).collect();
    journal.record(key, Event::Explored { summary: exploration.summary });
    rulings::widen(journal, key, paths, By::Explorer);
}

fn take_critique(journal: &mut Journal, key: Key, call: &Call, critique: Critique) {
    let Critique { score, works, missing, next_steps } = &critique;
    let text = format!("Score {score} of 10.\nWorks: {works}\nMissing: {missing}\nNext steps: {next_steps}");
    let approved = *score >= APPROVAL;
    journal.record(key, Event::Critiqued { head: call.head, critique });
    journal.settle_all(key, |kind| kind == Kind::Concern, Settlement::Noted, By::Reviewer, "");
    if !approved {
        journal.raise(key, Item::new(Kind::Critique, text));
    }
}
