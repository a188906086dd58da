//! A feature that a task lacks: its plan, the user's approval, the run that builds it, and the merge back.
//!
//! Each step is read from the task's `Feature`, so a new runner goes on where a killed one was.

use std::path::Path;

use anyhow::{Result, ensure};

use super::planner::Draft;
use super::session::{self, Prospect};
use super::{Session, Workspace, errand, naming, stack};
use crate::engine::event::{Feature, FeaturePlan, Opening};
use crate::engine::item::{Kind, Topic};
use crate::engine::task::Task;
use crate::engine::{Event, Journal, Key, Run, Stop, steer};
use crate::ledger::{Ledger, names};
use crate::plan::{Layout, clean_path};

/// The feature that the user wants for this task, while its plan is not approved.
fn unapproved(run: &Run, key: Key) -> Option<&Feature> {
    run[key].feature.as_ref().filter(|feature| !feature.approved && run[key].end.is_none())
}

/// Has a plan written for each feature that the user said yes to, and asks for its approval or, with `yes`, gives it.
pub fn plan(mut session: Session, yes: bool) -> Result<(Session, Option<Stop>)> {
    let run = session.run();
    let wanting: Vec<_> = run.all().iter().map(Task::key).filter(|&key| unapproved(run, key).is_some()).collect();
    for key in wanting {
        let layout = session.workspace.repo.layout()?;
        let stop;
        (session, stop) = write(session, key, &layout)?;
        if stop.is_some() {
            return Ok((session, stop));
        }
        session.decide(|journal| submit(journal, key, &layout, yes))?;
    }
    Ok((session, None))
}

/// Calls the planner until its draft is the last, or something is in the way.
fn write(mut session: Session, key: Key, layout: &Layout) -> Result<(Session, Option<Stop>)> {
    let mut written = None;
    while let Some(feature) = unapproved(session.run(), key).cloned() {
        let draft = feature.plan.as_ref().map(Draft::from).unwrap_or_default();
        if draft.is_last(layout) || written.replace(draft.number) == Some(draft.number) {
            break;
        }
        let name = feature.plan.as_ref().map_or_else(|| name_for(&session, &feature), |plan| Ok(plan.run.clone()))?;
        let request = draft.request(&feature.reason, true, layout);
        let stop;
        (session, stop) = errand::within(session, key, &request, |journal, response| {
            // The user may have steered the task meanwhile.
            if unapproved(journal.run(), key) == Some(&feature) {
                let Draft { source, number } = draft.revised(response, layout);
                let plan = Some(FeaturePlan { run: name, source, drafts: number });
                journal.record(key, Event::Feature { feature: Some(Feature { plan, ..feature }) });
            }
        })?;
        if stop.is_some() {
            return Ok((session, stop));
        }
    }
    Ok((session, None))
}

/// Puts the planner's last draft before the user.
fn submit(journal: &mut Journal, key: Key, layout: &Layout, yes: bool) -> Result<()> {
    let Some(feature) = unapproved(journal.run(), key).cloned() else { return Ok(()) };
    let Some(plan) = feature.plan.as_ref().filter(|&plan| Draft::from(plan).is_last(layout)) else { return Ok(()) };
    if let Some(question) = journal.run().question_of(key).map(|open| open.question.clone()) {
        let takes = yes && question.kind == Topic::ApprovePlan;
        return if takes { steer::answer(journal, &question.id, "yes") } else { Ok(()) };
    }
    match Draft::from(plan).check(layout) {
        Err(error) => give_up(journal, key, &format!("The planner wrote no plan that can run: {error}")),
        Ok(_) if yes => journal.record(key, Event::Feature { feature: Some(Feature { approved: true, ..feature }) }),
        Ok(warnings) => {
            let mut text = format!("Build the feature by this plan, on sdd/{}?\n\n{}", plan.run, plan.source);
            warnings.iter().for_each(|warning| text += &format!("\nWarning, {warning}"));
            journal.ask(key, Topic::ApprovePlan, text, Vec::new());
        }
    }
    Ok(())
}

