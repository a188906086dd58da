//! One read-only call outside any task's path: the planner's, or the preflight's for `check --write-deps`.
//!
//! The engine still decides on tiers, tries, rate limits and the budget.

use std::fs;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::call::{self, Order, transcript_name};
use super::pool::Pool;
use super::session::{self, Prospect};
use super::site::{Site, log_dir};
use super::{Session, Workspace, interrupt};
use crate::brief::Brief;
use crate::engine::event::{CallEnd, SpecCopy};
use crate::engine::job::{Call, Job, Outcome, Reply};
use crate::engine::{Engine, Journal, Key, Record, Stop};
use crate::error::needs_person;
use crate::ledger::lock::{self, Lock};
use crate::ledger::{Ledger, now};
use crate::plan::Plan;
use crate::process::Cancel;
use crate::protocol::{Response, Role};
use crate::ui::out;
use crate::ui::text::duration;

pub struct Request<'a> {
    pub role: Role,
    /// For the prompt, over the usual ones.
    pub facts: Value,
    /// What is wrong with a result of the right shape. Such a result counts as none.
    pub fault: &'a dyn Fn(&Response) -> Option<String>,
}

struct Errand<'a> {
    site: Site,
    engine: Engine,
    plan: Option<&'a Plan>,
    /// Where events are stored, and where they wait to be shown. A one-off call has neither.
    book: Option<(&'a mut Ledger, &'a mut Vec<Record>)>,
}

/// Makes the call for a task of this run. What `keep` records is stored in one write with the call's end.
pub fn within(
    mut session: Session,
    key: Key,
    request: &Request,
    keep: impl FnOnce(&mut Journal, Response),
) -> Result<(Session, Option<Stop>)> {
    let site = Site::of_run(&session.workspace, session.run())?;
    let engine = Engine::new(session.journal, session.workspace.settings.clone());
    let book = Some((&mut session.ledger, &mut session.records));
    let mut errand = Errand { site, engine, plan: session.plan.as_deref(), book };
    errand.run(key, request, keep)?;
    let stop = errand.engine.stopped().cloned();
    session.journal = errand.engine.into_journal();
    Ok((session, stop))
}

/// Calls on the user's HEAD that belong to no run, and leave none behind.
pub struct OneOff<'a> {
    errand: Errand<'a>,
    _lock: Lock,
}

impl<'a> OneOff<'a> {
    /// `path` is that of the plan that the calls are about, or are to write.
    pub fn new(
        workspace: &Arc<Workspace>,
        path: &str,
        plan: Option<&'a Plan>,
        spec: Option<SpecCopy>,
    ) -> Result<OneOff<'a>> {
        let repo = &workspace.repo;
        repo.check_version()?;
        // No run's name has a plus. The same name again lets the next call end what a killed one left.
        let take = |name: String| lock::runner(repo, &name).map(|lock| lock.map(|lock| (name, lock))).transpose();
        let (name, lock) = (1..).find_map(|number| take(format!("+{number}"))).expect("some number is free")?;
        let opening = session::opening(repo, name, path.into())?;
        let mut prospect = Prospect::of_text(workspace, opening, plan.map(|plan| plan.source.as_str()))?;
        prospect.copy.spec = spec;
        let (run, _) = prospect.preview(workspace)?;
        fs::remove_dir_all(log_dir(repo, run.name(), Key::WHOLE)).ok();
        let site = Site::of_run(workspace, &run)?;
        let engine = Engine::new(Journal::new(run), workspace.settings.clone());
        Ok(OneOff { errand: Errand { site, engine, plan, book: None }, _lock: lock })
    }

    /// The result, unless the user interrupts.
    pub fn call(&mut self, request: &Request) -> Result<Option<Response>> {
        let mut result = None;
        self.errand.run(Key::WHOLE, request, |_, response| result = Some(response))?;
        let run = self.errand.engine.run();
        match (result, self.errand.engine.stopped(), &run[Key::WHOLE]) {
            (Some(response), ..) => Ok(Some(response)),
            (None, Some(Stop::Interrupted), _) => Ok(None),
            (None, Some(Stop::Failed(reason) | Stop::Occupied(reason)), _) => Err(anyhow!(reason.clone())),
            (None, None, task) if run.question_of(Key::WHOLE).is_some() => {
                let transcript = self.errand.site.log(Key::WHOLE, &transcript_name(task.calls, request.role))?;
                let reason = task.mishap.as_deref().unwrap_or_default();
                bail!("the {} gave no valid result, twice: {reason}\nSee {}", request.role, transcript.display())
            }
            (None, None, _) => Err(needs_person(format!("the budget is spent ({}); raise it to go on", run.usage))),
        }
    }

    /// What the calls so far have used.
    pub fn usage(&self) -> crate::protocol::Usage {
        self.errand.engine.run().usage
    }
}

