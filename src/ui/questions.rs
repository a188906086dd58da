//! Open questions for a person: what is asked, the log behind it, and the commands to run next.

use std::fs;
use std::path::PathBuf;

use super::stack::leads_on;
use super::status::{answers, next};
use super::story::{delivered, subject};
use super::style::{BOLD, DIM, NOTICE};
use super::text::{clip, hanging, one_line, word};
use crate::brief::log_tail;
use crate::engine::item::{Kind, Open, Topic};
use crate::engine::{Key, Run, RunState};
use crate::git::Repo;
use crate::ledger::Ledger;
use crate::runner::site::{HOOK_LOG, TEST_LOG, log_dir};

const TAIL_BYTES: u64 = 16 * 1024;
const TAIL_LINES: usize = 12;
const TAIL_COLUMNS: usize = 200;

/// "Question q1 (blocked, task 2)".
pub fn title(run: &Run, open: &Open) -> String {
    one_line(&format!("Question {} ({}, {})", open.question.id, open.question.kind, subject(run, open.key)))
}

/// What an option will do.
pub fn meaning(open: &Open, option: &str) -> &'static str {
    match (open.question.kind, option) {
        (Topic::Blocked, "retry") => "try again; add advice if you have any",
        (Topic::Blocked, "skip") if open.key == Key::WHOLE => "go on without this check",
        (Topic::Blocked, "skip") => "leave the task out",
        (Topic::Baseline, "retry") => "run the tests again",
        (Topic::Baseline, "untested") => "go on without the test gate",
        (Topic::Scope, "grant") => "let the task write these files",
        (Topic::Scope, "refuse") => "it must do without them",
        (Topic::PlanConflict, "plan") => "keep to the plan; dismiss the finding",
        (Topic::PlanConflict, "finding") => "fix the finding, against the plan",
        (Topic::NeedsFeature, "yes") => "have the feature planned",
        (Topic::NeedsFeature, "no") => "leave the task blocked",
        (Topic::NeedsFeature, "skip") => "the same, and record a bypass",
        (Topic::Advance, "yes") => "start the next plan",
        (Topic::Advance, "no") => "stop after this one",
        (Topic::ApprovePlan, "yes") => "run this plan",
        (Topic::ApprovePlan, "no") => "drop it",
        _ => "",
    }
}

/// What a command needs to reach this run. Every run has its own q1 and its own task 1.
pub fn which(repo: &Repo, run: &Run) -> String {
    let alone = Ledger::runs(repo).is_ok_and(|runs| runs.iter().all(|name| name == run.name()));
    if alone { String::new() } else { format!(" --plan {}", word(run.name())) }
}

/// Writes styled text about one run.
pub struct Guide<'a> {
    repo: &'a Repo,
    run: &'a Run,
    which: String,
}

impl<'a> Guide<'a> {
    pub fn new(repo: &'a Repo, run: &'a Run) -> Guide<'a> {
        Guide { repo, run, which: which(repo, run) }
    }

    /// The question and the end of the log that explains it.
    pub fn question(&self, open: &Open) -> String {
        let declined = if open.declined { ", which you declined" } else { "" };
        let (title, text) = (title(self.run, open), hanging(&open.question.text, 2));
        format!("{NOTICE}{title}{declined}:{NOTICE:#}\n  {text}\n{}", self.evidence(open).unwrap_or_default())
    }

    pub fn commands(&self, open: &Open) -> String {
        let commands: Vec<_> = answers(open).into_iter().map(|command| command + &self.which).collect();
        let width = commands.iter().map(String::len).max().unwrap_or(0);
        let line = |(position, command): (usize, &String)| match open.question.kind.options().get(position) {
            Some(option) => format!("    {command:width$}  {DIM}# {}{DIM:#}\n", meaning(open, option)),
            None => format!("    {command}\n"),
        };
        format!("  To answer:\n{}", commands.iter().enumerate().map(line).collect::<String>())
    }

    /// The end of the log of the tests, the hook or the call whose failure led to this question.
    fn evidence(&self, open: &Open) -> Option<String> {
        let (task, folder) = (&self.run[open.key], log_dir(self.repo, self.run.name(), open.key));
        let about = |kind| open.question.items.iter().filter_map(|id| task.item(id)).any(|it| it.item.kind == kind);
        let (what, log) = match open.question.kind {
            Topic::Blocked if task.failures > 0 => ("The agent's last output", last_transcript(folder)),
            Topic::Blocked if about(Kind::Hook) => ("The hook's output", Some(folder.join(HOOK_LOG))),
            Topic::Blocked if !about(Kind::Tests) => return None,
            Topic::Blocked | Topic::Baseline => ("The test output", Some(folder.join(TEST_LOG))),
            _ => return None,
        };
        let tail = log_tail(&log?, TAIL_BYTES)?;
        let lines: Vec<_> = tail.lines().filter(|line| !line.trim().is_empty()).collect();
        if lines.is_empty() {
            return Some(format!("  {what} is empty.\n"));
        }
        let quote = |line: &&str| format!("    {DIM}|{DIM:#} {}\n", clip(&line.replace('\t', "    "), TAIL_COLUMNS));
        let quoted: String = lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(quote).collect();
        Some(format!("  {what} ends:\n{quoted}  All of it: git sdd log {} --agent{}\n", word(&task.def.id), self.which))
    }

    /// Each open question with the commands that answer it, or else the command to run next.
    pub fn what_next(&self, state: RunState) -> String {
        let run = self.run;
        let asked = run.questions.iter().map(|open| format!("\n{}{}", self.question(open), self.commands(open)));
        let named = if self.which.is_empty() { String::new() } else { format!(" {}", word(run.name())) };
        let delivery = run.deliveries.last().filter(|_| run.is_delivered());
        let last = match next(run, state) {
            _ if state == RunState::Running => None,
            _ if !run.questions.is_empty() => Some(format!("\nAnswer, then go on with: git sdd run{named}\n")),
            Some(next) if state == RunState::Complete && !leads_on(run) => {
                Some(format!("\nTo look it over: git sdd report{named}\n{BOLD}Next: {next}{}{BOLD:#}\n", self.which))
            }
            Some(next) => Some(format!("\n{BOLD}Next: {next}{BOLD:#}\n")),
            None => delivery.map(|delivery| format!("\nIt was {}.\n", one_line(&delivered(delivery)))),
        };
        asked.chain(last).collect()
    }
}

/// The names of transcripts sort in the order of their calls.
fn last_transcript(folder: PathBuf) -> Option<PathBuf> {
    let logs = fs::read_dir(folder).ok()?.flatten();
    logs.filter(|log| log.file_name().as_encoded_bytes().starts_with(b"call-")).map(|log| log.path()).max()
}
