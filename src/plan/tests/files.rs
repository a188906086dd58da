use super::*;

#[track_caller]
fn assert_files(section: &str, expected: &[&str]) {
    let plan = read(&format!("### Task 1: A\n\n{section}\n\n- [ ] **Step 1:** Edit `not/this.rs`\n"));
    assert_eq!(plan.tasks[0].files, expected, "{section}");
}

fn scope(body: &str, tracked: &[&str]) -> Vec<String> {
    read_in(&format!("### Task 1: A\n\n{body}\n"), tracked).tasks[0].paths()
}

#[test]
fn every_layout_gives_the_same_files() {
    for section in [
        "**Files:**\n- Create: `src/a.rs`\n- Modify: `src/b.rs`",
        "**Files**:\n\n* **Create:** src/a.rs\n\n* **Modify**: src/b.rs",
        "Files:\n1. `src/a.rs`\n2. `src/b.rs`",
        "**Files:** Create `src/a.rs` · Modify `src/b.rs`",
        "**Files:** `src/a.rs`,\n`src/b.rs`. **Produces:** `src/c.rs`",
        "**Files:**\n- Modify: `src/a.rs`,\n  `src/b.rs`\n\n**Interfaces:**\n- Update `src/c.rs` later",
        "**Files:**\n- Create:\n  - `src/a.rs`\n    - like `src/c.rs`\n  - `src/b.rs`\n- Read:\n  - `src/d.rs`",
        "**Files:**\nCreate: `src/a.rs`\nRead: `src/c.rs`\nModify: `src/b.rs`",
        "**Files:**\n```\nsrc/a.rs (new)\nsrc/b.rs  # like src/c.rs\n```",
        "**Files:**\n```text\nsrc/\n├── a.rs\n└── b.rs\n```",
        "**Files:**\n\n| File/folder | Action | Why |\n|---|---|---|\n| `src/a.rs` | Create | Check `x.rs` |\n\
         | src/b.rs | Modify | |\n| `src/c.rs` | Read | |",
        "**Files to Create:**\n- `src/a.rs`\n\n**Files to Read:**\n- `src/c.rs`\n\n**Modified files:**\n- `src/b.rs`",
        "**File:** `src/a.rs`\n\n**File: `src/b.rs`**",
        "#### Files\n\n- [`src/a.rs`](../src/a.rs)\n- [src/b.rs](../src/b.rs)",
        "- **Files (all in `src/`):**\n  - `src/a.rs`\n  - `src/b.rs`\n- **Why:** `src/c.rs`",
        "**Files:**\n- [ ] Create: `src/a.rs`\n- [ ] Modify: `src/b.rs`",
        "**文件：**\n- 创建：`src/a.rs`（新）\n- 修改：`src/b.rs`\n- 参考：`src/c.rs`",
        "**Arquivos:**\n- Criar: `src/a.rs` e `src/b.rs`",
        "**Файлы:**\n- Создать: `src/a.rs`\n- Изменить: `src/b.rs`",
    ] {
        assert_files(section, &["src/a.rs", "src/b.rs"]);
    }
}

#[test]
fn entries_give_their_writable_paths() {
    let cases: &[(&str, &[&str])] = &[
        ("Move: `a/x.ts` → `b/x.ts`", &["a/x.ts", "b/x.ts"]),
        ("Rename a/x.ts to b/x.ts", &["a/x.ts", "b/x.ts"]),
        ("Regenerate when needed: `a.lock`", &["a.lock"]),
        ("Inspect/Modify: `a.rs`", &["a.rs"]),
        ("Create `a.rs`; read `b.rs`; modify `Makefile`", &["a.rs", "Makefile"]),
        (
            "Modify: `a.rs:12`, `b.rs:3,9`, `c.rs:~40`, `:587+`, `d.rs:run`, e.rs:1-2",
            &["a.rs", "b.rs", "c.rs", "d.rs", "e.rs"],
        ),
        ("Test: `tests/a.py::test_one`", &["tests/a.py"]),
        ("Modify: `cart.py` (rename `Cart.total`, see `b.py`)", &["cart.py"]),
        ("Modify: `cart.py` — like `lib/b.py`, `lib/c.py`", &["cart.py"]),
        ("Modify: `cart.py` to import `b.py` and `c.py`", &["cart.py"]),
        ("Modify: `cart.py`, `Cart.total`", &["cart.py"]),
        ("`Makefile`: add a rule for `a.c`", &["Makefile"]),
        ("Modify: all files in `src/tasks/`", &["src/tasks/"]),
        ("Create: src/shop/__init__.py, src/\\_\\_main\\_\\_.py", &["src/shop/__init__.py", "src/__main__.py"]),
        ("Create: app/(store)/[id]/page.tsx (new)", &["app/(store)/[id]/page.tsx"]),
        ("Create: `bin/tool`, `VERSION`, `.gitignore`", &["bin/tool", "VERSION", ".gitignore"]),
        ("Delete: `app/old page.tsx`, `src\\win\\a.cs`", &["app/old page.tsx", "src/win/a.cs"]),
        ("Modify: `src/**/*.rs`, `sh/{a, b}.rs`", &["src/**/*.rs", "sh/{a,b}.rs"]),
        ("Modify: `/home/me/repo/src/a.rs`, `./b.rs`", &["src/a.rs", "b.rs"]),
        ("test/a.rs", &["test/a.rs"]),
        ("check_all.py", &["check_all.py"]),
    ];
    for (entry, expected) in cases {
        assert_files(&format!("**Files:**\n- {entry}"), expected);
    }
}

