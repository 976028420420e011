//! A run that this process has locked, and the wiring that connects it to an engine and an executor.

use std::num::NonZeroUsize;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Error, Project, StoredRun, executors};
use crate::engine::{Engine, EngineParts, Ledger, Observer, Refusal, Reporter, ResumeOptions};
use crate::ids::{RunStatus, safe_name};
use crate::journal::{NextAction, RunState};
use crate::pipeline::Workspace;
use crate::plan::Plan;
use crate::problem::{Code, Problem, suggest};
use crate::process;
use crate::report::{self, Run};
use crate::store::{FileLock, Message, RunFolder, Store, write_private};

/// A run that only this process may change. Dropping the session releases the run.
pub struct Session {
    pub(super) project: Project,
    pub(super) folder: RunFolder,
    pub(super) plan: Plan,
    pub(super) ledger: Ledger,
    /// What a resume asks for. A new run has none.
    pub(super) resume_options: Option<ResumeOptions>,
    pub(super) run_lock: FileLock,
    /// Held by the one run that may work in the user's own checkout.
    pub(super) checkout_lock: Option<FileLock>,
}

/// How a run is carried out. None of it changes what the run does.
#[derive(Debug, Clone, Default)]
pub struct DriveOptions {
    /// The most processes at once, in place of the pipeline's `concurrency`.
    pub jobs: Option<NonZeroUsize>,
    /// The phase after which the run parks.
    pub until: Option<String>,
}

impl DriveOptions {
    /// Refuses options that do not fit the plan.
    pub fn check(&self, plan: &Plan) -> Result<(), Problem> {
        let Some(until) = self.until.as_deref() else { return Ok(()) };
        let phases = || plan.root().pipeline.phases.iter().map(|phase| phase.id.as_str());
        if phases().any(|phase| phase == until) {
            return Ok(());
        }
        Err(Problem::error(Code::UnknownStep, format!("there is no phase `{until}`")).help(suggest(until, phases())))
    }
}

/// How a front end stops a run that it is driving.
#[derive(Debug, Clone, Default)]
pub struct StopTokens {
    /// Stops the run in good order: edits are saved, and the checkpoint steps run.
    pub graceful: CancellationToken,
    /// Stops the checkpoint steps too.
    pub immediate: CancellationToken,
}

impl Session {
    /// Opens a stored run whose lock the caller has taken.
    pub(super) fn open(project: &Project, folder: RunFolder, run_lock: FileLock) -> Result<Self, Error> {
        let ledger = Ledger::open(&folder.journal())?;
        let mut plan = Plan::read(&folder.plan(&ledger.state.read().header.fingerprint))?;
        project.store.note_place()?;
        for path in [&mut plan.project, &mut plan.request.folder] {
            if let Some(moved) = project.store.moved(path) {
                *path = moved;
            }
        }
        // A request to cancel that is still in the inbox was meant for a process that is gone.
        for (file, message) in folder.inbox() {
            if matches!(message, Message::Cancel) {
                std::fs::remove_file(file)?;
            }
        }
        Ok(Self { project: project.clone(), folder, plan, ledger, resume_options: None, run_lock, checkout_lock: None })
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn state(&self) -> impl Deref<Target = RunState> {
        self.ledger.state.read()
    }

    /// Runs steps until the run is over, waits for a person or is stopped. It then writes the report and releases the
    /// run. The future needs a single-threaded tokio runtime.
    pub async fn drive(
        mut self,
        options: &DriveOptions,
        observer: Rc<dyn Observer>,
        stop: StopTokens,
    ) -> Result<StoredRun, Error> {
        options.check(&self.plan)?;
        let resume_options = self.resume_options.take();
        self.with_engine(options, observer, stop, async |engine| engine.run(resume_options).await).await
    }

    /// Builds an engine for the run and lets `work` use it.
    pub(super) async fn with_engine(
        self,
        options: &DriveOptions,
        observer: Rc<dyn Observer>,
        stop: StopTokens,
        work: impl AsyncFnOnce(&Engine) -> Result<RunStatus, Refusal>,
    ) -> Result<StoredRun, Error> {
        let Self { project: Project { store }, folder, plan, ledger, resume_options: _, run_lock, checkout_lock } =
            self;
        let plan = Arc::new(plan);
        let secrets = plan.secret_values(&store)?;
        let executor = executors::for_plan(&plan, &store, &folder, &secrets)?;
        let reporter = Arc::new(LiveReporter { plan: Arc::clone(&plan), folder: folder.clone() });
        write_private(&folder.report(), reporter.report(&ledger.state.read()).as_bytes())?;
        let engine = Engine::new(EngineParts {
            jobs: options.jobs.map_or(plan.concurrency, usize::from),
            until: options.until.clone(),
            plan: Arc::clone(&plan),
            store,
            folder: folder.clone(),
            ledger,
            executor,
            secrets,
            observer,
            reporter,
            halt: stop.graceful,
            abort: stop.immediate,
        });
        let _awake = process::stay_awake();
        work(&engine).await.map_err(|refusal| match refusal {
            Refusal::Invalid(problem) => Error::from(problem),
            Refusal::Journal(why) => Error::broken(format!(
                "{why}. Nothing more was started; once that is mended, `runner resume {}` goes on",
                folder.id
            )),
        })?;
        let stopped = StoredRun { folder, plan, state: engine.into_state(), live: false };
        stopped.save_report()?;
        drop((run_lock, checkout_lock));
        Ok(stopped)
    }

    /// Releases the run, and gives it as it stands.
    pub(super) fn close(self) -> StoredRun {
        StoredRun { folder: self.folder, plan: Arc::new(self.plan), state: self.ledger.into_state(), live: false }
    }
}

pub(super) fn lock_run(folder: &RunFolder) -> Result<FileLock, Error> {
    let id = &folder.id;
    let busy = Problem::error(Code::RunBusy, format!("the run {id} is already running in another process"))
        .help(format!("watch it with `runner status {id} --watch`, or stop it with `runner cancel {id}`"));
    Ok(folder.try_lock()?.ok_or(busy)?)
}

/// Locks the user's checkout, if the plan works there and not in a worktree.
pub(super) fn lock_checkout(store: &Store, plan: &Plan) -> Result<Option<FileLock>, Error> {
    if plan.workspace != Workspace::Here {
        return Ok(None);
    }
    let file = store.folder.join(format!("here-{}.lock", safe_name(&plan.project.to_string_lossy())));
    let busy =
        Problem::error(Code::RunBusy, "another run is working in this folder").help("find it with `runner runs`");
    Ok(Some(FileLock::take(&file)?.ok_or(busy)?))
}

/// Gives the engine the texts behind `run.report` and `run.next`. The engine itself does not import `report`.
struct LiveReporter {
    plan: Arc<Plan>,
    folder: RunFolder,
}

impl LiveReporter {
    fn run<'a>(&'a self, state: &'a RunState) -> Run<'a> {
        Run { plan: &self.plan, state, folder: &self.folder, live: true }
    }
}

impl Reporter for LiveReporter {
    fn report(&self, state: &RunState) -> String {
        report::markdown(&self.run(state))
    }

    fn work(&self, state: &RunState) -> minijinja::Value {
        report::work_for_templates(&self.run(state))
    }

    fn next(&self, state: &RunState) -> NextAction {
        report::next_action(&self.run(state))
    }

    fn command(&self, action: &NextAction) -> String {
        report::command_line(&self.folder.id, action)
    }
}
