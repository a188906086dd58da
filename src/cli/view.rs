//! How a command that moves a run shows it.

use std::cell::{RefCell, RefMut};
use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::steer::refuse_agents;
use crate::engine::task::Task;
use crate::engine::{Key, Run, Stop};
use crate::error::{Exit, needs_person};
use crate::ledger::Ledger;
use crate::runner::fallback::PROGRAM;
use crate::runner::{Session, drive, interrupt};
use crate::ui::out;
use crate::ui::text::count;
use crate::ui::watch::Watch;

/// How often to look for an answer while nothing else can move.
const LOOK_EVERY: Duration = Duration::from_millis(150);

#[derive(clap::Args, Default)]
pub struct View {
    /// Print events on stdout, one JSON object a line and the status last, and ask nothing
    #[arg(long)]
    pub json: bool,
    /// It lasts from one call to the next, and so does a half-typed answer.
    #[arg(skip)]
    watch: RefCell<Option<Watch>>,
    #[arg(skip)]
    introduced: RefCell<HashSet<String>>,
}

impl View {
    fn watch(&self, session: &Session) -> RefMut<'_, Watch> {
        let workspace = &session.workspace;
        let new = || Watch::new(workspace, self.json, refuse_agents(&workspace.repo).is_ok());
        RefMut::map(self.watch.borrow_mut(), |watch| watch.get_or_insert_with(new))
    }

    /// Moves the run, or the one task, until nothing more can move, and shows its progress.
    pub fn attend(&self, session: Session, only: Option<Key>) -> Result<(Session, Option<Stop>)> {
        let mut watch = self.watch(&session);
        watch.follow(session.run(), only, &session.records);
        if only.is_none() && self.introduced.borrow_mut().insert(session.run().name().into()) {
            introduce(&session);
        }
        let (repo, name) = (session.workspace.repo.clone(), session.run().name().to_owned());
        let listener = watch.listen(session.run())?;
        let driven = drive(session, only, &mut *watch);
        drop(listener);
        driven.inspect_err(|error| {
            // No caller can conclude without the session, and whoever is waiting must still hear of the end.
            if let Ok(Some((_, journal))) = Ledger::open(&repo, &name) {
                watch.conclude(journal.run(), Some(Exit::of(error)), Some(&format!("{error:#}"))).ok();
            }
        })
    }

    /// Returns whether the run has been answered or steered since it stopped moving.
    /// On a terminal it asks, and waits until that happens, here or elsewhere, or until the user leaves.
    pub fn await_answer(&self, session: &mut Session) -> Result<bool> {
        let mut watch = self.watch(session);
        interrupt::listen(|| {})?;
        let _listener = watch.listen(session.run())?;
        watch.catch_up(session.journal.run(), &std::mem::take(&mut session.records));
        while !interrupt::is_interrupted() {
            // An answer is stored before its prompt closes, so in this order none is missed.
            let asking = watch.is_asking();
            let stale = session.ledger.is_stale()?;
            let news = if stale { session.ledger.update(&mut session.journal, |_| Ok(()))?.1 } else { Vec::new() };
            if news.is_empty() && !asking {
                break;
            }
            watch.catch_up(session.run(), &news);
            if !news.is_empty() {
                return Ok(true);
            }
            std::thread::sleep(LOOK_EVERY);
        }
        Ok(false)
    }

    /// Shows where a run stands that is not the last of this command's.
    pub fn pass(&self, session: &Session) -> Result<()> {
        let mut watch = self.watch(session);
        watch.catch_up(session.run(), &session.records);
        watch.conclude(session.run(), None, None)
    }

    /// Prints a result for people. With `--json` stdout is not theirs, so it goes to stderr.
    pub fn say(&self, text: &str) -> Result<()> {
        if !self.json {
            return out::print(text);
        }
        out::progress(text.trim_end());
        Ok(())
    }

    /// Shows where the run stands, and gives the exit code for that.
    pub fn conclude(&self, session: &Session, stop: Option<Stop>) -> Result<Exit> {
        let (run, mut watch) = (session.run(), self.watch(session));
        let ended = match stop {
            Some(Stop::Interrupted) => Ok(Exit::Interrupted),
            Some(Stop::Failed(reason)) => Err(anyhow!(reason)),
            Some(Stop::Occupied(reason)) => Err(needs_person(reason)),
            None if is_done(run) => Ok(Exit::Done),
            None if interrupt::is_interrupted() => Ok(Exit::Interrupted),
            None => Ok(Exit::Paused),
        };
        let (exit, error) = match &ended {
            Ok(exit) => (*exit, None),
            Err(error) => (Exit::of(error), Some(error.to_string())),
        };
        watch.catch_up(run, &session.records);
        watch.conclude(run, Some(exit), error.as_deref())?;
        ended
    }
}

/// A goal that was given up, or a plan with others queued behind it, is complete and has still stopped short.
fn is_done(run: &Run) -> bool {
    let approved = run.opening.goal.is_none() || run.planned().all(Task::is_landed);
    run.is_complete() && approved && run.queue.is_empty()
}

/// Says what was chosen, before anything is paid for.
fn introduce(session: &Session) {
    let (run, workspace) = (session.run(), &session.workspace);
    if run.is_complete() {
        return;
    }
    let (settings, config) = (&workspace.settings, workspace.config());
    let chosen = |command: Option<&str>, configured: bool| match command {
        Some(command) if command.starts_with(&format!("{PROGRAM} detected")) => {
            "detected as the plan creates the project".into()
        }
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
