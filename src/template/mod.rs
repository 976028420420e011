//! Templates and expressions: minijinja with strict undefined values, rendered once.
//!
//! Only what a pipeline's author wrote is ever compiled. Values are inserted as they are and never looked at again.

pub mod analysis;
mod attributes;
mod context;
mod convert;
mod filters;
mod runnable;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;
use std::thread::LocalKey;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, ErrorKind, Expression, Template, UndefinedBehavior};
use serde::Serialize;
use serde_json::Value;

pub use self::context::{Context, Lazy, Undecided};
pub use self::runnable::runnable;

/// The work that one template or expression may do: a million operations, or 64 MB of text.
const FUEL: u64 = 1_000_000;

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    engine.set_syntax(syntax.expect("the default delimiters are distinct"));
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.set_formatter(|out, _, value| Ok(out.write_str(&convert::to_text(value)?)?));
    engine.set_fuel(Some(FUEL));
    engine.set_recursion_limit(100);
    // Without it, a release build does not name the undefined value.
    engine.set_debug(true);
    engine.remove_global("debug");
    filters::register(&mut engine);
    attributes::register(&mut engine);
    engine
});

type Cache<T> = RefCell<HashMap<&'static str, Rc<T>>>;

thread_local! {
    static TEMPLATES: Cache<Template<'static, 'static>> = Cache::default();
    static EXPRESSIONS: Cache<Expression<'static, 'static>> = Cache::default();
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

    /// Names the part of `source` that `error` is about, which is how people find it in their pipeline.
    fn of(error: &minijinja::Error, source: &str) -> Self {
        let cause = match (error.kind(), error.detail()) {
            (ErrorKind::OutOfFuel, _) => "it passes the limit of a million operations or 64 MB of text".to_owned(),
            (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
            (kind, Some(detail)) => format!("{kind}: {detail}"),
            (kind, None) => kind.to_string(),
        };
        let line = error.line().and_then(|number| source.lines().nth(number.saturating_sub(1)));
        Self::new(format!("cannot evaluate `{:.200}`: {cause}", line.unwrap_or(source).trim()))
    }
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// Renders to text. Booleans print as `true` and `false`, `none` as nothing, lists and maps as JSON.
pub fn render(template: &str, context: &Context) -> Result<String, TemplateError> {
    if !is_template(template) {
        return Ok(template.to_owned());
    }
    compiled(&TEMPLATES, template, |source| ENGINE.template_from_str(source))
        .and_then(|compiled| compiled.render(context.root()))
        .map_err(|error| TemplateError::of(&error, template))
}

/// Renders every text in `written`. One that is exactly `{{ expr }}` keeps the expression's type.
pub fn fill(written: &Value, context: &Context) -> Result<Value, TemplateError> {
    match written {
        Value::String(text) => match sole_expression(text).map(|sole| evaluate(sole, context)).transpose()? {
            // A block scalar ends in a line break, which belongs to a text and means nothing to a list or a number.
            Some(value) if !value.is_string() || text.trim() == text => Ok(value),
            _ => render(text, context).map(Value::String),
        },
        Value::Array(items) => items.iter().map(|item| fill(item, context)).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| Ok((key.clone(), fill(value, context)?))).collect(),
        other => Ok(other.clone()),
    }
}

/// The expression of a template that is nothing but `{{ expr }}`.
pub fn sole_expression(template: &str) -> Option<&str> {
    let inner = template.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    let inner = inner.strip_prefix(['-', '+']).unwrap_or(inner);
    let inner = inner.strip_suffix(['-', '+']).unwrap_or(inner).trim();
    let in_one_piece = !inner.contains("}}") || minijinja::machinery::parse_expr(inner).is_ok();
    in_one_piece.then_some(inner)
}

/// Evaluates a bare expression. An undefined result, at any depth, is an error.
pub fn evaluate(expression: &str, context: &Context) -> Result<Value, TemplateError> {
    convert::to_json(&evaluate_shared(expression, context)?).map_err(|error| TemplateError::of(&error, expression))
}

/// Evaluates a bare expression to a value for templates, without copying it. An undefined result is an error.
pub fn evaluate_shared(expression: &str, context: &Context) -> Result<minijinja::Value, TemplateError> {
    compiled(&EXPRESSIONS, expression, |source| ENGINE.compile_expression(source))
        .and_then(|compiled| convert::defined(compiled.eval(context.root())?))
        .map_err(|error| TemplateError::of(&error, expression))
}

/// Evaluates a condition, which must give a real boolean.
pub fn holds(expression: &str, context: &Context) -> Result<bool, TemplateError> {
    match evaluate(expression, context)? {
        Value::Bool(holds) => Ok(holds),
        other => Err(TemplateError::new(format!(
            "`{}` must be true or false, but gave {:.80}: compare it with something, or add `| bool`",
            expression.trim(),
            other.to_string()
        ))),
    }
}

/// Compiles `source` once. Sources stay for the life of the process: there are only as many as the pipeline holds.
fn compiled<T>(
    cache: &'static LocalKey<Cache<T>>,
    source: &str,
    compile: impl FnOnce(&'static str) -> Result<T, minijinja::Error>,
) -> Result<Rc<T>, minijinja::Error> {
    cache.with_borrow_mut(|cache| {
        if let Some(known) = cache.get(source) {
            return Ok(Rc::clone(known));
        }
        let source: &'static str = source.to_owned().leak();
        let fresh = Rc::new(compile(source)?);
        cache.insert(source, Rc::clone(&fresh));
        Ok(fresh)
    })
}

#[cfg(test)]
mod tests;
