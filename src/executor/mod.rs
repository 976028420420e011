//! One local attempt at a job: check out, start, watch, read the reports, and commit what changed as a candidate.

mod agent;
mod boundary;
mod caches;
mod command;
mod commit;
mod environment;
mod reports;
mod secrets;
mod watch;
mod worktree;

use std::path::PathBuf;
use std::sync::OnceLock;

use futures::FutureExt as _;
use futures::future::BoxFuture;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use self::boundary::Workplace;
use self::environment::CheckoutImports;
pub use self::secrets::{in_copied_files as secrets_in_copied_files, in_git_settings as secrets_in_git_settings};
pub use self::worktree::files::find as find_files;
use self::worktree::leases::Leases;
pub use self::worktree::pool::{Pool, Standing};
use crate::config::Config;
use crate::credentials;
use crate::git::Repo;
use crate::ids::StepPath;
use crate::job::{self, Action, Ending, Executor, Job, Outcome, Progress, Salvage, Secrets, Site};
use crate::process::{self, Supervisors};
use crate::redact::Redactor;
use crate::toolchain::caches::ToolFolders;

/// The places and settings that jobs run with.
#[derive(Clone)]
pub struct Settings {
    /// The top of the user's checkout.
    pub project: PathBuf,
    pub repo: Option<Repo>,
    /// The state of all projects, which steps are kept out of.
    pub state_home: PathBuf,
    pub worktrees: PathBuf,
    /// Holds each run's folder.
    pub runs: PathBuf,
    pub config: Config,
    pub secrets: Secrets,
}

/// Runs jobs on this machine.
pub struct Local {
    settings: Settings,
    redactor: Redactor,
    supervisors: Supervisors,
    /// There are none without a repository.
    leases: Option<Leases>,
    /// The user's checkout, once a job has worked there.
    checkout: tokio::sync::OnceCell<Workplace>,
    checkout_imports: OnceLock<CheckoutImports>,
    /// Where ports cannot be kept private, checks take turns by holding this.
    shared_ports: tokio::sync::Mutex<()>,
}

/// Why a job could not run or be measured.
type Broken = Box<dyn std::error::Error + Send + Sync>;

/// A job on its way.
struct Attempt<'a> {
    local: &'a Local,
    job: &'a Job,
    cancel: CancellationToken,
    progress: UnboundedSender<Progress>,
}

impl Local {
    /// If a runner of this project was just killed, this waits until its processes are gone.
    pub fn new(settings: Settings) -> std::io::Result<Self> {
        let presence = worktree::pool::presence_folder(&settings.worktrees);
        // Taking over a worktree waits again, and reports a failure.
        _ = process::await_sweeps(&presence);
        let mut masked = credentials::to_mask(&settings.secrets);
        masked.extend(crate::agent::credentials(&settings.config));
        let pool = |repo| Pool::new(repo, settings.project.clone(), settings.worktrees.clone()).guarding(&masked);
        let leases = settings.repo.clone().map(pool).map(Leases::new);
        for folder in settings.config.writable.iter().filter(|folder| !folder.exists()) {
            // A step could not make it. If it cannot be made at all, the step that needs it says so.
            _ = std::fs::create_dir_all(folder);
        }
        Ok(Self {
            redactor: Redactor::new(&masked),
            supervisors: Supervisors::new(&presence, environment::withheld(&settings.secrets), masked)?,
            leases,
            checkout: Default::default(),
            checkout_imports: OnceLock::new(),
            shared_ports: Default::default(),
            settings,
        })
    }

    async fn checkout(&self) -> Result<&Workplace, Broken> {
        let prepare = || {
            let (path, folder) = (self.settings.project.clone(), self.settings.worktrees.with_file_name("checkout"));
            let tools = ToolFolders { caches: folder.join("caches"), builds: folder.join("builds") };
            blocking(move || {
                caches::prepare_for_checkout(&tools, &path)?;
                Ok(Workplace { path, tools, worktree: None })
            })
        };
        self.checkout.get_or_try_init(prepare).await
    }

    fn leases(&self) -> Result<&Leases, Broken> {
        Ok(self.leases.as_ref().ok_or("a worktree needs a git repository")?)
    }
}

impl Executor for Local {
    fn run(&self, job: Job, cancel: CancellationToken, progress: UnboundedSender<Progress>) -> BoxFuture<'_, Outcome> {
        async move {
            let attempt = Attempt { local: self, job: &job, cancel, progress };
            let mut outcome = attempt.at_site().await.unwrap_or_else(broken);
            if let Ending::Broken(why) = &mut outcome.ending {
                self.redactor.mask_in_place(why);
            }
            outcome
        }
        .boxed()
    }

    fn salvage<'a>(&'a self, lease: &'a str, step: &'a StepPath) -> BoxFuture<'a, Result<Salvage, String>> {
        async move { self.leases()?.salvage(lease, step).await }
            .map(|found| found.map_err(|why| why.to_string()))
            .boxed()
    }

    fn release<'a>(&'a self, lease: &'a str) -> BoxFuture<'a, ()> {
        async move {
            if let Some(leases) = &self.leases {
                // A worktree that could not be released stays its lease's, until `clean` removes it.
                _ = leases.release(lease).await;
            }
        }
        .boxed()
    }
}

impl Attempt<'_> {
    async fn at_site(&self) -> Result<Outcome, Broken> {
        match &self.job.site {
            _ if self.cancel.is_cancelled() => Ok(Outcome::ended(Ending::Cancelled)),
            _ if let Action::Sign { content, parents, message } = &self.job.action => {
                self.sign(content, parents, message).await
            }
            Site::Here => Ok(self.in_folder(self.local.checkout().await?).await),
            Site::Worktree(checkout) => self.local.leases()?.run(self, checkout).await,
        }
    }

    /// Does the job in a workspace that is ready for it.
    async fn in_folder(&self, place: &Workplace) -> Outcome {
        let done = match &self.job.action {
            _ if self.cancel.is_cancelled() => return Outcome::ended(Ending::Cancelled),
            Action::Command(invocation) => self.command_with_tags(invocation, place).await,
            Action::Agent(call) => self.agent(call, place).await,
            Action::CommitHooks { content, message } => self.commit_hooks(content, message.as_deref(), place).await,
            Action::PushHook(push) => self.push_hook(push, place).await,
            Action::Sign { .. } => Err("a commit is signed without a workspace".into()),
        };
        let mut outcome = done.unwrap_or_else(broken);
        if !self.job.artifacts.is_empty() && !matches!(outcome.ending, Ending::Cancelled) {
            let (workspace, archive) = (place.path.clone(), self.folder().join("artifacts"));
            let (globs, redactor) = (self.job.artifacts.clone(), self.local.redactor.clone());
            match blocking(move || worktree::files::archive(&workspace, &globs, &archive, &redactor)).await {
                Ok(archived) => (outcome.artifacts, outcome.missing_artifacts) = archived,
                Err(why) => outcome.ending = Ending::Broken(format!("cannot archive the artifacts: {why}")),
            }
        }
        outcome
    }

    /// Where the job's log, prompt and artifacts go.
    fn folder(&self) -> PathBuf {
        job::folder(&self.local.settings.runs.join(self.job.run.as_str()), &self.job.step, self.job.attempt)
    }
}

fn broken(why: Broken) -> Outcome {
    Outcome::ended(Ending::Broken(why.to_string()))
}

/// Runs git, or reads many files, without holding up the other jobs.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Broken> + Send + 'static) -> Result<T, Broken> {
    tokio::task::spawn_blocking(work).await?
}
