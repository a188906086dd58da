use super::*;

#[test]
fn headings_in_every_form_are_tasks() {
    for (heading, id, title) in [
        ("## Task 0: Start", "0", "Start"),
        ("#### Task 2.3 — Start", "2.3", "Start"),
        ("### TASK A1 - Start", "A1", "Start"),
        ("### Task 10a. Start ###", "10a", "Start"),
        ("### Task T1.2: `a_b`", "T1.2", "`a_b`"),
        ("### Task 329a-1: Start", "329a-1", "Start"),
        ("### Task 14-23 (optional): Start", "14-23", "(optional): Start"),
        ("### **Task 4: Start**", "4", "Start"),
        ("### ✅ Task B: Start", "B", "Start"),
        ("### 2. Tarefa 1: Início", "1", "Início"),
        ("### 任务1：开始", "1", "开始"),
        ("### Задача 7: Начало", "7", "Начало"),
        ("### Task 5", "5", ""),
        ("Task 6: Start\n---", "6", "Start"),
    ] {
        let plan = read(&format!("# Plan\n\n{heading}\n\nText\n"));
        assert_eq!((plan.tasks.len(), &*plan.tasks[0].id, &*plan.tasks[0].title), (1, id, title), "{heading}");
    }
}

#[test]
fn headings_about_tasks_are_not_tasks() {
    let plan = read(
        "# Task 99: The plan\n## Task Dependency Graph\n## Tasks 1-2\n## Task 1: One\n### Task 1: notes\n\
         ## Task 1 progress note\n> ## Task 5: Quoted\n\n<!--\n## Task 6: Dropped\n-->\n\n    ## Task 7: Code\n\n## Task 2: Two\n",
    );
    assert_eq!(ids(&plan), ["1", "2"]);
    assert_eq!(ids(&read("# Task 1: One\n# Task 2: Two\n")), ["1", "2"]);
    assert!(error("# Notes\n\n- [ ] Buy milk\n").starts_with("no tasks found"));
}

#[test]
fn a_heading_without_a_separator_is_a_task_only_in_its_turn() {
    let plan = read("## Task 1: One\n## Task 2 Two\n## Task 9 ideas\n");
    assert_eq!(ids(&plan), ["1", "2"]);
    assert_eq!((warned(&plan, "was read as a task"), warned(&plan, "was not read")), (vec![2], vec![3]));
}

#[test]
fn what_looks_like_a_task_and_is_not_read_as_one_gets_a_warning() {
    for (line, warning, at) in [
        ("###Task 2: B", "names Task 2", 3),
        ("**Task 2: B**", "names Task 2", 3),
        ("### Phase 2 - Task 2: B", "names Task 2", 3),
        ("### Final Task: B", "these files are in no task", 5),
    ] {
        let plan = read(&format!("### Task 1: A\n\n{line}\n\n**Files:** `b.rs`\n"));
        assert_eq!((ids(&plan), warned(&plan, warning)), (vec!["1"], vec![at]), "{line}");
    }
    assert!(warned(&read("### Task 1: A\n\n## Summary\n\n**Task 1: A**\n"), "names Task").is_empty());
}

#[test]
fn html_hides_no_task() {
    assert_eq!(ids(&read("## Task 1: A\n<details>\n## Task 2: B\n<pre>\n<!-- open\n## Task 3: C\n")), ["1", "2", "3"]);
}

#[test]
fn sub_tasks_take_their_groups_files_and_introduction() {
    let plan = read(
        "## Task 1: Group\n\nKeep the API.\n\n**Files:** `a.rs`\n\n### Task 1.1: A\n- [ ] Go\n\
         ### Task 1.2: B\n**Files:** `b.rs`\n## Task 2: Alone\n**Depends on:** Task 1\n",
    );
    assert_eq!(ids(&plan), ["1.1", "1.2", "2"]);
    assert_eq!(plan.tasks.iter().map(|task| task.files.concat()).collect::<Vec<_>>(), ["a.rs", "b.rs", ""]);
    assert!(plan.tasks[1].context.contains("Keep the API.") && plan.tasks[2].context.is_empty());
    assert_eq!(plan.tasks[2].depends_on, Some(strings(&["1.1", "1.2"])));
}

