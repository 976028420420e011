//! Whether the run is being stopped, and why.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::context::visited::VisitedStep;

#[derive(Default)]
pub struct Shutdown {
    /// Stops the run. Edits are saved, and the checkpoint steps still run.
    pub graceful: CancellationToken,
    /// Stops the checkpoint steps too.
    pub immediate: CancellationToken,
    is_cancelled: Cell<bool>,
    failed_step: RefCell<Option<Arc<VisitedStep>>>,
    fatal_error: RefCell<Option<String>>,
    is_closing: Cell<bool>,
}

impl Shutdown {
    pub fn new(graceful: CancellationToken, immediate: CancellationToken) -> Self {
        Self { graceful, immediate, ..Self::default() }
    }

    /// Stops the run because a person ran `runner cancel`.
    pub fn cancel(&self) {
        self.is_cancelled.set(true);
        self.graceful.cancel();
    }

    pub fn was_cancelled_by_person(&self) -> bool {
        self.is_cancelled.get()
    }

    /// Stops the run because a step with `on_failure: stop` failed. If several do, the first is the reason.
    pub fn stop_for(&self, step: Arc<VisitedStep>) {
        self.failed_step.borrow_mut().get_or_insert(step);
        self.graceful.cancel();
    }

    pub fn failed_step(&self) -> Option<Arc<VisitedStep>> {
        self.failed_step.borrow().clone()
    }

    /// Stops the run because it cannot go on at all.
    pub fn fail(&self, reason: String) {
        self.fatal_error.replace(Some(reason));
        self.graceful.cancel();
    }

    pub fn take_fatal_error(&self) -> Option<String> {
        self.fatal_error.take()
    }

    /// Notes that the last pass is over, so that a decision which comes now is left for the next resume.
    pub fn begin_closing(&self) {
        self.is_closing.set(true);
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.get()
    }
}
