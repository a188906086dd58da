//! A public plan, written by other people for another tool, from its first task to the final review.

use std::path::PathBuf;
use std::{env, fs};

use git_sdd::protocol::Role;
use serde_json::json;

use crate::clis;
use crate::model::{Model, Request, Step, shell, write};
use crate::support::{BRANCH, PLAN};

const SOURCE: &str = "plans/superpowers/F-O-T__libraries__2026-01-30-fot-config-library.md";

/// Asks for its files, adds a line to each, and commits.
fn implement(request: &Request) -> Step {
    let Some(files) = request.results.first() else { return shell("printenv SDD_FILES") };
    let edits = files.lines().filter(|file| !file.contains('*') && !file.ends_with('/')).flat_map(|file| {
        // Claude Code overwrites only what it has read.
        [Step::Read(file.into()), write(file, &format!("Written from a brief of {} bytes\n", request.prompt().len()))]
    });
    let end =
        [shell("git add -A && git commit -m Implement"), Step::Reply(json!({"status": "DONE", "summary": "Done"}))];
    edits.chain(end).nth(request.results.len() - 1).unwrap()
}

#[test]
#[ignore = "needs SDD_AGENT_BIN and SDD_CORPUS"]
fn runs_to_the_end_through_claude_code() {
    let corpus = PathBuf::from(env::var_os("SDD_CORPUS").expect("SDD_CORPUS names the corpus"));
    let model = Model::start(|request| match request.role() {
        Role::Implementer => implement(request),
        Role::Preflight => Step::Reply(json!({})),
        _ => Step::Reply(json!({"spec": "pass", "quality": "pass"})),
    });
    let sandbox = clis::sandbox("claude", &model);
    sandbox.write(sandbox.user_config(), "[agents.claude]\nallow_commands = ['printenv']\n");
    sandbox.plan_text(&fs::read_to_string(corpus.join(SOURCE)).unwrap());
    let plan = sandbox.sdd(&["check", PLAN, "--json"]).expect(0).json();
    let tasks = plan["tasks"].as_array().unwrap();
    assert!(tasks.len() >= 5);

    let run = sandbox.sdd(&["run", PLAN]).expect(0);
    assert!(!run.stderr.contains("denied"), "{run}");
    assert_eq!(sandbox.status()["state"], "complete");
    let landed = sandbox.git(&["log", "--first-parent", "--format=%(trailers:key=Sdd-Task,valueonly)", BRANCH]);
    assert_eq!(landed.split_whitespace().count(), tasks.len());
    for file in tasks.iter().flat_map(|task| task["files"].as_array().unwrap()) {
        let content = sandbox.on_branch(file.as_str().unwrap());
        assert!(content.is_some_and(|content| content.starts_with("Written from a brief")), "{file}");
    }
    let reviews = model.log().iter().filter(|(request, _)| request.role() == Role::Reviewer).count();
    assert_eq!(reviews, tasks.len() + 1);
}
