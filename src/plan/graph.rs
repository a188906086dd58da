//! The order of tasks: what each depends on, and whose files it must wait for.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use super::error::{CycleStep, PlanError};
use super::holders::Holders;
use super::scope::exclusive;
use super::{MAX_EDGES, Task};

/// What a task waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Waits {
    /// Every task with a lower index than this.
    pub before: usize,
    pub named: Vec<usize>,
    /// Where the plan says so.
    pub line: usize,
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
            let step = |(&task, next): (&usize, &usize)| {
                let Task { id, waits, .. } = &tasks[task];
                CycleStep { id: id.clone(), line: waits.line, implied: !waits.named.contains(next) }
            };
            PlanError::Cycle(cycle.iter().zip(cycle.iter().cycle().skip(1)).map(step).collect())
        })?;
        Ok(Graph { after: after(tasks, &order)?, needs, order })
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

    /// How many times faster than one task after another, with unlimited agents and tasks of equal length.
    pub fn speed_up(&self) -> f64 {
        self.order.len() as f64 / self.longest_chain().len() as f64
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
    // The frontier as it was at each index that some task waits up to.
    let mut frontiers: HashMap<usize, Vec<usize>> = tasks.iter().map(|task| (task.waits.before, Vec::new())).collect();
    let mut edges = 0;
    let mut all = Vec::with_capacity(tasks.len());
    for (index, task) in tasks.iter().enumerate() {
        frontiers.entry(index).and_modify(|then| then.extend(&frontier));
        let mut needs = [&frontiers[&task.waits.before][..], &task.waits.named].concat();
        needs.sort_unstable();
        needs.dedup();
        edges += needs.len();
        if edges > MAX_EDGES {
            return Err(PlanError::TooManyDependencies { line: task.waits.line });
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
pub fn order(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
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

fn after(tasks: &[Task], order: &[usize]) -> Result<Vec<Vec<usize>>, PlanError> {
    let mut after = vec![Vec::new(); tasks.len()];
    let mut holders = Holders::default();
    let mut barrier = None;
    let mut since_barrier = Vec::new();
    for &task in order {
        let mut earlier = BTreeSet::from_iter(barrier);
        if tasks[task].scope.is_empty() {
            earlier.extend(since_barrier.drain(..));
            holders.release_all();
            barrier = Some(task);
        } else {
            for pattern in tasks[task].scope.iter().flat_map(|entry| exclusive(&entry.path)) {
                holders.take(pattern, task, &mut earlier);
                if holders.is_overworked() {
                    return Err(PlanError::TooManyPatterns { line: tasks[task].line });
                }
            }
            earlier.remove(&task);
            since_barrier.push(task);
        }
        after[task] = earlier.into_iter().collect();
    }
    Ok(after)
}
