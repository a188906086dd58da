//! The Messages API, with Claude Code's tools.

use serde_json::{Value, json};

use super::{Api, INPUT_TOKENS, OUTPUT_TOKENS, Request, Step, list, text};

pub const API: Api = Api { read, answer, error };

fn read(body: &Value, request: &mut Request) {
    for message in list(&body["messages"]).iter().filter(|message| message["role"] == "user") {
        let results = list(&message["content"]).iter().filter(|block| block["type"] == "tool_result");
        request.results.extend(results.map(|block| text(&block["content"])));
        request.user_said(text(&message["content"]));
    }
}

fn answer(request: &Request, step: &Step, id: &str) -> Vec<Value> {
    let (name, input) = match step {
        Step::Write(path, content) => ("Write".into(), json!({"file_path": path, "content": content})),
        Step::Read(path) => ("Read".into(), json!({"file_path": path})),
        Step::Shell(command) => ("Bash".into(), json!({"command": command})),
        Step::Mcp(server, tool) => (format!("mcp__{server}__{tool}"), json!({})),
        Step::Reply(result) => ("StructuredOutput".into(), result.clone()),
        Step::Refuse(_) => unreachable!(),
    };
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": request.model, "content": [],
        "usage": {"input_tokens": INPUT_TOKENS - 200, "cache_read_input_tokens": 200, "output_tokens": 1},
    });
    let block = json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}});
    let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]
}

fn error(status: u16) -> Value {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        _ => "api_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": format!("scripted {status}")}})
}
