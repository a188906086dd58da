//! Which tasks of an edited plan are the ones that a run knows.

use std::collections::{HashMap, HashSet};

use super::event::Key;
use super::run::Run;
use crate::plan::{self, Plan, untick};

/// A title without the differences that an editor or a trailer makes.
pub fn identity(title: &str) -> String {
    crate::ui::text::one_line(title).to_lowercase()
}

/// A task's words, without its ticks, its layout, or the numbers that change when the plan is renumbered.
pub(super) fn substance(task: &plan::Task) -> Vec<String> {
    let text = untick(&task.text);
    let lines = text.lines().skip(1).map(plan::before_dependencies);
    let own = format!("{}.", task.id);
    let mut kept = Vec::new();
    for line in lines {
        let (mut before, mut is_item) = ("", false);
        for word in line.split_whitespace() {
            let bare = word.trim_start_matches(['*', '(']);
            let counts = plan::is_counted(before) && bare.starts_with(|c: char| c.is_ascii_digit());
            if !(counts || (is_item && bare.starts_with(&own))) {
                kept.push(word.to_owned());
            }
            is_item = (is_item || before.is_empty()) && !word.contains(char::is_alphanumeric);
            before = if bare.is_empty() { word } else { bare };
        }
    }
    kept
}

/// For each task of the plan, the key of the run's task of that title, or a new one. `old` are the texts before an edit.
pub(super) fn keys(run: &Run, plan: &Plan, old: &HashMap<Key, &plan::Task>) -> Vec<Key> {
    let mut by_title: HashMap<String, (Vec<Key>, Vec<usize>)> = HashMap::new();
    let current: HashSet<_> = run.order.iter().collect();
    let former = run.all()[1..].iter().filter(|task| task.import.is_none() && !current.contains(&task.key()));
    for task in run.planned().chain(former) {
        by_title.entry(identity(&task.def.title)).or_default().0.push(task.key());
    }
    for (index, task) in plan.tasks.iter().enumerate() {
        by_title.entry(identity(&task.title)).or_default().1.push(index);
    }
    let mut found = HashMap::new();
    for (mut known, mut wanted) in by_title.into_values() {
        // Among namesakes, only the same words make a task the one that has landed.
        if !old.is_empty() && (known.len() > 1 || wanted.len() > 1) {
            let mut by_words: HashMap<_, (Vec<Key>, Vec<usize>)> = HashMap::new();
            for (key, task) in known.iter().filter_map(|key| old.get_key_value(key)) {
                by_words.entry(substance(task)).or_default().0.push(*key);
            }
            wanted.iter().for_each(|&index| by_words.entry(substance(&plan.tasks[index])).or_default().1.push(index));
            let mut taken = HashSet::new();
            for (mut alike, places) in by_words.into_values() {
                if alike.len() > places.len() {
                    alike.sort_by_key(|&key| run[key].is_landed());
                }
                found.extend(places.into_iter().zip(alike).inspect(|&(_, key)| _ = taken.insert(key)));
            }
            known.retain(|&key| !taken.contains(&key) && !run[key].is_landed());
            wanted.retain(|index| !found.contains_key(index));
        }
        found.extend(wanted.into_iter().zip(known));
    }
    let mut unused = (run.next_key().0..).map(Key);
    (0..plan.tasks.len()).filter_map(|index| found.get(&index).copied().or_else(|| unused.next())).collect()
}

/// Whether `new` is a plan of its own, and no edit of `old`. People write each new plan over the last.
pub fn is_another(old: &Plan, new: &Plan) -> bool {
    let [olds, news] =
        [old, new].map(|plan| plan.tasks.iter().map(|task| identity(&task.title)).collect::<HashSet<_>>());
    let kept = olds.intersection(&news).count();
    let has_lost = if old.title == new.title { 2 * kept <= olds.len() } else { kept < olds.len() };
    has_lost && !new.tasks.iter().any(|task| task.ticked) && (old.title != new.title || kept < news.len())
}

/// The titles whose work `new` asks for in other words than `old` did, or as a part of another plan.
pub fn outdated(old: &Plan, new: &Plan) -> HashSet<String> {
    let (title, is_another) = (|task: &plan::Task| identity(&task.title), is_another(old, new));
    let words: HashSet<_> = old.tasks.iter().map(|task| (title(task), substance(task))).collect();
    let stands = |task: &&plan::Task| task.ticked || (!is_another && words.contains(&(title(task), substance(task))));
    let standing: HashSet<_> = new.tasks.iter().filter(stands).map(title).collect();
    new.tasks.iter().map(title).filter(|title| !standing.contains(title)).collect()
}
