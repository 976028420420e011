//! The phases of a pipeline too long to read step by step: only what starts something or needs a person.

use std::collections::HashSet;

use super::{CASES, Page};
use crate::ids::StepKind;
use crate::plan::{Case, Fate, Node};

/// The most lines that the phases may take in full.
pub const MOST_LINES: usize = 80;

impl Page {
    pub(super) fn abridged(&mut self, phases: &[Node]) {
        let mut shown = HashSet::new();
        for phase in phases {
            if phase.steps.is_empty() {
                self.nodes(std::slice::from_ref(phase), 1);
                continue;
            }
            let lead = format!("  {}  {} ", phase.id, phase.kind);
            phase.cases.keys().for_each(|case| self.case(&lead, "      ", case));
            self.items("      ", &phase.items);
            for node in inside(phase) {
                // A step is told once in each phase, and a script of several lines only once at all.
                let place = |case: &Case| (!case.headline.contains('\n')).then_some((&phase.id, &node.id));
                let mut cases =
                    node.cases.keys().filter(|case| matters(node, case) && shown.insert((place(case), &case.headline)));
                cases.by_ref().take(CASES).for_each(|case| self.in_short(node, case));
                if let more @ 1.. = cases.count() {
                    self.line(&format!("        and {more} more like these; --json lists them"));
                }
            }
        }
        let left_out = "Not each of these will be needed. Loops, conditions, assertions, variables and repeats are left \
                        out; --all shows them.";
        self.wrapped("  ", left_out);
    }

    fn in_short(&mut self, node: &Node, case: &Case) {
        let fate = Some(case.fate.clone()).filter(|fate| matches!(fate, Fate::Withheld { .. })).unwrap_or_default();
        let details = Vec::from_iter(case.tier.clone());
        self.case(&format!("    {:<16}  {} ", node.id, node.kind), "        ", &Case { fate, details, ..case.clone() });
    }
}

fn matters(node: &Node, case: &Case) -> bool {
    use StepKind::{Check, Gate, Integrate, Publish, Run, Worker};
    match case.fate {
        Fate::Skipped(_) => false,
        Fate::Withheld { .. } => true,
        Fate::Runs | Fate::RunsIf(_) => matches!(node.kind, Run | Check | Worker | Gate | Publish | Integrate),
    }
}

/// All that is inside a step, in the order in which it was written.
fn inside(node: &Node) -> Vec<&Node> {
    node.steps.iter().chain(&node.exhausted).flat_map(|step| [vec![step], inside(step)].concat()).collect()
}
