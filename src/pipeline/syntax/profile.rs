//! Workers and the matrix of models.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pipeline::{Expression, Setting, Span, Template};
use crate::policy::{Access, Effort, Globs};

/// The tiers by name, weakest first.
pub type Matrix = IndexMap<String, Tier>;

/// One level of strength: a model for each agent, under the agent's name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tier {
    /// How hard the model thinks, unless the worker says otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Setting<Effort>>,
    #[serde(flatten)]
    pub models: BTreeMap<String, Setting<String>>,
}

/// What an agent is started as. It cannot name a command, arguments, an executable or a directory.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// `claude`, `codex`, `gemini`, `opencode` or a custom agent. Left out, it is `--agent`, else the user's
    /// `default_agent`, else the first one installed.
    pub agent: Option<Setting<String>>,
    /// The tier, or a model of the matrix: `standard` unless set.
    pub tier: Option<TierChoice>,
    /// Moves one tier up with each failed round.
    pub escalate: Setting<bool>,
    /// How hard the model thinks, whatever its tier says.
    pub effort: Option<Setting<Effort>>,
    /// Whether it may change files: `read` unless set.
    pub access: Setting<Access>,
    /// The commands that the agent may run, exact or ending in `*`, besides those that every worker has.
    pub commands: Setting<Vec<String>>,
    /// Globs of the only files that it may change.
    pub paths: Option<Setting<Globs>>,
    /// Globs of files that it may not change. `.runner/**` always is.
    pub protect: Setting<Globs>,
    /// Lets it search and fetch from the web.
    pub web: Setting<bool>,
    /// Variables of the user's environment that it receives, such as a provider's key.
    pub pass_env: Setting<Vec<String>>,
    /// The only skills that it is offered, by name. Left out, it has all of the project's and the user's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skills: Option<Setting<Vec<String>>>,
    /// The MCP servers of the user's `config.yaml` that it may use: `SERVER` for all its tools, or `SERVER/TOOL`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp: Option<Setting<Vec<String>>>,
    /// Other workers whose agent and model take over, in order, while this one's provider is unavailable.
    pub fallback: Setting<Vec<String>>,
    /// How long one call may take: 1h unless set.
    pub timeout: Option<Setting<Span>>,
    /// How long a call may go without progress: 15m unless set.
    pub idle_timeout: Option<Setting<Span>>,
}

/// A tier's name, a template that gives one, or rules of which the first match wins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum TierChoice {
    Named(Template),
    Rules(Vec<TierRule>),
}

/// One way to choose a tier.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TierRule {
    /// When the rule applies. Left out, it always does.
    #[serde(default)]
    pub when: Option<Expression>,
    /// The tier, or a model of the matrix.
    pub tier: Template,
    /// Why, for the plan and the receipt. Left out, the condition is shown.
    #[serde(default)]
    pub reason: Option<Template>,
}
