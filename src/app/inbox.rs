//! Getting a message into a run's journal, whether or not another process is driving the run.

use super::{Error, Project, Session};
use crate::problem::{Code, Problem};
use crate::store::{FileLock, Message, RunFolder};
use crate::{process, report};

impl Project {
    /// Returns once the message has been taken, and says whether a live run took it. The journal tells what came of it.
    pub(super) fn deliver(&self, run: &RunFolder, message: &Message) -> Result<bool, Error> {
        let Some(run_lock) = send_or_lock(run, message)? else { return Ok(run.is_live() && !has_stopped(run)?) };
        Session::open(self, run.clone(), run_lock)?.record_inbox()?;
        Ok(false)
    }
}

/// Another command that only records a message holds the run's lock for a moment too.
fn has_stopped(run: &RunFolder) -> Result<bool, Error> {
    Ok(crate::journal::read(&run.journal())?.stop.is_some())
}

impl Session {
    /// Records the messages that wait in the inbox, as the engine would if the run were live.
    fn record_inbox(mut self) -> Result<(), Error> {
        self.ledger.mask_secrets(&self.plan.secret_values(&self.project.store).unwrap_or_default());
        for (file, message) in self.folder.inbox() {
            self.ledger.record_message(&file, message);
        }
        if let Some(why) = self.ledger.failure() {
            return Err(Error::broken(why));
        }
        let run = report::Run { plan: &self.plan, state: &self.state(), folder: &self.folder, live: false };
        Ok(super::inspect::save_report(&run)?)
    }
}

/// Leaves a message for the process that drives the run, and waits until it has been taken. If no process does, this
/// gives the run's lock instead, and the message is still in the inbox.
pub(super) fn send_or_lock(run: &RunFolder, message: &Message) -> Result<Option<FileLock>, Error> {
    let file = run.send(message)?;
    while file.exists() {
        if let Some(run_lock) = lock_unless_suspended(run)? {
            return Ok(Some(run_lock));
        }
    }
    Ok(None)
}

/// Tries for the run's lock, which takes a moment if it fails. An owner that is suspended would never let go.
pub(super) fn lock_unless_suspended(run: &RunFolder) -> Result<Option<FileLock>, Error> {
    let run_lock = run.try_lock()?;
    match run.owner().filter(|&owner| run_lock.is_none() && process::is_suspended(owner)) {
        Some(owner) => {
            let message = format!("the run {} is suspended, and acts on this only once it goes on", run.id);
            let help = format!("give `fg` in its terminal, or `kill -CONT {owner}`");
            Err(Problem::error(Code::RunBusy, message).help(help).into())
        }
        None => Ok(run_lock),
    }
}
