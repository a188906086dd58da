use super::*;

/// What the fifth of six tasks declares with this line.
fn declared(line: &str) -> (String, Plan) {
    let task = |id| format!("## Task {id}: A\n{}\n", if id == 5 { line } else { "**Depends on:** none" });
    let plan = read(&(1..=6).map(task).collect::<String>());
    (plan.tasks[4].depends_on.as_ref().expect(line).join(" "), plan)
}

#[test]
fn labels_are_all_alike() {
    for line in [
        "**Depends on:** Task 1, Task 2",
        "- **DEPENDENCIES**: 1, 2",
        "Prerequisites: Tasks 1 and 2",
        "depends_on: [1, \"2\"]",
        "Quality B. `depends_on: [1, 2]`. Unblocks 6.",
        "**Files:** `a.rs`. **Depends on:** Task 1 (the schema),\nTask 2. **Blocks:** Task 6",
        "**Depends on:**\n- Task 1: the schema\n- Task 2\n\nTask 3 is similar.",
        "### Dependencies\n\nTasks 1-2",
        "**依赖：** 任务1、任务2",
        "**Depends on:** Task 1\n---\n**Blocked by:** Task 2",
    ] {
        assert_eq!(declared(line).0, "1 2", "{line}");
    }
}

#[test]
fn values_mean_what_they_say() {
    for (value, expected) in [
        ("Task 1, 2", "1 2"),
        ("Tasks 1, 2, and 4.", "1 2 4"),
        ("Tasks 2–4", "2 3 4"),
        ("Task 2 - Task 4", "2 3 4"),
        ("1 through 3", "1 2 3"),
        ("T1 + T3", "1 3"),
        ("**Task 6**", "6"),
        ("All previous tasks", "1 2 3 4"),
        ("Task 4 and all earlier ones", "1 2 3 4"),
        ("none", ""),
        ("—", ""),
        ("None (parallel-safe with Tasks 1–3)", ""),
        ("None. Runs beside Task 2", ""),
        ("Nothing but Task 2", "2"),
        ("Task 1 (not Task 2)", "1"),
        ("Task 1 — its 3 helpers; Task 4", "1 4"),
        ("Task 1 - needs 3 helpers", "1"),
        ("Task 1, in parallel with Task 2", "1"),
        ("Task 1. Task 6 builds on this", "1"),
        ("Task 1. Task 6 needs this", "1"),
        ("Task 1. Also needs Task 2.", "1 2"),
        ("the schema (Task 3)", "3"),
        ("Task 2's parser and Node 18", "2"),
    ] {
        let (found, plan) = declared(&format!("**Depends on:** {value}"));
        assert_eq!((&*found, warned(&plan, "names no task")), (expected, vec![]), "{value}");
    }
}

#[test]
fn prose_waits_for_all_earlier_tasks() {
    for value in ["the schema work", "2 API keys", "Node 18, S3", "S3", "No uncommitted changes", "TBD", "?", ""] {
        let (found, plan) = declared(&format!("**Prerequisites:** {value}"));
        assert_eq!((&*found, warned(&plan, "names no task")), ("1 2 3 4", vec![10]), "{value}");
    }
}

#[test]
fn an_unknown_id_is_an_error() {
    for value in ["Task 9", "1, 9", "Tasks 1-9", "1 through 9"] {
        let message = error(&numbered(&[("none", ""), ("none", value)]));
        assert!(message.starts_with("line 11: Task 2 depends on Task 9,"), "{message}");
    }
}

#[test]
fn a_cycle_is_shown() {
    let message = error(&numbered(&[("none", "none"), ("none", "Task 4"), ("none", "Task 2"), ("none", "")]));
    assert_eq!(
        message,
        "dependency cycle: Task 2 -> Task 4 -> Task 3 -> Task 2\n  line 13: Task 2 depends on Task 4\n  \
         line 25: Task 4 waits for all earlier tasks, among them Task 3\n  line 21: Task 3 depends on Task 2"
    );
    assert!(error(&numbered(&[("none", "Task 1")])).contains("Task 1 -> Task 1"));
}

#[test]
fn without_any_line_the_plan_is_sequential_and_says_so() {
    let plan = read(&numbered(&[("`a`", ""), ("`b`", ""), ("`c`", "")]));
    assert!(plan.is_sequential());
    assert_eq!(plan.graph().needs, [vec![], vec![0], vec![1]]);
    assert!(plan.warnings[0].hint.contains("--infer-deps") && plan.warnings[0].hint.contains("check --write-deps"));
}

#[test]
fn a_task_without_a_line_waits_for_the_frontier() {
    let plan = read(&numbered(&[("`a`", "none"), ("`b`", "1"), ("`c`", "none"), ("`d`", "")]));
    assert_eq!(plan.graph().needs[3], [1, 2]);
    assert_eq!(plan.graph().waves(), [vec![0, 2], vec![1], vec![3]]);
    assert_eq!((plan.graph().longest_chain(), plan.graph().remaining_chains()), (vec![0, 1, 3], vec![3, 2, 2, 1]));
}

#[test]
fn tasks_that_share_a_path_follow_one_another() {
    let files =
        ["`src/a.rs`", "`src/b.rs`, `Cargo.lock`", "`src/`", "`src/a.rs`", "`**/*.md`, `Cargo.lock`", "none", "`z.rs`"];
    let plan = read(&numbered(&files.map(|files| (files, "none"))));
    assert_eq!(plan.graph().after, [vec![], vec![], vec![0, 1], vec![2], vec![2], vec![0, 1, 2, 3, 4], vec![5]]);
}

#[test]
fn a_dependency_on_a_later_task_decides_who_has_a_shared_file_first() {
    let plan = read(&numbered(&[("`a`", "Task 2"), ("`a`", "none")]));
    assert_eq!((&plan.graph().order, &plan.graph().after), (&vec![1, 0], &vec![vec![1], vec![]]));
}
