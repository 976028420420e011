//! An ACK project as templates see it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::files::{Entry, Worktree};
use crate::policy::{Access, Effort};

#[derive(Serialize, JsonSchema)]
pub struct View {
    pub project: Facts,
    pub orchestrated: bool,
    pub allowed_worktrees: Vec<Worktree>,
    /// The name of the Coordinator's default profile, or nothing.
    pub coordinator: String,
    /// A pipeline's `models`: for each tier, the model of each agent.
    pub models: IndexMap<String, IndexMap<&'static str, String>>,
    pub workers: IndexMap<String, Worker>,
    /// Each verifier as an argv list.
    pub registry: IndexMap<String, Vec<String>>,
    pub knowledge: Vec<Lesson>,
    pub tasks: Vec<Assessed>,
}

/// What `project.md` says. A fact that it does not give is empty.
#[derive(Serialize, JsonSchema)]
pub struct Facts {
    pub text: String,
    pub setup: String,
    pub whitebox: String,
    pub blackbox: String,
    /// What Test may change.
    pub blackbox_paths: Vec<String>,
    pub base_url: String,
    pub product_docs: String,
    pub unset: Vec<&'static str>,
}

/// An entry of a pipeline's `workers`.
#[serde_with::skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct Worker {
    pub agent: Option<String>,
    pub tier: String,
    pub effort: Option<Effort>,
    pub timeout: Option<String>,
    pub commands: Vec<String>,
    pub access: Option<Access>,
    pub protect: Option<Vec<String>>,
    pub paths: Option<Vec<String>>,
}

/// An active entry of knowledge.
#[derive(Serialize, JsonSchema)]
pub struct Lesson {
    id: String,
    r#ref: String,
    scope: Vec<String>,
    trigger: String,
    reason: String,
    evidence: Value,
    verification: String,
}

impl From<&Entry> for Lesson {
    fn from(entry: &Entry) -> Self {
        Self {
            id: entry.id.0.clone(),
            r#ref: entry.reference(),
            scope: entry.scope.clone(),
            trigger: entry.trigger.clone(),
            reason: entry.reason.clone(),
            evidence: entry.evidence.clone(),
            verification: entry.verification.id.clone().unwrap_or_default(),
        }
    }
}

/// What a person reviews of a task, and nothing that a run records.
#[derive(Serialize, JsonSchema)]
pub struct Brief {
    pub id: String,
    pub title: String,
    pub status: String,
    pub description: String,
    pub acceptance: Vec<String>,
    pub depends_on: Vec<String>,
    pub scope: Vec<String>,
    pub product_doc: String,
    pub developer: String,
    pub test: String,
    pub knowledge: Vec<Lesson>,
}

/// A task, and whether it can be dispatched.
#[derive(Serialize, JsonSchema)]
pub struct Assessed {
    #[serde(flatten)]
    pub brief: Brief,
    /// A hash of the brief.
    pub version: String,
    /// Names the request that it was confirmed for, or nothing.
    pub request_hash: String,
    /// The tasks that it depends on and that are not done.
    pub needs: Vec<String>,
    /// What is wrong with the task itself.
    pub flaw: Option<String>,
    /// Why it will not run.
    pub held: Option<String>,
}
