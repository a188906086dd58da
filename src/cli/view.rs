//! How a command that moves a run shows it.

use anyhow::{Result, anyhow};

use crate::engine::{Key, Stop};
use crate::error::{Exit, needs_person};
use crate::runner::{Session, drive};
use crate::ui::lines::Lines;
use crate::ui::text::count;
use crate::ui::{out, status};

#[derive(clap::Args, Default)]
pub struct View {}

impl View {
    /// Moves the run, or the one task, until nothing more can move, and shows its progress.
    pub fn attend(&self, session: Session, only: Option<Key>) -> Result<(Session, Option<Stop>)> {
        if only.is_none() {
            introduce(&session);
        }
        drive(session, only, &mut Lines)
    }

    /// Returns whether one of the run's open questions has been answered since it stopped moving.
    pub fn await_answer(&self, session: &mut Session) -> Result<bool> {
        let (_, news) = session.ledger.update(&mut session.journal, |_| Ok(()))?;
        Ok(!news.is_empty())
    }

    /// Shows where the run stands, and gives the exit code for that.
    pub fn conclude(&self, session: &Session, stop: Option<Stop>) -> Result<Exit> {
        let run = session.run();
        out::print(&format!("\n{}", status::summary(run, run.state(false))))?;
        match stop {
            Some(Stop::Interrupted) => Ok(Exit::Interrupted),
            Some(Stop::Failed(reason)) => Err(anyhow!(reason)),
            Some(Stop::Occupied(reason)) => Err(needs_person(reason)),
            None if run.is_complete() => Ok(Exit::Done),
            None => Ok(Exit::Paused),
        }
    }
}

/// Says what was chosen, before anything is paid for.
fn introduce(session: &Session) {
    let (run, workspace) = (session.run(), &session.workspace);
    if run.is_complete() {
        return;
    }
    let (settings, config) = (&workspace.settings, workspace.config());
    let chosen = |command: Option<&str>, configured: bool| match command {
        Some(command) if configured => format!("`{command}`"),
        Some(command) => format!("`{command}` (detected)"),
        None => "none".into(),
    };
    out::progress(&format!(
        "Running {} on {}: {} to do",
        run.opening.plan,
        run.branch(),
        count(run.unfinished, "task")
    ));
    out::progress(&format!(
        "  agent  {}, {} if nothing needs a fix",
        settings.agent,
        count(settings.expected_calls(run), "call")
    ));
    out::progress(&format!("  tests  {}", chosen(settings.test(run), config.test.is_some())));
    out::progress(&format!("  setup  {}", chosen(workspace.setup.as_deref(), config.setup.is_some())));
    if settings.test.is_none() && config.test.is_none() {
        out::warn("no test command was found, so no tests gate the tasks; set `test` in .sdd.toml or pass --test");
    }
}