#[test]
fn a_group_with_steps_of_its_own_stays_a_task() {
    assert_eq!(ids(&read("## Task 1: A\n- [ ] Go\n### Task 1.1: B\n")), ["1", "1.1"]);
}

#[test]
fn the_same_id_twice_shows_both_lines() {
    assert!(error("## Task 1a: A\n\n## Task 1A: B\n").contains("on line 1 and again on line 3"));
}

#[test]
fn later_sections_are_in_no_task() {
    let plan = read(
        "### Task 1: A\nOne\n#### Detail\nTwo\n\n---\n## Phase 2\n### Task 2: B\nThree\n### Rollout\n- [ ] Ship\n",
    );
    assert_eq!(plan.tasks[0].text, "### Task 1: A\nOne\n#### Detail\nTwo\n");
    assert_eq!(plan.tasks[1].text, "### Task 2: B\nThree\n");
    assert_eq!(warned(&plan, "in no task"), [11]);
}

#[test]
fn fences_lose_no_task_and_no_step() {
    for body in [
        "```markdown\n# Usage\n\n```bash\nrun\n```\n\n## Options\n```",
        "```markdown\n# Usage\n\n```\n# a comment\n```\n\n## Options\n```",
        "````markdown\n### Task 2: Example\n```\n````",
        "```markdown\n### Task 2: Example\n### Task 3: Example\n```",
        "~~~\n```\n## Example\n~~~",
        "```python\ndoc = '''\n    ```\n'''\n# comment\n```",
        "```markdown\n# Never closed\n```bash\nrun\n```\n## Options",
        "```bash\nnever closed",
        "````\nnever closed",
        "## A heading with no fence at all",
    ] {
        let source = format!(
            "# Plan\n### Task 1: A\n- [ ] **Step 1: Write**\n\n{body}\n\n- [ ] **Step 2: Last**\n\n\
             ### Task 2: B\n```\ncode\n```\n- [ ] Last too\n\n## Notes\n"
        );
        let plan = read(&source);
        assert_eq!(plan.tasks.iter().map(|task| &*task.title).collect::<Vec<_>>(), ["A", "B"], "{body}");
        assert!(plan.tasks[0].text.ends_with("Last**\n") && plan.tasks[1].text.ends_with("Last too\n"), "{body}");
        assert_eq!(plan.tasks[0].open_boxes.len(), 2, "{body}");
    }
}

#[test]
fn an_example_in_the_last_task_is_not_the_next_task() {
    assert_eq!(ids(&read("### Task 1: A\n```markdown\n### Task 2: Example\n```bash\nrun\n```\n```\n")), ["1"]);
}

#[test]
fn a_fence_that_is_never_closed_is_pointed_out() {
    assert_eq!(warned(&read("### Task 1: A\n```rust\nfn a() {}\n### Task 2: B\n"), "never closed"), [2]);
}

#[test]
fn constraints_are_found_wherever_they_stand() {
    for source in [
        "# Shop\n\nGoal.\n\n## Global Constraints\n\n- No unsafe\n\n## Task 1: A\n",
        "# Shop\n\n**Global Constraints (all tasks):**\n- No unsafe\n\nGoal.\n\n## Task 1: A\n",
        "# Shop\n\nGoal.\n\n## Task 1: A\n\n## Global constraints\n- No unsafe\n",
    ] {
        let plan = read(source);
        assert_eq!((&*plan.title, &*plan.preamble, &*plan.constraints), ("Shop", "# Shop\n\nGoal.\n", "- No unsafe"));
        assert_eq!(plan.tasks[0].text, "## Task 1: A\n");
    }
}

