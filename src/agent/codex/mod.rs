//! Codex.

mod rollout;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use jiff::civil::{DateTime, Time};
use jiff::{ToSpan, ZonedDateTime};
use serde_json::Value;

use super::Call;
use super::cli::{Cli, Seen, closing_object, list, text, tokens};
use super::launch::{Invocation, Program};
use super::rights::Denial;
use super::trouble::{Trouble, number_after, until};
use crate::process::{Ended, Phase};
use crate::protocol::{Tier, Usage};

#[derive(Default)]
pub struct Codex {
    running: HashSet<String>,
    message: String,
    /// The session's tokens, earlier calls included.
    total: Option<Usage>,
}

impl Cli for Codex {
    const LOGIN: &str = "run `codex login`, or set a valid CODEX_API_KEY";
    const REPORTS_COST: bool = false;

    fn invocation(program: &Program, call: &Call) -> anyhow::Result<Invocation> {
        let mut it = Invocation::new(call.prompt, "Your last message is the result, as one JSON object.");
        let schema = call.write("schema.json", &strict(call.role.schema()).to_string())?;
        it.args(["exec", "--json", "-c", "approval_policy=\"never\"", "--disable", "unbounded_connection_retries"]);
        it.args(["-C", &call.cwd.to_string_lossy(), "--output-schema", &schema]);
        it.option("model", program.model(call));
        if program.model(call).is_none() {
            let effort = match call.tier {
                Tier::Fast => "low",
                Tier::Standard => "medium",
                Tier::Best => "high",
            };
            it.args(["-c", &format!("model_reasoning_effort=\"{effort}\"")]);
        }
        if !call.role.writes() {
            // A command that one of the user's rules allows would run outside the sandbox.
            it.args(["-s", "read-only", "--ignore-rules"]);
        } else if program.spec.unrestricted {
            it.args(["-s", "danger-full-access"]);
        } else {
            it.args(["-s", "workspace-write"]);
            for folder in needed_to_commit(call) {
                it.args(["--add-dir", &folder.to_string_lossy()]);
            }
            if program.spec.network {
                it.args(["-c", "sandbox_workspace_write.network_access=true"]);
            }
        }
        if let Some(session) = call.resume {
            it.args(["resume", &session.id]);
        }
        it.args(["-"]);
        Ok(it)
    }

    fn event(&mut self, event: &Value, seen: &mut Seen) {
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => seen.session = event["thread_id"].as_str().map(String::from),
            ("item.started", kind @ ("command_execution" | "mcp_tool_call" | "file_change")) => {
                self.running.insert(text(&item["id"]).into());
                self.message.clear();
                seen.phase = Phase::Tool;
                match kind {
                    "command_execution" => seen.doing = Some(format!("run {}", command(item))),
                    "mcp_tool_call" => seen.uses(text(&item["tool"]), &item["arguments"]),
                    _ => seen.uses("edit", list(&item["changes"]).first().unwrap_or(&Value::Null)),
                }
            }
            ("item.completed", "agent_message") => {
                self.message = text(&item["text"]).into();
                seen.doing = Some(self.message.clone()).filter(|message| !message.starts_with('{'));
            }
            ("item.completed", _) => {
                if self.running.remove(text(&item["id"])) && self.running.is_empty() && seen.phase == Phase::Tool {
                    seen.phase = Phase::Thinking;
                }
                if item["exit_code"].as_i64().is_some_and(|code| code != 0) {
                    note_sandbox(&command(item), text(&item["aggregated_output"]), seen);
                }
            }
            ("error", _) => seen.doing = Some(text(&event["message"]).into()),
            ("turn.completed", _) => {
                self.total = Some(counted(&event["usage"]));
                (seen.phase, seen.result) = (Phase::Finished, closing_object(&self.message));
            }
            ("turn.failed", _) => {
                (seen.phase, seen.trouble) = (Phase::Finished, Some(trouble(text(&event["error"]["message"]))));
            }
            _ => {}
        }
    }

    fn stderr(&mut self, line: &str, seen: &mut Seen) {
        if line.starts_with("Error: thread/resume") {
            seen.trouble = Some(Trouble::SessionLost);
        } else if line.starts_with("error: unexpected argument") || line.starts_with("Error: Unknown feature flag") {
            seen.trouble = Some(Trouble::Version);
        }
    }

    fn finish(self, call: &Call, _: Ended, seen: &mut Seen) {
        let recorded = rollout::read(call, seen);
        if let Some(total) = self.total.or(recorded) {
            seen.usage.input_tokens = total.input_tokens.saturating_sub(seen.total.input_tokens);
            seen.usage.output_tokens = total.output_tokens.saturating_sub(seen.total.output_tokens);
            seen.total = total;
        }
    }
}

