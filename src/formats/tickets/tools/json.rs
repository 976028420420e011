//! What the backlogs in JSON share: keys in any letter case, entries that are read one by one, and edits in place.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::cannot_close;
use super::item::{Item, comparable};
use crate::formats::generic;
use crate::formats::tickets::Ticket;
use crate::problem::{Code, KeyPath, Place, Problem, Problems, Source};

/// An id or a title, which files give as text or as a number.
#[derive(Debug, Default, Clone)]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(serde::de::Error::custom("expected text or a number")),
        }
    }
}

/// The way in which `object` spells the key `name`.
pub fn key<'a>(object: &'a Value, name: &str) -> Option<&'a String> {
    let keys = || object.as_object().into_iter().flat_map(|map| map.keys());
    keys().find(|key| *key == name).or_else(|| keys().find(|key| key.eq_ignore_ascii_case(name)))
}

pub fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    key(object, name).map_or(&Value::Null, |key| &object[key])
}

/// Reads one entry as `T`, whose keys are in lower case. The error names the field that does not fit.
pub fn typed<T: DeserializeOwned>(entry: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(simplified(entry)).map_err(|error| match error.path().to_string().as_str() {
        "." => error.inner().to_string(),
        path => format!("`{path}`: {}", error.inner()),
    })
}

/// A value with its keys in lower case, and without those that hold null.
fn simplified(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            map.iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key.to_lowercase(), simplified(it))).collect()
        }
        Value::Array(items) => items.iter().map(simplified).collect(),
        other => other.clone(),
    }
}

/// The id of an entry that may be broken otherwise.
pub fn id_of(entry: &Value) -> Option<String> {
    Text::deserialize(field(entry, "id")).ok().map(|id| id.0).filter(|id| !id.trim().is_empty())
}

/// The list of tickets in a document.
pub struct List<'a> {
    pub source: &'a Arc<Source>,
    pub document: &'a Value,
    pub at: KeyPath,
}

impl List<'_> {
    pub fn entries(&self) -> &[Value] {
        self.at.find(self.document).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// Each entry, or for one that does not fit, an item that holds its place and a warning.
    pub fn read<T: DeserializeOwned>(&self, warnings: &mut Problems) -> Vec<Result<T, Box<Item>>> {
        let read = |(index, entry): (usize, &Value)| {
            typed(entry).map_err(|why| {
                let at = self.at.index(index);
                let why = format!("`{at}` cannot be read: {why}");
                let warning = Problem::warning(Code::Tickets, format!("in `{}`, {why}", self.source.name));
                warnings.push(warning.at(self.source, Place::Value(at)));
                let id = id_of(entry).unwrap_or_else(|| format!("entry-{}", index + 1));
                Box::new(Item::unreadable(id, &self.source.name, why))
            })
        };
        self.entries().iter().enumerate().map(read).collect()
    }

    /// The text of the document with one field of `ticket` set.
    pub fn set(&self, ticket: &Ticket, name: &str, value: Value) -> Result<String, Problem> {
        let is_it =
            |(_, entry): &(usize, &Value)| id_of(entry).is_some_and(|id| comparable(&id) == comparable(&ticket.id));
        let [(index, entry)] = self.entries().iter().enumerate().filter(is_it).collect::<Vec<_>>()[..] else {
            return Err(cannot_close(ticket, "the file no longer has exactly one ticket with that id"));
        };
        let mut edited = self.document.clone();
        if let Some(changed) = self.at.index(index).find_mut(&mut edited) {
            changed[key(entry, name).map_or(name, String::as_str)] = value;
        }
        generic::replace_json(self.source, self.document, &edited)
    }
}
