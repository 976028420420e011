//! Reads what earlier formats stored. A journal is never rewritten, so one that was resumed by a later release holds
//! records of both formats.
//!
//! Format 1 differs from format 2 in two ways. It stored a question's next action as a command line, which is parsed
//! here. And its cache keys covered titles, which `engine::cache_key` allows for.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::{Cap, NextAction};
use crate::ids::StepPath;

/// Reads a next action as either format stored it.
pub(super) fn next_action<'de, D: Deserializer<'de>>(deserializer: D) -> Result<NextAction, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Action(NextAction),
        CommandLine(String),
    }
    match Stored::deserialize(deserializer)? {
        Stored::Action(action) => Ok(action),
        Stored::CommandLine(line) => {
            parse_command_line(&line).ok_or_else(|| D::Error::custom(format!("`{line}` is no next command")))
        }
    }
}

fn parse_command_line(line: &str) -> Option<NextAction> {
    let words = shlex::split(line)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    Some(match words[..] {
        ["runner", "resume", _run] => NextAction::Resume,
        ["runner", "resume", _run, "--allow", grants] => {
            NextAction::Allow { grants: grants.split(',').map(str::to_owned).collect() }
        }
        ["runner", "resume", _run, "--budget", cap] => NextAction::RaiseBudget { cap: parse_cap(cap)? },
        ["runner", "resume", _run, "--redo", step] => NextAction::Redo { step: StepPath::new(step) },
        ["runner", "approve", _run, gate, ref flags @ ..] => {
            let (choice, flags) = match flags {
                ["--choose", choice, rest @ ..] => (Some((*choice).to_owned()), rest),
                _ => (None, flags),
            };
            let (needs_note, resume) = (flags.contains(&"--note"), flags.contains(&"--resume"));
            NextAction::Approve { gate: StepPath::new(gate), choice, needs_note, resume }
        }
        _ => return None,
    })
}

fn parse_cap(text: &str) -> Option<Cap> {
    match text.split_once('=')? {
        ("usd", usd) => usd.parse().ok().map(Cap::Usd),
        ("tokens", tokens) => tokens.parse().ok().map(Cap::Tokens),
        ("time", time) => humantime::parse_duration(time).ok().map(Cap::Time),
        ("agent_calls", calls) => calls.parse().ok().map(Cap::AgentCalls),
        _ => None,
    }
}
