//! YAML reads `1.10` as 1.1, `0x1F` as 31 and `True` as true. Where a key's type is text, this gives back what was
//! written. Where it is data, the number stands, with a warning if digits were lost.

use std::collections::HashMap;

use serde_json::Value;

use crate::pipeline::origins::Origins;
use crate::pipeline::{INPUT_FORMAT, rules};
use crate::problem::{Code, Key, KeyPath, Place, Problem, Problems};
use crate::schema::{allows_anything, types};
use crate::yaml::Locator;

/// How a number or boolean is read at some place.
enum Reading {
    /// The key takes only text.
    Text,
    /// The key takes text, and reads a whole number or a boolean as the text that it prints as.
    TextIfSpeltOtherwise,
    /// The user's own data.
    Data,
    /// The key takes a number or a boolean, or the value is a mistake that is reported elsewhere.
    AsItIs,
}

impl Reading {
    fn at(path: &KeyPath) -> Self {
        let alternatives = rules().at(path);
        let text = alternatives.iter().find(|rule| types(rule).next() == Some("string") && rule.get("enum").is_none());
        match text {
            Some(rule) if types(rule).count() == 1 => Self::Text,
            Some(_) => Self::TextIfSpeltOtherwise,
            None if alternatives.iter().any(|rule| rule["format"] == INPUT_FORMAT) => Self::TextIfSpeltOtherwise,
            None if alternatives.iter().any(|rule| allows_anything(rule)) => Self::Data,
            None => Self::AsItIs,
        }
    }
}

/// Which kinds of value a pipeline's files may spell otherwise than they print. Finding a value in its file means
/// parsing the file again, which this look at the text saves for most pipelines.
#[derive(Clone, Copy)]
pub struct OddSpellings {
    booleans: bool,
    integers: bool,
}

impl OddSpellings {
    pub fn of(origins: &Origins) -> Self {
        let texts = || origins.layers().chain(&origins.patchers).map(|layer| &layer.source.text);
        let has_any = |words: &[&str]| texts().any(|text| words.iter().any(|word| text.contains(word)));
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let has_plus_sign = texts().any(|text| text.split('+').skip(1).any(starts_with_digit));
        Self {
            booleans: has_any(&["True", "TRUE", "False", "FALSE"]),
            integers: has_any(&["0x", "0o", "0b", "-0"]) || has_plus_sign,
        }
    }

    /// Whether `value`, or any value inside it, may be written otherwise than it prints.
    pub fn may_affect(self, value: &Value) -> bool {
        match value {
            Value::Bool(_) => self.booleans,
            Value::Number(number) => number.is_f64() || self.integers,
            Value::Array(items) => items.iter().any(|item| self.may_affect(item)),
            Value::Object(map) => map.values().any(|inner| self.may_affect(inner)),
            Value::Null | Value::String(_) => false,
        }
    }
}

/// Turns numbers and booleans into the text that was written, wherever a key takes text. It gives the warnings.
pub fn restore(document: &mut Value, origins: &Origins) -> Problems {
    let odd = OddSpellings::of(origins);
    let (mut locators, mut warnings) = (HashMap::new(), Problems::new());
    for_each_number_or_boolean(document, &mut KeyPath::default(), &mut |path, value| {
        let printed = value.to_string();
        let mut written = || {
            let layer = Some(origins.layer(path)).filter(|_| odd.may_affect(value))?;
            let locator = locators.entry(&layer.location).or_insert_with(|| Locator::new(&layer.source));
            locator.plain_scalar(&origins.as_written(path)).map(str::to_owned)
        };
        match Reading::at(path) {
            Reading::Text => *value = written().unwrap_or(printed).into(),
            Reading::TextIfSpeltOtherwise => {
                if let Some(written) = written().filter(|written| *written != printed || value.is_f64()) {
                    *value = written.into();
                }
            }
            Reading::Data if value.is_f64() => {
                // `3.10` is likely a version. `0.80` and `2.0` are likely the numbers that they are read as.
                let is_suspect = |text: &String| *text != printed && text.ends_with('0') && !text.starts_with("0.");
                if let Some(written) = written().filter(is_suspect) {
                    let problem =
                        Problem::warning(Code::NumberSpelling, format!("`{written}` is read as the number {printed}"))
                            .help(format!("if it is text, write \"{written}\"; if not, write {printed}"));
                    warnings.push(origins.locate(problem, Place::Value(path.clone())));
                }
            }
            Reading::Data | Reading::AsItIs => {}
        }
    });
    warnings
}

fn for_each_number_or_boolean(value: &mut Value, path: &mut KeyPath, visit: &mut impl FnMut(&KeyPath, &mut Value)) {
    let mut enter = |key, inner: &mut Value| {
        path.0.push(key);
        for_each_number_or_boolean(inner, path, visit);
        path.0.pop();
    };
    match value {
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| enter(Key::Index(index), item)),
        Value::Object(map) => {
            for (key, inner) in map.iter_mut().filter(|(_, inner)| !inner.is_string()) {
                enter(Key::Name(key.clone()), inner);
            }
        }
        Value::Bool(_) | Value::Number(_) => visit(path, value),
        Value::Null | Value::String(_) => {}
    }
}
