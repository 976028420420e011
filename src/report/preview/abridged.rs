//! The phases of a pipeline too long to read step by step: only what starts something or waits for a person.

use std::collections::HashSet;

use super::Page;
use crate::ids::StepKind;
use crate::plan::{Case, Fate, Node};

/// The most steps that are all shown.
const MOST: usize = 200;

pub fn is_needed(phases: &[Node]) -> bool {
    everything_in(phases).len() > MOST
}

impl Page {
    pub(super) fn abridged(&mut self, phases: &[Node]) {
        let mut shown = HashSet::new();
        for phase in phases {
            let inside = everything_in(&phase.steps);
            if inside.is_empty() {
                self.nodes(std::slice::from_ref(phase), 1);
                continue;
            }
            phase.cases.keys().for_each(|case| self.case(&format!("  {}  {} ", phase.id, phase.kind), "      ", case));
            for (node, case) in inside.iter().flat_map(|node| node.cases.keys().map(move |case| (node, case))) {
                let is_command = matches!(node.kind, StepKind::Run | StepKind::Check);
                let acts = matches!(node.kind, StepKind::Worker | StepKind::Publish | StepKind::Integrate);
                let fate = match &case.fate {
                    Fate::Withheld { .. } => case.fate.clone(),
                    Fate::Runs | Fate::RunsIf(_) if is_command || acts || case.parks => Fate::Runs,
                    _ => continue,
                };
                // A command is the same wherever it stands.
                if shown.insert((Some((&phase.id, &node.id)).filter(|_| !is_command), &case.headline)) {
                    let case = Case { fate, headline: case.headline.clone(), ..Case::default() };
                    self.case(&format!("    {:<14}  {} ", node.id, node.kind), "        ", &case);
                }
            }
        }
        let left_out = "Loops, conditions, assertions and repeated commands are left out. --prompts shows every step.";
        self.wrapped("  ", left_out);
    }
}

/// The steps and all that is inside them, in the order in which they were written.
fn everything_in(nodes: &[Node]) -> Vec<&Node> {
    nodes
        .iter()
        .flat_map(|node| [vec![node], everything_in(&node.steps), everything_in(&node.exhausted)].concat())
        .collect()
}
