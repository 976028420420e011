//! What steps leave behind: results, evidence, receipts, questions and decisions.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::NextAction;
use crate::ids::{Oid, Status, StepPath};
use crate::job::{Answer, Coverage, Tests, Usage};
use crate::policy::{Effort, Globs};

/// A step's outcome.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepResult {
    pub status: Status,
    pub summary: String,
    /// What a failure gives the next round to go on, beyond the summary: the end of the output.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub outputs: Value,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdout: String,
    /// The file that holds `stdout` instead, if that is long.
    pub stdout_file: Option<PathBuf>,
    pub exit_code: Option<i32>,
    pub base: Option<Oid>,
    /// The head of its branch when it ended.
    pub commit: Option<Oid>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_files: Vec<String>,
    /// The files that a worker changed although it may not, each with the rule.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub violations: Vec<String>,
    pub tests: Option<Tests>,
    pub coverage: Option<Coverage>,
    /// The archived copies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub risks: Vec<String>,
    pub note: Option<String>,
    pub choice: Option<String>,
    /// The ref that keeps edits which are not on the branch.
    pub rescue: Option<String>,
    /// Whether the step's commits were taken off the branch again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reverted: bool,
    /// Whether a hook or the signer refused its commit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// A loop: how many rounds it took.
    pub rounds: Option<u32>,
    pub evidence: Option<Evidence>,
    pub audit: Option<Box<super::Audit>>,
    /// A worker with `diff_from`.
    pub review: Option<super::Review>,
    /// A worker: the person whose acceptance stands in place of its answer.
    pub accepted_by: Option<String>,
    /// A `publish`: where to look.
    pub url: Option<String>,
    pub host: Option<String>,
}

impl StepResult {
    pub fn new(status: Status, summary: impl Into<String>) -> Self {
        Self { status, summary: summary.into(), ..Self::default() }
    }
}

/// What a check measured, and on which content.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// Shell text that runs it again from the top of the project.
    pub command: String,
    /// Equal for checks that measure the same thing. Of those, the latest on a branch stands.
    pub identity: String,
    pub branch: Option<String>,
    pub commit: Oid,
    pub covers: Option<Globs>,
    pub expires_at: Option<Timestamp>,
    /// It is about other content, or about failing, so it is never run again and verifies nothing by itself.
    pub historical: bool,
    /// It passed only when it was run again.
    pub flaky: bool,
    /// It ran in a fresh worktree, so only another that did takes its place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
    /// Names the file in the run's folder that has the result of each test, if the test runner named them.
    pub test_names: Option<String>,
}

impl Evidence {
    /// Whether it says something of the content that is delivered.
    pub fn is_about_work(&self) -> bool {
        !self.historical && !self.covers.as_ref().is_some_and(Globs::is_empty)
    }
}

/// The record of one agent call.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// `RUN/PATH#ATTEMPT`.
    pub id: String,
    pub step: StepPath,
    pub attempt: u32,
    pub worker: String,
    pub agent: String,
    pub tier: String,
    pub model: String,
    pub effort: Option<Effort>,
    /// Why this model, with any escalation or fallback.
    pub reason: String,
    pub started: Timestamp,
    /// Not set while it runs, or if it was killed.
    pub ended: Option<Timestamp>,
    pub usage: Usage,
    pub denials: Vec<String>,
    pub answer: Answer,
    pub conversation: Option<String>,
    /// The agent answered, but its edits could not be committed, and are still in its worktree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncollected: bool,
    /// The archived copies of the step's artifacts, and the globs that matched nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_artifacts: Vec<String>,
    pub ignored_source: Option<IgnoredSource>,
    pub host: Option<String>,
}

/// Source files that an agent wrote and git ignores, and the ref that keeps them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IgnoredSource {
    pub files: Vec<String>,
    pub rescue: String,
}

/// Something that only a person can settle.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub kind: AskKind,
    /// What is held up.
    pub title: String,
    pub reason: String,
    pub who: String,
    pub options: Vec<String>,
    pub needs_note: bool,
    #[serde(deserialize_with = "super::migrate::next_action")]
    pub next: NextAction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AskKind {
    /// A hard gate.
    Gate,
    /// A soft gate, which holds nothing up.
    SignOff,
    /// A worker answered `blocked`.
    Blocked,
    Grant,
    /// A push to a pull request waits for the sign-off of its work.
    Unsigned,
    Secret,
    /// An interrupted step may have had its effect.
    Reconcile,
    Budget,
    Login,
    /// The provider's limit or fault outlasted the longest wait.
    Provider,
    /// The branch must move, but a person has it checked out.
    CheckedOut,
    /// `--until` was reached.
    Until,
}

impl AskKind {
    /// Whether `approve` and `reject` answer it. The others are answered by `resume`.
    pub fn takes_decision(self) -> bool {
        matches!(self, Self::Gate | Self::SignOff | Self::Blocked)
    }
}

/// A person's answer.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub approved: bool,
    pub note: Option<String>,
    pub choice: Option<String>,
    pub by: String,
    pub made: Timestamp,
    /// The content that the person could see.
    pub commit: Option<Oid>,
}
