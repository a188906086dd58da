//! A run's state: a fold over its ledger. `status`, resume and reports all read this.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Index;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::event::{Delivery, Event, Gate, Key, Millis, Opening, PlanCopy, Purpose, Record, TaskDef, TestRun};
use super::item::{Open, Settlement, Topic};
use super::task::{Attempt, End, Import, Task};
use crate::git::Sha;
use crate::protocol::{Dependencies, Usage, display_as_serialized};

#[derive(Clone, Debug)]
pub struct Run {
    pub opening: Opening,
    pub copy: PlanCopy,
    /// Where the run's own changes begin: its start, or the last commit that `sync` brought in.
    pub start: Sha,
    pub tip: Sha,
    /// Nothing has started, and the branch holds nothing but the plan.
    pub pristine: bool,
    /// By key.
    tasks: Vec<Task>,
    /// The plan's tasks, in its order.
    pub order: Vec<Key>,
    /// Rises whenever a task may have joined those that have yet to start.
    pub(super) revision: u32,
    /// Rises whenever a task starts or ends.
    pub(super) progress: u32,
    /// Started and not ended, the final stage aside.
    pub active: BTreeSet<Key>,
    /// Those that have ever reported an interface or had a finding parked. A brief need not look at any other.
    pub informants: BTreeSet<Key>,
    /// Tasks and imports that have not ended.
    pub unfinished: usize,
    pub questions: Vec<Open>,
    pub(super) questions_asked: u32,
    pub(super) items_raised: u32,
    /// The user's answers about the plan as a whole, each after its question.
    pub clarifications: Vec<String>,
    pub preflighted: bool,
    pub inferred: Option<Vec<Dependencies>>,
    /// `inferred` is not in the tasks' edges yet.
    pub(super) graph_is_stale: bool,
    pub waived: Vec<Gate>,
    /// For each test command, the contents that it has passed on.
    passed: HashMap<String, HashSet<Sha>>,
    /// The test command that was last in use. `test_quick` counts only until there has been another.
    pub last_test: Option<String>,
    any_pass: bool,
    pub baseline: Option<TestRun>,
    /// The last run in a fresh worktree, while it still speaks for the branch.
    pub fresh: Option<TestRun>,
    pub budget_usd: Option<f64>,
    pub budget_tokens: Option<u64>,
    pub usage: Usage,
    /// The implementers' part of that.
    pub(super) writers_usage: Usage,
    pub queue: Vec<String>,
    pub advanced: bool,
    /// All that has landed has been through the last checks.
    pub completed: bool,
    pub deliveries: Vec<Delivery>,
    pub opened_at: Millis,
    pub updated_at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunState {
    Idle,
    Running,
    Interrupted,
    PausedBlocked,
    PausedNeedsFeature,
    PausedReview,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskState {
    Pending,
    Running,
    Paused,
    Landed,
    Skipped,
}

display_as_serialized!(RunState, TaskState);

impl Index<Key> for Run {
    type Output = Task;

    fn index(&self, key: Key) -> &Task {
        &self.tasks[key.0 as usize]
    }
}

impl Run {
    pub fn new(opening: Opening, at: Millis) -> Run {
        let whole = TaskDef { id: "final".into(), title: "Final review".into(), ..TaskDef::default() };
        Run {
            start: opening.start,
            tip: opening.start,
            // `answer` takes an id alone, so the runs of a stack must not share one.
            questions_asked: 100 * opening.stack.len() as u32,
            opening,
            copy: PlanCopy::default(),
            pristine: true,
            tasks: vec![Task { def: whole, ..Task::default() }],
            order: Vec::new(),
            revision: 0,
            progress: 0,
            active: BTreeSet::new(),
            informants: BTreeSet::new(),
            unfinished: 0,
            questions: Vec::new(),
            items_raised: 0,
            clarifications: Vec::new(),
            preflighted: false,
            inferred: None,
            graph_is_stale: false,
            waived: Vec::new(),
            passed: HashMap::new(),
            last_test: None,
            any_pass: false,
            baseline: None,
            fresh: None,
            budget_usd: None,
            budget_tokens: None,
            usage: Usage::default(),
            writers_usage: Usage::default(),
            queue: Vec::new(),
            advanced: false,
            completed: false,
            deliveries: Vec::new(),
            opened_at: at,
            updated_at: at,
        }
    }

    /// Folds a whole ledger.
    pub fn replay(records: &[Record]) -> Result<Run> {
        let [Record { at, event: Event::Opened(opening), .. }, rest @ ..] = records else {
            bail!("the ledger does not begin with the opening of a run");
        };
        let mut run = Run::new(opening.clone(), *at);
        rest.iter().try_for_each(|record| run.read(record))?;
        Ok(run)
    }

    /// Applies a record from storage, which may have come from anywhere.
    pub fn read(&mut self, record: &Record) -> Result<()> {
        let known = self.tasks.len();
        let within = |keys: &[Key], count: usize| keys.iter().all(|key| (key.0 as usize) < count);
        let sound = match &record.event {
            Event::Planned { tasks } => {
                let new: Vec<_> = tasks.iter().map(|def| def.key.0 as usize).filter(|&key| key >= known).collect();
                let count = known + new.len();
                new.into_iter().eq(known..count)
                    && tasks
                        .iter()
                        .all(|def| def.key != Key::WHOLE && within(&def.needs, count) && within(&def.after, count))
            }
            Event::Started { on: keys, .. } | Event::Preflighted { design: keys, .. } => within(keys, known),
            Event::Stacked { on } => within(&[*on], known),
            Event::Feature { feature: Some(feature) } => within(feature.import.as_slice(), known),
            _ => true,
        };
        ensure!(sound && within(&[record.key], known), "the ledger names a task that it never planned");
        self.apply(record);
        Ok(())
    }

    pub(super) fn apply(&mut self, Record { at, key, event }: &Record) {
        self.updated_at = *at;
        let task = &mut self.tasks[key.0 as usize];
        let (was_unstarted, was_unfinished) = (task.is_unstarted(), task.end.is_none());
        task.apply(*at, event);
        self.progress += u32::from((was_unstarted, was_unfinished) != (task.is_unstarted(), task.end.is_none()));
        if *key != Key::WHOLE {
            self.unfinished = self.unfinished + usize::from(task.end.is_none()) - usize::from(was_unfinished);
            if task.in_hand().is_some() {
                self.active.insert(*key);
            } else {
                self.active.remove(key);
            }
        }
        match event {
            Event::Copied(copy) => (self.copy, self.inferred) = (copy.clone(), None),
            Event::Planned { tasks } => self.plan(tasks, *at),
            Event::Branched { start, tip } => (self.start, self.tip) = (*start, *tip),
            Event::Moved { tip } => (self.tip, self.pristine) = (*tip, false),
            Event::Queued { plans } => (self.queue, self.advanced) = (plans.clone(), false),
            Event::Advanced => self.advanced = true,
            Event::Preflighted { design, dependencies } => {
                design.iter().for_each(|key| self.tasks[key.0 as usize].design = true);
                (self.preflighted, self.graph_is_stale) = (true, dependencies.is_some());
                self.inferred.clone_from(dependencies);
            }
            Event::Waived { gate } => {
                self.last_test.take_if(|_| matches!(gate, Gate::Tests(_)));
                self.waived.push(gate.clone());
            }
            Event::BudgetRaised { usd, tokens } => {
                (self.budget_usd, self.budget_tokens) = (usd.or(self.budget_usd), tokens.or(self.budget_tokens));
            }
            Event::Started { .. } => self.pristine = false,
            Event::Called(called) => {
                self.usage += called.usage;
                self.writers_usage += if called.role.writes() { called.usage } else { Usage::default() };
            }
            Event::Reported { report, .. } => {
                self.informants.extend((!report.interfaces.is_empty()).then_some(key));
                self.fresh = None;
            }
            Event::Retried { .. } => self.fresh = None,
            Event::Settled { settlement: Settlement::Parked, .. } => _ = self.informants.insert(*key),
            Event::Raised { .. } => self.items_raised += 1,
            Event::Tested(test) => self.remember(test),
            Event::Importing { title, head, upstream } => {
                self.import(title, Import { head: *head, upstream: *upstream }, *at);
            }
            Event::Asked { question } => {
                self.questions_asked += 1;
                self.questions.push(Open { key: *key, question: question.clone(), declined: false });
            }
            Event::Answered { id, answer } => {
                if let Some(open) = self.close(id).filter(|open| open.question.kind == Topic::Preflight) {
                    self.clarifications.push(format!("{}\n\nThe user's answer: {answer}", open.question.text));
                }
            }
            Event::Withdrawn { id, .. } => {
                self.preflighted &= self.close(id).is_none_or(|open| open.question.kind != Topic::Preflight);
            }
            Event::Declined { id, .. } => {
                self.questions.iter_mut().for_each(|open| open.declined |= open.question.id == *id);
            }
            Event::Restarted { .. } => self.revision += 1,
            Event::Skipped { .. } => {
                self.tasks
                    .iter_mut()
                    .filter(|task| task.def.needs.contains(key))
                    .for_each(|task| task.unchained = false);
            }
            Event::Landed { commit, .. } => self.land(*key, *commit),
            Event::Completed => self.completed = true,
            Event::Finished(delivery) => self.deliveries.push(delivery.clone()),
            _ => {}
        }
    }

    fn plan(&mut self, defs: &[TaskDef], at: Millis) {
        for def in defs {
            if def.key.0 as usize == self.tasks.len() {
                self.tasks.push(Task::default());
            }
            let task = &mut self.tasks[def.key.0 as usize];
            task.def = def.clone();
            task.end.take_if(|end| matches!(end, End::Ticked | End::Removed));
            if def.ticked && task.is_unstarted() {
                task.end = Some(End::Ticked);
            }
        }
        let order = defs.iter().map(|def| def.key).collect();
        let old = std::mem::replace(&mut self.order, order);
        let kept: HashSet<_> = self.order.iter().collect();
        for key in old.iter().filter(|key| !kept.contains(key)) {
            let task = &mut self.tasks[key.0 as usize];
            if task.end.is_none() {
                task.finish(End::Removed, at);
                self.active.remove(key);
            }
        }
        self.unfinished = self.tasks[1..].iter().filter(|task| task.end.is_none()).count();
        self.revision += 1;
        self.graph_is_stale = false;
    }

    fn import(&mut self, title: &str, import: Import, at: Millis) {
        let key = self.next_key();
        let number = self.tasks.iter().filter(|task| task.import.is_some()).count() + 1;
        let def = TaskDef { key, id: format!("merge-{number}"), title: title.into(), ..TaskDef::default() };
        let attempt = Some(Attempt::given(self.tip, import.head));
        self.tasks.push(Task { def, attempt, import: Some(import), started_at: Some(at), ..Task::default() });
        self.active.insert(key);
        self.unfinished += 1;
        self.pristine = false;
    }

    /// Whether tests have passed at any point of the run.
    pub fn has_any_pass(&self) -> bool {
        self.any_pass
    }

    fn remember(&mut self, test: &TestRun) {
        if test.purpose != Purpose::Task || self.last_test.is_none() {
            self.last_test = Some(test.command.clone());
        }
        self.any_pass |= test.passed && !test.empty;
        if test.passed {
            self.passed.entry(test.command.clone()).or_default().insert(test.content);
        }
        match test.purpose {
            Purpose::Baseline => self.baseline = Some(test.clone()),
            Purpose::Fresh => self.fresh = Some(test.clone()),
            Purpose::Task | Purpose::Merged => {}
        }
    }

    fn close(&mut self, id: &str) -> Option<Open> {
        let position = self.questions.iter().position(|open| open.question.id == id)?;
        Some(self.questions.remove(position))
    }

    fn land(&mut self, key: Key, commit: Sha) {
        (self.tip, self.pristine) = (commit, false);
        match self[key].import {
            Some(Import { head, upstream: true }) => self.start = head,
            // New work has not had the final review.
            None if key != Key::WHOLE => {
                self.tasks[0].attempt = None;
                self.completed = false;
                self.waived.retain(|gate| !matches!(gate, Gate::FinalReview | Gate::FinalTests));
            }
            _ => {}
        }
    }

    pub fn name(&self) -> &str {
        &self.opening.name
    }

    pub fn branch(&self) -> String {
        format!("sdd/{}", self.name())
    }

    pub fn next_key(&self) -> Key {
        Key(self.tasks.len() as u32)
    }

    /// The plan's tasks, in its order.
    pub fn planned(&self) -> impl Iterator<Item = &Task> {
        self.order.iter().map(|&key| &self[key])
    }

    /// Every task that there ever was, with imports and the final stage.
    pub fn all(&self) -> &[Task] {
        &self.tasks
    }

    /// The task that a user means by `id`.
    pub fn find(&self, id: &str) -> Option<&Task> {
        let others = self.tasks.iter().filter(|task| task.import.is_some() || task.key() == Key::WHOLE);
        self.planned().chain(others).find(|task| task.def.id.eq_ignore_ascii_case(id))
    }

    pub fn has_passed(&self, command: &str, content: Sha) -> bool {
        self.passed.get(command).is_some_and(|contents| contents.contains(&content))
    }

    pub(super) fn has_ever_passed(&self, command: &str) -> bool {
        self.passed.contains_key(command)
    }

    /// The question that parks this task. One about the budget holds back calls, not a task.
    pub fn question_of(&self, key: Key) -> Option<&Open> {
        self.questions.iter().find(|open| open.key == key && open.question.kind != Topic::Budget)
    }

    pub fn question_about(&self, topic: Topic) -> Option<&Open> {
        self.questions.iter().find(|open| open.question.kind == topic)
    }

    /// The unlanded tasks whose work this one was built on, directly or not.
    pub fn foundations(&self, key: Key) -> BTreeSet<Key> {
        let mut found = BTreeSet::new();
        let mut next = vec![key];
        while let Some(key) = next.pop() {
            let on = self[key].in_hand().into_iter().flat_map(|attempt| &attempt.on);
            next.extend(on.filter(|&&below| !self[below].is_landed() && found.insert(below)));
        }
        found
    }

    /// These tasks, each after its foundations.
    pub(super) fn bottom_up(&self, keys: impl IntoIterator<Item = Key>) -> Vec<Key> {
        let mut keys = Vec::from_iter(keys);
        keys.sort_by_cached_key(|&key| self.foundations(key).len());
        keys
    }

    pub fn is_complete(&self) -> bool {
        self.completed && self.unfinished == 0
    }

    /// Whether `finish` has been run since the branch last moved.
    pub fn is_delivered(&self) -> bool {
        self.deliveries.last().is_some_and(|delivery| delivery.tip == self.tip)
    }

    /// The tip that `finish --pr` last pushed, and the address of its pull request.
    pub fn pull_request(&self) -> Option<(Sha, &str)> {
        self.deliveries.iter().rev().find_map(|delivery| Some((delivery.tip, delivery.pull_request.as_deref()?)))
    }

    /// `live` says whether a runner holds the run.
    pub fn state(&self, live: bool) -> RunState {
        let asks =
            |topics: &[Topic]| self.questions.iter().any(|open| !open.declined && topics.contains(&open.question.kind));
        let awaits_feature = self.active.iter().any(|&key| self[key].feature.is_some());
        if live {
            RunState::Running
        } else if self.tasks.iter().any(|task| task.calling.is_some()) {
            RunState::Interrupted
        } else if asks(&[Topic::NeedsFeature, Topic::ApprovePlan]) || awaits_feature {
            RunState::PausedNeedsFeature
        } else if asks(&[Topic::Advance]) {
            RunState::PausedReview
        } else if self.questions.iter().any(|open| !open.declined) {
            RunState::PausedBlocked
        } else if self.is_complete() {
            RunState::Complete
        } else if self.questions.is_empty() && self.was_cut_short() {
            RunState::Interrupted
        } else {
            RunState::Idle
        }
    }

    /// A runner left work that needs nothing from a person.
    fn was_cut_short(&self) -> bool {
        let by_hand = |task: &Task| task.attempt.as_ref().is_some_and(|attempt| attempt.by_hand);
        !self.tasks.iter().any(by_hand)
    }

    pub fn task_state(&self, key: Key) -> TaskState {
        let task = &self[key];
        match &task.end {
            Some(End::Landed(_)) => TaskState::Landed,
            Some(_) => TaskState::Skipped,
            None if self.question_of(key).is_some() || task.feature.is_some() => TaskState::Paused,
            None if task.attempt.is_some() => TaskState::Running,
            None => TaskState::Pending,
        }
    }
}
