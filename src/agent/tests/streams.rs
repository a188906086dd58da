use jiff::{Timestamp, ToSpan, ZonedDateTime};

use super::*;

const DONE: &str = r#"{"status": "DONE"}"#;
const TALK: &str = "Handled HTTP 429 rate limit and 401 Unauthorized errors.";

/// A call that talks of errors, runs a command and succeeds, having used 100 tokens in and 10 out.
fn success(name: &str) -> Vec<Value> {
    let used = json!({"inputTokens": 60, "cacheReadInputTokens": 40, "outputTokens": 10, "costUSD": 0.25});
    let events = match name {
        "claude" => json!([
            {"type": "system", "subtype": "init", "session_id": ID, "model": "m"},
            {"type": "system", "subtype": "api_retry", "attempt": 1, "error": "rate_limit", "error_status": 429},
            {"type": "assistant", "message": {"id": "1", "model": "m", "usage": {"input_tokens": 3}, "content": [
                {"type": "text", "text": TALK},
                {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}},
            ]}},
            {"type": "result", "is_error": false, "structured_output": {"status": "DONE"}, "total_cost_usd": 9.0,
             "model_usage_since_last_result": {"m": used}},
        ]),
        "codex" => json!([
            {"type": "thread.started", "thread_id": ID},
            {"type": "error", "message": "Reconnecting... 1/5"},
            {"type": "item.completed", "item": {"type": "agent_message", "text": TALK}},
            {"type": "item.started", "item": {"id": "1", "type": "command_execution", "command": "bash -lc make"}},
            {"type": "item.completed", "item": {"type": "agent_message", "text": DONE}},
            {"type": "turn.completed", "usage": {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 10}},
        ]),
        "gemini" => json!([
            {"type": "init", "session_id": ID},
            {"type": "message", "role": "assistant", "content": TALK},
            {"type": "tool_use", "tool_name": "run_shell_command", "tool_id": "1", "parameters": {"command": "make"}},
            {"type": "message", "role": "assistant", "content": &DONE[..5]},
            {"type": "message", "role": "assistant", "content": &DONE[5..]},
            {"type": "result", "status": "success", "stats": {"input_tokens": 100, "output_tokens": 7, "total_tokens": 110}},
        ]),
        _ => json!([
            {"type": "text", "sessionID": ID, "part": {"text": TALK}},
            {"type": "tool_use", "part": {"tool": "bash", "state": {"input": {"command": "make"}}}},
            {"type": "step_finish", "part": {"reason": "tool-calls", "tokens": {"input": 60, "output": 7}, "cost": 0}},
            {"type": "step_start"},
            {"type": "text", "part": {"text": DONE}},
            {"type": "step_finish", "part": {"reason": "stop", "tokens": {"cache": {"read": 40}, "reasoning": 3}, "cost": 0}},
        ]),
    };
    serde_json::from_value(events).unwrap()
}

#[test]
fn a_success_gives_the_result_the_session_and_the_usage() {
    for name in BUILT_IN {
        let fixture = Fixture::new();
        let reply = fixture.stream(name, &success(name), "echo not an event");
        assert_eq!(kind(&reply), "responded", "{name}");
        assert_eq!(reply.session.unwrap().id, ID);
        let cost_usd = (name == "claude").then_some(0.25);
        assert_eq!(reply.usage, Usage { input_tokens: 100, output_tokens: 10, cost_usd }, "{name}");
        assert!(fixture.activity.lock().unwrap().iter().any(|doing| doing.ends_with(" make")), "{name}");
    }
}

#[test]
fn without_the_final_event_there_is_no_result() {
    for name in BUILT_IN {
        let mut events = success(name);
        events.pop();
        assert_eq!(kind(&Fixture::new().stream(name, &events, "")), "the agent ended without a result", "{name}");
    }
}

#[test]
fn a_result_counts_though_the_cli_never_exits() {
    std::thread::scope(|scope| {
        for name in BUILT_IN {
            scope.spawn(move || {
                assert_eq!(kind(&Fixture::new().stream(name, &success(name), "sleep 600")), "responded")
            });
        }
    });
}

#[test]
fn a_session_id_that_could_be_anything_else_is_never_passed_on() {
    for name in BUILT_IN {
        for id in ["--dangerously-skip-permissions", "../../../../../../../../etc/x.jsonl", "latest"] {
            let fixture = Fixture { resume: Some(Session { id: id.into(), ..Session::default() }), ..Fixture::new() };
            assert_eq!(kind(&fixture.call(name, "exit 1")), "lost");
        }
    }
}

#[test]
fn a_resumed_codex_counts_only_its_own_tokens() {
    let total = Usage { input_tokens: 70, output_tokens: 4, cost_usd: None };
    let fixture = Fixture { resume: Some(Session { id: ID.into(), total }), ..Fixture::new() };
    let reply = fixture.stream("codex", &success("codex"), "");
    assert_eq!((reply.usage.tokens(), reply.session.unwrap().total.tokens()), (36, 110));
}

