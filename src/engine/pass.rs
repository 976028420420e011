//! What the engine notes during one pass over the steps, and forgets before the next.

use std::cell::{Cell, Ref, RefCell};
use std::collections::{BTreeSet, HashSet};

use crate::ids::StepPath;

#[derive(Default)]
pub struct Pass {
    parked: RefCell<HashSet<StepPath>>,
    newest_result: Cell<u64>,
    stale: RefCell<BTreeSet<StepPath>>,
    editors: RefCell<Vec<StepPath>>,
    is_outdated: Cell<bool>,
}

impl Pass {
    /// Starts the next pass. Steps that were found stale stay so until [`Self::take_stale`] hands them over.
    pub fn begin(&self) {
        let Self { parked, newest_result, stale: _, editors, is_outdated } = self;
        is_outdated.take();
        parked.take();
        newest_result.take();
        editors.take();
    }

    /// Notes that a person has skipped an item, which this pass may already have counted as passed.
    pub fn note_outdated(&self) {
        self.is_outdated.set(true);
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated.get()
    }

    /// Notes that this pass leaves a step waiting for a person.
    pub fn note_parked(&self, step: StepPath) {
        self.parked.borrow_mut().insert(step);
    }

    pub fn is_parked(&self, step: &StepPath) -> bool {
        self.parked.borrow().contains(step)
    }

    /// The number of the latest journal record among the results that this pass has met.
    pub fn newest_result(&self) -> u64 {
        self.newest_result.get()
    }

    pub fn set_newest_result(&self, record: u64) {
        self.newest_result.set(record);
    }

    /// Notes steps that must run again before anything is delivered.
    pub fn note_stale(&self, steps: impl IntoIterator<Item = StepPath>) {
        self.stale.borrow_mut().extend(steps);
    }

    pub fn take_stale(&self) -> BTreeSet<StepPath> {
        self.stale.take()
    }

    /// Notes that a step which this pass has met changed files.
    pub fn note_editor(&self, step: StepPath) {
        self.editors.borrow_mut().push(step);
    }

    pub fn editors(&self) -> Ref<'_, Vec<StepPath>> {
        self.editors.borrow()
    }
}
