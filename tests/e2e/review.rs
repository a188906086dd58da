//! Reviews, fix rounds, the preflight and the final review.

use crate::support::*;

/// One task, with no preflight and no final review.
pub fn one_task(config: &str, agent: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("preflight = false\nfinal_review = false\n{config}"));
    sandbox.plan(&[task("1")]);
    sandbox.agent(agent);
    sandbox
}

const FAILS: &str = r#"reply '{"spec": "pass", "quality": "fail", "findings": [
    {"severity": "important", "text": "Off by <one> & \"two\"", "file": "1.txt", "line": 1}, {"severity": "minor", "text": "A dull name"}]}'"#;

#[test]
fn a_finding_resumes_the_implementer_and_only_the_fix_is_read_again() {
    let sandbox = one_task("", &format!("case $SDD_ROLE in reviewer) {FAILS} ;; esac"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.trace(), ["implementer:1:0", "reviewer:1:0", "implementer:1:1", "re-reviewer:1:1"]);

    let calls = sandbox.calls();
    assert!(
        ["+task 1 round 0", "1.txt | 1 +", "Task 1: Part 1", "Did task 1", "not evidence"]
            .iter()
            .all(|part| calls[1].prompt.contains(part))
    );
    assert_eq!(calls[2].resume.as_deref(), Some("session-0"));
    assert!(calls[2].prompt.contains("1.txt:1: Off by <one> & \"two\"") && !calls[2].prompt.contains("A dull name"));
    assert_eq!(calls[3].items, ["f1"]);
    assert!(calls[3].prompt.contains("+task 1 round 1") && !calls[3].prompt.contains("+task 1 round 0"));
    sandbox.sdd(&["log", "1"]).says("quality fail").says("fix round 1").says("f1 addressed").says("f2 deferred");
}

#[test]
fn three_rounds_resume_two_are_fresh_a_tier_up_and_only_then_the_arbiter_parks() {
    let sandbox = one_task("", &format!("case $SDD_ROLE in reviewer) {FAILS} ;; re-reviewer) reply '{{}}' ;; esac"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    let implementers = sandbox.calls_of("implementer");
    let shape: Vec<_> =
        implementers.iter().map(|call| (call.round, call.resume.is_some(), call.tier.as_str())).collect();
    let standard = |round| (round, round > 0, "standard");
    assert_eq!(shape, [standard(0), standard(1), standard(2), standard(3), (4, false, "best"), (5, false, "best")]);
    assert!(implementers[4].prompt.contains("4. DONE: Did task 1") && implementers[4].prompt.contains("Build part 1"));
    assert_eq!(sandbox.trace()[11..], ["re-reviewer:1:5", "arbiter:1:5"]);
    sandbox.sdd(&["log", "1"]).says("f1 parked by the arbiter: scripted ruling");
    assert!(sandbox.on_branch("docs/feature-concerns.md").unwrap().contains("Off by"));
}

#[test]
fn a_finding_that_the_arbiter_will_not_park_blocks_the_task() {
    let agent = format!(
        "case $SDD_ROLE in reviewer) {FAILS} ;; re-reviewer) [ $SDD_ROUND = 6 ] || reply '{{}}' ;; arbiter) rule block 'Task 2 rests on it' ;; esac"
    );
    let sandbox = one_task("", &agent);
    sandbox.sdd(&["run", PLAN]).expect(3).says("Task 2 rests on it");
    assert_eq!(sandbox.on_branch("1.txt"), None);
    sandbox.sdd(&["answer", "q1", "retry"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
}

#[test]
fn new_breakage_joins_the_open_findings() {
    let broke =
        r#"reply '{"addressed": ["f1", "f9"], "findings": [{"severity": "critical", "text": "Now it crashes"}]}'"#;
    let sandbox =
        one_task("", &format!("case $SDD_ROLE:$SDD_ROUND in reviewer:0) {FAILS} ;; re-reviewer:1) {broke} ;; esac"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    let round_two = &sandbox.calls_of("implementer")[2].prompt;
    assert!(round_two.contains("Now it crashes") && !round_two.contains("Off by"));
}

#[test]
fn a_failed_verdict_with_no_finding_and_a_grave_finding_under_a_pass_both_start_a_round() {
    for review in [
        r#"{"spec": "fail", "quality": "pass"}"#,
        r#"{"spec": "pass", "quality": "pass", "findings": [{"severity": "critical", "text": "x"}]}"#,
    ] {
        let sandbox = one_task("", &format!("case $SDD_ROLE in reviewer) reply '{review}' ;; esac"));
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(sandbox.trace()[2..], ["implementer:1:1", "re-reviewer:1:1"]);
    }
}

#[test]
fn a_result_that_is_no_verdict_gets_one_more_try_and_never_passes() {
    for bad in [
        "reply ''",
        "reply 'Looks good!'",
        r#"reply '{"spec": "pass"}'"#,
        r#"reply '{"spec": "pass", "quality": "ok"}'"#,
        "exit 0",
        "exit 9",
    ] {
        let sandbox = one_task("", &format!("case $SDD_ROLE in reviewer) {bad} ;; esac"));
        sandbox.sdd(&["run", PLAN]).expect(3);
        assert_eq!(sandbox.trace(), ["implementer:1:0", "reviewer:1:0", "reviewer:1:0"], "{bad}");
        assert!(sandbox.prompt(2).contains("gave no valid result"));
        assert_eq!(
            (sandbox.status()["tasks"][0]["state"].as_str(), sandbox.on_branch("1.txt")),
            (Some("paused"), None)
        );
    }
}

#[test]
fn nothing_that_a_reviewer_writes_lands_and_it_cannot_orphan_a_commit() {
    let vandal = "echo reviewer >>1.txt; git commit -qam Hooked && exit 1; git -c core.hooksPath= commit -qa --amend -m Rewritten; echo more >>1.txt";
    let sandbox = one_task("", &format!("case $SDD_ROLE in reviewer) {vandal}; {FAILS} ;; esac"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\ntask 1 round 1\n");
    assert!(!sandbox.git(&["log", "--format=%s", BRANCH]).contains("Rewritten"));
    assert!(sandbox.git(&["log", "-p", "--glob=refs/sdd/saved"]).contains("+more"));
}

#[test]
fn two_stage_has_quality_read_only_what_meets_the_spec() {
    let sandbox =
        one_task("review = 'two-stage'", r#"case $SDD_ROLE in spec-reviewer) reply '{"spec": "fail"}' ;; esac"#);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(
        sandbox.trace()[1..],
        ["spec-reviewer:1:0", "implementer:1:1", "re-reviewer:1:1", "quality-reviewer:1:1"]
    );
    assert!(sandbox.prompt(4).contains("+task 1 round 0\n+task 1 round 1"));
}

#[test]
fn with_no_review_the_arbiter_sees_the_concerns() {
    let doubts =
        r#"implementer) work; reply '{"status": "DONE_WITH_CONCERNS", "concerns": [{"text": "Leap years"}]}' ;;"#;
    for (decision, code) in [("note", 0), ("block", 3)] {
        let sandbox = one_task("", &format!("case $SDD_ROLE in {doubts} arbiter) rule {decision} ;; esac"));
        sandbox.sdd(&["run", PLAN, "--review", "none"]).expect(code);
        assert_eq!(sandbox.trace(), ["implementer:1:0", "arbiter:1:0"]);
        assert_eq!(sandbox.calls()[1].matter, "concerns");
    }
}

#[test]
fn the_arbiter_settles_what_could_not_be_verified() {
    let unsure = r#"reviewer) reply '{"spec": "pass", "quality": "pass", "unverified": ["It is wired up"]}' ;;"#;
    for (decision, after) in [("fine", &[][..]), ("gap", &["implementer:1:1", "re-reviewer:1:1"])] {
        let sandbox = one_task("", &format!("case $SDD_ROLE in {unsure} arbiter) rule {decision} ;; esac"));
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(
            (sandbox.calls()[2].matter.as_str(), &sandbox.trace()[3..]),
            ("unverified", &after.iter().map(|call| call.to_string()).collect::<Vec<_>>()[..])
        );
    }
}

#[test]
fn a_finding_against_the_plan_is_the_users_to_decide() {
    let objects = r#"reviewer) reply '{"spec": "pass", "quality": "fail", "findings": [{"severity": "important", "text": "MD5", "plan_conflict": true}]}' ;;"#;
    for (answer, calls) in [("plan", 2), ("finding", 4)] {
        let sandbox = one_task("", &format!("case $SDD_ROLE in {objects} esac"));
        sandbox.sdd(&["run", PLAN]).expect(3).says("MD5");
        assert_eq!(sandbox.status()["questions"][0]["kind"], "plan-conflict");
        sandbox.sdd(&["answer", "q1", answer]).expect(0);
        sandbox.sdd(&["run"]).expect(0);
        assert_eq!(sandbox.calls().len(), calls);
    }
}

#[test]
fn a_conflict_at_landing_is_a_round_and_no_marker_stays_in_history() {
    let sandbox = Sandbox::new();
    sandbox.config("preflight = false\nfinal_review = false\n[scope]\nalways = ['CHANGES']\n");
    sandbox.commit_file("CHANGES", "old\n");
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_TASK:$SDD_ROUND in
        reviewer:2:0) until git cat-file -e sdd/feature:1.txt 2>/dev/null; do sleep 0.05; done ;;
        implementer:2:1) reply '{"status": "DONE"}' ;;
        implementer:2:2) grep -v '^[<=>]' CHANGES | sort >"$sandbox/both"; cat "$sandbox/both" >CHANGES; reply '{"status": "DONE"}' ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("CHANGES").unwrap(), "old\ntask 1 round 0\ntask 2 round 0\n");
    assert!(!sandbox.git(&["log", "-p", "-m", BRANCH]).contains("<<<<<<<"));
    let [review] = &sandbox.calls_of("re-reviewer")[..] else { panic!("markers that remain are no fix to review") };
    assert!(review.prompt.contains("-<<<<<<<") && !review.prompt.contains("b/1.txt"));
}

#[test]
fn the_preflight_asks_once_and_every_brief_has_the_answer() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(r#"case $SDD_ROLE in preflight) reply '{"conflicts": [{"text": "Tabs?", "plan_text": "Use tabs"}, {"text": "Or JSON?"}]}' ;; esac"#);
    sandbox.sdd(&["run", PLAN]).expect(3).says("Tabs?").says("> Use tabs").says("Or JSON?");
    sandbox.sdd(&["run", PLAN]).expect(3);
    let status = sandbox.status();
    assert_eq!((status["questions"].as_array().unwrap().len(), sandbox.calls().len()), (1, 1));
    sandbox.sdd(&["answer", "q1", "Spaces,", "and", "TOML"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert!(sandbox.calls()[1..].iter().all(|call| call.prompt.contains("Spaces, and TOML")));
}

#[test]
fn the_final_review_gets_what_was_deferred_and_has_one_fix_wave() {
    let minor =
        r#"reply '{"spec": "pass", "quality": "pass", "findings": [{"severity": "minor", "text": "A dull name"}]}'"#;
    let two = r#"reply '{"spec": "fail", "quality": "pass", "findings": [{"severity": "critical", "text": "A"}, {"severity": "important", "text": "B"}]}'"#;
    for (decision, code) in [("park", 0), ("block", 3)] {
        let sandbox = Sandbox::new();
        sandbox.config("preflight = false\n");
        sandbox.plan(&[task("1"), task("2")]);
        sandbox.agent(&format!(
            r#"case $SDD_ROLE:$SDD_TASK in reviewer:1) {minor} ;; final-reviewer:*) {two} ;;
            re-reviewer:*) reply '{{"addressed": ["f2"]}}' ;; arbiter:*) rule {decision} ;; esac"#
        ));
        sandbox.sdd(&["run", PLAN]).expect(code);
        assert_eq!(
            sandbox.trace()[4..],
            ["final-reviewer:final:0", "implementer:final:1", "re-reviewer:final:1", "arbiter:final:1"]
        );
        let calls = sandbox.calls();
        assert!(
            ["A dull name", "+task 1 round 0", "+task 2 round 0"].iter().all(|part| calls[4].prompt.contains(part))
        );
        assert_eq!((calls[5].files.join(" "), calls[7].items.join(" ")), ("1.txt 2.txt".into(), "f3".into()));
        assert_eq!(sandbox.on_branch("2.txt").unwrap().contains("task final round 1"), code == 0);
    }
}

#[test]
fn tiers_follow_the_task_and_any_role_can_have_another_agent() {
    let sandbox = Sandbox::new();
    let script = sandbox.dir.join("agent/agent.sh");
    sandbox.config(&format!(
        "[roles.reviewer]\nagent = 'second'\n[roles.preflight]\ntier = 'fast'\n\
         [agents.second]\ncommand = ['sh', '{}']\nmodels = {{ standard = 'mid', best = 'top' }}\n",
        script.display()
    ));
    let code = "```rust\nfn main() {\n    run();\n}\n```";
    sandbox.plan(&[
        task("1").text(code),
        task("2"),
        task("3").text(code),
        task("4").text("**Model:** best"),
        task("5").text("**Model:** my-model"),
    ]);
    sandbox.agent(r#"case $SDD_ROLE in preflight) reply '{"design_tasks": ["3"]}' ;; esac"#);
    sandbox.sdd(&["run", PLAN]).expect(0);
    let tiers = |role| {
        let mut calls = sandbox.calls_of(role);
        calls.sort_by_key(|call| call.task.clone());
        calls.iter().map(|call| format!("{}/{}", call.tier, call.model)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(tiers("implementer"), "fast/ standard/ best/ best/ standard/my-model");
    assert_eq!(tiers("reviewer"), "standard/mid standard/mid best/top standard/mid standard/mid");
    assert_eq!((tiers("preflight"), tiers("final-reviewer")), ("fast/".into(), "best/".into()));
}

#[test]
fn a_re_review_that_fails_or_says_something_else_is_no_pass() {
    for (result, said) in [(r#"{"error": "busy"}"#, "neither `addressed`"), (r#"{"spec": "fail"}"#, "failed on spec")] {
        let addressed = format!("echo '{result}' | sed \"/spec/s/{{/{{\\\"addressed\\\": $(items), /\"");
        let agent = format!(
            "case $SDD_ROLE in reviewer) {FAILS} ;; re-reviewer) reply \"$({addressed})\" ;; arbiter) rule block ;; esac"
        );
        let sandbox = one_task("", &agent);
        sandbox.sdd(&["run", PLAN]).expect(3).says(said);
        assert_eq!(sandbox.on_branch("1.txt"), None);
    }
}

#[test]
fn what_comes_with_done_is_a_concern_and_goes_beside_a_file_of_the_user_s() {
    let done = r#"{"status": "DONE", "question": "Is UTC right?", "blocker": "None.", "needs_files": ["x.txt"]}"#;
    let sandbox = one_task("", &format!("case $SDD_ROLE in implementer) work; reply '{done}' ;; esac"));
    sandbox.commit_file("docs/feature-concerns.md", "Mine\n");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert!(sandbox.calls_of("reviewer")[0].prompt.contains("Is UTC right?"));
    assert_eq!(sandbox.on_branch("docs/feature-concerns.md").unwrap(), "Mine\n");
    let concerns = sandbox.on_branch("docs/feature-concerns-2.md").unwrap();
    assert!(concerns.ends_with("\n\n- Is UTC right?\n- It wanted to change x.txt too.\n"), "{concerns}");
}
