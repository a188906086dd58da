//! What a provider does to a run: rate limits, refusals, cost and budgets.

use serde_json::json;

use crate::support::{PLAN, Sandbox, task};

const COSTLY: &str = r#"work
    reply '{"status": "DONE", "usage": {"input_tokens": 100, "output_tokens": 10, "cost_usd": 1.5}}'"#;

fn sandbox(config: &str, agent: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("preflight = false\nreview = 'none'\nfinal_review = false\n{config}"));
    sandbox.plan(&[task("1"), task("2").after(&["1"])]);
    sandbox.agent(agent);
    sandbox
}

#[test]
fn a_rate_limit_uses_up_neither_a_retry_nor_a_fix_round() {
    let agent =
        r#"[ "$SDD_TASK" = 1 ] && [ "$(nth)" -le 3 ] && reply '{"error": {"kind": "rate-limit", "retry_after": 1}}'"#;
    let sandbox = sandbox("", agent);
    sandbox.sdd(&["run", PLAN]).expect(0).says("rate limit");
    assert_eq!(sandbox.trace(), [&["implementer:1:0"; 4][..], &["implementer:2:0"]].concat());
}

#[test]
fn a_rate_limit_holds_back_every_task_on_that_agent() {
    let agent = r#"case $SDD_TASK in
        1) reply '{"error": {"kind": "rate-limit", "retry_after": 3600}}' ;;
        2) await limited ;;
    esac"#;
    let sandbox = sandbox("", agent);
    sandbox.plan(&[task("1"), task("2"), task("3").after(&["2"])]);
    let run = sandbox.spawn(&["run", PLAN]);
    sandbox.wait_until(|| run.stderr().contains("rate limit"));
    sandbox.mark("limited");
    sandbox.wait_until(|| sandbox.status()["tasks"][1]["state"] == "landed");
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn a_bad_login_stops_the_run_at_once_and_it_resumes() {
    let agent = r#"case $SDD_TASK in
        1) await working; reply '{"error": {"kind": "fatal", "message": "run `mine login`"}}' ;;
        2) mark working; sleep 600 ;;
    esac"#;
    let sandbox = sandbox("", agent);
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.sdd(&["run", PLAN]).expect(1).says("run `mine login`");
    assert_eq!((sandbox.calls().len(), &sandbox.status()["questions"]), (2, &json!([])));
    sandbox.agent("");
    sandbox.sdd(&["run"]).expect(0);
}

#[test]
fn a_lost_session_costs_nothing() {
    let agent = r#"[ -n "$SDD_RESUME" ] && reply '{"error": {"kind": "session-lost"}}'
    [ "$SDD_ROLE" = reviewer ] && reply '{"spec": "fail", "quality": "pass", "findings": [{"severity": "important", "text": "Wrong"}]}'"#;
    let sandbox = sandbox("", agent);
    sandbox.plan(&[task("1").text("Paint it green.")]);
    sandbox.sdd(&["run", PLAN, "--review", "task"]).expect(0);
    let calls = sandbox.calls_of("implementer");
    let rounds: Vec<_> = calls.iter().map(|call| (call.round, call.resume.is_some())).collect();
    assert_eq!(rounds, [(0, false), (1, true), (1, false)]);
    assert!(calls[2].prompt.contains("Paint it green.") && calls[2].prompt.contains("Wrong"));
}

#[test]
fn an_unknown_cost_is_not_zero() {
    let sandbox = sandbox("", r#"work; reply '{"status": "DONE", "usage": {"input_tokens": 100}}'"#);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.status()["usage"], json!({"input_tokens": 200, "output_tokens": 0, "cost_usd": null}));
    assert!(!sandbox.sdd(&["status"]).says("unknown").stdout.contains("$0"));
}

#[test]
fn a_failed_call_is_counted_too() {
    let agent = format!(
        r#"[ "$SDD_TASK:$(nth)" = 1:1 ] && reply '{{"usage": {{"input_tokens": 5, "cost_usd": 1}}}}'; {COSTLY}"#
    );
    let sandbox = sandbox("", &agent);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.status()["usage"], json!({"input_tokens": 205, "output_tokens": 20, "cost_usd": 4.0}));
}

#[test]
fn a_budget_pauses_the_run_and_an_answer_raises_it() {
    let sandbox = sandbox("budget_usd = 1.0", COSTLY);
    sandbox.sdd(&["run", PLAN]).expect(3).says("budget");
    sandbox.sdd(&["run"]).expect(3);
    let question = &sandbox.status()["questions"][0];
    assert_eq!((sandbox.calls().len(), &question["kind"]), (1, &json!("budget")));

    sandbox.sdd(&["answer", question["id"].as_str().unwrap(), "10"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.status()["usage"], json!({"input_tokens": 200, "output_tokens": 20, "cost_usd": 3.0}));
}

#[test]
fn a_budget_of_tokens_can_be_raised_in_the_configuration() {
    let sandbox = sandbox("budget_tokens = 50", COSTLY);
    sandbox.sdd(&["run", PLAN]).expect(3).says("budget");
    sandbox.write(".sdd.toml", sandbox.read(".sdd.toml").replace("50", "5000"));
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn a_budget_that_cannot_be_enforced_is_refused_at_the_start() {
    for config in ["agent = 'codex'", "[roles.arbiter]\nagent = 'codex'"] {
        let sandbox = sandbox(&format!("budget_usd = 5.0\n{config}"), "");
        sandbox.script("../bin/codex", "touch \"$HOME/called\"");
        sandbox.sdd(&["run", PLAN]).expect(2).says("budget_usd").says("codex");
        assert!(sandbox.calls().is_empty() && !sandbox.home.join("called").exists());
    }
}

#[test]
fn a_budget_does_not_go_on_unnoticed_when_a_program_reports_no_cost() {
    let sandbox = sandbox("budget_usd = 5.0", "");
    sandbox.sdd(&["run", PLAN]).expect(1).says("budget_usd cannot be enforced, since scripted reports no cost");
    sandbox.write(".sdd.toml", sandbox.read(".sdd.toml").replace("budget_usd = 5.0", ""));
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.trace(), ["implementer:1:0", "implementer:2:0"]);
}

#[test]
fn a_denial_is_shown_with_the_setting_that_allows_it() {
    let sandbox = sandbox("agent = 'claude'", "");
    let denial = json!({"tool_name": "Bash", "tool_input": {"command": "docker ps"}});
    let result = json!({"type": "result", "structured_output": {"status": "DONE"}, "permission_denials": [denial]});
    sandbox.script("../bin/claude", &format!("echo work > \"$SDD_FILES\"; echo '{result}'"));
    let line = "claude was denied `docker ps`; to allow it, add it to `allow_commands` under [agents.claude]";
    sandbox.sdd(&["run", PLAN]).expect(0).says(line);
    sandbox.sdd(&["log", "1"]).says(line);
}
