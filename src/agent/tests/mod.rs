//! The adapters against stand-ins that print a given stream. `tests/real_agents` has the real CLIs.

mod any_command;
mod corpus;
mod rules;
mod streams;

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

const ID: &str = "0a1b2c3d-0000-4000-8000-0123456789ab";

struct Fixture {
    folder: TempDir,
    role: Role,
    files: Vec<String>,
    resume: Option<Session>,
    idle_timeout: Duration,
    activity: Mutex<Vec<String>>,
}

impl Fixture {
    fn new() -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        Fixture {
            folder,
            role: Role::Implementer,
            files: Vec::new(),
            resume: None,
            idle_timeout: Duration::from_secs(120),
            activity: Mutex::default(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Calls the adapter `name`, with `script` in place of its program.
    fn call(&self, name: &str, script: &str) -> Reply {
        let command = ["sh", "-c", script, name].map(String::from).into();
        let agent = open(&Spec { name: name.into(), command, ..Spec::default() }).unwrap();
        let cwd = self.folder.path();
        let home = cwd.display().to_string();
        let env = [
            ("HOME", &*home),
            ("CODEX_HOME", &home),
            ("GEMINI_CLI_HOME", &home),
            ("OPENCODE_CONFIG_CONTENT", r#"{"model": "a/b"}"#),
        ];
        let call = Call {
            role: self.role,
            tier: Tier::Standard,
            model: None,
            prompt: "Mail a@b.",
            cwd,
            git_dir: cwd,
            common_dir: cwd,
            env: &env.map(|(name, value)| (name.into(), value.into())),
            files: &self.files,
            project_commands: &[],
            mcp_servers: &[],
            resume: self.resume.as_ref(),
            scratch: &self.path("scratch"),
            transcript: &self.path("transcript"),
            timeout: Duration::from_secs(120),
            idle_timeout: self.idle_timeout,
            cancel: &Cancel::default(),
            activity: &|doing| self.activity.lock().unwrap().push(doing.into()),
        };
        agent.call(&call, &Supervisor::new(&home, &self.path("records"), Vec::new())).unwrap()
    }

    /// Calls the adapter `name` on a program that prints `events` and then runs `then`.
    fn stream(&self, name: &str, events: &[Value], then: &str) -> Reply {
        fs::write(self.path("events"), events.iter().map(|event| format!("{event}\n")).collect::<String>()).unwrap();
        self.call(name, &format!("cat events; {then}"))
    }
}

/// An outcome in one word, or in its own words if it is a failure.
fn kind(reply: &Reply) -> &str {
    match &reply.outcome {
        Outcome::Responded(_) => "responded",
        Outcome::Failed(why) => why,
        Outcome::SessionLost => "lost",
        Outcome::Limited { .. } => "limited",
        Outcome::Fatal(_) => "fatal",
        Outcome::Cancelled => "cancelled",
    }
}

#[test]
fn an_agent_that_cannot_be_started_is_refused_with_the_remedy() {
    let error = |name: &str, command: &[&str]| {
        let command = command.iter().map(|&word| word.into()).collect();
        open(&Spec { name: name.into(), command, ..Spec::default() }).err().unwrap().to_string()
    };
    assert!(error("clod", &[]).starts_with("unknown agent `clod`: use one of claude, codex, gemini, opencode"));
    assert_eq!(error("mine", &["no-such"]), "`no-such` is not on PATH: correct `command` under [agents.mine]");
}

#[test]
fn only_an_object_that_ends_the_message_is_a_result() {
    assert_eq!(cli::closing_object("So {a}:\n```json\n{\"a\": {\"b\": 1}}\n```\n"), Some(json!({"a": {"b": 1}})));
    assert_eq!(cli::closing_object("I cannot say {\"spec\": \"pass\"} here."), None);
    assert_eq!(cli::closing_object("{\"findings\": [{\"spec\": \"pass\"}], \"spec\": "), None);
}

#[test]
fn lines_are_joined_across_reads_and_an_endless_one_is_left_out() {
    let (mut lines, mut seen) = (lines::Lines::default(), Vec::new());
    for bytes in [&b"a\nb"[..], b"c\n", &vec![b'x'; 2 << 20], b"x\nd\n"] {
        lines.push(bytes, |line| seen.push(line.to_vec()));
    }
    assert_eq!(seen, [&b"a\n"[..], b"bc\n", b"d\n"]);
}

#[test]
fn long_lines_come_through_whole_and_in_order() {
    let text =
        [200_000, 3, 70_000, 0].map(|len| (0..len).map(|n| b'a' + (n % 26) as u8).chain([b'\n']).collect::<Vec<_>>());
    let (mut lines, mut seen) = (lines::Lines::default(), Vec::new());
    text.concat().chunks(32 << 10).for_each(|bytes| lines.push(bytes, |line| seen.push(line.to_vec())));
    assert!(seen == text);
}
