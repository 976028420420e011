//! Owning a run: its lock, the engine's wiring, signals, and handing it to a process that outlives the terminal.

use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use clap::Args;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::exit::{Exit, Failure};
use super::{detach, dialogue, fleet, output, resume};
use crate::config::Config;
use crate::engine::{Engine, Observer, Parts, Refusal, Reporter, Steering};
use crate::ids::{RunStatus, StepPath};
use crate::journal::{Record, RunState, Writer};
use crate::pipeline::Workspace;
use crate::plan::Plan;
use crate::problem::{Problem, suggest};
use crate::report::{self, Mode, Progress, Run};
use crate::store::{Message, Ownership, RunFolder, Store, state_home, write_private};
use crate::{executor, job, process};

/// How a run is carried out. None of it changes what the run does.
#[derive(Debug, Clone, Default, Args)]
pub struct RunOptions {
    /// The most processes at once [default: the pipeline's `concurrency`]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Park the run after this phase
    #[arg(long, value_name = "PHASE")]
    pub until: Option<String>,
    /// Go on in the background, also after the terminal is closed
    #[arg(long, short)]
    pub detach: bool,
    /// Print each event as a line of JSON on standard output
    #[arg(long, conflicts_with = "detach")]
    pub events: bool,
}

impl RunOptions {
    pub fn check_output(&self, json: bool) -> Result<(), Problem> {
        let both = Problem::error("usage", "--events and --json both want standard output");
        if json && self.events { Err(both.help("give one of them")) } else { Ok(()) }
    }

    /// The same options, for the process that takes over in the background.
    pub fn for_detached(&self) -> Vec<std::ffi::OsString> {
        let jobs = self.jobs.iter().map(|jobs| format!("--jobs={jobs}"));
        jobs.chain(self.until.iter().map(|phase| format!("--until={phase}"))).map(Into::into).collect()
    }

    pub fn check_until(&self, plan: &Plan) -> Result<(), Problem> {
        let phases = || plan.root().pipeline.phases.iter().map(|phase| phase.id.as_str());
        match self.until.as_deref().filter(|until| phases().all(|phase| phase != *until)) {
            Some(until) => {
                Err(Problem::error("unknown-step", format!("there is no phase `{until}`"))
                    .help(suggest(until, phases())))
            }
            None => Ok(()),
        }
    }
}

/// A run that this process owns.
pub struct Owned {
    pub store: Store,
    pub folder: RunFolder,
    pub plan: Plan,
    pub journal: (Writer, RunState),
    pub ownership: Ownership,
    /// Held by the one run that may work in the current folder.
    pub folder_lock: Option<Ownership>,
}

impl Owned {
    /// Opens a run that has been locked.
    pub fn open(store: Store, folder: RunFolder, ownership: Ownership) -> Result<Self, Failure> {
        let journal = Writer::open(&folder.journal())?;
        let plan = Plan::read(&folder.plan(&journal.1.header.fingerprint))?;
        // A request to cancel was meant for an owner that is gone.
        for (file, _) in folder.inbox().into_iter().filter(|(_, message)| matches!(message, Message::Cancel)) {
            std::fs::remove_file(file)?;
        }
        Ok(Self { store, folder, plan, journal, ownership, folder_lock: None })
    }
}

pub fn take(folder: &RunFolder) -> Result<Ownership, Failure> {
    let busy = Problem::error("run-busy", format!("the run {} is already running in another process", folder.id));
    Ok(folder.own()?.ok_or(
        busy.help(format!("watch it with `runner status {0} --watch`, or stop it with `runner cancel {0}`", folder.id)),
    )?)
}

pub fn lock_folder(store: &Store, plan: &Plan) -> Result<Option<Ownership>, Failure> {
    if plan.workspace != Workspace::Here {
        return Ok(None);
    }
    let lock = store.folder.join(format!("here-{}.lock", crate::ids::safe_name(&plan.project.to_string_lossy())));
    let busy = Problem::error("run-busy", "another run is working in this folder").help("find it with `runner runs`");
    Ok(Some(Ownership::take(&lock)?.ok_or(busy)?))
}

/// Takes the run as far as it goes, here or in the background, and says how it stands.
pub fn carry_out(owned: Owned, steering: Option<Steering>, options: &RunOptions, json: bool) -> Result<Exit, Failure> {
    if options.detach {
        return detach::hand_over(owned, options.for_detached(), json);
    }
    let (store, folder) = (owned.store.clone(), owned.folder.clone());
    let status = with_engine(owned, options, json, async |engine| engine.run(steering).await)?;
    if status == RunStatus::Waiting && !json && !options.events && dialogue::answer_gates(&store, &folder)? {
        return resume::go_on(store, folder, options, json);
    }
    Ok(status.into())
}

