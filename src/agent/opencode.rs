//! opencode.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::cli::{Cli, Seen, closing_object, in_last_message, subject, text, tokens};
use super::launch::{Invocation, Program};
use super::rights::{self, Denial};
use super::trouble::Trouble;
use super::{Call, Spec};
use crate::process::{Ended, Phase};
use crate::protocol::{Tier, Usage};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
/// An agent's own permissions come after the user's, and so go over them.
const AGENT: &str = "git-sdd";
/// Left alone it retries for a minute, while the other tasks know nothing of the limit.
const ATTEMPTS: u32 = 3;

#[derive(Default)]
pub struct Opencode {
    /// The text of the current step.
    message: String,
    /// The requests that have failed since the last one that did not.
    failures: u32,
    unknown_model: bool,
}

impl Cli for Opencode {
    const LOGIN: &str = "run `opencode auth login`, or set a valid key for its provider";
    const REPORTS_COST: bool = true;

    fn obstacle(call: &Call) -> Option<String> {
        users_config(call)
            .err()
            .map(|error| format!("{CONFIG} must be a plain JSON object, to take our rules: {error}"))
    }

    fn invocation(program: &Program, call: &Call) -> anyhow::Result<Invocation> {
        let mut it = Invocation::new(call.prompt, &in_last_message(call));
        // Without a title it would pay a model to write one.
        it.args(["run", "--format", "json", "--title", AGENT, "--agent", AGENT, "--dir", &call.cwd.to_string_lossy()]);
        // Only its log names the model, and tells of retries.
        it.args(["--print-logs", "--log-level", "INFO"]);
        it.option("model", program.model(call));
        let variant = match call.tier {
            Tier::Fast => Some("low"),
            Tier::Standard => None,
            Tier::Best => Some("high"),
        };
        it.option("variant", variant.filter(|_| program.model(call).is_none()));
        it.option("session", call.resume.map(|session| &session.id));
        it.env.push((CONFIG.into(), config(&program.spec, call)?));
        Ok(it)
    }

    fn event(&mut self, event: &Value, seen: &mut Seen) {
        if let Some(id) = event["sessionID"].as_str() {
            seen.session = Some(id.into());
        }
        let part = &event["part"];
        match text(&event["type"]) {
            // A tool is reported only when it has ended.
            "step_start" => {
                self.message.clear();
                (seen.phase, seen.result, seen.trouble) = (Phase::Unknown, None, None);
            }
            "text" => self.message = text(&part["text"]).into(),
            "tool_use" => {
                let (tool, state) = (text(&part["tool"]), &part["state"]);
                seen.uses(tool, &state["input"]);
                let subject = subject(&state["input"]);
                if ["The user has specified a rule", "The user rejected"]
                    .iter()
                    .any(|start| text(&state["error"]).starts_with(start))
                {
                    seen.deny(match tool {
                        "bash" => Denial::Command(subject.into()),
                        "write" | "edit" => Denial::Write(subject.into()),
                        _ => Denial::Other(format!("{tool} {subject}")),
                    });
                }
            }
            "step_finish" => {
                self.failures = 0;
                let used =
                    tokens(&part["tokens"], &["/input", "/cache/read", "/cache/write"], &["/output", "/reasoning"]);
                // It reports 0 for a model whose price it does not know.
                seen.usage += Usage { cost_usd: part["cost"].as_f64().filter(|cost| *cost > 0.0), ..used };
                // There is no final event, but for a step that stops with a result.
                seen.result = closing_object(&self.message).filter(|_| part["reason"] == "stop");
                if seen.result.is_some() {
                    seen.phase = Phase::Finished;
                }
            }
            "error" => seen.trouble = Some(trouble(&event["error"])),
            _ => {}
        }
    }

    fn stderr(&mut self, line: &str, seen: &mut Seen) {
        if seen.session.is_none() && line.contains("Session not found") {
            seen.trouble = Some(Trouble::SessionLost);
        }
        let field = |name: &str| line.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
        self.unknown_model |= field("error") == Some("\"ProviderModelNotFoundError:");
        if field("agent") == Some(AGENT)
            && let (Some(provider), Some(model)) = (field("providerID"), field("modelID"))
        {
            seen.model = Some(format!("{provider}/{model}"));
            self.failures += u32::from(field("level") == Some("ERROR"));
            if self.failures >= ATTEMPTS {
                seen.phase = Phase::Stuck;
            }
        }
    }

    /// An error that it does not retry is an event. The log has no status, but what it retries will pass.
    fn finish(self, _: &Call, _: Ended, seen: &mut Seen) {
        if self.unknown_model && seen.trouble.is_some() {
            seen.trouble = Some(Trouble::UnknownModel);
        } else if self.failures > 0 && seen.result.is_none() {
            seen.trouble.get_or_insert(Trouble::limited("rate limit or server error"));
        }
    }
}

