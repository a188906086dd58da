//! Text from plans and agents, made safe for a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Drops escape sequences, and every control or direction mark but newline and tab.
pub fn plain(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
        return text.into();
    }
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let stripped = anstream::adapter::strip_str(text).flat_map(str::chars);
    stripped.filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(c))).collect()
}

/// The same, on one line.
pub fn one_line(text: &str) -> String {
    plain(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// One line that is short enough for a commit's subject. A checklist's task has a whole sentence for its title.
pub fn subject(text: &str) -> String {
    const WIDTH: usize = 72;
    let line = one_line(text);
    if line.chars().count() <= WIDTH { line } else { line.chars().take(WIDTH - 3).chain("...".chars()).collect() }
}

/// Plain text, with every line after the first indented, so that none can pass for a line of ours.
pub fn hanging(text: &str, indent: usize) -> String {
    plain(text.trim()).replace('\n', &format!("\n{:indent$}", ""))
}

/// A span of time, to the precision that matters at its length.
pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0..10 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// "1 task", "2 tasks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A word of a command that the user may paste into a shell.
pub fn word(text: &str) -> String {
    shlex::try_quote(&one_line(text)).map(String::from).unwrap_or_default()
}

/// The same for a path, which must not pass for an option.
pub fn path_word(path: &str) -> String {
    if path.starts_with('-') { word(&format!("./{path}")) } else { word(path) }
}

/// The first few of a list, and how many more there are.
pub fn some_of(words: &[String]) -> String {
    const SHOWN: usize = 10;
    match words.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => words.join(", "),
    }
}

/// The columns that a line takes on a terminal. Terminals differ on emoji sequences, so the wider reading counts.
pub fn columns(line: &str) -> usize {
    line.width().max(line.chars().filter_map(UnicodeWidthChar::width).sum())
}

/// As much of a line as fits in `most` columns, and the rest.
pub fn split_at_column(line: &str, most: usize) -> (&str, &str) {
    // Marks that take no column could make a line of any length, so the search has an end.
    let ends = line.char_indices().map(|(at, c)| at + c.len_utf8()).take(most.saturating_mul(4));
    let ends: Vec<_> = ends.collect();
    let fitting = ends.partition_point(|&end| columns(&line[..end]) <= most);
    line.split_at(ends[..fitting].last().copied().unwrap_or(0))
}

/// A line in at most `most` columns, with an ellipsis if it was cut.
pub fn clip(line: &str, most: usize) -> String {
    match split_at_column(line, most) {
        (whole, "") => whole.into(),
        _ if most == 0 => String::new(),
        _ => format!("{}…", split_at_column(line, most - 1).0),
    }
}

/// A line in exactly `width` columns.
pub fn fit(line: &str, width: usize) -> String {
    let clipped = clip(line, width);
    format!("{clipped}{}", " ".repeat(width.saturating_sub(columns(&clipped))))
}

/// A span of time that is counting, in whole seconds.
pub fn clock(millis: u64) -> String {
    if millis < 10_000 { format!("{}s", millis / 1000) } else { duration(millis) }
}

/// A line as several of at most `most` columns, broken at spaces where it has any.
pub fn wrap(mut line: &str, most: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = line.chars().next()?.len_utf8();
        let end = match split_at_column(line, most) {
            (whole, "") => whole.len(),
            (head, _) => head.rfind(' ').map_or(head.len(), |space| space + 1).max(first),
        };
        let head;
        (head, line) = line.split_at(end);
        Some(head)
    })
}
