//! A final review that ends in a question, and the user's own ways to settle it.

use crate::support::{BRANCH, PLAN, Sandbox, task};

/// Nobody is content without `2.txt`, and the fix wave does not write it.
const WANTS_MORE: &str = r#"[ -f 2.txt ] || case $SDD_ROLE in
final-reviewer) reply '{"spec": "fail", "quality": "pass", "findings": [{"severity": "critical", "text": "Half is missing"}]}' ;;
re-reviewer) reply '{}' ;;
arbiter) rule block ;;
esac"#;

fn blocked() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config("preflight = false\nreview = 'none'\n");
    sandbox.plan(&[task("1")]);
    sandbox.agent(WANTS_MORE);
    sandbox.sdd(&["run", PLAN]).expect(3).says("Half is missing");
    sandbox
}

#[test]
fn a_retry_sees_what_the_user_has_committed() {
    let sandbox = blocked();
    sandbox.git(&["switch", "-q", BRANCH]);
    sandbox.commit_file("2.txt", "mine\n");
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.sdd(&["answer", "q1", "retry"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "mine\n");
}

#[test]
fn an_added_task_gets_a_new_final_review_that_knows_what_was_open() {
    let sandbox = blocked();
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.sdd(&["run"]).expect(0);
    let reviews = sandbox.calls_of("final-reviewer");
    assert_eq!(reviews.len(), 2);
    assert!(reviews[1].prompt.contains("Half is missing"), "{}", reviews[1].prompt);
}
