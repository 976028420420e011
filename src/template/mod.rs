//! Templates and expressions: minijinja with strict undefined values, rendered once.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

/// The names that a template can see. Cloning shares the values.
#[derive(Debug, Clone, Default)]
pub struct Context(BTreeMap<String, minijinja::Value>);

impl Context {
    pub fn with(mut self, name: &str, value: minijinja::Value) -> Self {
        self.0.insert(name.to_owned(), value);
        self
    }
}

/// Converts anything serialisable to a value for templates.
pub fn value(of: &impl Serialize) -> minijinja::Value {
    minijinja::value::Serde(of).into()
}

/// Why a template or expression gave no value.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct TemplateError {
    pub message: String,
}

impl TemplateError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// Renders to text. Booleans print as `true` and `false`, `none` as nothing, lists and maps as JSON.
pub fn render(_template: &str, _context: &Context) -> Result<String, TemplateError> {
    todo!()
}

/// Renders every text in `written`. One that is exactly `{{ expr }}` keeps the expression's type.
pub fn fill(_written: &Value, _context: &Context) -> Result<Value, TemplateError> {
    todo!()
}

/// Evaluates a bare expression. An undefined result, at any depth, is an error.
pub fn evaluate(_expression: &str, _context: &Context) -> Result<Value, TemplateError> {
    todo!()
}

/// Evaluates a bare expression to a value for templates, without copying it. An undefined result is an error.
pub fn evaluate_shared(_expression: &str, _context: &Context) -> Result<minijinja::Value, TemplateError> {
    todo!()
}

/// Evaluates a condition, which must give a real boolean.
pub fn holds(_expression: &str, _context: &Context) -> Result<bool, TemplateError> {
    todo!()
}
