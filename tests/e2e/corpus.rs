//! The reader against public plans. They belong to their authors, so they are not in this repository:
//! `SDD_CORPUS` names a folder that holds `plans/FORMAT/*.md` and the model-labelled `plans/labels/*.json`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use git_sdd::plan::{Layout, Plan, PlanError, parse};
use serde::Deserialize;

#[derive(Deserialize)]
struct Labels {
    tasks: Vec<Label>,
}

#[derive(Deserialize)]
struct Label {
    id: String,
    /// `None` where the list is ambiguous.
    files: Option<Vec<String>>,
    depends_on: Option<Vec<String>>,
}

fn corpus() -> PathBuf {
    PathBuf::from(env::var_os("SDD_CORPUS").expect("SDD_CORPUS is not set")).join("plans")
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

/// Every plan that has tasks and no mistake of its author's.
fn plans() -> Vec<(PathBuf, Plan)> {
    let paths = children(&corpus()).flat_map(|format| children(&format));
    let read = |path: PathBuf| {
        let source = fs::read_to_string(&path).unwrap();
        match parse(&source, &Layout::default()) {
            Ok(plan) => return Some((path, plan)),
            Err(PlanError::NoTasks) => assert!(!source.contains("# Task 1"), "{path:?}"),
            Err(PlanError::DuplicateId { id, first, second }) => {
                assert!([first, second].iter().all(|line| source.lines().nth(line - 1).unwrap().contains(&id)));
            }
            Err(error) => panic!("{path:?}: {error}"),
        }
        None
    };
    let plans: Vec<_> = paths.filter(|path| path.extension() == Some("md".as_ref())).filter_map(read).collect();
    assert!(!plans.is_empty(), "no plans in {:?}", corpus());
    plans
}

#[test]
#[ignore = "needs SDD_CORPUS"]
fn labelled_tasks_match() {
    let (mut total, mut misread) = (0, Vec::new());
    let plans = plans();
    for path in children(&corpus().join("labels")) {
        let labels: Labels = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let (_, plan) = plans.iter().find(|(plan, _)| plan.file_stem() == path.file_stem()).unwrap();
        assert!(plan.tasks.iter().map(|task| &task.id).eq(labels.tasks.iter().map(|label| &label.id)), "{path:?}");
        for (task, label) in plan.tasks.iter().zip(labels.tasks) {
            total += 1;
            if label.files.is_some_and(|files| files != task.files) || label.depends_on != task.depends_on {
                misread.push(format!("{path:?}, Task {}: {:?} {:?}", task.id, task.files, task.depends_on));
            }
        }
    }
    println!("{} of {total} labelled tasks match; {} plans were read", total - misread.len(), plans.len());
    assert!(total > 0 && misread.len() * 100 <= total, "{misread:#?}");
}

#[test]
#[ignore = "needs SDD_CORPUS"]
fn every_step_is_in_a_task() {
    for (path, plan) in plans() {
        let lines = plan.tasks.iter().flat_map(|task| task.line..task.line + task.text.lines().count());
        let in_a_task: HashSet<usize> = lines.collect();
        for (line, text) in (1..).zip(plan.source.lines()) {
            let item = ["- [ ] ", "- [x] ", "- [X] "].iter().find_map(|mark| text.strip_prefix(mark)).unwrap_or(text);
            let is_step = item.starts_with("**Step ") || (item != text && item.starts_with("T0"));
            // A closing section may number steps of its own, and `check` says that they are in no task.
            if item.starts_with("**Step 1:")
                && !in_a_task.contains(&line)
                && plan.warnings.iter().any(|warning| warning.line == line)
            {
                assert!(plan.tasks.iter().all(|task| task.line < line), "{path:?}:{line}");
                break;
            }
            assert!(!is_step || in_a_task.contains(&line), "{path:?}:{line}: {text}");
        }
    }
}

#[test]
#[ignore = "needs SDD_CORPUS"]
fn line_endings_and_spacing_change_nothing() {
    let reading = |plan: Plan| {
        let tasks = plan.tasks.iter().map(|task| (task.id.clone(), task.paths(), task.depends_on.clone(), task.ticked));
        (tasks.collect::<Vec<_>>(), plan.graph().clone())
    };
    for (path, plan) in plans() {
        let varied = format!("\u{feff}{}", plan.source.replace("\n\n", "\n\n\n").replace('\n', "  \r\n"));
        assert_eq!(reading(parse(&varied, &Layout::default()).unwrap()), reading(plan), "{path:?}");
    }
}
