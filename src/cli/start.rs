//! `start`: gives a task to a person or an interactive agent, in a guarded worktree.

use anyhow::Result;

use super::gates;
use super::target::{self, Which};
use crate::config::Overrides;
use crate::engine::steer;
use crate::error::Exit;
use crate::runner::access::Access;
use crate::runner::{desk, interrupt};
use crate::ui::out;
use crate::ui::text::{one_line, some_of, word};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id
    task: String,
    #[command(flatten)]
    which: Which,
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = gates::workspace(&Overrides::default())?;
    // A mistyped id is no reason to open a run.
    target::task(&args.which.prospect(&workspace)?.preview(&workspace)?.0, &args.task)?;
    let mut access = Access::to(&workspace, args.which.prospect(&workspace)?)?;
    if let Access::Runner(session) = &access {
        session.warnings.iter().for_each(|warning| out::warn(warning));
    }
    let (key, _) = access.update(|journal| {
        let key = target::task(journal.run(), &args.task)?;
        // To claim it again would take back a submission that is with the gates.
        if !journal.run()[key].in_hand().is_some_and(|attempt| attempt.by_hand) {
            steer::claim(journal, key)?;
        }
        Ok(key)
    })?;
    let run = access.run().clone();
    // Setup may take minutes, in which the run is free for others.
    drop(access);

    let cancel = interrupt::cancel_on_signal()?;
    let desk = desk::furnish(&workspace, &run, key, &cancel)?;
    if cancel.is_cancelled() {
        return Ok(Exit::Interrupted);
    }
    desk.setup_failure.iter().for_each(|failure| out::warn(failure));
    let (task, scope) = (&run[key].def, workspace.settings.scope(&run, key).paths);
    out::progress(&format!("Task {} is yours: {}", one_line(&task.id), one_line(&task.title)));
    out::progress(&format!("  files  {}", if scope.is_empty() { "none yet".into() } else { some_of(&scope) }));
    if !desk.conflicts.is_empty() {
        out::progress(&format!("  conflicts to settle  {}", some_of(&desk.conflicts)));
    }
    out::progress(&format!(
        "`git sdd brief {}` says what to do. Then, in this worktree: git sdd submit",
        word(&task.id)
    ));
    out::print(&format!("{}\n", desk.path.display())).map(|()| Exit::Done)
}
