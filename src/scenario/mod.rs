//! Scenarios: a scripted run in a scratch repository, held against its expectations.
//!
//! A scenario drives the real binary through its public commands, so what passes here is what a person would see. This
//! file is the format, whose comments become the descriptions in its schema.

pub mod demo;
mod expect;
mod find;
mod judge;
mod play;
mod selector;
pub mod worker;
mod world;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use self::expect::Expect;
pub use self::find::{Found, find};
pub use self::play::play;
use self::selector::Selector;
use self::worker::Scripts;
use self::world::{Inside, Name};
use crate::pipeline::Text;

/// Files by path. `null` deletes one.
type Files = IndexMap<Inside, Option<Text>>;

/// A scripted run of a pipeline, and what must come of it.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// What the scenario shows.
    description: String,
    /// A scenario in the same folder to take everything from, apart from its actions and expectations.
    extends: Option<Name>,
    /// A path from this file, or a name. Left out, it is the pipeline beside the `scenarios` folder.
    pipeline: Option<String>,
    /// Extends the pipeline with these `vars`.
    vars: Map<String, Value>,
    /// Extends the pipeline with any top-level keys.
    extend: Map<String, Value>,
    /// A folder to copy, from this file.
    project: Option<String>,
    /// Files to commit with the project. One that starts with `#!` is executable.
    files: Files,
    /// Files to write after that commit.
    uncommitted: Files,
    /// `false` makes a plain folder instead of a repository.
    git: Option<bool>,
    /// The branches of a bare `origin`. Each starts at the first commit.
    remote: Vec<String>,
    /// The inputs of each launch.
    inputs: Map<String, Value>,
    /// The grants of each launch.
    allow: Vec<String>,
    /// The name of the agent that the scripted worker is launched as: `scripted` unless set.
    agent: Option<String>,
    /// Variables for `runner`, such as secrets.
    env: BTreeMap<String, Text>,
    /// What each worker step does. The first selector that fits a step scripts it.
    workers: IndexMap<Selector, Scripts>,
    /// Shell scripts to put on the PATH, by name. Their calls are recorded.
    programs: IndexMap<Name, Text>,
    /// Real programs to add to the PATH.
    tools: Vec<Name>,
    /// What the person does, in order.
    actions: Vec<Action>,
    /// Instead of `actions`: launch once and expect this.
    expect: Option<Expect>,
    /// Shell that runs at the end, whatever happened.
    cleanup: Option<Text>,
}

/// One thing that a person does. It has exactly one kind.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Action {
    /// A line that a demo prints first.
    say: Option<String>,
    /// Plans, then launches by fingerprint.
    #[serde(deserialize_with = "present")]
    launch: Option<Request>,
    /// Only plans. The next `launch` uses this fingerprint.
    #[serde(deserialize_with = "present")]
    plan: Option<Request>,
    /// Approves a gate, and resumes.
    approve: Option<Decision>,
    /// Rejects a gate, and resumes.
    reject: Option<Decision>,
    /// Resumes the latest run with these flags.
    #[serde(deserialize_with = "present")]
    resume: Option<Vec<Text>>,
    /// Commits as a person would.
    commit: Option<Commit>,
    /// Changes the checkout, the `vars` or the environment.
    edit: Option<Edit>,
    /// The arguments of any other command. `$RUN` stands for the latest run.
    runner: Option<Vec<Text>>,
    /// What must hold afterwards.
    expect: Expect,
}

/// A key with nothing after it, such as `launch:`, is there all the same.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<Option<T>, D::Error> {
    Ok(Some(Option::deserialize(from)?.unwrap_or_default()))
}

#[derive(Clone, Copy)]
enum Deed<'a> {
    Launch(&'a Request),
    Plan(&'a Request),
    Approve(&'a Decision),
    Reject(&'a Decision),
    Resume(&'a [Text]),
    Commit(&'a Commit),
    Edit(&'a Edit),
    Runner(&'a [Text]),
}

impl Action {
    /// Every kind that is set, with its key. A valid action has one.
    fn deeds(&self) -> impl Iterator<Item = (&'static str, Deed<'_>)> {
        [
            ("launch", self.launch.as_ref().map(Deed::Launch)),
            ("plan", self.plan.as_ref().map(Deed::Plan)),
            ("approve", self.approve.as_ref().map(Deed::Approve)),
            ("reject", self.reject.as_ref().map(Deed::Reject)),
            ("resume", self.resume.as_deref().map(Deed::Resume)),
            ("commit", self.commit.as_ref().map(Deed::Commit)),
            ("edit", self.edit.as_ref().map(Deed::Edit)),
            ("runner", self.runner.as_deref().map(Deed::Runner)),
        ]
        .into_iter()
        .filter_map(|(key, deed)| Some((key, deed?)))
    }
}

/// What to plan, in addition to what the scenario gives.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Request {
    /// More inputs.
    inputs: Map<String, Value>,
    /// More grants.
    allow: Vec<String>,
    /// More flags for this command, such as `[--until, build]`.
    flags: Vec<Text>,
}

/// A gate's selector, or a decision in full.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a gate, or `{gate, note, choose, resume}`")]
enum Decision {
    Gate(Selector),
    Full {
        /// The gate.
        gate: Selector,
        /// The person's note.
        note: Option<Text>,
        /// One of the gate's options.
        choose: Option<Text>,
        /// `false` only records the decision.
        resume: Option<bool>,
    },
}

/// A person's commit.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Commit {
    /// Files to write. `null` deletes one.
    #[schemars(with = "Map<String, Value>")]
    write: Files,
    /// Shell to run afterwards.
    run: Option<Text>,
    /// The message.
    message: Option<Text>,
    /// The branch: the latest run's unless set. `$RUN` stands for that run.
    branch: Option<String>,
}

/// A person's change that is not committed.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Edit {
    /// Files to write in the checkout. `null` deletes one.
    #[schemars(with = "Map<String, Value>")]
    write: Files,
    /// Shell to run there afterwards.
    run: Option<Text>,
    /// New values for the scenario's `vars`.
    vars: Map<String, Value>,
    /// Variables for later commands. `null` unsets one.
    #[schemars(with = "Map<String, Value>")]
    env: BTreeMap<String, Option<Text>>,
}
