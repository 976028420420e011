//! What a step inherits from the steps around it. A [`Scope`](super::scope::Scope) holds one of each of these.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::visited::EarlierRounds;
use crate::engine::limits::schedule::Seat;
use crate::engine::steps::overlap::Handoff;
use crate::ids::{Oid, StepPath};

/// The limits and rights under which a step's processes run.
#[derive(Clone, Default)]
pub struct Policy {
    /// When the nearest timeout around the step runs out, and how long that timeout is.
    pub deadline: Option<(Instant, Duration)>,
    pub secrets: Vec<String>,
    /// A missing secret parks the step instead of ending it as an error.
    pub waits_for_secrets: bool,
    /// An interrupted process may have had an effect outside, so a person says whether it runs again.
    pub reconcile: bool,
    /// While it waits for a person, nothing else starts.
    pub parks_run: bool,
    /// It is part of a checkpoint, which runs whatever else is held up.
    pub in_checkpoint: bool,
}

/// What becomes of a step's commits.
#[derive(Clone, Default)]
pub struct Commits {
    /// A step around this one will squash them, so they are only checkpoints.
    pub squashed: bool,
    /// In a loop whose work `pre-commit` judges after each step: the commit that the loop started from.
    pub hooks_judge_from: Option<Oid>,
    /// The run goes on past a failure of this step, so its edits are delivered even then.
    pub continues_on_failure: bool,
    /// The step around this one whose commits were reverted. Results that are reused inside it are not on the branch.
    pub reverted_by: Option<StepPath>,
}

/// Where a step stands in the loops around it.
#[derive(Clone, Default)]
pub struct Rounds {
    /// How many rounds have failed so far, which is what `escalate` climbs by.
    pub failed: u32,
    /// The earlier rounds of the nearest loop around the step.
    pub earlier: Option<Rc<EarlierRounds>>,
    /// The round of the nearest loop around the step, if another would follow its failure.
    pub repeatable: Option<StepPath>,
}

/// What comes before a step, and what runs beside it.
#[derive(Clone)]
pub struct Schedule {
    /// The siblings or items that the step waited for.
    pub needs: Vec<StepPath>,
    /// Of the steps that come before this one and changed files, the number of the record that finished the last.
    pub last_edit: Rc<Cell<u64>>,
    /// How many steps like it may be running at once.
    pub parallelism: usize,
    /// The place that the step's item holds among those that may run at once.
    pub seat: Option<Seat>,
    /// Set for two `for_each` steps that overlap.
    pub handoff: Option<Rc<Handoff>>,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { needs: Vec::new(), last_edit: Rc::default(), parallelism: 1, seat: None, handoff: None }
    }
}
