//! Codex's own record of a session, for what its events leave out: the model, the tokens of a turn that did not
//! complete, and a command that the sandbox stopped as soon as it started.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::{counted, note_sandbox};
use crate::agent::Call;
use crate::agent::cli::{Seen, list, text};
use crate::agent::lines::each_json_line;
use crate::protocol::Usage;

/// Adds to `seen`, and returns the session's tokens.
pub fn read(call: &Call, seen: &mut Seen) -> Option<Usage> {
    let mut total = None;
    let mut command = None;
    each_json_line(&file(call, seen.session.as_deref()?)?, |line| {
        let payload = &line["payload"];
        total = payload.pointer("/info/total_token_usage").map(counted).or(total);
        if !text(&line["timestamp"]).parse::<Timestamp>().is_ok_and(|written| written >= seen.started) {
            return;
        }
        match text(&payload["type"]) {
            _ if line["type"] == "turn_context" => seen.model = payload["model"].as_str().map(String::from),
            "function_call" | "custom_tool_call" => {
                let arguments: Value = serde_json::from_str(text(&payload["arguments"])).unwrap_or_default();
                command = arguments["cmd"].as_str().or(payload["input"].as_str()).map(String::from);
            }
            "function_call_output" | "custom_tool_call_output" => {
                let parts = list(&payload["output"]).iter().map(|part| text(&part["text"]));
                let output: String = parts.chain([text(&payload["output"])]).collect();
                if let Some(command) = command.take().filter(|_| !output.contains("exited with code 0")) {
                    note_sandbox(&command, &output, seen);
                }
            }
            _ => {}
        }
    });
    total
}

/// `$CODEX_HOME/sessions/YEAR/MONTH/DAY/rollout-TIME-ID.jsonl`
fn file(call: &Call, id: &str) -> Option<PathBuf> {
    let home = call.variable("CODEX_HOME").or_else(|| Some(call.variable("HOME")? + "/.codex"))?;
    newest(&Path::new(&home).join("sessions"), 3, &format!("-{id}.jsonl"))
}

fn newest(folder: &Path, depth: u8, ending: &str) -> Option<PathBuf> {
    let mut entries: Vec<PathBuf> = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries.into_iter().rev().find_map(|path| match depth {
        0 => path.to_string_lossy().ends_with(ending).then_some(path),
        _ => newest(&path, depth - 1, ending),
    })
}
