//! The live view's layout. No line of a frame wraps and no frame scrolls, or it could not be drawn over.

use std::fmt;

use anstyle::Style;

use super::console::Ask;
use crate::ui::style::{BAD, BOLD, BUSY, DIM, GOOD, NOTICE, PLAIN};
use crate::ui::text::{clip, columns, fit, one_line, wrap};

/// From this width on, a task takes one line of a table. Below it, two lines.
const WIDE: usize = 96;
const STEP: usize = 15;
/// However tall the window is, what was printed above the frame should stay in sight.
const MOST_ROWS: usize = 40;
const QUESTION_LINES: usize = 4;
const DRAFT_LINES: usize = 4;

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// Every string here and in a row is one plain line.
pub struct Picture {
    pub branch: String,
    pub landed: usize,
    /// Landed, skipped, or ticked before the run.
    pub ended: usize,
    pub tasks: usize,
    pub time: String,
    pub cost: String,
    pub notice: Option<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub task: String,
    pub mood: Mood,
    pub step: &'static str,
    pub round: String,
    pub model: String,
    pub time: String,
    pub cost: String,
    pub detail: String,
}

/// In the order in which rows get what room there is. A question has lines of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mood {
    Busy,
    Asking,
    Waiting,
}

pub struct Prompt<'a> {
    pub ask: &'a Ask,
    pub draft: &'a str,
    pub complaint: Option<&'a str>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Line(Vec<(Style, String)>);

impl Line {
    fn of(style: Style, text: impl Into<String>) -> Line {
        Line::default().and(style, text)
    }

    fn and(mut self, style: Style, text: impl Into<String>) -> Line {
        self.0.push((style, text.into()));
        self
    }

    pub fn columns(&self) -> usize {
        self.0.iter().map(|(_, text)| columns(text)).sum()
    }

    fn within(mut self, mut room: usize) -> Line {
        for (_, text) in &mut self.0 {
            *text = clip(text, room);
            room = room.saturating_sub(columns(text));
        }
        self
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(style, text)| write!(f, "{style}{text}{style:#}"))
    }
}

/// The cursor belongs at the end of the last line.
pub fn layout(picture: Option<&Picture>, open: &[Ask], prompt: Option<&Prompt>, size: Size) -> Vec<Line> {
    // Terminals differ on what a character in the last column does.
    let (width, height) = (size.columns.saturating_sub(1), size.rows.saturating_sub(1).clamp(1, MOST_ROWS));
    let others: Vec<_> = open.iter().filter(|ask| prompt.is_none_or(|prompt| prompt.ask.id != ask.id)).collect();
    let mut below = reminders(&others, if height < 16 { 1 } else { 3 }, prompt.is_some());
    below.extend(prompt.map_or(vec![Line::default()], |prompt| asking(prompt, width, height)));
    // Enter, pressed when nothing is asked, leaves the first line behind. It is blank for that reason too.
    let mut lines = vec![Line::default()];
    if picture.is_none() && prompt.is_some() {
        lines.push(Line::of(BOLD, "Nothing else can move until you answer."));
    }
    if let Some(picture) = picture {
        lines.push(header(picture, width));
        lines.extend(picture.notice.iter().map(|notice| Line::of(NOTICE, notice)));
        lines.extend(tasks(&picture.rows, width, height.saturating_sub(lines.len() + below.len())));
    }
    lines.extend(below);
    let surplus = lines.len().saturating_sub(height);
    lines.into_iter().skip(surplus).map(|line| line.within(width)).collect()
}

fn header(picture: &Picture, width: usize) -> Line {
    let Picture { landed, tasks, time, cost, .. } = picture;
    let figures = format!("{landed}/{tasks} landed  {time}  {cost}").trim_end().to_owned();
    let room = width.saturating_sub(columns(&figures));
    let branch = clip(&picture.branch, room.saturating_sub(2).min(width / 3));
    let line = Line::of(BOLD, if branch.is_empty() { branch } else { branch + "  " });
    // The bar keeps its length while the figures grow.
    let length = Some((width / 5).min(30)).filter(|length| length + 3 + line.columns() <= room && *length >= 5);
    let Some(length) = length else { return line.and(PLAIN, figures) };
    let done = length * picture.ended / picture.tasks.max(1);
    line.and(PLAIN, "[")
        .and(GOOD, "#".repeat(done))
        .and(DIM, "-".repeat(length - done))
        .and(PLAIN, format!("] {figures}"))
}

fn tasks(all: &[Row], width: usize, room: usize) -> Vec<Line> {
    let mut rows: Vec<_> = all.iter().enumerate().collect();
    if rows.len() > room {
        rows.sort_by_key(|(_, row)| row.mood);
        rows.truncate(room.saturating_sub(1));
        rows.sort_by_key(|(position, _)| *position);
    }
    let rows: Vec<_> = rows.into_iter().map(|(_, row)| row).collect();
    let mut lines =
        if width >= WIDE { table(&rows, width, room > all.len()) } else { list(&rows, width, room >= 2 * all.len()) };
    if rows.len() < all.len() && room > 0 {
        lines.push(Line::of(DIM, format!("  and {} more in hand", all.len() - rows.len())));
    }
    lines
}

