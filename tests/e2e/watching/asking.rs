use super::{ONE_CRASHES, run_on_terminal, two_tasks};
use crate::support::{PLAN, Sandbox, Terminal, task};

/// A run in which q1 is being asked about task 1, while task 2 works.
fn asked(sandbox: &Sandbox) -> Terminal {
    let terminal = run_on_terminal(sandbox, 100, 60);
    terminal.shows(&["q1>"]);
    terminal
}

fn last_prompt_of_task_1(sandbox: &Sandbox) -> String {
    sandbox.calls_of("implementer").into_iter().rfind(|call| call.task == "1").unwrap().prompt
}

#[test]
fn an_answer_is_taken_while_other_tasks_work_and_a_bad_one_is_asked_again() {
    let sandbox = two_tasks("", ONE_CRASHES);
    let mut terminal = asked(&sandbox);
    terminal.shows(&["| out of memory"]);
    terminal.shows(&["2 Part 2", "implementing"]);
    terminal.press("perhaps\r");
    terminal.shows(&["Not accepted", "must begin with one of: retry, skip"]);
    sandbox.mark("mended");
    terminal.press("retry use lesz\x7fs memory\r");
    terminal.shows(&["task 1: landed"]);
    assert!(terminal.is_as_found(), "the keys are held only while a question is open");
    sandbox.mark("go");
    terminal.expect(0);
    assert!(last_prompt_of_task_1(&sandbox).contains("use less memory"));
}

#[test]
fn a_half_typed_answer_outlasts_the_other_tasks() {
    let sandbox = two_tasks("", ONE_CRASHES);
    let mut terminal = asked(&sandbox);
    terminal.press("sk");
    terminal.shows(&["q1> sk"]);
    sandbox.mark("go");
    terminal.shows(&["Nothing else can move"]);
    terminal.press("ip not needed\r");
    assert!(terminal.expect(0).contains("task 1: Part 1 (not needed)"));
}

#[test]
fn an_answer_from_another_terminal_closes_the_prompt() {
    for waits in [false, true] {
        let sandbox = two_tasks("", ONE_CRASHES);
        let mut terminal = asked(&sandbox);
        if waits {
            sandbox.mark("go");
            terminal.shows(&["Nothing else can move"]);
        }
        sandbox.mark("mended");
        sandbox.sdd(&["answer", "q1", "retry"]).expect(0);
        terminal.stops_showing("q1>");
        sandbox.mark("go");
        assert!(terminal.expect(0).contains("q1 answered: retry"));
    }
}

#[test]
fn each_way_out_has_its_exit_code_and_the_next_run_asks_again() {
    let sandbox = two_tasks("", ONE_CRASHES);
    sandbox.mark("go");
    for (keys, code) in [("\r", 3), ("\x04", 3), ("ret\x03", 130)] {
        let mut terminal = asked(&sandbox);
        terminal.shows(&["Nothing else can move"]);
        terminal.shows(&["| out of memory"]);
        terminal.press(keys);
        let screen = terminal.expect(code);
        assert!(screen.contains("git sdd answer q1 retry") && !screen.contains("q1>"), "{screen}");
    }
}

#[test]
fn a_question_that_is_put_off_stays_in_sight() {
    let sandbox = two_tasks("", ONE_CRASHES);
    let mut terminal = asked(&sandbox);
    terminal.press("\r");
    terminal.shows(&["! Question q1 (blocked, task 1)"]);
    sandbox.mark("go");
    terminal.expect(3);
}

#[test]
fn what_was_typed_before_a_question_does_not_answer_it() {
    let sandbox = two_tasks("", &format!("mark started; await typed\n{ONE_CRASHES}"));
    let mut terminal = run_on_terminal(&sandbox, 100, 60);
    sandbox.await_mark("started");
    terminal.press("skip\r");
    sandbox.wait_until(|| terminal.bytes().contains("skip\r\n"));
    ["typed", "go"].into_iter().for_each(|mark| sandbox.mark(mark));
    terminal.shows(&["Nothing else can move"]);
    terminal.press("\r");
    terminal.expect(3);
    assert_eq!(sandbox.status()["tasks"][0]["state"], "paused");
}

#[test]
fn a_declined_question_does_not_wait() {
    let agent = r#"case $SDD_ROLE:$SDD_TASK in
        implementer:1) reply '{"status": "BLOCKED", "blocker": "needs-feature: A queue"}' ;; esac"#;
    let sandbox = two_tasks("", agent);
    let mut terminal = asked(&sandbox);
    terminal.press("no\r");
    terminal.expect(3);
    assert!(run_on_terminal(&sandbox, 100, 60).expect(3).contains("which you declined"));
}

#[test]
fn a_dumb_terminal_is_asked_in_plain_lines() {
    let sandbox = two_tasks("", ONE_CRASHES).with_env("TERM", "dumb");
    let mut terminal = asked(&sandbox);
    terminal.press("perhaps\r");
    terminal.shows(&["Not accepted"]);
    ["mended", "go"].into_iter().for_each(|mark| sandbox.mark(mark));
    terminal.press("retry\r");
    terminal.expect(0);
    assert!(!terminal.bytes().contains('\x1b'), "{:?}", terminal.bytes());
}

#[test]
fn nothing_prompts_unless_stdin_and_stderr_are_a_terminal_in_the_foreground() {
    let sandbox = two_tasks("", ONE_CRASHES);
    sandbox.mark("go");
    for script in [
        "git sdd run $0 </dev/null",
        "git sdd run $0 2>/dev/null",
        "git sdd run $0 --json",
        "set -m; git sdd run $0 & wait $!",
    ] {
        let mut terminal = Terminal::start(sandbox.command("sh").args(["-c", script, PLAN]), 100, 60);
        terminal.expect(3);
        assert!(!terminal.bytes().contains("q1>") && terminal.bytes().contains("git sdd answer q1"), "{script}");
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_and_the_run_goes_on_in_the_background() {
    let sandbox = two_tasks("", ONE_CRASHES);
    let script = "set -m; git-sdd run $0; echo stopped; read -r _; bg; wait %1";
    let mut terminal = Terminal::start(sandbox.command("sh").args(["-c", script, PLAN]), 100, 60);
    terminal.shows(&["q1>"]);
    terminal.press("\x1a");
    terminal.shows(&["stopped"]);
    assert!(terminal.is_as_found());
    terminal.press("\rkeys that are not for the run\r");
    sandbox.mark("go");
    assert!(terminal.expect(3).contains("task 2: landed"));
}

#[test]
fn the_pause_between_two_plans_is_asked_in_place() {
    let sandbox = two_tasks("", "");
    sandbox.commit_file("docs/later.md", &task("3").to_string());
    let mut terminal = Terminal::start(sandbox.command("git").args(["sdd", "run", PLAN, "docs/later.md"]), 100, 60);
    terminal.shows(&["yes", "start the next plan"]);
    terminal.press("yes\r");
    assert!(terminal.expect(0).contains("docs/later.md: complete"));
}
