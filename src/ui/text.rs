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
