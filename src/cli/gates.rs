//! What `submit`, `sync` and `finish` share: each sends one thing through a run's gates.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::steer::refuse_agents;
use super::view::View;
use crate::brief::log_tail;
use crate::config::Overrides;
use crate::engine::path::{Step, step};
use crate::engine::{Key, Run, Settings};
use crate::error::Exit;
use crate::git::Repo;
use crate::ledger::lock::is_live;
use crate::runner::access::Access;
use crate::runner::site::log_dir;
use crate::runner::{Workspace, flags, interrupt};
use crate::ui::questions::Guide;
use crate::ui::story::{is_news, line};
use crate::ui::text::hanging;
use crate::ui::{events, out};

/// How often to look what a live runner has recorded.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The rules of the user's checkout, for a command that only the user may give.
pub fn workspace(overrides: &Overrides) -> Result<Arc<Workspace>> {
    let workspace = Workspace::load(overrides)?;
    refuse_agents(&workspace.repo)?;
    Ok(Arc::new(workspace))
}

/// The end of one of a task's logs, indented, and where the rest is.
pub fn excerpt(repo: &Repo, run: &Run, key: Key, log: &str) -> String {
    let path = log_dir(repo, run.name(), key).join(log);
    let tail = log_tail(&path, 4_000).filter(|tail| !tail.is_empty());
    tail.map(|tail| format!("    {}\nThe whole output is in {}\n", hanging(&tail, 4), path.display()))
        .unwrap_or_default()
}

/// Fails, before anything is recorded, if this process is to run the gates and lacks an agent or the tests for them.
pub fn check_ready(access: &Access) -> Result<()> {
    let Access::Runner(session) = access else { return Ok(()) };
    session.workspace.agents()?;
    flags::require_tests(&session.workspace, session.run())
}

/// Whether no runner can take the task any further.
pub fn is_at_rest(run: &Run, settings: &Settings, key: Key) -> bool {
    matches!(step(run, settings, key), None | Some(Step::ByHand | Step::Paused | Step::Held))
}

/// Moves one task as far as it goes, or waits while a live runner does. `None` on an interrupt.
pub fn attend(view: &View, workspace: &Arc<Workspace>, mut access: Access, key: Key) -> Result<Option<Access>> {
    let mut announced = false;
    while !(access.is_guest() && is_at_rest(access.run(), &workspace.settings, key)) {
        if let Access::Runner(session) = access {
            let (session, stop) = view.attend(*session, Some(key))?;
            if stop.is_some() {
                return view.conclude(&session, stop).map(|_| None);
            }
            return Ok(Some(Access::Runner(session.into())));
        }
        if interrupt::is_interrupted() {
            out::progress("The live run goes on with it.");
            return Ok(None);
        }
        if !is_live(&workspace.repo, access.run().name()) {
            access = Access::to_run(workspace, access.run().name())?;
            continue;
        }
        if !std::mem::replace(&mut announced, true) {
            out::progress("The run is live; waiting for its runner.");
        }
        std::thread::sleep(LOOK_EVERY);
        let (_, news) = access.update(|_| Ok(()))?;
        for record in news.iter().filter(|record| record.key == key) {
            if view.json {
                out::json(&events::of_record(access.run(), record), false)?;
            } else if is_news(&record.event) {
                out::progress(&line(access.run(), record));
            }
        }
    }
    Ok(Some(access))
}

/// Says what came of this command, beside what the run needs next.
pub fn conclude(view: &View, workspace: &Workspace, access: &Access, exit: Exit, text: &str) -> Result<Exit> {
    let (run, state) = (access.run(), access.run().state(access.is_guest()));
    let next = match access {
        // The view's last screen is for a run that has stopped short, which this one need not have.
        Access::Runner(session) if exit != Exit::Done => view.conclude(session, None).map(|_| String::new())?,
        _ if view.json => out::json(&events::of_end(run, state, Some(exit), None), false).map(|()| String::new())?,
        _ => Guide::new(&workspace.repo, run).what_next(state),
    };
    view.say(&format!("\n{text}\n{next}")).map(|()| exit)
}
