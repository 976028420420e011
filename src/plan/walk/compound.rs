//! The steps that hold other steps, `for_each` aside.

use super::{Cursor, Tally, Walker, require, shown};
use crate::ids::StepPath;
use crate::order;
use crate::pipeline::compiled::{Loop, Parallel, Use};
use crate::plan::{Case, Node, units};
use crate::problem::{Code, KeyPath, Problem};
use crate::template;

impl Walker<'_> {
    pub(super) fn parallel(&mut self, parallel: &Parallel, cursor: &Cursor, node: &mut Node) -> Tally {
        let Parallel { steps, needs } = parallel;
        let (list, mut sum) = (cursor.under("parallel"), Tally::default());
        let mut exclusive = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let tally = self.step(step, &list, index, &mut node.steps);
            exclusive.extend(tally.exclusive.then_some(index));
            sum = sum.plus(tally);
        }
        if let Some(&index) = first_unordered(needs, &exclusive) {
            let (id, holder) = (cursor.path.id(), &steps[index].id);
            let message = format!("`{id}` does not run all at once, because `{holder}` holds the workspace alone");
            let help = "a `run` or a writing worker does; checks and reading workers share it";
            self.report(cursor, "parallel", Problem::warning(Code::Serialised, message).help(help));
        }
        sum
    }

    pub(super) fn rounds(&mut self, rounds: &Loop, cursor: &Cursor, case: &mut Case, node: &mut Node) -> Tally {
        let max = self.setting(cursor, "max", &rounds.max).map(|max| max.get());
        case.headline = format!("up to {} round{}", shown(max, &rounds.max), if max == Some(1) { "" } else { "s" });
        case.details.extend(rounds.until.as_ref().map(|until| format!("until {}", until.trim())));
        let round = Cursor { rounds: max.unwrap_or(u32::MAX), ..cursor.under("steps") };
        let once = self.sequence(&rounds.steps, &round, &mut node.steps);
        let after = Cursor { path: cursor.path.indexed("exhausted"), certain: false, ..cursor.under("exhausted") };
        once.times(max.map(u64::from)).plus(self.sequence(&rounds.exhausted, &after, &mut node.exhausted))
    }

    pub(super) fn used(&mut self, used: &Use, cursor: &Cursor, case: &mut Case, node: &mut Node) -> Tally {
        case.headline = used.pipeline.clone();
        let plan = self.plan;
        let found = cursor.loaded.uses.get(&cursor.relative).zip(plan.resources(&cursor.path.definition()));
        let Some((loaded, resources)) = found else { return Tally::default() };
        let mut errors = Vec::new();
        let given = units::known_arguments(&used.with, &cursor.partial_context, &mut |error| errors.push(error));
        let mut partial_context = cursor.partial_context.clone();
        if !loaded.pipeline.inherit {
            partial_context = partial_context
                .with("vars", template::value(&resources.vars))
                .with("data", template::value(&resources.data));
        }
        let partial_context =
            units::with_inputs(partial_context, &loaded.pipeline, &used.with, &given, &mut |error| errors.push(error));
        let partial_context = partial_context.inside(&loaded.pipeline);
        errors
            .iter()
            .for_each(|error| self.would_fail(cursor, if used.with.is_empty() { "use" } else { "with" }, error));
        if let Err(unmet) = require(loaded, &partial_context) {
            unmet.into_iter().for_each(|problem| self.report(cursor, "use", problem));
        }
        let (at, relative) = (KeyPath::default(), StepPath::default());
        self.pipeline(
            &Cursor {
                loaded,
                resources,
                partial_context,
                unit: cursor.path.definition(),
                at,
                relative,
                ..cursor.clone()
            },
            &mut node.steps,
        )
    }
}

/// The first of `candidates` that has a sibling which it neither waits for nor holds up.
fn first_unordered<'a>(needs: &[Vec<usize>], candidates: &'a [usize]) -> Option<&'a usize> {
    // Whatever shares its distance from either end of the graph with a sibling is not ordered against that one.
    let crowded = [order::chain_lengths(needs), order::chain_lengths(&order::dependants(needs))].map(|lengths| {
        let mut sizes = vec![0; needs.len() + 1];
        lengths.iter().for_each(|&length| sizes[length] += 1);
        lengths.iter().map(|&length| sizes[length] > 1).collect::<Vec<_>>()
    });
    candidates.iter().find(|&&index| crowded.iter().any(|crowded| crowded[index]))
}
