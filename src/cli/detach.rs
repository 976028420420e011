//! `--detach`: a `runner resume` in a session of its own takes the run over.

use std::ffi::OsString;
use std::fs::{self, File};
use std::process::{Command, Stdio};

use super::exit::{Exit, Failure};
use super::own::Owned;
use super::{inspect, output};
use crate::journal;
use crate::plan::Plan;
use crate::problem::Problem;
use crate::report::{self, Run};

/// Hands a run over, and waits until the new owner has it or has refused it. `arguments` are those of `resume`.
pub fn hand_over(owned: Owned, arguments: Vec<OsString>, json: bool) -> Result<Exit, Failure> {
    let Owned { folder, journal: (writer, before), ownership, folder_lock, .. } = owned;
    let log = folder.path.join("detached.log");
    let file = File::create(&log)?;
    drop((writer, ownership, folder_lock));
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["resume", folder.id.as_str(), "--new-session"]).args(arguments);
    let mut child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn()?;
    let state = loop {
        let exited = child.try_wait()?.is_some();
        let state = journal::read(&folder.journal())?;
        if state.records > before.records {
            break state;
        }
        if exited {
            return Err(Problem::error(
                "not-launched",
                format!("the run did not start:\n{}", fs::read_to_string(&log)?),
            )
            .into());
        }
        std::thread::sleep(inspect::POLL / 5);
    };
    let (id, plan) = (&folder.id, Plan::read(&folder.plan(&state.header.fingerprint))?);
    if json {
        output::json(&report::summary(&Run { plan: &plan, state: &state, folder: &folder, live: true }))?;
    } else {
        output::text(&format!(
            "{id} goes on in the background.\n  runner status {id} --watch\n  runner logs {id} --follow\n  runner cancel {id}\n"
        ))?;
    }
    Ok(Exit::Succeeded)
}
