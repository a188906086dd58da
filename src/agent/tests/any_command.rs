use super::*;

fn giving(result: &Value, then: &str) -> String {
    format!("echo '{result}' > \"$SDD_RESULT\"; {then}")
}

#[test]
fn gets_the_prompt_and_the_variables_and_gives_a_result() {
    let fixture = Fixture { files: vec!["a b".into(), "c".into()], ..Fixture::new() };
    let result = json!({"status": "DONE", "session": "s1", "usage": {"input_tokens": 7, "cost_usd": 0.5}});
    let script = giving(&result, "cat > prompt; echo \"$SDD_ROLE $SDD_TIER ${SDD_RESUME-new} $SDD_FILES\"");
    let reply = fixture.call("mine", &script);
    assert_eq!(kind(&reply), "responded");
    assert_eq!(reply.usage, Usage { input_tokens: 7, output_tokens: 0, cost_usd: Some(0.5) });
    assert!(fixture.read("prompt").starts_with("Mail a@b.\n\nAs your last step"));
    assert_eq!(fixture.read("transcript"), "implementer standard new a b\nc\n");
    assert_eq!(*fixture.activity.lock().unwrap(), ["c"]);

    let fixture = Fixture { resume: reply.session, ..fixture };
    assert_eq!(kind(&fixture.call("mine", "echo $SDD_RESUME")), "the agent ended without a result");
    assert_eq!(fixture.read("transcript"), "s1\n");
}

#[test]
fn a_crash_or_a_bad_result_is_a_failure() {
    let outcome = |script: &str| kind(&Fixture::new().call("mine", script)).to_owned();
    assert_eq!(outcome(&giving(&json!({"status": "DONE"}), "exit 3")), "the agent exited with code 3");
    assert_eq!(outcome("kill -9 $$"), "the agent was killed by signal 9");
    assert_eq!(outcome(&giving(&json!({}), "")), "the result does not fit the format: missing field `status`");
    assert!(outcome("echo { > \"$SDD_RESULT\"").starts_with("the result is not JSON"));
    assert_eq!(outcome("mkfifo \"$SDD_RESULT\""), "the result is not a regular file");
}

#[test]
fn can_report_what_its_provider_said() {
    let outcome = |error| Fixture::new().call("mine", &giving(&json!({"error": error}), "exit 1")).outcome;
    assert_eq!(
        outcome(json!({"kind": "rate-limit", "retry_after": 1.5})),
        Outcome::Limited { retry_after: Some(Duration::from_millis(1500)), reason: "rate limit".into() }
    );
    assert_eq!(outcome(json!({"kind": "fatal", "message": "log\u{202e} in"})), Outcome::Fatal("log in".into()));
}
