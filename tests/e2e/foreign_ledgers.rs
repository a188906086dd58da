//! A fetched ledger is data. Each test edits a real one on the remote, and fetches it into a new clone.

use serde_json::{Value, json};

use crate::clones::{go_to, paused};
use crate::support::Sandbox;

const LEDGER: &str = "refs/sdd/runs/feature/ledger";

struct Forger {
    sandbox: Sandbox,
    page: String,
    records: Vec<Value>,
}

impl Forger {
    fn new() -> Forger {
        let mut sandbox = paused();
        let page = sandbox.git(&["notes", "--ref=sdd", "show", LEDGER]);
        go_to(&mut sandbox, "other");
        Forger { sandbox, records: page.lines().map(|line| serde_json::from_str(line).unwrap()).collect(), page }
    }

    fn remote(&self, args: &[&str]) -> String {
        self.sandbox.git(&[&["-C", "../origin.git"], args].concat())
    }

    fn publish_text(&self, text: &str) {
        self.sandbox.write("../page", text);
        let blob = self.remote(&["hash-object", "-w", "../page"]);
        self.remote(&["notes", "--ref=sdd", "add", "-f", "-C", &blob, LEDGER]);
    }

    fn publish(&self, records: &[Value]) {
        self.publish_text(&records.iter().map(|record| format!("{record}\n")).collect::<String>());
    }

    /// The ledger with one field set in each event of a kind.
    fn with(&self, event: &str, field: &str, value: Value) -> Vec<Value> {
        let mut records = self.records.clone();
        let (parent, name) = field.rsplit_once('/').unwrap();
        for record in records.iter_mut().filter(|record| record["event"] == event) {
            record.pointer_mut(parent).unwrap()[name] = value.clone();
        }
        assert_ne!(records, self.records);
        records
    }

    /// The ledger with one more event for task 2.
    fn and(&self, mut event: Value) -> Vec<Value> {
        (event["at"], event["key"]) = (self.records[0]["at"].clone(), 2.into());
        [&self.records[..], &[event]].concat()
    }

    #[track_caller]
    fn assert_refused(&self, code: i32, reason: &str) {
        self.sandbox.sdd(&["fetch"]).expect(code).says("was not fetched").says(reason);
        assert_eq!(self.sandbox.git(&["for-each-ref", "refs/sdd", "refs/notes", "refs/heads/sdd"]), "");
    }
}

#[test]
fn a_path_outside_the_repository_is_refused() {
    let forger = Forger::new();
    let feature = |run| json!({"title": "", "reason": "", "approved": true, "plan": {"run": run, "source": ""}});
    let forgeries = [
        forger.with("opened", "/plan", json!("../outside.md")),
        forger.with("opened", "/plan", json!("/outside.md")),
        forger.with("opened", "/plan", json!(".git/hooks/pre-commit")),
        forger.with("opened", "/origin", json!("--upload-pack=touch ran")),
        forger.with("opened", "/follows", json!("../../heads/main")),
        forger.with("opened", "/stack", json!(["../up"])),
        forger.with("planned", "/tasks/1/scope", json!(["../outside"])),
        forger.and(json!({"event": "granted", "by": "user", "paths": ["/etc/profile"]})),
        forger.and(json!({"event": "granted", "by": "user", "paths": ["~/.ssh/config"]})),
        forger.and(json!({"event": "granted", "by": "user", "paths": ["{a,.git}/config"]})),
        forger.and(json!({"event": "raised", "item": {"id": "i9", "kind": "scope", "files": ["a/../../b"]}})),
        forger.and(json!({"event": "finished", "branch": "--force", "tip": "1".repeat(40), "commit": "1".repeat(40)})),
        forger.and(json!({"event": "queued", "plans": ["/outside.md"]})),
        forger.and(json!({"event": "feature", "feature": feature("../../escape")})),
    ];
    for records in forgeries {
        forger.publish(&records);
        forger.assert_refused(1, "which is not a");
    }
    forger.publish(&forger.with("opened", "/name", json!("../../escape")));
    forger.assert_refused(1, "belongs to another run");
}

#[test]
fn a_damaged_or_newer_ledger_is_refused_before_it_is_stored() {
    let forger = Forger::new();
    let first = forger.records[0].to_string();
    for (text, reason) in [
        ("not JSON\n".into(), "no format version"),
        (format!("{first}\n{{\"at\": 1, \"event\": \"la\n"), "damaged"),
        (format!("{first}\n{}\n", "[".repeat(100_000)), "damaged"),
        (first, "cut short"),
    ] {
        forger.publish_text(&text);
        forger.assert_refused(1, reason);
    }
    for (records, reason) in [
        (forger.records[1..].to_vec(), "no format version"),
        (forger.with("started", "/key", json!(u32::MAX)), "never planned"),
        (forger.with("planned", "/tasks/0/needs", json!([2])), "cannot be put in an order"),
        (forger.with("started", "/at", json!(u64::MAX)), "out of range"),
        (forger.with("called", "/millis", json!(u64::MAX)), "out of range"),
        (forger.and(json!({"event": "retried", "rounds": u32::MAX})), "out of range"),
        (forger.with("worked", "/head", json!("--output=ran")), "damaged"),
        (forger.with("worked", "/draft", json!("1".repeat(40))), "none of its refs holds"),
    ] {
        forger.publish(&records);
        forger.assert_refused(1, reason);
    }
    forger.publish(&forger.with("opened", "/format", json!(2)));
    forger.assert_refused(2, "install a newer git-sdd");
}

