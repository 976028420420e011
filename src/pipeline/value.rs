//! The kinds of value that pipeline keys take: text, expressions, settings, durations and commands.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::job::Program;
use crate::template::{self, Context, TemplateError};

/// Text. In a pipeline's file, a number or boolean counts as it was written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, schema_with = "text_schema")]
pub struct Text(pub String);

fn text_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["string", "integer", "boolean"]})
}

impl TryFrom<Value> for Text {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Bool(_) => Ok(Self(value.to_string())),
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            Value::Number(number) => Err(format!("{number} is a number, not text: quote it to keep its spelling")),
            other => Err(format!("expected text, found {other}")),
        }
    }
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The `format` by which the schema marks an [`InputValue`].
pub const INPUT_FORMAT: &str = "input";

/// Stands in the schema for the value of an input. It may be anything, and a number or boolean keeps its spelling until
/// the input's own `type` says how to read it.
#[derive(JsonSchema)]
#[schemars(inline, schema_with = "input_schema")]
pub struct InputValue;

fn input_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"format": INPUT_FORMAT})
}

/// Declares a kind of text that is written as any other, but that cannot be used in place of another kind.
macro_rules! source_text {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(from = "Text")]
        pub struct $name(pub String);

        impl From<Text> for $name {
            fn from(text: Text) -> Self {
                Self(text.0)
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                Text::schema_name()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                Text::json_schema(generator)
            }
        }
    };
}

source_text! {
    /// Text with `{{ … }}` in it, which is rendered once, where its step stands.
    Template
}

source_text! {
    /// A bare expression, without braces.
    Expression
}

impl Template {
    pub fn render(&self, context: &Context) -> Result<String, TemplateError> {
        template::render(self, context)
    }
}

impl Expression {
    /// Its value as JSON.
    pub fn evaluate(&self, context: &Context) -> Result<Value, TemplateError> {
        template::evaluate(self, context)
    }

    /// Its value for other templates, without a copy being made.
    pub fn evaluate_shared(&self, context: &Context) -> Result<minijinja::Value, TemplateError> {
        template::evaluate_shared(self, context)
    }

    /// Its value as a condition, which must be a boolean.
    pub fn holds(&self, context: &Context) -> Result<bool, TemplateError> {
        template::holds(self, context)
    }
}

/// A value, or a template that gives one. Each text of a list may be a template too.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Setting<T> {
    Fixed(T),
    Template(Value),
}

impl<T: Default> Default for Setting<T> {
    fn default() -> Self {
        Self::Fixed(T::default())
    }
}

impl<T: DeserializeOwned + Clone> Setting<T> {
    pub fn resolve(&self, context: &Context) -> Result<T, TemplateError> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Template(written) => serde_json::from_value(template::fill(written, context)?)
                .map_err(|error| TemplateError::new(format!("{written} gave a value that does not fit: {error}"))),
        }
    }
}

/// Resolving for keys that may be left out.
pub trait OptionalSetting<T> {
    fn resolve(&self, context: &Context) -> Result<Option<T>, TemplateError>;
}

impl<T: DeserializeOwned + Clone> OptionalSetting<T> for Option<Setting<T>> {
    /// A template that gives `none` counts as leaving the key out.
    fn resolve(&self, context: &Context) -> Result<Option<T>, TemplateError> {
        match self {
            None => Ok(None),
            Some(Setting::Fixed(value)) => Ok(Some(value.clone())),
            Some(Setting::Template(written)) => Setting::Template(written.clone()).resolve(context),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Setting<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Value::deserialize(deserializer)?;
        let templated = |value: &Value| value.as_str().is_some_and(template::is_template);
        if templated(&written) || written.as_array().is_some_and(|items| items.iter().any(templated)) {
            return Ok(Self::Template(written));
        }
        serde_json::from_value(written).map(Self::Fixed).map_err(D::Error::custom)
    }
}

impl<T: JsonSchema> JsonSchema for Setting<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Setting_{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), {"type": "string", "pattern": "\\{[{%]"}]})
    }
}

/// A length of time, such as `90s`, `30m` or `8h`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("format" = "span"))]
pub struct Span(#[schemars(with = "String")] pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(duration) if duration <= LONGEST => Ok(Self(duration)),
            _ => Err(format!("`{text}` is not a duration of at most a year: write it like 90s, 30m or 8h")),
        }
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// Shell text for `sh -e -c`, which is never a template; an argv list, whose items after the first are templates; or
/// `{from: EXPR}` for either one held in `vars` or a configuration file that is read at plan time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Command {
    Shell(Text),
    Argv(Vec<Template>),
    From {
        /// An expression that gives shell text or an argv list. Neither is rendered again.
        from: Expression,
        /// Arguments to add, each a template. Shell text gets them as `"$@"` after its last word.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        args: Vec<Template>,
    },
}

impl Command {
    pub fn resolve(&self, context: &Context) -> Result<Program, TemplateError> {
        let render =
            |items: &[Template]| -> Result<Vec<_>, _> { items.iter().map(|item| item.render(context)).collect() };
        let (from, args) = match self {
            Self::Shell(text) => return Ok(Program::Shell(text.0.clone())),
            Self::Argv(items) => return render(items).map(Program::Argv),
            Self::From { from, args } => (from, render(args)?),
        };
        match serde_json::from_value(from.evaluate(context)?) {
            Ok(Self::Shell(text)) if !text.trim().is_empty() && args.is_empty() => Ok(Program::Shell(text.0)),
            Ok(Self::Shell(text)) if !text.trim().is_empty() => {
                let shell = ["sh", "-e", "-c", &format!("{} \"$@\"", text.trim_end()), "sh"].map(str::to_owned);
                Ok(Program::Argv(shell.into_iter().chain(args).collect()))
            }
            Ok(Self::Argv(items)) if !items.is_empty() => {
                Ok(Program::Argv(items.into_iter().map(|item| item.0).chain(args).collect()))
            }
            _ => Err(TemplateError::new(format!("`{}` holds no command: set it to shell text or a list", from.0))),
        }
    }
}
