//! Looks up what one of our schemas says about a place in a document.

use serde_json::Value;

use crate::problem::{Key, KeyPath};

/// A schema that [`super::of`] made. A *rule* is the whole of it or any schema inside it.
pub struct Rules {
    root: Value,
}

/// The rule that any value fits.
static ANYTHING: Value = Value::Bool(true);

impl Rules {
    pub fn new(root: Value) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Value {
        &self.root
    }

    /// The rule that `rule` refers to, if it is only a reference.
    pub(super) fn referent(&self, rule: &Value) -> Option<&Value> {
        let name = rule.get("$ref")?.as_str()?;
        self.root.pointer(name.trim_start_matches('#'))
    }

    /// The ways to satisfy `rule`, other than with text that fits a pattern, which is how a template is allowed.
    pub fn alternatives<'a>(&'a self, rule: &'a Value) -> Vec<&'a Value> {
        if let Some(named) = self.referent(rule) {
            return self.alternatives(named);
        }
        match rule["anyOf"].as_array().or(rule["allOf"].as_array()) {
            Some(rules) => rules.iter().flat_map(|rule| self.alternatives(rule)).collect(),
            None if rule.get("pattern").is_some() => Vec::new(),
            None => vec![rule],
        }
    }

    /// The alternatives for the value at `path`. There are none if the schema has no such place.
    pub fn at(&self, path: &KeyPath) -> Vec<&Value> {
        path.0.iter().fold(self.alternatives(&self.root), |outer, key| {
            let inner = outer.into_iter().filter_map(|rule| rule_inside(rule, key));
            inner.flat_map(|rule| self.alternatives(rule)).collect()
        })
    }

    /// Whether `path` lies among the user's own data, where the schema names no keys and allows any value.
    pub fn is_data(&self, path: &KeyPath) -> bool {
        self.at(path).contains(&&ANYTHING)
    }
}

/// Whether `rule` allows every type of value.
pub fn allows_anything(rule: &Value) -> bool {
    *rule != false && ["type", "enum", "const"].iter().all(|keyword| rule.get(keyword).is_none())
}

/// The types of JSON that `rule` names.
pub fn types(rule: &Value) -> impl Iterator<Item = &str> {
    let types = &rule["type"];
    types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice).iter().filter_map(Value::as_str)
}

fn rule_inside<'a>(rule: &'a Value, key: &Key) -> Option<&'a Value> {
    let inner = match key {
        _ if allows_anything(rule) => Some(&ANYTHING),
        Key::Name(name) => rule["properties"].get(name).or(rule.get("additionalProperties")),
        Key::Index(_) => rule.get("items"),
    };
    inner.filter(|rule| **rule != false)
}
