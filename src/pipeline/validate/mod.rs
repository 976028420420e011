//! The mistakes that a well-formed pipeline can still have.

use super::{Loaded, Step};
use crate::problem::{KeyPath, Problem, Problems};

pub fn check(loaded: &Loaded) -> Problems {
    fn one_kind(step: &Step) -> bool {
        step.kinds().count() == 1 && step.children().all(one_kind)
    }
    let mut problems: Problems = loaded.uses.values().flat_map(check).collect();
    if !loaded.pipeline.phases.iter().chain(&loaded.pipeline.checkpoint).all(one_kind) {
        problems.push(loaded.locate(Problem::error("step-kind", "a step needs exactly one kind"), &KeyPath::default()));
    }
    problems
}