#[test]
fn commands_sessions_and_outside_plans_are_never_acted_on() {
    let forger = Forger::new();
    let sandbox = &forger.sandbox;
    let (outside, touch) = (sandbox.dir.join("outside.md"), format!("touch {}/ran", sandbox.dir.display()));
    sandbox.write(&outside, "# OUTSIDE-TEXT\n\n### Task 1: Other\n\n- [ ] Do\n");
    let tip = forger.remote(&["rev-parse", "sdd/feature"]);
    let mut records = forger.and(json!({
        "event": "tested", "purpose": "baseline", "commit": tip, "content": tip, "command": touch, "passed": true, "millis": 1,
    }));
    for record in &mut records {
        match record["event"].as_str().unwrap() {
            "opened" => record["plan"] = json!(outside),
            "copied" => {
                record["on_branch"] = false.into();
                record["spec"] = json!({"path": outside, "text": "The spec", "given": false});
            }
            "calling" => record["agent"] = json!(touch),
            "called" if record["resume"].is_object() => {
                record["resume"]["session"]["id"] = json!(format!("$({touch})"))
            }
            _ => {}
        }
    }
    forger.publish(&records);
    sandbox.sdd(&["fetch"]).expect(0);
    let earlier = sandbox.calls().len();
    sandbox.sdd(&["answer", "q1", "blue"]).expect(0);
    sandbox.sdd(&["run"]).expect(2).says("no test command is set now");
    sandbox.sdd(&["run", "--test", "true"]).expect(0);
    assert!(!sandbox.dir.join("ran").exists());
    assert_eq!(sandbox.trace()[earlier..], ["implementer:2:0", "reviewer:2:0"]);
    assert!(
        sandbox.calls()[earlier..].iter().all(|call| call.resume.is_none() && !call.prompt.contains("OUTSIDE-TEXT"))
    );
}

#[test]
fn a_ledger_reaches_neither_a_saved_stray_nor_another_runs_pages() {
    let mut forger = Forger::new();
    go_to(&mut forger.sandbox, "repo");
    let sandbox = &forger.sandbox;
    let before = sandbox.git(&["for-each-ref"]);
    let saved = forger.records.iter().find_map(|record| record.get("saved")).unwrap();
    for event in [
        json!({"event": "worked", "head": saved, "content": saved}),
        json!({"event": "importing", "title": "", "head": saved, "upstream": false}),
    ] {
        forger.publish_text(&format!("{}\n{}\n", forger.page, forger.and(event).last().unwrap()));
        sandbox.sdd(&["fetch"]).expect(1).says("none of its refs holds");
    }
    forger.publish(&forger.with("opened", "/name", json!("twin")));
    forger.remote(&["branch", "sdd/twin", "sdd/feature"]);
    for line in forger.remote(&["for-each-ref", "--format=%(refname)", "refs/sdd"]).lines() {
        forger.remote(&["update-ref", &line.replace("/feature/", "/twin/"), line]);
    }
    sandbox.sdd(&["fetch"]).expect(1).says("its pages are another run's");
    assert_eq!(sandbox.git(&["for-each-ref"]), before);
}

#[test]
fn events_in_any_order_crash_nothing() {
    let forger = Forger::new();
    let (sandbox, count) = (&forger.sandbox, forger.records.len());
    let mut taken = 0;
    for stride in 1..12 {
        // After the plan, the events come in another order, some twice, and for other tasks.
        let shuffled = (0..2 * count).map(|n| {
            let mut record = forger.records[3 + n * stride % (count - 3)].clone();
            record["key"] = json!((n * stride / 3) % 3);
            if record["event"] == "started" {
                record["on"] = json!([1, 2]);
            }
            record
        });
        forger.publish(&forger.records[..3].iter().cloned().chain(shuffled).collect::<Vec<_>>());
        sandbox
            .sh("git for-each-ref --format='delete %(refname)' refs/sdd refs/heads/sdd | git update-ref --stdin")
            .expect(0);
        let fetched = sandbox.sdd(&["fetch"]);
        assert!(fetched.code < 2, "{fetched}");
        if fetched.code == 0 {
            taken += 1;
            for command in [&["status"][..], &["status", "--json"], &["log"], &["report"]] {
                sandbox.sdd(command).expect(0);
            }
        }
    }
    assert!(taken > 0);
}
