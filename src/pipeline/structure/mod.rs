//! From a merged document to a [`Pipeline`]. serde stops at the first mistake, so after one the schema finds them all.
//! Each is then mended in our copy, and validation goes on around the mended places: no mistake hides or causes another.

mod mistakes;
mod spelling;
mod wording;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use self::mistakes::{Fault, Mistake};
use self::spelling::OddSpellings;
pub use self::wording::{asks_for_too_much, forbidden};
use super::origins::Origins;
use super::{Pipeline, rules};
use crate::problem::{Code, Key, KeyPath, Place, Problem, Problems, Source};

/// Mending one mistake can uncover the next, such as the keys that a stand-in map lacks.
const PASSES: usize = 40;

/// The places that were mended, about which nothing more should be said.
#[derive(Debug, Clone, Default)]
pub struct Damage {
    /// Values that are stand-ins.
    replaced: HashSet<KeyPath>,
    /// Those, and everything that holds one.
    touched: HashSet<KeyPath>,
    /// Maps that had a key taken out, which may have been meant as any other.
    thinned: HashSet<KeyPath>,
    /// The keys that were taken out.
    lost_keys: HashSet<String>,
    /// The ids of the steps that went with them.
    lost_ids: HashSet<String>,
}

impl Damage {
    /// Whether `path` is a stand-in or lies inside one.
    pub fn covers(&self, path: &KeyPath) -> bool {
        !self.replaced.is_empty()
            && (0..=path.0.len()).any(|end| self.replaced.contains(&KeyPath(path.0[..end].to_vec())))
    }

    /// Whether anything at or inside `path` is a stand-in.
    pub fn touches(&self, path: &KeyPath) -> bool {
        self.touched.contains(path) || self.covers(path)
    }

    /// Whether the map at `path` may lack `key` only because it was misspelt or misplaced.
    pub fn explains_missing(&self, path: &KeyPath, key: &str) -> bool {
        self.thinned.contains(path) || self.lost_keys.contains(key)
    }

    /// Whether a `let` was taken out or replaced, so that any name may have been defined.
    pub fn explains_missing_name(&self) -> bool {
        let is_let = |path: &KeyPath| matches!(path.0.last(), Some(Key::Name(name)) if name == "let");
        self.lost_keys.contains("let") || self.replaced.iter().any(is_let)
    }

    pub fn lost_step(&self, id: &str) -> bool {
        self.lost_ids.contains(id)
    }

    fn replace(&mut self, path: &KeyPath) {
        self.touched.extend((0..=path.0.len()).map(|end| KeyPath(path.0[..end].to_vec())));
        self.replaced.insert(path.clone());
    }

    fn lose(&mut self, value: &Value) {
        self.lost_ids.extend(value["id"].as_str().map(str::to_owned));
        let inside =
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
        inside.for_each(|value| self.lose(value));
    }
}

/// Reads a pipeline, mending `document` as needed. Gives `None` only after adding an error to `problems`.
pub fn read(document: &mut Value, origins: &mut Origins, problems: &mut Problems) -> Option<(Pipeline, Damage)> {
    let mut damage = Damage::default();
    // serde would read `when:` as no condition at all, and `0x1F` as 31.
    let needs_key_types = has_null(document) || OddSpellings::of(origins).may_affect(document);
    if !needs_key_types && let Ok(pipeline) = Pipeline::from_document(document) {
        return Some((pipeline, damage));
    }
    let mut warnings = Problems::new();
    for _ in 0..PASSES {
        // The last pass may have given a misspelt key its type.
        warnings = spelling::restore(document, origins);
        let mut mistakes = mistakes::find(document);
        // Keys come first: a misspelt one would also be reported as missing.
        if mistakes.iter().any(Mistake::is_about_key) {
            mistakes.retain(Mistake::is_about_key);
        }
        if mistakes.is_empty() {
            break;
        }
        mistakes.iter().for_each(|mistake| mend(mistake, document, &mut damage, origins, problems));
    }
    problems.extend(warnings);
    match Pipeline::from_document(document) {
        Ok(pipeline) => Some((pipeline, damage)),
        // The schema does not know how large a whole number may be.
        Err(error) => {
            let path = KeyPath::of_error(error.path());
            let problem =
                Problem::error(Code::BadValue, error.inner().to_string()).help("`runner schema` describes every key");
            problems.push(origins.locate(problem, Place::Value(path)));
            None
        }
    }
}

