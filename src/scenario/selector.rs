//! How a scenario names steps and the calls of workers.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Scenario;
use crate::pipeline::{Loaded, Step};
use crate::problem::suggest;
pub use crate::selector::Selector;

/// Refuses an expectation about an id that the pipeline does not have: that such a step never ran is always true.
pub fn check_ids(scenario: &Scenario, loaded: &Loaded) -> Result<(), String> {
    fn of_steps<'a>(step: &'a Step, ids: &mut BTreeSet<&'a str>) {
        ids.insert(&step.id);
        step.children().for_each(|child| of_steps(child, ids));
    }
    fn of_pipelines<'a>(loaded: &'a Loaded, ids: &mut BTreeSet<&'a str>) {
        loaded.pipeline.phases.iter().chain(&loaded.pipeline.checkpoint).for_each(|step| of_steps(step, ids));
        loaded.uses.values().for_each(|used| of_pipelines(used, ids));
    }
    // The engine makes these itself: for an `integrate`, for a conflict, and for the audit that follows a check.
    let own = "check resolve regenerate verify tests merged first_side second_side \
               before old_tests fresh proof stubbed canary canary_before";
    let mut ids: BTreeSet<_> = own.split_whitespace().collect();
    of_pipelines(loaded, &mut ids);
    // An edit may change the pipeline.
    let expects = scenario.actions.iter().take_while(|action| action.edit.is_none()).map(|action| &action.expect);
    let mut named = expects
        .flat_map(|it| it.steps.keys().chain(it.calls.keys()).chain(it.gates.iter().flat_map(|gates| gates.keys())));
    let unknown = named.find_map(|selector| {
        selector.id().filter(|id| {
            !ids.contains(id) && !id.starts_with("regenerate_") && !id.starts_with(crate::journal::SIGN_OFF)
        })
    });
    unknown.map_or(Ok(()), |id| Err(format!("the pipeline has no step `{id}`: {}", suggest(id, ids.iter().copied()))))
}

/// A selector for the last worker call that fits, or with `#N` for the Nth.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct CallSelector {
    pub steps: Selector,
    pub number: Option<std::num::NonZeroUsize>,
}

impl TryFrom<String> for CallSelector {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        match written.rsplit_once('#').and_then(|(steps, number)| Some((steps, number.parse().ok()?))) {
            Some((steps, number)) => Ok(Self { steps: steps.to_owned().try_into()?, number: Some(number) }),
            None => Ok(Self { steps: written.try_into()?, number: None }),
        }
    }
}

impl fmt::Display for CallSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.fmt(f)?;
        self.number.map_or(Ok(()), |number| write!(f, "#{number}"))
    }
}