#[test]
fn errors_are_told_apart() {
    let claude = |error: &str, status: u16| json!([{"type": "assistant", "error": error, "api_error_status": status}, {"type": "result", "is_error": true}]);
    let codex = |message: &str| json!([{"type": "turn.failed", "error": {"message": message}}]);
    let gemini = |message: &str| json!([{"type": "result", "status": "error", "error": {"message": message}}]);
    let opencode = |status: u16, body: &str| json!([{"type": "error", "error": {"name": "APIError", "data": {"statusCode": status, "responseBody": body}}}]);
    let cases = [
        ("claude", claude("server_error", 529), "exit 1", "limited"),
        ("claude", claude("billing_error", 400), "exit 1", "fatal"),
        ("claude", claude("invalid_request", 413), "exit 1", "the provider refused a request (HTTP 413)"),
        (
            "claude",
            json!([{"type": "system", "subtype": "api_retry", "attempt": 3, "error_status": 401}]),
            "sleep 600",
            "fatal",
        ),
        ("claude", json!([]), "echo \"error: unknown option '--tools'\" >&2; exit 1", "fatal"),
        ("codex", codex("unexpected status 502 Bad Gateway"), "exit 1", "limited"),
        ("codex", codex("Quota exceeded. Check your plan."), "exit 1", "fatal"),
        ("codex", codex("a secret"), "exit 1", "the agent stopped with an error"),
        ("gemini", gemini("[API Error: API key not valid.]"), "exit 144", "fatal"),
        ("gemini", gemini("[API Error]"), "exit 247", "limited"),
        ("gemini", json!([]), "echo 'Attempt 3 failed with status 429.' >&2; sleep 600", "limited"),
        ("gemini", json!([]), "echo '[USER] Policy file error in policy.toml:' >&2; sleep 600", "fatal"),
        ("opencode", opencode(429, "slow down"), "exit 1", "limited"),
        ("opencode", opencode(429, "insufficient_quota"), "exit 1", "fatal"),
    ];
    for (name, events, then, expected) in cases {
        assert_eq!(kind(&Fixture::new().stream(name, cli::list(&events), then)), expected, "{name}: {events}; {then}");
    }
}

#[test]
fn a_usage_limit_lasts_until_its_reset() {
    let reset = Timestamp::now().checked_add(49.hours()).unwrap();
    let claude = [
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": reset.as_second()}}),
        json!({"type": "assistant", "error": "rate_limit"}),
        json!({"type": "result", "is_error": true}),
    ];
    let local = ZonedDateTime::now().time_zone().to_datetime(reset).strftime("%b %-dth, %Y %-I:%M %p");
    let message = format!("You’ve hit your usage limit. Try again at {local}.");
    let codex = [json!({"type": "turn.failed", "error": {"message": message}})];
    for (name, events) in [("claude", &claude[..]), ("codex", &codex)] {
        let Outcome::Limited { retry_after, .. } = Fixture::new().stream(name, events, "exit 1").outcome else {
            panic!("{name} is not limited")
        };
        assert!((48..=50).contains(&(retry_after.unwrap().as_secs() / 3600)), "{name}: {retry_after:?}");
    }
}

#[test]
fn a_denial_names_the_setting_that_allows_it() {
    let denied = json!({"tool_name": "Bash", "tool_input": {"command": "docker ps\n"}});
    let reply =
        Fixture::new().stream("claude", &[json!({"type": "result", "permission_denials": [denied, denied]})], "");
    assert_eq!(
        reply.denials,
        ["claude was denied `docker ps`; to allow it, add it to `allow_commands` under [agents.claude]"]
    );

    let ran = |code: i32, output: &str| {
        let item = json!({"command": "bash -lc 'npm test'", "exit_code": code, "aggregated_output": output});
        Fixture::new().stream("codex", &[json!({"type": "item.completed", "item": item})], "").denials.concat()
    };
    assert!(ran(1, "listen EPERM: operation not permitted").contains("`npm test`; to allow it, set `network = true`"));
    assert!(ran(1, "mkdir: Read-only file system").contains("`unrestricted = true`"));
    assert_eq!(ran(0, "listen EPERM: operation not permitted") + &ran(1, "1 test failed"), "");
}

#[test]
fn a_hang_after_a_retry_is_idleness_unless_a_limit_explains_it() {
    let idle = "the agent was idle for 1s (`idle_timeout`)";
    for (status, delay, expected) in [(500, 500, idle), (429, 500, "limited"), (529, 60_000, "limited")] {
        let retry = json!({"type": "system", "subtype": "api_retry", "attempt": 1, "error_status": status, "retry_delay_ms": delay});
        let fixture = Fixture { idle_timeout: Duration::from_secs(1), ..Fixture::new() };
        assert_eq!(kind(&fixture.stream("claude", &[retry], "sleep 600")), expected, "{status}");
    }
}

#[test]
fn a_gemini_that_is_stopped_counts_the_tokens_that_it_recorded() {
    let fixture = Fixture::new();
    let message = |id: &str, year: u16| {
        let tokens = json!({"input": 100, "output": 7, "cached": 40, "thoughts": 3, "total": 110});
        format!("{}\n", json!({"id": id, "timestamp": format!("{year}-01-01T00:00:00.000Z"), "tokens": tokens}))
    };
    let chats = fixture.path(".gemini/tmp/project/chats");
    fs::create_dir_all(&chats).unwrap();
    let record = [message("earlier call", 2000), message("a", 3000), message("a", 3000), message("b", 3000)];
    fs::write(chats.join("session-2000-01-01T00-00-0a1b2c3d.jsonl"), record.concat()).unwrap();
    fs::write(chats.join("session-2000-01-01T00-00-ffffffff.jsonl"), message("other session", 3000)).unwrap();
    let limit = "echo 'Attempt 3 failed with status 429.' >&2; sleep 600";
    let reply = fixture.stream("gemini", &[json!({"type": "init", "session_id": ID})], limit);
    assert_eq!((kind(&reply), reply.usage.input_tokens, reply.usage.output_tokens), ("limited", 200, 20));
}
