//! The types of `tasks.yaml` and `knowledge.yaml`. Their comments become the schemas' descriptions. Keys that they do
//! not name are allowed, and are kept by every edit.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::policy::Effort;

/// An ACK task board: `docs/ack/tasks.yaml`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Board {
    /// The version of ACK that the board follows, in SemVer.
    #[schemars(with = "Option<String>")]
    pub ack_version: Option<Value>,
    /// The old name of `ackVersion`.
    #[schemars(with = "Option<String>")]
    pub kit_version: Option<Value>,
    /// When the board was set up or last revised by a person.
    pub updated_at: Option<String>,
    /// What the project is, and how its workers are started.
    pub project: Project,
    /// The work.
    pub tasks: Vec<Task>,
    /// One record for each start of a worker. They are for audit: none is ever used to reuse a worker.
    pub worker_receipts: Option<Vec<Receipt>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Project {
    /// The project's name.
    pub name: Option<Word>,
    /// `docs/ack/project.md`.
    pub overlay_file: Option<String>,
    /// `docs/ack/knowledge.yaml`.
    pub knowledge_file: Option<String>,
    /// How workers are started. A board without it is for manual use only.
    pub orchestration: Option<Orchestration>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Orchestration {
    /// The only models that a profile may name. `fast`, `standard` and `deep` stand for the agent's bundled ones.
    pub model_allowlist: Vec<String>,
    /// The only ways to start a worker, by name.
    pub profiles: IndexMap<String, Profile>,
    /// For each role, the profile of tasks that name none.
    pub default_profiles: IndexMap<Role, String>,
    /// Where a run may work: only `here` unless set.
    pub allowed_worktrees: Option<Vec<Worktree>>,
}

/// A way to start a worker. It cannot name a command, arguments, an executable, an environment or a directory.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Profile {
    /// The role that it plays.
    pub role: Role,
    /// One of `modelAllowlist`.
    pub model: String,
    /// `claude`, `codex`, `gemini`, `opencode` or a custom agent. Left out, it is the user's default.
    pub agent: Option<String>,
    /// How hard the model thinks.
    pub effort: Option<Effort>,
    /// How long one call may take, such as `30m`: 1h unless set.
    pub timeout: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: IndexMap<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[serde(alias = "Coordinator")]
    Coordinator,
    #[serde(alias = "Developer")]
    Developer,
    #[serde(alias = "Test")]
    Test,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Worktree {
    /// The current folder. Nothing is committed.
    Here,
    /// A new worktree and branch, with one commit for each task.
    Worktree,
}

/// One piece of work.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// Names the task. It is unique on the board.
    pub id: Word,
    /// What it is, in one line.
    pub title: Option<Word>,
    /// `proposed` until a person confirms it, then `open`, then `done` or `leftover`; or `cancelled`.
    pub status: Option<String>,
    /// What the Developer needs to know.
    pub description: Option<String>,
    /// Signals that can be observed from outside. A task without any is not dispatched.
    #[serde(default)]
    pub acceptance: Vec<String>,
    /// The tasks that must be done first.
    #[serde(default)]
    pub depends_on: Vec<Word>,
    /// The paths and topics that it touches. They select its knowledge.
    #[serde(default)]
    pub scope: Vec<String>,
    /// The product document that it comes from.
    pub product_doc: Option<String>,
    /// Names the request that it was made from, once a person has confirmed it. That request is not planned again.
    pub request_hash: Option<String>,
    /// The knowledge that it was given, each as `ID@REVISION`.
    #[serde(default)]
    pub knowledge_refs: Vec<Word>,
    /// For each role, its profile and its latest dispatch.
    #[serde(default)]
    pub dispatch: Dispatches,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Dispatches {
    /// Who implements it.
    pub developer: Dispatch,
    /// Who retests it.
    pub test: Dispatch,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Dispatch {
    /// The profile: the role's default unless set.
    pub profile: Option<String>,
    /// The latest attempt. It and `receiptId` are both set or both empty.
    pub attempt_id: Option<Word>,
    /// The receipt of that attempt.
    pub receipt_id: Option<Word>,
}

/// The record of one start of a worker.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    /// Names the receipt. It is unique on the board.
    pub receipt_id: Word,
    /// The task. A Coordinator that plans a request has none.
    pub task_id: Option<Word>,
    /// The role that was started.
    pub role: Role,
    /// The profile that it was started from.
    pub profile: String,
    /// The attempt that it belongs to.
    pub attempt_id: Word,
}

/// What a project has learned: `docs/ack/knowledge.yaml`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Knowledge {
    /// When the file was set up or last revised by a person.
    pub updated_at: Option<String>,
    /// The only programs that knowledge can be verified with, by id.
    pub verification_registry: IndexMap<String, Verifier>,
    /// One for each revision of each piece of knowledge.
    pub entries: Vec<Entry>,
}

/// A program that exits with 0 while some knowledge is respected.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Verifier {
    /// An executable file, from the top of the project.
    pub path: String,
    /// Its arguments. No shell reads them.
    #[serde(default)]
    pub args: Vec<Word>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Entry {
    /// Names the knowledge. Its revisions share it.
    pub id: Word,
    /// Counts from 1. To change an entry that a task has pinned, mark it `superseded` and add the next revision.
    pub revision: u32,
    /// Only `active` entries are given to workers.
    pub status: Standing,
    /// Globs of paths, or topics. `**` fits every task.
    #[serde(default)]
    pub scope: Vec<String>,
    /// When it applies.
    #[serde(default)]
    pub trigger: String,
    /// What to do then, and why.
    #[serde(default)]
    pub reason: String,
    /// Where it was learned.
    #[serde(default)]
    pub evidence: Value,
    /// How to see that it is respected.
    #[serde(default)]
    pub verification: Verification,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Verification {
    /// An id of `verificationRegistry`.
    #[serde(rename = "ref")]
    pub id: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Candidate,
    Active,
    Stale,
    Superseded,
    Archived,
}

crate::display_as_serialized!(Role, Standing);

/// Text, which people leave unquoted also where it is a number.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, schema_with = "word_schema")]
pub struct Word(pub String);

fn word_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": ["string", "integer"]})
}

impl TryFrom<Value> for Word {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            other => Err(format!("expected text, found {other}: put it in quotes")),
        }
    }
}

impl Entry {
    /// How tasks pin it.
    pub fn reference(&self) -> String {
        format!("{}@{}", self.id.0, self.revision)
    }
}

impl Dispatches {
    pub fn by_role(&self) -> [(Role, &Dispatch); 2] {
        [(Role::Developer, &self.developer), (Role::Test, &self.test)]
    }
}
