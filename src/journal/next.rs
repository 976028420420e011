//! What a person can do next with a run. A front end words it: as a command line, or as a button.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Caps;
use crate::ids::StepPath;

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum NextAction {
    /// Resume, with nothing more to say.
    Resume,
    /// Resume with more grants.
    Allow { grants: Vec<String> },
    /// Resume with a higher cap.
    RaiseBudget { cap: Cap },
    /// Resume, and run a step again.
    Redo { step: StepPath },
    Approve {
        gate: StepPath,
        /// The first of the gate's options, if it has any.
        choice: Option<String>,
        needs_note: bool,
        /// The gate holds the run up, so the run is resumed too.
        resume: bool,
    },
    /// The run is over.
    ReadReport,
}

/// One cap of a budget.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    Usd(f64),
    Tokens(u64),
    Time(Duration),
    AgentCalls(u64),
}

impl fmt::Display for Cap {
    /// As `NAME=VALUE`, in one word.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usd(usd) => write!(f, "usd={usd}"),
            Self::Tokens(tokens) => write!(f, "tokens={tokens}"),
            Self::Time(time) if time.as_nanos() % Duration::from_mins(1).as_nanos() == 0 => {
                write!(f, "time={}m", time.as_secs() / 60)
            }
            Self::Time(time) => write!(f, "time={}", humantime::format_duration(*time).to_string().replace(' ', "")),
            Self::AgentCalls(calls) => write!(f, "agent_calls={calls}"),
        }
    }
}

impl Caps {
    /// These caps, with one of them set anew.
    pub fn with(self, cap: Cap) -> Self {
        match cap {
            Cap::Usd(usd) => Self { usd: Some(usd), ..self },
            Cap::Tokens(tokens) => Self { tokens: Some(tokens), ..self },
            Cap::Time(time) => Self { time: Some(time), ..self },
            Cap::AgentCalls(agent_calls) => Self { agent_calls, ..self },
        }
    }
}
