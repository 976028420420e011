//! Turns Ctrl-C, `kill` and a closing terminal into requests to stop.

use tokio::signal::unix::{SignalKind, signal};

use crate::app::StopTokens;
use crate::process;

/// The first signal stops in good order. A second one ends whatever still runs at once. This must be called inside a
/// tokio runtime, and the signals never get their default effect back.
pub fn listen() -> std::io::Result<StopTokens> {
    let tokens = StopTokens::default();
    let hangup = (!process::ignores_hangups()).then(SignalKind::hangup);
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
        let (mut signals, stop) = (signal(kind)?, tokens.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                // A closing terminal sends several hang-ups, which count as one.
                if stop.graceful.is_cancelled() && kind != SignalKind::hangup() {
                    stop.immediate.cancel();
                    process::kill_now();
                }
                stop.graceful.cancel();
            }
        });
    }
    Ok(tokens)
}
