//! The branches of a `parallel`, and which of them the one being checked has waited for.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Range;

use crate::order;

pub struct Fork {
    needs: Vec<Vec<usize>>,
    /// Each branch's descendants in the tree of first needs, as a range of numbers. That answers for a chain at once,
    /// where searching it from every link would take time that grows with its square.
    below: Vec<Range<usize>>,
    current: usize,
    /// All that the current branch needs, directly or not.
    awaited: OnceCell<HashSet<usize>>,
}

impl Fork {
    /// `needs[i]` lists the branches that `i` needs.
    pub fn new(needs: Vec<Vec<usize>>) -> Self {
        let (sorted, mut sizes) = (order::sorted(&needs), vec![1; needs.len()]);
        for &branch in sorted.iter().rev() {
            needs[branch].first().into_iter().for_each(|&parent| sizes[parent] += sizes[branch]);
        }
        let (mut below, mut next_root) = (vec![0..0; needs.len()], 0);
        for branch in sorted {
            let free = needs[branch].first().map_or(&mut next_root, |&parent| &mut below[parent].end);
            let start = std::mem::replace(free, *free + sizes[branch]);
            below[branch] = start..start + 1;
        }
        Self { needs, below, current: 0, awaited: OnceCell::new() }
    }

    pub fn current(&self) -> usize {
        self.current
    }

    pub fn enter(&mut self, branch: usize) {
        (self.current, self.awaited) = (branch, OnceCell::new());
    }

    pub fn has_waited_for(&self, branch: usize) -> bool {
        let search = || {
            let (mut awaited, mut pending) = (HashSet::new(), vec![self.current]);
            while let Some(next) = pending.pop() {
                pending.extend(self.needs[next].iter().filter(|&&need| awaited.insert(need)));
            }
            awaited
        };
        let own = &self.below[self.current];
        branch == self.current
            || (!own.is_empty() && self.below[branch].contains(&own.start))
            || self.needs[self.current].iter().take(16).any(|&need| need == branch)
            || self.awaited.get_or_init(search).contains(&branch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_agree_with_a_plain_search() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let needs: Vec<Vec<_>> =
                (0..8).map(|_| (0..random.usize(..3)).map(|_| random.usize(..8)).collect()).collect();
            let mut fork = Fork::new(needs.clone());
            for current in 0..8 {
                let further = |earlier: HashSet<usize>, _| {
                    earlier.iter().flat_map(|&one| &needs[one]).chain(&earlier).copied().collect()
                };
                let reached = (0..8).fold(HashSet::from([current]), further);
                fork.enter(current);
                assert_eq!(
                    HashSet::from_iter((0..8).filter(|&branch| fork.has_waited_for(branch))),
                    reached,
                    "{needs:?}"
                );
            }
        }
    }
}
