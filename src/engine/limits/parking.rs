//! Waiting for a person while other work goes on, and noticing when no other work is left.
//!
//! Whatever waits on the world (a process, git, a provider's reset) counts as busy. Once nothing is busy and nothing
//! has stirred for a moment, those who wait for a person are let go, and park.

use std::cell::Cell;

use tokio::sync::Notify;

use crate::engine::context::scope::Scope;
use crate::engine::flow::Halt;

#[derive(Default)]
pub struct Parking {
    busy: Cell<usize>,
    waiting: Cell<usize>,
    /// Grows with every sign of life.
    stirs: Cell<u64>,
    /// Grows each time that the waiters are let go.
    releases: Cell<u64>,
    changed: Notify,
    /// Wakes the watcher when the run may have come to rest.
    pub resting: Notify,
}

/// Counts as work for as long as it lives.
pub struct Busy<'a>(&'a Parking);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.busy.set(self.0.busy.get() - 1);
        self.0.note_activity();
    }
}

impl Parking {
    pub fn busy(&self) -> Busy<'_> {
        self.busy.set(self.busy.get() + 1);
        Busy(self)
    }

    pub fn note_activity(&self) {
        self.stirs.set(self.stirs.get() + 1);
        if self.rest().is_some() {
            self.resting.notify_one();
        }
    }

    /// If only waiters are left: a mark that stays the same for as long as nothing stirs.
    pub fn rest(&self) -> Option<u64> {
        (self.busy.get() == 0 && self.waiting.get() > 0).then(|| self.stirs.get())
    }

    /// Has every waiter look again.
    pub fn wake(&self) {
        self.note_activity();
        self.changed.notify_waiters();
    }

    pub fn release(&self) {
        self.releases.set(self.releases.get() + 1);
        self.wake();
    }
}

impl Scope<'_> {
    /// Waits until `ready` gives something, or parks once the run has nothing else to do.
    pub async fn wait_until<T>(&self, ready: impl Fn() -> Option<T>) -> Result<T, Halt> {
        let parking = &self.engine.parking;
        let releases = parking.releases.get();
        loop {
            if let Some(found) = ready() {
                return Ok(found);
            }
            if self.cancel.is_cancelled() {
                return Err(Halt::Stopped);
            }
            if parking.releases.get() != releases {
                return Err(Halt::Parked);
            }
            parking.waiting.set(parking.waiting.get() + 1);
            parking.note_activity();
            self.cancel.run_until_cancelled(parking.changed.notified()).await;
            parking.waiting.set(parking.waiting.get() - 1);
        }
    }
}
