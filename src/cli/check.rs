//! `check`: shows how a plan is read, without running anything.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::error::Exit;
use crate::plan::{Layout, Plan};
use crate::plans;
use crate::ui::reading::{Mermaid, Summary};
use crate::ui::warnings;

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
}

pub fn run(args: Args) -> Result<Exit> {
    let Some(path) = &args.plan else {
        return print(&plans::listing(Path::new(""))?);
    };
    let plan = plans::load(path, &Layout::default())?;
    if args.json {
        return print(&format!("{}\n", escape_controls(&format!("{:#}", to_json(&plan)))));
    }
    warnings::print(&path.to_string_lossy(), &plan);
    print(&if args.graph { Mermaid(&plan).to_string() } else { Summary(&plan).to_string() })
}

fn print(text: &str) -> Result<Exit> {
    match anstream::stdout().write_all(text.as_bytes()) {
        // `| head` has seen enough.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Done),
    }
}

/// JSON leaves DEL and the C1 controls as they are, and a terminal may act on them.
fn escape_controls(json: &str) -> String {
    let is_raw = |c: char| c >= '\x7f' && c.is_control();
    let mut escaped = String::with_capacity(json.len());
    json.chars().for_each(|c| if is_raw(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) });
    escaped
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
