//! `push` and `fetch`: carry runs between clones.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::sync::Arc;

use anyhow::Result;

use super::steer::refuse_agents;
use crate::error::Exit;
use crate::git::Repo;
use crate::ledger::lock::is_live;
use crate::ledger::{self, Outcome};
use crate::ui::out;
use crate::ui::text::{hanging, one_line};

#[derive(clap::Args)]
pub struct Push {
    #[command(flatten)]
    to: Remote,
    /// Send runs whose plan git ignores too, without asking
    #[arg(short, long)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct Remote {
    /// A remote's name, or a URL [default: the current branch's remote, or origin]
    remote: Option<String>,
}

impl Remote {
    fn open(self) -> Result<(Arc<Repo>, String)> {
        let repo = Repo::discover()?;
        refuse_agents(&repo)?;
        repo.check_version()?;
        repo.check_identity()?;
        let remote = self.remote.map_or_else(|| repo.default_remote(), Ok)?;
        Ok((Arc::new(repo), remote))
    }
}

pub fn push(args: Push) -> Result<Exit> {
    let (repo, remote) = args.to.open()?;
    let can_ask = stdin().is_terminal() && stderr().is_terminal();
    let mut consent = |run: &str, text: &str| {
        Ok(args.yes || (can_ask && confirm(&format!("sdd/{run} holds {text}. Send it to {remote}?"))?))
    };
    let outcomes = ledger::push(&repo, &remote, &mut consent)?;
    for (run, _) in outcomes.iter().filter(|(run, outcome)| matches!(outcome, Outcome::Carried) && is_live(&repo, run))
    {
        out::warn(&format!("sdd/{run} is still running here; stop it and push again before it goes on elsewhere"));
    }
    let behind = format!("{remote} has more of it; `git sdd fetch` brings that here");
    let wording = Wording { done: "pushed", behind: &behind, none: "There is no run to push.", asked: can_ask };
    wording.report(&outcomes)
}

pub fn fetch(args: Remote) -> Result<Exit> {
    let (repo, remote) = args.open()?;
    let behind = format!("this clone has more of it; `git sdd push` sends that to {remote}");
    let none = format!("There is no run on {remote}.");
    Wording { done: "fetched", behind: &behind, none: &none, asked: false }.report(&ledger::fetch(&repo, &remote)?)
}

fn confirm(question: &str) -> Result<bool> {
    write!(stderr(), "{} [y/N] ", one_line(question))?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

struct Wording<'a> {
    done: &'a str,
    behind: &'a str,
    none: &'a str,
    /// A run that was withheld was withheld by the user's own answer.
    asked: bool,
}

impl Wording<'_> {
    /// Prints a line for each run, and gives the exit code of the worst.
    fn report(&self, outcomes: &[(String, Outcome)]) -> Result<Exit> {
        if outcomes.is_empty() {
            out::print(&format!("{}\n", one_line(self.none)))?;
        }
        let mut worst = Exit::Done;
        for (run, outcome) in outcomes {
            let (exit, text) = match outcome {
                Outcome::Carried => (Exit::Done, self.done.into()),
                Outcome::Same => (Exit::Done, "up to date".into()),
                Outcome::Behind => (Exit::Done, self.behind.into()),
                Outcome::Withheld(_) if self.asked => (Exit::Done, "left out".into()),
                Outcome::Withheld(text) => (Exit::Paused, format!("it holds {text}; send it with --yes")),
                Outcome::Held(reason) => (Exit::Paused, reason.clone()),
                Outcome::Refused(error) => (Exit::of(error), format!("{error:#}")),
            };
            let (run, text) = (one_line(run), hanging(&text, 4));
            if exit == Exit::Done {
                out::print(&format!("sdd/{run}: {text}\n"))?;
                continue;
            }
            out::progress(&format!("error: sdd/{run} was not {}: {text}", self.done));
            if worst == Exit::Done || (exit as u8) < (worst as u8) {
                worst = exit;
            }
        }
        Ok(worst)
    }
}
