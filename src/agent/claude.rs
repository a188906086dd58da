//! Claude Code.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::cli::{Cli, Seen, list, subject, text, tokens};
use super::launch::{Invocation, Program};
use super::rights::{self, Denial};
use super::trouble::{Trouble, until};
use super::{Call, Spec, write_hook};
use crate::process::Phase;
use crate::protocol::{Tier, Usage};

/// Left alone it retries for three minutes, even a bad key, while the other tasks know nothing of it.
const RETRIES: u64 = 2;

const READING: [&str; 3] = ["Read", "Grep", "Glob"];
const WRITING: [&str; 4] = ["Bash", "Edit", "Write", "NotebookEdit"];
const WEB: [&str; 2] = ["WebFetch", "WebSearch"];

#[derive(Default)]
pub struct Claude {
    /// A message comes as one event for each of its blocks, all with the same usage.
    message: String,
    running: HashSet<String>,
    /// How long the provider has asked us to stay away.
    wait: Option<Duration>,
}

impl Cli for Claude {
    const LOGIN: &str = "run `claude auth login`, or set a valid ANTHROPIC_API_KEY";
    const REPORTS_COST: bool = true;

    fn invocation(program: &Program, call: &Call) -> anyhow::Result<Invocation> {
        let spec = &program.spec;
        let mut it = Invocation::new(call.prompt, "Give the result with the StructuredOutput tool.");
        let alias = match call.tier {
            Tier::Fast => "haiku",
            Tier::Standard => "sonnet",
            Tier::Best => "opus",
        };
        it.args(["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk"]);
        it.args(["--model", program.model(call).unwrap_or(alias), "--json-schema", &call.role.schema().to_string()]);
        it.args(["--add-dir", &call.scratch.to_string_lossy()]);
        if let Some(session) = call.resume {
            it.args(["--resume", &session.id]);
        }

        let mut tools = READING.to_vec();
        // A reader is held by having no tool that writes. `--restricted` would also drop the user's provider settings.
        let mut settings = json!({"disableAllHooks": true});
        if call.role.writes() {
            tools.extend(WRITING.iter().chain(&["Skill", "ToolSearch"]));
            tools.extend(WEB.iter().filter(|_| spec.network || spec.unrestricted));
            settings = json!({"permissions": {"allow": allow_rules(spec, call)}});
            if !spec.unrestricted {
                settings["hooks"] = write_hook::setting(call)?;
            }
        }
        it.args(["--tools", &tools.join(","), "--settings", &call.write("settings.json", &settings.to_string())?]);
        if !call.role.writes() || (call.mcp_servers.is_empty() && !spec.unrestricted) {
            it.args(["--strict-mcp-config"]);
        }

        // A task in the background would linger, and give a second result.
        it.env.push(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into(), "1".into()));
        // Its own limit for a command is two minutes, which many test suites exceed.
        let longest = call.timeout.as_millis().min(i32::MAX as u128);
        let defaults = [
            ("CLAUDE_CODE_MAX_RETRIES", RETRIES.to_string()),
            ("BASH_DEFAULT_TIMEOUT_MS", longest.min(600_000).to_string()),
            ("BASH_MAX_TIMEOUT_MS", longest.to_string()),
        ];
        let unset = defaults.into_iter().filter(|(name, _)| call.variable(name).is_none());
        it.env.extend(unset.map(|(name, value)| (name.into(), value)));
        Ok(it)
    }

    fn event(&mut self, event: &Value, seen: &mut Seen) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                seen.session = event["session_id"].as_str().map(String::from);
                seen.model = event["model"].as_str().map(String::from);
            }
            ("system", "api_retry") => {
                // A short delay is its own backoff, and a long one is the provider's `retry-after`.
                self.wait = event["retry_delay_ms"].as_u64().filter(|&ms| ms >= 3000).map(Duration::from_millis);
                seen.trouble = Some(trouble(event, "error_status").lasting(self.wait));
                seen.doing = Some("retrying a request".into());
                if event["attempt"].as_u64() > Some(RETRIES) {
                    seen.phase = Phase::Stuck;
                }
            }
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                let reset = event["rate_limit_info"]["resetsAt"].as_i64();
                self.wait = reset.and_then(|second| until(Timestamp::from_second(second).ok()?));
            }
            ("assistant", _) if event["error"].is_string() => seen.trouble = Some(trouble(event, "api_error_status")),
            ("assistant", _) => self.speaks(&event["message"], seen),
            ("user", _) => {
                for block in list(&event["message"]["content"]) {
                    self.running.remove(text(&block["tool_use_id"]));
                }
                if seen.phase == Phase::Tool && self.running.is_empty() {
                    seen.phase = Phase::Thinking;
                }
            }
            ("result", _) => self.ends(event, seen),
            _ => {}
        }
    }

    fn stderr(&mut self, line: &str, seen: &mut Seen) {
        if line.starts_with("error: unknown option") {
            seen.trouble = Some(Trouble::Version);
        }
    }
}

