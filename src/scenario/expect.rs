//! What a scenario can expect after an action, and how one text or value is held against it.

use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::selector::{CallSelector, Selector};
use super::world::{Inside, Name};
use crate::ids::{RunStatus, Status};
use crate::pipeline::{GateKind, Text};

/// What must hold after an action. Counts run from the start of the scenario.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// The exit code: 0 unless set, and 137 after a kill.
    pub exit: i32,
    /// The status of the latest run.
    pub status: Option<RunStatus>,
    /// The last step that each selector fits.
    pub steps: IndexMap<Selector, StepExpect>,
    /// The open gates. No other hard gate may be open.
    pub gates: Option<IndexMap<Selector, GateExpect>>,
    /// How often workers were called.
    pub calls: IndexMap<Selector, usize>,
    /// The prompt of the last call, or with `#N` of the Nth.
    pub prompts: IndexMap<CallSelector, TextExpect>,
    /// The models of the calls, in order.
    pub models: IndexMap<Selector, Vec<String>>,
    /// The number of a scripted program's calls, or their arguments, one call a line.
    pub programs: IndexMap<Name, CountOrText>,
    /// Files on the run's branch.
    pub branch: IndexMap<Inside, FileExpect>,
    /// Files in the checkout.
    pub checkout: IndexMap<Inside, FileExpect>,
    /// Files under `$STATE`.
    pub state: IndexMap<Inside, FileExpect>,
    /// Files on `origin`, as `BRANCH:PATH`. `BRANCH` alone gives its log.
    pub remote: IndexMap<String, FileExpect>,
    /// The number of commits that the run's branch adds to `main`, or their messages.
    pub commits: Option<CountOrText>,
    /// What the command printed.
    pub output: Option<TextExpect>,
    /// The run's report.
    pub report: Option<TextExpect>,
    /// Shell that must pass in the checkout. It sees `$RUN`, `$BRANCH` and `$REMOTE`.
    pub sh: Option<Text>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Absent {
    Absent,
}

/// A status, `absent`, or more about the step.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a status such as `ok` or `failed`, `absent`, or `{status, summary, outputs}`")]
pub enum StepExpect {
    Absent(Absent),
    Status(Status),
    Full {
        /// Its status.
        status: Option<Status>,
        /// Its summary.
        summary: Option<TextExpect>,
        /// Its outputs, of which keys may be left out.
        outputs: Option<Value>,
    },
}

/// A type, `absent`, or more about the gate.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected `hard`, `soft`, `absent`, or `{type, reason, who, next}`")]
#[expect(clippy::large_enum_variant, reason = "a scenario has a handful")]
pub enum GateExpect {
    Absent(Absent),
    Kind(GateKind),
    Full {
        /// Its type.
        r#type: Option<GateKind>,
        /// Its reason.
        reason: Option<TextExpect>,
        /// Who decides.
        who: Option<TextExpect>,
        /// The command that goes on.
        next: Option<TextExpect>,
    },
}

/// Whether a file exists, or its text.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `true`, `false`, text, a list of texts, or `{contains, lacks, is, matches}`")]
pub enum FileExpect {
    Exists(bool),
    Text(TextExpect),
}

/// How many there are, or their text.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a count, text, a list of texts, or `{contains, lacks, is, matches}`")]
pub enum CountOrText {
    Count(usize),
    Text(TextExpect),
}

/// Pieces that a text contains, or rules about it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected text, a list of texts, or `{contains, lacks, is, matches}`")]
pub enum TextExpect {
    Contains(Pieces),
    Rules {
        /// Pieces that it contains.
        contains: Option<Pieces>,
        /// Pieces that it does not contain.
        lacks: Option<Pieces>,
        /// The whole text, apart from white space at its ends.
        is: Option<Text>,
        /// A regular expression that it matches.
        matches: Option<String>,
    },
}

/// One piece of text, or several.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Pieces {
    One(Text),
    Many(Vec<Text>),
}

impl Pieces {
    fn iter(&self) -> impl Iterator<Item = &str> {
        let pieces = match self {
            Self::One(piece) => std::slice::from_ref(piece),
            Self::Many(pieces) => pieces,
        };
        pieces.iter().map(|piece| &**piece)
    }
}

impl TextExpect {
    /// What `text` should have done and did not, each as the end of "expected it to …".
    pub fn misses(&self, text: &str) -> Vec<String> {
        let (contains, lacks, is, matches) = match self {
            Self::Contains(pieces) => (Some(pieces), None, None, None),
            Self::Rules { contains, lacks, is, matches } => {
                (contains.as_ref(), lacks.as_ref(), is.as_ref(), matches.as_ref())
            }
        };
        let missing = contains.into_iter().flat_map(Pieces::iter).filter(|piece| !text.contains(piece));
        let unwanted = lacks.into_iter().flat_map(Pieces::iter).filter(|piece| text.contains(piece));
        let mismatch = matches.and_then(|pattern| match Regex::new(pattern) {
            Ok(regex) => (!regex.is_match(text)).then(|| format!("match `{pattern}`")),
            Err(error) => Some(format!("match a regular expression that is malformed ({error})")),
        });
        missing
            .map(|piece| format!("contain {piece:?}"))
            .chain(unwanted.map(|piece| format!("lack {piece:?}")))
            .chain(is.filter(|whole| whole.trim() != text.trim()).map(|whole| format!("be {:?}", whole.trim())))
            .chain(mismatch)
            .collect()
    }
}

/// Whether `actual` is `expected`, apart from keys that `expected` leaves out.
pub fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            expected.iter().all(|(key, expected)| actual.get(key).is_some_and(|actual| includes(actual, expected)))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(actual, part)| includes(actual, part))
        }
        _ => actual == expected,
    }
}
