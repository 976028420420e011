//! The watchdog: this program again, which ends the runner's own git and `gh` commands if the runner is killed.
//!
//! Those are many, short and started from blocking threads, so they get no supervisor. Each leads a process group,
//! whose id goes down a pipe when it starts and again when it has ended. The pipe closes with the runner.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, PipeWriter, Write as _};
use std::os::unix::process::CommandExt as _;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::family;

/// The hidden first argument that makes this program a watchdog.
pub const ENTRY: &str = "__ward";
/// How long a command may go on, so that a local write is finished, and how long it then has to end.
const GRACE: Duration = Duration::from_secs(1);

static ORDERS: Mutex<Option<PipeWriter>> = Mutex::new(None);

/// Looks after every [`GuardedChild`] of this process, until it is dropped.
pub struct Watchdog(duct::Handle);

impl Watchdog {
    /// Starts one, unless this process has one. It holds `presence` open until all of its wards are gone.
    pub fn appoint(presence: File) -> io::Result<Option<Self>> {
        let mut orders = ORDERS.lock().unwrap_or_else(PoisonError::into_inner);
        if orders.is_some() {
            return Ok(None);
        }
        let (theirs, ours) = io::pipe()?;
        let command = duct::cmd(family::own_program()?, [ENTRY]).dir("/").full_env([("", ""); 0]).unchecked();
        let command = command.stdin_file(theirs).stdout_file(presence).stderr_null().before_spawn(|command| {
            command.arg0(super::supervisor::NAME.to_string_lossy().as_ref()).process_group(0);
            Ok(())
        });
        let watchdog = Self(command.start()?);
        *orders = Some(ours);
        Ok(Some(watchdog))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        ORDERS.lock().unwrap_or_else(PoisonError::into_inner).take();
        _ = self.0.wait();
    }
}

/// A command in a process group of its own, which the watchdog knows of until this is dropped.
pub struct GuardedChild {
    pub process: duct::Handle,
    group: Pid,
}

impl GuardedChild {
    /// In a group of its own, a command also finishes its write when Ctrl-C reaches the terminal's group.
    pub fn start(command: &duct::Expression) -> io::Result<Self> {
        let apart = command.before_spawn(|command| {
            command.process_group(0);
            Ok(())
        });
        Self::guard(apart.start()?)
    }

    /// Starts it in a session of its own, where a prompt on the terminal fails at once.
    pub fn start_without_terminal(command: &duct::Expression) -> io::Result<Self> {
        let apart = command.before_spawn(|command| {
            // SAFETY: `setsid` is one system call, which is safe between fork and exec.
            unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
            Ok(())
        });
        Self::guard(apart.start()?)
    }

    fn guard(process: duct::Handle) -> io::Result<Self> {
        let group =
            process.pids().first().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::Other)?;
        tell(group.as_raw_nonzero().get());
        Ok(Self { process, group })
    }

    /// Ends it with its hooks, filters and transports. SIGTERM comes first, so that git removes its lock files.
    pub fn stop(&self) -> io::Result<()> {
        for signal in [Signal::TERM, Signal::KILL] {
            _ = kill_process_group(self.group, signal);
            if self.process.wait_timeout(GRACE)?.is_some() {
                break;
            }
        }
        Ok(())
    }
}

impl Drop for GuardedChild {
    fn drop(&mut self) {
        tell(-self.group.as_raw_nonzero().get());
    }
}

/// A positive id says that the group has started, and a negative one that it has ended.
fn tell(id: i32) {
    if let Some(orders) = ORDERS.lock().unwrap_or_else(PoisonError::into_inner).as_mut() {
        _ = orders.write_all(format!("{id}\n").as_bytes());
    }
}

/// Serves as the watchdog.
pub fn serve() -> io::Result<()> {
    family::adopt_orphans(super::supervisor::NAME)?;
    let mut groups = HashSet::new();
    for id in io::stdin().lines().map_while(|line| line.ok()?.parse::<i32>().ok()) {
        _ = if id > 0 { groups.insert(id) } else { groups.remove(&-id) };
    }
    let mut groups: Vec<_> = groups.into_iter().filter_map(Pid::from_raw).collect();
    for signal in [Signal::TERM, Signal::KILL] {
        let started = Instant::now();
        while !groups.is_empty() && started.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(10));
            // An id is given up as soon as its group is gone, long before another process could get it.
            groups.retain(|group| test_kill_process_group(*group).is_ok());
        }
        groups.iter().for_each(|group| _ = kill_process_group(*group, signal));
    }
    Ok(())
}
