//! Dependency order and cycles, over things numbered by their place in a list.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use petgraph::graph::DiGraph;

/// For each thing, the things that need it. `needs[i]` lists what `i` needs.
pub fn dependants(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut dependants = vec![Vec::new(); needs.len()];
    for (index, own) in needs.iter().enumerate() {
        own.iter().for_each(|&need| dependants[need].push(index));
    }
    dependants
}

/// Dependency order, and list order where that leaves a choice. What is in or behind a cycle is left out.
pub fn sorted(needs: &[Vec<usize>]) -> Vec<usize> {
    let dependants = dependants(needs);
    let mut unmet: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&index| unmet[index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(needs.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &dependant in &dependants[index] {
            unmet[dependant] -= 1;
            if unmet[dependant] == 0 {
                ready.push(Reverse(dependant));
            }
        }
    }
    order
}

/// Each group of things that need one another, in list order.
pub fn cycles(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let edges = needs.iter().enumerate().flat_map(|(from, own)| own.iter().map(move |&to| (from, to)));
    let graph = DiGraph::<(), (), usize>::from_edges(edges);
    let mut cycles: Vec<Vec<usize>> = petgraph::algo::kosaraju_scc(&graph)
        .into_iter()
        .map(|group| group.into_iter().map(|node| node.index()).collect::<Vec<_>>())
        .filter(|group| group.len() > 1 || needs[group[0]].contains(&group[0]))
        .collect();
    cycles.iter_mut().for_each(|group| group.sort_unstable());
    cycles.sort();
    cycles
}

/// For each thing, the length of the longest chain that waits for it, itself included.
pub fn chain_lengths(needs: &[Vec<usize>]) -> Vec<usize> {
    let mut lengths = vec![1; needs.len()];
    for index in sorted(needs).into_iter().rev() {
        for &need in &needs[index] {
            lengths[need] = lengths[need].max(lengths[index] + 1);
        }
    }
    lengths
}
