//! The frozen plan: everything that decides a run. It is stored, so fields may be added but never renamed or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Surroundings;
use crate::ids::{Oid, RunId, StepPath};
use crate::job::{Preparation, Program};
use crate::journal::{Caps, Criterion};
use crate::pipeline::compiled::{LazySteps, Steps};
use crate::pipeline::{Language, Pipeline, TierChoice, Workspace};
use crate::policy::{Access, Effort, Globs};
use crate::problem::suggest;
use crate::template::TemplateError;

/// The version of the stored plan's format.
pub const FORMAT: u32 = 1;

/// What the user asked for. Planning it again must give the same fingerprint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// A name or a path, as it was typed.
    pub pipeline: String,
    /// The folder in which it was typed.
    pub folder: PathBuf,
    pub inputs: Vec<(String, String)>,
    pub grants: BTreeSet<String>,
    pub agent: Option<String>,
    pub base: Option<String>,
    /// The Temporal task queue whose hosts run the jobs. Without one they run on this machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub format: u32,
    /// The version of `runner` that made it.
    pub runner: String,
    pub fingerprint: String,
    pub request: Request,
    /// The top of the user's checkout.
    pub project: PathBuf,
    /// The commit that the run starts from. A run in the current folder may have none.
    pub base: Option<Oid>,
    /// The branch that `base` was read from, which a pull request targets.
    pub base_branch: Option<String>,
    /// The branch that is never pushed to.
    pub default_branch: Option<String>,
    pub remote: Option<Remote>,
    pub workspace: Workspace,
    /// The folder in which steps start, unless that is the top.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    pub setup: Preparation,
    pub caps: Caps,
    pub concurrency: usize,
    pub language: Language,
    /// The names of all secrets, those of used pipelines and of data included.
    pub secrets: BTreeSet<String>,
    pub inputs: Map<String, Value>,
    /// Each pipeline by the [`StepPath::definition`] of the step that uses it. The root has the empty path.
    pub units: BTreeMap<StepPath, Unit>,
    /// Every agent that a step or its fallback can start.
    pub agents: BTreeMap<String, Agent>,
    /// The files of the user's checkout that `write` may edit.
    pub checkout_writes: BTreeSet<String>,
    pub memory: Option<String>,
    /// By item key: what earlier runs with the same memory made.
    pub earlier: BTreeMap<String, Earlier>,
    /// A hash of the order of the known items. Where they come from a map, nothing else here shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item_order: Option<String>,
    /// Not set in a plan of the first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surroundings: Option<Surroundings>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub name: String,
    /// Without any credentials that it holds.
    pub url: String,
}

/// One pipeline, with what it extends merged in and every `prompt_file` read into `prompt`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unit {
    pub pipeline: Pipeline,
    /// Not set where the pipeline inherits its caller's.
    pub resources: Option<Resources>,
    /// By step: where its prompt came from. That decides nothing, so it is neither stored nor fingerprinted.
    #[serde(skip)]
    pub prompt_files: BTreeMap<StepPath, String>,
    #[serde(skip)]
    pub(super) compiled: LazySteps,
}

impl Unit {
    /// The pipeline's steps, in the form that the planner and the engine share.
    pub fn steps(&self) -> &Steps {
        self.compiled.of(&self.pipeline)
    }
}

/// What a pipeline's steps draw on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub vars: Map<String, Value>,
    pub data: Map<String, Value>,
    /// For each of `data`, its source as it was rendered.
    pub sources: BTreeMap<String, String>,
    /// Weakest first.
    pub tiers: Vec<ResolvedTier>,
    pub workers: IndexMap<String, Worker>,
}

impl Resources {
    /// The profile that a step's rendered `worker` names, with its name.
    pub fn worker(&self, name: &str) -> Result<(&str, &Worker), TemplateError> {
        let name = name.trim();
        let (name, worker) = self.workers.get_key_value(name).ok_or_else(|| {
            let help = suggest(name, self.workers.keys().map(String::as_str));
            TemplateError::new(format!("there is no worker `{name}`: {help}"))
        })?;
        Ok((name, worker))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResolvedTier {
    pub name: String,
    pub effort: Option<Effort>,
    /// By agent.
    pub models: BTreeMap<String, String>,
}

/// A profile with its settings resolved. Only its tier is left to the step, whose item and round it may depend on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub agent: String,
    pub tier: Option<TierChoice>,
    pub escalate: bool,
    pub effort: Option<Effort>,
    pub access: Access,
    pub commands: Vec<String>,
    pub paths: Option<Globs>,
    pub protect: Globs,
    pub web: bool,
    pub pass_env: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mcp: Vec<String>,
    pub fallback: Vec<String>,
    pub timeout: Duration,
    pub idle_timeout: Duration,
}

/// An agent as the plan found it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub program: PathBuf,
    /// What it says of itself, or for a custom agent the hash of its files.
    pub version: String,
    /// A hash of its arguments and of the user's settings for it, which may hold keys and so are not stored.
    pub settings: String,
    /// A hash of each thing of the user's that its workers get, such as a connection, a skill or an MCP server.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub setup: BTreeMap<String, String>,
}

/// An item of an earlier run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    pub run: RunId,
    pub state: EarlierState,
    pub version: String,
    pub branch: String,
    /// Its own work is what lies between `base` and `commit`.
    pub base: Oid,
    pub commit: Oid,
    /// Edits of a step that was interrupted, as a commit on `commit`.
    pub edits: Option<Oid>,
    /// The lease and path of a step that was killed, whose edits nobody has salvaged yet.
    pub killed: Option<(String, StepPath)>,
    /// It has findings that nobody signed off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsigned: bool,
    /// Which tests show its criteria, as its last reviewer had it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EarlierState {
    /// It did not pass.
    Unfinished,
    /// It passed, and its branch still exists.
    Verified,
    /// The new base already has its work.
    Merged,
}

impl Plan {
    /// The remote's URL as another machine or folder would need it: a relative path is made absolute.
    pub fn remote_address(&self) -> Option<String> {
        let url = &self.remote.as_ref()?.url;
        let is_path = url.split('/').next().is_some_and(|first| !first.contains(':'));
        Some(if is_path {
            super::normalised(&self.project.join(url)).to_string_lossy().into_owned()
        } else {
            url.clone()
        })
    }

    /// The name of the remote that pushes go to.
    pub fn push_remote(&self) -> Option<&str> {
        let target = self.surroundings.as_ref().and_then(|surroundings| surroundings.push.as_ref());
        target.map(|target| &*target.remote).or(self.remote.as_ref().map(|remote| &*remote.name))
    }

    /// Whether a `run` step is contained unless it says otherwise. It is where it may execute code that an agent wrote.
    pub fn contains_run_steps(&self) -> bool {
        let resources = self.units.values().filter_map(|unit| unit.resources.as_ref());
        resources.flat_map(|resources| resources.workers.values()).any(|worker| worker.access == Access::Write)
    }

    /// Shell text that runs `setup` from the top of a checkout.
    pub fn setup_as_shell(&self) -> Option<String> {
        let enter =
            self.dir.as_ref().map(|dir| format!("{}\n", Program::Argv(vec!["cd".to_owned(), format!("./{dir}")])));
        Some(format!("{}{}", enter.unwrap_or_default(), self.setup.run.as_ref()?))
    }

    pub fn root(&self) -> &Unit {
        &self.units[&StepPath::default()]
    }
}
