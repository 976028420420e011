//! The keys of each kind of step. `docs/language.md` and the written types say what each key means.

use std::num::{NonZeroU32, NonZeroUsize};

use indexmap::IndexMap;
use serde_json::Value;

use super::Step;
use crate::pipeline::{
    At, Command, ConflictRules, Definitions, Env, Expect, Expression, GateKind, ProofRule, Setting, Span, Template,
    TierChoice,
};
use crate::policy::{Effort, Globs};
use crate::shape::Fields;

/// What `run` and `check` share: a command, and how it is started.
#[derive(Debug, Clone)]
pub struct Process {
    pub command: Command,
    pub env: Env,
    pub stdin: Option<Template>,
    pub dir: Option<Template>,
    pub outputs: Option<Fields>,
    /// Left out, the kind of step and the plan decide.
    pub contained: Option<bool>,
}

impl From<Command> for Process {
    fn from(command: Command) -> Self {
        Self { command, env: Env::new(), stdin: None, dir: None, outputs: None, contained: None }
    }
}

#[derive(Debug, Clone)]
pub struct Run {
    pub process: Process,
    pub service: bool,
}

#[derive(Debug, Clone)]
pub struct Check {
    pub process: Process,
    pub junit: Option<Template>,
    pub coverage: Option<Template>,
    pub min_tests: Option<Setting<u64>>,
    pub expect: Option<Setting<Expect>>,
    pub at: Option<At>,
    pub fresh: bool,
    pub reruns: Option<Setting<u32>>,
    pub proof: Option<Setting<ProofRule>>,
    pub test_paths: Option<Setting<Globs>>,
    pub criteria: Option<Setting<Vec<String>>>,
    pub compare_with: Option<Template>,
    pub covers: Option<Setting<Globs>>,
    pub expires: Option<Setting<Span>>,
}

/// A `worker` step.
#[derive(Debug, Clone, Default)]
pub struct AgentCall {
    /// The name of the profile.
    pub worker: Template,
    /// Written in place, or read from `prompt_file`.
    pub prompt: Template,
    /// The id of the step whose conversation it continues.
    pub continue_from: Option<String>,
    pub diff_from: Option<Template>,
    pub diff_exclude: Option<Setting<Globs>>,
    pub tier: Option<TierChoice>,
    pub effort: Option<Setting<Effort>>,
    pub paths: Option<Setting<Globs>>,
    pub protect: Option<Setting<Globs>>,
    pub outputs: Option<Fields>,
}

#[derive(Debug, Clone)]
pub struct Assert {
    pub condition: Expression,
    pub message: Option<Template>,
}

#[derive(Debug, Clone)]
pub struct Gate {
    pub kind: Setting<GateKind>,
    pub reason: Option<Template>,
    pub who: Option<Template>,
    pub options: Option<Setting<Vec<String>>>,
    pub needs_note: bool,
    pub covers: Option<Setting<Globs>>,
    pub expires: Option<Setting<Span>>,
}

#[derive(Debug, Clone)]
pub struct Wait {
    pub awaited: Awaited,
    pub every: Option<Setting<Span>>,
}

#[derive(Debug, Clone)]
pub enum Awaited {
    Time(Setting<Span>),
    Command(Box<Process>),
    PullRequest { source: Template, ci_within: Option<Setting<Span>>, reviews_within: Option<Setting<Span>> },
}

#[derive(Debug, Clone)]
pub struct Parallel {
    pub steps: Vec<Step>,
    /// For each step, the indexes of the siblings that it needs.
    pub needs: Vec<Vec<usize>>,
}

#[derive(Debug, Clone)]
pub struct Loop {
    pub max: Setting<NonZeroU32>,
    pub steps: Vec<Step>,
    pub until: Option<Expression>,
    pub exhausted: Vec<Step>,
}

#[derive(Debug, Clone)]
pub struct ForEach {
    pub items: Expression,
    /// The name under which the steps see the item.
    pub item_name: String,
    pub r#let: Definitions,
    pub key: Option<Expression>,
    pub needs: Option<Expression>,
    pub conflicts: Option<Expression>,
    pub concurrency: Option<Setting<NonZeroUsize>>,
    pub worktree: Setting<bool>,
    pub base: Option<Expression>,
    pub merge: Option<ConflictRules>,
    pub take_over: Option<Expression>,
    /// The id of the `for_each` that it may overlap with.
    pub overlaps: Option<String>,
    pub partial: bool,
    pub alternatives: bool,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone)]
pub struct Integrate {
    /// The id of the `for_each` whose branches it lands.
    pub from: String,
    pub pick: Option<Expression>,
    /// How conflicts are resolved, as in a `for_each`.
    pub merge: ConflictRules,
    /// The step that tests the whole.
    pub check: Option<Step>,
}

#[derive(Debug, Clone)]
pub struct Use {
    /// The pipeline's name or path, as it was written.
    pub pipeline: String,
    /// Its inputs, each with templates in it.
    pub with: IndexMap<String, Value>,
}
