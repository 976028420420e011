//! Finds every place where a document does not fit one of our schemas. serde would stop at the first.
//!
//! This is no general validator. It knows the keywords that our own types produce, and a test holds it against a
//! general one.

use std::collections::HashMap;

use regex::Regex;
use serde_json::{Map, Value};

use super::Rules;
use super::rules::types;
use crate::problem::{Key, KeyPath};

#[derive(Debug)]
pub struct Mismatch<'s> {
    /// The value that does not fit. For a key, it is the map.
    pub path: KeyPath,
    /// The rule that it breaks.
    pub rule: &'s Value,
    pub kind: MismatchKind<'s>,
}

#[derive(Debug, PartialEq)]
pub enum MismatchKind<'s> {
    UnknownKey(String),
    MissingKey(&'s str),
    /// It is another kind of thing altogether.
    Type,
    /// It is none of these values.
    Choice(&'s [Value]),
    Minimum(&'s Value),
    Maximum(&'s Value),
    /// A map has too few or too many keys.
    KeyCount,
    /// A list has too few or too many items.
    ItemCount,
    /// A text is not of the rule's `format`.
    Format,
}

/// Says whether a text is of the format that is named first.
pub type FormatCheck = fn(&str, &str) -> bool;

impl Rules {
    pub fn mismatches(&self, document: &Value, has_format: FormatCheck) -> Vec<Mismatch<'_>> {
        let (path, patterns, found) = Default::default();
        let mut checker = Checker { rules: self, has_format, path, patterns, found };
        checker.check(self.root(), document);
        checker.found
    }
}

struct Checker<'s> {
    rules: &'s Rules,
    has_format: FormatCheck,
    /// Where in the document the checker is.
    path: KeyPath,
    patterns: HashMap<&'s str, Regex>,
    found: Vec<Mismatch<'s>>,
}

impl<'s> Checker<'s> {
    fn report(&mut self, rule: &'s Value, kind: MismatchKind<'s>) {
        self.found.push(Mismatch { path: self.path.clone(), rule, kind });
    }

    fn check(&mut self, rule: &'s Value, value: &Value) {
        if let Some(named) = self.rules.referent(rule) {
            return self.check(named, value);
        }
        if !self.has_type(rule, value) {
            return self.report(rule, MismatchKind::Type);
        }
        for part in rule["allOf"].as_array().into_iter().flatten() {
            self.check(part, value);
        }
        if let Some(alternatives) = rule["anyOf"].as_array() {
            self.check_alternatives(rule, alternatives, value);
        }
        if let Some(condition) = rule.get("if") {
            let branch = if self.trial(condition, value).is_empty() { "then" } else { "else" };
            self.check(&rule[branch], value);
        }
        if let Some(choices) = rule["enum"].as_array().filter(|choices| !choices.contains(value)) {
            self.report(rule, MismatchKind::Choice(choices));
        }
        match value {
            Value::Object(map) => self.check_map(rule, map),
            Value::Array(items) => self.check_list(rule, items),
            Value::Number(number) => self.check_range(rule, number.as_f64().unwrap_or_default()),
            Value::String(text) => {
                if rule["format"].as_str().is_some_and(|format| !(self.has_format)(format, text)) {
                    self.report(rule, MismatchKind::Format);
                }
            }
            Value::Bool(_) | Value::Null => {}
        }
    }

    /// Text that does not fit a pattern counts as another type: it is no template, so another alternative was meant.
    fn has_type(&mut self, rule: &'s Value, value: &Value) -> bool {
        let is_of = |name| match name {
            "object" => value.is_object(),
            "array" => value.is_array(),
            "string" => value.is_string(),
            "boolean" => value.is_boolean(),
            "number" => value.is_number(),
            "integer" => value.is_i64() || value.is_u64(),
            _ => value.is_null(),
        };
        if rule.get("type").is_some() && !types(rule).any(is_of) {
            return false;
        }
        let Some((pattern, text)) = rule["pattern"].as_str().zip(value.as_str()) else { return true };
        let compile = || Regex::new(pattern).expect("our schemas have valid patterns");
        self.patterns.entry(pattern).or_insert_with(compile).is_match(text)
    }

    /// The mismatches of `value` under `rule`, which are not reported.
    fn trial(&mut self, rule: &'s Value, value: &Value) -> Vec<Mismatch<'s>> {
        let before = self.found.len();
        self.check(rule, value);
        self.found.split_off(before)
    }

    /// Where no alternative fits, the author meant the first one whose type the value has.
    fn check_alternatives(&mut self, rule: &'s Value, alternatives: &'s [Value], value: &Value) {
        let mut meant = None;
        for alternative in alternatives {
            let mismatches = self.trial(alternative, value);
            if mismatches.is_empty() {
                return;
            }
            if !mismatches.iter().any(|found| found.kind == MismatchKind::Type && found.path == self.path) {
                meant.get_or_insert(mismatches);
            }
        }
        match meant {
            Some(mismatches) => self.found.extend(mismatches),
            None => self.report(rule, MismatchKind::Type),
        }
    }

    fn check_map(&mut self, rule: &'s Value, map: &Map<String, Value>) {
        for (key, value) in map {
            match rule["properties"].get(key).or(rule.get("additionalProperties")) {
                Some(Value::Bool(false)) => self.report(rule, MismatchKind::UnknownKey(key.clone())),
                Some(inner) => self.check_inside(Key::Name(key.clone()), inner, value),
                None => {}
            }
        }
        for key in rule["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if !map.contains_key(key) {
                self.report(rule, MismatchKind::MissingKey(key));
            }
        }
        if !is_within(map.len(), &rule["minProperties"], &rule["maxProperties"]) {
            self.report(rule, MismatchKind::KeyCount);
        }
    }

    fn check_list(&mut self, rule: &'s Value, items: &[Value]) {
        if let Some(inner) = rule.get("items") {
            for (index, item) in items.iter().enumerate() {
                self.check_inside(Key::Index(index), inner, item);
            }
        }
        if !is_within(items.len(), &rule["minItems"], &rule["maxItems"]) {
            self.report(rule, MismatchKind::ItemCount);
        }
    }

    fn check_range(&mut self, rule: &'s Value, number: f64) {
        if rule["minimum"].as_f64().is_some_and(|least| number < least) {
            self.report(rule, MismatchKind::Minimum(&rule["minimum"]));
        }
        if rule["maximum"].as_f64().is_some_and(|most| number > most) {
            self.report(rule, MismatchKind::Maximum(&rule["maximum"]));
        }
    }

    fn check_inside(&mut self, key: Key, rule: &'s Value, value: &Value) {
        self.path.0.push(key);
        self.check(rule, value);
        self.path.0.pop();
    }
}

fn is_within(count: usize, least: &Value, most: &Value) -> bool {
    (least.as_u64().unwrap_or(0)..=most.as_u64().unwrap_or(u64::MAX)).contains(&(count as u64))
}
