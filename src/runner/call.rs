//! One call of an agent in a worktree.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};

use super::collect::{collect, restore, restore_rest};
use super::pool::guard_of;
use super::site::Site;
use super::slot::{Slot, State};
use crate::agent::{self, Outcome};
use crate::brief::Brief;
use crate::config::detect::tools_for;
use crate::engine::event::{CallEnd, Called, Resume, Work};
use crate::engine::job::{Call, Reply};
use crate::engine::{Key, Run, Settings};
use crate::git::{Sha, Worktree};
use crate::guard::{Guard, stash};
use crate::ledger::names;
use crate::plan::clean_path;
use crate::process::Cancel;
use crate::protocol::{Response, Role, Tier};

/// All that a call needs, copied out of the run so that a thread can own it.
pub struct Order {
    pub call: Call,
    pub guard: Guard,
    pub brief: Brief,
    pub resume: Option<Resume>,
    /// What the last implementer left.
    pub work: Option<Work>,
    pub model: Option<String>,
    pub mcp_servers: Vec<String>,
}

/// The guard for the task's next or open call.
pub fn guard_for(run: &Run, settings: &Settings, key: Key) -> Guard {
    let task = &run[key];
    let mut scope = settings.scope(run, key);
    // Grants come from the ledger, which may have been fetched.
    scope.paths.retain(|path| !path.starts_with('/') && clean_path(path, None).is_some());
    Guard {
        run: run.name().into(),
        key,
        id: task.def.id.clone(),
        title: task.def.title.clone(),
        call: task.calls + 1,
        start: task.attempt.as_ref().map_or(run.tip, |attempt| attempt.head),
        scope,
        conflicts: task.attempt.as_ref().map(|attempt| attempt.conflicts.clone()).unwrap_or_default(),
        by_hand: task.attempt.as_ref().is_some_and(|attempt| attempt.by_hand),
    }
}

impl Order {
    pub fn new(run: &Run, settings: &Settings, key: Key, call: Call, brief: Brief) -> Order {
        let task = &run[key];
        let writer = Some(task).filter(|_| call.calling.role.writes());
        let attempt = writer.and_then(|task| task.attempt.as_ref());
        let names_tier = |model: &&String| Tier::named(model).is_some();
        let kind = task.def.kind.as_ref().and_then(|kind| settings.config.kinds.get(kind));
        Order {
            guard: guard_for(run, settings, key),
            brief,
            resume: attempt
                .and_then(|attempt| attempt.resume.clone())
                .filter(|resume| resume.agent == call.calling.agent),
            work: attempt.and_then(|attempt| attempt.work.clone()),
            // A model that the plan names gives way when the task moves up a tier.
            model: writer
                .and_then(|task| {
                    task.def.model.as_ref().filter(|model| !names_tier(model) && call.calling.tier == task.def.tier)
                })
                .cloned(),
            mcp_servers: writer.and(kind).map(|kind| kind.mcp_servers.clone()).unwrap_or_default(),
            call,
        }
    }
}

/// The name of a call's transcript among its task's logs. The names sort in the order of the calls.
pub fn transcript_name(call: u32, role: Role) -> String {
    format!("call-{call:04}-{role}.log")
}

pub fn call(
    site: &Site,
    slot: &mut Slot,
    order: &Order,
    cancel: &Cancel,
    activity: &(dyn Fn(&str) + Sync),
) -> Result<Reply> {
    let (guard, role) = (&order.guard, order.call.calling.role);
    slot.approach(site, order.call.head)?;
    // The agent may be the one to mend a setup that fails, so it is told and the tests will judge.
    let setup_failure = slot.enter(site, order.call.head, cancel)?;
    slot.worktree()?.track(if role.writes() { &guard.scope.paths } else { &[] });
    let mut unrestored = Vec::new();
    if role.writes() {
        slot.clear_for(&guard.scope, order.call.head)?;
        if let Some(work) = &order.work {
            unrestored = restore(site, slot, guard, work)?;
        }
        guard.write(&slot.worktree()?.git_dir)?;
    }
    slot.state = State::Unknown;
    let (mut called, mut response) = ask(site, slot, order, setup_failure, unrestored, cancel, activity)?;
    if matches!(called.end, CallEnd::Failed(_))
        && let Err(full) = site.check_room()
    {
        called.end = CallEnd::Fatal(full.to_string());
    }
    if !role.writes() {
        return Ok(Reply { called, response, work: None });
    }
    let message = match &response {
        Some(Response::Report(report)) if report.is_finished() => Some(match report.commit_message.trim() {
            "" => crate::ui::text::subject(&format!("Task {}: {}", guard.id, guard.title)),
            given => given.to_owned(),
        }),
        _ => None,
    };
    let work = collect(site, slot, guard, message.as_deref(), cancel)?;
    if message.is_some() && work.draft.is_some() && cancel.is_cancelled() {
        (called.end, response) = (CallEnd::Interrupted, None);
    }
    Ok(Reply { called, response, work: Some(work) })
}

