//! The executor that hands jobs to hosts, and takes their outcomes back.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures::FutureExt as _;
use futures::future::BoxFuture;
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{
    Client, WorkflowCancelOptions, WorkflowDescribeOptions, WorkflowGetResultOptions, WorkflowHandle,
    WorkflowIdConflictPolicy, WorkflowIdReusePolicy, WorkflowStartOptions, WorkflowTerminateOptions,
};
use tokio::sync::OnceCell;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::bundle::{self, Post};
use super::workflow::RunnerJob;
use super::{Beat, Order, REACH, Report};
use crate::executor::Local;
use crate::git::Repo;
use crate::git::remote::fleet_refs;
use crate::ids::{Oid, StepPath};
use crate::job::{self, Action, Ending, Executor, Job, Outcome, Progress, Salvage, Site};
use crate::store::write_private;

/// The file in a job's folder that says that the job was handed out, and how to find it again.
const ORDER_FILE: &str = "order.json";
/// The file that names the job's outcome once that has been fetched, and the remote no longer has to keep it.
const ARRIVED_FILE: &str = "arrived";
/// How long a queue may have no host before a job gives up.
const NO_HOST: Duration = Duration::from_secs(30);
/// How long the server may be away, or a host take to stop, before a job that was handed out counts as lost.
const PATIENCE: Duration = Duration::from_secs(60);
/// What a host needs besides the job's own time: fetching, checking out and pushing.
const OVERHEAD: Duration = Duration::from_secs(1800);

type Handle = WorkflowHandle<Client, RunnerJob>;

pub struct Fleet {
    /// Commits are made here, where the hooks and the signer are.
    local: Local,
    post: Post,
    queue: String,
    run_folder: PathBuf,
    client: OnceCell<Client>,
}

impl Fleet {
    pub fn new(local: Local, repo: Repo, url: String, queue: String, run_folder: PathBuf) -> Self {
        Self { local, post: Post { repo, url }, queue, run_folder, client: OnceCell::new() }
    }

    async fn hand_out(
        &self,
        job: Job,
        cancel: CancellationToken,
        progress: UnboundedSender<Progress>,
    ) -> Result<Outcome, Ending> {
        let folder = job::folder(&self.run_folder, &job.step, job.attempt);
        let known = read_order(&folder);
        // Once a job may have been taken, failing to reach it no longer means that it did not run.
        let trouble = if known.is_some() { Ending::Lost } else { Ending::Broken };
        let client = cancel.run_until_cancelled(self.client.get_or_try_init(super::connect)).await;
        let client = client.ok_or(Ending::Cancelled)?.map_err(trouble)?;
        let order = match known {
            Some(order) => order,
            None => self.post_job(job, folder.clone()).await.map_err(Ending::Broken)?,
        };
        let handle = self.start(client, &order).await.map_err(trouble)?;
        self.take_back(&handle, order, folder, cancel, progress).await
    }

    async fn take_back(
        &self,
        handle: &Handle,
        order: Order,
        folder: PathBuf,
        cancel: CancellationToken,
        progress: UnboundedSender<Progress>,
    ) -> Result<Outcome, Ending> {
        let report = self.follow(handle, &cancel, &progress).await;
        let post = self.post.clone();
        let collected = tokio::task::spawn_blocking(move || collect(&post, &order, report, &folder)).await;
        match collected.unwrap_or_else(|error| Err(Ending::Lost(error.to_string()))) {
            Err(Ending::Lost(_)) if cancel.is_cancelled() => Err(Ending::Cancelled),
            collected => collected,
        }
    }

    /// Pushes the job, and notes that it is about to be handed out.
    async fn post_job(&self, job: Job, folder: PathBuf) -> Result<Order, String> {
        let Site::Worktree(checkout) = job.site.clone() else {
            return Err("a host cannot work in this machine's folder".to_owned());
        };
        let post = self.post.clone();
        let posted = tokio::task::spawn_blocking(move || -> crate::git::Result<Order> {
            let (scratch, refs) =
                (tempfile::tempdir()?, format!("{}/{}-{}", fleet_refs(&job.run), job.step.slug(), job.attempt));
            bundle::write_letter(scratch.path(), &job)?;
            let parents: Vec<_> = [&checkout.base].into_iter().chain(&checkout.carry).collect();
            let bundle = post.send(scratch.path(), &parents, &format!("{refs}/job"))?;
            let limit = job.timeout + checkout.setup.timeout + OVERHEAD;
            let order = Order { runner: env!("CARGO_PKG_VERSION").to_owned(), remote: post.url, refs, bundle, limit };
            write_private(&folder.join(ORDER_FILE), &serde_json::to_vec(&order).map_err(std::io::Error::from)?)?;
            Ok(order)
        });
        posted
            .await
            .map_err(|error| error.to_string())?
            .map_err(|error| format!("cannot send the job to {}: {error}", self.post.url))
    }

