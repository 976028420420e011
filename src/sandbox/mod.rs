//! Contains a process: it may write only certain places, may signal only what it started, and has its own TCP ports.
//!
//! The rules are the same on every system, and `system` is the one module that enforces them. On Linux it needs no
//! privilege and no namespace, because several distributions and most containers forbid those.

#[cfg(any(target_os = "macos", test))]
mod seatbelt;
#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod system;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod system;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
#[path = "unsupported.rs"]
mod system;
mod writable;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt as _;

use serde::{Deserialize, Serialize};

pub use self::system::{availability, has_private_ports};
pub use self::writable::Writable;

/// The hidden first argument that makes this program contain itself and then become another program.
pub const ENTRY: &str = "__contain";

/// What a process, and all that it starts, is held to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sandbox {
    /// Not set for an agent whose own sandbox limits its files and signals, and cannot start inside ours.
    pub writable: Option<Writable>,
    /// Whether the TCP ports that it listens on are its own. It still reaches every other server.
    pub private_ports: bool,
    /// The supervisors of services that earlier steps started. It may signal what runs below them.
    pub services: Vec<i32>,
}

impl Sandbox {
    /// Shell words that limit what the command after them may write. `own_program` is this very program.
    pub fn shell_words(&self, own_program: &str) -> io::Result<String> {
        let rules = serde_json::to_string(&self.writable.clone().unwrap_or_default().resolved())?;
        Ok(format!("{own_program} {ENTRY} {}", shlex::try_quote(&rules).map_err(io::Error::other)?))
    }

    /// Calls `spawn`, and contains the process that it starts. If `spawn` is given arguments, it must start this very
    /// program with them, followed by the command.
    pub fn spawn<T: Send>(&self, spawn: impl FnOnce(Option<[String; 2]>) -> io::Result<T> + Send) -> io::Result<T> {
        let writable = self.writable.as_ref().map(Writable::resolved);
        let for_own_process = writable.as_ref().filter(|writable| system::needs_own_process(writable));
        let arguments = for_own_process.map(serde_json::to_string).transpose()?.map(|rules| [ENTRY.to_owned(), rules]);
        system::spawn(&Self { writable, ..self.clone() }, arguments.is_none(), || spawn(arguments))
    }
}

/// Serves [`ENTRY`]. It returns only if the command could not be started.
pub fn exec(mut arguments: impl Iterator<Item = OsString>) -> io::Error {
    let (Some(rules), Some(program)) = (arguments.next(), arguments.next()) else {
        return io::ErrorKind::InvalidInput.into();
    };
    let writable = serde_json::from_slice(rules.as_encoded_bytes()).map_err(io::Error::from);
    match writable.and_then(|writable| system::contained_command(&writable, program)) {
        Ok(mut command) => command.args(arguments).exec(),
        Err(error) => error,
    }
}
