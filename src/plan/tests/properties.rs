use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::checklists::{KIRO, OPENSPEC, SPEC_KIT};
use super::*;

/// Pieces of paths, harmless and not.
const PATH: &[&str] = &[
    "a",
    "b.rs",
    "/",
    "/",
    "\\",
    "..",
    ".",
    ".git",
    ".GiT",
    "~",
    "*",
    "**",
    "{",
    "}",
    ",",
    ":",
    "12",
    " ",
    "C:",
    "<",
    ">",
    "...",
    "/home/me/repo/",
    "Cargo.toml",
    "é",
    "文",
    "\u{1b}",
    "(",
    ")",
    "[",
    "]",
];
/// Pieces of lines.
const MARKDOWN: &[&str] = &[
    "\n",
    "\n",
    "\n",
    "\r\n",
    "\r",
    "  ",
    "\t",
    "- ",
    "- [ ] ",
    "- [x] ",
    "1. ",
    "> ",
    "## ",
    "**",
    "_",
    "`",
    "```",
    "````",
    "~~~",
    "markdown",
    "---",
    "===",
    "|",
    "<!--",
    "-->",
    "Task ",
    "1",
    "2",
    "1.1",
    "T1",
    " (P) ",
    ": ",
    "：",
    " — ",
    "–",
    "Step 1",
    "**Files:**",
    "Create: ",
    "**Depends on:** ",
    "**Spec:** ",
    "Global Constraints",
    "git add ",
    "cd ",
    "](",
    "\u{feff}",
    "\u{a0}",
    "\u{2028}",
    "\0",
    "İ",
    "├── ",
    " **a: 文件**",
    "\n### Task 2: B\n",
];

fn joined(pieces: Vec<&'static str>, most: usize) -> impl Strategy<Value = String> {
    vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

/// Over so few names that two patterns often meet.
fn pattern() -> impl Strategy<Value = String> {
    vec(select(&["a", "b", "ab", "*", "a*", "*b", "**", "{a,b}"][..]), 1..4).prop_map(|names| names.join("/"))
}

fn assert_confined(plan: &Plan) {
    let paths =
        plan.tasks.iter().flat_map(|task| [task.files.clone(), task.paths()]).flatten().chain(plan.spec.clone());
    for path in paths.flat_map(|path| pattern::expand(&path).unwrap()) {
        let escapes = path.split('/').any(|name| name == ".." || name.eq_ignore_ascii_case(".git"));
        assert!(
            !escapes && !path.is_empty() && !path.starts_with(['/', '~']) && !path.contains(char::is_control),
            "{path:?}"
        );
    }
}

fn waits_for(graph: &Graph, task: usize, other: usize) -> bool {
    graph.waits_for(task).any(|earlier| earlier == other || waits_for(graph, earlier, other))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 500, ..Config::default() })]

    #[test]
    fn no_text_makes_the_parser_panic(
        start in select(&["", "## Task 1: A\n", "## Task 1: A\n**Files:**\n", "- [ ] T1 "][..]),
        rest in joined([MARKDOWN, PATH].concat(), 80),
    ) {
        let source = format!("{start}{rest}");
        fields(&source, "**Files:**");
        if let Ok(plan) = parse(&source, &Layout { root: Some("/home/me/repo".into()), tracked: strings(&["x/a/b.rs"]) }) {
            assert_confined(&plan);
            let mut text = source.clone();
            (0..plan.tasks.len()).for_each(|task| plan.tick(task, &mut text));
            prop_assert_eq!(untick(&text), untick(&source));
        }
    }

    #[test]
    fn no_path_leaves_the_repository(a in joined(PATH.to_vec(), 7), b in joined(PATH.to_vec(), 7)) {
        let source = format!(
            "**Spec:** {a}.md\n## Task 1: A\n**Files:**\n- Create: `{a}`, `{b}`\n- {b}/x.rs, y.rs\n\n```\ncd {a}\ngit add {b}\n```\n"
        );
        assert_confined(&read_in(&source, &["x/a/b.rs"]));
    }

    #[test]
    fn wildcards_match_as_globset_does(pattern in pattern(), path in "(a|b|ab)(/(a|b|ab)){0,3}") {
        prop_assume!(pattern.contains('*') && !pattern.ends_with("**"));
        let glob = globset::GlobBuilder::new(&pattern).literal_separator(true).build().unwrap().compile_matcher();
        prop_assert_eq!(Scope { paths: vec![pattern], ..Scope::default() }.matcher().allows(&path), glob.is_match(&path));
    }

    #[test]
    fn scopes_that_allow_one_path_overlap(a in pattern(), b in pattern(), paths in vec("(a|b|ab)(/(a|b|ab)){0,3}", 30)) {
        let [left, right] = [&a, &b].map(|entry| Scope { paths: vec![entry.clone()], ..Scope::default() }.matcher());
        let shared = paths.iter().any(|path| left.allows(path) && right.allows(path));
        prop_assert!(!shared || overlap(&[a], &[b]));
    }

    #[test]
    fn tasks_that_overlap_never_run_together(entries in vec(vec(pattern(), 0..3), 2..7)) {
        let lists: Vec<String> = entries.iter().map(|paths| paths.iter().map(|path| format!("\n- Modify: `{path}`")).collect()).collect();
        let plan = read(&numbered(&lists.iter().map(|list| (list.as_str(), "none")).collect::<Vec<_>>()));
        for (later, ours) in entries.iter().enumerate() {
            for (earlier, theirs) in entries[..later].iter().enumerate() {
                let shares = ours.is_empty() || theirs.is_empty() || overlap(ours, theirs);
                prop_assert!(!shares || waits_for(plan.graph(), later, earlier), "{later} after {earlier}");
            }
        }
    }
}

#[test]
fn how_a_plan_was_saved_or_typed_does_not_matter() {
    let usual = "# Plan\n## Task 1: A\n**Files:**\n- Create: `a/b.rs`\n- Read: `c.rs`\n```md\n```sh\n# x\n```\n```\n\
                 - [ ] Step 1\n## Task 2: B\n**Files:** `d.rs`\n**Depends on:** Task 1\n- [x] Step 1\n## Task 3: C\n**Depends on:** None\n";
    let variants: [fn(&str) -> String; 7] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\n\n\n"),
        |text| text.replace('\n', "  \t\n"),
        |text| text.replace("Depends on", "Depends\u{a0}on").replace(":** ", ":**\u{a0}"),
        str::to_uppercase,
        str::to_lowercase,
    ];
    let reading = |plan: Plan| {
        let tasks: Vec<_> = plan
            .tasks
            .iter()
            .map(|task| (&task.id, &task.title, task.paths(), &task.depends_on, task.ticked))
            .collect();
        format!("{tasks:?} {:?}", plan.graph()).to_lowercase()
    };
    for source in [usual, &SPEC_KIT.replace("Node.js", "Go"), KIRO, OPENSPEC] {
        for vary in variants {
            assert_eq!(reading(read(&vary(source))), reading(read(source)), "{}", vary(source));
        }
    }
}
