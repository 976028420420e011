//! What happened in one attempt. All text in it is already masked.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Reply, TestRun};
use crate::ids::Oid;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    /// A command's standard output, up to the capture limit. All of it is in the log.
    pub stdout: String,
    pub stdout_truncated: bool,
    /// The last few kilobytes of both streams, for feedback and errors.
    pub tail: String,
    /// An unsigned commit of the worktree on top of the job's base, if they differ, however the job ended. With
    /// [`Edits::Undo`](super::Edits::Undo) it is set only for an agent, and only if no command shared the lease with it.
    pub candidate: Option<Oid>,
    /// The worktree's `setup` ran and failed, so the job never started.
    #[serde(default)]
    pub setup_failed: bool,
    /// Whether that `setup` had succeeded in this worktree before a change to the files that it reads.
    #[serde(default)]
    pub setup_worked_before: bool,
    /// The process exited with 0, but its edits could not be committed. [`Executor::salvage`](super::Executor::salvage) tries again.
    #[serde(default)]
    pub uncollected: bool,
    pub tests: Option<Tests>,
    /// The tests that a check ran, by name. Not set if it started no known test runner and names no JUnit report.
    #[serde(default)]
    pub test_run: Option<TestRun>,
    pub coverage: Option<Coverage>,
    /// The archived copies of the job's artifacts.
    pub artifacts: Vec<PathBuf>,
    /// The artifact globs that matched nothing.
    pub missing_artifacts: Vec<String>,
    /// Set for every agent that was started.
    pub reply: Option<Reply>,
    /// Set for a job that ran commit hooks.
    pub hook_edits: Option<HookEdits>,
    /// The host that ran the job, if it was not this one.
    pub host: Option<String>,
}

impl Outcome {
    /// An outcome with nothing but its ending.
    pub fn ended(ending: Ending) -> Self {
        Self {
            ending,
            stdout: String::new(),
            stdout_truncated: false,
            tail: String::new(),
            candidate: None,
            setup_failed: false,
            setup_worked_before: false,
            uncollected: false,
            tests: None,
            test_run: None,
            coverage: None,
            artifacts: Vec::new(),
            missing_artifacts: Vec::new(),
            reply: None,
            hook_edits: None,
            host: None,
        }
    }
}

/// What commit hooks made of a commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HookEdits {
    /// The files that they changed.
    pub files: HashSet<String>,
    pub message: Option<String>,
}

/// Every way in which a job can end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// An agent that gave its answer and then had to be stopped counts as `Exited(0)`.
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    /// An agent made no progress for this long.
    Idle(Duration),
    Cancelled,
    /// It could not run or be measured: no such program, a failed setup, a missing JUnit file, a git error.
    Broken(String),
    /// The host that had the job was lost. Nothing of the attempt came back, and it may have had its effects.
    Lost(String),
}

/// Counts from a JUnit report.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tests {
    pub total: u64,
    pub passed: u64,
    /// Tests whose assertions failed.
    pub failed: u64,
    /// Tests that broke in another way.
    pub errors: u64,
    pub skipped: u64,
    /// The first tests of the report, up to a limit.
    #[serde(default)]
    pub cases: Vec<TestCase>,
    /// What a later check names in `compare_with`. It is left out where the names are unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Left out unless the check has `compare_with`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Box<TestChanges>>,
}

/// How a check's tests differ from those of an earlier check, by name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestChanges {
    pub added: Vec<String>,
    /// They ran before, and are gone or skipped now.
    pub lost: Vec<String>,
    /// They passed before, and do not now.
    pub regressed: Vec<String>,
    /// These three hold the tests that end so now and did not before, new ones included.
    pub failed: Vec<String>,
    pub broken: Vec<String>,
    pub skipped: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestCase {
    pub name: String,
    /// Its file or class, whichever the report gives.
    pub suite: String,
    pub result: TestResult,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TestResult {
    Passed,
    Failed,
    Error,
    Skipped,
}

/// Line coverage from a tool's own report.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub lines: u64,
    pub covered: u64,
    pub percent: f64,
}
