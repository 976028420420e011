//! The formats that know nothing of their content: YAML, JSON and text. The others build on them.

mod json;
pub mod list;

use std::io;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use serde_json::{Map, Value};

use super::{Edit, Files, pattern};
use crate::problem::{Code, Key, KeyPath, Place, Problem, Source, suggest};
use crate::yaml;

/// The text of a file.
pub fn source(path: &str, files: &dyn Files) -> Result<Arc<Source>, Problem> {
    files.read(path).map(|bytes| Source::decode(path, &bytes)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            let names = files.list(folder).unwrap_or_default();
            let near = crate::problem::nearest(name, names.iter().map(String::as_str));
            Problem::error(Code::MissingData, format!("there is no file `{path}`"))
                .help(near.map_or("paths count from the top of the project".to_owned(), |near| suggest(name, [near])))
        }
        _ => Problem::error(Code::MissingData, format!("cannot read `{path}`: {error}")),
    })
}

pub fn json<T: serde::de::DeserializeOwned>(source: &Arc<Source>) -> Result<T, Problem> {
    serde_json::from_str(&source.text).map_err(|error| {
        let lines = source.text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = source.text.floor_char_boundary(lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1));
        let why = if error.is_eof() { "it is cut off".to_owned() } else { error.to_string() };
        Problem::error(Code::Json, format!("this is not valid JSON: {why}")).at(source, Place::Bytes(at..at))
    })
}

/// Changes a file's text with `change`, and gives it back in the encoding that it came in, with any byte order mark.
pub fn rewrite(
    file: &str,
    current: Option<&[u8]>,
    change: impl FnOnce(&Arc<Source>) -> Result<String, Problem>,
) -> Result<Vec<u8>, Problem> {
    let current = current.unwrap_or_default();
    let (encoding, mark) = Encoding::for_bom(current).map_or((None, 0), |(encoding, mark)| (Some(encoding), mark));
    let encode = |text: &str| -> Vec<u8> {
        let mark = current[..mark].iter().copied();
        match encoding {
            Some(wide) if wide == UTF_16LE => mark.chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect(),
            Some(wide) if wide == UTF_16BE => mark.chain(text.encode_utf16().flat_map(u16::to_be_bytes)).collect(),
            _ => mark.chain(text.bytes()).collect(),
        }
    };
    let source = Source::decode(file, current);
    if encode(&source.text) != current {
        let message = format!("`{file}` is not UTF-8 or UTF-16 text, so an edit would damage it");
        return Err(Problem::error(Code::CannotEdit, message).help("it was left as it is; save it as UTF-8"));
    }
    change(&source).map(|text| encode(&text))
}

pub fn edit_text(source: &Arc<Source>, edit: &Edit) -> Result<String, Problem> {
    if edit.select.is_some() || !edit.set.is_empty() {
        return Err(refused(source, "a text file has no keys to select or set").help("give the step a `format`"));
    }
    let added = match &edit.append {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    };
    Ok(starting_text(source, edit).text.clone() + &with_line_ends_of(source, &added))
}

pub fn edit_yaml(source: &Arc<Source>, edit: &Edit) -> Result<String, Problem> {
    let mut source = starting_text(source, edit);
    let mut document = yaml::parse(&source)?;
    let (wanted, selected) = (applied(&source, document.clone(), edit)?, selected(edit, &document));
    // Items are set one at a time, since two that trade their values would look as if they had moved, comments and all.
    for (key, value) in &edit.set {
        let at = path(&selected, key, &document);
        *reach(&mut document, &at).map_err(|why| refused(&source, why))? = value.clone();
        if at.0.iter().any(|key| matches!(key, Key::Index(_)))
            && let Ok(text) = yaml::edit(&source, &document)
        {
            source = Arc::new(Source { name: source.name.clone(), text });
        }
    }
    yaml::edit(&source, &wanted)
}

pub fn edit_json(source: &Arc<Source>, edit: &Edit) -> Result<String, Problem> {
    let source = starting_text(source, edit);
    let old = if source.text.trim().is_empty() { Value::Null } else { json(&source)? };
    let new = applied(&source, old.clone(), edit)?;
    replace_json(&source, &old, &new)
}

/// The text of `source`, which holds `old`, changed only where `new` differs.
pub fn replace_json(source: &Arc<Source>, old: &Value, new: &Value) -> Result<String, Problem> {
    let edited = json::edit(&source.text, old, new);
    let verified = edited.filter(|text| serde_json::from_str::<Value>(text).is_ok_and(|value| value == *new));
    verified.ok_or_else(|| refused(source, "the file cannot be edited without changing something else in it"))
}

