//! From a template's values to text and JSON. minijinja lets an undefined value slip through both; this does not.

use std::borrow::Cow;

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};
use serde_json::Value as Json;

use super::{ENGINE, FUEL};

/// Deeper than any document that we read. Only a value that contains itself gets here.
const DEEPEST: usize = 200;

pub fn invalid(detail: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.to_string())
}

/// Refuses an undefined value. What `a if b` gives without an `else` is no mistake, and becomes `none`.
pub fn defined(value: Value) -> Result<Value, Error> {
    if value.is_undefined() {
        return minijinja::filters::bool(&ENGINE.empty_state(), &value).map(|_| Value::from(()));
    }
    Ok(value)
}

/// How a value prints.
pub fn to_text(value: &Value) -> Result<Cow<'_, str>, Error> {
    if let Some(text) = value.as_str() {
        return Ok(text.into());
    }
    Ok(match to_json(value)? {
        Json::Null => "".into(),
        Json::String(text) => text.into(),
        other => other.to_string().into(),
    })
}

pub fn to_json(value: &Value) -> Result<Json, Error> {
    copy(value.clone(), 0, &mut { FUEL })
}

/// A list may hold the same list many times over, so a copy can be far larger than what it cost to build.
fn copy(value: Value, depth: usize, fuel: &mut u64) -> Result<Json, Error> {
    let value = defined(value)?;
    let cost = 1 + value.as_str().map_or(0, str::len) as u64 / 64;
    *fuel = fuel.checked_sub(cost).filter(|_| depth < DEEPEST).ok_or(ErrorKind::OutOfFuel)?;
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(|item| copy(item, depth + 1, fuel)).collect(),
        ValueKind::Map => value
            .try_iter()?
            .map(|key| {
                *fuel = fuel.saturating_sub(1 + key.as_str().map_or(0, str::len) as u64 / 64);
                Ok((key.to_string(), copy(value.get_item(&key)?, depth + 1, fuel)?))
            })
            .collect(),
        _ => serde_json::to_value(&value).map_err(invalid),
    }
}
