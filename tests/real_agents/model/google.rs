//! The Gemini API, with Gemini CLI's tools.

use serde_json::{Value, json};

use super::{Api, INPUT_TOKENS, OUTPUT_TOKENS, Request, Step, list, text};

pub const API: Api = Api { read, answer, error };

fn read(body: &Value, request: &mut Request) {
    for content in list(&body["contents"]).iter().filter(|content| content["role"] == "user") {
        let results = list(&content["parts"]).iter().filter_map(|part| part.pointer("/functionResponse/response"));
        request.results.extend(results.map(Value::to_string));
        request.user_said(text(&content["parts"]));
    }
}

fn answer(request: &Request, step: &Step, _: &str) -> Vec<Value> {
    let call = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
    let part = match step {
        Step::Write(path, content) => call("write_file", json!({"file_path": path, "content": content})),
        Step::Read(path) => call("read_file", json!({"file_path": path})),
        Step::Shell(command) => call("run_shell_command", json!({"command": command})),
        Step::Mcp(server, tool) => call(&format!("mcp_{server}_{tool}"), json!({})),
        Step::Reply(result) => json!({"text": format!("Here is the result.\n\n```json\n{result:#}\n```")}),
        Step::Refuse(_) => unreachable!(),
    };
    vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "modelVersion": request.model,
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS, "cachedContentTokenCount": 200,
            "candidatesTokenCount": OUTPUT_TOKENS - 10, "thoughtsTokenCount": 10,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    })]
}

fn error(status: u16) -> Value {
    let name = match status {
        401 => "UNAUTHENTICATED",
        429 => "RESOURCE_EXHAUSTED",
        _ => "INTERNAL",
    };
    json!({"error": {"code": status, "status": name, "message": format!("scripted {status}")}})
}
