//! `init`: writes a commented `.sdd.toml` with what was detected.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::steer::refuse_agents;
use crate::agent;
use crate::config::FILE_NAME;
use crate::config::detect::detect;
use crate::error::{Exit, bad_input};
use crate::git::Repo;
use crate::ui::out;

pub fn run() -> Result<Exit> {
    let repo = Repo::discover()?;
    refuse_agents(&repo)?;
    let (root, project) = (repo.root(), detect(repo.root()));
    let text = format!(
        include_str!("init.toml"),
        agent = agent::first_on_path().unwrap_or(agent::BUILT_IN[0]),
        test = command("test", project.test.as_deref(), root),
        setup = command("setup", project.setup.as_deref(), root),
    );
    let path = root.join(FILE_NAME);
    match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            return Err(bad_input(format!(
                "{} exists, and stays as it is; `git sdd doctor` checks it",
                path.display()
            )));
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    }
    let tests =
        project.test.map_or("No test command was found; set `test` there.".into(), |test| format!("Tests: {test}"));
    out::print(&format!("Wrote {}\n{tests}\nNext: git sdd doctor\n", path.display())).map(|()| Exit::Done)
}

/// The file is for sharing, so a command with a path of this checkout in it is left to be detected each time.
fn command(key: &str, detected: Option<&str>, root: &Path) -> String {
    match detected {
        Some(command) if !command.contains(&*root.to_string_lossy()) => {
            format!("{key} = {}", toml::Value::from(command))
        }
        Some(_) => format!("# One is detected for each checkout.\n# {key} = \"\""),
        None => format!("# None was detected.\n# {key} = \"\""),
    }
}
