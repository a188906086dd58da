//! Plans in the usual form.

use std::fmt;

use super::Sandbox;

/// Where `Sandbox::plan` writes, and the run branch that follows from it.
pub const PLAN: &str = "docs/feature.md";
pub const BRANCH: &str = "sdd/feature";

pub struct Task {
    id: String,
    title: String,
    files: Vec<String>,
    after: Vec<String>,
    text: String,
}

/// A task titled "Part ID" that writes `ID.txt` and depends on nothing.
pub fn task(id: &str) -> Task {
    Task {
        id: id.into(),
        title: format!("Part {id}"),
        files: vec![format!("{id}.txt")],
        after: vec![],
        text: "".into(),
    }
}

impl Task {
    pub fn title(self, title: &str) -> Task {
        Task { title: title.into(), ..self }
    }

    pub fn files(self, files: &[&str]) -> Task {
        Task { files: files.iter().map(|&file| file.into()).collect(), ..self }
    }

    pub fn after(self, ids: &[&str]) -> Task {
        Task { after: ids.iter().map(|id| format!("Task {id}")).collect(), ..self }
    }

    /// More Markdown for the task's body, such as a `**Model:**` line.
    pub fn text(self, text: &str) -> Task {
        Task { text: format!("{text}\n\n"), ..self }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### Task {}: {}\n", self.id, self.title)?;
        if !self.files.is_empty() {
            let files: String = self.files.iter().map(|file| format!("- Create: `{file}`\n")).collect();
            writeln!(f, "**Files:**\n{files}")?;
        }
        let after = if self.after.is_empty() { "none".into() } else { self.after.join(", ") };
        writeln!(f, "**Depends on:** {after}\n\n{}- [ ] Build part {}\n", self.text, self.id)
    }
}

impl Sandbox {
    /// Writes and commits `PLAN`.
    #[track_caller]
    pub fn plan(&self, tasks: &[Task]) {
        self.plan_text(&tasks.iter().fold("# Feature\n\n".into(), |plan: String, task| format!("{plan}{task}")));
    }

    #[track_caller]
    pub fn plan_text(&self, markdown: &str) {
        self.commit_file(PLAN, markdown);
    }
}
