//! How many checks run at once follows the machine. Agents mostly wait for a model, but checks compile and test.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use crate::process;

/// How long the run's use of the processor is measured before one more check is let in.
const SAMPLE: Duration = Duration::from_millis(500);

/// A check starts at once while fewer are running than the machine has cores. After that, one more starts only if a core
/// is idle, so that checks which sleep or wait for each other hold nothing up.
pub struct Cores {
    count: usize,
    running: Cell<usize>,
    queue: Mutex<()>,
    freed: Notify,
}

/// A running check.
pub struct Turn<'a>(&'a Cores);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.running.update(|running| running - 1);
        self.0.freed.notify_waiters();
    }
}

impl Cores {
    pub fn of_this_machine() -> Self {
        let count = std::thread::available_parallelism().map_or(1, usize::from);
        Self { count, running: Cell::new(0), queue: Mutex::new(()), freed: Notify::new() }
    }

    /// Gives nothing if it is cancelled first.
    pub async fn take_turn(&self, cancel: &CancellationToken) -> Option<Turn<'_>> {
        let waiting = async {
            let _first = self.queue.lock().await;
            while self.running.get() >= self.count && !self.has_an_idle_one().await {}
            self.running.update(|running| running + 1);
            Turn(self)
        };
        cancel.run_until_cancelled(waiting).await
    }

    /// Measures that, unless a check ends first.
    async fn has_an_idle_one(&self) -> bool {
        let (used_before, began) = (process::processor_time_of_descendants(), Instant::now());
        if tokio::time::timeout(SAMPLE, self.freed.notified()).await.is_ok() {
            return false;
        }
        let used = process::processor_time_of_descendants().saturating_sub(used_before);
        used.div_duration_f64(began.elapsed()) < self.count as f64 - 0.75
    }
}
