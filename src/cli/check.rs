//! `check`: shows how a plan is read, without running anything.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::error::Exit;
use crate::git::Repo;
use crate::plan::{Layout, Plan};
use crate::plans;
use crate::ui::reading::{Mermaid, Summary};
use crate::ui::{out, warnings};

#[derive(clap::Args)]
pub struct Args {
    /// The plan; without one, the plans in the usual places are listed
    plan: Option<PathBuf>,
    /// Print the tasks, waves and warnings as JSON
    #[arg(long, requires = "plan")]
    json: bool,
    /// Print the order of the tasks as a Mermaid flowchart
    #[arg(long, requires = "plan", conflicts_with = "json")]
    graph: bool,
    /// Have the preflight agent propose dependency lines, and write them into the plan
    #[arg(long, requires = "plan")]
    write_deps: bool,
    /// The agent for --write-deps
    #[arg(long, value_name = "NAME", requires = "write_deps")]
    agent: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let repo = Repo::discover().ok();
    let Some(path) = &args.plan else {
        let root = repo.as_ref().map_or(Path::new(""), Repo::root);
        return out::print(&plans::listing(root)?).map(|()| Exit::Done);
    };
    if args.write_deps && !super::write_deps::write(path, args.agent)? {
        return Ok(Exit::Interrupted);
    }
    let plan = plans::load(path, &repo.map_or(Ok(Layout::default()), |repo| repo.layout())?)?;
    if args.json {
        return out::json(&to_json(&plan), true).map(|()| Exit::Done);
    }
    warnings::print(&path.to_string_lossy(), &plan);
    out::print(&if args.graph { Mermaid(&plan).to_string() } else { Summary(&plan).to_string() })?;
    Ok(Exit::Done)
}

fn to_json(plan: &Plan) -> Value {
    let graph = plan.graph();
    let ids = |tasks: &[usize]| tasks.iter().map(|&task| plan.tasks[task].id.as_str()).collect::<Vec<_>>();
    let tasks = plan.tasks.iter().enumerate().map(|(index, task)| {
        json!({
            "id": task.id,
            "title": task.title,
            "line": task.line,
            "text": task.text,
            "files": task.files,
            "scope": task.paths(),
            "origins": task.scope,
            "depends_on": task.depends_on,
            "needs": ids(&graph.needs[index]),
            "after": ids(&graph.after[index]),
            "ticked": task.ticked,
            "model": task.model,
        })
    });
    json!({
        "title": plan.title,
        "spec": plan.spec,
        "constraints": plan.constraints,
        "tasks": tasks.collect::<Vec<_>>(),
        "waves": graph.waves().iter().map(|wave| ids(wave)).collect::<Vec<_>>(),
        "longest_chain": ids(&graph.longest_chain()),
        "speed_up": graph.speed_up(),
        "warnings": plan.warnings,
    })
}
