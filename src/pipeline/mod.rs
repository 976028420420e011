//! The pipeline language. The types here are the pipeline as it is written, and their comments become the schema's
//! descriptions. A pipeline is loaded, validated in that form, and then [`compiled`] for the planner and the engine.

pub mod compiled;
mod definitions;
mod eject;
mod files;
mod load;
mod origins;
mod overlay;
mod patch;
mod references;
mod structure;
mod syntax;
pub mod template_fields;
mod validate;
mod value;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::definitions::{Comprehension, Definition, Definitions, define};
pub use self::eject::{Ejected, eject};
pub use self::files::{FOLDER, available, bundled_data_formats, home, is_entry_point, starter};
pub use self::load::{Loaded, load};
pub use self::overlay::lay_over;
use self::patch::Patch;
pub use self::references::{References, StepId};
pub use self::syntax::kinds::*;
pub use self::syntax::profile::*;
pub use self::syntax::publish::*;
pub use self::syntax::step::*;
pub use self::value::*;
use crate::data_format::Format;
use crate::policy::Globs;
use crate::schema::Rules;

/// A pipeline of commands, checks, coding agents and gates.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pipeline {
    /// The version of the language: 1.
    pub version: u32,
    /// A short name, which runs and branches are named after.
    pub name: Text,
    /// What the pipeline is for.
    pub description: Option<Text>,
    /// A bundled pipeline or a relative path to build on. Maps merge key by key; lists and scalars replace.
    pub extends: Option<Text>,
    /// Changes to single steps of what this file extends or uses, made in order.
    // The loader takes them out of the document and applies them.
    #[serde(skip_serializing)]
    pub patch: Vec<Patch>,
    /// Makes this file a part of the pipeline that uses it. It then sees that one's `vars`, `data`, `models` and
    /// `workers`, and declares none of its own. It also sees the names of that one's `let`.
    pub inherit: bool,
    /// Values given at plan time with `-i NAME=VALUE`, or by `with` where the pipeline is used.
    pub inputs: IndexMap<String, Input>,
    /// Committed constants, such as the project's commands. They are not templates. One that is `null` must be set by
    /// whoever extends or uses the file.
    pub vars: IndexMap<String, Value>,
    /// Files and trackers that are read at plan time and become part of the fingerprint.
    pub data: IndexMap<String, DataSource>,
    /// Named expressions, which the rest of the file and its prompts use by their bare names.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub r#let: Definitions,
    /// The tiers, weakest first, each with a model for every agent. No other model can be used.
    pub models: Option<Setting<Matrix>>,
    /// Named profiles: the only way to start an agent.
    pub workers: Setting<IndexMap<String, Profile>>,
    /// Where the steps work.
    pub workspace: Setting<Workspace>,
    /// The folder in which `setup`, workers and commands start, such as one package of a monorepo. It counts from the
    /// top of the repository, as all other paths still do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<Text>,
    /// Prepares each worktree.
    pub setup: Option<Setup>,
    /// Caps, summed over resumes. Running out parks the run.
    pub budget: Budget,
    /// The most processes at once: 4 unless set. `--jobs` overrides it.
    pub concurrency: Option<Setting<NonZeroUsize>>,
    /// Environment variables that only the steps listing them receive, masked in everything written.
    pub secrets: Setting<Vec<String>>,
    /// What `plan` demands and shows.
    pub plan: Review,
    /// Names this work across runs. `earlier.KEY` then tells what other runs with the same name made of an item, and
    /// a `for_each` with `take_over` goes on from there.
    pub memory: Option<Template>,
    /// The language of the labels in the message that a parked run prints.
    pub language: Setting<Language>,
    /// The steps, run in order.
    pub phases: Vec<Step>,
    /// Steps that run after each phase and whenever the run stops. Their failure is reported and stops nothing.
    pub checkpoint: Vec<Step>,
    /// Named expressions: the result of the run, or of a `use`.
    pub outputs: IndexMap<String, Expression>,
    /// A message to squash the run's commits under. If it is empty or `none`, they stay as they are.
    pub commit: Option<Template>,
    /// With `false`, commits carry no trailers that name the run, the agent and the model. Only the pipeline that is
    /// launched decides this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trailers: Option<bool>,
}