    /// Starts the job's workflow, or finds the one that an earlier owner of the run started.
    async fn start(&self, client: &Client, order: &Order) -> Result<Handle, String> {
        let id = workflow_id(order);
        let options = WorkflowStartOptions::new(&self.queue, id)
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
            .build();
        let began = Instant::now();
        loop {
            let why = match timeout(REACH, client.start_workflow(RunnerJob::run, order.clone(), options.clone())).await
            {
                Ok(Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. })) => return Ok(client.get_workflow_handle(id)),
                Ok(Err(WorkflowStartError::Rpc(status))) if is_passing(status.code()) => status.message().to_owned(),
                Ok(Err(error)) => return Err(format!("Temporal refused the job: {error}")),
                Err(_) => "no answer".to_owned(),
            };
            if began.elapsed() > PATIENCE {
                return Err(format!("Temporal could not be reached for {} s: {why}", PATIENCE.as_secs()));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Waits for the job's end, and passes on its news and its cancellation.
    async fn follow(
        &self,
        handle: &Handle,
        cancel: &CancellationToken,
        progress: &UnboundedSender<Progress>,
    ) -> Report {
        let ended = async {
            loop {
                match handle.get_result(WorkflowGetResultOptions::default()).await {
                    Ok(report) => return report,
                    // The watch below decides when the server has been away too long.
                    Err(error) if !error.is_workflow_outcome() => tokio::time::sleep(Duration::from_secs(1)).await,
                    Err(error) => return Report::Lost(format!("its workflow was ended from outside: {error}")),
                }
            }
        };
        let stopped = async {
            cancel.cancelled().await;
            let _ = timeout(REACH, handle.cancel(WorkflowCancelOptions::default())).await;
            tokio::time::sleep(NO_HOST).await;
            Report::Lost("its host did not stop in time".to_owned())
        };
        let given_up = tokio::select! {
            report = ended => return report,
            report = stopped => report,
            report = self.watch(handle, cancel, progress) => report,
        };
        // No host may take a job later that the engine has given up.
        let _ = timeout(REACH, handle.terminate(WorkflowTerminateOptions::default())).await;
        given_up
    }

    /// Passes on heartbeats until the server or every host has been away too long.
    async fn watch(&self, handle: &Handle, cancel: &CancellationToken, progress: &UnboundedSender<Progress>) -> Report {
        let (mut heard, mut served, mut last, mut was_taken) = (Instant::now(), Instant::now(), Beat::default(), false);
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let Ok(Ok(described)) = timeout(REACH, handle.describe(WorkflowDescribeOptions::default())).await else {
                if heard.elapsed() > PATIENCE {
                    return Report::Lost(format!("Temporal could not be reached for {} s", PATIENCE.as_secs()));
                }
                served = Instant::now();
                continue;
            };
            heard = Instant::now();
            let activity = described.raw().pending_activities.first();
            // The first two events are the workflow's start and its first task.
            was_taken |= described.history_length() > 3;
            let details = activity.and_then(|activity| activity.heartbeat_details.as_ref()?.payloads.first());
            if let Some(beat) = details
                .and_then(|payload| serde_json::from_slice::<Beat>(&payload.data).ok())
                .filter(|beat| *beat != last)
            {
                let news = [
                    Some(Progress::Host(beat.host.clone())),
                    beat.action.clone().map(Progress::Action),
                    beat.usage.map(Progress::Usage),
                ];
                news.into_iter().flatten().for_each(|news| _ = progress.send(news));
                last = beat;
            }
            if described.raw().pending_workflow_task.is_none() || (activity.is_some() && !last.host.is_empty()) {
                served = Instant::now();
            } else if !was_taken && cancel.is_cancelled() {
                return Report::Withdrawn;
            } else if served.elapsed() > NO_HOST {
                let why = format!(
                    "no host served the queue `{}` for {} s; start one with `runner host`",
                    self.queue,
                    NO_HOST.as_secs()
                );
                return if was_taken { Report::Lost(why) } else { Report::Refused(why) };
            }
        }
    }
}

