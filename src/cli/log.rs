//! `log`: the ledger, or a task's transcripts.

use std::fmt::Write;
use std::fs;
use std::io::{BufRead, BufReader};

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::target::{self, Which};
use crate::engine::{Event, Key, Run};
use crate::error::{Exit, bad_input};
use crate::git::Repo;
use crate::runner::site::log_dir;
use crate::ui::out;
use crate::ui::story::{describe, subject};
use crate::ui::text::{hanging, one_line, plain};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id, or `final` for the baseline, the preflight and the final review [default: all]
    task: Option<String>,
    #[command(flatten)]
    which: Which,
    /// Show the agents' transcripts and the last test output
    #[arg(long)]
    agent: bool,
    /// Print the records as they are stored, one JSON object a line
    #[arg(long, conflicts_with = "agent")]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let (repo, ledger, journal) = args.which.ledger(|_| true)?;
    let run = journal.run();
    let key = args.task.map(|id| target::task(run, &id)).transpose()?;
    if args.agent {
        return transcripts(&repo, run, key);
    }
    let zone = TimeZone::system();
    let (mut text, mut day) = (String::new(), None);
    for record in ledger.records()?.iter().filter(|record| key.is_none_or(|key| key == record.key)) {
        if args.json {
            out::json(record, false)?;
            continue;
        }
        let at = Timestamp::from_millisecond(record.at.try_into()?)?.to_zoned_datetime(zone.clone());
        let mut story = describe(run, record);
        if let (Some(_), Event::Reported { report }) = (key, &record.event) {
            story = format!("{story}\n{}", report.report);
        }
        if day.replace(at.date()) != Some(at.date()) {
            text += &format!("{}\n", at.strftime("%a %Y-%m-%d"));
        }
        let subject = one_line(&subject(run, record.key));
        writeln!(text, "  {:02}:{:02}:{:02}  {subject}: {}", at.hour(), at.minute(), at.second(), hanging(&story, 14))?;
    }
    out::print(&text).map(|()| Exit::Done)
}

fn transcripts(repo: &Repo, run: &Run, only: Option<Key>) -> Result<Exit> {
    let mut shown = false;
    for key in run.all().iter().map(|task| task.key()).filter(|&key| only.is_none_or(|only| only == key)) {
        let mut logs: Vec<_> = fs::read_dir(log_dir(repo, run.name(), key))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        logs.sort();
        for log in logs {
            shown = true;
            out::print(&one_line(&format!(
                "== {}: {}",
                subject(run, key),
                log.file_stem().unwrap_or_default().display()
            )))?;
            out::print("\n")?;
            for line in BufReader::new(fs::File::open(log)?).split(b'\n') {
                out::print(&(plain(&String::from_utf8_lossy(&line?)) + "\n"))?;
            }
        }
    }
    if shown {
        Ok(Exit::Done)
    } else {
        Err(bad_input("there is no transcript; they stay in the clone that ran the agent, until `git sdd clean`"))
    }
}
