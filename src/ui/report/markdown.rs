//! A sheet as Markdown. No line begins with another's text, so only inline markup needs escaping.

use std::fmt;

use super::sheet::{Row, Sheet};

pub(super) struct Markdown<'a>(pub &'a Sheet);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sheet = self.0;
        writeln!(f, "## {}\n", escape(&sheet.title))?;
        writeln!(f, "- **Plan:** {} ({})", escape(&sheet.plan), sheet.state)?;
        writeln!(f, "- **Result:** {}", escape(&sheet.landed))?;
        sheet.tests.iter().try_for_each(|tests| writeln!(f, "- **Tests:** {}", escape(tests)))?;
        writeln!(f, "- **Used:** {}", sheet.spending)?;
        sheet.elapsed.iter().try_for_each(|elapsed| writeln!(f, "- **Elapsed:** {elapsed}"))?;
        if !sheet.attention.is_empty() {
            writeln!(f, "\n### Needs attention")?;
        }
        for group in &sheet.attention {
            writeln!(f, "\n**{}**\n", group.heading)?;
            for note in &group.notes {
                let kept = note.kept.as_ref().map(|kept| format!(" (kept as {})", escape(kept))).unwrap_or_default();
                writeln!(f, "- *{}:* {}{kept}", escape(&note.subject), escape(&note.text))?;
            }
        }
        writeln!(
            f,
            "\n### Tasks\n\n| Task | State | Commits | Reviews | Fix rounds | Cost |\n|---|---|---|---|--:|--:|"
        )?;
        for Row { id, title, state, range, reviews, rounds, cost, .. } in &sheet.tasks {
            let range = range.as_ref().map(|range| format!("`{range}`")).unwrap_or_default();
            writeln!(f, "| {}: {} | {state} | {range} | {reviews} | {rounds} | {cost} |", escape(id), escape(title))?;
        }
        findings(f, &sheet.tasks)
    }
}

fn findings(f: &mut fmt::Formatter<'_>, tasks: &[Row]) -> fmt::Result {
    let ruled: Vec<_> = tasks.iter().filter(|row| !(row.items.is_empty() && row.granted.is_empty())).collect();
    if ruled.is_empty() {
        return Ok(());
    }
    writeln!(f, "\n<details><summary>Findings and rulings</summary>")?;
    for row in ruled {
        writeln!(f, "\n#### {}: {}\n", escape(&row.id), escape(&row.title))?;
        for entry in &row.items {
            writeln!(f, "- **{}:** {}\n  - Ruling: {}", entry.kind, escape(&entry.text), escape(&entry.ruling))?;
        }
        if !row.granted.is_empty() {
            writeln!(f, "- **added to its scope:** {}", escape(&row.granted))?;
        }
    }
    writeln!(f, "\n</details>")
}

/// A forge acts on `@name`, `Fixes #12` and addresses even when they are escaped, but not across this invisible mark.
const JOINER: &str = "&#8288;";

fn escape(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let follows =
            |word: &str| before.get(at.saturating_sub(word.len())..).is_some_and(|end| end.eq_ignore_ascii_case(word));
        match c {
            '_' if before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric) => {
                escaped.push(c)
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '@' => escaped.extend(["@", JOINER]),
            '#' => escaped.extend(["\\#", JOINER]),
            ':' if after.starts_with("//") => escaped.extend([":", JOINER]),
            '.' if follows("www") => escaped.extend([JOINER, "."]),
            '-' if follows("gh") && after.starts_with(|c: char| c.is_ascii_digit()) => escaped.extend(["-", JOINER]),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser};

    use super::escape;
    use crate::ui::text::one_line;

    proptest! {
        #[test]
        fn any_text_reads_back_as_the_same_text(text in r"([ -/:-@\[-`{-~a1é]|www\.|://|\*\*|<b>|&lt;|\]\(){1,30}") {
            let line = one_line(&format!("x {text}"));
            let (source, mut read) = (escape(&line), String::new());
            let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
            let events: Vec<_> = Parser::new_ext(&source, options).collect();
            for event in &events[1..events.len() - 1] {
                let Event::Text(text) = event else { panic!("{event:?} in {source}") };
                read += &text.replace('\u{2060}', "");
            }
            prop_assert_eq!(read, line);
        }
    }
}
