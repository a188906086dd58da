//! `check`, and how plans are found and loaded.

use serde_json::json;

use crate::support::Sandbox;

const PLAN: &str = "\
# Shop

## Task 1: Cart

**Files:**
- Modify: `src/cart.rs`
- Modify: `Cargo.toml`
- Modify: `~/.zshrc`

**Depends on:** none

- [ ] Commit: `git add notes.md`

## Task 2: \"Pay\" <b>\x1b[31m

**Files:** `pay.rs`

**Depends on:** none

## Task 3: Notes

**Files:** `notes.md`

**Depends on:** Task 2
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("shop/src/cart.rs", "");
    sandbox.write("Cargo.toml", "");
    sandbox.write("docs/plans/shop.md", PLAN);
    sandbox.commit_all("Add a plan");
    sandbox
}

#[test]
fn it_shows_scopes_order_and_warnings() {
    let output = sandbox().sdd(&["check", "docs/plans/shop.md"]).expect(0);
    insta::assert_snapshot!(output.stdout, @r#"
    Shop

    Task 1: Cart (line 3)
      scope  shop/src/cart.rs  declared, found in a sub-project
             Cargo.toml        declared
             notes.md          from git add
             Cargo.lock        lockfile

    Task 2: "Pay" <b> (line 14)
      scope  pay.rs  declared

    Task 3: Notes (line 20)
      needs  2
      after  1 (may write the same files)
      scope  notes.md  declared

    Wave 1: 1, 2
    Wave 2: 3
    Longest chain: 1 -> 3
    3 tasks in 2 waves: a speed-up of 1.5x if tasks take equally long
    "#);
    insta::assert_snapshot!(output.stderr, @r#"
    warning: `~/.zshrc` is outside the repository or inside .git, and is left out of the scope
     --> docs/plans/shop.md:8:1
      |
    8 | - Modify: `~/.zshrc`
      | ^^^^^^^^^^^^^^^^^^^^
      |
      = help: write the path from the repository's root

    warning: this line has terminal control codes
      --> docs/plans/shop.md:14:1
       |
    14 | ## Task 2: "Pay" <b>
       | ^^^^^^^^^^^^^^^^^^^^
       |
       = help: remove them; a heading, a file or a dependency on such a line may be missed
    "#);
}

#[test]
fn json_needs_no_repository() {
    let sandbox = sandbox();
    let json = sandbox.sdd_in(&sandbox.home, &["check", "../repo/docs/plans/shop.md", "--json"]).expect(0).json();
    assert_eq!(json["tasks"][0]["files"], json!(["src/cart.rs", "Cargo.toml"]));
    assert_eq!(json["tasks"][0]["scope"], json!(["src/cart.rs", "Cargo.toml", "notes.md", "Cargo.lock"]));
    assert_eq!(json["tasks"][2]["text"], PLAN[PLAN.find("## Task 3").unwrap()..]);
    assert_eq!(json["tasks"][2]["depends_on"], json!(["2"]));
    assert_eq!((&json["waves"], &json["warnings"][0]["line"]), (&json!([["1", "2"], ["3"]]), &json!(8)));
}

#[test]
fn the_graph_escapes_titles() {
    insta::assert_snapshot!(sandbox().sdd(&["check", "docs/plans/shop.md", "--graph"]).expect(0).stdout, @r#"
    flowchart TD
        t0["1: Cart"]
        t1["2: #34;Pay#34; #60;b#62;"]
        t2["3: Notes"]
        t1 --> t2
        t0 -.-> t2
    "#);
}

#[test]
fn without_a_plan_it_lists_those_in_the_usual_places() {
    Sandbox::new().sdd(&["check"]).expect(2).says("docs/superpowers/plans");
    let sandbox = sandbox();
    sandbox.write("specs/001-pay/tasks.md", "- [x] T001 One\n- [ ] T002 Two\n");
    sandbox.write("specs/001-pay/spec.md", "# No tasks here\n");
    sandbox.write(".kiro/specs/a/tasks.md", "- [ ] 1. One\n- [ ] 1. Two\n");
    sandbox.write("openspec/changes/archive/old/tasks.md", PLAN);
    insta::assert_snapshot!(sandbox.sdd_in(sandbox.path("docs"), &["check"]).expect(0).stdout, @r"
    plans/shop.md              3 of 3 to do  Shop
    ../specs/001-pay/tasks.md  1 of 2 to do
    ../.kiro/specs/a/tasks.md  has an error
    ");
}

#[test]
fn a_plan_that_cannot_be_read_exits_2_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&["check", "missing.md"]).expect(2).says("cannot read missing.md");
    for (bytes, cause) in [
        (b"# Plan\n## Task 1: caf\xe9\n".to_vec(), "line 2 is not UTF-8"),
        (vec![b' '; 10_000_001], "limit of 10 MB"),
        (b"## Task 1: A\n**Depends on:** Task 1\n".to_vec(), "bad.md: dependency cycle: Task 1 -> Task 1"),
    ] {
        sandbox.write("bad.md", bytes);
        sandbox.sdd(&["check", "bad.md"]).expect(2).says(cause);
    }
}
