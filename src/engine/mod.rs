//! Runs a plan. The engine owns the graph, the verdicts, the budget, the journal and the branches; an [`Executor`]
//! only makes attempts, and an [`Observer`] only watches.
//!
//! Everything happens on one thread, in one future. Waits come in one order, so none can deadlock: prerequisites, the
//! item's seat, the workspace, the provider, the permit. Nothing that runs is ever dropped; it is cancelled and awaited.

mod attempt;
mod branch;
mod cache_key;
mod checkpoint;
mod context;
mod evidence;
mod flow;
mod interpreter;
mod ledger;
mod limits;
mod pass;
mod recovery;
mod requests;
mod run_loop;
mod shutdown;
mod steps;
#[cfg(test)]
mod tests;
mod watch;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use self::branch::adoption::Adoption;
use self::branch::repository::Repository;
pub use self::branch::trailers::without_trailers;
pub use self::context::run_view::Reporter;
use self::context::run_view::RunView;
use self::evidence::recheck::Rechecks;
pub use self::evidence::roles::Role;
pub use self::ledger::Ledger;
use self::limits::admission::Admission;
use self::limits::cores::Cores;
use self::limits::parking::Parking;
use self::pass::Pass;
pub use self::recovery::{ResumeOptions, find_step};
use self::shutdown::Shutdown;
use crate::ids::{RunStatus, StepPath};
use crate::job::{Executor, Progress, Secrets};
use crate::journal::{Event, Record, RunState, Stop};
use crate::plan::{Plan, Resources};
use crate::problem::{Code, Problem};
use crate::store::{RunFolder, Store};
use crate::template::{self, Context};

/// Is told what happens, as it happens.
pub trait Observer {
    /// `state` has just taken `record` in.
    fn recorded(&self, record: &Record, state: &RunState);

    fn progressed(&self, step: &StepPath, progress: &Progress);
}

/// What an engine is made from. The caller owns the run.
pub struct EngineParts {
    pub plan: Arc<Plan>,
    pub store: Store,
    pub folder: RunFolder,
    pub ledger: Ledger,
    pub executor: Box<dyn Executor>,
    pub secrets: Secrets,
    pub observer: Rc<dyn Observer>,
    pub reporter: Arc<dyn Reporter>,
    pub jobs: usize,
    /// The phase after which the run parks.
    pub until: Option<String>,
    /// Stops the run.
    pub halt: CancellationToken,
    /// Stops the checkpoint that runs when the run stops, too.
    pub abort: CancellationToken,
}

pub struct Engine {
    plan: Arc<Plan>,
    store: Store,
    folder: RunFolder,
    ledger: Ledger,
    executor: Box<dyn Executor>,
    observer: Rc<dyn Observer>,
    admission: Admission,
    /// Not set where checks run on other machines.
    cores: Option<Cores>,
    parking: Parking,
    stoppable: requests::skip::Stoppable,
    reuse: evidence::reuse::Reuse,
    stored_steps: cache_key::StoredSteps,
    view: Arc<RunView>,
    until: Option<String>,
    /// The names of the secrets that are set.
    secrets: BTreeSet<String>,

    shutdown: Shutdown,
    pass: Pass,
    rechecks: Rechecks,
    repository: Repository,
    /// Told when a step begins to wait for a person.
    gate_opened: tokio::sync::Notify,

    /// The steps whose last job went on without an owner, and which take it up again instead of starting another.
    reattached: RefCell<HashSet<StepPath>>,
    logins: RefCell<HashMap<String, limits::provider::Login>>,
    /// By the address of a pipeline's resources: their values for templates, converted once.
    constants: RefCell<HashMap<*const Resources, Context>>,
}

/// Why a run ended without a stop in its journal.
#[derive(Debug)]
pub enum Refusal {
    /// Nothing was started.
    Invalid(Problem),
    /// The journal could not be written.
    Journal(String),
}

