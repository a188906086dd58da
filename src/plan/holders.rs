//! Which task held a path last, without comparing every task with every other.

use std::collections::{BTreeMap, BTreeSet};

use super::pattern::Pattern;

/// Patterns that start alike, such as `**/a.rs` and `**/b.rs`, can only be compared pair by pair.
pub const MAX_COMPARISONS: usize = 5_000_000;

#[derive(Default)]
pub struct Holders {
    /// By [`Pattern::prefix`]. Two entries can meet only if one's prefix starts the other's.
    held: BTreeMap<String, Vec<(Pattern, usize)>>,
    prefix_lengths: BTreeSet<usize>,
    comparisons: usize,
}

impl Holders {
    /// Gives `pattern` to `task`, and adds those who held any of it to `earlier`.
    pub fn take(&mut self, pattern: Pattern, task: usize, earlier: &mut BTreeSet<usize>) {
        let prefix = pattern.prefix();
        let shorter = self.prefix_lengths.range(..prefix.len()).filter_map(|&length| prefix.get(..length));
        for held in shorter.filter_map(|start| self.held.get(start)) {
            self.comparisons += held.len();
            earlier.extend(held.iter().filter(|(other, _)| other.meets(&pattern)).map(|(_, holder)| holder));
        }
        let mut emptied = Vec::new();
        for (longer, held) in self.held.range_mut(prefix.clone()..).take_while(|(other, _)| other.starts_with(&prefix))
        {
            self.comparisons += held.len();
            held.retain(|(other, holder)| {
                if !other.meets(&pattern) {
                    return true;
                }
                earlier.insert(*holder);
                // Whoever wants a covered entry next meets this one, and so comes after its holder too.
                !pattern.covers(other)
            });
            emptied.extend(held.is_empty().then(|| longer.clone()));
        }
        for longer in emptied {
            self.held.remove(&longer);
        }
        self.prefix_lengths.insert(prefix.len());
        self.held.entry(prefix).or_default().push((pattern, task));
    }

    pub fn release_all(&mut self) {
        self.held.clear();
    }

    pub fn is_overworked(&self) -> bool {
        self.comparisons > MAX_COMPARISONS
    }
}
