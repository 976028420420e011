//! One call of an agent: what it is asked, and what it reports.

use std::collections::BTreeMap;
use std::ops::Add;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::policy::{Access, Effort};
use crate::shape::Fields;

/// What to ask of an agent. The executor finds the program from `agent` and its own configuration.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub agent: String,
    /// The version that the plan saw. A host with another one refuses the job.
    pub agent_version: String,
    pub model: String,
    pub effort: Option<Effort>,
    pub access: Access,
    /// Commands that the agent may run: exact, or ending in `*`.
    pub commands: Vec<String>,
    pub web: bool,
    pub pass_env: Vec<String>,
    /// The only skills that it is offered. Not set if it is offered all.
    #[serde(default)]
    pub skills: Option<Vec<String>>,
    /// The MCP servers that it may use, each as `SERVER` or `SERVER/TOOL`.
    #[serde(default)]
    pub mcp: Vec<String>,
    /// The task. The adapter adds its own opening and how to answer.
    pub prompt: String,
    pub outputs: Fields,
    pub idle_timeout: Duration,
    /// The call's share of what is left of the budget, for agents that can stop themselves.
    pub max_usd: Option<f64>,
    /// A conversation to continue, from an earlier [`Reply`]. `prompt` is then only the next message.
    pub conversation: Option<String>,
}

/// What an agent's own events said about a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub answer: Answer,
    /// This call alone, even where it continued a conversation.
    pub usage: Usage,
    /// The tool calls that the agent refused, one line each.
    pub denials: Vec<String>,
    /// Set if a later call can continue this conversation.
    pub conversation: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Envelope(Envelope),
    /// The agent finished, but what it said is not one envelope of the declared shape.
    Unfit {
        why: String,
        text: String,
    },
    /// The provider or the program got in the way. This says nothing about the work.
    Fault {
        fault: Fault,
        detail: String,
    },
    /// It was stopped before it answered.
    None,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// A usage or rate limit, with its end if the agent named one.
    Limit { resets_at: Option<Timestamp> },
    /// The login is missing or has expired, or the account cannot pay. `remedy` says how to sign in.
    Login { remedy: String },
    /// A fault that may pass: an overloaded server, a refused connection, a stream cut short.
    Passing,
    /// The agent stopped at [`Call::max_usd`].
    Budget,
    /// The model refused the prompt's size.
    TooLong,
    /// The agent does not know [`Call::conversation`].
    StaleConversation,
    /// The program could not start its work: a rejected flag, an unknown model, a refused worktree.
    Launch,
    /// The program gave up or crashed during its work, for no reason that the provider gave.
    Crashed,
}

/// A worker's answer. It is a claim, never evidence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    pub status: Claim,
    pub summary: String,
    #[serde(default)]
    pub artifacts: Vec<String>,
    #[serde(default)]
    pub risks: Vec<String>,
    #[serde(default)]
    pub outputs: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Claim {
    Ok,
    Warning,
    Blocked,
    Failed,
}

/// What calls used. `None` is unknown, which is never zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> Option<u64> {
        known_sum(self.input_tokens, self.output_tokens)
    }
}

impl Add for Usage {
    type Output = Self;

    /// Adds up what is known.
    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: known_sum(self.input_tokens, other.input_tokens),
            output_tokens: known_sum(self.output_tokens, other.output_tokens),
            usd: known_sum(self.usd, other.usd),
        }
    }
}

fn known_sum<T: Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).reduce(T::add)
}

/// The values of a run's secrets, by name. They are never serialised.
pub type Secrets = BTreeMap<String, String>;