/// Hands the decision back to the user, with the reason.
fn give_up(journal: &mut Journal, key: Key, reason: &str) {
    journal.record(key, Event::Feature { feature: None });
    let wanted = journal.run()[key].open(Kind::Feature).next().map(|tracked| tracked.item.clone());
    if let Some(item) = wanted {
        let text = format!("{reason}\nPlan and build the feature anew?\n{}", item.text);
        journal.ask(key, Topic::NeedsFeature, text, vec![item.id]);
    }
}

fn name_for(session: &Session, feature: &Feature) -> Result<String> {
    let (repo, run) = (&session.workspace.repo, session.run());
    let outermost = run.opening.stack.first().unwrap_or(&run.opening.name);
    let promised: Vec<_> =
        run.all().iter().filter_map(|task| Some(&task.feature.as_ref()?.plan.as_ref()?.run)).collect();
    let name = format!("{}-{}", naming::short(outermost), naming::short(&feature.title));
    naming::first(&name, |name| {
        let free = !promised.contains(&&name) && naming::is_free(repo, &name, run.tip)?;
        Ok((free && repo.entry(run.tip, &path_of(run, &name))?.is_none()).then_some(name))
    })
}

/// A feature's plan lies beside the plan that needs it.
fn path_of(run: &Run, name: &str) -> String {
    let beside = clean_path(&run.opening.plan, None).filter(|_| run.opening.goal.is_none());
    let folder = beside.as_deref().and_then(|plan| Path::new(plan).parent()).unwrap_or(Path::new(naming::PLANS));
    folder.join(format!("{name}.md")).to_string_lossy().into()
}

/// The run that builds a feature for this one: the one that has begun, or else a new one.
pub fn builder(workspace: &Workspace, run: &Run) -> Result<Option<Prospect>> {
    let repo = &workspace.repo;
    let waiting = [run.opening.stack.as_slice(), std::slice::from_ref(&run.opening.name)].concat();
    for (key, FeaturePlan { run: name, .. }) in stack::awaited(run) {
        ensure!(names::slug(name) == *name, "the ledger of {} names a run that cannot exist", run.branch());
        if let Some(found) = Ledger::open(repo, name)? {
            let id = &run[key].def.id;
            ensure!(
                found.1.run().opening.stack == waiting,
                "another run has taken the name sdd/{name}; `git sdd skip {id}` and `git sdd retry {id}` start over"
            );
            return Prospect::of_run(workspace, found, None, None).map(Some);
        }
    }
    let Some((_, plan)) = stack::awaited(run).next() else { return Ok(None) };
    let path = path_of(run, &plan.run);
    let on_branch = !repo.ignores(&path)?;
    let origin = run.opening.origin.clone();
    let opening = Opening { origin, start: run.tip, stack: waiting, ..session::opening(repo, plan.run.clone(), path)? };
    let mut prospect = Prospect::of_text(workspace, opening, Some(&plan.source))?;
    (prospect.copy.on_branch, prospect.copy.spec) = (on_branch, run.copy.spec.clone());
    Ok(Some(prospect))
}

/// Has the engine merge the complete run `built` behind the test gate, and then resume the task that waits for it.
pub fn bring_in(session: &mut Session, built: &Run) -> Result<()> {
    session.decide(|journal| {
        let run = journal.run();
        let Some((key, _)) = stack::awaited(run).find(|(_, plan)| plan.run == built.name()) else { return Ok(()) };
        let Some(feature) = run[key].feature.clone() else { return Ok(()) };
        if !built.planned().any(Task::is_landed) {
            give_up(journal, key, &format!("No task of {} landed.", built.branch()));
            return Ok(());
        }
        let (title, import) = (format!("Merge {}: {}", built.branch(), feature.title), Some(run.next_key()));
        journal.record(Key::WHOLE, Event::Importing { title, head: built.tip, upstream: false });
        journal.record(key, Event::Feature { feature: Some(Feature { import, ..feature }) });
        Ok(())
    })
}
