//! How scenarios and patches name steps: by id, with as many of the steps around it as it needs.

use std::fmt;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::StepPath;

/// A step's id, after any of the steps around it, such as `build[03]/review`. `*` stands for any text.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Selector {
    written: String,
    pattern: Regex,
}

impl Selector {
    pub fn selects(&self, path: &StepPath) -> bool {
        self.pattern.is_match(path.as_str())
    }

    /// The id that it ends with, unless that is a pattern.
    pub fn id(&self) -> Option<&str> {
        self.written.rsplit('/').next()?.split('[').next().filter(|id| !id.contains(['*', '@']))
    }
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let malformed = || format!("`{written}` selects no step: write it like `review` or `build[03]/review`");
        let glob = |text: &str| regex::escape(text).replace(r"\*", r"[^/\[\]]*");
        let mut pattern = "^".to_owned();
        let mut segments = written.split('/').peekable();
        while let Some(segment) = segments.next() {
            let (id, index) = match segment.split_once('[') {
                Some((id, rest)) => (id, Some(rest.strip_suffix(']').ok_or_else(malformed)?)),
                None => (segment, None),
            };
            if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || "_@*".contains(c)) {
                return Err(malformed());
            }
            let encloses = segments.peek().is_some();
            let index = match index {
                Some(index) => format!(r"\[{}\]", glob(index)),
                None if encloses => r"(\[[^/]*\])?".to_owned(),
                None => String::new(),
            };
            pattern += &format!("([^/]+/)*{}{index}{}", glob(id), if encloses { "/" } else { "$" });
        }
        Ok(Self { pattern: Regex::new(&pattern).map_err(|_| malformed())?, written })
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.written
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl Eq for Selector {}

impl std::hash::Hash for Selector {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.written.hash(state);
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(selector: &str, path: &str) -> bool {
        Selector::try_from(selector.to_owned()).unwrap().selects(&StepPath::new(path))
    }

    #[test]
    fn enclosing_steps_may_be_left_out_but_must_keep_their_order() {
        let path = "build[03]/attempt[2]/review";
        for selector in ["review", "attempt[2]/review", "build/review", "build[0*]/rev*", path] {
            assert!(selects(selector, path), "{selector}");
        }
        for selector in ["view", "attempt", "attempt[1]/review", "attempt/build/review", "build[3]/review"] {
            assert!(!selects(selector, path), "{selector}");
        }
    }

    #[test]
    fn a_step_and_its_items_are_told_apart() {
        assert!(selects("build[*]", "build[03]") && !selects("build", "build[03]") && !selects("build[*]", "build"));
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for written in ["", "a//b", "a[1", "my-step", "[1]"] {
            assert!(Selector::try_from(written.to_owned()).is_err(), "{written}");
        }
    }
}
