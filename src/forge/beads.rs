//! Closes issues of Beads through its own program. Its file in the repository is only an export of a database.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::git::REPOSITORY_VARIABLES;
use crate::process::GuardedChild;

const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum BeadsError {
    #[error("`bd`, the program of Beads, is not on the PATH")]
    NotInstalled,
    #[error("cannot run `bd`: {0}")]
    Start(#[from] std::io::Error),
    #[error("`bd` did not answer within {} seconds", DEADLINE.as_secs())]
    TimedOut,
    #[error("`bd close` failed: {0:.500}")]
    Refused(String),
}

/// `bd`, or else `br`, its port to Rust, which keeps the same export and takes the same arguments.
pub fn program() -> Result<PathBuf, BeadsError> {
    which::which("bd").or_else(|_| which::which("br")).map_err(|_| BeadsError::NotInstalled)
}

/// Closes the issue `id` in the database that `export` comes from.
pub fn close(export: &Path, id: &str, reason: &str) -> Result<(), BeadsError> {
    // Beads looks for `.beads` from the current folder upwards.
    let folder = export.ancestors().nth(2).unwrap_or(export);
    let reason = format!("--reason={}", if reason.trim().is_empty() { "Done" } else { reason.trim() });
    let mut bd = duct::cmd(program()?, ["close", &reason, "--", id]).dir(folder);
    for name in REPOSITORY_VARIABLES {
        bd = bd.env_remove(name);
    }
    let child = GuardedChild::start(&bd.stdin_null().stdout_null().stderr_capture().unchecked())?;
    let Some(output) = child.process.wait_timeout(DEADLINE)? else {
        child.stop()?;
        return Err(BeadsError::TimedOut);
    };
    let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    // A run that was killed right after closing it comes here again.
    if output.status.success() || said.contains("already closed") { Ok(()) } else { Err(BeadsError::Refused(said)) }
}
