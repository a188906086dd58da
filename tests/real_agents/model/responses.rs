//! OpenAI's Responses API, with Codex's tools.

use serde_json::{Value, json};

use super::{Api, INPUT_TOKENS, OUTPUT_TOKENS, Request, Step, list, openai_error, text};

pub const API: Api = Api { read, answer, error: openai_error };

fn read(body: &Value, request: &mut Request) {
    for item in list(&body["input"]) {
        if item["role"] == "user" {
            request.user_said(text(&item["content"]));
        } else if let Some(output) = item.get("output") {
            request.results.push(text(output));
        }
    }
}

fn answer(_: &Request, step: &Step, id: &str) -> Vec<Value> {
    let call_id = format!("call_{id}");
    let shell = |command: &str| {
        let arguments = json!({"cmd": command, "login": false, "yield_time_ms": 30_000}).to_string();
        json!({"type": "function_call", "call_id": call_id, "name": "exec_command", "arguments": arguments})
    };
    let item = match step {
        Step::Write(path, content) => {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
            json!({"type": "custom_tool_call", "call_id": call_id, "name": "apply_patch", "input": patch})
        }
        Step::Read(path) => shell(&format!("cat '{path}'")),
        Step::Shell(command) => shell(command),
        Step::Mcp(server, tool) => json!({
            "type": "function_call", "call_id": call_id, "namespace": format!("mcp__{server}"), "name": tool,
            "arguments": "{}",
        }),
        Step::Reply(result) => {
            let content = json!([{"type": "output_text", "text": result.to_string()}]);
            json!({"type": "message", "role": "assistant", "id": format!("msg_{id}"), "content": content})
        }
        Step::Refuse(_) => unreachable!(),
    };
    let usage = json!({
        "input_tokens": INPUT_TOKENS, "input_tokens_details": {"cached_tokens": 200},
        "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}
