//! Watches one process to its end, and stops it for a deadline, for silence, or because the job was cancelled.
//!
//! Neither a machine that sleeps nor a runner that is suspended uses up any of these times.

use std::time::{Duration, Instant};

use super::{Attempt, Broken};
use crate::agent::{News, Reader};
use crate::job::{Ending, Outcome};
use crate::process::{Event, Exit, Source, Spec, clock};

/// How long an agent that has given its answer may take to exit.
const AFTER_ANSWER: Duration = Duration::from_secs(5);
/// Stands for a limit that the clock cannot express.
const NEVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// How long an agent that was asked to stop may take before it is signalled.
const AFTER_CANCEL: Duration = Duration::from_secs(3);

/// Follows an agent's output.
pub struct Listener<'a> {
    pub idle_timeout: Duration,
    pub reader: &'a mut Reader,
    /// Passes on what a line said.
    pub report: &'a (dyn Fn(&News) + Sync),
}

pub struct Watched {
    pub outcome: Outcome,
    pub stderr_tail: String,
    /// Whether it left a service running.
    pub serving: bool,
}

impl Attempt<'_> {
    pub(super) async fn watch(
        &self,
        spec: Spec,
        timeout: Duration,
        mut listener: Option<Listener<'_>>,
    ) -> Result<Watched, Broken> {
        let is_interactive = spec.interactive;
        let started = self.local.supervisors.start(Spec { listen: listener.is_some(), ..spec }).await;
        let mut running = started.map_err(|why| format!("cannot start a process: {why}"))?;
        let after = |time: Duration| clock::now() + time.min(NEVER);
        let idle_timeout = listener.as_ref().map_or(NEVER, |listener| listener.idle_timeout);
        let (deadline, mut idle_at, mut answered) = (after(timeout), after(idle_timeout), None::<Instant>);
        let (mut stopped_for, mut signal_at) = (None, None::<Instant>);

        let ended = loop {
            let (alarm, cause) = match answered {
                Some(patience) => (patience.min(deadline), Ending::Exited(0)),
                None if idle_at < deadline => (idle_at, Ending::Idle(idle_timeout)),
                None => (deadline, Ending::TimedOut(timeout)),
            };
            let event = tokio::select! {
                event = running.next() => Ok(event),
                () = clock::sleep_until(alarm), if stopped_for.is_none() => Err(cause),
                () = clock::sleep_until(signal_at.unwrap_or(alarm)), if signal_at.is_some() => {
                    signal_at = None;
                    running.stop().await;
                    continue;
                }
                // An answer that has been paid for is kept.
                () = self.cancel.cancelled(), if stopped_for.is_none() => {
                    Err(answered.map_or(Ending::Cancelled, |_| Ending::Exited(0)))
                }
            };
            match (event, &mut listener) {
                (Ok(Event::Ended(ended)), _) => break ended,
                (Ok(Event::Lines(source, lines)), Some(listener)) => {
                    for line in lines.lines() {
                        let reader = &mut *listener.reader;
                        let news = if source == Source::Stdout { reader.line(line) } else { reader.stderr_line(line) };
                        (listener.report)(&news);
                        idle_at = if news.alive { after(idle_timeout) } else { idle_at };
                        answered = news.over.then(|| answered.unwrap_or_else(|| after(AFTER_ANSWER)));
                        if news.closes_input || !news.input.is_empty() {
                            running.write(&news.input, news.closes_input).await;
                        }
                    }
                }
                (Ok(Event::Lines(..)), None) => {}
                (Err(cause), listener) => {
                    stopped_for = Some(cause);
                    match listener.as_mut().and_then(|listener| listener.reader.cancel()) {
                        Some(message) => {
                            running.write(&message, false).await;
                            signal_at = Some(after(AFTER_CANCEL));
                        }
                        None => running.stop().await,
                    }
                }
            }
        };

        let ending = match (stopped_for, ended.exit) {
            (Some(cause), _) => cause,
            // Its last message has said how the call went. How it takes the end of its input is no verdict.
            (None, Exit::Code(_) | Exit::Signal(_)) if is_interactive && answered.is_some() => Ending::Exited(0),
            // A second Ctrl-C, or a signal to every process, can reach the supervisor before our order does.
            (None, Exit::Signal(_) | Exit::Broken(_)) if self.cancel.is_cancelled() => Ending::Cancelled,
            (None, Exit::Code(code)) => Ending::Exited(code),
            (None, Exit::Signal(signal)) => Ending::Signalled(signal),
            (None, Exit::Broken(why)) => Ending::Broken(why),
        };
        let (stdout, stdout_truncated, tail) = (ended.stdout, ended.stdout_truncated, ended.tail);
        let outcome = Outcome { stdout, stdout_truncated, tail, ..Outcome::ended(ending) };
        Ok(Watched { outcome, stderr_tail: ended.stderr_tail, serving: ended.serving })
    }
}
