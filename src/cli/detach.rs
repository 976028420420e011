//! `--detach`: a `runner resume` in a session of its own takes the run over.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use super::exit::{Exit, Failure};
use super::{inspect, output};
use crate::app::{self, Session, StoredRun};
use crate::journal;
use crate::problem::{Code, Problem};
use crate::report;

/// Hands a run over, and waits until the new process has it or has refused it. `arguments` are those of `resume`.
pub fn hand_over(session: Session, arguments: Vec<String>, json: bool) -> Result<Exit, Failure> {
    hand_over_to("resume", session, arguments, json)
}

/// The same for another command that goes on with a run.
pub fn hand_over_to(verb: &str, session: Session, arguments: Vec<String>, json: bool) -> Result<Exit, Failure> {
    let folder = session.folder().clone();
    start(verb, session, arguments)?;
    if json {
        output::json(&report::summary(&StoredRun::read(folder)?.view()))?;
    } else {
        let id = &folder.id;
        output::text(&format!(
            "{id} goes on in the background.\n  runner status {id} --watch\n  runner logs {id} --follow\n  runner cancel {id}\n"
        ))?;
    }
    Ok(Exit::Succeeded)
}

/// Starts `runner VERB RUN ARGUMENTS…` in a session of its own, and returns once that has taken the run over.
pub fn start(verb: &str, session: Session, arguments: Vec<String>) -> Result<Child, app::Error> {
    let folder = session.folder().clone();
    let records_before = session.state().records;
    let log = folder.path.join("detached.log");
    let file = File::create(&log)?;
    // The new process needs the run's lock.
    drop(session);

    let mut command = Command::new(std::env::current_exe()?);
    command.args([verb, folder.id.as_str(), "--new-session"]).args(arguments);
    let mut child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn()?;
    loop {
        let has_exited = child.try_wait()?.is_some();
        if journal::read(&folder.journal())?.records > records_before {
            return Ok(child);
        }
        if has_exited {
            let message = format!("the run did not start:\n{}", fs::read_to_string(&log)?);
            return Err(Problem::error(Code::NotLaunched, message).into());
        }
        std::thread::sleep(inspect::POLL / 5);
    }
}
