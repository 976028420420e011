//! `runner host`: takes jobs from a queue and runs them as a local run would, with this machine's agents and secrets.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::bundle::{self, Post};
use super::workflow::{RunnerJob, SILENCE};
use super::{Beat, Order, Report};
use crate::config::{Config, Served};
use crate::executor::{self, Local};
use crate::git::{self, Git, Repo};
use crate::ids::{Oid, safe_name};
use crate::job::{self, Action, Executor as _, Job, Outcome, Progress, Secrets, Site};
use crate::private::make_private;

/// Two heartbeats in a row can be lost before a host counts as silent. A cancellation arrives with the answer to one.
const BEAT: Duration = Duration::from_secs(SILENCE.as_secs() * 3 / 10);

pub struct HostSettings {
    pub name: String,
    pub queue: String,
    pub jobs: usize,
    pub config: Config,
    pub state_home: PathBuf,
}

pub struct Host {
    name: String,
    config: Config,
    secrets: Secrets,
    repositories: Vec<Arc<Repository>>,
    /// The numbers that running jobs have.
    slots: Mutex<BTreeSet<usize>>,
}

/// A repository that the host serves.
struct Repository {
    served: Served,
    post: Post,
    runs: PathBuf,
    local: Local,
}

/// Serves the queue until `drain` is cancelled, and then until the jobs in hand are done.
pub async fn serve(settings: HostSettings, drain: CancellationToken, ready: impl FnOnce()) -> Result<(), String> {
    let HostSettings { name, queue, jobs, config, state_home } = settings;
    let secrets: Secrets =
        config.host.secrets.iter().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect();
    let open = |served: &Served| {
        let opened = Repository::open(served, &config, &secrets, &state_home);
        opened.map(Arc::new).map_err(|error| format!("cannot prepare for {}: {error}", served.url))
    };
    let repositories = config.host.repositories.iter().map(open).collect::<Result<_, _>>()?;
    let slots = |count| FixedSizeSlotSupplier::new(count);
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(jobs))
        .workflow_task_slot_supplier(slots(16))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1))
        .build();
    let options = WorkerOptions::new(queue)
        .register_workflow::<RunnerJob>()
        .map_err(|error| error.to_string())?
        .register_activities(Host { name: name.clone(), config, secrets, repositories, slots: Mutex::default() })
        .client_identity_override(name)
        .tuner(tuner)
        // No workflow is tied to this host, and few polls are open, so little is held up when it freezes.
        .max_cached_workflows(0)
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(2))
        .max_heartbeat_throttle_interval(BEAT)
        .build();
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(|error| error.to_string())?;
    let mut worker = Worker::new(&runtime, super::connect().await?, options).map_err(|error| error.to_string())?;
    let shut_down = worker.shutdown_handle();
    ready();
    let draining = async {
        drain.cancelled().await;
        shut_down();
        std::future::pending().await
    };
    tokio::select! {
        served = worker.run() => served.map_err(|error| format!("cannot serve the queue: {error}")),
        never = draining => never,
    }
}

impl Repository {
    fn open(served: &Served, config: &Config, secrets: &Secrets, state_home: &std::path::Path) -> git::Result<Self> {
        let folder = state_home.join("host").join(safe_name(&served.url));
        let project = served.checkout.clone().unwrap_or_else(|| folder.join("clone"));
        if served.checkout.is_none() && !project.join(".git").exists() {
            make_private(&folder)?;
            Git::new(&folder, ["clone", "--quiet", "--no-checkout", "--no-local", "--", &served.url, "clone"])
                .text()?;
        }
        let not_one = || std::io::Error::other(format!("{} is not a git checkout", project.display()));
        let (repo, project) = Repo::discover(&project)?.ok_or_else(not_one)?;
        let (runs, worktrees, state_home) = (folder.join("runs"), folder.join("worktrees"), state_home.to_owned());
        let (config, secrets) = (config.clone(), secrets.clone());
        let local = Local::new(executor::Settings {
            project,
            repo: Some(repo.clone()),
            state_home,
            worktrees,
            runs: runs.clone(),
            config,
            secrets,
        })?;
        Ok(Self { served: served.clone(), post: Post { repo, url: served.url.clone() }, runs, local })
    }

    /// Sends the outcome back with the job's log and artifacts, and keeps nothing of them.
    fn send_back(&self, order: &Order, job: &Job, mut outcome: Outcome) -> git::Result<Oid> {
        let folder = job::folder(&self.runs.join(job.run.as_str()), &job.step, job.attempt);
        outcome.artifacts =
            outcome.artifacts.iter().filter_map(|file| Some(file.strip_prefix(&folder).ok()?.to_owned())).collect();
        bundle::write_letter(&folder, &outcome)?;
        let sent = self.post.send(&folder, &Vec::from_iter(&outcome.candidate), &format!("{}/result", order.refs))?;
        std::fs::remove_dir_all(folder)?;
        Ok(sent)
    }
}

