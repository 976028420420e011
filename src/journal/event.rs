//! The records of a journal. Stored journals must open in every later release: add, never rename or remove.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Ask, Decision, Intervention, Rebase, Receipt, StepResult};
use crate::ids::{Oid, RunId, RunStatus, Status, StepKind, StepPath};

/// The version of the journal's format, in its first record.
pub const FORMAT: u32 = 2;

/// One line of a journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The first record.
    Opened(Header),
    /// A process took the run over again, with the plan and grants that hold from here on.
    Resumed {
        fingerprint: String,
        grants: BTreeSet<String>,
        caps: Caps,
    },
    /// The intent to run a step. Anything that the step does comes after this is on disk.
    Started {
        path: StepPath,
        start: Start,
    },
    /// A process of the step began, after any wait for its turn.
    Attempted {
        path: StepPath,
        attempt: u32,
        call: Option<Box<Receipt>>,
    },
    /// An agent call ended. `edits` is a commit with all that the step has changed so far.
    Called {
        path: StepPath,
        receipt: Box<Receipt>,
        edits: Option<Oid>,
    },
    /// A worker that had answered when something else went wrong is to be judged after all, with these edits.
    Recovered {
        path: StepPath,
        edits: Option<Oid>,
    },
    /// A `for_each` has these items, in the order of its list.
    Listed {
        path: StepPath,
        items: Vec<StepPath>,
    },
    /// A loop began a round.
    Round {
        path: StepPath,
        number: u32,
        feedback: String,
    },
    /// A step needs a person.
    Asked {
        path: StepPath,
        kind: StepKind,
        ask: Ask,
    },
    Decided {
        path: StepPath,
        decision: Decision,
    },
    /// A step stopped short of an outcome and will start again, with `edits` if it has any.
    Suspended {
        path: StepPath,
        kind: StepKind,
        status: Status,
        summary: String,
        edits: Option<Oid>,
        rescue: Option<String>,
    },
    /// A step has its outcome. Its branch moves once this is on disk.
    Finished {
        path: StepPath,
        kind: StepKind,
        key: String,
        result: Box<StepResult>,
        moved: Option<Move>,
    },
    /// A branch was made, squashed, pushed or found with a person's commits on it.
    Moved {
        path: Option<StepPath>,
        moved: Move,
    },
    /// A branch's work has a new base. The branch moves once this is on disk.
    Rebased(Rebase),
    /// What the `integrate` at `path` had landed is dropped, to be landed anew.
    Unlanded {
        path: StepPath,
        moved: Move,
    },
    /// A worker has settled a conflict.
    Resolved(Resolution),
    /// A person asked for something.
    Intervened(Intervention),
    /// The results of these steps, and of all inside them, no longer hold.
    Invalidated {
        paths: Vec<StepPath>,
        why: String,
    },
    /// No call starts before `until` on what `agent` names: an account of an agent, or one model of that account.
    ProviderWait {
        agent: String,
        until: Timestamp,
        why: String,
    },
    /// The machine was suspended, which counts as neither work nor idleness.
    Slept {
        time: Duration,
    },
    /// Something that the report should say, although it stopped nothing.
    Noted {
        text: String,
    },
    /// The owner let go of the run.
    Stopped(Stop),
}

/// What a run is.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub run: RunId,
    /// The pipeline's name.
    pub name: String,
    pub fingerprint: String,
    pub base: Option<Oid>,
    /// A run in the current folder has none.
    pub branch: Option<String>,
    pub grants: BTreeSet<String>,
    pub caps: Caps,
    pub memory: Option<String>,
}

/// A budget, resolved.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Caps {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    pub time: Option<Duration>,
    pub agent_calls: u64,
}

/// How a step began.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub kind: StepKind,
    pub name: Option<String>,
    /// A hash of the definition and the rendered inputs. A result is recalled only under the same key.
    pub key: String,
    /// The commit that it starts from. In the current folder: a snapshot, for the steps that need one.
    pub base: Option<Oid>,
    pub branch: Option<String>,
    /// The lease in which a kill would leave its edits.
    #[serde(rename = "lane")]
    pub lease: Option<String>,
    /// If it is interrupted, a person must say whether it had its effect.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reconcile: bool,
    /// The command as shell text that can be run again.
    pub command: Option<String>,
    /// Items and steps of a `parallel`: those that it waited for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<StepPath>,
    /// Items: those that it took turns with and whose work it starts from, although it does not need them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<StepPath>,
    /// Items that later runs may take over: the key, and the version of the item.
    pub remembered: Option<(String, String)>,
    /// A `write` outside git: the hash of the bytes that it is about to write.
    pub writes: Option<String>,
    /// A `wait`: when it ends or gives up.
    pub waits_until: Option<Timestamp>,
}

/// A move of a branch, by compare-and-swap.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub branch: String,
    pub from: Option<Oid>,
    pub to: Oid,
}

/// A settled conflict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    /// Holds the steps that settled it.
    pub path: StepPath,
    /// A hash of the files that conflicted, as each side had them.
    pub conflict: String,
    /// The commit with git's markers.
    pub unsettled: Oid,
    pub settled: Oid,
    /// Whether it has passed the checks and the review of a resolution.
    pub passed: bool,
}

/// How a run stood when its owner let go.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stop {
    pub status: RunStatus,
    /// Why, in one line, unless it succeeded.
    pub reason: Option<String>,
    /// The step whose failure ended the run at once, without failing those around it.
    pub by: Option<StepPath>,
    pub outputs: Map<String, Value>,
    /// Whether checks that the runner ran passed on the content that is delivered, and none of them failed. The
    /// run is verified only if no sign-off is missing besides.
    pub verified: bool,
    /// The files in which the run's own branch differs from its base.
    pub changed_files: Option<Vec<String>>,
    /// In the current folder: a snapshot of it, against which a resume sees what changed meanwhile.
    pub snapshot: Option<Oid>,
    /// The last move of a branch is in the journal, but git refused it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unsettled: bool,
}
