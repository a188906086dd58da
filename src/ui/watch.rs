//! Follows a command's runs for whoever is there: a person at a terminal, a log file, a script, or `notify`.

use std::collections::{HashMap, HashSet};
use std::io::{IsTerminal, stdout};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::live::{Ask, Board, Console, Listener};
use super::notify::Notifier;
use super::questions::Guide;
use super::story::{is_milestone, is_news, line};
use super::style::{GOOD, NOTICE, PLAIN};
use super::text::plain;
use super::{events, out, status};
use crate::engine::item::{Open, Topic};
use crate::engine::{Event, Key, Millis, Record, Run, steer};
use crate::error::Exit;
use crate::ledger::{Ledger, now};
use crate::runner::{Moment, Observer, Workspace};

/// How soon the view is drawn again for an agent's activity, and with no news at all.
const BRISK: Millis = 200;
const IDLE: Millis = 900;

pub struct Watch {
    workspace: Arc<Workspace>,
    json: bool,
    began: Millis,
    console: Console,
    notifier: Notifier,
    /// The run that is being followed, and the one task of it.
    following: (String, Option<Key>),
    /// The questions that were told of, by run and id.
    announced: HashSet<(String, String)>,
    board: Board,
    drawn_at: Millis,
    /// How long after that to draw again.
    due_in: Millis,
}

impl Watch {
    pub fn new(workspace: &Arc<Workspace>, json: bool, may_ask: bool) -> Watch {
        Watch {
            workspace: workspace.clone(),
            json,
            began: now(),
            console: Console::new(!json, may_ask && !json),
            notifier: Notifier::default(),
            following: Default::default(),
            announced: HashSet::new(),
            board: Board::default(),
            drawn_at: 0,
            due_in: 0,
        }
    }

    /// Turns to this run, or to one task of it. `unseen` are the records that it is yet to get.
    pub fn follow(&mut self, run: &Run, only: Option<Key>, unseen: &[Record]) {
        self.turn_to(run);
        self.following.1 = only;
        let asks = |record: &Record, open: &Open| matches!(&record.event, Event::Asked { question } if *question == open.question);
        // An earlier command has told of these.
        let old = run.questions.iter().filter(|open| !unseen.iter().any(|record| asks(record, open)));
        self.announced.extend(old.map(|open| (run.name().into(), open.question.id.clone())));
    }

    fn turn_to(&mut self, run: &Run) {
        if self.following.0 != run.name() {
            (self.following, self.board) = ((run.name().into(), None), Board::default());
            self.console.lock().forget_questions();
        }
    }

    fn concerns(&self, open: &Open) -> bool {
        self.following.1.is_none_or(|only| only == open.key || open.question.kind == Topic::Budget)
    }

    /// Takes the terminal until the result is dropped. Answers go into the ledger as those of `git sdd answer` do.
    pub fn listen(&mut self, run: &Run) -> Result<Listener> {
        let (repo, name) = (self.workspace.repo.clone(), run.name().to_owned());
        self.turn_to(run);
        self.due_in = 0;
        Listener::start(&self.console, move |id, words| {
            let (mut ledger, mut journal) = Ledger::open(&repo, &name)?.context("the run's ledger is gone")?;
            ledger.update(&mut journal, |journal| steer::answer(journal, id, words)).map(drop)
        })
    }

    /// Shows what was recorded outside the runner's loop. A question counts even if its record did not come this way.
    pub fn catch_up(&mut self, run: &Run, records: &[Record]) {
        self.turn_to(run);
        records.iter().for_each(|record| self.record(run, record));
        for Open { key, question, .. } in &run.questions {
            self.record(
                run,
                &Record { at: run.updated_at, key: *key, event: Event::Asked { question: question.clone() } },
            );
        }
        self.refresh(run);
    }

    /// Whether a question is waiting for someone at this terminal.
    pub fn is_asking(&self) -> bool {
        self.console.lock().is_asking()
    }

