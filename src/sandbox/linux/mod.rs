//! Containment on Linux.
//!
//! Landlock limits writes and signals. A seccomp filter hands the few calls that Landlock does not govern to a thread
//! of the supervisor, which refuses changes to the mode, owner and times of other files, and keeps ports private.
//!
//! Rejected: a network namespace for each check. It cuts the check off from the user's database and from package
//! registries, and it is not allowed everywhere.

mod landlock;
mod metadata;
mod mounts;
mod ports;
mod seccomp;
mod signals;

use std::ffi::OsString;
use std::process::Command;
use std::sync::LazyLock;
use std::{io, thread};

pub use self::landlock::availability;
use self::ports::Ports;
use self::seccomp::{Listener, Reply};
use super::{Sandbox, Writable};

/// Whether this system lets the supervisor keep a process's ports private.
pub fn has_private_ports() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(seccomp::can_reach_sockets);
    *WORKS
}

/// Calls `start` so that the process which it starts is contained. Without `with_landlock`, that process applies
/// [`contained_command`] itself.
pub fn spawn<T: Send>(
    sandbox: &Sandbox,
    with_landlock: bool,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let (writable, mut calls) = (sandbox.writable.as_ref(), Vec::new());
    if writable.is_some() {
        calls.extend(metadata::calls());
        calls.extend((!landlock::limits_signals() || !sandbox.services.is_empty()).then_some(signals::CALL));
    }
    if sandbox.private_ports && has_private_ports() {
        calls.extend(ports::CALLS);
    }
    let contained = || {
        if let Some(writable) = writable.filter(|_| with_landlock) {
            landlock::restrict_thread(&writable.open)?;
        }
        // The kernel refuses the filter inside another one of its kind. Landlock holds without it.
        let listener = Listener::install(&calls).ok();
        io::Result::Ok((start()?, listener))
    };
    // A restriction binds one thread and its children for good, so it gets a thread that ends with the spawn.
    let spawned = thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, contained)?.join().map_err(|_| io::ErrorKind::Other)?
    });
    let (process, listener) = spawned?;
    if let Some(listener) = listener {
        let sandbox = sandbox.clone();
        thread::Builder::new().spawn(move || answer_calls(&listener, &sandbox))?;
    }
    Ok(process)
}

/// Answers until the last contained process has ended.
fn answer_calls(listener: &Listener, sandbox: &Sandbox) {
    let mut ports = Ports::default();
    while let Some(call) = listener.next_call() {
        if ports::CALLS.contains(&call.number) {
            ports.answer(call);
        } else if call.number == signals::CALL {
            let reply = signals::answer(&call, &sandbox.services);
            call.reply(reply);
        } else {
            let is_allowed = sandbox.writable.as_ref().is_none_or(|writable| metadata::allows(&call, writable));
            call.reply(if is_allowed { Reply::Proceed } else { Reply::Fail(libc::EPERM) });
        }
    }
}

/// Keeping a place read-only inside a writable folder takes a process of its own.
pub fn needs_own_process(writable: &Writable) -> bool {
    writable.nested_protected().next().is_some()
}

/// Contains this process, which has one thread, and gives the command for it to become. Landlock can only allow whole
/// trees, so protected places inside open ones are mounted read-only. Where mounting is forbidden, less is allowed instead.
pub fn contained_command(writable: &Writable, program: OsString) -> io::Result<Command> {
    match mounts::protect(writable) {
        Ok(()) => landlock::restrict_thread(&writable.open)?,
        Err(_) => landlock::restrict_thread(&writable.whole_trees())?,
    }
    Ok(Command::new(program))
}
