//! From YAML text to a value, within limits, and with errors that name their cause.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::explain::explain;
use crate::problem::{Code, Place, Problem, Problems, Source};

/// The largest file, in bytes.
pub const LARGEST: usize = 4 << 20;
const DEEPEST: usize = 64;
/// The most keys and values, with aliases expanded.
const MOST_VALUES: usize = 500_000;
/// The most bytes of text, with aliases expanded.
const MOST_TEXT: usize = 32 << 20;

/// Reads one document: duplicate keys are refused, `<<` is merged, and size, depth and aliases are bounded.
pub fn parse(source: &Arc<Source>) -> Result<Value, Problem> {
    let (value, duplicates) = parse_past_duplicates(source)?;
    duplicates.into_iter().next().map_or(Ok(value), Err)
}

/// Like [`parse`], but keeps the first of two equal keys and gives a problem for the second.
pub fn parse_past_duplicates(source: &Arc<Source>) -> Result<(Value, Problems), Problem> {
    if source.text.len() > LARGEST {
        return Err(too_large().at(source, Place::File));
    }
    screen(source)?;
    read(source, &source.text)
}

pub fn too_large() -> Problem {
    Problem::error(Code::Limit, "the file is larger than the limit of 4 MiB").help("split it into several files")
}

fn too_many() -> Problem {
    Problem::error(Code::Limit, "the file expands past the limit of 500,000 values or 32 MiB of text")
        .help("split it, or use fewer aliases: each one counts as a copy of its anchor")
}

/// libyaml takes in a whole document before we see a value of it, in time that grows with the square of the depth of
/// its brackets. This look at the punctuation refuses such a file first.
fn screen(source: &Arc<Source>) -> Result<(), Problem> {
    let bytes = source.text.as_bytes();
    let (mut values, mut depth, mut suspicious, mut quote) = (0, 0_usize, 2 * DEEPEST, None);
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            b',' | b'[' | b'{' => values += 1,
            b':' | b'-' | b'?' if bytes.get(at + 1).is_some_and(u8::is_ascii_whitespace) => values += 1,
            _ => {}
        }
        match (quote, byte) {
            (_, b'\n') => quote = None,
            (Some(open), _) if byte == open => quote = None,
            (None, b'"' | b'\'' | b'#') => quote = Some(if byte == b'#' { b'\n' } else { byte }),
            (None, b'[' | b'{') => depth += 1,
            (None, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if values > MOST_VALUES {
            return Err(too_many().at(source, Place::File));
        }
        if depth > suspicious {
            // The brackets may be only text. What the parser makes of the file so far settles that.
            match read(source, &source.text[..at]) {
                Err(problem) if problem.code == Code::Limit => return Err(problem),
                _ => suspicious *= 2,
            }
        }
    }
    Ok(())
}

fn read(source: &Arc<Source>, text: &str) -> Result<(Value, Problems), Problem> {
    let reader =
        Reader { source, values: Cell::new(0), text: Cell::new(0), fault: None.into(), duplicates: Vec::new().into() };
    match (Node { reader: &reader, depth: 0 }).deserialize(serde_yaml::Deserializer::from_str(text)) {
        Ok(value) => Ok((value, reader.duplicates.take())),
        Err(error) => {
            let at = error.location().map(|location| text.floor_char_boundary(location.index()));
            Err(match reader.fault.take() {
                Some(fault) => fault.at(source, at.map_or(Place::File, |at| Place::Bytes(at..at))),
                None if error.to_string().contains("repetition limit") => too_many().at(source, Place::File),
                None => explain(source, &error.to_string(), at),
            })
        }
    }
}

/// What the values of one document share.
struct Reader<'a> {
    source: &'a Arc<Source>,
    values: Cell<usize>,
    text: Cell<usize>,
    /// Why we stopped. serde's error carries only its place.
    fault: RefCell<Option<Problem>>,
    duplicates: RefCell<Problems>,
}

impl Reader<'_> {
    fn stop<T, E: de::Error>(&self, problem: Problem) -> Result<T, E> {
        self.fault.replace(Some(problem));
        Err(E::custom("stopped"))
    }

    fn count<E: de::Error>(&self, values: usize, text: usize) -> Result<(), E> {
        self.values.update(|sum| sum + values);
        self.text.update(|sum| sum + text);
        if self.values.get() > MOST_VALUES || self.text.get() > MOST_TEXT { self.stop(too_many()) } else { Ok(()) }
    }
}

#[derive(Clone, Copy)]
struct Node<'a> {
    reader: &'a Reader<'a>,
    depth: usize,
}

