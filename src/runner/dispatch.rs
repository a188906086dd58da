//! The one loop that orders everything: outcomes in, the engine's decisions stored, then its jobs started.

use std::collections::{BTreeMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, Scope};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::pool::Pool;
use super::site::Site;
use super::{Moment, Observer, Session, interrupt, jobs, leftovers};
use crate::engine::job::{Job, Outcome};
use crate::engine::{Engine, Key, Millis, Run, Settings, Stop};
use crate::guard::Guard;
use crate::ledger::{Ledger, names, now};
use crate::plan::Plan;
use crate::process::Cancel;

/// How often to look whether another process has answered or steered: one that the bell is out of reach for, and any
/// if there is no bell.
const LOOK_EVERY: Duration = Duration::from_secs(15);
const LOOK_WITHOUT_BELL: Duration = Duration::from_millis(250);

enum Message {
    Done(Key, Outcome),
    Activity(Key, String),
    Interrupt,
    Ring,
}

struct Dispatcher<'scope, 'env> {
    threads: &'scope Scope<'scope, 'env>,
    site: &'env Site,
    ledger: &'env mut Ledger,
    engine: &'env mut Engine,
    plan: &'env mut Option<Arc<Plan>>,
    pool: &'env mut Pool,
    observer: &'env mut dyn Observer,
    sender: Sender<Message>,
    running: BTreeMap<Key, Cancel>,
    /// For warming worktrees up.
    background: Cancel,
}

/// Moves the run until it is complete, needs a person, or is stopped. With `only`, moves that task alone.
pub fn drive(session: Session, only: Option<Key>, observer: &mut dyn Observer) -> Result<(Session, Option<Stop>)> {
    let Session { workspace, mut ledger, journal, mut plan, records, warnings, lock } = session;
    warnings.iter().for_each(|warning| observer.warning(warning));
    records.iter().for_each(|record| observer.record(journal.run(), record));
    let site = Site::of_run(&workspace, journal.run())?;
    let (sender, inbox) = channel();
    let signals = sender.clone();
    interrupt::listen(move || drop(signals.send(Message::Interrupt)))?;
    site.repo().mark_processes(vec![site.supervisor.mark()]);

    let config = workspace.config();
    let mut pool =
        Pool::new(site.repo(), if config.jobs == 0 { usize::MAX } else { 2 * config.jobs + config.test_jobs });
    leftovers::clear_worktrees(&site)?;
    leftovers::rescue_abandoned(&site, |guard| is_open(journal.run(), guard))?;
    pool.reclaim(&site.name, |guard| is_open(journal.run(), guard))?;
    let mut engine = Engine::new(journal, Settings { only, ..workspace.settings.clone() });
    let result = thread::scope(|threads| {
        let (running, background) = (BTreeMap::new(), Cancel::default());
        let (ledger, engine, plan, pool) = (&mut ledger, &mut engine, &mut plan, &mut pool);
        let mut dispatcher =
            Dispatcher { threads, site: &site, ledger, engine, plan, pool, observer, sender, running, background };
        let result = dispatcher.run(&inbox);
        // After a failure of the ledger, jobs still save their work, and the next runner records it.
        dispatcher.running.values().chain([&dispatcher.background]).for_each(Cancel::cancel);
        result
    });
    if result.is_ok() {
        tidy(&site, &pool, engine.run());
    }
    site.repo().mark_processes(Vec::new());
    site.supervisor.end_orphans();
    site.remove_scratch();
    result?;
    let (stop, journal) = (engine.stopped().cloned(), engine.into_journal());
    Ok((Session { workspace, ledger, journal, plan, records: Vec::new(), warnings: Vec::new(), lock }, stop))
}

/// Whether the work under this guard is yet to be recorded.
pub(super) fn is_open(run: &Run, guard: &Guard) -> bool {
    let task = run.all().get(guard.key.0 as usize).filter(|task| task.in_hand().is_some());
    let by_hand = |task: &crate::engine::task::Task| task.in_hand().is_some_and(|attempt| attempt.by_hand);
    task.is_some_and(
        |task| if guard.by_hand { by_hand(task) } else { task.calling.is_some() && task.calls + 1 == guard.call },
    )
}

impl Dispatcher<'_, '_> {
    fn run(&mut self, inbox: &Receiver<Message>) -> Result<()> {
        let sender = self.sender.clone();
        let bell = self.ledger.listen(move || drop(sender.send(Message::Ring)));
        let look_every = if bell.is_ok() { LOOK_EVERY } else { LOOK_WITHOUT_BELL };
        let mut outcomes = Vec::new();
        loop {
            let wake = self.turn(std::mem::take(&mut outcomes))?;
            if !self.engine.has_jobs() && wake.is_none() {
                return Ok(());
            }
            let mut due = false;
            while !due {
                let is_setting_up = |key| self.pool.slot_of(key).is_some_and(|slot| self.site.setups().contains(&slot));
                let redraw = self.observer.tick(&Moment { engine: self.engine, is_setting_up: &is_setting_up });
                let waits = [redraw, wake.map(|wake| wake.saturating_sub(now()))].into_iter().flatten();
                let left = waits.map(Duration::from_millis).fold(look_every, Duration::min);
                for message in inbox.recv_timeout(left).into_iter().chain(inbox.try_iter()) {
                    due |= matches!(message, Message::Done(..) | Message::Interrupt);
                    match message {
                        Message::Done(key, outcome) => outcomes.push((key, outcome)),
                        Message::Activity(key, text) => self.observer.activity(self.engine.run(), key, &text),
                        Message::Interrupt => self.engine.stop(Stop::Interrupted),
                        Message::Ring => {}
                    }
                }
                due = due || wake.is_some_and(|wake| wake <= now()) || self.ledger.is_stale()?;
            }
        }
    }

