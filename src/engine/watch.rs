//! What goes on beside the walk: messages from other processes, the clock, and noticing that only waiters are left.

use std::time::{Duration, SystemTime};

use super::Engine;
use crate::journal::Event;
use crate::process::clock;
use crate::store::Message;

const TICK: Duration = Duration::from_millis(100);
/// How long nothing may stir before the run counts as at rest.
const REST: Duration = Duration::from_millis(15);
/// The wall clock running this far ahead of running time means that the machine slept, or that the runner was suspended.
const SLEEP: Duration = Duration::from_secs(30);

pub async fn forever(engine: &Engine) {
    let mut clocks = (clock::now(), SystemTime::now());
    loop {
        let rest = engine.parking.rest();
        if rest.is_some() {
            tokio::time::sleep(REST).await;
        } else {
            let _ = tokio::time::timeout(TICK, engine.parking.resting.notified()).await;
        }
        let gap = clocks.1.elapsed().unwrap_or_default().saturating_sub(clock::now() - clocks.0);
        clocks = (clock::now(), SystemTime::now());
        if gap > SLEEP {
            engine.ledger.record(Event::Slept { time: gap });
        }
        if engine.admission.time_left() == Some(Duration::ZERO) {
            engine.admission.out_of_time.cancel();
        }
        engine.read_inbox();
        if rest.is_some() && engine.parking.rest() == rest {
            engine.parking.release();
        }
    }
}

impl Engine {
    /// Takes in the messages that wait. Once the run is closing, decisions are left for the next owner.
    pub(super) fn read_inbox(&self) {
        for (file, message) in self.folder.inbox() {
            if matches!(message, Message::Cancel) {
                self.shutdown.cancel();
            } else if self.shutdown.is_closing() {
                continue;
            }
            self.ledger.record_message(&file, message.clone());
            if let Message::Intervene(intervention) = &message {
                self.act_on(intervention);
            }
            self.parking.wake();
        }
    }
}