/// What `set` and `append` start from: the edit's own `text`, or else the file.
fn starting_text(source: &Arc<Source>, edit: &Edit) -> Arc<Source> {
    let replaced =
        |text: &String| Arc::new(Source { name: source.name.clone(), text: with_line_ends_of(source, text) });
    edit.text.as_ref().map_or_else(|| Arc::clone(source), replaced)
}

fn with_line_ends_of(source: &Source, text: &str) -> String {
    if source.text.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
}

fn selected(edit: &Edit, document: &Value) -> KeyPath {
    path(&KeyPath::default(), edit.select.as_deref().unwrap_or_default(), document)
}

fn applied(source: &Arc<Source>, mut document: Value, edit: &Edit) -> Result<Value, Problem> {
    let selected = selected(edit, &document);
    apply(&mut document, &selected, edit).map_err(|why| refused(source, why))?;
    Ok(document)
}

/// Applies `set` and `append` at `selected`. A list extends a list by its items; anything else adds one item.
pub fn apply(document: &mut Value, selected: &KeyPath, edit: &Edit) -> Result<(), String> {
    for (key, value) in &edit.set {
        *reach(document, &path(selected, key, document))? = value.clone();
    }
    let appends: Vec<_> = match &edit.append {
        None => Vec::new(),
        Some(Value::Object(lists)) => lists.iter().map(|(key, more)| (path(selected, key, document), more)).collect(),
        Some(more) => vec![(selected.clone(), more)],
    };
    for (at, more) in appends {
        let more = more.as_array().map_or(std::slice::from_ref(more), Vec::as_slice);
        if more.is_empty() {
            continue;
        }
        match reach(document, &at)? {
            Value::Array(list) => list.extend_from_slice(more),
            empty @ Value::Null => *empty = more.into(),
            _ => return Err(format!("`{at}` is not a list, so nothing can be appended to it")),
        }
    }
    Ok(())
}

/// The path that `written`, such as `a.b[0]` or `a["b.c"]`, names from `from`. A key that exists is never split.
fn path(from: &KeyPath, written: &str, document: &Value) -> KeyPath {
    let parts = pattern!(r#"\[?"([^"]*)"\]?|\[?'([^']*)'\]?|\[([^\]]*)\]|([^.\[]+)"#);
    let (mut path, mut rest) =
        written.strip_prefix('/').map_or((from.clone(), written), |rest| (KeyPath::default(), rest));
    while let Some(part) = parts.captures(rest) {
        let mut ends = rest.match_indices(['.', '[']).map(|(end, _)| end).chain([rest.len()]);
        let existing = ends.rfind(|&end| end > 0 && path.key(&rest[..end]).find(document).is_some());
        let (_, [name]) = part.extract();
        path = match (existing, part.get(3).and_then(|index| index.as_str().parse().ok())) {
            (Some(end), _) => path.key(&rest[..end]),
            (None, Some(index)) => path.index(index),
            (None, None) => path.key(name),
        };
        rest = rest[existing.unwrap_or(part.get_match().end())..].trim_start_matches('.');
    }
    path
}

/// The value at `path`. Missing keys are made on the way; missing items are not.
fn reach<'a>(document: &'a mut Value, path: &KeyPath) -> Result<&'a mut Value, String> {
    path.0.iter().enumerate().try_fold(document, |here, (depth, key)| {
        if here.is_null() && matches!(key, Key::Name(_)) {
            *here = Value::Object(Map::new());
        }
        let next = match (here, key) {
            (Value::Object(map), Key::Name(name)) => Some(map.entry(name).or_insert(Value::Null)),
            (Value::Array(items), Key::Index(index)) => items.get_mut(*index),
            _ => None,
        };
        next.ok_or_else(|| format!("there is no `{}` to edit", KeyPath(path.0[..=depth].to_vec())))
    })
}

pub fn refused(source: &Arc<Source>, why: impl ToString) -> Problem {
    Problem::error(Code::CannotEdit, why.to_string()).at(source, Place::File)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_that_holds_a_dot_is_found_or_made() {
        let document = json!({"hosts": {"a.org": {"port": 1}}, "list": [0]});
        for (written, pointer) in [
            (r#"hosts["b.org"]"#, "/hosts/b.org"),
            ("hosts['b.org'].port", "/hosts/b.org/port"),
            (r#"hosts."b.org""#, "/hosts/b.org"),
            (r#"["socket.io"]"#, "/socket.io"),
            ("hosts.a.org.port", "/hosts/a.org/port"),
            ("hosts.b.org", "/hosts/b/org"),
            (r#"hosts["0"]"#, "/hosts/0"),
            ("/list[0]", "/list/0"),
        ] {
            assert_eq!(
                path(&KeyPath::default(), written, &document),
                KeyPath::of_pointer(pointer, &document),
                "{written}"
            );
        }
    }
}
