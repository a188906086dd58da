//! `demo`: a real run of a small plan in a new repository, with a script in place of the agent.

use std::io::{ErrorKind, IsTerminal, stderr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use anstream::{eprintln, println};
use anyhow::{Context, Result};
use signal_hook::consts::SIGINT;

use crate::error::{Exit, bad_input};
use crate::git;
use crate::ui::text::plain;

const PLAN: &str = "docs/wordbars.md";
const PROJECT: [(&str, &str); 5] = [
    (PLAN, include_str!("../../demo/docs/wordbars.md")),
    (".sdd.toml", include_str!("../../demo/.sdd.toml")),
    ("README.md", include_str!("../../demo/README.md")),
    ("agent.sh", include_str!("../../demo/agent.sh")),
    ("run-tests.sh", include_str!("../../demo/run-tests.sh")),
];

#[derive(clap::Args)]
pub struct Args {
    /// Where to create the repository: a new or empty folder [default: a temporary one, which is kept]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    let repo = empty_folder(args.dir)?;
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    create_project(&repo)?;
    eprintln!(
        "This demo runs {PLAN} in {}.\n\
         The agent is scripted: no model is called. The worktrees, hooks, tests and ledger are real.\n\
         Tasks 2 and 3 run in parallel. Task 2 tries a stray commit, and task 3 fails its first review.\n",
        repo.display()
    );

    let rejection = scratch.path().join("rejection");
    let mut runner = Command::new(env::current_exe()?);
    git::seal(&mut runner, &repo);
    runner.args(["run", PLAN]).env("DEMO_REJECTION", &rejection);
    // Without pauses, the run would be over before anybody had seen the live view.
    runner.env("DEMO_PACE", if stderr().is_terminal() { "1" } else { "0" });
    // Ctrl-C reaches the runner too. Waiting for it keeps its last words from landing on the shell's prompt.
    signal_hook::flag::register(SIGINT, Arc::default())?;
    let code = runner.status().context("cannot start `git sdd run`")?.code();
    let place = shlex::try_quote(&repo.to_string_lossy())?.into_owned();
    if code != Some(Exit::Done as i32) {
        eprintln!("\nThe demo did not finish. To go on with it:  cd {place} && git sdd run");
        return Ok(if code == Some(Exit::Interrupted as i32) { Exit::Interrupted } else { Exit::Failed });
    }

    let rejection = fs::read_to_string(&rejection).context("the scripted agent did not try its stray commit")?;
    println!("\nTask 2 tried to commit README.md, which is not one of its files. The hook rejected the commit:\n");
    plain(&rejection).lines().for_each(|line| println!("    {line}"));
    println!(
        "\nThat was a scripted agent. Your checkout there is unchanged, and the work is on a branch. Have a look:\n\n    \
         cd {place}\n    \
         git log --first-parent --notes=sdd sdd/wordbars   # one commit a task\n    \
         git sdd log 3       # a finding, its fix and the second review\n    \
         git sdd brief 2     # what an implementer is told\n    \
         git sdd finish      # merge the branch\n\n\
         Then, in a project of your own:  git sdd check PLAN, and git sdd run PLAN"
    );
    Ok(Exit::Done)
}

fn empty_folder(dir: Option<PathBuf>) -> Result<PathBuf> {
    let Some(dir) = dir else {
        let dir = tempfile::Builder::new().prefix("sdd-demo-").tempdir();
        return Ok(dir.context("cannot create a temporary folder")?.keep());
    };
    let refuse = |why| bad_input(format!("cannot use {}: {why}; name a new folder, or none", dir.display()));
    match fs::read_dir(&dir).map(|mut entries| entries.next()) {
        Ok(None) => {}
        Ok(Some(_)) => return Err(refuse("it is not empty".into())),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(&dir).map_err(|error| refuse(error.to_string()))?;
        }
        Err(error) => return Err(refuse(error.to_string())),
    }
    Ok(dir.canonicalize()?)
}

fn create_project(repo: &Path) -> Result<()> {
    fs::create_dir(repo.join("docs"))?;
    for (path, text) in PROJECT {
        fs::write(repo.join(path), text).with_context(|| format!("cannot write {path} in {}", repo.display()))?;
    }
    git::create(repo, ("git-sdd demo", "demo@example.com"), "Plan wordbars")
}
