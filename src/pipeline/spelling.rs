//! YAML reads `1.10` as 1.1, `0x1F` as 31 and `True` as true. Where the language wants text, this gives back what
//! was written.

use std::sync::Arc;

use serde_json::Value;

use crate::problem::{Key, KeyPath, Place, Problem, Problems, Source};
use crate::yaml::Locator;

const TEXT_KEYS: &str = "run check args options name description prompt stdin dir message reason who title body text \
                         commit select source file default";

/// Restores the spelling of numbers and booleans in text fields, and warns of a var that loses its own.
pub fn restore(source: &Arc<Source>, document: &mut Value) -> Problems {
    // Finding a value in the file means parsing it again, so that is done only if it may hold an odd spelling.
    let text = &source.text;
    let odd_boolean = ["True", "TRUE", "False", "FALSE"].iter().any(|word| text.contains(word));
    let odd_integer = ["0x", "0o", "0b"].iter().any(|prefix| text.contains(prefix))
        || text.split('+').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let (locator, mut problems) = (Locator::new(source), Problems::new());
    each_scalar(document, &mut KeyPath::default(), &mut |path, value| {
        let is_var = matches!(path.0.first(), Some(Key::Name(top)) if top == "vars");
        let may_differ = value.is_f64() || !is_var && if value.is_boolean() { odd_boolean } else { odd_integer };
        if !may_differ || !(is_var || takes_text(path)) {
            return;
        }
        let place = Place::Value(path.clone());
        let written = locator.span(&place).and_then(|span| source.text.get(span)).filter(|text| !text.starts_with('*'));
        let Some(written) = written.and_then(|text| text.split_whitespace().last()) else { return };
        let printed = value.to_string();
        let differs = written != printed;
        if !is_var && (differs || value.is_f64()) {
            *value = written.into();
        } else if differs && written.ends_with('0') && !written.starts_with("0.") {
            let problem = Problem::warning("number-spelling", format!("`{written}` is read as the number {value}"));
            problems.push(
                problem.help(format!("if it is text, write \"{written}\"; if not, write {value}")).at(source, place),
            );
        }
    });
    problems
}

fn takes_text(path: &KeyPath) -> bool {
    let is = |key: &Key, names: &str| matches!(key, Key::Name(key) if names.split_whitespace().any(|name| name == key));
    match &path.0[..] {
        keys if keys.iter().any(|key| is(key, "set append")) => false,
        [.., map, Key::Name(_)] if is(map, "env with") => true,
        [.., list, Key::Index(_)] => is(list, "run check args options"),
        [above @ .., key] => is(key, TEXT_KEYS) && !above.iter().any(|key| is(key, "default with")),
        [] => false,
    }
}

fn each_scalar(value: &mut Value, path: &mut KeyPath, visit: &mut impl FnMut(&KeyPath, &mut Value)) {
    let mut enter = |key, inner: &mut Value| {
        path.0.push(key);
        each_scalar(inner, path, visit);
        path.0.pop();
    };
    match value {
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| enter(Key::Index(index), item)),
        Value::Object(map) => {
            map.iter_mut()
                .filter(|(_, inner)| !inner.is_string())
                .for_each(|(key, inner)| enter(Key::Name(key.clone()), inner));
        }
        Value::Bool(_) | Value::Number(_) => visit(path, value),
        Value::Null | Value::String(_) => {}
    }
}