#[test]
fn what_is_only_read_or_run_is_not_writable() {
    for entry in [
        "Read: `a.rs`",
        "Reference: `a.rs`",
        "Review: all files in `src/`",
        "Verify `a.rs`",
        "Inspect: `a.rs`",
        "Keep: `a.rs`",
        "Do not modify: `a.rs`",
        "Test (read-only): `a.rs`",
        "`a.rs` (read-only)",
        "Test: `pytest tests/a.py`",
        "Test: pytest tests/a.py -k cart",
        "Test: `./run.sh tests/a.txt`",
        "Modify: the Node.js client and/or server",
        "None (verification only)",
        "N/A",
        "No new files — verify `a.rs`",
        "Read: `a.rs`\n\n`b/c.rs` is not changed.",
    ] {
        assert_files(&format!("**Files:**\n- {entry}"), &[]);
    }
}

#[test]
fn paths_outside_the_repository_are_warned_of() {
    for path in [
        "/etc/hosts",
        "~/.zshrc",
        "../a.rs",
        "a/../../b.rs",
        ".git/config",
        "a/.GIT/x",
        "C:\\a.rs",
        "$HOME/a.rs",
        "{..,a}/b.rs",
    ] {
        let plan = read(&format!("### Task 1: A\n**Files:**\n- Modify: `{path}`\n"));
        assert!(plan.tasks[0].scope.is_empty() && plan.tasks[0].files.is_empty(), "{path}");
        assert_eq!(warned(&plan, "outside the repository"), [3], "{path}");
    }
}

#[test]
fn only_a_task_that_says_nothing_of_files_is_warned_of() {
    assert_eq!(warned(&read("## Task 1: A\n**Files:** none\n## Task 2: B\n"), "no files"), [3]);
}

#[test]
fn a_bare_name_is_a_sibling_unless_it_is_at_the_root() {
    let line = "**Files:** `a/x.ts`, `y.ts`, `README.md`";
    assert_eq!(scope(line, &["a/x.ts", "y.ts"]), ["a/x.ts", "y.ts", "a/README.md"]);
    assert_eq!(scope(line, &[]), ["a/x.ts", "a/y.ts", "README.md"]);
}

#[test]
fn a_path_in_a_sub_project_is_found_if_it_is_the_only_one() {
    let plan = read_in(
        "## Task 1: A\n**Files:**\n- Modify: `src/a.rs`\n- Modify: `src/lib.rs`\n- Modify: `src/new.rs`\n\
         - Modify: `src/typo.rs`\n- Modify: `ui/*.css`\n## Task 2: B\n**Files:**\n- Create: `src/new.rs`\n",
        &["cli/src/a.rs", "xsrc/a.rs", "cli/src/lib.rs", "web/src/lib.rs", "cli/src/new.rs", "web/ui/a.css"],
    );
    assert_eq!(plan.tasks[0].paths(), ["cli/src/a.rs", "src/lib.rs", "src/new.rs", "src/typo.rs", "web/ui/*.css"]);
    assert_eq!((&*plan.tasks[0].files[0], plan.tasks[0].scope[0].origin), ("src/a.rs", Origin::Resolved));
    assert_eq!((warned(&plan, "could be"), warned(&plan, "is not tracked")), (vec![4], vec![6]));
}

#[test]
fn a_placeholder_is_a_wildcard() {
    assert_eq!(scope("**Files:** `db/<time>_add.sql`, `src/.../A.kt`", &[]), ["db/*_add.sql", "src/**/A.kt"]);
}

#[test]
fn git_add_adds_the_files_that_it_names() {
    let cases: &[(&str, &[&str])] = &[
        ("```bash\ngit add -f b.rs \\\n  'c d.rs' && git commit -m \"x.rs\"\n```", &["b.rs", "c d.rs"]),
        ("- [ ] Commit: `git add b.rs 2>/dev/null; git rm c.rs`", &["b.rs", "c.rs"]),
        ("```sh\ncd web\ngit add b.ts web/c.ts ../d.ts\n```", &["web/b.ts", "web/c.ts", "d.ts"]),
        ("```sh\ngit add src/ docs/\n```", &["docs/"]),
        ("```sh\ngit add . -A * <files>\ngit add $FILE ../x .git/y\n# git add z\n```", &[]),
        ("```markdown\ngit add example.rs\n```", &[]),
        ("```sh\ngit init /tmp/x\ngit add fixture.txt\n```", &[]),
        ("```sh\ncat > x <<'END'\ngit add quoted.rs\nEND\n```", &[]),
        ("Do not `git add .env`.", &[]),
    ];
    for (steps, added) in cases {
        assert_eq!(scope(&format!("**Files:** `src/a.rs`\n\n**Steps:**\n\n{steps}"), &[])[1..], **added, "{steps}");
    }
}

#[test]
fn a_manifest_brings_its_lockfile() {
    assert_eq!(scope("**Files:** `a/Cargo.toml`", &[]), ["a/Cargo.toml", "a/Cargo.lock", "Cargo.lock"]);
    assert_eq!(scope("**Files:** `a/package.json`", &["a/package.json", "yarn.lock"]), ["a/package.json", "yarn.lock"]);
}