impl Claude {
    fn speaks(&mut self, message: &Value, seen: &mut Seen) {
        (seen.trouble, self.wait) = (None, None);
        seen.model = message["model"].as_str().map(String::from);
        if message["id"] != self.message {
            self.message = text(&message["id"]).into();
            self.running.clear();
            // All that is known if the call is cut short.
            seen.usage += api_tokens(&message["usage"]);
        }
        for block in list(&message["content"]) {
            match text(&block["type"]) {
                "tool_use" => {
                    self.running.insert(text(&block["id"]).into());
                    seen.uses(text(&block["name"]), &block["input"]);
                }
                "text" => seen.doing = Some(text(&block["text"]).into()),
                _ => {}
            }
        }
        seen.phase = if self.running.is_empty() { Phase::Thinking } else { Phase::Tool };
    }

    fn ends(&mut self, event: &Value, seen: &mut Seen) {
        seen.phase = Phase::Finished;
        // `total_cost_usd` and `modelUsage` count the session's earlier calls too.
        if let Some(models) = event["model_usage_since_last_result"].as_object() {
            seen.usage = Usage::default();
            for model in models.values() {
                let input = ["/inputTokens", "/cacheReadInputTokens", "/cacheCreationInputTokens"];
                seen.usage +=
                    Usage { cost_usd: model["costUSD"].as_f64(), ..tokens(model, &input, &["/outputTokens"]) };
            }
        } else {
            let total = event["total_cost_usd"].as_f64();
            let cost_usd = total.map(|total| (total - seen.total.cost_usd.unwrap_or(0.0)).max(0.0));
            seen.usage = Usage { cost_usd, ..api_tokens(&event["usage"]) };
        }
        seen.total.cost_usd = event["total_cost_usd"].as_f64();
        for denial in list(&event["permission_denials"]) {
            let (tool, subject) = (text(&denial["tool_name"]), subject(&denial["tool_input"]));
            seen.deny(match tool {
                "Bash" => Denial::Command(subject.into()),
                _ if WRITING.contains(&tool) => Denial::Write(subject.into()),
                _ => Denial::Other(format!("{tool} {subject}")),
            });
        }
        if event["is_error"] != true {
            seen.trouble = None;
            seen.result = event.get("structured_output").filter(|result| !result.is_null()).cloned();
        } else if list(&event["errors"]).iter().any(|error| text(error).starts_with("No conversation found")) {
            seen.trouble = Some(Trouble::SessionLost);
        } else {
            let trouble = seen.trouble.take().unwrap_or_else(|| match text(&event["subtype"]) {
                "error_max_structured_output_retries" => Trouble::Other("the result does not fit the format".into()),
                "error_max_turns" => Trouble::Other("the agent reached its limit of turns".into()),
                "error_max_budget_usd" => Trouble::Other("the agent reached its own budget".into()),
                _ => trouble(event, "api_error_status"),
            });
            seen.trouble = Some(trouble.lasting(self.wait));
        }
    }
}

fn api_tokens(usage: &Value) -> Usage {
    tokens(usage, &["/input_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"], &["/output_tokens"])
}

fn trouble(event: &Value, status: &str) -> Trouble {
    match (text(&event["error"]), event[status].as_u64()) {
        ("authentication_failed", _) => Trouble::Login,
        ("billing_error", _) => Trouble::NoCredit,
        (_, Some(status)) => Trouble::of_status(status, ""),
        ("rate_limit", None) => Trouble::limited("usage limit"),
        ("overloaded" | "server_error", None) => Trouble::unreachable(),
        _ if event["subtype"] == "api_retry" => Trouble::unreachable(),
        _ => Trouble::unexplained(),
    }
}

fn allow_rules(spec: &Spec, call: &Call) -> Vec<String> {
    let mut rules: Vec<String> = call.mcp_servers.iter().map(|server| format!("mcp__{server}")).collect();
    rules.push("Skill".into());
    rules.extend(WEB.iter().filter(|_| spec.network || spec.unrestricted).map(|&tool| tool.into()));
    if spec.unrestricted {
        rules.extend(READING.iter().chain(&WRITING).map(|&tool| tool.into()));
        return rules;
    }
    rules.extend(rights::commands(spec, call).iter().map(|prefix| rule("Bash", &format!("{prefix} *"))));
    // These also govern a shell's redirections, which the hook does not see. Their syntax is that of `.gitignore`.
    let root = escape(&call.cwd.to_string_lossy(), &['\\', '[', ']', '?', '*']);
    let globs = rights::globs(call.files);
    rules.extend(globs.iter().map(|glob| rule("Edit", &format!("/{root}/{}", escape(glob, &['\\', '[', ']', '?'])))));
    rules
}

fn rule(tool: &str, content: &str) -> String {
    format!("{tool}({})", escape(content, &['\\', '(', ')']))
}

fn escape(text: &str, special: &[char]) -> String {
    text.chars().flat_map(|c| special.contains(&c).then_some('\\').into_iter().chain([c])).collect()
}
