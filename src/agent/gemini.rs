//! Gemini CLI.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::cli::{Cli, Seen, closing_object, in_last_message, subject, text, tokens};
use super::launch::{Invocation, Program};
use super::lines::each_json_line;
use super::rights::{self, Denial};
use super::trouble::{Trouble, number_after};
use super::{Call, Spec};
use crate::process::{Ended, Phase};

/// Left alone it retries for four minutes, while the other tasks know nothing of the limit.
const ATTEMPTS: u64 = 3;
const LONGEST_MESSAGE: usize = 1 << 20;

const READING: [&str; 4] = ["read_file", "list_directory", "glob", "grep_search"];
const EDITING: [&str; 2] = ["write_file", "replace"];
const SHELL: &str = "run_shell_command";

#[derive(Default)]
pub struct Gemini {
    /// For each running tool, what to report should it be refused.
    running: HashMap<String, Denial>,
    /// The text since the last tool.
    message: String,
    error: Option<String>,
    /// The kind of error, where the exit code does not tell it.
    cause: Option<Trouble>,
}

impl Cli for Gemini {
    const LOGIN: &str = "run `gemini` and sign in, or set a valid GEMINI_API_KEY";
    const REPORTS_COST: bool = false;

    fn obstacle(call: &Call) -> Option<String> {
        let scratch = call.scratch.to_string_lossy();
        scratch.contains(',').then(|| {
            format!("gemini cannot load its rules from {scratch}: set XDG_STATE_HOME to a path without a comma")
        })
    }

    fn invocation(program: &Program, call: &Call) -> anyhow::Result<Invocation> {
        let mut it = Invocation::new(&escape_mentions(call.prompt), &in_last_message(call));
        let policy = call.write("policy.toml", &toml::to_string(&json!({"rule": policy(&program.spec, call)}))?)?;
        it.args(["-o", "stream-json", "--skip-trust", "--approval-mode", "default", "--policy", &policy]);
        it.args(["--include-directories", &call.scratch.to_string_lossy()]);
        it.option("model", program.model(call));
        it.option("resume", call.resume.map(|session| &session.id));
        Ok(it)
    }

    fn event(&mut self, event: &Value, seen: &mut Seen) {
        match text(&event["type"]) {
            "init" => seen.session = event["session_id"].as_str().map(String::from),
            "message" if event["role"] == "assistant" && self.message.len() < LONGEST_MESSAGE => {
                seen.trouble = None;
                self.message += text(&event["content"]);
            }
            "tool_use" => {
                let (tool, input) = (text(&event["tool_name"]), &event["parameters"]);
                let denial = match tool {
                    SHELL => Denial::Command(subject(input).into()),
                    "web_fetch" | "google_web_search" => Denial::Network(tool.into()),
                    _ if EDITING.contains(&tool) => Denial::Write(subject(input).into()),
                    _ => Denial::Other(tool.into()),
                };
                self.running.insert(text(&event["tool_id"]).into(), denial);
                self.message.clear();
                (seen.phase, seen.trouble) = (Phase::Tool, None);
                seen.uses(tool, input);
            }
            "tool_result" => {
                let denial = self.running.remove(text(&event["tool_id"]));
                match denial.filter(|_| event["error"]["type"] == "policy_violation") {
                    Some(Denial::Write(path)) if text(&event["error"]["message"]).contains("build configuration") => {
                        seen.deny(Denial::Explained(format!(
                            "gemini edits no build file unattended, so a change to `{path}` needs another agent"
                        )));
                    }
                    Some(denial) => seen.deny(denial),
                    None => {}
                }
                if self.running.is_empty() {
                    seen.phase = Phase::Thinking;
                }
            }
            "result" => self.ends(event, seen),
            _ => {}
        }
    }

