use super::checklists::{KIRO, OPENSPEC, SPEC_KIT};
use super::*;
use crate::protocol::Dependencies;

fn propose(edges: &[(&str, &[&str])]) -> Vec<Dependencies> {
    edges.iter().map(|(task, needs)| Dependencies { task: (*task).to_owned(), depends_on: strings(needs) }).collect()
}

#[test]
fn ticking_changes_only_that_tasks_boxes_outside_code() {
    let template = "\u{feff}- [ ] é\r\n## Task 1: A\r\n- [?] a\r\n  1. [?] b `- [ ]`\r\n```\r\n- [ ] c\r\n```\r\n\
                    - [X] d\r\n\r\nText\r\n\r\n    - [ ] code\r\n## Task 2: B\r\n- [ ] e\r\n## End\r\n- [ ] f";
    let mut text = template.replace('?', " ");
    read(&text).tick(0, &mut text);
    assert_eq!(text, template.replace('?', "x"));
}

#[test]
fn every_format_can_be_ticked_to_the_end() {
    for source in [SPEC_KIT, KIRO, OPENSPEC] {
        let (plan, mut text) = (read(source), source.to_owned());
        (0..plan.tasks.len()).rev().for_each(|task| plan.tick(task, &mut text));
        assert!(read(&text).tasks.iter().all(|task| task.ticked), "{text}");
        assert_eq!(untick(&text), untick(source));
    }
    assert_ne!(untick("a[x] = 1"), untick("a[ ] = 1"));
}

#[test]
fn proposals_replace_the_default_and_keep_what_is_declared() {
    let plan = read(&numbered(&[("`a`", ""), ("`b`", ""), ("`c`", "Task 1"), ("`d`", "all previous")]));
    let inferred = plan.with_dependencies(&propose(&[("2", &[]), ("Task 3", &["2"]), ("4", &[])])).unwrap();
    assert_eq!(inferred.graph().needs, [vec![], vec![], vec![0, 1], vec![2]]);
    assert_eq!(inferred.source, plan.source);
}

#[test]
fn proposals_are_checked() {
    let plan = read(&numbered(&[("`a`", ""), ("`b`", "")]));
    let refusal = |edges| plan.with_dependencies(&propose(edges)).unwrap_err();
    assert!(matches!(refusal(&[("1", &["2"])]), PlanError::Cycle(_)));
    assert!(matches!(refusal(&[("1", &["7"])]), PlanError::UnknownDependency { .. }));
    assert!(matches!(refusal(&[("7", &[])]), PlanError::UnknownTask { .. }));
}

#[test]
fn written_dependencies_keep_every_other_byte() {
    let plan = read("# P\r\n## Task 1: A\r\n\r\nText\r\n## Task 2: B\r\nText\r\n## Task 3: C");
    let inferred = plan.with_dependencies(&propose(&[("1", &[]), ("2", &[]), ("3", &["1", "2"])])).unwrap();
    assert_eq!(
        inferred.write_dependencies(),
        "# P\r\n## Task 1: A\r\n\r\n**Depends on:** none\r\n\r\nText\r\n## Task 2: B\r\n\r\n**Depends on:** none\r\n\r\n\
         Text\r\n## Task 3: C\r\n\r\n**Depends on:** Task 1, Task 2\r\n"
    );
    assert!(warned(&inferred, "sequentially").is_empty());
    assert_eq!(plan.write_dependencies(), plan.source);
}

#[test]
fn written_dependencies_read_back_in_every_format() {
    let plain_list = "## 1. A\n- [ ] 1.1 One\n- [ ] 1.2 Two\n  wrapped\n- [ ] 2. Three\n";
    for source in [SPEC_KIT, KIRO, OPENSPEC, plain_list] {
        let plan = read(source);
        let all = ids(&plan);
        let edges: Vec<_> = all[1..].iter().map(|&id| (id, &all[..1])).collect();
        let inferred = plan.with_dependencies(&propose(&edges)).unwrap();
        let again = read(&inferred.write_dependencies());
        assert_eq!((ids(&again), again.graph()), (all, inferred.graph()), "{}", again.source);
    }
}
