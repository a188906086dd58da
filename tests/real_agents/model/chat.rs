//! OpenAI's Chat Completions API, with opencode's tools.

use serde_json::{Value, json};

use super::{Api, INPUT_TOKENS, OUTPUT_TOKENS, Request, Step, list, openai_error, text};

pub const API: Api = Api { read, answer, error: openai_error };

fn read(body: &Value, request: &mut Request) {
    for message in list(&body["messages"]) {
        match message["role"].as_str() {
            Some("user") => request.user_said(text(&message["content"])),
            Some("tool") => request.results.push(text(&message["content"])),
            _ => {}
        }
    }
}

fn answer(_: &Request, step: &Step, id: &str) -> Vec<Value> {
    let call = |name: &str, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call = json!({"index": 0, "id": format!("call_{id}"), "type": "function", "function": function});
        (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
    };
    let (delta, reason) = match step {
        Step::Write(path, content) => call("write", json!({"filePath": path, "content": content})),
        Step::Read(path) => call("read", json!({"filePath": path})),
        Step::Shell(command) => call("bash", json!({"command": command, "description": "Run"})),
        Step::Mcp(server, tool) => call(&format!("{server}_{tool}"), json!({})),
        Step::Reply(result) => (json!({"role": "assistant", "content": format!("Finished.\n{result}")}), "stop"),
        Step::Refuse(_) => unreachable!(),
    };
    let usage = json!({
        "prompt_tokens": INPUT_TOKENS, "prompt_tokens_details": {"cached_tokens": 200},
        "completion_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    vec![
        json!({"id": id, "choices": [{"index": 0, "delta": delta}]}),
        json!({"id": id, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}),
    ]
}