fn trouble(error: &Value) -> Trouble {
    let data = &error["data"];
    match (text(&error["name"]), data["statusCode"].as_u64()) {
        ("ProviderAuthError", _) => Trouble::Login,
        (_, Some(status)) => {
            let wait = text(&data["responseHeaders"]["retry-after"]).parse().ok().map(Duration::from_secs);
            Trouble::of_status(status, text(&data["responseBody"])).lasting(wait)
        }
        ("APIError", None) if data["isRetryable"] == true => Trouble::unreachable(),
        _ => Trouble::unexplained(),
    }
}

/// The user may keep their provider in the variable that we need.
fn users_config(call: &Call) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(call.variable(CONFIG).as_deref().unwrap_or("{}"))
}

fn config(spec: &Spec, call: &Call) -> serde_json::Result<String> {
    const PLACEHOLDER: &str = "git-sdd permissions";
    let mut config = users_config(call)?;
    config.insert("agent".into(), json!({AGENT: {"mode": "primary", "permission": PLACEHOLDER}}));
    // Its snapshots serve an undo that nobody is there to ask for.
    config.insert("snapshot".into(), false.into());
    // It would take these in a file's name for references to expand.
    let permissions = permissions(spec, call).replace("{env:", "\\u007benv:").replace("{file:", "\\u007bfile:");
    Ok(serde_json::to_string(&config)?.replace(&json!(PLACEHOLDER).to_string(), &permissions))
}

const ALLOW: &str = "\"allow\"";
const DENY: &str = "\"deny\"";

/// A JSON object in the order given, since the last rule that matches wins. The values are JSON already.
fn object(rules: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let rules = rules.into_iter().map(|(key, value)| format!("{}:{}", json!(key.as_ref()), value.as_ref()));
    format!("{{{}}}", rules.collect::<Vec<_>>().join(","))
}

/// Nothing may be left at "ask", which would end the call.
fn permissions(spec: &Spec, call: &Call) -> String {
    if call.role.writes() && spec.unrestricted {
        return object([("*", ALLOW), ("question", DENY), ("plan_*", DENY)]);
    }
    let only = |allowed: Vec<String>| {
        object([("*".into(), DENY)].into_iter().chain(allowed.into_iter().map(|key| (key, ALLOW))))
    };
    let mut rules = vec![
        ("*".to_owned(), DENY.to_owned()),
        ("read".into(), object([("*", ALLOW), ("*.env", DENY), ("*.env.*", DENY), ("*.env.example", ALLOW)])),
        ("external_directory".into(), only(vec![format!("{}/*", call.scratch.display())])),
    ];
    let mut tools: Vec<String> = ["grep", "glob", "list"].map(String::from).into();
    if call.role.writes() {
        tools.extend(["todowrite", "skill", "lsp"].map(String::from));
        tools.extend(["webfetch", "websearch"].map(String::from).into_iter().filter(|_| spec.network));
        tools.extend(call.mcp_servers.iter().map(|server| format!("{server}_*")));
        let commands = rights::commands(spec, call).iter().map(|prefix| format!("{prefix} *")).collect();
        rules.extend([("bash".into(), only(commands)), ("edit".into(), object(edit_rules(call.files)))]);
    }
    rules.extend(tools.into_iter().map(|tool| (tool, ALLOW.into())));
    object(rules)
}

/// Its one wildcard also matches `/`. So patterns of a fixed depth go from the shallowest down, and each depth is
/// followed by a rule that denies all that is deeper.
pub(super) fn edit_rules(files: &[String]) -> Vec<(String, &'static str)> {
    let globs = rights::globs(files);
    let depth = |glob: &String| glob.matches('/').count();
    let (fixed, others): (Vec<_>, Vec<_>) = globs.iter().partition(|glob| glob.contains('*') && !glob.contains("**"));
    let mut rules = vec![("*".to_owned(), DENY)];
    for level in 0..fixed.iter().map(|glob| depth(glob) + 1).max().unwrap_or(0) {
        // The second star keeps the key apart from a denial's.
        rules.extend(fixed.iter().filter(|glob| depth(glob) == level).map(|glob| (glob.replace('*', "**"), ALLOW)));
        rules.push(("*/".repeat(level + 1) + "*", DENY));
    }
    for glob in others {
        // `**/` also stands for no folder at all.
        let mut forms = vec![String::new()];
        for name in glob.split_inclusive('/') {
            let without = if name == "**/" { forms.clone() } else { Vec::new() };
            forms = forms.into_iter().map(|form| form + name).chain(without).collect();
        }
        for form in forms {
            // JavaScript moves a key that is a number to the front. A final ` *` is optional when matching.
            let key =
                if form.bytes().all(|byte| byte.is_ascii_digit()) { form + " *" } else { form.replace('*', "***") };
            rules.push((key, ALLOW));
        }
    }
    rules.push(("../*".into(), DENY));
    rules
}