/// The cached and the reasoning tokens are parts of these two.
fn counted(usage: &Value) -> Usage {
    tokens(usage, &["/input_tokens"], &["/output_tokens"])
}

/// What a commit writes to. The whole git directory would open its configuration, hooks and branches too.
fn needed_to_commit(call: &Call) -> impl Iterator<Item = PathBuf> {
    let shared = ["objects", "refs/sdd", "lfs"].map(|folder| call.common_dir.join(folder));
    [call.git_dir.to_owned()].into_iter().chain(shared).filter(|folder| folder.is_dir())
}

/// Strict output allows no optional field, no other field, and few keywords.
fn strict(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return schema };
    keywords.retain(|keyword, _| ["type", "enum", "description", "properties", "items"].contains(&keyword.as_str()));
    if let Some(items) = keywords.get_mut("items") {
        *items = strict(items.take());
    }
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(|property| *property = strict(property.take()));
        schema["required"] = properties.keys().cloned().collect();
        schema["additionalProperties"] = false.into();
    }
    schema
}

/// The command without the `bash -lc` around it.
fn command(item: &Value) -> String {
    let whole = text(&item["command"]);
    match shlex::split(whole).as_deref() {
        Some([_, flag, script]) if flag.starts_with('-') && flag.ends_with('c') => script.clone(),
        _ => whole.into(),
    }
}

/// The sandbox has no event of its own: a command fails with the error that the system gave it.
fn note_sandbox(command: &str, output: &str, seen: &mut Seen) {
    let output = output.to_lowercase();
    // A commit cannot lock the shared packed refs, and succeeds all the same.
    for line in output.lines().filter(|line| !line.contains("packed-refs.lock")) {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
        let refused = says(&["operation not permitted"]);
        if (refused
            && says(&["socket", "listen", "bind", "connect", "dial ", "permissionerror: [errno 1]", "os { code: 1,"]))
            || says(&["could not resolve host", "couldn't resolve host", "eai_again", "failure in name resolution"])
        {
            return seen.deny(Denial::Network(command.into()));
        } else if refused || says(&["read-only file system"]) {
            return seen.deny(Denial::Other(command.into()));
        }
    }
}

/// A failed turn has only a text, which is Codex's own.
fn trouble(message: &str) -> Trouble {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if let Some(status) = number_after(message, "unexpected status ").or(number_after(message, "last status: ")) {
        Trouble::of_status(status, message)
    } else if says(&["hit your usage limit"]) {
        Trouble::limited("usage limit").lasting(reset(message, &ZonedDateTime::now()))
    } else if says(&["Quota exceeded", "out of credits"]) {
        Trouble::NoCredit
    } else if says(&["Missing environment variable", "sign in again"]) {
        Trouble::Login
    } else if says(&["high demand", "at capacity"]) {
        Trouble::limited("the provider is overloaded")
    } else if says(&["rate limit", "Rate limit"]) {
        Trouble::limited("rate limit")
    } else if says(&["stream disconnected", "Connection failed", "error sending request"]) {
        Trouble::unreachable()
    } else if says(&["model_not_found", "model is not supported"]) {
        Trouble::UnknownModel
    } else {
        Trouble::unexplained()
    }
}

/// Reads "try again at 1:06 PM." and "Try again at Jan 3rd, 2027 1:06 PM.", which are local and cut to the minute.
fn reset(message: &str, now: &ZonedDateTime) -> Option<Duration> {
    let moment = message.rsplit_once("ry again at ")?.1.trim_end_matches('.');
    let moment = match moment.split_once(", ") {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {rest}")).ok()?
        }
        None => DateTime::from_parts(now.date(), Time::strptime("%I:%M %p", moment).ok()?),
    };
    until(now.time_zone().to_timestamp(moment).ok()?.checked_add(1.minute()).ok()?)
}
