//! Holds a document against the schema. Wrong types and missing keys are errors. A number out of range and an unknown
//! key are warnings, and are mended in our copy, since files that have them work with the original.

use std::sync::Arc;

use serde_json::Value;

use super::config::Config;
use crate::problem::{Code, Key, KeyPath, Place, Problem, Problems, Source, nearest, suggest};
use crate::schema::{Mismatch, MismatchKind, Rules};

/// Reports every mistake in `document`, and leaves it without blank, unknown or out-of-range values.
pub fn check(document: &mut Value, source: &Arc<Source>) -> Problems {
    let rules = Rules::new(crate::schema::of::<Config>());
    let mut written = document.clone();
    // A key with no value counts as present, and has its default.
    crate::yaml::drop_keys(document, Value::is_null);
    let mut problems = Problems::new();
    for Mismatch { path, rule, kind } in rules.mismatches(document, |_, _| true) {
        let Some(value) = path.find_mut(document) else { continue };
        match kind {
            MismatchKind::UnknownKey(key) => {
                value.as_object_mut().map(|map| map.shift_remove(&key));
                let problem = unknown_key(&path, &key, rule).at(source, Place::Key(path.key(&key)));
                problems.extend((!key.starts_with("x-")).then_some(problem));
            }
            MismatchKind::MissingKey(key) => {
                if path.find_mut(&mut written).is_none_or(|map| map.get(key).is_none()) {
                    let problem = Problem::error(Code::MissingKey, format!("`{}` is missing", path.key(key)))
                        .help("`runner schema autopilot` describes every key");
                    problems.push(problem.at(source, Place::Key(path)));
                }
            }
            MismatchKind::Minimum(limit) | MismatchKind::Maximum(limit) => {
                let side = if matches!(kind, MismatchKind::Minimum(_)) { "least" } else { "most" };
                let problem =
                    Problem::warning(Code::OutOfRange, format!("`{path}` is {value}, and can be at {side} {limit}"));
                problems.push(problem.help(format!("{limit} is used instead")).at(source, Place::Value(path)));
                value.clone_from(limit);
            }
            MismatchKind::Choice(options) if let Some(word) = in_another_case(value, options) => *value = word.clone(),
            _ => {
                let place = Place::Value(path.clone());
                if !problems.iter().any(|known| known.place == place) {
                    problems.push(bad_value(&path, value, rule).at(source, place));
                }
            }
        }
    }
    problems
}

fn in_another_case<'a>(value: &Value, options: &'a [Value]) -> Option<&'a Value> {
    let written = value.as_str()?;
    options.iter().find(|option| option.as_str().is_some_and(|word| word.eq_ignore_ascii_case(written)))
}

fn unknown_key(path: &KeyPath, key: &str, rule: &Value) -> Problem {
    let choices = || rule["properties"].as_object().into_iter().flat_map(|keys| keys.keys().map(String::as_str));
    let message = format!("unknown key `{}`", path.key(key));
    // A slip here would silently spend on another model.
    if matches!(path.0.first(), Some(Key::Name(top)) if top == "model_routing") {
        return Problem::error(Code::UnknownKey, message).help(suggest(key, choices()));
    }
    let help = nearest(key, choices()).map_or_else(|| "it has no effect".to_owned(), |_| suggest(key, choices()));
    Problem::warning(Code::UnknownKey, message).help(help)
}

fn bad_value(path: &KeyPath, found: &Value, rule: &Value) -> Problem {
    let name = if path.0.is_empty() { "the configuration".to_owned() } else { format!("`{path}`") };
    if let Some(words) = rule["enum"].as_array() {
        let word = found.as_str().map_or_else(|| found.to_string(), str::to_owned);
        return Problem::error(Code::BadValue, format!("{name} cannot be `{word:.60}`"))
            .help(suggest(&word, words.iter().filter_map(Value::as_str)));
    }
    let (wanted, help) = match rule["type"].as_str() {
        Some("string") if !found.is_array() && !found.is_object() => ("text", "put it in quotes"),
        Some("string") => ("text", "write one value"),
        Some("boolean") => ("true or false", "write `true` or `false`, without quotes"),
        Some("integer") => ("a whole number", "write digits alone, without quotes"),
        Some("number") => ("a number", "write digits alone, without quotes"),
        Some("array") => ("a list", "write it like `[a, b]`"),
        Some("object") => ("a map of keys", "write `key: value` lines, with a space after each colon"),
        _ => ("text or a number", "write one value"),
    };
    Problem::error(Code::BadValue, format!("{name} must be {wanted}")).help(help)
}
