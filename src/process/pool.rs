//! The runner's side: a pool of supervisors, and a job that one of them is running.

use std::collections::BTreeMap;
use std::io::{self, PipeReader, Read as _};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt as _;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use duct::unix::HandleExt as _;
use rustix::process::{Pid, Signal, kill_process_group};

use super::presence::Presence;
use super::watchdog::Watchdog;
use super::wire::{Channel, Order, Report};
use super::{Ended, Source, Spec, family, supervisor};

/// Every supervisor that takes orders from this process.
static ALL: Mutex<Vec<Weak<duct::Handle>>> = Mutex::new(Vec::new());

/// Kills every running job at once, with no grace period.
pub fn kill_now() {
    for process in lock(&ALL).iter().filter_map(Weak::upgrade) {
        _ = process.send_signal(Signal::QUIT.as_raw());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts supervisors as they are needed, and keeps them for the next job.
pub struct Supervisors {
    withheld: Vec<String>,
    secrets: BTreeMap<String, String>,
    presence: Presence,
    watchdog: Option<Watchdog>,
    idle: Mutex<Vec<Supervisor>>,
}

struct Supervisor {
    process: Arc<duct::Handle>,
    channel: Channel,
    /// Where it notes each job's process group, in case it is killed. Nothing waits on this, so a note wakes nobody.
    groups: PipeReader,
}

impl Supervisor {
    /// Takes the note of the latest job, if that was started.
    fn group(&mut self) -> Option<Pid> {
        // The pipe began as its standard error, so the loader may have had a word to say first.
        let mut notes = Vec::new();
        _ = self.groups.read_to_end(&mut notes);
        Pid::from_raw(i32::from_le_bytes(*notes.last_chunk()?))
    }
}

impl Supervisors {
    /// No child inherits the `withheld` variables, and `secrets` are masked in all output. `folder` is where
    /// [`await_sweeps`](super::await_sweeps) looks.
    pub fn new(folder: &Path, withheld: Vec<String>, secrets: BTreeMap<String, String>) -> io::Result<Self> {
        let presence = Presence::announce(folder)?;
        let watchdog = Watchdog::appoint(presence.shared.try_clone()?)?;
        Ok(Self { withheld, secrets, presence, watchdog, idle: Mutex::default() })
    }

    pub async fn start(&self, mut spec: Spec) -> io::Result<Running<'_>> {
        let stdin = std::mem::take(&mut spec.stdin);
        let order = Order::Start(Box::new(spec));
        loop {
            let pooled = lock(&self.idle).pop();
            let was_pooled = pooled.is_some();
            let mut supervisor = match pooled {
                Some(supervisor) => supervisor,
                None => self.hire().await?,
            };
            match supervisor.channel.send(&order, &stdin).await {
                Ok(()) => return Ok(Running { pool: self, supervisor: Some(supervisor) }),
                // Somebody ended it while it was idle.
                Err(error) if was_pooled && error.kind() == io::ErrorKind::BrokenPipe => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn hire(&self) -> io::Result<Supervisor> {
        let (ours, theirs) = UnixStream::pair()?;
        let (groups, notes) = io::pipe()?;
        rustix::io::ioctl_fionbio(&groups, true)?;
        let command = duct::cmd(family::own_program()?, [supervisor::ENTRY]).dir("/").unchecked();
        let command = self.withheld.iter().fold(command, |command, name| command.env_remove(name));
        let command =
            command.stdin_file(OwnedFd::from(theirs)).stdout_file(self.presence.shared.try_clone()?).stderr_file(notes);
        let named = command.before_spawn(|command| {
            command.arg0(supervisor::NAME.to_string_lossy().as_ref());
            Ok(())
        });
        let process = Arc::new(named.start()?);
        drop((named, command));
        lock(&ALL).push(Arc::downgrade(&process));
        let mut channel = Channel::new(ours)?;
        channel.send(&Order::Mask(self.secrets.clone()), "").await?;
        Ok(Supervisor { process, channel, groups })
    }
}

impl Drop for Supervisors {
    /// Closing its socket ends a supervisor. Waiting for that leaves nothing behind when the runner exits.
    fn drop(&mut self) {
        let processes: Vec<_> = lock(&self.idle).drain(..).map(|supervisor| supervisor.process).collect();
        processes.iter().for_each(|process| _ = process.wait());
        // Each job that still runs borrows the pool, so there is none.
        self.watchdog = None;
        self.presence.withdraw();
    }
}

/// News of a running process.
pub enum Event {
    /// Whole lines that it wrote, unmasked.
    Lines(Source, String),
    Ended(Ended),
}

pub struct Running<'a> {
    pool: &'a Supervisors,
    supervisor: Option<Supervisor>,
}

impl Running<'_> {
    /// Waits for news. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Event {
        while let Some(supervisor) = &mut self.supervisor {
            match supervisor.channel.receive().await {
                Ok((Report::Lines(source), lines)) => return Event::Lines(source, lines),
                Ok((Report::Ended { ended, free }, stdout)) => {
                    _ = supervisor.group();
                    lock(&self.pool.idle).extend(self.supervisor.take().filter(|_| free));
                    return Event::Ended(Ended { stdout, ..ended });
                }
                Err(_) => {
                    // Without the supervisor, the group is all that can still be found.
                    supervisor.group().inspect(|group| _ = kill_process_group(*group, Signal::KILL));
                    self.supervisor = None;
                }
            }
        }
        Event::Ended(Ended::broken("the process that supervised this step was killed"))
    }

    /// Adds to the standard input of an interactive process, and closes it if this is the `last`.
    pub async fn write(&mut self, text: &str, last: bool) {
        if let Some(supervisor) = &mut self.supervisor {
            // If it has gone, `next` says so.
            _ = supervisor.channel.send(&Order::Write { last }, text).await;
        }
    }

    /// Asks for SIGTERM, and SIGKILL after the grace period. The end still comes through [`Running::next`].
    pub async fn stop(&mut self) {
        if let Some(supervisor) = &mut self.supervisor {
            // If it has gone, `next` says so.
            _ = supervisor.channel.send(&Order::Stop, "").await;
        }
    }
}