fn mend(mistake: &Mistake, document: &mut Value, damage: &mut Damage, origins: &mut Origins, problems: &mut Problems) {
    let Mistake { path, fault } = mistake;
    if matches!(fault, Fault::MissingKey { key } if key == "steps") && indent_steps(path, document).is_some() {
        origins.indented.insert(path.key("steps"));
        return problems.push(origins.locate(wording::outdented_steps(path), Place::Key(path.key("steps"))));
    }
    let Some(value) = path.find_mut(document) else { return };
    let mut report = |problem: Problem, place: Place, origins: &Origins| problems.push(origins.locate(problem, place));
    match (fault, value) {
        (Fault::UnknownKey { key, choices }, Value::Object(map)) => {
            if key.starts_with("x-") {
                map.shift_remove(key);
                return;
            }
            let (problem, meant) = wording::unknown_key(path, key, choices, map, rules().root());
            if !damage.covers(path) {
                report(problem, Place::Key(path.key(key)), origins);
            }
            let value = map.shift_remove(key).unwrap_or_default();
            if let Some(meant) = meant {
                origins.spellings.insert(path.key(&meant), key.clone());
                map.insert(meant, value);
            } else {
                damage.lose(&value);
                damage.thinned.insert(path.clone());
                damage.lost_keys.insert(key.clone());
            }
        }
        (Fault::MissingKey { key }, Value::Object(map)) => {
            if !damage.covers(path) && !damage.explains_missing(path, key) {
                report(wording::missing_key(path, key), Place::Key(path.clone()), origins);
            }
            damage.replace(&path.key(key));
            map.insert(key.clone(), Value::Null);
        }
        (Fault::BadValue { expected, stand_in }, value) => {
            // A key that we only guessed at may have been meant as another one, whose value this is.
            if !damage.covers(path) && (value.is_string() || !origins.spellings.contains_key(path)) {
                report(wording::bad_value(path, value, expected), Place::Value(path.clone()), origins);
            }
            damage.replace(path);
            damage.lose(&std::mem::replace(value, stand_in.clone()));
        }
        _ => {}
    }
}

/// Moves `steps` that stand beside the `loop` or `for_each` at `body` into it.
fn indent_steps(body: &KeyPath, document: &mut Value) -> Option<()> {
    let step = KeyPath(body.0.split_last()?.1.to_vec());
    let steps = step.find_mut(document)?.as_object_mut()?.shift_remove("steps")?;
    body.find_mut(document)?.as_object_mut()?.insert("steps".into(), steps);
    Some(())
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(map) => map.values().any(has_null),
        Value::Bool(_) | Value::Number(_) | Value::String(_) => false,
    }
}

/// How many steps a document holds, counted before each takes the room of a [`super::Step`].
pub fn count_steps(value: &Value) -> usize {
    let in_entry = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("phases" | "checkpoint" | "steps" | "parallel" | "exhausted", Value::Array(steps)) => {
            steps.len() + steps.iter().map(count_steps).sum::<usize>()
        }
        ("loop" | "for_each", body) => count_steps(body),
        _ => 0,
    };
    value.as_object().map_or(0, |map| map.iter().map(in_entry).sum())
}

pub fn not_a_pipeline(source: &Arc<Source>, document: &Value) -> Problem {
    let found =
        if document.is_null() { "empty".to_owned() } else { format!("{}, not a map", wording::kind_of(document)) };
    let help = match source.text.contains('：') {
        true => "write `: ` after each key, not a full-width `：`",
        false => "a pipeline starts with `version: 1`, `name` and `phases`; `runner init` writes one",
    };
    Problem::error(Code::WrongType, format!("the file is {found}")).help(help).at(source, Place::File)
}

/// The last key of a path, as messages name it.
fn subject(path: &KeyPath) -> String {
    match &path.0[..] {
        [.., Key::Name(name)] => format!("`{name}`"),
        [.., Key::Name(name), Key::Index(_)] => format!("this item of `{name}`"),
        [] => "the pipeline".to_owned(),
        _ => "this item".to_owned(),
    }
}
