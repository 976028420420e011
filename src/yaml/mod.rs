//! Strict reading of YAML. `serde_yaml` is named here alone.

use std::sync::Arc;

use serde_json::Value;

use crate::problem::{Problem, Source};

/// Reads one document: duplicate keys are refused, `<<` is merged, and size, depth and aliases are bounded.
pub fn parse(_source: &Arc<Source>) -> Result<Value, Problem> {
    todo!()
}
