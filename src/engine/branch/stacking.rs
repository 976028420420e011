//! Items that take turns on a file. If they are to be landed on one branch, the later starts from the earlier one's
//! work, so that the wait spares a conflict. It does not need that item: it runs even if the other fails.

use std::collections::HashMap;

use crate::engine::context::scope::Scope;
use crate::engine::limits::schedule::Task;
use crate::order;
use crate::pipeline::compiled::{Action, Step};
use crate::plan::items::ListItem;

/// Whether an `integrate` is going to land the items of this `for_each`, as far as can be told now.
pub fn will_be_integrated(scope: &Scope<'_>) -> bool {
    let mut pending: Vec<&Step> = scope.engine.plan.units.values().flat_map(|unit| &unit.steps().phases).collect();
    while let Some(step) = pending.pop() {
        if step.when.as_ref().is_none_or(|when| when.holds(&scope.context).unwrap_or_default()) {
            if matches!(&step.action, Action::Integrate(integrate) if integrate.from == scope.path.id()) {
                return true;
            }
            pending.extend(step.children());
        }
    }
    false
}

/// Has each task wait for those whose work it started from, in this run or in the one that it takes over from.
pub fn restore_order(scope: &Scope<'_>, entries: &[ListItem], tasks: &mut [Task]) {
    let (state, earlier) = (scope.engine.ledger.state.read(), &scope.engine.plan.earlier);
    let places: HashMap<_, _> =
        entries.iter().zip(0..).map(|(entry, place)| (scope.path.indexed(&entry.key), place)).collect();
    let by_tip: HashMap<_, _> =
        entries.iter().zip(0..).filter_map(|(entry, place)| Some((&earlier.get(&entry.key)?.commit, place))).collect();
    for (place, (entry, task)) in entries.iter().zip(&mut *tasks).enumerate() {
        task.after = match state.steps.get(&scope.path.indexed(&entry.key)).filter(|item| item.start.base.is_some()) {
            Some(item) => item.start.after.iter().filter_map(|other| places.get(other).copied()).collect(),
            None => earlier.get(&entry.key).and_then(|work| by_tip.get(&work.base).copied()).into_iter().collect(),
        };
        task.after.retain(|other| *other != place && !task.needs.contains(other));
    }
    // A new plan may have turned the order round.
    let graph: Vec<_> = tasks.iter().map(|task| [&task.needs[..], &task.after].concat()).collect();
    order::cycles(&graph).into_iter().flatten().for_each(|place| tasks[place].after.clear());
}

/// The tasks whose work the one at `place` starts from, besides those that it needs.
pub fn predecessors(tasks: &[Task], place: usize, has_begun: bool, has_passed: impl Fn(usize) -> bool) -> Vec<usize> {
    let task = &tasks[place];
    if has_begun || task.footprint.is_empty() {
        return task.after.iter().copied().filter(|&other| has_passed(other)).collect();
    }
    let took_turns = |other: usize| task.after.contains(&other) || task.overlaps(&tasks[other]);
    (0..tasks.len()).filter(|&other| has_passed(other) && !task.needs.contains(&other) && took_turns(other)).collect()
}
