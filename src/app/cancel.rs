//! Stops a run and keeps its work.

use std::rc::Rc;

use super::inbox::{lock_unless_suspended, send_or_lock};
use super::{DriveOptions, Error, Observer, Project, Session, StopTokens, StoredRun};
use crate::ids::RunStatus;
use crate::store::{Message, RunFolder};

/// How a run stands once no other process drives it.
pub enum Cancellation {
    /// It is over: its process cancelled it, or it had ended before.
    Over(Box<StoredRun>),
    /// It is parked or was killed, so [`Session::cancel`] has yet to save its edits and record the stop.
    Unfinished(Box<Session>),
}

impl Project {
    /// Tells the process that drives the run to cancel it, if there is one, and waits until it has let go.
    pub fn request_cancel(&self, run: RunFolder) -> Result<Cancellation, Error> {
        let mut run_lock = send_or_lock(&run, &Message::Cancel)?;
        // Nothing of the run is alive once its lock is free.
        let run_lock = loop {
            match run_lock {
                Some(run_lock) => break run_lock,
                None => run_lock = lock_unless_suspended(&run)?,
            }
        };
        let session = Session::open(self, run, run_lock)?;
        let status = session.state().status(false);
        Ok(if matches!(status, RunStatus::Waiting | RunStatus::Interrupted) {
            Cancellation::Unfinished(Box::new(session))
        } else {
            Cancellation::Over(Box::new(session.close()))
        })
    }
}

impl Session {
    /// Saves what killed steps left, records the run as cancelled and releases it.
    pub async fn cancel(self, observer: Rc<dyn Observer>, stop: StopTokens) -> Result<StoredRun, Error> {
        self.with_engine(&DriveOptions::default(), observer, stop, async |engine| engine.cancel().await).await
    }
}
