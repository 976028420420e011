//! Every place where a document departs from the schema, each with a value that would do instead.

use std::collections::HashSet;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Value, json};

use crate::pipeline::{Pipeline, Span};
use crate::policy::Globs;
use crate::problem::KeyPath;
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

pub struct Finder {
    schema: Value,
    validator: Validator,
}

impl Finder {
    pub fn new() -> Self {
        let schema = crate::schema::of::<Pipeline>();
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .with_format("span", |text| Span::try_from(text.to_owned()).is_ok())
            .with_format("glob", |text| is_template(text) || Globs::try_from(vec![text.to_owned()]).is_ok())
            .with_format("shape", |text| Shape::try_from(json!(text)).is_ok())
            .build(&schema)
            .expect("the schema is made from our own types");
        Self { schema, validator }
    }

    pub fn schema(&self) -> &Value {
        &self.schema
    }

    pub fn find(&self, document: &Value) -> Vec<Mistake> {
        let mut found = Vec::new();
        self.validator.iter_errors(document).for_each(|error| self.collect(&error, document, &mut found));
        let mut seen = HashSet::new();
        found.retain(|mistake| !matches!(mistake.fault, Fault::BadValue { .. }) || seen.insert(mistake.path.clone()));
        found
    }

    fn collect(&self, error: &ValidationError, document: &Value, found: &mut Vec<Mistake>) {
        let path = KeyPath::of_pointer(error.instance_path().as_str(), document);
        // The schema that holds the keyword which failed.
        let rule = error.schema_path().as_str().rsplit_once('/').and_then(|(rule, _)| self.schema.pointer(rule));
        let rule = rule.unwrap_or(&Value::Null);
        let keys = || rule["properties"].as_object().into_iter().flat_map(|keys| keys.keys().cloned()).collect();
        let mut push = |fault| found.push(Mistake { path: path.clone(), fault });
        match error.kind() {
            Kind::AdditionalProperties { unexpected } => {
                unexpected.iter().for_each(|key| push(Fault::UnknownKey { key: key.clone(), choices: keys() }));
            }
            Kind::Required { property } => {
                push(Fault::MissingKey { key: property.as_str().unwrap_or_default().into() })
            }
            Kind::MinProperties { .. } | Kind::MaxProperties { .. } => {
                let keys: Vec<String> = keys();
                let stand_in = keys.iter().take(1).map(|key| (key.clone(), json!({}))).collect();
                push(Fault::BadValue { expected: Expected::OneKey(keys), stand_in });
            }
            // Of the ways to write a value, the author meant the one whose type it has.
            Kind::AnyOf { context } => {
                match context.iter().find(|way| !way.iter().any(|inner| has_other_type(inner, error))) {
                    Some(way) => way.iter().for_each(|inner| self.collect(inner, document, found)),
                    None => push(self.bad_value(rule)),
                }
            }
            _ => push(self.bad_value(rule)),
        }
        if let (Kind::Minimum { limit }, Some(Mistake { fault, .. })) = (error.kind(), found.last_mut()) {
            *fault = Fault::BadValue { expected: Expected::AtLeast(limit.clone()), stand_in: limit.clone() };
        }
    }

    fn bad_value(&self, rule: &Value) -> Fault {
        let ways = self.ways(rule);
        let texts = |value: &Value| -> Vec<String> {
            let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            all.iter().filter_map(|text| text.as_str().map(str::to_owned)).collect()
        };
        let first = ways.first().copied().unwrap_or(&Value::Null);
        let (expected, stand_in) = match first["format"].as_str() {
            Some("span") => (Expected::Span, json!("1s")),
            Some("glob") => (Expected::Glob, json!("*")),
            Some("shape") => (Expected::Shape, json!("string")),
            _ if first["enum"].is_array() => (Expected::Word(texts(&first["enum"])), first["enum"][0].clone()),
            _ => {
                let types: Vec<_> = ways.iter().flat_map(|way| texts(&way["type"]).into_iter().take(1)).collect();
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

    /// The ways to satisfy `rule`, other than with a template.
    fn ways<'a>(&'a self, rule: &'a Value) -> Vec<&'a Value> {
        let named = rule["$ref"].as_str().and_then(|name| self.schema.pointer(name.trim_start_matches('#')));
        match (named, rule["anyOf"].as_array().or(rule["allOf"].as_array())) {
            (Some(named), _) => self.ways(named),
            (None, Some(ways)) => ways.iter().flat_map(|way| self.ways(way)).collect(),
            (None, None) => Vec::from_iter(Some(rule).filter(|rule| rule.get("pattern").is_none())),
        }
    }
}

/// Whether `inner` says that the value which `outer` is about is another kind of thing altogether.
fn has_other_type(inner: &ValidationError, outer: &ValidationError) -> bool {
    inner.instance_path() == outer.instance_path()
        && match inner.kind() {
            Kind::Type { .. } | Kind::Pattern { .. } => true,
            Kind::AnyOf { context } => context.iter().all(|way| way.iter().any(|inner| has_other_type(inner, outer))),
            _ => false,
        }
}
