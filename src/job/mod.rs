//! The seam between the engine and whatever runs processes: a serialisable [`Job`] in, an [`Outcome`] out.
//!
//! An [`Executor`] makes one attempt and judges nothing. Retries, verdicts, budgets and branches stay in the engine.

mod call;
mod outcome;
mod test_run;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

pub use self::call::*;
pub use self::outcome::*;
pub use self::test_run::*;
use crate::ids::{Oid, RunId, StepPath};
use crate::policy::Globs;

/// What a job left in its worktree.
#[derive(Debug, Default)]
pub struct Salvage {
    pub edits: Option<Oid>,
    /// Why some of its work is not among the edits.
    pub stranded: Option<String>,
}

/// Makes single attempts at jobs.
pub trait Executor {
    /// Runs `job` to its end. Cancelling stops it, and the outcome still carries its edits. Never drop the future.
    fn run(&self, job: Job, cancel: CancellationToken, progress: UnboundedSender<Progress>) -> BoxFuture<'_, Outcome>;

    /// The edits that a killed job of `step` left in `lease`, as a commit on top of that job's base. It waits until
    /// nothing of that job is alive. Asking twice gives the same edits, until the lease is used or released.
    fn salvage<'a>(&'a self, lease: &'a str, step: &'a StepPath) -> BoxFuture<'a, Result<Salvage, String>>;

    /// Whether this job went to another machine, where it goes on without an owner. Running it again takes it up.
    fn outlives_us(&self, _step: &StepPath, _attempt: u32) -> bool {
        false
    }

    /// Stops such a job instead, and gives its edits.
    fn call_back<'a>(&'a self, _step: &'a StepPath, _attempt: u32) -> BoxFuture<'a, Option<Oid>> {
        Box::pin(std::future::ready(None))
    }

    /// Says that `lease` has no more jobs, so that its worktree can serve another.
    fn release<'a>(&'a self, lease: &'a str) -> BoxFuture<'a, ()>;
}

/// One attempt at one command, agent call or commit. It holds the names of secrets, never their values.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub run: RunId,
    pub step: StepPath,
    /// Counts the jobs of this step from 1, over resumes too. With `run` and `step` it names the job.
    pub attempt: u32,
    /// The lowest number from 0 that no other running job has.
    pub slot: usize,
    pub site: Site,
    pub action: Action,
    pub timeout: Duration,
    /// The secrets that this job receives.
    pub secrets: Vec<String>,
    /// Each of these must match a file afterwards. What matches is archived.
    pub artifacts: Globs,
    /// Whether its command runs inside the boundary. Agents, hooks and `setup` always do.
    pub contained: bool,
    /// The commit that the run started from, whose code no agent of the run has touched.
    pub start: Option<Oid>,
    /// The folder of the workspace in which `setup` and an agent start, unless that is its top.
    #[serde(default)]
    pub dir: Option<String>,
}

/// Where a job runs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "nearly every job has the large one")]
pub enum Site {
    /// The top of the user's project. Nothing is checked out, snapshotted or undone.
    Here,
    Worktree(Checkout),
}

/// What a worktree must hold when the job starts, and what becomes of the job's edits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkout {
    /// Jobs of one lease follow one another in one worktree, so its ignored files last. Unique in the repository.
    pub lease: String,
    /// `HEAD`, always detached, so that branches stay free for people.
    pub base: Oid,
    /// A commit whose files are laid over `base` as uncommitted edits.
    pub carry: Option<Oid>,
    pub edits: Edits,
    /// Prepares the worktree before the lease's first job.
    pub setup: Preparation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Edits {
    /// The job has the lease alone, and its edits come back as a candidate commit.
    Keep,
    /// The job may share the lease with others like it, all on one base. Edits are undone when the last one ends.
    Undo,
}

/// A pipeline's `setup`, resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    pub run: Option<Program>,
    /// The files that decide what its command makes, if they are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Globs>,
    /// Ignored files of the user's checkout to bring along. They never enter a commit.
    pub copy: Globs,
    /// Ignored files that may stay when a worktree passes to another lease.
    pub cache: Globs,
    pub timeout: Duration,
    /// The secrets that its command receives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Action {
    Command(Invocation),
    Agent(Call),
    /// Stages `content`, which is also the job's `carry`, and runs the user's commit hooks on it. Without a message
    /// only `pre-commit` runs. The outcome's candidate is the content as the hooks left it, if they changed it.
    CommitHooks {
        content: Oid,
        message: Option<String>,
    },
    /// Runs the user's `pre-push` hook.
    PushHook(Push),
    /// Commits `content` with the user's signature. The commit is the outcome's candidate.
    Sign {
        content: Oid,
        parents: Vec<Oid>,
        message: String,
    },
}

/// A push that is about to be made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Push {
    pub remote: String,
    pub url: String,
    pub branch: String,
    pub commit: Oid,
    /// What the remote has for the branch now.
    pub before: Option<Oid>,
}

/// Something to execute.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Program {
    /// Text for `sh -e -c`.
    Shell(String),
    Argv(Vec<String>),
}

impl std::fmt::Display for Program {
    /// Shell text that runs the same thing.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Shell(text) => f.write_str(text.trim_end()),
            Self::Argv(argv) => {
                let words = shlex::Quoter::new().allow_nul(true).join(argv.iter().map(String::as_str));
                f.write_str(&words.map_err(|_| std::fmt::Error)?)
            }
        }
    }
}

/// A command with its values filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub program: Program,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<String>,
    /// A folder inside the workspace.
    pub dir: Option<String>,
    pub purpose: Purpose,
    /// A JUnit file, or a glob of several, that the command writes. One left by an earlier command does not count.
    pub junit: Option<String>,
    /// A command that fails without a JUnit report, as when its tests do not compile, counts as having run none.
    #[serde(default)]
    pub may_run_no_tests: bool,
    /// An LCOV or Cobertura file that the command writes, likewise.
    pub coverage: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// A `run`.
    Act,
    /// A `run` whose background processes stay alive once it has exited with 0.
    Serve,
    /// A `check`.
    Measure,
}

/// News from a running job. It is shown and counted, but never journalled.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Progress {
    /// What the agent is doing now, in one masked line.
    Action(String),
    /// What the call has used so far, in all.
    Usage(Usage),
    /// The host that took the job.
    Host(String),
}

/// What stands in a step's file in place of a secret that it wrote there. It is in two parts so that this file lacks it.
pub const REMOVED_SECRET: &str = concat!("SECRET-REMOVED-", "BY-RUNNER");

/// The file in a job's folder that holds its masked output, both streams as they came.
pub const LOG_FILE: &str = "output.log";
/// The folder in an agent job's folder that holds masked copies of the source files which it wrote and git ignores.
pub const IGNORED_FOLDER: &str = "ignored";
/// The file in an agent job's folder that holds its masked prompt.
pub const PROMPT_FILE: &str = "prompt.md";

/// Where one attempt at a step keeps its log, prompt and artifacts. It is made only once there is something to keep.
pub fn folder(run_folder: &Path, step: &StepPath, attempt: u32) -> PathBuf {
    run_folder.join("steps").join(format!("{}.{attempt}", step.slug()))
}
