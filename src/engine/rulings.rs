//! What a decision on an item does, whether the arbiter or the user made it.

use super::event::{Event, Key};
use super::item::{By, Item, Kind, Settlement};
use super::job::Call;
use super::journal::Journal;
use super::settings::Settings;
use crate::plan::lockfiles_of;
use crate::protocol::{Decision, Role, Ruling, Rulings, Severity, Tier};

/// The most steps that a task may be split into.
const STEPS: usize = 8;

fn ruling_on<'a>(given: &'a Rulings, id: &str) -> Option<&'a Ruling> {
    given.rulings.iter().find(|ruling| ruling.id == id)
}

/// Why these rulings do not settle the call's items, if they do not.
pub(super) fn fault(call: &Call, given: &Rulings) -> Option<String> {
    let matter = call.matter?;
    call.items.iter().find_map(|id| match ruling_on(given, id) {
        None => Some(format!("there is no ruling on {id}")),
        Some(ruling) if matter.decisions().contains(&ruling.decision) => None,
        Some(ruling) => Some(format!("`{}` is not a decision on {matter}", ruling.decision)),
    })
}

pub(super) fn apply(journal: &mut Journal, settings: &Settings, key: Key, call: &Call, given: &Rulings) {
    for ruling in call.items.iter().filter_map(|id| ruling_on(given, id)) {
        // The user may have settled it while the arbiter thought.
        if journal.run()[key].open_items().any(|tracked| tracked.item.id == ruling.id) {
            apply_one(journal, settings, key, ruling);
        }
    }
}

fn apply_one(journal: &mut Journal, settings: &Settings, key: Key, ruling: &Ruling) {
    let (id, reason, by) = (ruling.id.as_str(), ruling.reason.trim(), By::Arbiter);
    let task = &journal.run()[key];
    let is_concern = task.item(id).is_some_and(|tracked| tracked.item.kind == Kind::Concern);
    let can_boost = settings.tier_for(journal.run(), key, Role::Implementer) < Tier::Best;
    let can_split = task.attempt.as_ref().is_some_and(|attempt| attempt.steps.is_empty());
    match ruling.decision {
        Decision::Grant => grant(journal, key, id, by, reason),
        Decision::Refuse => refuse(journal, key, id, by, reason),
        Decision::Answer | Decision::Context if !reason.is_empty() => answer(journal, key, id, by, reason),
        Decision::Stronger if can_boost => {
            journal.record(key, Event::Boosted);
            answer(journal, key, id, by, &format!("A stronger model takes the task over. {reason}"));
        }
        Decision::Split if can_split && (1..=STEPS).contains(&ruling.steps.len()) => {
            journal.settle(key, id, Settlement::Answered, by, reason);
            journal.record(key, Event::Split { steps: ruling.steps.clone() });
        }
        Decision::Note => journal.settle(key, id, Settlement::Noted, by, reason),
        Decision::Fine => journal.settle(key, id, Settlement::Dismissed, by, reason),
        Decision::Park => journal.settle(key, id, Settlement::Parked, by, reason),
        Decision::Gap => {
            uphold(journal, key, id, Kind::Finding, by, reason);
        }
        Decision::Block if is_concern => {
            let id = uphold(journal, key, id, Kind::Blocker, by, reason);
            journal.record(key, Event::Escalated { id, reason: String::new() });
        }
        // That includes a remedy that is not to be had: a stuck task is never retried unchanged.
        _ => journal.record(key, Event::Escalated { id: id.into(), reason: reason.into() }),
    }
}

fn item(journal: &Journal, key: Key, id: &str) -> Item {
    journal.run()[key].item(id).map(|tracked| tracked.item.clone()).unwrap_or_default()
}

/// Lets the task write these paths and the lockfiles that go with them.
pub(super) fn widen(journal: &mut Journal, key: Key, mut paths: Vec<String>, by: By) {
    paths.extend(paths.iter().flat_map(|path| lockfiles_of(path)).collect::<Vec<_>>());
    journal.record(key, Event::Granted { paths, by });
}

pub(super) fn grant(journal: &mut Journal, key: Key, id: &str, by: By, reason: &str) {
    let files = item(journal, key, id).files;
    journal.settle(key, id, Settlement::Granted, by, reason);
    journal.tell(key, format!("Your request is granted: you may now also write {}. {reason}", files.join(", ")));
    widen(journal, key, files, by);
}

pub(super) fn refuse(journal: &mut Journal, key: Key, id: &str, by: By, reason: &str) {
    let files = item(journal, key, id).files.join(", ");
    journal.settle(key, id, Settlement::Refused, by, reason);
    journal
        .tell(key, format!("Your request for more files ({files}) is refused: stay within the allowed ones. {reason}"));
}

pub(super) fn answer(journal: &mut Journal, key: Key, id: &str, by: By, answer: &str) {
    let asked = item(journal, key, id).text;
    journal.settle(key, id, Settlement::Answered, by, answer);
    journal.tell(key, format!("The implementer said: {asked}\nThe {by} answers: {answer}"));
}

/// Closes an item as real, and raises it again as the kind that gets it dealt with.
pub(super) fn uphold(journal: &mut Journal, key: Key, id: &str, kind: Kind, by: By, reason: &str) -> String {
    let old = item(journal, key, id);
    journal.settle(key, id, Settlement::Upheld, by, reason);
    let text = if reason.is_empty() { old.text.clone() } else { format!("{}\nThe {by} adds: {reason}", old.text) };
    let severity = old.severity.filter(|&severity| severity != Severity::Minor).or(Some(Severity::Important));
    journal.raise(key, Item { kind, text, severity, ..old })
}
