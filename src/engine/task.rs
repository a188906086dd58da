//! One task's state: a fold over the events that name it.

use super::event::{CallEnd, Called, Calling, Event, Feature, Key, Millis, Resume, TaskDef, Work};
use super::item::{Kind, Ruled, Tracked};
use super::job::Range;
use crate::git::Sha;
use crate::protocol::{Critique, Report, Role, Usage};

#[derive(Clone, Debug, Default)]
pub struct Task {
    pub def: TaskDef,
    pub end: Option<End>,
    /// BASE and HEAD, as they last landed.
    pub landed_range: Option<(Sha, Sha)>,
    /// The test command that gated that landing.
    pub landed_test: Option<String>,
    /// The work in hand, from the task's start until it is begun again.
    pub attempt: Option<Attempt>,
    /// Rises whenever work in flight loses its meaning.
    pub epoch: u32,
    pub granted: Vec<String>,
    pub items: Vec<Tracked>,
    /// Answers and rulings for the implementer, oldest first.
    pub told: Vec<String>,
    /// The call whose end is not recorded yet.
    pub calling: Option<Calling>,
    /// Calls in a row that gave no result.
    pub failures: u32,
    /// What went wrong with the last call, for the next one to hear.
    pub mishap: Option<String>,
    /// Calls of the arbiter since the user last stepped in.
    pub consults: u32,
    pub boosts: u32,
    /// The preflight marked it as design work.
    pub design: bool,
    /// The user said to run it although a task that it needs was skipped.
    pub unchained: bool,
    pub explored: Option<String>,
    pub feature: Option<Feature>,
    pub import: Option<Import>,
    pub usage: Usage,
    pub calls: u32,
    /// The calls that did work and reported no cost.
    pub unpriced: u32,
    pub incidents: Vec<Incident>,
    /// Time spent in agent calls.
    pub millis: Millis,
    pub started_at: Option<Millis>,
    pub ended_at: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Landed(Sha),
    Skipped(String),
    /// Done before the run began, by the plan's own ticks.
    Ticked,
    /// No longer in the plan.
    Removed,
}