/// Wires up an engine, lets `work` drive it, and writes the report and the outcome.
pub fn with_engine(
    owned: Owned,
    options: &RunOptions,
    json: bool,
    work: impl AsyncFnOnce(&Engine) -> Result<RunStatus, Refusal>,
) -> Result<RunStatus, Failure> {
    let Owned { store, folder, plan, journal, ownership, folder_lock } = owned;
    let (secrets, plan) = (plan.secret_values(&store)?, Arc::new(plan));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _inside = runtime.enter();
    let executor = executor::Local::new(executor::Settings {
        project: plan.project.clone(),
        repo: store.repo.clone(),
        state_home: state_home()?,
        worktrees: store.worktrees(),
        runs: store.folder.join("runs"),
        config: Config::load()?,
        secrets: secrets.clone(),
    })?;
    let executor = fleet::executor(&plan, &store, &folder, executor)?;
    let progress =
        Rc::new(Progress::new(if options.events { Mode::Events } else { Mode::for_people() }).relaying(&folder));
    progress.attach(&journal.1);
    let reporter = Arc::new(LiveRun { plan: Arc::clone(&plan), folder: folder.clone() });
    write_private(&folder.report(), reporter.report(&journal.1).as_bytes())?;
    let (halt, abort) = stop_on_signals()?;
    let engine = Engine::new(Parts {
        jobs: options.jobs.map_or(plan.concurrency, usize::from),
        until: options.until.clone(),
        plan: Arc::clone(&plan),
        store,
        folder: folder.clone(),
        journal,
        executor,
        secrets,
        observer: progress.clone(),
        reporter,
        halt,
        abort,
    });
    let awake = process::stay_awake();
    let ended = runtime.block_on(work(&engine));
    progress.finish();
    let status = ended.map_err(|refusal| match refusal {
        Refusal::Invalid(problem) => Failure::from(problem),
        Refusal::Journal(why) => Failure::broken(format!(
            "{why}. Nothing more was started; once that is mended, `runner resume {}` goes on",
            folder.id
        )),
    })?;
    engine.with_state(|state| {
        let run = Run { plan: &plan, state, folder: &folder, live: false };
        write_private(&folder.report(), report::markdown(&run).as_bytes())?;
        drop((awake, ownership, folder_lock));
        // The terminal may be gone by now, and the exit code still says how the run ended.
        let _ = tell(&run, json, options.events);
        Ok(status)
    })
}

fn tell(run: &Run<'_>, json: bool, events: bool) -> std::io::Result<()> {
    use std::io::Write as _;

    if !json && !events {
        return output::text(&report::outcome(run));
    }
    let told = std::io::stderr().write_all(report::outcome(run).as_bytes());
    if json { output::json(&report::summary(run)) } else { told }
}

/// The first signal stops the run in good order. A second one ends whatever still runs at once.
pub fn stop_on_signals() -> std::io::Result<(CancellationToken, CancellationToken)> {
    let (halt, abort) = (CancellationToken::new(), CancellationToken::new());
    let hangup = (!process::ignores_hangups()).then(SignalKind::hangup);
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
        let (mut signals, halt, abort) = (signal(kind)?, halt.clone(), abort.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                // A closing terminal sends its hang-up more than once, and means it once.
                if halt.is_cancelled() && kind != SignalKind::hangup() {
                    abort.cancel();
                    process::kill_now();
                }
                halt.cancel();
            }
        });
    }
    Ok((halt, abort))
}

/// What a report needs besides the state, which the engine has.
struct LiveRun {
    plan: Arc<Plan>,
    folder: RunFolder,
}

impl LiveRun {
    fn at<'a>(&'a self, state: &'a RunState) -> Run<'a> {
        Run { plan: &self.plan, state, folder: &self.folder, live: true }
    }
}

impl Reporter for LiveRun {
    fn report(&self, state: &RunState) -> String {
        report::markdown(&self.at(state))
    }

    fn next(&self, state: &RunState) -> String {
        report::next_command(&self.at(state))
    }
}

impl Observer for Progress {
    fn recorded(&self, record: &Record, state: &RunState) {
        self.record(record, state);
    }

    fn progressed(&self, step: &StepPath, progress: &job::Progress) {
        self.job(step, progress);
    }
}
