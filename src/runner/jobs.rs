//! Makes each job a piece of work that a thread can do without the run.

use std::sync::Arc;

use anyhow::Result;

use super::call::{self, Order};
use super::landing::{self, Load};
use super::pool::{Lease, Pool};
use super::site::Site;
use super::{concerns, testing};
use crate::brief::Brief;
use crate::engine::job::{Job, Outcome};
use crate::engine::task::Task;
use crate::engine::{Engine, Key, planning};
use crate::plan::Plan;
use crate::process::Cancel;

/// Takes the site, the job's cancel token, and a way to say what its agent is doing.
pub type Work = Box<dyn FnOnce(&Site, &Cancel, &(dyn Fn(&str) + Sync)) -> Result<Outcome> + Send>;

pub fn prepare(
    engine: &Engine,
    site: &Site,
    plan: Option<&Arc<Plan>>,
    pool: &mut Pool,
    key: Key,
    job: Job,
) -> Result<Work> {
    let (run, settings) = (engine.run(), engine.settings());
    let session = run[key].in_hand().and_then(|attempt| attempt.resume.as_ref()).map(|resume| resume.slot);
    let mut lease = || -> Result<Lease> { pool.lease(key, session, |owner| engine.may_resume(owner)) };
    let tip = run.tip;
    Ok(match job {
        Job::Prepare => {
            let (lease, untouched) = (lease()?, !run.all().iter().any(Task::is_landed));
            Box::new(move |site, cancel, _| testing::prepare(site, &mut lease.slot(), tip, untouched, cancel))
        }
        Job::Replan => {
            let tasks = plan.map(|plan| planning::define(run, plan, &settings.config)).unwrap_or_default();
            Box::new(move |_, _, _| Ok(Outcome::Replanned(tasks)))
        }
        Job::Base { ground, .. } => Box::new(move |site, _, _| landing::base(site, key, &ground)),
        Job::Call(call) => {
            let brief = Brief::for_call(site.repo(), run, settings, plan.map(Arc::as_ref), key, &call);
            let (lease, order) = (lease()?, Order::new(run, settings, key, call, brief));
            Box::new(move |site, cancel, activity| {
                Ok(Outcome::Called(call::call(site, &mut lease.slot(), &order, cancel, activity)?.into()))
            })
        }
        Job::Salvage => {
            let (lease, guard) = (pool.lease(key, None, |_| true)?, call::guard_for(run, settings, key));
            let draft = run[key].draft();
            Box::new(move |site, cancel, _| {
                Ok(Outcome::Called(call::salvage(site, &mut lease.slot(), &guard, draft, cancel)?.into()))
            })
        }
        Job::CatchUp(ground) => {
            let load = Load::of(run, key);
            Box::new(move |site, _, _| landing::catch_up(site, &load, &ground))
        }
        Job::Test(test) => {
            let lease = lease()?;
            Box::new(move |site, cancel, _| testing::test(site, &mut lease.slot(), key, &test, cancel))
        }
        Job::Merge { onto, tasks } => {
            let (plan, loads): (_, Vec<_>) = (plan.cloned(), tasks.iter().map(|&key| Load::of(run, key)).collect());
            Box::new(move |site, _, _| landing::merge(site, plan.as_ref(), onto, &loads))
        }
        Job::Land { from, landings } => {
            let to = landings.last().map_or(from, |landing| landing.commit);
            Box::new(move |site, _, _| Ok(landing::land(site, from, to)?.unwrap_or(Outcome::Landed)))
        }
        Job::Conclude => {
            let text = concerns::text(run);
            Box::new(move |site, _, _| concerns::conclude(site, tip, text.as_deref()))
        }
    })
}
