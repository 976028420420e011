//! `cancel`.

use clap::Args;

use super::exit::{Exit, Failure};
use super::{drive, output, project};
use crate::app::{Cancellation, Session};
use crate::report::{self, Mode};

#[derive(Debug, Args)]
pub struct CancelArgs {
    /// The run's id, or its start or end [default: the latest run]
    run: Option<String>,
}

pub fn cancel(args: &CancelArgs, json: bool) -> Result<Exit, Failure> {
    let project = project::current()?;
    match project.request_cancel(project.find_run(args.run.as_deref())?)? {
        Cancellation::Unfinished(session) => {
            let run = drive::with_progress(*session, Mode::for_people(), Session::cancel)?;
            drive::show_outcome(&run, json, false)?;
        }
        Cancellation::Over(run) if json => output::json(&report::summary(&run.view()))?,
        Cancellation::Over(run) => output::text(&report::outcome(&run.view()))?,
    }
    Ok(Exit::Succeeded)
}
