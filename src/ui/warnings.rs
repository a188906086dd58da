//! A plan's warnings, each with its line of the plan and a hint.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::text::{one_line, plain};
use crate::plan::Plan;

/// More would scroll the rest off the screen.
const MAX_SHOWN: usize = 30;
const MAX_LINE_CHARS: usize = 110;

/// Prints the warnings to stderr. `path` is how the user knows the plan.
pub fn print(path: &str, plan: &Plan) {
    anstream::eprint!("{}", render(path, plan));
}

/// The warnings with colour, for a stream that strips it where it is not wanted.
pub fn render(path: &str, plan: &Plan) -> String {
    let lines: Vec<&str> = plan.source.trim_start_matches('\u{feff}').lines().collect();
    let path = one_line(path);
    let mut rendered = String::new();
    for warning in plan.warnings.iter().take(MAX_SHOWN) {
        let line = lines.get(warning.line - 1).copied().unwrap_or_default();
        let line = shorten(plain(line).trim_end(), MAX_LINE_CHARS);
        let marked = line.len() - line.trim_start().len()..line.len();
        let snippet = Snippet::source(&line)
            .path(&path)
            .line_start(warning.line)
            .annotation(AnnotationKind::Primary.span(marked));
        let group = Level::WARNING
            .primary_title(one_line(&warning.text))
            .element(snippet)
            .element(Level::HELP.message(one_line(&warning.hint)));
        rendered += &Renderer::styled().render(&[group]);
        rendered += "\n\n";
    }
    if plan.warnings.len() > MAX_SHOWN {
        rendered +=
            &format!("{} more warnings; `git sdd check --json` lists them all\n\n", plan.warnings.len() - MAX_SHOWN);
    }
    rendered
}

/// At most `limit` characters and an ellipsis.
pub(super) fn shorten(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
