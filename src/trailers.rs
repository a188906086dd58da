//! The trailers by which commits alone tell what landed.

use crate::git::Sha;
use crate::ui::text::one_line;

const PREFIX: &str = "Sdd-";

/// What a commit of ours says of itself. One that lands no task has the plan alone, or the plan and a range.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trailers {
    pub plan: String,
    /// The id and the title.
    pub task: Option<(String, String)>,
    /// BASE and HEAD.
    pub range: Option<(Sha, Sha)>,
}

impl Trailers {
    /// A whole commit message. Every value is kept to one line, so none can pass for another trailer.
    pub fn message(&self, subject: &str) -> String {
        let mut message = format!("{}\n\n", defuse(&crate::ui::text::subject(subject)));
        let mut add = |name: &str, value: &str| message += &format!("{PREFIX}{name}: {}\n", one_line(value));
        add("Plan", &self.plan);
        if let Some((id, title)) = &self.task {
            add("Task", id);
            add("Title", title);
        }
        if let Some((base, head)) = self.range {
            add("Base", &base.to_string());
            add("Head", &head.to_string());
        }
        message
    }

    /// Every set of trailers in a message. A squash merge quotes those of several commits, indented.
    pub fn read(message: &str) -> Vec<Trailers> {
        let mut found: Vec<Trailers> = Vec::new();
        let (mut id, mut base) = (None, None);
        for (name, value) in message.lines().filter_map(|line| line.trim_start().strip_prefix(PREFIX)?.split_once(':'))
        {
            let value = value.trim();
            match (name, found.last_mut()) {
                ("Plan", _) => found.push(Trailers { plan: value.into(), ..Trailers::default() }),
                ("Task", _) => id = Some(value.to_owned()),
                ("Title", Some(last)) => last.task = id.take().map(|id| (id, value.into())),
                ("Base", _) => base = value.parse().ok(),
                ("Head", Some(last)) => last.range = base.take().zip(value.parse().ok()),
                _ => {}
            }
        }
        found
    }

    pub fn are_of(&self, plan: &str) -> bool {
        self.plan == one_line(plan)
    }
}

/// Quotes each line of someone else's message that could be taken for one of our trailers.
pub fn defuse(message: &str) -> String {
    let forges = |line: &str| {
        let (name, _) = line.trim_start().split_once(':').unwrap_or_default();
        let name = name.trim_end().to_ascii_lowercase();
        name.starts_with("sdd-") && !name.contains(' ')
    };
    message.split_inclusive('\n').map(|line| if forges(line) { format!("> {line}") } else { line.into() }).collect()
}
