//! Edits JSON in place. What does not change keeps its text: its layout, its digits and its repeated keys.

use indexmap::IndexSet;
use serde::Serialize as _;
use serde::de::IgnoredAny;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Deserializer, Map, Value};

/// `text`, which holds `old`, changed so that it holds `new`.
pub fn edit(text: &str, old: &Value, new: &Value) -> Option<String> {
    let step = text.lines().map(margin).find(|margin| !margin.is_empty()).unwrap_or("  ");
    let layout = Layout { step, line_end: if text.contains("\r\n") { "\r\n" } else { "\n" } };
    match text.trim() {
        "" => Some(layout.fresh(new, Some(""))? + layout.line_end),
        value => Some(text.replacen(value, &layout.changed(value, old, new, Some(""))?, 1)),
    }
}

/// An entry of an object, or an item of an array.
struct Member<'a> {
    /// What lies between the comma and the value: white space, and any key with its colon.
    lead: &'a str,
    key: Option<String>,
    value: &'a str,
}

struct Layout<'a> {
    step: &'a str,
    line_end: &'a str,
}

impl Layout<'_> {
    /// `indent` is that of the value's line, or nothing if it shares the line with its neighbours.
    fn changed(&self, text: &str, old: &Value, new: &Value, indent: Option<&str>) -> Option<String> {
        let is_filled = |value: &Value| match value {
            Value::Object(map) => !map.is_empty(),
            other => other.get(0).is_some(),
        };
        // Equal values may differ in the order of their keys, which their texts show.
        if old == new && serde_json::to_string(old).ok() == serde_json::to_string(new).ok() {
            return Some(text.to_owned());
        } else if !is_filled(old) || !is_filled(new) || old.is_object() != new.is_object() {
            return self.fresh(new, indent);
        }
        let (members, close) = members(text)?;
        let gap = margin(members.last()?.lead);
        let indent = gap.rsplit_once('\n').map(|(_, indent)| indent);
        let mut entries = Vec::new();
        for (index, member) in members.iter().enumerate() {
            let Some((key, new)) = member.key.as_ref().and_then(|key| Some((key, new.get(key)?))) else { continue };
            // Of two equal keys, the later one counts.
            let is_kept = members[index + 1..].iter().any(|later| later.key == member.key);
            let value = if is_kept { member.value.into() } else { self.changed(member.value, &old[key], new, indent)? };
            entries.push((key, format!("{}{value}", member.lead)));
        }
        for (key, new) in new.as_object().into_iter().flatten().filter(|(key, _)| old.get(key).is_none()) {
            entries.push((key, format!("{gap}{}: {}", Value::from(key.as_str()), self.fresh(new, indent)?)));
        }
        let order: IndexSet<_> = new.as_object().into_iter().flat_map(Map::keys).collect();
        if !entries.iter().map(|(key, _)| *key).collect::<IndexSet<_>>().iter().eq(&order) {
            entries.sort_by_key(|(key, _)| order.get_index_of(key));
            for (index, (_, entry)) in entries.iter_mut().enumerate() {
                *entry = [if index == 0 { margin(members[0].lead) } else { gap }, entry.trim_start()].concat();
            }
        }
        let mut parts: Vec<_> = entries.into_iter().map(|(_, entry)| entry).collect();
        for (index, new) in new.as_array().into_iter().flatten().enumerate() {
            let same = (index..members.len()).chain(0..index).find(|&other| old.get(other) == Some(new));
            let value = match same.or((index < members.len()).then_some(index)) {
                Some(from) => self.changed(members[from].value, &old[from], new, indent)?,
                None => self.fresh(new, indent)?,
            };
            parts.push(format!("{}{value}", members.get(index).map_or(gap, |member| member.lead)));
        }
        Some(format!("{}{}{close}", &text[..1], parts.join(",")))
    }

    fn fresh(&self, value: &Value, indent: Option<&str>) -> Option<String> {
        let Some(indent) = indent else { return Some(value.to_string()) };
        let (mut bytes, format) = (Vec::new(), PrettyFormatter::with_indent(self.step.as_bytes()));
        value.serialize(&mut Serializer::with_formatter(&mut bytes, format)).ok()?;
        Some(String::from_utf8(bytes).ok()?.replace('\n', &format!("{}{indent}", self.line_end)))
    }
}

fn margin(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// The members of an object or array that has some, and the text that closes it.
fn members(text: &str) -> Option<(Vec<Member<'_>>, &str)> {
    let (mut members, mut rest) = (Vec::new(), &text[1..]);
    loop {
        let (mut key, mut from) = (None, rest);
        if text.starts_with('{') {
            let (name, after) = first_value(rest)?;
            (key, from) = (Some(serde_json::from_str(name).ok()?), after.trim_start().strip_prefix(':')?);
        }
        let (value, after) = first_value(from)?;
        members.push(Member { lead: &rest[..rest.len() - after.len() - value.len()], key, value });
        match after.trim_start().strip_prefix(',') {
            Some(more) => rest = more,
            None => return Some((members, after)),
        }
    }
}

/// The text of the value that `text` starts with, and what follows it.
fn first_value(text: &str) -> Option<(&str, &str)> {
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, after) = text.split_at(values.byte_offset());
    Some((value.trim_start(), after))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_str, json};

    use super::*;

    #[test]
    fn only_the_edited_value_changes() {
        let odd = r#"{"//": "a", "//": "b", "id": 12345678901234567890123, "x": [1.10, 1e3], "s": "\u00e9", "n": 1}"#;
        for (before, pointer, value, after) in [
            (odd, "/n", json!(2), &*odd.replace(": 1}", ": 2}")),
            (odd, "/~1~1", json!("c"), &odd.replace("\"b\"", "\"c\"")),
            (odd, "/x", json!([1e3]), &odd.replace("1.10, ", "")),
            (odd, "/x", json!([1.1, 1e3, {"a": 1}]), &odd.replace("1e3", r#"1e3, {"a":1}"#)),
            (r#"{"a": 1.10, "b": 2}"#, "", json!({"a": 1.1, "c": 3}), r#"{"a": 1.10, "c": 3}"#),
            (r#"{"a": 1.10, "b": 2}"#, "", json!({"b": 2, "a": 1.1}), r#"{"b": 2, "a": 1.10}"#),
            ("{\n  \"b\": 1\n}", "", json!({"a": 2, "b": 1}), "{\n  \"a\": 2,\n  \"b\": 1\n}"),
            (r#"{"//": 1, "a": 2, "//": 3}"#, "/a", json!(4), r#"{"//": 1, "a": 4, "//": 3}"#),
            ("{\r\n\t\"a\": []\r\n}\r\n", "/a", json!([1]), "{\r\n\t\"a\": [\r\n\t\t1\r\n\t]\r\n}\r\n"),
            ("{}\n", "", json!({"a": 1}), "{\n  \"a\": 1\n}\n"),
        ] {
            let old: Value = from_str(before).unwrap();
            let mut new = old.clone();
            *new.pointer_mut(pointer).unwrap() = value;
            assert_eq!(edit(before, &old, &new).unwrap(), after);
        }
    }
}
