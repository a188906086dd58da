//! Takes a run through all that follows from it: its fast-follows, and the plans queued after it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::view::View;
use crate::engine::Stop;
use crate::error::Exit;
use crate::runner::session::Prospect;
use crate::runner::{Session, Workspace, fast_follow, flags, goal, queue};
use crate::ui;

pub struct Conductor<'a> {
    /// As it was read when the command began. Each run gets its own from this.
    pub workspace: Arc<Workspace>,
    pub view: &'a View,
    /// Take the pauses between plans, and before a feature's plan.
    pub yes: bool,
    /// The plans and the spec that the user named.
    pub given: &'a [PathBuf],
    pub spec: Option<&'a Path>,
}

/// Runs that can move no further, each waiting for the next, and why the last one stopped if it was made to.
struct Halt {
    stack: Vec<Session>,
    stop: Option<Stop>,
}

impl Conductor<'_> {
    pub fn open(&self, prospect: Prospect) -> Result<Session> {
        self.workspace.for_run(prospect.journal.run())?.agents()?;
        let session = prospect.open(&self.workspace)?;
        if !session.run().is_complete() {
            flags::require_tests(&session.workspace, session.run())?;
        }
        Ok(session)
    }

    pub fn conduct(&self, mut session: Session) -> Result<Exit> {
        loop {
            let mut halt = self.climb(session)?;
            if halt.stop.is_some() {
                return self.conclude(halt);
            }
            let Some(next) = queue::next(&mut halt.stack[0], self.given, self.spec)? else {
                if !self.await_answer(&mut halt.stack)? {
                    return self.conclude(halt);
                }
                session = halt.stack.swap_remove(0);
                continue;
            };
            let earlier = halt.stack.swap_remove(0);
            self.view.pass(&earlier)?;
            flags::require_tests(&earlier.workspace, earlier.run())?;
            flags::pass_on(&self.workspace.repo, earlier.run(), next.journal.run())?;
            session = self.open(next)?;
            if let Some(import) = queue::hand_over(earlier, &mut session)? {
                // Alone, so that the tasks that start next have it.
                let stop;
                (session, stop) = self.view.attend(session, Some(import))?;
                if stop.is_some() {
                    return self.conclude(Halt { stack: vec![session], stop });
                }
            }
        }
    }

    /// Moves a run, and the runs that build its missing features, until none of them can move.
    fn climb(&self, mut session: Session) -> Result<Halt> {
        loop {
            session.workspace = self.workspace.for_run(session.run())?;
            let mut stop;
            (session, stop) = self.view.attend(session, None)?;
            if stop.is_none() {
                queue::pause(&mut session, self.yes)?;
                (session, stop) = fast_follow::plan(session, self.yes)?;
            }
            if stop.is_some() {
                return Ok(Halt { stack: vec![session], stop });
            }
            // What was just recorded has yet to be shown, and may let the engine go on.
            if !session.records.is_empty() {
                continue;
            }
            let Some(builder) = fast_follow::builder(&self.workspace, session.run())? else {
                return Ok(Halt { stack: vec![session], stop: None });
            };
            flags::pass_on(&self.workspace.repo, session.run(), builder.journal.run())?;
            let mut above = self.climb(builder.open(&self.workspace)?)?;
            if above.stop.is_some() || !above.stack[0].run().is_complete() {
                above.stack.insert(0, session);
                return Ok(above);
            }
            fast_follow::bring_in(&mut session, above.stack[0].run())?;
        }
    }

    fn await_answer(&self, stack: &mut [Session]) -> Result<bool> {
        for session in stack.iter_mut().rev() {
            if self.view.await_answer(session)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Shows each run that has something to say, the innermost last.
    fn conclude(&self, Halt { stack, stop }: Halt) -> Result<Exit> {
        let (top, below) = stack.split_last().expect("a halt has a run");
        if stack[0].run().opening.goal.is_some() {
            self.view.say(&format!("\n{}", ui::goal::report(stack[0].run(), &goal::evidence(&stack[0])?)))?;
        }
        for session in below.iter().filter(|session| !session.run().questions.is_empty()) {
            self.view.pass(session)?;
        }
        self.view.conclude(top, stop)
    }
}