    /// Records the outcomes and what follows from them, and only then acts. Returns when time alone calls for another turn.
    fn turn(&mut self, outcomes: Vec<(Key, Outcome)>) -> Result<Option<Millis>> {
        let (writing, mut records) = self.ledger.begin_turn(self.engine.journal())?;
        let mut ended = Vec::new();
        for (key, outcome) in outcomes {
            self.running.remove(&key);
            ended.push((key, matches!(outcome, Outcome::Called(_))));
            self.engine.finish(key, outcome);
        }
        if interrupt::is_interrupted() {
            self.engine.stop(Stop::Interrupted);
        }
        let turn = self.engine.advance();
        records.extend(self.ledger.store(&writing, self.engine.journal())?);
        drop(writing);
        ended.into_iter().for_each(|(key, recorded)| self.pool.release(key, recorded));
        for (key, job) in turn.start {
            self.start(key, job)?;
        }
        if self.engine.stopped().is_some() {
            // A job may be waiting for a worktree whose setup is still running in the background.
            self.background.cancel();
        }
        turn.cancel.iter().filter_map(|key| self.running.get(key)).for_each(Cancel::cancel);
        records.iter().for_each(|record| self.observer.record(self.engine.run(), record));
        Ok(turn.wake)
    }

    fn start(&mut self, key: Key, job: Job) -> Result<()> {
        let warms = job == Job::Prepare;
        if job == Job::Replan {
            self.infer();
        }
        let work = jobs::prepare(self.engine, self.site, self.plan.as_ref(), self.pool, key, job)?;
        let (site, sender, cancel) = (self.site, self.sender.clone(), Cancel::default());
        self.running.insert(key, cancel.clone());
        thread::Builder::new().spawn_scoped(self.threads, move || {
            let activity = |text: &str| drop(sender.send(Message::Activity(key, text.into())));
            let done = catch_unwind(AssertUnwindSafe(|| work(site, &cancel, &activity)));
            let done = done.unwrap_or_else(|_| Err(anyhow!("a job panicked; this is a bug in git-sdd")));
            sender.send(Message::Done(key, done.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}"))))).ok();
        })?;
        if warms { self.warm_up() } else { Ok(()) }
    }

    /// Takes up the dependencies that the preflight proposed, if they are sound.
    fn infer(&mut self) {
        let Some((plan, proposed)) = self.plan.as_mut().zip(self.engine.run().inferred.as_ref()) else { return };
        match plan.with_dependencies(proposed) {
            Ok(inferred) => *plan = Arc::new(inferred),
            Err(error) => self.observer.warning(&format!("the proposed dependencies are not used: {error}")),
        }
    }

    /// Makes the worktrees that the widest wave will need, while the baseline and the preflight run.
    fn warm_up(&mut self) -> Result<()> {
        const MOST: usize = 8;
        let (run, settings) = (self.engine.run(), self.engine.settings());
        let mut widths = BTreeMap::new();
        run.planned().filter(|task| task.end.is_none()).for_each(|task| *widths.entry(task.def.wave).or_insert(0) += 1);
        let cap = if settings.config.jobs == 0 { MOST } else { settings.config.jobs.min(MOST) };
        let wanted =
            widths.into_values().max().filter(|_| settings.only.is_none() && run.questions.is_empty()).unwrap_or(0);
        for lease in self.pool.reserve(wanted.min(cap))? {
            let (site, tip, cancel) = (self.site, run.tip, self.background.clone());
            thread::Builder::new().spawn_scoped(self.threads, move || {
                let mut slot = lease.slot();
                if slot.is_untouched() && !cancel.is_cancelled() {
                    // The job that gets this slot tries again, and reports what goes wrong.
                    slot.enter(site, tip, &cancel).ok();
                }
            })?;
        }
        Ok(())
    }
}

/// Clears what is no longer needed. A failure here loses nothing, and the next runner tries again.
fn tidy(site: &Site, pool: &Pool, run: &Run) {
    thread::scope(|threads| {
        for lease in pool.leases() {
            threads.spawn(move || {
                let mut slot = lease.slot();
                if slot.worktree().is_ok_and(|worktree| Guard::read(&worktree.git_dir).is_none()) {
                    slot.tidy().ok();
                }
            });
        }
        let mut spent = HashSet::new();
        for task in run.all() {
            let heads = task.attempt.iter().filter(|_| task.is_landed()).flat_map(|attempt| &attempt.heads);
            spent.extend(heads.map(|&head| names::work(&site.name, task.key(), head)));
        }
        // Not all of it is in what landed: a task may have started over, or have landed from elsewhere.
        let folders = [names::RUNS, names::SAVED].map(|space| format!("{space}/{}", site.name));
        let mut names = site.repo().refs_in(run.tip, &folders).unwrap_or_default();
        names.retain(|name| spent.contains(name) || name.starts_with(&names::live_prefix(&site.name)));
        site.repo().delete_refs(&names).ok();
    });
}
