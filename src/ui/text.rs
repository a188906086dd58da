//! Text from plans and agents, made safe for a terminal.

/// Drops escape sequences, and every control or direction mark but newline and tab.
pub fn plain(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let stripped = anstream::adapter::strip_str(text).flat_map(str::chars);
    stripped.filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(c))).collect()
}

/// The same, on one line.
pub fn one_line(text: &str) -> String {
    plain(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The same, with every line after the first indented, so that none can pass for a line of ours.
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
