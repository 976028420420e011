//! A clock that stands still while this process is suspended, as by Ctrl-Z. Limits are measured on it, because a step
//! cannot be heard, and may be blocked on its output, for as long as the runner is not reading.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

const BEAT: Duration = Duration::from_millis(200);
/// If nothing has read the clock for this long, the process was not running.
const LONGEST_SILENCE: Duration = Duration::from_secs(1);

struct Clock {
    last_read: Instant,
    lost: Duration,
}

static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| {
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(BEAT);
            now();
        }
    });
    Mutex::new(Clock { last_read: Instant::now(), lost: Duration::ZERO })
});

/// The monotonic time, less all the time that this process has spent suspended.
pub fn now() -> Instant {
    let mut clock = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let now = Instant::now();
    let silence = now - std::mem::replace(&mut clock.last_read, now);
    if silence > LONGEST_SILENCE {
        clock.lost += silence;
    }
    now.checked_sub(clock.lost).unwrap_or(now)
}

/// Waits until [`now`] has reached `moment`.
pub async fn sleep_until(moment: Instant) {
    while let Some(left) = moment.checked_duration_since(now()).filter(|left| !left.is_zero()) {
        tokio::time::sleep(left).await;
    }
}
