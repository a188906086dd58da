use serde_json::{Value, json};

use super::{ONE_CRASHES, two_tasks};
use crate::support::{PLAN, task};

fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[test]
fn json_is_events_by_task_id_and_then_the_status() {
    let sandbox = two_tasks("notify = 'echo noise'", "case $SDD_ROLE:$SDD_TASK in implementer:9) exit 1 ;; esac");
    sandbox.write("docs/design.md", "The spec's prose.");
    sandbox.plan(&[task("7").text("The plan's prose."), task("9").after(&["7"])]);
    let stdout = sandbox.sdd(&["run", PLAN, "--json"]).expect(3).stdout;
    assert!(!stdout.contains("prose"), "{stdout}");
    let events = parse(&stdout);
    let find = |name: &str| events.iter().find(|event| event["event"] == name).unwrap();
    assert!(
        events.iter().all(|event| event.get("task").is_some() && event.get("key").is_none() && event["at"].is_u64())
    );
    assert_eq!(find("planned")["tasks"][1]["needs"], json!(["7"]));
    assert_eq!(find("landed")["task"], "7");
    assert_eq!(
        (&find("asked")["task"], &find("asked")["question"]["options"]),
        (&json!("9"), &json!(["retry", "skip"]))
    );
    let last = events.last().unwrap();
    assert_eq!((&last["event"], &last["exit"]), (&json!("status"), &json!(3)));
    sandbox.status().as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&last[field], value));
}

#[test]
fn json_ends_with_the_status_when_the_run_fails() {
    let sandbox = two_tasks("setup = 'exit 9'", "");
    let last = parse(&sandbox.sdd(&["run", PLAN, "--json"]).expect(1).stdout).pop().unwrap();
    assert_eq!(last["exit"], 1);
    assert!(last["error"].as_str().unwrap().contains("exit 9"), "{last}");
}

#[test]
fn notify_hears_of_each_question_once_and_of_each_end() {
    let agent = r#"case $SDD_ROLE:$SDD_TASK in
        implementer:1) reply '{"status": "BLOCKED", "blocker": "$(touch owned) `touch owned`"}' ;;
        arbiter:*) rule ask ;;
    esac"#;
    let sandbox = two_tasks("notify = 'cat >>../heard'", agent);
    sandbox.write("../heard", "");
    let heard = |count| {
        sandbox.wait_until(|| sandbox.read("../heard").matches('\n').count() >= count);
        let mut events = parse(&sandbox.read("../heard"));
        events.sort_by_key(|event| event["at"].as_u64());
        events
    };
    sandbox.sdd(&["run", PLAN]).expect(3);
    assert!(heard(2)[0]["question"]["text"].as_str().unwrap().contains("$(touch owned)"));
    sandbox.sdd(&["run", PLAN]).expect(3);
    assert_eq!(heard(3).iter().map(|event| &event["event"]).collect::<Vec<_>>(), ["asked", "status", "status"]);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_notify_command_that_fails_or_hangs_changes_nothing() {
    let sandbox = two_tasks("notify = 'echo no display >&2; exit 7'", ONE_CRASHES);
    let run = sandbox.spawn(&["run", PLAN]);
    sandbox.wait_until(|| run.stderr().contains("the notify command failed (exit status: 7) no display"));
    sandbox.mark("go");
    run.wait().expect(3);

    // It hangs for as long as the sandbox is there.
    let sandbox = two_tasks("notify = 'while [ -d \"$HOME\" ]; do sleep 0.1; done'", "");
    sandbox.sdd(&["run", PLAN]).expect(0);
}

#[test]
fn a_queue_and_a_goal_keep_stdout_to_json_and_end_once() {
    let sandbox = two_tasks("", "");
    sandbox.commit_file("docs/later.md", &task("3").to_string());
    let exits = |args: &[&str]| {
        let events = parse(&sandbox.sdd(args).expect(0).stdout);
        assert_eq!(events.last().unwrap()["event"], "status");
        events.iter().filter(|event| event["event"] == "status").map(|event| event["exit"].clone()).collect::<Value>()
    };
    assert_eq!(exits(&["run", PLAN, "docs/later.md", "--yes", "--json"]), json!([null, 0]));
    assert_eq!(exits(&["loop", "Write the goal", "--json"]), json!([0]));
}
