//! Holds inputs against their types, and fills in defaults. What was given is never rendered.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{Request, all_clear, data};
use crate::pipeline::{Input, InputKind, Pipeline};
use crate::problem::{Code, Problem, Problems, Source, suggest};
use crate::template::{self, Context, TemplateError};
use crate::yaml;

/// The inputs of the command line as typed values. A map or a list may be given in several parts.
pub(super) fn parse(pipeline: &Pipeline, request: &Request, project: &Path) -> Result<Map<String, Value>, Problems> {
    let (mut given, mut problems) = (Map::new(), Problems::new());
    for (name, text) in &request.inputs {
        let Some(input) = pipeline.inputs.get(name) else {
            let unknown = Problem::error(Code::UnknownInput, format!("`{}` has no input `{name}`", &*pipeline.name));
            problems.push(unknown.help(suggest(name, pipeline.inputs.keys().map(String::as_str))));
            continue;
        };
        let value = match input.kind {
            InputKind::Path if !text.is_empty() => Ok(from_project(&request.folder.join(text), project).into()),
            _ => conform(input, Value::String(text.clone())),
        };
        match (value, given.get_mut(name)) {
            (Err(why), _) => problems.push(Problem::error(Code::BadInput, format!("the input `{name}` {why}"))),
            (Ok(value), None) => drop(given.insert(name.clone(), value)),
            (Ok(Value::Object(more)), Some(Value::Object(map))) => map.extend(more),
            (Ok(Value::Array(more)), Some(Value::Array(list))) => list.extend(more),
            (Ok(value), Some(first)) if value == *first => {}
            (Ok(value), Some(first)) => problems.push(
                Problem::error(Code::BadInput, format!("the input `{name}` is given twice, as {first} and as {value}"))
                    .help("give it once"),
            ),
        }
    }
    let is_given = |name: &String| request.inputs.iter().any(|(given, _)| given == name);
    for (name, input) in pipeline.inputs.iter().filter(|(name, input)| input.default.is_none() && !is_given(name)) {
        let purpose = input.description.as_ref().map(|text| format!(" ({})", text.trim())).unwrap_or_default();
        let sample = match input.kind {
            InputKind::Choice => input.options.iter().map(|option| &**option).collect::<Vec<_>>().join("|"),
            InputKind::String => "TEXT".to_owned(),
            kind => kind.to_string().to_uppercase(),
        };
        let missing = Problem::error(Code::MissingInput, format!("the input `{name}` is not given{purpose}"));
        problems.push(missing.help(format!("add `-i {name}={sample}`")));
    }
    all_clear(problems).map(|()| given)
}

/// A path as it counts from the top of the project. One that lies outside stays absolute.
fn from_project(path: &Path, project: &Path) -> String {
    let plain = data::normalised(path);
    let real = || plain.canonicalize().ok()?.strip_prefix(project).ok().map(PathBuf::from);
    let path = plain.strip_prefix(project).ok().map(PathBuf::from).or_else(real).unwrap_or_else(|| plain.clone());
    if path.as_os_str().is_empty() { ".".to_owned() } else { path.to_string_lossy().into_owned() }
}

/// The inputs of a used pipeline: `given`, held against their types, and the defaults of the rest.
pub fn bind_inputs(
    pipeline: &Pipeline,
    given: Map<String, Value>,
    context: &Context,
) -> Result<Map<String, Value>, TemplateError> {
    let context = context.clone().with("inputs", template::value(&with_plain_defaults(pipeline, given.clone())));
    let bound = pipeline.inputs.iter().map(|(name, input)| Ok((name.clone(), bind(name, input, &given, &context)?)));
    bound.collect()
}

/// `given`, and the defaults that are no templates: what the sources of data and the other defaults can see.
pub(super) fn with_plain_defaults(pipeline: &Pipeline, mut given: Map<String, Value>) -> Map<String, Value> {
    for (name, input) in &pipeline.inputs {
        let default = input.default.clone().filter(|default| !has_template(default));
        if let Some(default) = default.and_then(|default| conform(input, default).ok()) {
            given.entry(name).or_insert(default);
        }
    }
    given
}

pub(super) fn bind(
    name: &str,
    input: &Input,
    given: &Map<String, Value>,
    context: &Context,
) -> Result<Value, TemplateError> {
    let value = match (given.get(name).filter(|value| !value.is_null()), &input.default) {
        (Some(value), _) => value.clone(),
        (None, Some(default)) => template::fill(default, context)?,
        (None, None) => return Err(TemplateError::new(format!("the input `{name}` is not given, and has no default"))),
    };
    conform(input, value).map_err(|why| TemplateError::new(format!("the input `{name}` {why}")))
}

/// Whether any text in a value, at any depth, is a template.
pub(super) fn has_template(value: &Value) -> bool {
    match value {
        Value::String(text) => template::is_template(text),
        Value::Array(items) => items.iter().any(has_template),
        Value::Object(map) => map.values().any(has_template),
        _ => false,
    }
}

/// `value` as the input's type. Text is read the way that people type such a value.
fn conform(input: &Input, value: Value) -> Result<Value, String> {
    let text = match &value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    };
    let word = text.as_deref().map(str::trim);
    let (conformed, wanted) = match input.kind {
        InputKind::String | InputKind::Path => (text.clone().map(Value::String), "text"),
        InputKind::Int => (word.and_then(|word| word.parse::<i64>().ok()).map(Value::from), "a whole number"),
        InputKind::Number => (word.and_then(|word| word.parse().ok()).map(Value::Number), "a number"),
        InputKind::Bool => (word.and_then(truth).map(Value::Bool), "true or false"),
        InputKind::Choice => {
            let (word, options) = (word.unwrap_or_default(), || input.options.iter().map(|option| &**option));
            let exact = options().find(|option| *option == word);
            let option = exact.or_else(|| options().find(|option| option.eq_ignore_ascii_case(word)));
            return option.map(Value::from).ok_or_else(|| format!("cannot be {value}: {}", suggest(word, options())));
        }
        InputKind::Map => {
            (word.map_or(Some(value.clone()), map).filter(Value::is_object), "a map, such as a=1,b=2 or {a: 1}")
        }
        InputKind::List => {
            (word.map_or(Some(value.clone()), list).filter(Value::is_array), "a list, such as a,b or [a, b]")
        }
    };
    conformed.ok_or_else(|| format!("must be {wanted}, not {:.80}", value.to_string()))
}

fn truth(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn map(text: &str) -> Option<Value> {
    let pair = |part: &str| part.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.trim().into()));
    let pairs = || parts(text).map(pair).collect::<Option<Map<_, _>>>().map(Value::Object);
    if text.starts_with('{') { document(text) } else { pairs().or_else(|| document(text)) }
}

fn list(text: &str) -> Option<Value> {
    if text.starts_with('[') { document(text) } else { Some(parts(text).collect()) }
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', '，']).map(str::trim).filter(|part| !part.is_empty())
}

fn document(text: &str) -> Option<Value> {
    yaml::parse(&Source::decode("input", text.as_bytes())).ok()
}
