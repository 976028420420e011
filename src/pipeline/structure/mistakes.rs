//! Every place where a document departs from the schema, each with a value that would do instead.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::pipeline::{Span, rules};
use crate::policy::Globs;
use crate::problem::KeyPath;
use crate::schema::{Mismatch, MismatchKind, types};
use crate::shape::Shape;
use crate::template::is_template;

pub struct Mistake {
    pub path: KeyPath,
    pub fault: Fault,
}

pub enum Fault {
    UnknownKey { key: String, choices: Vec<String> },
    MissingKey { key: String },
    BadValue { expected: Expected, stand_in: Value },
}

pub enum Expected {
    /// Any of these types of JSON.
    Types(Vec<String>),
    Word(Vec<String>),
    AtLeast(Value),
    AtMost(Value),
    OneKey(Vec<String>),
    Span,
    Glob,
    Shape,
}

impl Mistake {
    pub fn is_about_key(&self) -> bool {
        matches!(self.fault, Fault::UnknownKey { .. })
    }
}

pub fn find(document: &Value) -> Vec<Mistake> {
    let mut found: Vec<_> = rules().mismatches(document, has_format).into_iter().map(Mistake::from).collect();
    let mut seen = HashSet::new();
    found.retain(|mistake| !matches!(mistake.fault, Fault::BadValue { .. }) || seen.insert(mistake.path.clone()));
    found
}

fn has_format(format: &str, text: &str) -> bool {
    match format {
        "span" => Span::try_from(text.to_owned()).is_ok(),
        "glob" => is_template(text) || Globs::try_from(vec![text.to_owned()]).is_ok(),
        "shape" => Shape::try_from(json!(text)).is_ok(),
        _ => true,
    }
}

impl From<Mismatch<'_>> for Mistake {
    fn from(Mismatch { path, rule, kind }: Mismatch<'_>) -> Self {
        let keys = || -> Vec<String> {
            rule["properties"].as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect()
        };
        let fault = match kind {
            MismatchKind::UnknownKey(key) => Fault::UnknownKey { key, choices: keys() },
            MismatchKind::MissingKey(key) => Fault::MissingKey { key: key.to_owned() },
            MismatchKind::KeyCount => {
                let stand_in = keys().into_iter().take(1).map(|key| (key, json!({}))).collect();
                Fault::BadValue { expected: Expected::OneKey(keys()), stand_in }
            }
            MismatchKind::Minimum(least) => {
                Fault::BadValue { expected: Expected::AtLeast(least.clone()), stand_in: least.clone() }
            }
            MismatchKind::Maximum(most) => {
                Fault::BadValue { expected: Expected::AtMost(most.clone()), stand_in: most.clone() }
            }
            MismatchKind::Type | MismatchKind::Choice(_) | MismatchKind::ItemCount | MismatchKind::Format => {
                bad_value(rule)
            }
        };
        Self { path, fault }
    }
}

fn bad_value(rule: &Value) -> Fault {
    let alternatives = rules().alternatives(rule);
    let first = alternatives.first().copied().unwrap_or(&Value::Null);
    let (expected, stand_in) = match (first["format"].as_str(), first["enum"].as_array()) {
        (Some("span"), _) => (Expected::Span, json!("1s")),
        (Some("glob"), _) => (Expected::Glob, json!("*")),
        (Some("shape"), _) => (Expected::Shape, json!("string")),
        (_, Some(words)) => {
            let words = words.iter().filter_map(Value::as_str).map(str::to_owned).collect();
            (Expected::Word(words), first["enum"][0].clone())
        }
        _ => {
            let types: Vec<_> = alternatives.iter().filter_map(|rule| types(rule).next()).map(str::to_owned).collect();
            let stand_in = match types.first().map(String::as_str) {
                Some("object") => json!({}),
                Some("array") => json!([]),
                Some("boolean") => json!(false),
                Some("integer" | "number") => json!(1),
                _ => json!(""),
            };
            (Expected::Types(types), stand_in)
        }
    };
    Fault::BadValue { expected, stand_in }
}
