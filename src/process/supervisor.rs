//! The supervisor's side: it runs one job at a time, and reports a job's end only when nothing of it is left.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Write as _};
use std::os::fd::AsFd as _;
use std::time::Duration;

use rustix::process::{Signal, WaitOptions};
use tokio::io::AsyncWriteExt as _;
use tokio::signal::unix::{self as signals, SignalKind};
use tokio::time::{Instant, sleep_until};

use super::child::{Child, Pipe};
use super::output::{Output, Source};
use super::wire::{Channel, Order, Report};
use super::{Ended, Exit, Spec, Stragglers, family, presence};
use crate::redact::Redactor;
use crate::remove::remove_all;

/// The hidden first argument that makes this program a supervisor.
pub const ENTRY: &str = "__supervise";
/// Its name in a list of processes. It differs from the runner's, so that killing that one by name spares the sweep.
pub const NAME: &CStr = c"step-supervisor";

/// How long stragglers have to finish by themselves, such as a `tee` that is writing its last lines.
const LINGER: Duration = Duration::from_millis(100);
/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
/// How long SIGKILL is repeated. What outlasts that belongs to another user, or is stuck in the kernel.
const PERSISTENCE: Duration = Duration::from_secs(10);

/// Serves as a supervisor.
pub fn serve() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { Supervisor::new()?.serve().await })
}

struct Supervisor {
    /// Gone once the runner is.
    runner: Option<Channel>,
    /// Takes the id of each job's process group. See [`super::pool`].
    groups: File,
    redactor: Redactor,
    exits: signals::Signal,
    terminate: signals::Signal,
    hurry: signals::Signal,
    buffer: Vec<u8>,
}

struct Job {
    child: Child,
    output: Output,
    /// What has yet to be written to its standard input, and whether more may follow.
    input: VecDeque<u8>,
    expects_input: bool,
    exit: Option<Exit>,
    phase: Phase,
}

/// How far the end of a job has come. A phase with an instant gives way to the next one then.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// The job has been reported, and what it left lives on.
    Serving,
    Lingering(Instant),
    Terminating(Instant),
    Killing(Instant),
    GivenUp,
}

impl Supervisor {
    fn new() -> io::Result<Self> {
        // Its own session keeps it, and its jobs, from the terminal's signals and prompts.
        rustix::process::setsid()?;
        family::adopt_orphans(NAME)?;
        let socket = io::stdin().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        let groups = io::stderr().as_fd().try_clone_to_owned()?.into();
        rustix::stdio::dup2_stderr(File::create("/dev/null")?)?;
        Ok(Self {
            runner: Some(Channel::new(socket.into())?),
            groups,
            redactor: Redactor::default(),
            exits: signals::signal(SignalKind::child())?,
            terminate: signals::signal(SignalKind::terminate())?,
            hurry: signals::signal(SignalKind::quit())?,
            buffer: vec![0; 64 << 10],
        })
    }

    async fn serve(mut self) -> io::Result<()> {
        while let Some(runner) = &mut self.runner {
            let order = tokio::select! {
                order = runner.receive() => order,
                _ = self.terminate.recv() => break,
                _ = self.hurry.recv() => break,
            };
            match order {
                Ok((Order::Mask(secrets), _)) => self.redactor = Redactor::new(&secrets),
                Ok((Order::Start(spec), stdin)) => self.run(Spec { stdin, ..*spec }).await?,
                Ok((Order::Stop | Order::Write { .. }, _)) => {}
                Err(_) => break,
            }
        }
        Ok(())
    }

    async fn run(&mut self, mut spec: Spec) -> io::Result<()> {
        let output = Output::new(spec.log.clone(), spec.listen, &self.redactor);
        let mut job = match Child::start(&spec) {
            Ok(child) => {
                let input = std::mem::take(&mut spec.stdin).into_bytes().into();
                Job { child, output, input, expects_input: spec.interactive, exit: None, phase: Phase::Running }
            }
            Err(why) => {
                self.report_end(Ended::broken(self.redactor.mask(&why)), true).await;
                return Ok(());
            }
        };
        // If the runner has gone, receiving from it says so next.
        _ = self.groups.write_all(&job.child.id.as_raw_nonzero().get().to_le_bytes());
        self.watch(&mut job, matches!(spec.stragglers, Stragglers::Keep { .. })).await;
        if job.phase == Phase::Serving {
            self.keep(job, spec.stragglers).await?;
            return spec.scratch.map_or(Ok(()), |scratch| remove_all(&scratch));
        }
        job.output.close();
        let exit = job.exit.unwrap_or(Exit::Signal(Signal::KILL.as_raw()));
        self.report_end(job.output.ended(exit), job.phase != Phase::GivenUp).await;
        if let Some(scratch) = spec.scratch.filter(|_| self.runner.is_none()) {
            remove_all(&scratch)?;
        }
        Ok(())
    }

    /// Leaves the runner's service, and goes on logging for the processes that the job left until they end.
    async fn keep(&mut self, mut job: Job, stragglers: Stragglers) -> io::Result<()> {
        let _marker = match stragglers {
            Stragglers::Keep { markers: Some(folder) } => presence::mark_service(&folder).ok(),
            _ => None,
        };
        // Standard output is the lock by which later runners would wait for this process.
        rustix::stdio::dup2_stdout(File::open("/dev/null")?)?;
        self.report_end(Ended { serving: true, ..job.output.ended(Exit::Code(0)) }, false).await;
        self.watch(&mut job, false).await;
        job.output.close();
        Ok(())
    }

