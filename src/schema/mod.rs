//! JSON Schemas for the files that people write, made from the types that read them and tidied for editors.
//!
//! The program reads them too: to find all the mistakes of a file at once, and to learn the type of a key.

mod check;
mod rules;
#[cfg(test)]
mod tests;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

pub use self::check::{Mismatch, MismatchKind};
pub use self::rules::{Rules, allows_anything, types};

/// The schema of `T`, in draft 7, which is the one that editors know best.
pub fn of<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07();
    settings.transforms.insert(0, Box::new(RecursiveTransform(tidy)));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn tidy(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    leave_out_null(schema);
    merge_choices(schema);
    // Rust's number types are no formats of JSON Schema.
    if schema.get("type").is_some_and(|kind| kind == "integer" || kind == "number") {
        schema.shift_remove("format");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// An optional key is left out, not set to null.
fn leave_out_null(schema: &mut Map<String, Value>) {
    if schema.get("default").is_some_and(|default| !default.is_boolean() && default.as_str().is_none_or(str::is_empty))
    {
        schema.shift_remove("default");
    }
    if let Some(Value::Array(kinds)) = schema.get_mut("type") {
        kinds.retain(|kind| kind != "null");
        if let [only] = &kinds[..] {
            schema["type"] = only.clone();
        }
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = &choices[..] {
            let only = only.clone();
            schema.shift_remove("anyOf");
            for (key, value) in only {
                schema.entry(key).or_insert(value);
            }
        }
    }
}

/// Turns an enum's `oneOf` into a list of words, or into a map with one key. Editors complete and explain those.
fn merge_choices(schema: &mut Map<String, Value>) {
    let Some(Value::Array(choices)) = schema.get("oneOf").cloned() else { return };
    let merged = if choices.iter().all(|choice| choice["const"].is_string()) {
        let all = |key| choices.iter().map(|choice| &choice[key]).collect::<Vec<_>>();
        json!({"enum": all("const"), "enumDescriptions": all("description")})
    } else if choices.iter().all(|choice| choice["properties"].as_object().is_some_and(|keys| keys.len() == 1)) {
        let described = |choice: &Value| {
            let (key, mut body) = choice["properties"].as_object()?.clone().into_iter().next()?;
            body.as_object_mut()?.insert("description".into(), choice.get("description")?.clone());
            Some((key, body))
        };
        let properties: Map<_, _> = choices.iter().filter_map(described).collect();
        json!({"type": "object", "properties": properties, "additionalProperties": false, "minProperties": 1, "maxProperties": 1})
    } else {
        return;
    };
    schema.shift_remove("oneOf");
    schema.extend(merged.as_object().cloned().unwrap_or_default());
}

/// Lets every map of `schema` that has fixed keys take keys that start with `x-` too.
pub fn allow_extensions(schema: &mut Value) {
    if let Value::Array(parts) = schema {
        parts.iter_mut().for_each(allow_extensions);
    } else if let Value::Object(parts) = schema {
        parts.values_mut().for_each(allow_extensions);
        if parts.get("additionalProperties") == Some(&Value::Bool(false)) && !parts.contains_key("maxProperties") {
            parts.insert("patternProperties".into(), json!({"^x-": {"description": "Free for anchors."}}));
        }
    }
}
