//! What is on stderr, and which question is being asked there. The runner's thread and the keyboard's share it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::Thread;

use anstyle::Style;
use anyhow::Result;

use super::draft::{Draft, Input};
use super::frame::{self, Picture, Prompt};
use super::terminal::{self, Keys, Screen};
use crate::engine::Run;
use crate::engine::item::Open;
use crate::ui::questions::{meaning, title};
use crate::ui::text::{one_line, wrap};

/// An open question, as the terminal shows it.
#[derive(Clone)]
pub struct Ask {
    pub id: String,
    pub title: String,
    pub text: String,
    /// Each with what it does.
    pub options: Vec<(&'static str, &'static str)>,
    /// With the log behind it. It is printed when the question's turn comes, so that it is in sight then.
    pub in_full: String,
    pub declined: bool,
}

impl Ask {
    pub fn of(run: &Run, open: &Open, in_full: String) -> Ask {
        let question = &open.question;
        let options = question.kind.options().iter().map(|&option| (option, meaning(open, option))).collect();
        Ask {
            id: one_line(&question.id),
            title: title(run, open),
            text: question.text.clone(),
            options,
            in_full,
            declined: open.declined,
        }
    }

    pub(super) fn hint(&self) -> String {
        format!(
            "Type {}, or just Enter to answer later.",
            if self.options.is_empty() { "your answer" } else { "one of these" }
        )
    }
}

/// Takes a question's id and the answer. Its error is shown, and the question asked again.
pub(super) type Answer = dyn Fn(&str, &str) -> Result<()> + Send;

struct Asking {
    ask: Ask,
    draft: Draft,
    complaint: Option<String>,
    /// On a terminal that cannot redraw: the prompt is the last thing printed.
    printed: bool,
}

#[derive(Default)]
pub struct State {
    draws: bool,
    asks: bool,
    /// A listener is there to read the keys.
    listening: bool,
    /// Its thread, which sleeps while nothing is asked.
    pub(super) reader: Option<Thread>,
    screen: Screen,
    keys: Option<Keys>,
    /// Styled lines that have yet to be printed.
    backlog: String,
    pub picture: Option<Picture>,
    pub open: Vec<Ask>,
    /// The questions that were answered here or put off.
    passed: HashSet<String>,
    asking: Option<Asking>,
}

#[derive(Clone)]
pub struct Console(Arc<Mutex<State>>);

