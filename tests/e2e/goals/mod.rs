//! Work that does not start from one finished plan: goals, the planner, queues and fast-follows.

mod dependencies;
mod fast_follow;
mod goal_loop;
mod planner;
mod queue;

use serde_json::{Value, json};

use crate::support::{Output, Sandbox, Terminal};

/// The latest run's one open question, which must be of this kind.
#[track_caller]
fn question(sandbox: &Sandbox, kind: &str) -> Value {
    let status = sandbox.status();
    assert_eq!(status["questions"].as_array().unwrap().len(), 1, "{status:#}");
    assert_eq!(status["questions"][0]["kind"], kind, "{status:#}");
    status["questions"][0].clone()
}

#[track_caller]
fn answer(sandbox: &Sandbox, kind: &str, words: &str) {
    sandbox.sdd(&["answer", question(sandbox, kind)["id"].as_str().unwrap(), words]).expect(0);
}

/// A pause outlasts a kill and the loss of all but git: each command then shows the same question, and calls no agent.
#[track_caller]
fn stays_paused(sandbox: &Sandbox, state: &str, kind: &str, commands: &[&[&str]]) {
    let (asked, calls) = (question(sandbox, kind), sandbox.trace());
    let runner = sandbox.spawn(commands[0]);
    sandbox.wait_until(|| !runner.stderr().is_empty() || !runner.stdout().is_empty());
    runner.kill();
    // That runner may have exited first. On a terminal one waits for the answer, unless the user has declined.
    if state != "idle" {
        let mut terminal = Terminal::start(sandbox.command("git-sdd").args(commands[0]), 100, 60);
        terminal.shows(&["Question", asked["id"].as_str().unwrap()]);
        terminal.kill();
    }
    sandbox.sh(r#"rm -rf "$XDG_STATE_HOME/git-sdd" .git/sdd/scratch"#).expect(0);
    for command in commands {
        sandbox.sdd(command).expect(3).says(asked["text"].as_str().unwrap().lines().next().unwrap());
        assert_eq!(sandbox.status()["state"], state);
        assert_eq!(question(sandbox, kind), asked);
    }
    assert_eq!(sandbox.trace(), calls);
}

/// Kills the command once an agent has called `mark NAME`.
#[track_caller]
fn kill_at(sandbox: &Sandbox, args: &[&str], name: &str) -> Output {
    let runner = sandbox.spawn(args);
    sandbox.await_mark(name);
    runner.kill()
}

/// A snippet's command that answers with this plan.
fn drafts(plan: &str) -> String {
    format!("reply '{}'", json!({"plan": plan}))
}

fn branches(sandbox: &Sandbox) -> Vec<String> {
    sandbox.git(&["branch", "--list", "--format=%(refname:short)", "sdd/*"]).lines().map(String::from).collect()
}
