//! The templates: embedded, and overridden by the files in the checkout's `.sdd/prompts/`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::Value;

use crate::config::Config;
use crate::error::bad_input;

macro_rules! embedded {
    ($($name:literal),+ $(,)?) => { [$(($name, include_str!(concat!("../../prompts/", $name)))),+] };
}

const EMBEDDED: [(&str, &str); 17] = embedded![
    "_changes.md",
    "_context.md",
    "_findings.md",
    "_result.md",
    "_task.md",
    "_todo.md",
    "arbiter.md",
    "critic.md",
    "explorer.md",
    "figma.md",
    "final-reviewer.md",
    "implementer.md",
    "planner.md",
    "preflight.md",
    "re-reviewer.md",
    "resume.md",
    "reviewer.md",
];

const FOLDER: &str = ".sdd/prompts";

#[derive(Clone)]
pub struct Prompts(Environment<'static>);

impl Prompts {
    pub fn load(root: &Path, config: &Config) -> Result<Prompts> {
        let mut templates = Environment::new();
        templates.set_syntax(
            SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?,
        );
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.set_undefined_behavior(UndefinedBehavior::Chainable);
        templates.add_filter("fenced", fenced);
        templates.set_loader(|name| {
            Ok(EMBEDDED.iter().find(|(known, _)| *known == name).map(|(_, source)| (*source).to_owned()))
        });
        for entry in fs::read_dir(root.join(FOLDER)).into_iter().flatten() {
            let path = entry?.path();
            if let Some(name) = path.file_name().and_then(|name| name.to_str()).filter(|name| name.ends_with(".md")) {
                let source = crate::plans::read(&path)?;
                templates
                    .add_template_owned(name.to_owned(), source)
                    .map_err(|error| bad_input(format!("{FOLDER}/{name}: {error}")))?;
            }
        }
        for (kind, name) in config.kinds.iter().filter_map(|(kind, settings)| Some((kind, settings.prompt.as_ref()?))) {
            templates
                .get_template(name)
                .map_err(|_| bad_input(format!("kinds.{kind}.prompt names {FOLDER}/{name}, which is not there")))?;
        }
        Ok(Prompts(templates))
    }

    pub fn render(&self, name: &str, facts: &Value) -> Result<String> {
        let text = self.0.get_template(name).and_then(|template| template.render(Serde(facts)));
        text.with_context(|| format!("cannot fill in the prompt {name}"))
    }
}

/// Puts text in a code fence that nothing in it can close.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
