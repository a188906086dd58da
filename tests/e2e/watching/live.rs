use super::{run_on_terminal, two_tasks};
use crate::support::{PLAN, Sandbox, Terminal, task};

const ONE_WORKS: &str = r#"case $SDD_ROLE:$SDD_TASK:$SDD_ROUND in
    implementer:1:0) work; reply '{"status": "DONE", "usage": {"cost_usd": 0.25}}' ;;
    reviewer:1:*) reply '{"spec": "fail", "quality": "pass", "usage": {"cost_usd": 0.25},
        "findings": [{"severity": "important", "text": "Off by one"}]}' ;;
    implementer:1:1) printf 'Editing \033]0;owned\007\033[2Jthe parser\n'; await go ;;
esac"#;

#[test]
fn a_task_shows_its_step_round_model_cost_and_activity_and_the_view_leaves_no_trace() {
    let sandbox = two_tasks("agents.scripted.models = { fast = 'quill', standard = 'quill' }", ONE_WORKS);
    let mut terminal = run_on_terminal(&sandbox, 120, 40);
    terminal.shows(&["1 Part 1", "fixing", "fix 1", "quill", "$0.50", "Editing the parser"]);
    terminal.shows(&["sdd/feature", "1/2 landed", "$0.50"]);
    sandbox.mark("go");
    let screen = terminal.expect(0);
    assert!(screen.contains("Off by one") && screen.contains("2 of 2 tasks landed"), "{screen}");
    assert!(!screen.contains("doing now") && !screen.contains("/2 landed"), "{screen}");
    assert!(!terminal.bytes().contains("owned") && terminal.bytes().contains("\x1b[32m"));
}

#[test]
fn a_narrow_window_shows_the_same_and_no_color_means_none() {
    let sandbox = two_tasks("", ONE_WORKS).with_env("NO_COLOR", "1");
    let mut terminal = run_on_terminal(&sandbox, 60, 40);
    terminal.shows(&["1 Part 1", "fixing"]);
    terminal.shows(&["fix 1", "$0.50", "Editing the parser"]);
    sandbox.mark("go");
    assert!(!terminal.expect(0).contains("/2 landed"));
    let bytes = terminal.bytes().replace("\x1b[K", "").replace("\x1b[A", "");
    assert!(!bytes.contains('\x1b'), "{bytes:?}");
}

#[test]
fn setup_tests_and_waiting_to_land_are_steps_too() {
    let wait_for = |mark| format!("until [ -e \"$HOME/../agent/marks/{mark}\" ]; do sleep 0.05; done");
    let sandbox = Sandbox::new();
    sandbox.config(&format!("setup = '{}'\ntest = '{}'", wait_for("set-up"), wait_for("tested")));
    sandbox.plan(&[task("1"), task("2").after(&["1"])]);
    sandbox.agent("case $SDD_ROLE:$SDD_TASK in reviewer:1) await reviewed ;; esac");
    let mut terminal = run_on_terminal(&sandbox, 120, 40);
    terminal.shows(&["Before the tasks", "setup"]);
    sandbox.mark("set-up");
    terminal.shows(&["Before the tasks", "baseline tests", "until ["]);
    sandbox.mark("tested");
    terminal.shows(&["2 Part 2", "waiting to land", "after task 1"]);
    sandbox.mark("reviewed");
    terminal.expect(0);
}

#[test]
fn a_rate_limit_says_how_long_it_lasts() {
    let sandbox = two_tasks("", "");
    sandbox.script("../bin/claude", r#"cat >/dev/null
        echo '{"type": "result", "is_error": true, "api_error_status": 429, "result": "API Error: 429 rate limit"}'; exit 1"#);
    let mut terminal = Terminal::start(sandbox.command("git-sdd").args(["run", PLAN, "--agent", "claude"]), 120, 40);
    terminal.shows(&["1 Part 1", "rate limit"]);
    terminal.shows(&["claude hit a rate limit; trying again in"]);
    terminal.press("\x03");
    terminal.expect(130);
}

#[test]
fn a_short_window_counts_the_tasks_that_do_not_fit_and_ctrl_c_clears_the_view() {
    let sandbox = two_tasks("", "await never");
    sandbox.plan(&(1..=6).map(|id| task(&id.to_string())).collect::<Vec<_>>());
    let mut terminal = run_on_terminal(&sandbox, 60, 7);
    terminal.shows(&["and 4 more in hand"]);
    terminal.shows(&["0/6 landed"]);
    terminal.press("\x03");
    let screen = terminal.expect(130);
    assert!(screen.contains("Next: git sdd run") && !screen.contains("in hand"), "{screen}");
}

#[test]
fn piped_progress_is_plain_lines() {
    let sandbox = two_tasks("", "").with_env("TERM", "xterm");
    let output = sandbox.sdd(&["run", PLAN]).expect(0).says("task 1: implementer called").says("task 2: landed as");
    assert!(!format!("{output}").contains(['\x1b', '\r']), "{output}");
}
