//! Child processes that never outlive their job.
//!
//! Each child is started by a supervisor: this program again, in a session of its own, adopting every orphan below it
//! and watching a socket to the runner. However the runner ends, the socket closes and the supervisor stops all that is
//! left. Supervisors are pooled, so a job costs one spawn. They also mask and log the output, so a flood never reaches
//! the runner, and a service keeps its log after the runner has gone.
//!
//! Rejected: process groups alone (agents call `setsid`), and `PDEATHSIG` (it follows the spawning thread, and reaches
//! no grandchild).

mod awake;
mod child;
pub mod clock;
mod family;
mod output;
mod peer;
mod pool;
mod presence;
mod supervisor;
mod watchdog;
mod wire;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use serde::{Deserialize, Serialize};

pub use self::awake::{ignores_hangups, stay_awake};
pub use self::family::{descends_from, is_suspended, own_program_for_shells, processor_time_of_descendants};
pub use self::output::Source;
pub use self::peer::is_connection_of_step;
pub use self::pool::{Event, Supervisors, kill_now};
pub use self::presence::{await_sweeps, services};
pub use self::watchdog::GuardedChild;
use crate::sandbox::{self, Sandbox};

/// Serves as a supervisor, as the watchdog or as a sandbox if this process was started as one, and gives its exit code.
pub fn serve_if_asked() -> Option<ExitCode> {
    let served = match std::env::args_os().nth(1)?.to_str()? {
        supervisor::ENTRY => supervisor::serve(),
        watchdog::ENTRY => watchdog::serve(),
        sandbox::ENTRY => {
            let error = sandbox::exec(std::env::args_os().skip(2));
            eprintln!("cannot start the command: {error}");
            return Some(ExitCode::from(126));
        }
        _ => return None,
    };
    Some(if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// One process to start.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// Whether `env` is the whole environment. Otherwise it is added to what the pool's children inherit.
    pub sealed: bool,
    pub env: BTreeMap<String, String>,
    /// Variables that it does not inherit.
    pub unset: Vec<String>,
    /// Sent whole and then closed. It travels as a message's body.
    #[serde(skip)]
    pub stdin: String,
    /// Whether standard input stays open after that, for [`pool::Running::write`].
    pub interactive: bool,
    /// Made, with its folder, at the first byte of output.
    pub log: PathBuf,
    /// Whether the output comes back unmasked in [`Event::Lines`] while it is written, instead of being captured.
    pub listen: bool,
    pub sandbox: Option<Sandbox>,
    /// A folder that the supervisor removes if the runner dies during the job, or when the job's service ends.
    pub scratch: Option<PathBuf>,
    pub stragglers: Stragglers,
}

/// What becomes of the processes that are left when the main one exits.
#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Stragglers {
    #[default]
    Stop,
    /// After exit 0 they live on. While they do, their supervisor locks a file in `markers`, named by its id.
    Keep { markers: Option<PathBuf> },
}

/// How a process ended. Nothing that it started is alive, unless it was to be kept.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended {
    pub exit: Exit,
    /// Masked. It travels as a message's body.
    #[serde(skip)]
    pub stdout: String,
    pub stdout_truncated: bool,
    /// The masked end of both streams.
    pub tail: String,
    pub stderr_tail: String,
    /// Whether processes that it started were kept alive as a service.
    pub serving: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// It could not be started, logged or watched.
    Broken(String),
}

impl Ended {
    fn broken(why: impl ToString) -> Self {
        let (stdout, tail, stderr_tail) = Default::default();
        Self { exit: Exit::Broken(why.to_string()), stdout, stdout_truncated: false, tail, stderr_tail, serving: false }
    }
}
