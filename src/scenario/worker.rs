//! The scripted worker: a custom agent that plays a scenario's script instead of asking a model.
//!
//! Each call is a process of its own. They share a folder, the book, that holds the scripts, a log of the calls and a
//! log of what went against the script.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor, value};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Files;
use super::judge::quote;
use super::selector::Selector;
use super::world::{KILL_PROGRAM, write_files};
use crate::ids::StepPath;
use crate::pipeline::Text;

const SCRIPTS: &str = "scripts.json";
const CALLS: &str = "calls.jsonl";
const FAULTS: &str = "faults.jsonl";

/// One script for every call, or one for each call in order.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Scripts {
    Every(Box<Script>),
    Each(Vec<Script>),
}

// Deriving an untagged enum would lose the place and the cause of a mistake inside a script.
impl<'de> Deserialize<'de> for Scripts {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Scripts;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a script such as `{summary: Done}`, or a list of them")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Scripts, A::Error> {
                Deserialize::deserialize(value::MapAccessDeserializer::new(map)).map(Scripts::Every)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Scripts, A::Error> {
                Deserialize::deserialize(value::SeqAccessDeserializer::new(list)).map(Scripts::Each)
            }
        }

        from.deserialize_any(OneOrMany)
    }
}

/// What a worker does in one call.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    /// Files to write in the workspace. `null` deletes one.
    #[schemars(with = "Map<String, Value>")]
    write: Files,
    /// Shell to run there afterwards, with the prompt on standard input.
    run: Option<Text>,
    /// Kills `runner` with SIGKILL, after `write` and `run`.
    kill: bool,
    /// The envelope's status: `ok` unless set.
    status: ScriptedStatus,
    /// The envelope's summary.
    summary: Option<Text>,
    /// The envelope's outputs.
    outputs: Map<String, Value>,
    /// The envelope's risks.
    risks: Vec<Text>,
    /// The envelope's artifacts.
    artifacts: Vec<Text>,
    /// What the call reports that it used: nothing unless set.
    usage: Option<ScriptedUsage>,
    /// Text to print instead of an envelope.
    answer: Option<Text>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ScriptedStatus {
    #[default]
    Ok,
    Warning,
    Blocked,
    Failed,
}

/// What a call used. What is left out is unknown.
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ScriptedUsage {
    /// Tokens read.
    input_tokens: Option<u64>,
    /// Tokens written.
    output_tokens: Option<u64>,
    /// Dollars.
    usd: Option<f64>,
}

/// A call that was made.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    pub step: StepPath,
    pub model: String,
    pub prompt: String,
}

pub(super) fn open_book(book: &Path, scripts: &IndexMap<Selector, Scripts>) -> io::Result<()> {
    fs::write(book.join(SCRIPTS), serde_json::to_vec(scripts)?)?;
    fs::write(book.join(CALLS), "")
}

/// The calls so far, in the order in which they started.
pub(super) fn calls(book: &Path) -> io::Result<Vec<Call>> {
    fs::read_to_string(book.join(CALLS))?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

/// What went against the script.
pub(super) fn faults(book: &Path) -> Vec<String> {
    let log = fs::read_to_string(book.join(FAULTS)).unwrap_or_default();
    log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| line.to_owned())).collect()
}

fn append(log: &Path, entry: &impl Serialize) -> io::Result<()> {
    File::options().create(true).append(true).open(log)?.write_all(format!("{}\n", json!(entry)).as_bytes())
}

/// Makes one call as a custom agent does, and gives the answer to print.
pub fn answer(book: &Path) -> io::Result<String> {
    let variable = |name| std::env::var(name).map_err(|error| io::Error::other(format!("{name}: {error}")));
    let step = StepPath::new(variable("RUNNER_STEP")?);
    let call = Call { step, model: variable("RUNNER_MODEL")?, prompt: io::read_to_string(io::stdin())? };
    eprintln!("This worker is scripted: no model is asked.");

    let scripts: IndexMap<Selector, Scripts> = serde_json::from_slice(&fs::read(book.join(SCRIPTS))?)?;
    let owner = |call: &Call| scripts.keys().position(|selector| selector.selects(&call.step));
    let before = {
        // Counting and logging are one step, so that two calls at once never get the same script.
        let lock = File::open(book.join(CALLS))?;
        lock.lock()?;
        let before = calls(book)?.iter().filter(|earlier| owner(earlier) == owner(&call)).count();
        append(&book.join(CALLS), &call)?;
        before
    };
    let script = match owner(&call).and_then(|index| scripts.get_index(index)) {
        None => Err("no selector under `workers` fits it".to_owned()),
        Some((_, Scripts::Every(script))) => Ok(&**script),
        Some((selector, Scripts::Each(list))) => list
            .get(before)
            .ok_or_else(|| format!("it is call {} of `{selector}`, which has scripts for {}", before + 1, list.len())),
    };
    script.and_then(|script| script.perform(&call)).or_else(|why| {
        let fault = format!("the worker of `{}` went off its script: {why}", call.step);
        append(&book.join(FAULTS), &fault)?;
        Ok(json!({"status": "failed", "summary": fault}).to_string())
    })
}

impl Script {
    fn perform(&self, call: &Call) -> Result<String, String> {
        write_files(Path::new("."), &self.write)?;
        let printed = self.run.as_ref().map(|script| run(script, call)).transpose()?.unwrap_or_default();
        if self.kill {
            duct::cmd!(KILL_PROGRAM).run().map_err(|error| error.to_string())?;
        }
        if let Some(answer) = &self.answer {
            return Ok(format!("{printed}{}", answer.0));
        }
        let mut envelope = json!({
            "status": self.status,
            "summary": self.summary.as_deref().unwrap_or("Done, as scripted."),
            "outputs": self.outputs,
            "risks": self.risks,
            "artifacts": self.artifacts,
        });
        envelope["usage"] = self
            .usage
            .as_ref()
            .map_or_else(|| json!({"input_tokens": 0, "output_tokens": 0, "usd": 0}), |usage| json!(usage));
        Ok(envelope.to_string())
    }
}

fn run(script: &str, call: &Call) -> Result<String, String> {
    let item = call.step.as_str().split(['[', ']']).nth(1).unwrap_or_default();
    let shell = duct::cmd!("sh", "-e", "-c", script).env("ITEM", item).stdin_bytes(&*call.prompt);
    let ran = shell.stdout_capture().stderr_capture().unchecked().run().map_err(|error| error.to_string())?;
    let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    if !ran.status.success() {
        return Err(format!("its `run` ended with {}:{}", ran.status, quote(&(stdout + &stderr))));
    }
    Ok(stdout)
}
