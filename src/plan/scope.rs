//! What a task may write. The agent's rules, the git hooks and the audit all ask [`Matcher::allows`].

use serde::{Deserialize, Serialize};

pub use super::lockfiles::{is_lockfile, lockfiles_of};
pub use super::path::clean_path;
use super::path::is_inside;
use super::pattern::Pattern;

/// CI, hooks and our own configuration. In lower case: macOS does not tell `.SDD.toml` from `.sdd.toml`.
const PROTECTED_AT_ROOT: &[&str] = &[
    ".github/{workflows,actions,hooks}/",
    ".github/copilot-instructions.md",
    ".{gitea,forgejo}/workflows/",
    ".{ci,circleci,buildkite,woodpecker}/",
    ".gitlab/ci/",
    ".{gitlab-ci,travis,drone,woodpecker,cirrus,appveyor}.yml",
    "{azure,bitbucket}-pipelines.{yml,yaml}",
    "jenkinsfile",
    ".{githooks,lefthook}/",
    "{,.}lefthook{,-local}.{yml,yaml,toml,json}",
    ".pre-commit-config.{yml,yaml}",
    "prek.toml",
    ".overcommit.yml",
    ".sdd.toml",
    ".sdd/",
    ".worktreeinclude",
];

/// Agents and hook managers look for these in any folder.
const PROTECTED_ANYWHERE: &[&str] = &[
    ".{claude,codex,gemini,opencode,cursor,husky}/",
    "opencode.{json,jsonc}",
    ".mcp.json",
    "{claude,claude.local,agents,agents.override,gemini}.md",
    ".lintstagedrc{,.json,.yml,.yaml,.js,.cjs,.mjs}",
    "lint-staged.config.{js,cjs,mjs}",
];

/// The paths that a task may write. An entry is a file, a folder or a pattern.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub paths: Vec<String>,
    /// What any task may write.
    pub always: Vec<String>,
    /// Added to the built-in list.
    pub protected: Vec<String>,
}

impl Scope {
    pub fn matcher(&self) -> Matcher {
        let entries = || self.paths.iter().chain(&self.always).map(|entry| entry.trim_start_matches("./"));
        let configured = self.protected.iter().map(|entry| entry.trim_start_matches("./").to_lowercase());
        let built_in = PROTECTED_AT_ROOT.iter().map(|&entry| entry.to_owned());
        Matcher {
            // A file's name may really hold `{a,b}`.
            written: entries().map(str::to_owned).collect(),
            allowed: entries().filter(|entry| !entry.is_empty()).flat_map(Pattern::all_of).collect(),
            protected: built_in.chain(configured).flat_map(|entry| Pattern::all_of(&entry)).collect(),
            protected_anywhere: PROTECTED_ANYWHERE.iter().flat_map(|entry| Pattern::all_of(entry)).collect(),
        }
    }
}

/// A [`Scope`], ready for questions.
#[derive(Clone, Debug)]
pub struct Matcher {
    written: Vec<String>,
    allowed: Vec<Pattern>,
    protected: Vec<Pattern>,
    protected_anywhere: Vec<Pattern>,
}

impl Matcher {
    /// Whether the task may write this repository-relative file. A protected one needs an entry that is itself
    /// protected, so that `**` or a parent folder does not open it by accident.
    pub fn allows(&self, path: &str) -> bool {
        if !is_inside(path) {
            return false;
        }
        let open = !self.lies_in_protected(path);
        self.written.iter().any(|entry| entry == path)
            || self.allowed.iter().any(|entry| entry.matches(path) && (open || self.lies_in_protected(entry.as_str())))
    }

    /// Whether this is, or could cover, a protected path. That any folder might hold an `AGENTS.md` does not count:
    /// [`Matcher::allows`] refuses that file all the same.
    pub fn is_protected(&self, path_or_pattern: &str) -> bool {
        Pattern::all_of(&path_or_pattern.to_lowercase()).iter().any(|entry| {
            self.lies_in_protected(entry.as_str())
                || self.protected.iter().chain(&self.protected_anywhere).any(|protected| protected.meets(entry))
        })
    }

    fn lies_in_protected(&self, path: &str) -> bool {
        let path = path.trim_end_matches('/').to_lowercase();
        self.protected.iter().any(|protected| protected.matches(&path))
            || path.split('/').any(|name| self.protected_anywhere.iter().any(|protected| protected.matches(name)))
    }
}

/// Whether both lists could allow one path. Lockfiles do not count: their conflicts are settled at landing.
pub fn overlap(a: &[String], b: &[String]) -> bool {
    let theirs: Vec<Pattern> = b.iter().flat_map(|entry| exclusive(entry)).collect();
    a.iter().flat_map(|entry| exclusive(entry)).any(|ours| theirs.iter().any(|other| ours.meets(other)))
}

/// The alternatives of an entry that only one task may hold at a time.
pub(super) fn exclusive(entry: &str) -> impl Iterator<Item = Pattern> + use<> {
    Pattern::all_of(entry).into_iter().filter(|pattern| !is_lockfile(pattern.as_str()))
}