    /// Feeds the job and takes its output until nothing of it is left, or it has become a service.
    async fn watch(&mut self, job: &mut Job, may_serve: bool) {
        loop {
            job.child.stdin.take_if(|_| job.input.is_empty() && !job.expects_input);
            let Child { stdin, stdout, stderr, .. } = &mut job.child;
            let unwritten = job.input.as_slices().0;
            let alarm = job.phase.alarm();
            tokio::select! {
                () = stdout.ready() => { self.read(job, Source::Stdout).await; }
                () = stderr.ready() => { self.read(job, Source::Stderr).await; }
                Some(written) = async { Some(stdin.as_mut()?.write(unwritten).await) }, if !unwritten.is_empty() => {
                    // A child may close its input without reading it all.
                    job.input.drain(..written.unwrap_or(job.input.len()));
                }
                Some(order) = async { Some(self.runner.as_mut()?.receive::<Order>().await) } => {
                    if let Ok((Order::Write { last }, text)) = order {
                        job.input.extend(text.as_bytes());
                        job.expects_input &= !last;
                    } else {
                        self.runner.take_if(|_| order.is_err());
                        job.terminate();
                    }
                }
                _ = self.terminate.recv() => job.terminate(),
                _ = self.hurry.recv() => job.kill(),
                _ = self.exits.recv() => job.reap(),
                Some(()) = async { alarm.map(sleep_until)?.await; Some(()) } => job.advance(),
            }
            if job.output.has_failed() && job.phase == Phase::Running {
                job.terminate();
            }
            let over = job.phase == Phase::GivenUp || job.exit.is_some() && !family::any_left(job.child.id);
            let left_some = !over && job.exit.is_some() && job.phase == Phase::Running;
            if left_some && may_serve && job.exit == Some(Exit::Code(0)) {
                job.phase = Phase::Serving;
                break;
            } else if left_some {
                job.phase = Phase::Lingering(Instant::now() + LINGER);
            } else if over {
                break;
            }
        }
        self.drain(job).await;
    }

    /// Takes what is in the pipes now. Their end is not awaited, as a process that is not ours may hold them.
    async fn drain(&mut self, job: &mut Job) {
        for source in [Source::Stdout, Source::Stderr] {
            let mut pending = job.pipe(source).pending();
            while pending > 0 {
                pending = pending.saturating_sub(self.read(job, source).await.unwrap_or(pending));
            }
            if let Some(line) = job.output.unfinished_line(source) {
                self.report(&Report::Lines(source), &line).await;
            }
        }
    }

    async fn read(&mut self, job: &mut Job, source: Source) -> Option<usize> {
        let count = job.pipe(source).read(&mut self.buffer)?;
        if let Some(lines) = job.output.take(source, &self.buffer[..count]) {
            self.report(&Report::Lines(source), &lines).await;
        }
        // The runtime sees signals and timers only between tasks, so a flood has to make way for them.
        tokio::task::coop::consume_budget().await;
        Some(count)
    }

    /// If the runner has gone, receiving from it says so next.
    async fn report(&mut self, report: &Report, body: &str) -> bool {
        match &mut self.runner {
            Some(runner) => runner.send(report, body).await.is_ok(),
            None => false,
        }
    }

    async fn report_end(&mut self, mut ended: Ended, free: bool) {
        let stdout = std::mem::take(&mut ended.stdout);
        if !(self.report(&Report::Ended { ended, free }, &stdout).await && free) {
            self.runner = None;
        }
    }
}

impl Phase {
    /// When to look at the job again if nothing happens. Not every system tells of a grandchild's end.
    fn alarm(self) -> Option<Instant> {
        match self {
            Self::Running | Self::GivenUp => None,
            Self::Serving => Some(Instant::now() + Duration::from_secs(5)),
            Self::Lingering(end) | Self::Terminating(end) | Self::Killing(end) => {
                Some(end.min(Instant::now() + Duration::from_millis(50)))
            }
        }
    }
}

impl Job {
    fn pipe(&mut self, source: Source) -> &mut Pipe {
        match source {
            Source::Stdout => &mut self.child.stdout,
            Source::Stderr => &mut self.child.stderr,
        }
    }

    /// Collects every child that has ended, adopted ones too: a zombie would look alive to whoever waits for it.
    fn reap(&mut self) {
        while let Ok(Some((id, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if id == self.child.id && self.exit.is_none() {
                self.exit = status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal));
            }
        }
        if matches!(self.phase, Phase::Killing(_)) {
            self.kill();
        }
    }

    fn advance(&mut self) {
        match self.phase {
            Phase::Lingering(end) if end <= Instant::now() => self.terminate(),
            Phase::Terminating(end) if end <= Instant::now() => self.kill(),
            Phase::Killing(end) if end <= Instant::now() => self.phase = Phase::GivenUp,
            _ => self.reap(),
        }
    }

    fn terminate(&mut self) {
        if matches!(self.phase, Phase::Running | Phase::Serving | Phase::Lingering(_)) {
            self.phase = Phase::Terminating(Instant::now() + GRACE);
            family::signal_all(self.child.id, Signal::TERM);
            family::signal_all(self.child.id, Signal::CONT);
        }
    }

    fn kill(&mut self) {
        if !matches!(self.phase, Phase::Killing(_)) {
            self.phase = Phase::Killing(Instant::now() + PERSISTENCE);
        }
        family::signal_all(self.child.id, Signal::KILL);
    }
}
