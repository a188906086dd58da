//! Agents that hang, flood, or leave processes behind.

use std::fs;

use rustix::process::Signal;

use crate::support::{Live, PLAN, Sandbox, task};

/// `detach NAME CODE` runs CODE in a new Unix session, and returns once that has called `ready`.
const DETACH: &str = r#"
detach() {
    perl -MPOSIX -e 'setsid; exec @ARGV' sh -c "ready() { echo \$\$ > '$sandbox/$1'; }; $2" &
    until [ -s "$sandbox/$1" ]; do sleep 0.01; done
}
"#;

fn sandbox(config: &str, agent: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_tool("perl");
    sandbox.config(&format!("preflight = false\nreview = 'none'\nfinal_review = false\n{config}"));
    sandbox.plan(&[task("1")]);
    sandbox.agent(&format!("{DETACH}{agent}"));
    sandbox
}

/// Whether the process whose pid is in the file `name` still runs.
fn is_alive(sandbox: &Sandbox, name: &str) -> bool {
    let pid = sandbox.read(sandbox.dir.join(name)).trim().parse().unwrap();
    let mut system = sysinfo::System::new();
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_some_and(|process| process.status() != sysinfo::ProcessStatus::Zombie)
}

#[test]
fn an_agent_that_times_out_is_tried_once_more_and_its_processes_end() {
    let sandbox = sandbox("timeout = '1s'", r#"detach "shell$(nth)" 'ready; exec sleep 600'; sleep 600"#);
    sandbox.sdd(&["run", PLAN]).expect(3).says("timed out after 1s");
    assert_eq!(sandbox.trace(), ["implementer:1:0"; 2]);
    assert!(sandbox.prompt(1).contains("timed out"));
    assert_eq!(sandbox.status()["questions"][0]["kind"], "blocked");
    assert!(!is_alive(&sandbox, "shell1") && !is_alive(&sandbox, "shell2"));
}

#[test]
fn a_silent_agent_is_idle_but_a_silent_test_is_not() {
    let sandbox = sandbox("idle_timeout = '1s'", r#"[ "$(nth)" = 1 ] && exec sleep 600; sleep 2.5"#);
    sandbox.sdd(&["run", PLAN]).expect(0).says("idle for 1s");
    assert_eq!(sandbox.calls().len(), 2);
}

#[test]
fn a_result_counts_though_the_agent_never_exits() {
    let sandbox = sandbox("", r#"work; echo '{"status": "DONE"}' > "$SDD_RESULT"; sleep 600"#);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!((sandbox.calls().len(), sandbox.on_branch("1.txt").is_some()), (1, true));
}

#[test]
fn a_stray_ends_with_its_call_and_a_daemon_with_the_run() {
    let agent = r#"case $SDD_TASK in
        1) detach stray 'ready; exec sleep 600'; detach daemon 'cd /; ready; exec sleep 600' ;;
        2) mark second; await looked ;;
    esac"#;
    let sandbox = sandbox("", agent);
    sandbox.plan(&[task("1"), task("2").after(&["1"])]);
    let mut bystander = Live::start(sandbox.command("sleep").arg("600"));
    let run = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("second");
    assert_eq!([is_alive(&sandbox, "stray"), is_alive(&sandbox, "daemon")], [false, true]);
    sandbox.mark("looked");
    run.wait().expect(0);
    assert!(!is_alive(&sandbox, "daemon"));
    assert!(bystander.is_running());
}

#[test]
fn the_launcher_gets_sigterm_when_the_run_is_interrupted() {
    let sandbox = sandbox("launcher = ['launch']", "mark started; sleep 600");
    sandbox.script("../bin/launch", "trap 'echo cancelled > \"$HOME/launcher\"; exit' TERM\n\"$@\" &\nwait $!");
    let mut run = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("started");
    run.signal(Signal::INT);
    run.wait().expect(130);
    assert_eq!(sandbox.read(sandbox.home.join("launcher")), "cancelled\n");
}

#[test]
fn the_next_runner_ends_what_a_killed_one_left_though_its_scratch_is_gone() {
    let agent = r#"if [ "$(nth)" = 1 ]; then
        echo $$ > "$sandbox/agent.pid"; detach shell 'ready; exec sleep 600'; mark started; sleep 600
    fi
    mark resumed; await looked"#;
    let sandbox = sandbox("", agent);
    let run = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("started");
    run.kill();
    assert!(is_alive(&sandbox, "agent.pid"));
    fs::remove_dir_all(sandbox.path(".git/sdd")).unwrap();

    let run = sandbox.spawn(&["run", PLAN]);
    sandbox.await_mark("resumed");
    assert!(!is_alive(&sandbox, "agent.pid") && !is_alive(&sandbox, "shell"));
    sandbox.mark("looked");
    run.wait().expect(0);
}

#[test]
fn a_gigabyte_of_output_does_not_grow_the_runner() {
    let sandbox = sandbox("", "mark started; await measured; head -c 1000000000 /dev/zero; mark flooded; await looked");
    let run = sandbox.spawn(&["run", PLAN]);
    let memory = || {
        let (pid, mut system) = (sysinfo::Pid::from_u32(run.id()), sysinfo::System::new());
        system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
        system.process(pid).unwrap().memory()
    };
    sandbox.await_mark("started");
    let before = memory();
    sandbox.mark("measured");
    sandbox.await_mark("flooded");
    assert!(memory() < before + (4 << 20));
    sandbox.mark("looked");
    run.wait().expect(0);
}

#[test]
fn children_inherit_neither_the_users_repository_nor_an_outer_runs_variables() {
    let sandbox = sandbox("test = 'env > \"$HOME/test.env\"'", r#"env > "$HOME/agent.env""#);
    let mut command = sandbox.command("git-sdd");
    command.args(["run", PLAN]).env("GIT_DIR", sandbox.path(".git")).env("GIT_WORK_TREE", &sandbox.repo);
    Live::start(command.env("GIT_PREFIX", "").env("SDD_RESUME", "outer").env("SDD_MATTER", "outer")).wait().expect(0);
    for file in ["agent.env", "test.env"] {
        let env = sandbox.read(sandbox.home.join(file));
        let leaks = |line: &&str| {
            line.ends_with("=outer")
                || ["GIT_DIR=", "GIT_WORK_TREE=", "GIT_PREFIX="].iter().any(|name| line.starts_with(name))
        };
        assert_eq!(env.lines().find(leaks), None, "{file}");
    }
}

#[test]
fn an_agent_cannot_commit_in_the_users_checkout() {
    let agent = r#"for flag in --verify --no-verify; do
        git -C "$sandbox/repo" commit --allow-empty $flag -m Strayed 2>> "$sandbox/refusals"
    done"#;
    let sandbox = sandbox("", agent);
    let before = sandbox.git(&["rev-parse", "main"]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.git(&["rev-parse", "main"]), before);
    assert_eq!(sandbox.read("../refusals").matches("is not this task's worktree").count(), 2);
}