#[test]
fn the_spec_is_a_path_in_the_repository() {
    for (line, spec) in [
        ("**Spec:** `docs/specs/a.md` §2", Some("docs/specs/a.md")),
        ("- Design doc: docs/specs/a.md.", Some("docs/specs/a.md")),
        ("**Spec:** [a.md](../specs/a.md)", Some("docs/specs/a.md")),
        ("**Spec:** `/etc/a.md`", None),
        ("**Spec coverage:** `docs/specs/a.md`", None),
    ] {
        assert_eq!(read_in(&format!("{line}\n## Task 1: A\n"), &["docs/specs/a.md"]).spec.as_deref(), spec, "{line}");
    }
}

#[test]
fn model_code_and_ticks_are_noted() {
    let plan = read(
        "## Task 1: A\n**Model:** `Best` (hard)\n- [x] Go\n```rust\nfn a() {}\n```\n\
         ## Task 2: B\n**Model:** a User has many Posts\n- [X] Go\n- [ ] Go\n```bash\ncargo test\n```\n## Task 3: C\n",
    );
    let noted: Vec<_> = plan.tasks.iter().map(|task| (task.model.as_deref(), task.has_code, task.ticked)).collect();
    assert_eq!(noted, [(Some("best"), true, true), (None, false, false), (None, false, false)]);
    assert_eq!(warned(&plan, "Task 1 is already ticked"), [1]);
}

#[test]
fn a_marker_gives_its_block() {
    let task = "## Task 1: A\n\n**Figma:**\n- **File Key:** `abc`\n- **Node ID:** `1:2`\n\n- [ ] Build\n";
    assert_eq!(fields(task, "**Figma:**").unwrap(), "- **File Key:** `abc`\n- **Node ID:** `1:2`");
    assert_eq!(fields("**FIGMA**: abc\n\nText", "**Figma:**").unwrap(), "abc");
    assert_eq!(fields("## Task 1: Train [gpu]", "[gpu]").unwrap(), "");
    assert_eq!(fields("```\n**Figma:**\n```\nAdd a `**Figma:**` section.", "**Figma:**"), None);
    assert!(read(task).tasks[0].files.is_empty());
}

#[test]
fn limits_are_named() {
    let tasks =
        |count: usize, body: &str| (1..=count).map(|id| format!("## Task {id}: A\n{body}\n")).collect::<String>();
    assert_eq!(
        read(&tasks(MAX_TASKS, "**Depends on:** all previous tasks")).graph().needs.concat().len(),
        MAX_TASKS - 1
    );
    assert!(error(&tasks(MAX_TASKS + 1, "")).contains("5000 tasks"));
    assert!(error(&" ".repeat(MAX_BYTES + 1)).contains("10 MB"));
    assert!(error(&tasks(1, &format!("**Files:** `{}`", "{a,b}".repeat(2000)))).contains("256 alternatives"));
    assert!(error(&tasks(400, &format!("**Files:** `{}`", "{a,b}".repeat(8)))).contains("100000 paths"));
}

#[test]
fn lines_that_end_with_cr_alone_are_named_as_the_cause() {
    let plan = numbered(&[("`a.rs`", "none"), ("`b.rs`", "Task 1")]);
    for source in [plan.clone(), format!("# Title\n\n{plan}")].map(|source| source.replace('\n', "\r")) {
        assert!(error(&source).contains("CR alone"));
        assert!(error(&format!("{source}\n")).contains("CR alone"));
    }
    assert_eq!(read(&format!("{plan}```\n{}\n```\n", "50%\r".repeat(99))).warnings, []);
}

#[test]
fn control_codes_outside_code_get_a_warning() {
    let plan = numbered(&[("`a.rs`", "none"), ("`b.rs`", "Task 1")]);
    let coloured = plan.replace("**Depends on:** Task 1", "\x1b[1m**Depends on:** Task 1\x1b[0m");
    assert_eq!(warned(&read(&coloured), "has terminal control codes"), [13]);
    assert_eq!(warned(&read(&plan.replace("Do it", "\x1b[1mDo it")), "first of 2 lines"), [7]);
    assert_eq!(read(&format!("{plan}a\tb\n```\n\x1b[31mred\n```\n")).warnings, []);
}
