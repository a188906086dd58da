//! What every other test relies on: the seal holds, and the scripted agent speaks the protocol.

use git_sdd::protocol::{Decision, Response, Role};

use crate::support::{Live, Sandbox};

fn call(sandbox: &Sandbox, role: Role) -> Live {
    let mut command = sandbox.command("sh");
    command.arg("../agent/agent.sh").env("SDD_ROLE", role.to_string()).env("SDD_RESULT", format!("{role}.json"));
    command.envs([("SDD_TASK", "1"), ("SDD_ROUND", "2"), ("SDD_FILES", "a b/c.txt\nsrc/**")]);
    Live::start(command.envs([("SDD_MATTER", "scope"), ("SDD_ITEMS", "f1\nf2")]))
}

fn result(sandbox: &Sandbox, role: Role) -> Response {
    role.parse(serde_json::from_str(&sandbox.read(format!("{role}.json"))).unwrap()).unwrap()
}

#[test]
fn nothing_of_the_machine_gets_in() {
    let sandbox = Sandbox::new();
    sandbox.sh(r#"[ -z "$CARGO_MANIFEST_DIR" ]; ! command -v cargo"#).expect(0);
    assert_eq!(sandbox.git(&["log", "--format=%an %D"]), "Tester HEAD -> main");
    sandbox.sdd(&["--version"]).expect(0).says(env!("CARGO_PKG_VERSION"));
}

#[test]
fn every_role_gets_a_valid_result_and_parallel_calls_are_all_recorded() {
    let sandbox = Sandbox::new();
    for (role, live) in Role::ALL.map(|role| (role, call(&sandbox, role))) {
        live.wait().expect(0);
        result(&sandbox, role);
    }
    assert_eq!(sandbox.calls().len(), Role::ALL.len());
    assert_eq!(sandbox.calls_of("re-reviewer")[0].items, ["f1", "f2"]);
    assert_eq!(sandbox.read("a b/c.txt"), "task 1 round 2\n");
}

#[test]
fn a_snippet_comes_before_the_default() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"if [ "$(nth)" = 2 ]; then mark waiting; await go; rule refuse; fi"#);
    call(&sandbox, Role::Arbiter).wait().expect(0);
    let second = call(&sandbox, Role::Arbiter);
    sandbox.await_mark("waiting");
    sandbox.mark("go");
    second.wait().expect(0);
    let Response::Rulings(arbiter) = result(&sandbox, Role::Arbiter) else { panic!("not rulings") };
    let rulings: Vec<_> = arbiter.rulings.iter().map(|ruling| (ruling.id.as_str(), ruling.decision)).collect();
    assert_eq!(rulings, [("f1", Decision::Refuse), ("f2", Decision::Refuse)]);
}
