//! Which step a name means. An id is unique only among siblings, so validation resolves the names that the planner
//! needs, and the planner never looks one up itself.

use std::collections::HashMap;

use crate::ids::StepPath;
use crate::problem::KeyPath;

/// Identifies one step among a pipeline and all the pipelines that it uses.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct StepId {
    /// The definition path of the `use` step whose pipeline holds it. It is empty for the root pipeline.
    pub unit: StepPath,
    /// Where it is written in that pipeline.
    pub at: KeyPath,
}

#[derive(Debug, Clone, Default)]
pub struct References {
    item_sources: HashMap<StepId, Vec<StepId>>,
}

impl References {
    /// The step whose items this `for_each` or `integrate` goes through, if it goes through another's.
    ///
    /// There are several where only the run will tell which of some steps with the same id is meant.
    pub fn item_sources(&self, step: &StepId) -> Option<&[StepId]> {
        self.item_sources.get(step).map(Vec::as_slice)
    }

    pub(super) fn set_item_sources(&mut self, step: StepId, sources: Vec<StepId>) {
        self.item_sources.insert(step, sources);
    }
}
