use super::*;

pub const SPEC_KIT: &str = "\
# Tasks: Shop

## Phase 1: Setup

- [x] T001 Create the package in src/shop/__init__.py
- [ ] T002 [P] Add the cart in `src/cart.py` per docs/cart.md
- [ ] T003 [P] [US1] Serve /api/items from src/items.py and/or Node.js

**Checkpoint**: it builds

## Phase 2: Pay

**Goal**: take money

- [ ] T004 [P] Add src/pay.py
- [ ] T005 [P] Add src/tax.py (depends on T004)
- [ ] T006 [P] Add src/mail.py
- [ ] T007 Update README.md

## Notes

- [P] tasks touch different files
";

pub const KIRO: &str = "\
# Implementation Plan

- [x] 1. Set up
  - _Requirements: 1.1_
- [ ] 2. Models
  - Keep them plain
  - [ ] 2.1 (P) User
    - Create `lib/user.ts` with `User.name`
    - _Boundary: UserModel, lib/ids.ts_
  - [-] 2.2 Team (P)
    - _Boundary:_ lib/team.ts
- [ ]* 3. Docs
  - _Depends: 1_
- [ ] 4. Wire up
  - _Depends:_ 2, 3
";

pub const OPENSPEC: &str = "\
## 1. Core

- [x] 1.1 Create src/init.ts
- [x] 1.2 Test it

## Phase 2: Command

- [x] 2.1 Add it to `src/cli.ts`
- [ ] 2.2 Try it
";

fn files(plan: &Plan) -> Vec<String> {
    plan.tasks.iter().map(|task| task.files.join(" ")).collect()
}

#[test]
fn spec_kit_items_are_tasks_and_marked_neighbours_run_together() {
    let plan = read(SPEC_KIT);
    assert_eq!(ids(&plan), ["T001", "T002", "T003", "T004", "T005", "T006", "T007"]);
    assert_eq!(files(&plan)[..3], ["src/shop/__init__.py", "src/cart.py", "src/items.py"]);
    assert_eq!(plan.graph().waves(), [vec![0], vec![1, 2], vec![3, 5], vec![4], vec![6]]);
    assert!(plan.tasks[0].ticked && !plan.tasks[1].ticked && !plan.is_sequential());
    assert!(!plan.tasks[2].text.contains("Checkpoint") && plan.tasks[4].context.contains("take money"));
}

#[test]
fn kiro_leaves_are_tasks() {
    let plan = read(KIRO);
    assert_eq!(ids(&plan), ["1", "2.1", "2.2", "3", "4"]);
    assert_eq!(files(&plan), ["", "lib/user.ts lib/ids.ts", "lib/team.ts", "", ""]);
    assert_eq!(plan.graph().needs, [vec![], vec![0], vec![0], vec![0], vec![1, 2, 3]]);
    assert_eq!((&*plan.tasks[1].title, &*plan.tasks[2].title), ("User", "Team"));
    assert!(plan.tasks[2].context.contains("Keep them plain"));
    assert!(warned(&plan, "in no task").is_empty());
}

#[test]
fn an_openspec_group_is_one_task() {
    let plan = read(OPENSPEC);
    let read: Vec<_> = plan.tasks.iter().map(|task| (&*task.id, &*task.title, task.ticked)).collect();
    assert_eq!(read, [("1", "Core", true), ("2", "Command", false)]);
    assert_eq!(files(&plan), ["src/init.ts", "src/cli.ts"]);
}

#[test]
fn numbered_boxes_under_a_task_heading_are_its_steps() {
    assert_eq!(ids(&read("### Task 1: A\n- [ ] 1.1 Go\n- [ ] 1.2 Go on\n")), ["1"]);
}

#[test]
fn an_item_keeps_the_code_after_it() {
    assert!(read("- [ ] T1 Write\n\n```rust\nfn a() {}\n```\n- [ ] T2 Go\n").tasks[0].text.ends_with("{}\n```\n"));
}