fn read_order(folder: &Path) -> Option<Order> {
    serde_json::from_slice(&std::fs::read(folder.join(ORDER_FILE)).ok()?).ok()
}

fn workflow_id(order: &Order) -> &str {
    order.refs.trim_start_matches("refs/")
}

fn is_passing(code: temporalio_client::tonic::Code) -> bool {
    use temporalio_client::tonic::Code;
    matches!(
        code,
        Code::Unavailable | Code::DeadlineExceeded | Code::ResourceExhausted | Code::Unknown | Code::Cancelled
    )
}

/// Fetches what came back. A host that finished may have been unable to tell Temporal so, and only one host ever has
/// the attempt, so an outcome that has arrived counts whatever Temporal says.
fn collect(post: &Post, order: &Order, report: Report, folder: &Path) -> Result<Outcome, Ending> {
    let name = format!("{}/result", order.refs);
    let arrived = std::fs::read_to_string(folder.join(ARRIVED_FILE)).ok().map(Oid::new);
    let bundle = match report {
        Report::Done(bundle) => bundle,
        Report::Withdrawn => return Err(Ending::Cancelled),
        Report::Refused(why) => return Err(Ending::Broken(why)),
        Report::Lost(why) => arrived.clone().or_else(|| post.look(&name).ok().flatten()).ok_or(Ending::Lost(why))?,
    };
    let fetched = || {
        if arrived.as_ref() != Some(&bundle) {
            post.fetch(&name, None)?;
            write_private(&folder.join(ARRIVED_FILE), bundle.as_str().as_bytes())?;
        }
        // What cannot be deleted now is left to `clean`.
        _ = post.delete(&[format!("{}/job", order.refs), name.clone()]);
        post.unpack(&bundle, folder)?;
        post.letter::<Outcome>(&bundle)
    };
    let mut outcome =
        fetched().map_err(|error| Ending::Broken(format!("cannot fetch the outcome from {}: {error}", post.url)))?;
    outcome.artifacts =
        outcome.artifacts.iter().filter(|file| bundle::stays_inside(file)).map(|file| folder.join(file)).collect();
    match &outcome.candidate {
        Some(candidate) if !is_object_id(candidate) => {
            Err(Ending::Broken("the host's outcome names no commit".to_owned()))
        }
        _ => Ok(outcome),
    }
}

/// Ids from another machine become arguments of git.
fn is_object_id(id: &Oid) -> bool {
    id.as_str().bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl Executor for Fleet {
    fn run(&self, job: Job, cancel: CancellationToken, progress: UnboundedSender<Progress>) -> BoxFuture<'_, Outcome> {
        if matches!(job.action, Action::CommitHooks { .. } | Action::PushHook(_) | Action::Sign { .. }) {
            return self.local.run(job, cancel, progress);
        }
        self.hand_out(job, cancel, progress).map(|outcome| outcome.unwrap_or_else(Outcome::ended)).boxed()
    }

    fn outlives_us(&self, step: &StepPath, attempt: u32) -> bool {
        job::folder(&self.run_folder, step, attempt).join(ORDER_FILE).exists()
    }

    fn call_back<'a>(&'a self, step: &'a StepPath, attempt: u32) -> BoxFuture<'a, Option<Oid>> {
        async move {
            let (folder, cancelled) = (job::folder(&self.run_folder, step, attempt), CancellationToken::new());
            let order = read_order(&folder)?;
            let handle =
                self.client.get_or_try_init(super::connect).await.ok()?.get_workflow_handle(workflow_id(&order));
            cancelled.cancel();
            self.take_back(&handle, order, folder, cancelled, tokio::sync::mpsc::unbounded_channel().0)
                .await
                .ok()?
                .candidate
        }
        .boxed()
    }

    fn salvage<'a>(&'a self, lease: &'a str, step: &'a StepPath) -> BoxFuture<'a, Result<Salvage, String>> {
        self.local.salvage(lease, step)
    }

    fn release<'a>(&'a self, lease: &'a str) -> BoxFuture<'a, ()> {
        self.local.release(lease)
    }
}
