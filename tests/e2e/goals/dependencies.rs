//! `run --infer-deps` and `check --write-deps`.

use serde_json::{Value, json};

use super::{branches, kill_at};
use crate::support::{PLAN, Sandbox};

/// Three tasks, of which only the last may have a dependency line.
fn sandbox(last: &str, proposal: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let task =
        |id, line| format!("### Task {id}: Part {id}\n\n**Files:**\n- Create: `{id}.txt`\n\n{line}- [ ] Build\n\n");
    sandbox.plan_text(&[task(1, ""), task(2, ""), task(3, last)].concat());
    sandbox.agent(&proposes(proposal));
    sandbox
}

fn proposes(proposal: Value) -> String {
    let all = proposal.as_object().unwrap().iter().map(|(task, on)| json!({"task": task, "depends_on": on}));
    format!("[ $SDD_ROLE != preflight ] || reply '{}'", json!({"dependencies": all.collect::<Vec<_>>()}))
}

fn needs(listing: &Value) -> Value {
    listing["tasks"].as_array().unwrap().iter().map(|task| task["needs"].clone()).collect()
}

#[test]
fn inferred_dependencies_free_tasks_keep_declared_edges_and_outlast_a_kill() {
    let proposal = json!({"1": [], "2": [], "3": ["2"]});
    let sandbox = sandbox("**Depends on:** Task 1\n\n", proposal.clone());
    let meet = "[ $SDD_ROLE != implementer ] || { mark $SDD_TASK; await 1; await 2; mark both; await never; }";
    sandbox.agent(&format!("{}\n{meet}", proposes(proposal)));
    kill_at(&sandbox, &["run", PLAN, "--infer-deps"], "both");
    sandbox.agent("");
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(needs(&sandbox.status()), json!([[], [], ["1", "2"]]));
    assert_eq!(sandbox.calls_of("preflight").len(), 1);
    assert!(sandbox.prompt(0).contains("`dependencies`"));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn an_unsound_or_unasked_graph_leaves_the_plan_sequential() {
    for (proposal, flags, said) in [
        (json!({"1": ["2"], "2": ["1"]}), &["--infer-deps"][..], "dependency cycle"),
        (json!({"1": [], "2": ["9"]}), &["--infer-deps"], "does not exist"),
        (json!({"1": [], "2": [], "3": []}), &[], "check --write-deps"),
    ] {
        let sandbox = sandbox("", proposal);
        let written = needs(&sandbox.sdd(&["check", PLAN, "--json"]).json());
        sandbox.sdd(&[&["run", PLAN, "--review", "none"], flags].concat()).expect(0).says(said);
        assert_eq!(needs(&sandbox.status()), written);
    }
}

#[test]
fn write_deps_adds_lines_and_nothing_else() {
    let sandbox = sandbox("**Depends on:** Task 1\n\n", json!({"1": [], "2": [], "3": ["2"]}));
    sandbox.commit_file("docs/design.md", "The spec's words");
    let checked = sandbox.sdd(&["check", PLAN, "--write-deps", "--json"]).expect(0).json();
    assert_eq!(needs(&checked), json!([[], [], ["1", "2"]]));
    assert!(sandbox.git(&["diff", "--numstat"]).ends_with("\t0\tdocs/feature.md"));
    assert!(sandbox.prompt(0).contains("The spec's words") && sandbox.prompt(0).contains("`dependencies`"));
    assert!(branches(&sandbox).is_empty() && sandbox.status()["plan"].is_null());

    let written = sandbox.read(PLAN);
    sandbox.sdd(&["check", PLAN, "--write-deps"]).expect(0).says("no dependency to add");
    assert_eq!(sandbox.read(PLAN), written);
}

#[test]
fn write_deps_writes_no_unsound_graph_and_over_no_edit() {
    let sandbox = sandbox("", json!({"1": ["3"]}));
    sandbox.sdd(&["check", PLAN, "--write-deps"]).expect(1).says("dependency cycle");
    assert!(sandbox.prompt(1).contains("dependency cycle"), "it is told, and tries once more");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    let edited = sandbox.read(PLAN) + "An edit\n";
    sandbox.agent(&format!("echo 'An edit' >>\"$sandbox/repo/{PLAN}\"\n{}", proposes(json!({"2": []}))));
    sandbox.sdd(&["check", PLAN, "--write-deps"]).expect(1).says("edited meanwhile");
    assert_eq!(sandbox.read(PLAN), edited);
}
