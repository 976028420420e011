//! Turns a request into a frozen [`Plan`]. Planning changes nothing in the repository and starts no agent.

mod frozen;

use serde_json::{Map, Value};

pub use self::frozen::*;
use crate::formats::{Files, Format, Reading};
use crate::job::Secrets;
use crate::pipeline::{Pipeline, TierChoice};
use crate::policy::Effort;
use crate::problem::Problems;
use crate::store::Store;
use crate::template::{Context, TemplateError};

/// The model for one call, and why.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub tier: String,
    pub model: String,
    pub effort: Option<Effort>,
    pub reason: String,
}

/// Chooses the model. `tier` and `effort` are the step's own, and `failed_rounds` is what `escalate` climbs by.
pub fn route(
    _tiers: &[ResolvedTier],
    _worker: &Worker,
    _tier: Option<&TierChoice>,
    _effort: Option<Effort>,
    _failed_rounds: u32,
    _context: &Context,
) -> Result<Route, TemplateError> {
    todo!()
}

/// The inputs of a used pipeline: `given`, held against their types, and the defaults of the rest.
pub fn bind_inputs(
    _pipeline: &Pipeline,
    _given: Map<String, Value>,
    _context: &Context,
) -> Result<Map<String, Value>, TemplateError> {
    todo!()
}

/// A folder on disk, as formats see it.
pub struct Folder<'a>(pub &'a std::path::Path);

impl Files for Folder<'_> {
    fn read(&self, _path: &str) -> std::io::Result<Vec<u8>> {
        todo!()
    }

    fn list(&self, _folder: &str) -> std::io::Result<Vec<String>> {
        todo!()
    }
}

/// Reads a source: from `files`, or from the tracker where it names an issue. A missing `optional` one gives null.
pub fn fetch(
    _store: &Store,
    _format: Format,
    _source: &str,
    _optional: bool,
    _files: &dyn Files,
) -> Result<Reading, Problems> {
    todo!()
}

impl Plan {
    /// The values of the plan's secrets, from the environment and from its data. Those that are not set are left out.
    pub fn secret_values(&self, _store: &Store) -> Result<Secrets, Problems> {
        todo!()
    }
}
