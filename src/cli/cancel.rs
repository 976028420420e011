//! `cancel`.

use std::sync::mpsc;
use std::time::Duration;

use clap::Args;

use super::exit::{Exit, Failure};
use super::{drive, output, project};
use crate::app::{Cancellation, Session};
use crate::report::{self, Mode};

/// How long a run may take to stop before the person is told what is awaited.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Args)]
pub struct CancelArgs {
    /// The run's id, or a prefix or suffix of it [default: the latest run]
    run: Option<String>,
    /// Leave the terminal's session first
    #[arg(long, hide = true)]
    new_session: bool,
}

pub fn cancel(args: &CancelArgs, json: bool) -> Result<Exit, Failure> {
    if args.new_session {
        rustix::process::setsid().map_err(std::io::Error::from)?;
    }
    let project = project::current()?;
    let run = project.find_run(args.run.as_deref())?;
    let (done, waiting) = mpsc::channel::<()>();
    let id = run.id.clone();
    std::thread::spawn(move || {
        if waiting.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            eprintln!(
                "Waiting for {id} to end its processes, save their edits and run its checkpoint. Ctrl-C stops only the wait."
            );
        }
    });
    let cancellation = project.request_cancel(run);
    drop(done);
    match cancellation? {
        Cancellation::Unfinished(session) => {
            let run = drive::with_progress(*session, Mode::for_people(), Session::cancel)?;
            drive::show_outcome(&run, json, false)?;
        }
        Cancellation::Over(run) if json => output::json(&report::summary(&run.view()))?,
        Cancellation::Over(run) => output::text(&report::outcome(&run.view()))?,
    }
    Ok(Exit::Succeeded)
}
