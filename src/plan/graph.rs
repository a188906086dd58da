//! The order of tasks: what each depends on, and whose files it must wait for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::error::{CycleStep, PlanError};
use super::path::folders_above;
use super::pattern::Pattern;
use super::scope::exclusive;
use super::{MAX_EDGES, Task};

/// What a task waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Waits {
    AllEarlier,
    For(Vec<usize>),
}

/// Tasks are indices into `Plan::tasks`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    /// Logical dependencies. "All earlier tasks" is reduced to those that no earlier task depends on.
    pub needs: Vec<Vec<usize>>,
    /// For each path that a task shares, the nearest earlier task in `order` that holds it, also when that is in
    /// `needs`. A task with an empty scope shares with every task. Lockfiles are exempt.
    pub after: Vec<Vec<usize>>,
    /// Topological, following the plan where it can.
    pub order: Vec<usize>,
}

impl Graph {
    pub(super) fn new(tasks: &[Task]) -> Result<Graph, PlanError> {
        let needs = needs(tasks)?;
        let order = order(&needs).map_err(|cycle| {
            let step = |task: &Task| CycleStep {
                id: task.id.clone(),
                line: task.waits_line(),
                implied: task.waits == Waits::AllEarlier,
            };
            PlanError::Cycle(cycle.into_iter().map(|index| step(&tasks[index])).collect())
        })?;
        Ok(Graph { after: after(tasks, &order), needs, order })
    }

    /// Everything that `task` directly waits for. A task can come twice.
    pub fn waits_for(&self, task: usize) -> impl Iterator<Item = usize> {
        self.needs[task].iter().chain(&self.after[task]).copied()
    }

    /// Groups of tasks that can run together once the groups before have landed.
    pub fn waves(&self) -> Vec<Vec<usize>> {
        let depths = self.depths();
        let mut waves = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
        for (task, depth) in depths.into_iter().enumerate() {
            waves[depth].push(task);
        }
        waves
    }

    /// A longest run of tasks in which each waits for the one before.
    pub fn longest_chain(&self) -> Vec<usize> {
        let depths = self.depths();
        let rank = |&task: &usize| (depths[task], Reverse(task));
        let last = (0..depths.len()).max_by_key(rank);
        let mut chain: Vec<usize> =
            std::iter::successors(last, |&task| self.waits_for(task).max_by_key(rank)).collect();
        chain.reverse();
        chain
    }

    /// For each task, the number of tasks in the longest chain that starts with it.
    pub fn remaining_chains(&self) -> Vec<usize> {
        let mut lengths = vec![1; self.order.len()];
        for &task in self.order.iter().rev() {
            for earlier in self.waits_for(task) {
                lengths[earlier] = lengths[earlier].max(lengths[task] + 1);
            }
        }
        lengths
    }

    fn depths(&self) -> Vec<usize> {
        let mut depths = vec![0; self.order.len()];
        for &task in &self.order {
            depths[task] = self.waits_for(task).map(|earlier| depths[earlier] + 1).max().unwrap_or(0);
        }
        depths
    }
}

fn needs(tasks: &[Task]) -> Result<Vec<Vec<usize>>, PlanError> {
    let mut frontier = BTreeSet::new();
    let mut edges = 0;
    let mut all = Vec::with_capacity(tasks.len());
    for (index, task) in tasks.iter().enumerate() {
        let needs: Vec<usize> = match &task.waits {
            Waits::AllEarlier => frontier.iter().copied().collect(),
            Waits::For(named) => named.clone(),
        };
        edges += needs.len();
        if edges > MAX_EDGES {
            return Err(PlanError::TooManyDependencies { line: task.waits_line() });
        }
        for need in &needs {
            frontier.remove(need);
        }
        frontier.insert(index);
        all.push(needs);
    }
    Ok(all)
}

/// The order, or a cycle.
fn order(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut unmet: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut dependents = vec![Vec::new(); needs.len()];
    for (task, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| dependents[need].push(task));
    }
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&task| unmet[task] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(needs.len());
    while let Some(Reverse(task)) = ready.pop() {
        order.push(task);
        for &dependent in &dependents[task] {
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                ready.push(Reverse(dependent));
            }
        }
    }
    // Every task that is left needs another that is left, so a walk among them must come round.
    let is_left = |task: &usize| unmet[*task] > 0;
    let mut walk = Vec::new();
    let mut place = vec![None; needs.len()];
    let mut next = (0..needs.len()).find(is_left);
    while let Some(task) = next {
        if let Some(start) = place[task].replace(walk.len()) {
            return Err(walk.split_off(start));
        }
        walk.push(task);
        next = needs[task].iter().copied().find(is_left);
    }
    Ok(order)
}

fn after(tasks: &[Task], order: &[usize]) -> Vec<Vec<usize>> {
    let mut after = vec![Vec::new(); tasks.len()];
    let mut holders = Holders::default();
    let mut barrier = None;
    let mut since_barrier = Vec::new();
    for &task in order {
        let mut earlier = BTreeSet::from_iter(barrier);
        if tasks[task].scope.is_empty() {
            earlier.extend(since_barrier.drain(..));
            holders = Holders::default();
            barrier = Some(task);
        } else {
            for pattern in tasks[task].scope.iter().flat_map(|entry| exclusive(&entry.path)) {
                holders.take(pattern, task, &mut earlier);
            }
            earlier.remove(&task);
            since_barrier.push(task);
        }
        after[task] = earlier.into_iter().collect();
    }
    after
}

/// The last task to hold each entry, by the entry's base folder: only entries above or below a folder can meet
/// one in it, which spares comparing every task with every other.
#[derive(Default)]
struct Holders(BTreeMap<String, Vec<(Pattern, usize)>>);

impl Holders {
    /// Gives `pattern` to `task`, and adds those who held any of it to `earlier`.
    fn take(&mut self, pattern: Pattern, task: usize, earlier: &mut BTreeSet<usize>) {
        let key = if pattern.base().is_empty() { String::new() } else { format!("{}/", pattern.base()) };
        for held in folders_above(&key).skip(1).filter_map(|folder| self.0.get(folder)) {
            earlier.extend(held.iter().filter(|(other, _)| other.meets(&pattern)).map(|(_, holder)| holder));
        }
        let mut emptied = Vec::new();
        for (folder, held) in self.0.range_mut(key.clone()..).take_while(|(folder, _)| folder.starts_with(&key)) {
            held.retain(|(other, holder)| {
                if !other.meets(&pattern) {
                    return true;
                }
                earlier.insert(*holder);
                // Whoever wants a covered entry next meets this one, and so comes after its holder too.
                !pattern.covers(other)
            });
            emptied.extend(held.is_empty().then(|| folder.clone()));
        }
        for folder in emptied {
            self.0.remove(&folder);
        }
        self.0.entry(key).or_default().push((pattern, task));
    }
}