    fn refresh(&mut self, run: &Run) {
        self.notifier.failures().iter().for_each(|failure| self.warning(failure));
        let mut console = self.console.lock();
        let mut known: HashMap<_, _> = console.open.drain(..).map(|ask| (ask.id.clone(), ask)).collect();
        for open in run.questions.iter().filter(|open| self.concerns(open)) {
            let new = || Ask::of(run, open, Guide::new(&self.workspace.repo, run).question(open));
            console.open.push(Ask { declined: open.declined, ..known.remove(&open.question.id).unwrap_or_else(new) });
        }
        console.refresh();
    }

    /// The last screen, or the last event. Without an `exit`, the command goes on to another run.
    pub fn conclude(&mut self, run: &Run, exit: Option<Exit>, error: Option<&str>) -> Result<()> {
        let state = run.state(false);
        let event = events::of_end(run, state, exit, error);
        let shown = if self.json {
            out::json(&event, false)
        } else {
            let mut text = status::summary(run, state, now().saturating_sub(self.began));
            if exit.is_some() || !run.questions.is_empty() {
                text += &Guide::new(&self.workspace.repo, run).what_next(state);
            }
            out::print(&format!("\n{text}{}", if exit.is_some() { "" } else { "\n" }))
        };
        if exit.is_some() {
            self.notify(&event);
            self.notifier.finish().iter().for_each(|failure| out::warn(failure));
        }
        shown
    }

    fn notify(&mut self, event: &Value) {
        if let Some(command) = &self.workspace.config().notify {
            self.notifier.send(command, self.workspace.repo.root(), event);
        }
    }

    /// A question that will be asked here is printed when its turn comes.
    fn show_question(&self, run: &Run, open: &Open) {
        let mut console = self.console.lock();
        if !(console.asks() && self.concerns(open)) {
            let guide = Guide::new(&self.workspace.repo, run);
            console.print(&(guide.question(open) + &guide.commands(open)));
        }
    }
}

impl Observer for Watch {
    fn record(&mut self, run: &Run, record: &Record) {
        if let Event::Asked { question } = &record.event {
            if !self.announced.insert((run.name().into(), question.id.clone())) {
                return;
            }
            self.notify(&events::of_record(run, record));
        }
        self.board.record(run, record);
        self.due_in = 0;
        if self.json {
            // A reader that has gone away must not stop a run.
            out::json(&events::of_record(run, record), false).ok();
            if stdout().is_terminal() {
                return;
            }
        }
        if let Event::Asked { question } = &record.event {
            return self.show_question(run, &Open { key: record.key, question: question.clone(), declined: false });
        }
        let mut console = self.console.lock();
        if is_milestone(&record.event) || (is_news(&record.event) && !console.draws()) {
            let style = if matches!(record.event, Event::Landed { .. }) { GOOD } else { PLAIN };
            console.tell(style, &line(run, record));
        }
    }

    fn activity(&mut self, _: &Run, key: Key, text: &str) {
        self.board.activity(key, text);
        self.due_in = self.due_in.min(BRISK);
    }

    fn tick(&mut self, moment: &Moment) -> Option<Millis> {
        let now = now();
        if now.abs_diff(self.drawn_at) >= self.due_in {
            (self.drawn_at, self.due_in) = (now, IDLE);
            if self.console.lock().draws() {
                let picture = self.board.picture(moment, self.began, now);
                self.console.lock().picture = Some(picture);
            }
            self.refresh(moment.engine.run());
        }
        // A terminal has a clock on it, and the job may be brought to the foreground.
        let goes_on = self.console.lock().is_terminal() || self.notifier.is_busy() || self.due_in < IDLE;
        goes_on.then(|| self.due_in.saturating_sub(now.abs_diff(self.drawn_at)))
    }

    fn warning(&mut self, text: &str) {
        self.console.lock().print(&format!("{NOTICE}warning:{NOTICE:#} {}\n", plain(text)));
        self.due_in = 0;
    }
}
