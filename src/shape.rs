//! The types of data and outputs, as pipelines write them: `string`, `[int]`, `a|b`, `{name: string}`.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::problem::suggest;

/// Named values with their types.
pub type Fields = IndexMap<String, Shape>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Shape {
    /// Not known before the run, so it fits everywhere.
    Any,
    String,
    Int,
    Number,
    Bool,
    Choice(Vec<String>),
    List(Box<Shape>),
    /// Exactly these keys.
    Record(Fields),
    /// Any keys, each with a value of one shape.
    Map(Box<Shape>),
    /// A field that may be left out, and is then null.
    Optional(Box<Shape>),
}

impl TryFrom<Value> for Shape {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        match written {
            Value::String(word) => match word.trim() {
                "string" => Ok(Self::String),
                "int" => Ok(Self::Int),
                "number" => Ok(Self::Number),
                "bool" => Ok(Self::Bool),
                word if word.ends_with('?') && !word.contains('|') => {
                    Ok(Self::Optional(Box::new(json!(word.trim_end_matches('?')).try_into()?)))
                }
                word if word.contains('|') => Ok(Self::Choice(word.split('|').map(|s| s.trim().to_owned()).collect())),
                word => Err(format!("`{word}` is not a type: {}", suggest(word, ["string", "int", "number", "bool"]))),
            },
            Value::Array(mut items) if items.len() == 1 => Ok(Self::List(Box::new(items.remove(0).try_into()?))),
            Value::Object(fields) if fields.len() == 1 && fields.contains_key("?") => {
                Ok(Self::Optional(Box::new(fields["?"].clone().try_into()?)))
            }
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, shape)| Ok((name, shape.try_into()?)))
                .collect::<Result<_, _>>()
                .map(Self::Record),
            other => Err(format!("`{other}` is not a type: write {}", Self::SPELLINGS)),
        }
    }
}

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        match shape {
            Shape::Any => json!("any"),
            Shape::String => json!("string"),
            Shape::Int => json!("int"),
            Shape::Number => json!("number"),
            Shape::Bool => json!("bool"),
            Shape::Choice(words) => json!(words.join("|")),
            Shape::List(item) => json!([*item]),
            Shape::Record(fields) => json!(fields),
            Shape::Map(value) => json!({"*": *value}),
            Shape::Optional(value) => json!({"?": *value}),
        }
    }
}

impl JsonSchema for Shape {
    fn schema_name() -> Cow<'static, str> {
        "Shape".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let inner = generator.subschema_for::<Self>();
        json_schema!({
            "description": "A type: `string`, `int`, `number`, `bool`, choices as `a|b`, a list as `[TYPE]`, or a map of names to types. An output of type `string?`, `int?`, `number?` or `bool?` may be left out.",
            "anyOf": [
                {"type": "string", "format": "shape"},
                {"type": "array", "format": "shape", "items": inner, "minItems": 1, "maxItems": 1},
                {"type": "object", "additionalProperties": inner},
            ],
        })
    }
}

impl Shape {
    /// The shape of what `T` is serialised as.
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().for_serialize().with(|settings| settings.inline_subschemas = true);
        Self::of_schema(settings.into_generator().into_root_schema_for::<T>().as_value())
    }

    /// A value that may be null has the shape that it has otherwise.
    fn of_schema(schema: &Value) -> Self {
        if let Some(words) = schema["enum"].as_array() {
            return Self::Choice(words.iter().filter_map(Value::as_str).map(str::to_owned).collect());
        }
        match (schema["type"].as_str().or(schema["type"][0].as_str()), schema["properties"].as_object()) {
            (Some("string"), _) => Self::String,
            (Some("integer"), _) => Self::Int,
            (Some("number"), _) => Self::Number,
            (Some("boolean"), _) => Self::Bool,
            (Some("array"), _) => Self::List(Box::new(Self::of_schema(&schema["items"]))),
            (Some("object"), Some(fields)) => {
                Self::Record(fields.iter().map(|(name, field)| (name.clone(), Self::of_schema(field))).collect())
            }
            (Some("object"), None) => Self::Map(Box::new(Self::of_schema(&schema["additionalProperties"]))),
            _ => Self::Any,
        }
    }

    pub const SPELLINGS: &str = "string, int, number, bool, a|b, [TYPE] or a map of names to types";

    /// A JSON Schema within the strict subset that every agent accepts: all keys required, no others allowed.
    pub fn to_schema(&self) -> Value {
        match self {
            Self::Any => json!({}),
            Self::String => json!({"type": "string"}),
            Self::Int => json!({"type": "integer"}),
            Self::Number => json!({"type": "number"}),
            Self::Bool => json!({"type": "boolean"}),
            Self::Choice(words) => json!({"type": "string", "enum": words}),
            Self::List(item) => json!({"type": "array", "items": item.to_schema()}),
            Self::Map(value) => json!({"type": "object", "additionalProperties": value.to_schema()}),
            Self::Optional(value) => value.to_schema(),
            Self::Record(fields) => json!({
                "type": "object",
                "properties": fields.iter().map(|(name, shape)| (name, shape.to_schema())).collect::<IndexMap<_, _>>(),
                "required": fields.keys().collect::<Vec<_>>(),
                "additionalProperties": false,
            }),
        }
    }

    /// The part of `value` that this shape declares, or the first place where it does not fit. `name` names `value`.
    pub fn take(&self, value: &Value, name: &str) -> Result<Value, String> {
        match (self, value) {
            (Self::Any, _)
            | (Self::String, Value::String(_))
            | (Self::Number, Value::Number(_))
            | (Self::Bool, Value::Bool(_)) => Ok(value.clone()),
            (Self::Optional(_), Value::Null) => Ok(Value::Null),
            (Self::Optional(shape), _) => shape.take(value, name),
            (Self::Int, Value::Number(number)) if !number.is_f64() => Ok(value.clone()),
            (Self::Choice(words), Value::String(word)) if words.contains(word) => Ok(value.clone()),
            (Self::List(item), Value::Array(items)) => {
                items.iter().enumerate().map(|(index, value)| item.take(value, &format!("{name}[{index}]"))).collect()
            }
            (Self::Map(shape), Value::Object(map)) => {
                map.iter().map(|(key, value)| Ok((key.clone(), shape.take(value, &format!("{name}.{key}"))?))).collect()
            }
            (Self::Record(fields), Value::Object(map)) => fields
                .iter()
                .map(|(key, shape)| {
                    let left_out = matches!(shape, Self::Optional(_)).then_some(&Value::Null);
                    let value = map.get(key).or(left_out).ok_or_else(|| format!("`{name}.{key}` is missing"))?;
                    Ok((key.clone(), shape.take(value, &format!("{name}.{key}"))?))
                })
                .collect(),
            _ => Err(format!("`{name}` must be {}, not {:.80}", Value::from(self.clone()), value.to_string())),
        }
    }
}
