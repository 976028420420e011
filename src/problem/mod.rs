//! A mistake in what the user gave us. It carries a key path, which becomes a span only when it is shown.

mod code;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::code::Code;

/// A file's text, and the name under which people know it.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// Decodes a file as people save it: UTF-8, or whatever its byte order mark says.
    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: encoding_rs::UTF_8.decode(bytes).0.into_owned() })
    }

    /// The text with LF line ends, so that they do not count in a fingerprint.
    pub fn with_lf(&self) -> String {
        self.text.replace("\r\n", "\n")
    }
}

/// The way from the top of a document to one value, such as `phases[2].loop.max`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct KeyPath(pub Vec<Key>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Name(String),
    Index(usize),
}

impl KeyPath {
    /// A JSON pointer does not tell an index from a key that is a number. The document does.
    #[cfg(test)]
    pub fn of_pointer(pointer: &str, document: &Value) -> Self {
        let (mut path, mut here) = (Self::default(), document);
        for segment in pointer.split('/').skip(1) {
            let name = segment.replace("~1", "/").replace("~0", "~");
            (path, here) = match name.parse::<usize>() {
                Ok(index) if here.is_array() => (path.index(index), &here[index]),
                _ => (path.key(&name), &here[&name]),
            };
        }
        path
    }

    /// Where serde stopped.
    pub fn of_error(path: &serde_path_to_error::Path) -> Self {
        use serde_path_to_error::Segment;
        path.iter().fold(Self::default(), |path, segment| match segment {
            Segment::Seq { index } => path.index(*index),
            Segment::Map { key } | Segment::Enum { variant: key } => path.key(key),
            Segment::Unknown => path,
        })
    }

    pub fn key(&self, name: &str) -> Self {
        self.with(Key::Name(name.to_owned()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.with(Key::Index(index))
    }

    /// The value that this path leads to.
    pub fn find<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(document, |here, key| match key {
            Key::Name(name) => here.get(name),
            Key::Index(index) => here.get(index),
        })
    }

    pub fn find_mut<'a>(&self, document: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(document, |here, key| match key {
            Key::Name(name) => here.get_mut(name),
            Key::Index(index) => here.get_mut(index),
        })
    }

    fn with(&self, key: Key) -> Self {
        Self(self.0.iter().cloned().chain([key]).collect())
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, key)| match key {
            Key::Name(name) if depth == 0 => write!(f, "{name}"),
            Key::Name(name) => write!(f, ".{name}"),
            Key::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// Where in its file a problem lies.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Place {
    /// The file as a whole.
    #[default]
    File,
    /// The last key of the path, in a YAML or JSON file.
    Key(KeyPath),
    /// The value at the path.
    Value(KeyPath),
    /// Some bytes of the text that is the value at the path.
    Within(KeyPath, Range<usize>),
    /// Some bytes of the file.
    Bytes(Range<usize>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// One mistake: a short headline, its place, and one line on what would work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub help: Option<String>,
    pub source: Option<Arc<Source>>,
    pub place: Place,
}

impl Problem {
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, code, message: message.into(), help: None, source: None, place: Place::File }
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn at(self, source: &Arc<Source>, place: Place) -> Self {
        Self { source: Some(Arc::clone(source)), place, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Every mistake that stopped something.
pub type Problems = Vec<Problem>;

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        vec![problem]
    }
}

/// The choice that `wrong` is most likely a misspelling of.
pub fn nearest<'a>(wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    // The distance costs the product of the lengths, and nobody misspells a text of a hundred letters.
    let choices = choices.into_iter().filter(|choice| choice.len() < 100 && choice.len().abs_diff(wrong.len()) < 8);
    let scored = choices.map(|choice| (strsim::osa_distance(&wrong, &choice.to_lowercase()), choice));
    scored.filter(|(distance, _)| *distance <= (wrong.len() / 3).max(1)).min().map(|(_, choice)| choice)
}

/// A help line for an unknown name: the nearest spelling, or else the valid choices.
pub fn suggest<'a>(wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<_> = choices.into_iter().collect();
    match nearest(wrong, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => "there are none to choose from".to_owned(),
        None => {
            let more = if choices.len() > 20 { ", …" } else { "" };
            format!("choose from `{}`{more}", choices[..choices.len().min(20)].join("`, `"))
        }
    }
}