    fn stderr(&mut self, line: &str, seen: &mut Seen) {
        if line.starts_with("Error resuming session") {
            seen.trouble = Some(Trouble::SessionLost);
        } else if line.starts_with("Unknown argument") {
            seen.trouble = Some(Trouble::Version);
        } else if line.starts_with("Error when talking to Gemini API") {
            if line.contains("ModelNotFoundError") {
                self.cause = Some(Trouble::UnknownModel);
            } else if line.contains("QuotaError") {
                self.cause = Some(Trouble::limited("usage limit"));
            } else if line.contains("fetch failed") {
                self.cause = Some(Trouble::unreachable());
            }
        } else if line.contains("Policy file error in policy.toml") {
            // It would go on with rules that are not ours.
            (seen.phase, seen.trouble) = (Phase::Stuck, Some(Trouble::Version));
        } else if let Some(attempt) = number_after(line, "Attempt ").filter(|_| line.starts_with("Attempt ")) {
            let trouble = match number_after(line, "failed with status ") {
                Some(status) => Trouble::of_status(status, ""),
                None if line.contains("fetch failed") => Trouble::unreachable(),
                None => Trouble::limited("rate limit or overload"),
            };
            seen.trouble = Some(trouble.lasting(number_after(line, "Retrying after ").map(Duration::from_millis)));
            if attempt >= ATTEMPTS {
                seen.phase = Phase::Stuck;
            }
        }
    }

    fn finish(self, call: &Call, ended: Ended, seen: &mut Seen) {
        if seen.usage.tokens() == 0 {
            count_recorded(call, seen);
        }
        let wait = self.error.as_deref().and_then(|error| number_after(error, "retry after ")).map(Duration::from_secs);
        // The exit code is the HTTP status modulo 256, or one of its own.
        let trouble = match (ended, self.error) {
            (Ended::Exited(41), _) => Some(Trouble::Login),
            (Ended::Exited(code @ 144..), Some(error)) => Some(Trouble::of_status(code as u64 + 256, &error)),
            (_, Some(_)) => Some(self.cause.or(seen.trouble.take()).unwrap_or_else(Trouble::unexplained)),
            (_, None) => None,
        };
        seen.trouble = trouble.map(|trouble| trouble.lasting(wait)).or(seen.trouble.take());
    }
}

impl Gemini {
    fn ends(&mut self, event: &Value, seen: &mut Seen) {
        let stats = &event["stats"];
        seen.usage = tokens(stats, &["/input_tokens"], &["/output_tokens"]);
        // Thinking is paid for as output, and shows only in the total.
        let rest = stats["total_tokens"].as_u64().unwrap_or(0).saturating_sub(seen.usage.input_tokens);
        seen.usage.output_tokens = seen.usage.output_tokens.max(rest);
        // A smaller model may have been asked which one to use.
        let busiest =
            stats["models"].as_object().into_iter().flatten().max_by_key(|(_, used)| used["total_tokens"].as_u64());
        seen.model = busiest.map(|(name, _)| name.clone());
        seen.phase = Phase::Finished;
        if event["status"] == "success" {
            (seen.result, seen.trouble) = (closing_object(&self.message), None);
        } else if event["error"]["type"] != "FatalCancellationError" {
            self.error = Some(text(&event["error"]["message"]).into());
        }
    }
}

/// Only the final event has tokens, so those of a call that is cut short come from the CLI's record of the session:
/// `~/.gemini/tmp/PROJECT/chats/session-TIME-ID.jsonl`, with the first eight characters of the id.
fn count_recorded(call: &Call, seen: &mut Seen) -> Option<()> {
    let home = call.variable("GEMINI_CLI_HOME").or_else(|| call.variable("HOME"))?;
    let ending = format!("-{}.jsonl", seen.session.as_ref()?.get(..8)?);
    let inside = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let chats = inside(&Path::new(&home).join(".gemini/tmp")).flat_map(|project| inside(&project.join("chats")));
    // A message is written again each time that it changes.
    let mut messages = HashMap::new();
    for file in chats.filter(|file| file.to_string_lossy().ends_with(&ending)) {
        each_json_line(&file, |line| {
            let is_ours = text(&line["timestamp"]).parse::<Timestamp>().is_ok_and(|written| written >= seen.started);
            if is_ours && line["tokens"].is_object() {
                let used = tokens(&line["tokens"], &["/input"], &["/output", "/thoughts"]);
                messages.insert(text(&line["id"]).to_owned(), used);
            }
        });
    }
    messages.into_values().for_each(|used| seen.usage += used);
    Some(())
}

