//! General formats: test reports, coverage, checklists, tickets, and edits of YAML and JSON. Nothing here does I/O.

pub mod checklist;
pub mod coverage;
pub mod detect;
pub mod generic;
pub mod junit;
pub mod tickets;

use std::io;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::job::Secrets;
use crate::problem::Problems;

/// A `Regex` that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// The files that a format may look at: a folder on disk or a commit. Paths count from the top of the project.
pub trait Files {
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;

    /// The names in a folder, sorted.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;

    /// Whether a file that exists may be executed. Where that is not known, it is assumed.
    fn is_executable(&self, _path: &str) -> bool {
        true
    }
}

/// What a format made of a source.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub value: Value,
    pub warnings: Problems,
    /// Values that the source holds and `value` leaves out, by the variable name that steps list them under.
    pub secrets: Secrets,
}

/// A `write` step with its values filled in.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Edit {
    pub select: Option<String>,
    pub set: IndexMap<String, Value>,
    pub append: Option<Value>,
    pub text: Option<String>,
}