impl Pipeline {
    /// Every pipeline is deserialised through here. Each other deserialiser would be compiled anew for every type of
    /// the language, which is much of the build's time.
    fn from_document(document: &Value) -> Result<Self, serde_path_to_error::Error<serde_json::Error>> {
        serde_path_to_error::deserialize(document)
    }
}

/// The JSON Schema of a pipeline file.
pub fn schema() -> Value {
    let mut schema = crate::schema::of::<Pipeline>();
    patch::describe_set(&mut schema);
    crate::schema::allow_extensions(&mut schema);
    schema
}

/// The type of every key of the language. A pipeline that has no mistake, blank or odd number is read without it.
fn rules() -> &'static Rules {
    static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::new(crate::schema::of::<Pipeline>()));
    &RULES
}

/// A value given at plan time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    /// What kind of value it is: `string` unless set.
    #[serde(rename = "type")]
    pub kind: InputKind,
    /// The values that a `choice` can have.
    pub options: Vec<Text>,
    /// The value when none is given. It may be a template over `vars`, `data` and inputs that were given.
    #[schemars(with = "Option<InputValue>")]
    pub default: Option<Value>,
    /// What it is for.
    pub description: Option<Text>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum InputKind {
    #[default]
    String,
    Int,
    Number,
    Bool,
    Path,
    Map,
    List,
    Choice,
}

/// A file, folder or tracker to read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataSource {
    /// A path from the top of the project, or for tickets an issue number or URL.
    pub source: Template,
    /// How to read it.
    pub format: Format,
    /// Gives `none` where there is no such file, instead of an error.
    #[serde(default)]
    pub optional: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Workspace {
    /// The run has its own worktree and branch.
    #[default]
    Worktree,
    /// The current folder, one run at a time. Nothing is committed or undone.
    Here,
}

/// How a fresh worktree becomes usable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// A command that prepares each worktree, such as installing packages.
    pub run: Option<Command>,
    /// The files that decide what the command makes, such as manifests and lock files. It then runs again only when one of
    /// them changes, and not for each item and fresh check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Setting<Globs>>,
    /// Ignored files to bring along from the checkout. They are never committed.
    pub copy: Setting<Globs>,
    /// Ignored build caches that may stay when a worktree is reused, such as `target`.
    pub cache: Setting<Globs>,
    /// How long the command may take: 1h unless set.
    pub timeout: Option<Setting<Span>>,
    /// The secrets that the command receives, such as the token of a private registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Setting<Vec<String>>>,
}

/// Caps on a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Dollars, as the agents report them.
    pub usd: Option<Setting<f64>>,
    /// Input and output tokens together.
    pub tokens: Option<Setting<u64>>,
    /// Running time. Time spent parked does not count.
    pub time: Option<Setting<Span>>,
    /// Calls of any agent: 1,000 unless set.
    pub agent_calls: Option<Setting<u64>>,
}

/// What `plan` demands and shows. Expressions here see `inputs`, `vars`, `data`, `earlier` and `run.grants`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// Conditions without which `plan` refuses.
    pub require: Vec<Requirement>,
    /// Sections to add to the plan's page.
    pub notes: Vec<Note>,
    /// Refuses to launch without the fingerprint of a reviewed plan.
    pub fingerprint_only: bool,
}

/// A condition that a plan must meet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// An expression that must be true.
    pub assert: Expression,
    /// What is wrong when it is not, and what would work.
    pub message: Template,
}

/// A section of the plan's page.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Note {
    /// Its heading.
    pub title: Template,
    /// Its text. A note whose text is blank is left out.
    pub text: Template,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Zh,
}

crate::display_as_serialized!(InputKind, Workspace);

/// Environment variables for a command, each a template.
pub type Env = BTreeMap<String, Template>;