impl Node<'_> {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == DEEPEST {
            let problem =
                Problem::error(Code::Limit, format!("this is nested deeper than the limit of {DEEPEST} levels"));
            return self.reader.stop(problem.help("flatten it, and see that no anchor holds an alias of itself"));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.reader.count(1, 0)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($($name:ident: $type:ty)?) => $value:expr;)+) => {$(
        fn $method<E: de::Error>(self $(, $name: $type)?) -> Result<Value, E> {
            Ok($value)
        }
    )+};
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    scalars! {
        visit_unit() => Value::Null;
        visit_none() => Value::Null;
        visit_bool(value: bool) => value.into();
        visit_i64(value: i64) => value.into();
        visit_u64(value: u64) => value.into();
        visit_i128(value: i128) => value.to_string().into();
        visit_u128(value: u128) => value.to_string().into();
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        let infinite = || Problem::error(Code::YamlSyntax, "this number is not finite").help("quote it if it is text");
        Number::from_f64(value).map_or_else(|| self.reader.stop(infinite()), |number| Ok(number.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.reader.count(0, text.len()).map(|()| text.into())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        let problem = Problem::error(Code::YamlSyntax, "YAML reads a value that starts with `!` as a tag");
        self.reader.stop(problem.help("put the value in quotes; in a condition, write `not`"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        std::iter::from_fn(|| items.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let (inner, mut map) = (self.inner()?, Map::new());
        while let Some(key) = entries.next_key_seed(Name { reader: self.reader, taken: &map })? {
            let value = entries.next_value_seed(inner)?;
            map.entry(key).or_insert(value);
        }
        if !map.contains_key("<<") {
            return Ok(map.into());
        }
        merged(map).map_or_else(
            || {
                self.reader.stop(
                    Problem::error(Code::YamlSyntax, "`<<` takes a map or a list of maps").help("write `<<: *anchor`"),
                )
            },
            |map| Ok(map.into()),
        )
    }
}

/// The map with the entries that its `<<` brings in place of that key. Its own win, and then the earlier ones.
fn merged(own: Map<String, Value>) -> Option<Map<String, Value>> {
    let mut all = Map::new();
    for (key, value) in own {
        let bases = match value {
            value if key != "<<" => {
                all.insert(key, value);
                continue;
            }
            Value::Array(bases) => bases,
            base => vec![base],
        };
        for base in bases {
            let Value::Object(base) = base else { return None };
            for (key, value) in base {
                all.entry(key).or_insert(value);
            }
        }
    }
    Some(all)
}

/// A key, which keeps its spelling even if it looks like a number.
struct Name<'a> {
    reader: &'a Reader<'a>,
    taken: &'a Map<String, Value>,
}

impl<'de> DeserializeSeed<'de> for Name<'_> {
    type Value = String;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for Name<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        self.reader.count(1, key.len())?;
        if self.taken.contains_key(key) {
            let source = self.reader.source;
            let problem = Problem::error(Code::DuplicateKey, format!("`{key}` is given twice"))
                .help("keep one of them; if this starts the next item of a list, put `- ` before it");
            // A key without escapes is a slice of the file, which tells its place and lets the reading go on.
            match key.as_ptr().addr().checked_sub(source.text.as_ptr().addr()).filter(|at| *at < source.text.len()) {
                Some(at) => {
                    self.reader.duplicates.borrow_mut().push(problem.at(source, Place::Bytes(at..at + key.len())))
                }
                None => return self.reader.stop(problem),
            }
        }
        Ok(key.to_owned())
    }
}

/// Whether the name ends as a YAML file's does, in any letter case.
pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}

/// Removes the keys with blank values, at any depth.
pub fn drop_keys(document: &mut Value, is_blank: fn(&Value) -> bool) {
    match document {
        Value::Object(map) => {
            map.retain(|_, value| !is_blank(value));
            map.values_mut().for_each(|value| drop_keys(value, is_blank));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drop_keys(item, is_blank)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(text: &str) -> Result<Value, Problem> {
        parse(&Source::decode("test.yaml", text.as_bytes()))
    }

    #[test]
    fn words_and_keys_keep_their_spelling() {
        assert_eq!(parsed("on: no\n1.10: 010\n").unwrap(), json!({"on": "no", "1.10": "010"}));
        assert_eq!(parsed("# nothing\n").unwrap(), Value::Null);
    }

    #[test]
    fn a_map_wins_over_what_it_merges() {
        let value = parsed("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b], z: 3}\n").unwrap();
        assert_eq!(value["c"], json!({"x": 3, "y": 1, "z": 3}));
    }

    #[test]
    fn the_second_of_two_keys_is_pointed_at() {
        let problem = parsed("名: 1\nb: 2\n名: 3\n").unwrap_err();
        assert_eq!((problem.code, problem.place), (Code::DuplicateKey, Place::Bytes(12..15)));
    }

    #[test]
    fn what_is_past_a_limit_is_refused() {
        let laughs: String =
            (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
        for text in [
            format!("a0: &a0 x\n{laughs}"),
            format!("a: &a [{}]\nb: [{}]", "1,".repeat(2000), "*a,".repeat(2000)),
            format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(2000)),
            "a: &a [*a]".to_owned(),
            "[".repeat(400_000),
            "[\"]\",".repeat(100_000),
            "- ".repeat(1000),
            format!("[{}]", "a,".repeat(600_000)),
            "#".repeat(LARGEST + 1),
        ] {
            assert_eq!(parsed(&text).unwrap_err().code, Code::Limit, "{text:.40}");
        }
    }

    #[test]
    fn brackets_in_text_are_not_nesting() {
        assert!(parsed(&format!("a: |\n  {}\n", "[".repeat(5000))).is_ok());
    }
}