fn step(row: &Row, width: usize) -> (Style, String) {
    let style = match row.mood {
        Mood::Busy => BUSY,
        Mood::Asking => NOTICE,
        Mood::Waiting => DIM,
    };
    (style, fit(row.step, width))
}

fn table(rows: &[&Row], width: usize, with_headings: bool) -> Vec<Line> {
    let task = (width / 4).min(40);
    let model = rows.iter().map(|row| columns(&row.model)).max().unwrap_or(0).clamp(8, width / 7);
    let figures =
        |[round, name, time, cost]: [&str; 4]| format!(" {round:5}  {} {time:>6} {cost:>6}  ", fit(name, model));
    let headings =
        format!("  {} {:STEP$}{}doing now", fit("task", task), "step", figures(["round", "model", "time", "cost"]));
    let line = |row: &&Row| {
        let (style, step) = step(row, STEP);
        let line = Line::of(PLAIN, format!("  {} ", fit(&row.task, task))).and(style, step);
        line.and(PLAIN, figures([&row.round, &row.model, &row.time, &row.cost])).and(DIM, &row.detail)
    };
    (with_headings && !rows.is_empty())
        .then(|| Line::of(DIM, headings))
        .into_iter()
        .chain(rows.iter().map(line))
        .collect()
}

fn list(rows: &[&Row], width: usize, with_details: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    for row in rows {
        let (style, step) = step(row, STEP.min(width / 3));
        let task = fit(&row.task, width.saturating_sub(columns(&step) + 10).min(44));
        lines.push(Line::of(PLAIN, format!("  {task} ")).and(style, step).and(PLAIN, format!(" {:>6}", row.time)));
        let model = if row.model.is_empty() { String::new() } else { format!("model {}", row.model) };
        let facts = [&row.round, &model, &row.cost, &row.detail].map(String::as_str);
        let facts: Vec<_> = facts.into_iter().filter(|fact| !matches!(*fact, "" | "?")).collect();
        if with_details && !facts.is_empty() {
            lines.push(Line::of(DIM, format!("    {}", facts.join(", "))));
        }
    }
    lines
}

/// The questions that are not being asked here and now.
fn reminders(open: &[&Ask], most: usize, prompting: bool) -> Vec<Line> {
    let reminder = |ask: &&Ask| Line::of(NOTICE, format!("! {}: ", ask.title)).and(PLAIN, one_line(&ask.text));
    let mut lines: Vec<_> = open.iter().take(most).map(reminder).collect();
    let more = (open.len() > most).then(|| format!("and {} more", open.len() - most));
    let how = (!open.is_empty() && !prompting).then(|| "`git sdd status` shows how to answer".to_owned());
    let notes: Vec<_> = more.into_iter().chain(how).collect();
    lines.extend((!notes.is_empty()).then(|| Line::of(DIM, format!("  {}", notes.join("; ")))));
    lines
}

fn asking(Prompt { ask, draft, complaint }: &Prompt, width: usize, height: usize) -> Vec<Line> {
    let mut lines = vec![Line::default(), Line::of(NOTICE, format!("? {}", ask.title))];
    let (text, most) = (one_line(&ask.text), QUESTION_LINES.min(height / 6).max(1));
    let text: Vec<_> = wrap(&text, width.saturating_sub(2)).take(most + 1).collect();
    lines.extend(text.iter().take(most).map(|line| Line::of(PLAIN, format!("  {line}"))));
    if text.len() > most {
        lines.push(Line::of(DIM, "  … in full above, and in `git sdd status`"));
    }
    let widest = ask.options.iter().map(|(option, _)| option.len()).max().unwrap_or(0);
    let option =
        |(option, meaning): &(&str, &str)| Line::of(BOLD, format!("    {option:widest$}  ")).and(PLAIN, *meaning);
    lines.extend(ask.options.iter().map(option));
    lines.push(Line::of(DIM, format!("  {}", ask.hint())));
    if let Some(complaint) = complaint {
        lines.extend(wrap(complaint, width.saturating_sub(2)).map(|line| Line::of(BAD, format!("  {line}"))));
    }
    let (label, draft) = (format!("{}> ", ask.id), draft.replace(['\n', '\t'], " "));
    let mut typed: Vec<_> = wrap(&draft, width.saturating_sub(columns(&label))).collect();
    typed.drain(..typed.len().saturating_sub(DRAFT_LINES));
    lines.push(Line::of(NOTICE, &label).and(PLAIN, typed.first().copied().unwrap_or_default()));
    lines.extend(typed.iter().skip(1).map(|line| Line::of(PLAIN, " ".repeat(columns(&label)) + line)));
    lines
}
