//! Reads the usual form of a plan.

use super::*;

pub fn parse(source: &str, layout: &Layout) -> Result<Plan, PlanError> {
    let (mut tasks, mut preamble, mut offset) = (Vec::<Task>::new(), String::new(), 0);
    for (index, line) in source.split_inclusive('\n').enumerate() {
        let heading = line.trim_start_matches('#').strip_prefix(" Task ").filter(|_| line.starts_with('#'));
        if let Some((id, title)) = heading.and_then(|rest| rest.split_once(':')) {
            tasks.push(Task {
                id: id.into(),
                title: title.trim().into(),
                line: index + 1,
                text: String::new(),
                files: vec![],
                scope: vec![],
                depends_on: None,
                ticked: false,
                model: None,
                has_code: false,
                waits: Waits::AllEarlier,
                open_boxes: vec![],
            });
        }
        match tasks.last_mut() {
            None => preamble += line,
            Some(task) => read_line(task, line, offset, layout),
        }
        offset += line.len();
    }
    if tasks.is_empty() {
        return Err(PlanError::NoTasks);
    }
    let declared = |task: &mut Task| Some(Dependencies { task: task.id.clone(), depends_on: task.depends_on.take()? });
    let declared: Vec<_> = tasks.iter_mut().filter_map(declared).collect();
    let title = source.lines().find_map(|line| line.strip_prefix("# ")).unwrap_or_default().into();
    let (constraints, warnings, graph) = Default::default();
    Plan { title, source: source.into(), preamble, constraints, spec: None, tasks, warnings, graph }
        .with_dependencies(&declared)
}

fn read_line(task: &mut Task, line: &str, offset: usize, layout: &Layout) {
    task.text += line;
    task.has_code |= line.starts_with("```");
    task.open_boxes.extend(line.starts_with("- [ ]").then_some(offset + 3));
    task.ticked = (task.ticked || line.starts_with("- [x]")) && task.open_boxes.is_empty();
    if let Some(model) = line.strip_prefix("**Model:**") {
        task.model = Some(model.trim().into());
    } else if let Some(list) = line.strip_prefix("**Depends on:**") {
        let ids = list.split([' ', ',', '\n']).filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        task.depends_on = Some(ids.map(str::to_owned).collect());
    } else if ["- Create:", "- Modify:", "- Test:", "- Delete:"].iter().any(|verb| line.starts_with(verb))
        && let Some(path) = line.split('`').nth(1).and_then(|raw| clean_path(raw, layout.root.as_deref()))
    {
        task.files.push(path.clone());
        task.scope.push(ScopeEntry { path, origin: Origin::Declared });
    }
}

/// `text` with every box open.
pub fn untick(text: &str) -> String {
    text.replace("- [x]", "- [ ]")
}

/// The block under a marker such as `**Figma:**`.
pub fn fields(task_text: &str, marker: &str) -> Option<String> {
    Some(task_text.split_once(marker)?.1.trim().split("\n\n").next()?.to_owned())
}