#[activities]
impl Host {
    #[activity]
    pub async fn attempt(self: Arc<Self>, ctx: ActivityContext, order: Order) -> Result<Report, ActivityError> {
        let slot = {
            let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
            let slot = (0..).find(|slot| !slots.contains(slot)).unwrap_or_default();
            slots.insert(slot);
            slot
        };
        let (cancel, (sender, mut news)) = (CancellationToken::new(), unbounded_channel());
        let mut working = std::pin::pin!(self.work(order, slot, cancel.clone(), sender));
        let (mut beat, mut clock) = (Beat { host: self.name.clone(), ..Beat::default() }, tokio::time::interval(BEAT));
        let report = loop {
            tokio::select! {
                report = &mut working => break report,
                Some(progress) = news.recv() => match progress {
                    Progress::Action(action) => beat.action = Some(action.chars().take(200).collect()),
                    Progress::Usage(usage) => beat.usage = Some(usage),
                    Progress::Host(_) => {}
                },
                _ = clock.tick() => drop(ctx.record_heartbeat(beat.clone()).await),
                // Temporal also says this to a host that comes back after its job was given up.
                () = ctx.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
            }
        };
        self.slots.lock().unwrap_or_else(PoisonError::into_inner).remove(&slot);
        Ok(report)
    }
}

impl Host {
    async fn work(
        &self,
        order: Order,
        slot: usize,
        cancel: CancellationToken,
        progress: UnboundedSender<Progress>,
    ) -> Report {
        let (repository, job) = match self.accept(&order, slot).await {
            Ok(accepted) => accepted,
            Err(why) => return Report::Refused(format!("the host {} refused the job: {why:.2000}", self.name)),
        };
        let lease = format!("{}-{}-{}", job.run, job.step.slug(), job.attempt);
        let mut own = Job { slot, ..job.clone() };
        // The lease's next job may go to any host, so nothing may depend on what this one leaves in a worktree.
        if let Site::Worktree(checkout) = &mut own.site {
            checkout.lease.clone_from(&lease);
        }
        let outcome = Outcome { host: Some(self.name.clone()), ..repository.local.run(own, cancel, progress).await };
        let sender = Arc::clone(&repository);
        let sent = tokio::task::spawn_blocking(move || sender.send_back(&order, &job, outcome)).await;
        match sent.map_err(|error| error.to_string()).and_then(|sent| sent.map_err(|error| error.to_string())) {
            Ok(bundle) => {
                repository.local.release(&lease).await;
                Report::Done(bundle)
            }
            // Trying elsewhere would pay again for what may be refused again. The worktree keeps the edits.
            Err(why) => {
                Report::Refused(format!("the host {} ran the job, but cannot push its outcome: {why:.2000}", self.name))
            }
        }
    }

    /// Fetches a job, if it is one that this host may and can run as it was planned.
    async fn accept(&self, order: &Order, slot: usize) -> Result<(Arc<Repository>, Job), String> {
        if order.runner != env!("CARGO_PKG_VERSION") {
            return Err(format!(
                "the plan was made by runner {}, and this is {}",
                order.runner,
                env!("CARGO_PKG_VERSION")
            ));
        }
        let plain = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").to_owned();
        let repository =
            self.repositories.iter().find(|repository| plain(&repository.served.url) == plain(&order.remote));
        let repository = repository.ok_or_else(|| format!("{} is not among its `host.repositories`", order.remote))?;
        let (post, order, config) = (repository.post.clone(), order.clone(), self.config.clone());
        let keep = format!("refs/runner-host/{}/{slot}", safe_name(&self.name));
        let fetched = tokio::task::spawn_blocking(move || {
            let job = post
                .fetch(&format!("{}/job", order.refs), Some(&keep))
                .and_then(|()| post.letter::<Job>(&order.bundle));
            let job = job.map_err(|error| format!("cannot fetch it: {error}"))?;
            let Action::Agent(call) = &job.action else { return Ok(job) };
            let agent = crate::agent::find(&call.agent, &config)
                .and_then(|agent| agent.check_login(&call.pass_env).and(agent.version()));
            match agent.map_err(|problem| problem.message)? {
                version if version == call.agent_version => Ok(job),
                version => {
                    Err(format!("its {} is {version}, and the plan was made with {}", call.agent, call.agent_version))
                }
            }
        });
        let job = fetched.await.map_err(|error| error.to_string())??;
        let for_setup = match &job.site {
            Site::Worktree(checkout) => &checkout.setup.secrets[..],
            Site::Here => &[],
        };
        if let Some(name) = job.secrets.iter().chain(for_setup).find(|name| !self.secrets.contains_key(*name)) {
            return Err(format!("the secret {name} is not among its `host.secrets`, or is not set there"));
        }
        match &job.site {
            Site::Worktree(checkout) if checkout.setup.copy.is_empty() || repository.served.checkout.is_some() => {
                Ok((Arc::clone(repository), job))
            }
            Site::Worktree(_) => {
                Err("`setup.copy` needs a `checkout` to copy from in its `host.repositories`".to_owned())
            }
            Site::Here => Err("it works only in worktrees".to_owned()),
        }
    }
}