/// Gemini CLI takes `@word` for a file to include, and changes the spaces around it even if there is none.
fn escape_mentions(prompt: &str) -> String {
    if prompt.contains('@') {
        prompt.replace('@', "\\@") + "\n\nAbove, a backslash was put before every at sign. It is not part of the text."
    } else {
        prompt.into()
    }
}

const OUT_OF_SCOPE: &str = "This is not one of the task's files. If the task has to change it, return NEEDS_CONTEXT \
    with it in `needs_files`.";

/// No approval mode is read-only, so all is denied, and what a role needs is allowed at a higher priority.
fn policy(spec: &Spec, call: &Call) -> Vec<Value> {
    let mut rules = vec![json!({"toolName": "*", "decision": "deny", "priority": 990})];
    let mut allow = |mut rule: Value| {
        (rule["decision"], rule["priority"]) = ("allow".into(), 995.into());
        rules.push(rule);
    };
    allow(json!({"toolName": READING}));
    if !call.role.writes() {
        return rules;
    }
    allow(json!({"toolName": ["write_todos", "activate_skill"]}));
    call.mcp_servers.iter().for_each(|server| allow(json!({"toolName": "*", "mcpName": server})));
    if spec.network || spec.unrestricted {
        allow(json!({"toolName": ["web_fetch", "google_web_search"]}));
    }
    if spec.unrestricted {
        allow(json!({"toolName": EDITING}));
        allow(json!({"toolName": "*", "mcpName": "*"}));
        allow(
            json!({"toolName": SHELL, "commandRegex": ".", "allowRedirection": true, "allowCommandSubstitution": true}),
        );
        return rules;
    }
    // A build tool can write anyway, and `2>&1` counts as a redirection.
    let project = rights::project_commands(spec, call);
    for prefix in rights::commands(spec, call) {
        allow(json!({"toolName": SHELL, "commandPrefix": prefix, "allowRedirection": project.contains(prefix)}));
    }
    let root = literal(&call.cwd.to_string_lossy());
    for glob in rights::globs(call.files) {
        let pattern = format!(r#"\x00"file_path":"(?:{root}/|\./|){}"\x00"#, regex(&glob));
        allow(json!({"toolName": EDITING, "argsPattern": pattern}));
    }
    let mut deny = |pattern: &str, priority: u32| {
        rules.push(json!({
            "toolName": EDITING, "argsPattern": pattern, "decision": "deny", "priority": priority, "denyMessage": OUT_OF_SCOPE,
        }));
    };
    deny(r#"\x00"file_path":"#, 991);
    // The rules see the path as the model wrote it.
    deny(r#"\x00"file_path":"(?:[^\x00]*/|)\.\./"#, 999);
    rules
}

/// Gemini CLI refuses a pattern in which a group is repeated or optional, so an empty alternative does that job.
fn regex(glob: &str) -> String {
    let name = |name: &str| match name {
        "**" => r"[^\x00]+".into(),
        "**/" => r"(?:[^\x00]*/|)".into(),
        _ => name.split('*').map(literal).collect::<Vec<_>>().join(r"[^/\x00]*"),
    };
    glob.split_inclusive('/').map(name).collect()
}

/// An RE2 pattern for `text` as it appears inside a JSON string.
fn literal(text: &str) -> String {
    let json = Value::from(text).to_string();
    let escape = |c: char| if r"\.+*?()|[]{}^$".contains(c) { format!(r"\x{:02x}", c as u32) } else { c.into() };
    json[1..json.len() - 1].chars().map(escape).collect()
}