fn ask(
    site: &Site,
    slot: &Slot,
    order: &Order,
    setup_failure: Option<String>,
    unrestored: Vec<String>,
    cancel: &Cancel,
    activity: &(dyn Fn(&str) + Sync),
) -> Result<(Called, Option<Response>)> {
    let (Call { calling, matter, items, .. }, guard) = (&order.call, &order.guard);
    let (workspace, worktree) = (&site.workspace, slot.worktree()?);
    // A session remembers the absolute paths of its worktree, so it cannot go on in another.
    let place = Sha::of_place(&worktree.path);
    let resume = order.resume.as_ref().filter(|resume| resume.place == place);
    let scratch = site.scratch().join(format!("{}-{}", guard.key.0, guard.call));
    fs::remove_dir_all(&scratch).ok();
    fs::create_dir_all(&scratch).with_context(|| format!("cannot create {}", scratch.display()))?;
    let setting = crate::brief::Setting {
        worktree: &worktree.path,
        scratch: Some(&scratch),
        resumed: resume.is_some(),
        setup_failure,
        unrestored,
    };
    let prompt = order.brief.render(workspace, &setting)?;

    let mut env = site.env(slot.number);
    env.extend(site.hooks.env(&worktree.git_dir));
    let of_task = !matches!(calling.role, Role::Preflight | Role::Planner);
    let mut set = |name: &str, value: String| env.push((name.into(), value));
    set("SDD_TASK", if of_task { guard.id.clone() } else { String::new() });
    set("SDD_ROUND", calling.round.to_string());
    matter.iter().for_each(|matter| set("SDD_MATTER", matter.to_string()));
    if matches!(calling.role, Role::Arbiter | Role::ReReviewer) {
        set("SDD_ITEMS", items.join("\n"));
    }
    let config = workspace.config();
    let commands = [&workspace.settings.test, &config.test_quick, &workspace.setup].into_iter().flatten();
    let agent =
        site.agents.get(&calling.agent).with_context(|| format!("the agent {} is not set up", calling.agent))?;
    let began = Instant::now();
    let call = agent::Call {
        role: calling.role,
        tier: calling.tier,
        model: order.model.as_deref(),
        prompt: &prompt,
        cwd: &worktree.path,
        git_dir: &worktree.git_dir,
        common_dir: site.repo().common_dir(),
        env: &env,
        files: &if of_task { [&guard.scope.paths[..], &guard.scope.always].concat() } else { Vec::new() },
        project_commands: &commands
            .chain(&workspace.project.tools)
            .cloned()
            .chain(tools_for(&guard.scope.paths))
            .collect::<Vec<_>>(),
        mcp_servers: &order.mcp_servers,
        resume: resume.map(|resume| &resume.session),
        scratch: &scratch,
        transcript: &site.log(guard.key, &transcript_name(guard.call, calling.role))?,
        timeout: config.timeout,
        idle_timeout: config.idle_timeout,
        cancel,
        activity,
    };
    stash::remember(site.repo(), &worktree.git_dir).ok();
    let mut reply = agent.call(&call, &site.supervisor)?;
    reply.denials.extend(site.defend_user(worktree));
    fs::remove_dir_all(&scratch).ok();

    let (end, response) = match reply.outcome {
        Outcome::Responded(response) => (CallEnd::Responded, Some(response)),
        Outcome::Failed(reason) => (CallEnd::Failed(reason), None),
        Outcome::SessionLost if resume.is_some() => (CallEnd::SessionLost, None),
        Outcome::SessionLost => (CallEnd::Failed("the agent lost its own session".into()), None),
        Outcome::Limited { retry_after, reason } => (CallEnd::Limited { reason, wait: retry_after.map(millis) }, None),
        Outcome::Fatal(reason) => (CallEnd::Fatal(reason), None),
        Outcome::Cancelled => (CallEnd::Interrupted, None),
    };
    // A session that has never answered may never have read its brief.
    let was_cut_off = matches!(end, CallEnd::Limited { .. } | CallEnd::Fatal(_)) && reply.usage.output_tokens > 0;
    let has_brief = response.is_some() || resume.is_some() || was_cut_off;
    let session = reply.session.filter(|_| calling.role.writes() && has_brief);
    let resume = session.map(|session| Resume { agent: calling.agent.clone(), slot: slot.number, place, session });
    let (usage, model, denials) = (reply.usage, reply.model, reply.denials);
    Ok((Called { role: calling.role, end, usage, millis: millis(began.elapsed()), model, resume, denials }, response))
}

pub(super) fn millis(duration: std::time::Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Collects what an implementer left when its runner died: from its worktree, or else from its last commit and the
/// `draft` that it was given.
pub fn salvage(site: &Site, slot: &mut Slot, guard: &Guard, draft: Option<Sha>, cancel: &Cancel) -> Result<Reply> {
    let (repo, live) = (site.repo(), names::live(&site.name, guard.key, guard.call));
    let is_ours = |left: Guard| (&left.run, left.key, left.call) == (&guard.run, guard.key, guard.call);
    let was_here = guard_of(repo, slot.number).is_some_and(is_ours);
    let intact = slot.attach(site)? && was_here;
    // The hook that keeps the ref up to date may have been bypassed, or forbidden to write.
    if was_here
        && !intact
        && let Some(head) = Worktree::last_head(repo, &Slot::name_of(slot.number))
        && repo.find_ref(&live)?.is_none_or(|known| repo.contains(head, known).unwrap_or(false))
    {
        repo.set_ref(&live, head)?;
    }
    let committed = repo.find_ref(&live)?.filter(|&commit| commit != guard.start);
    if let Some(commit) = committed.filter(|_| !intact) {
        slot.enter(site, commit, cancel)?;
        draft.into_iter().try_for_each(|draft| restore_rest(site, slot, draft, commit))?;
    }
    let work = (intact || committed.is_some()).then(|| collect(site, slot, guard, None, cancel)).transpose()?;
    Ok(Reply { called: Called::interrupted(Role::Implementer), response: None, work })
}