impl Engine {
    pub fn new(parts: EngineParts) -> Self {
        let EngineParts {
            plan,
            store,
            folder,
            mut ledger,
            executor,
            secrets,
            observer,
            reporter,
            jobs,
            until,
            halt,
            abort,
        } = parts;
        let admission = Admission::new(jobs, &ledger.state.read());
        ledger.mask_secrets(&secrets);
        ledger.set_observer(Rc::clone(&observer));
        let view = RunView {
            state: ledger.state.clone(),
            reporter,
            setup: plan.setup_as_shell(),
            position: Default::default(),
            blank: false.into(),
            touched: false.into(),
        };
        // Hosts have secrets of their own.
        let available = if plan.request.queue.is_some() { plan.secrets.clone() } else { secrets.into_keys().collect() };
        Self {
            cores: plan.request.queue.is_none().then(Cores::of_this_machine),
            plan,
            store,
            folder,
            ledger,
            executor,
            observer,
            admission,
            parking: Parking::default(),
            stoppable: requests::skip::Stoppable::default(),

            gate_opened: tokio::sync::Notify::new(),
            reuse: evidence::reuse::Reuse::default(),
            stored_steps: cache_key::StoredSteps::default(),
            view: Arc::new(view),
            until,
            secrets: available,
            shutdown: Shutdown::new(halt, abort),
            pass: Pass::default(),
            rechecks: Rechecks::default(),
            repository: Repository::default(),
            reattached: RefCell::default(),
            logins: RefCell::default(),
            constants: RefCell::default(),
        }
    }

    /// Takes the run as far as it can go. With `resume_options` it is taken over from an earlier owner first.
    pub async fn run(&self, resume_options: Option<ResumeOptions>) -> Result<RunStatus, Refusal> {
        self.drive(async {
            if let Some(resume_options) = resume_options {
                self.admission.set_caps(resume_options.caps);
                recovery::resume(self, resume_options).await?;
            }
            Ok(run_loop::run(self).await.status)
        })
        .await
    }

    /// Stops a run that has no owner, and saves what its killed steps left.
    pub async fn cancel(&self) -> Result<RunStatus, Refusal> {
        self.drive(async {
            let earlier = self.ledger.state.read().stop.clone();
            if let Err(flow::Break::Error(why)) = recovery::salvage(self, |_, _| false).await {
                return Err(Problem::error(Code::Recovery, format!("cannot save the run's edits: {why}")));
            }
            let (status, unsettled) = (RunStatus::Cancelled, earlier.as_ref().is_none_or(|stop| stop.unsettled));
            run_loop::abandon(self, "cancelled", |_, step| {
                step.status.is_parked() || step.status == crate::ids::Status::Running
            });
            self.ledger.record(Event::Stopped(Stop {
                status,
                reason: Some("cancelled".to_owned()),
                unsettled,
                ..earlier.unwrap_or_default()
            }));
            Ok(status)
        })
        .await
    }

    /// Closes the journal, and gives the run's state.
    pub fn into_state(self) -> RunState {
        self.ledger.into_state()
    }

    /// Polls `work` and the watcher, and syncs the journal whenever they have nothing more to do.
    async fn drive<T>(&self, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Refusal> {
        let (mut work, mut watcher) = (pin!(work), pin!(watch::forever(self)));
        let outcome = std::future::poll_fn(|task| {
            let polled = work.as_mut().poll(task);
            let _ = watcher.as_mut().poll(task);
            if !self.ledger.flush() {
                self.shutdown.graceful.cancel();
            }
            polled
        });
        match (outcome.await, self.ledger.failure()) {
            (_, Some(failure)) => Err(Refusal::Journal(failure)),
            (outcome, None) => outcome.map_err(Refusal::Invalid),
        }
    }

    /// What every step of a pipeline sees, wherever it stands.
    fn constants(&self, resources: &Resources) -> Context {
        let make = || {
            let run = minijinja::Value::from_dyn_object(Arc::clone(&self.view));
            let context =
                Context::default().with_changing("run", run).with("earlier", template::value(&self.plan.earlier));
            context.with("vars", template::value(&resources.vars)).with("data", template::value(&resources.data))
        };
        self.constants.borrow_mut().entry(std::ptr::from_ref(resources)).or_insert_with(make).clone()
    }
}
