//! `plan`: has a planner write a plan for a goal.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::goal_loop::words;
use crate::config::Overrides;
use crate::error::{Exit, bad_input};
use crate::plan::{self, Layout};
use crate::runner::errand::OneOff;
use crate::runner::planner::Draft;
use crate::runner::{Workspace, locate, naming};
use crate::ui::text::{count, one_line, path_word};
use crate::ui::{out, warnings};

#[derive(clap::Args)]
pub struct Args {
    /// What the plan is to achieve
    #[arg(value_parser = words)]
    goal: String,
    /// Where to write it; the file must not exist [default: docs/plans/DATE-NAME.md]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The agent to use: claude, codex, gemini, opencode, or one that you configured
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = Arc::new(Workspace::load(&Overrides { agent: args.agent, ..Overrides::default() })?);
    let (repo, layout) = (&workspace.repo, workspace.repo.layout()?);
    if let Some(path) = args.output.as_ref().filter(|path| path.symlink_metadata().is_ok()) {
        return Err(bad_input(format!("{} exists, and is never overwritten; name another file", path.display())));
    }
    let stem = format!("{}-{}", jiff::ZonedDateTime::now().date(), naming::short(&args.goal));
    let usual = |stem: &str| repo.root().join(naming::PLANS).join(format!("{stem}.md"));
    let known_as = locate::plan_path(repo, &args.output.clone().unwrap_or_else(|| usual(&stem)))?;
    if !repo.uncommitted()?.is_empty() {
        out::warn("the planner reads HEAD, and will not see your uncommitted changes");
    }
    let mut planner = OneOff::new(&workspace, &known_as, None, None)?;
    let Some(draft) = write(&mut planner, &args.goal, &layout)? else { return Ok(Exit::Interrupted) };
    let plan = plan::parse(&draft.source, &layout).map_err(|error| {
        anyhow!(
            "after {} the plan still fails its check, so none is written: {error}",
            count(draft.number as usize, "draft")
        )
    })?;

    // The plan is paid for, so a place that cannot take it is no reason to drop it.
    let wanted = args.output.filter(|path| {
        create(path, &plan.source)
            .inspect_err(|error| out::warn(&format!("cannot write {}: {error}", path.display())))
            .is_ok()
    });
    let elsewhere = |stem: String| match create(&usual(&stem), &plan.source) {
        Err(_) if usual(&stem).symlink_metadata().is_ok() => Ok(None),
        created => created.map(|()| Some(usual(&stem))).with_context(|| {
            format!("cannot write {}; the plan is:\n\n{}\nThe cause", usual(&stem).display(), plan.source)
        }),
    };
    let path = wanted.map_or_else(|| naming::first(&stem, elsewhere), Ok)?;
    let shown = path.strip_prefix(std::env::current_dir()?).unwrap_or(&path).to_string_lossy();
    warnings::print(&shown, &plan);
    let (tasks, waves) = (count(plan.tasks.len(), "task"), count(plan.graph().waves().len(), "wave"));
    out::progress(&format!(
        "Planned {tasks} in {waves}; {}. Read it, then: git sdd run {}",
        planner.usage(),
        path_word(&shown)
    ));
    out::print(&format!("{}\n", one_line(&shown))).map(|()| Exit::Done)
}

/// The planner's last draft, unless the user interrupts.
fn write(planner: &mut OneOff, goal: &str, layout: &Layout) -> Result<Option<Draft>> {
    let mut draft = Draft::default();
    while !draft.is_last(layout) {
        draft = match planner.call(&draft.request(goal, false, layout)) {
            Ok(Some(response)) => draft.revised(response, layout),
            Ok(None) => return Ok(None),
            // A plan with warnings is worth more than none.
            Err(error) if draft.check(layout).is_ok() => {
                out::warn(&format!("the draft stays as it is: {error:#}"));
                break;
            }
            Err(error) => return Err(error),
        };
    }
    Ok(Some(draft))
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)?.write_all(text.as_bytes())
}