impl Console {
    /// It draws and asks only where it may and the terminal can.
    pub fn new(may_draw: bool, may_ask: bool) -> Console {
        let (draws, asks) = (may_draw && terminal::can_draw(), may_ask && terminal::can_ask());
        Console(Arc::new(Mutex::new(State { draws, asks, ..State::default() })))
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub fn is_terminal(&self) -> bool {
        self.draws || self.asks
    }

    pub fn draws(&self) -> bool {
        self.draws && terminal::is_foreground()
    }

    pub fn asks(&self) -> bool {
        self.asks && terminal::is_foreground()
    }

    /// Returns whether there may be keys to read.
    pub(super) fn begin(&mut self) -> bool {
        self.listening = true;
        self.asks
    }

    pub(super) fn end(&mut self) {
        (self.listening, self.picture) = (false, None);
        self.withdraw();
    }

    pub fn is_asking(&self) -> bool {
        self.listening && self.asking.is_some()
    }

    /// Queues whole lines for the next refresh.
    pub fn print(&mut self, styled: &str) {
        self.backlog += styled;
    }

    /// Queues plain lines in one style. Above the live view they are broken between words.
    pub fn tell(&mut self, style: Style, text: &str) {
        const INDENT: &str = "    ";
        let width = self.draws().then(|| terminal::size().columns.saturating_sub(INDENT.len() + 1));
        let broken = |line| match width {
            Some(width) => wrap(line, width).map(str::trim_end).collect::<Vec<_>>().join(&format!("\n{INDENT}")),
            None => line.into(),
        };
        self.backlog.extend(text.lines().map(|line| format!("{style}{}{style:#}\n", broken(line))));
    }

    /// Another run has other questions under the same ids.
    pub fn forget_questions(&mut self) {
        (self.open, self.passed, self.asking) = (Vec::new(), HashSet::new(), None);
    }

    /// Brings the terminal in line with all that has changed.
    pub fn refresh(&mut self) {
        if self.draws && terminal::was_stopped() {
            self.screen.forget();
            self.keys = None;
        }
        if !self.listening {
            return self.withdraw();
        }
        self.choose_question();
        self.reader.iter().filter(|_| self.asking.is_some()).for_each(Thread::unpark);
        if !self.draws() {
            return self.print_plainly();
        }
        if self.asking.is_none() {
            self.keys = None;
        } else if self.keys.is_none() {
            self.keys = Keys::take();
        }
        let draft = self.asking.as_ref().map(|asking| asking.draft.text()).unwrap_or_default();
        let prompt =
            self.asking.as_ref().map(|it| Prompt { ask: &it.ask, draft: &draft, complaint: it.complaint.as_deref() });
        let frame = frame::layout(self.picture.as_ref(), &self.open, prompt.as_ref(), terminal::size());
        self.screen.draw(&std::mem::take(&mut self.backlog), frame);
    }

    fn choose_question(&mut self) {
        let asks = !self.open.is_empty() && self.asks();
        let mut due = self.open.iter().filter(|ask| asks && !ask.declined && !self.passed.contains(&ask.id));
        if self.asking.as_ref().is_some_and(|asking| due.clone().any(|ask| ask.id == asking.ask.id)) {
            return;
        }
        let next = due.next().cloned();
        self.end_prompt_line();
        if next.is_some() && terminal::drop_typeahead() {
            self.asks = false;
        }
        let next = next.filter(|_| self.asks);
        self.backlog.extend(next.iter().map(|ask| ask.in_full.as_str()));
        self.asking = next.map(|ask| Asking { ask, draft: Draft::default(), complaint: None, printed: false });
    }

    fn end_prompt_line(&mut self) {
        if self.asking.as_mut().is_some_and(|asking| std::mem::take(&mut asking.printed)) {
            self.backlog.insert(0, '\n');
        }
    }

    /// Without redrawing, the terminal itself echoes and edits the line, and the prompt is repeated after any news.
    fn print_plainly(&mut self) {
        self.screen.forget();
        self.keys = None;
        if !self.backlog.is_empty() {
            self.end_prompt_line();
        }
        if let Some(Asking { ask, complaint, printed: printed @ false, .. }) = &mut self.asking {
            let options: Vec<_> = ask.options.iter().map(|(option, _)| *option).collect();
            let options = if options.is_empty() { String::new() } else { format!(" {}.", options.join(", ")) };
            self.backlog.extend(complaint.take().map(|complaint| complaint + "\n"));
            self.backlog += &format!("{}:{options} {}\n{}> ", ask.title, ask.hint(), ask.id);
            *printed = true;
        }
        self.screen.draw(&std::mem::take(&mut self.backlog), Vec::new());
    }

    /// Leaves the terminal as it was found. A half-typed answer is kept for the next refresh.
    fn withdraw(&mut self) {
        self.end_prompt_line();
        self.screen.draw(&std::mem::take(&mut self.backlog), Vec::new());
        self.keys = None;
    }

    pub(super) fn read_keys(&mut self, answer: &Answer) {
        // The job may have been put in the background since the last look.
        let bytes = if self.is_asking() && self.asks() { terminal::read() } else { Some(Vec::new()) };
        self.asks &= bytes.is_some();
        for byte in bytes.unwrap_or_default() {
            let Some(asking) = &mut self.asking else { break };
            match asking.draft.feed(byte) {
                None => continue,
                Some(Input::Ended) => self.asks = false,
                Some(Input::Suspended) => {
                    self.withdraw();
                    terminal::suspend();
                }
                Some(Input::Entered(words)) => {
                    asking.printed = false;
                    if !words.is_empty()
                        && let Err(error) = answer(&asking.ask.id, &words)
                    {
                        asking.complaint = Some(one_line(&format!("Not accepted: {error:#}")));
                        continue;
                    }
                    self.passed.insert(asking.ask.id.clone());
                }
            }
            break;
        }
        self.refresh();
    }
}