impl Errand<'_> {
    /// Calls until there is a result, or the engine stops or asks a question.
    fn run(&mut self, key: Key, request: &Request, keep: impl FnOnce(&mut Journal, Response)) -> Result<()> {
        self.site.supervisor.end_orphans();
        self.site.repo().mark_processes(vec![self.site.supervisor.mark()]);
        let result = self.persist(key, request, keep);
        self.site.repo().mark_processes(Vec::new());
        self.site.supervisor.end_orphans();
        self.site.remove_scratch();
        result
    }

    fn persist(&mut self, key: Key, request: &Request, keep: impl FnOnce(&mut Journal, Response)) -> Result<()> {
        let (cancel, (ring, bell)) = (Cancel::default(), channel());
        let signalled = cancel.clone();
        interrupt::listen(move || {
            signalled.cancel();
            ring.send(()).ok();
        })?;
        loop {
            if interrupt::is_interrupted() {
                self.engine.stop(Stop::Interrupted);
            }
            let mut turn = self.turn(|engine| engine.request(key, request.role))?;
            let Some((_, Job::Call(call))) = turn.start.pop() else {
                let Some(wait) = turn.wake.map(|wake| wake.saturating_sub(now())) else { return Ok(()) };
                out::progress(&format!("The agent is at its rate limit; waiting {}", duration(wait)));
                bell.recv_timeout(Duration::from_millis(wait)).ok();
                continue;
            };
            let reply = self.call(key, call, request, &cancel)?;
            let response = reply.response.clone();
            let outcome = Outcome::Called(reply.into());
            if let Some(response) = response {
                return self.turn(|engine| {
                    engine.finish(key, outcome);
                    keep(engine.journal(), response);
                });
            }
            self.turn(|engine| engine.finish(key, outcome))?;
        }
    }

    fn call(&self, key: Key, call: Call, request: &Request, cancel: &Cancel) -> Result<Reply> {
        let (run, settings, repo) = (self.engine.run(), self.engine.settings(), self.site.repo());
        let again = run[key].mishap.as_ref().map(|mishap| format!(", since {mishap}")).unwrap_or_default();
        out::progress(&format!("Asking the {} ({}, {}){again}", request.role, call.calling.agent, call.calling.tier));
        // What is planned here starts from the run branch, and not from a task's unlanded work.
        let call = Call { base: run.tip, head: run.tip, ..call };
        let mut brief = Brief::for_call(repo, run, settings, self.plan, key, &call);
        for (name, fact) in request.facts.as_object().into_iter().flatten() {
            brief.facts[name] = fact.clone();
        }
        let mut pool = Pool::new(repo, 1);
        let (lease, order) = (pool.lease(key, None, |_| false)?, Order::new(run, settings, key, call, brief));
        let mut reply = call::call(&self.site, &mut lease.slot(), &order, cancel, &|_| {})?;
        if let Some(fault) = reply.response.as_ref().and_then(request.fault) {
            (reply.response, reply.called.end) = (None, CallEnd::Failed(fault));
        }
        Ok(reply)
    }

    fn turn<T>(&mut self, decide: impl FnOnce(&mut Engine) -> T) -> Result<T> {
        let Some((ledger, unseen)) = &mut self.book else {
            self.engine.journal().now = now();
            return Ok(decide(&mut self.engine));
        };
        let (writing, news) = ledger.begin_turn(self.engine.journal())?;
        let decided = decide(&mut self.engine);
        unseen.extend(news.into_iter().chain(ledger.store(&writing, self.engine.journal())?));
        Ok(decided)
    }
}
