//! `check --write-deps`: has the preflight propose dependency lines, and writes them into the plan.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::config::Overrides;
use crate::error::bad_input;
use crate::plans;
use crate::protocol::{Response, Role};
use crate::runner::errand::{OneOff, Request};
use crate::runner::session::found_spec;
use crate::runner::{Workspace, locate};
use crate::ui::out;
use crate::ui::text::hanging;

/// Returns false if the user interrupts.
pub fn write(path: &Path, agent: Option<String>) -> Result<bool> {
    let workspace = Arc::new(Workspace::load(&Overrides { agent, ..Overrides::default() })?);
    let (repo, shown) = (&workspace.repo, path.display());
    let plan = plans::load(path, &repo.layout()?)?;
    if !fs::metadata(path).is_ok_and(|file| file.is_file() && !file.permissions().readonly()) {
        return Err(bad_input(format!("{shown} is not a file that can be written")));
    }
    let known_as = locate::plan_path(repo, path)?;
    let mut preflight = OneOff::new(&workspace, &known_as, Some(&plan), found_spec(repo, &known_as, &plan)?)?;
    let fault = |response: &Response| match response {
        Response::Preflight(found) => plan.with_dependencies(&found.dependencies).err().map(|error| error.to_string()),
        _ => None,
    };
    let request = Request { role: Role::Preflight, facts: json!({"infer_deps": true}), fault: &fault };
    let Some(Response::Preflight(found)) = preflight.call(&request)? else { return Ok(false) };
    for conflict in &found.conflicts {
        out::warn(&format!("the preflight found a conflict: {}", hanging(&conflict.text, 2)));
    }
    let text = plan.with_dependencies(&found.dependencies)?.write_dependencies();
    if text == plan.source {
        out::progress(&format!("The preflight has no dependency to add to {shown}; {}", preflight.usage()));
        return Ok(true);
    }
    ensure!(plans::read(path)? == plan.source, "{shown} was edited meanwhile, so nothing is written; run this again");
    replace(path, &text).with_context(|| format!("cannot write {shown}"))?;
    out::progress(&format!("Wrote dependency lines into {shown}; {}", preflight.usage()));
    Ok(true)
}

/// All at once, so that no failure leaves half a plan. A link stays a link.
fn replace(path: &Path, text: &str) -> Result<()> {
    let real = path.canonicalize()?;
    let mut file = NamedTempFile::new_in(real.parent().context("it is in no folder")?)?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(fs::metadata(&real)?.permissions())?;
    file.persist(&real)?;
    Ok(())
}
