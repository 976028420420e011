//! From a parsed document to one of our types, with the place of the first thing that does not fit.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::problem::{Code, KeyPath, Place, Problem, Source, suggest};

/// Reads `document`, which was parsed from `source`. Serde's list of expected words becomes a suggestion.
pub fn typed<T: DeserializeOwned>(document: Value, source: &Arc<Source>, code: Code) -> Result<T, Problem> {
    serde_path_to_error::deserialize(document).map_err(|error| {
        let path = KeyPath::of_error(error.path());
        let message = error.inner().to_string();
        let unknown = |opening: &str, noun: &str| {
            let (word, expected) = message.strip_prefix(opening)?.rsplit_once("`, expected")?;
            let help = suggest(word, expected.split('`').skip(1).step_by(2));
            Some(Problem::error(code, format!("unknown {noun} `{word}`")).help(help))
        };
        match unknown("unknown field `", "key") {
            Some(problem) => problem.at(source, Place::Key(path)),
            None => unknown("unknown variant `", "value")
                .unwrap_or_else(|| {
                    Problem::error(
                        code,
                        message.replace("a sequence", "a list").replace("expected u32", "expected a whole number"),
                    )
                })
                .at(source, Place::Value(path)),
        }
    })
}