/// Something that stopped nothing, and that the user should hear of all the same.
#[derive(Clone, Debug, PartialEq)]
pub enum Incident {
    /// This test command failed and then passed.
    Flaky(String),
    /// What the agent's own permissions did not let it do.
    Denied(String),
    /// Out-of-scope paths, and the commit that keeps them.
    Saved(Sha, Vec<String>),
    /// Repositories that were moved out of the worktree.
    Rescued(Vec<String>),
    /// Why the user passed over a missing feature.
    Bypassed(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Import {
    pub head: Sha,
    /// From the branch that the run started from, not from a fast-follow.
    pub upstream: bool,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub base: Sha,
    pub head: Sha,
    pub content: Sha,
    /// Every head so far; the last one descends from them all, but for an automatic merge that conflicted.
    pub heads: Vec<Sha>,
    pub on: Vec<Key>,
    pub by_hand: bool,
    /// The implementer owes a call.
    pub due: bool,
    /// How much of `told` its session has heard.
    pub heard: usize,
    pub resume: Option<Resume>,
    pub work: Option<Work>,
    pub reports: Vec<Report>,
    /// The steps of a split, and how many are done.
    pub steps: Vec<String>,
    pub steps_done: usize,
    pub round: u32,
    /// Rounds past the cap that the user allowed.
    pub extra_rounds: u32,
    /// The run branch is to be merged in before the next call.
    pub behind: bool,
    /// The files that conflict in `head`, while it is an automatic merge.
    pub conflicts: Vec<String>,
    /// The last head that was through the audit and tests, and its base.
    pub proven: Option<Range>,
    pub red: bool,
    /// The last head that a reviewer saw.
    pub seen: Option<Sha>,
    /// The implementer has reported since the last review.
    pub replied: bool,
    pub reviewers: Vec<Role>,
    pub critique: Option<Critique>,
}

impl Attempt {
    pub(super) fn new(base: Sha, head: Sha) -> Attempt {
        Attempt {
            base,
            head,
            content: head,
            heads: vec![head],
            on: Vec::new(),
            by_hand: false,
            due: false,
            heard: 0,
            resume: None,
            work: None,
            reports: Vec::new(),
            steps: Vec::new(),
            steps_done: 0,
            round: 0,
            extra_rounds: 0,
            behind: false,
            conflicts: Vec::new(),
            proven: None,
            red: false,
            seen: None,
            replied: false,
            reviewers: Vec::new(),
            critique: None,
        }
    }

    /// Work that needs no implementer and has no changes of its own to review.
    pub(super) fn given(base: Sha, head: Sha) -> Attempt {
        Attempt { proven: Some(Range { base, head }), seen: Some(head), ..Attempt::new(base, head) }
    }

    pub fn claims_red(&self) -> bool {
        self.reports.last().is_some_and(|report| report.leaves_tests_red)
    }

    fn move_to(&mut self, head: Sha, content: Sha) {
        if head != self.head {
            self.heads.push(head);
        }
        (self.head, self.content) = (head, content);
    }

    fn apply(&mut self, event: &Event, told: usize) {
        match event {
            // A person hands in the whole task, whatever it was split into.
            Event::Claimed => (self.by_hand, self.due, self.steps_done) = (true, true, self.steps.len()),
            Event::Stacked { on } => self.on.push(*on),
            Event::Called(called) if called.role.writes() => match called.end {
                CallEnd::Responded => self.resume = called.resume.clone(),
                CallEnd::SessionLost => self.resume = None,
                _ if called.resume.is_some() => self.resume = called.resume.clone(),
                _ => {}
            },
            Event::Worked(work) => {
                if work.head != self.head {
                    self.conflicts.clear();
                }
                self.move_to(work.head, work.content);
                self.work = Some(work.clone());
            }
            Event::Reported { report } => {
                (self.due, self.replied, self.heard) = (false, true, told);
                self.reports.push(report.clone());
                if report.is_finished() && self.steps_done < self.steps.len() {
                    self.steps_done += 1;
                    self.due = self.steps_done < self.steps.len();
                    self.resume.take_if(|_| self.due);
                }
            }
            Event::Told { .. } => self.due = true,
            Event::Granted { .. } => self.behind |= !self.reports.is_empty(),
            Event::Behind => self.behind = true,
            Event::Boosted => self.resume = None,
            Event::Split { steps } => {
                (self.steps, self.steps_done, self.due, self.resume) = (steps.clone(), 0, true, None);
            }
            Event::Round { number, fresh } => {
                (self.round, self.due) = (*number, true);
                self.resume.take_if(|_| *fresh);
            }
            Event::Proven { head, red } => {
                (self.proven, self.red) = (Some(Range { base: self.base, head: *head }), *red)
            }
            Event::Reviewed { role, head, .. } => {
                (self.seen, self.replied) = (Some(*head), false);
                self.reviewers.push(*role);
            }
            Event::Critiqued { head, critique } => {
                (self.seen, self.replied, self.critique) = (Some(*head), false, Some(critique.clone()));
            }
            Event::CaughtUp { base, head, content, conflicts } => {
                // The automatic merge of reviewed work needs no review; one of unreviewed work is read from its base.
                self.seen = self.seen.map(|seen| if seen == self.head { *head } else { *base });
                self.move_to(*head, *content);
                (self.base, self.conflicts, self.behind) = (*base, conflicts.clone(), false);
            }
            Event::Retried { rounds } => {
                self.extra_rounds += rounds;
                self.by_hand = false;
            }
            _ => {}
        }
    }
}

impl Task {
    pub fn key(&self) -> Key {
        self.def.key
    }

    /// Started and not ended.
    pub fn in_hand(&self) -> Option<&Attempt> {
        self.attempt.as_ref().filter(|_| self.end.is_none())
    }

    /// Only one of the plan's own tasks can be meant to leave a test failing.
    pub fn may_be_red(&self) -> bool {
        self.key() != Key::WHOLE && self.import.is_none() && self.in_hand().is_some_and(Attempt::claims_red)
    }

    /// The commit that holds all of the work in hand, if there is any.
    pub fn unlanded_work(&self) -> Option<Sha> {
        let attempt = self.in_hand()?;
        self.draft().or((attempt.head != attempt.base).then_some(attempt.head))
    }

    /// The uncommitted work that its last implementer left.
    pub fn draft(&self) -> Option<Sha> {
        self.in_hand()?.work.as_ref()?.draft
    }

    pub fn is_unstarted(&self) -> bool {
        self.attempt.is_none() && self.end.is_none()
    }

    pub fn is_landed(&self) -> bool {
        matches!(self.end, Some(End::Landed(_)))
    }

    pub fn open_items(&self) -> impl Iterator<Item = &Tracked> {
        self.items.iter().filter(|tracked| tracked.ruling.is_none())
    }

    pub fn open(&self, kind: Kind) -> impl Iterator<Item = &Tracked> {
        self.open_items().filter(move |tracked| tracked.item.kind == kind)
    }

    pub fn item(&self, id: &str) -> Option<&Tracked> {
        self.items.iter().find(|tracked| tracked.item.id == id)
    }

    fn item_mut(&mut self, id: &str) -> Option<&mut Tracked> {
        self.items.iter_mut().find(|tracked| tracked.item.id == id)
    }

    pub(super) fn apply(&mut self, at: Millis, event: &Event) {
        if let Some(attempt) = &mut self.attempt {
            attempt.apply(event, self.told.len());
        }
        if let Event::Landed { test, .. } = event {
            self.landed_test.clone_from(test);
        }
        match event {
            Event::Started { base, .. } if self.key() == Key::WHOLE => self.begin_whole(*base),
            Event::Landed { commit, base, head, .. } if self.key() == Key::WHOLE => {
                self.landed_range = Some((*base, *head));
                self.begin_whole(*commit);
            }
            Event::Started { base, on } => {
                self.attempt = Some(Attempt { on: on.clone(), due: true, ..Attempt::new(*base, *base) });
                self.started_at.get_or_insert(at);
            }
            Event::Calling(calling) => self.calling = Some(calling.clone()),
            Event::Called(called) => self.count(called),
            Event::Tested(test) if test.flaky => self.incidents.push(Incident::Flaky(test.command.clone())),
            Event::Worked(Work { saved, strays, removed, rescued, .. }) => {
                self.incidents.extend(saved.map(|saved| Incident::Saved(saved, [&strays[..], removed].concat())));
                self.incidents.extend((!rescued.is_empty()).then(|| Incident::Rescued(rescued.clone())));
            }
            Event::Declined { bypass: Some(reason), .. } => self.incidents.push(Incident::Bypassed(reason.clone())),
            Event::Explored { summary } => self.explored = Some(summary.clone()),
            Event::Raised { item } => self.items.push(Tracked { item: item.clone(), escalated: None, ruling: None }),
            Event::Escalated { id, reason } => {
                if let Some(tracked) = self.item_mut(id) {
                    tracked.escalated = Some(reason.clone());
                }
            }
            Event::Settled { id, settlement, by, reason } => {
                if let Some(tracked) = self.item_mut(id) {
                    tracked.ruling = Some(Ruled { settlement: *settlement, by: *by, reason: reason.clone() });
                }
            }
            Event::Told { text } => self.told.push(text.clone()),
            Event::Granted { paths, .. } => self.granted.extend(paths.iter().cloned()),
            Event::Boosted => self.boosts += 1,
            Event::Feature { feature } => self.feature = feature.clone(),
            Event::Answered { .. } => self.consults = 0,
            Event::Waived { .. } => (self.failures, self.mishap) = (0, None),
            Event::Retried { .. } => {
                (self.failures, self.consults) = (0, 0);
                self.unchained |= self.attempt.is_none();
                self.items.iter_mut().for_each(|tracked| tracked.escalated = None);
            }
            Event::Restarted { .. } => {
                (self.attempt, self.end, self.ended_at, self.feature) = (None, None, None, None);
                (self.failures, self.mishap, self.consults, self.landed_range) = (0, None, 0, None);
                self.epoch += 1;
            }
            Event::Skipped { reason } => self.finish(End::Skipped(reason.clone()), at),
            Event::Landed { commit, base, head, .. } => {
                // A landing read back from its trailers has no earlier events.
                let attempt = self.attempt.get_or_insert_with(|| Attempt::given(*base, *head));
                (attempt.base, attempt.head, self.landed_range) = (*base, *head, Some((*base, *head)));
                self.finish(End::Landed(*commit), at);
            }
            _ => {}
        }
    }

    pub(super) fn finish(&mut self, end: End, at: Millis) {
        (self.end, self.ended_at) = (Some(end), Some(at));
        self.epoch += 1;
    }

    /// The final stage goes on from `tip`, and keeps count of the review and the fix wave that it has had.
    fn begin_whole(&mut self, tip: Sha) {
        let mut next = Attempt::given(tip, tip);
        if let Some(last) = self.attempt.take() {
            (next.round, next.extra_rounds) = (last.round, last.extra_rounds);
            (next.reviewers, next.reports) = (last.reviewers, last.reports);
        }
        self.attempt = Some(next);
        self.epoch += 1;
    }

    fn count(&mut self, called: &Called) {
        self.calling = None;
        self.usage += called.usage;
        self.millis = self.millis.saturating_add(called.millis);
        self.calls += 1;
        let worked = called.end == CallEnd::Responded || called.usage.tokens() > 0;
        self.unpriced += u32::from(worked && called.usage.cost_usd.is_none());
        self.incidents.extend(called.denials.iter().cloned().map(Incident::Denied));
        match &called.end {
            CallEnd::Responded => {
                (self.failures, self.mishap) = (0, None);
                self.consults += u32::from(called.role == Role::Arbiter);
            }
            CallEnd::Failed(reason) => {
                self.failures += 1;
                self.mishap = Some(reason.clone());
            }
            CallEnd::SessionLost => {}
            _ if called.role.writes() => self.mishap = Some("it was interrupted".into()),
            _ => {}
        }
    }
}
