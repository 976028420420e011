//! Tries again what another process may be in the way of for a moment.

use std::time::Duration;

/// How often, and how far apart, something that another process may briefly hold is tried.
const TRIES: u32 = 30;
const PAUSE: Duration = Duration::from_millis(100);

pub fn retry<T, E>(mut work: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    for _ in 1..TRIES {
        match work() {
            Ok(done) => return Ok(done),
            Err(_) => std::thread::sleep(PAUSE),
        }
    }
    work()
}
