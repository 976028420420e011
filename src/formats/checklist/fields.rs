//! A task's fields: `(files: a, b)` within its text, or `- files: a, b` on a line under it.

use std::sync::LazyLock;

use regex::Regex;

use crate::formats::generic::list::{self, List};

const NAME: &str = r"\**(files?|depends[ _-]on|tags?)\**\s*[:：](?:\*\*)?";

/// Brackets that start with a field. They may hold other brackets, as `app/(auth)` has.
static GROUP: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"[(（]\s*({NAME}(?:[^()（）\n]|[(（][^)）\n]*[)）])*)[)）]")));
/// A field's name, at the start or after another field.
static LABEL: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"(?:^|[,，;；|])\s*{NAME}")));
/// Before a task's number, `depends on` needs no colon.
static NO_COLON: LazyLock<Regex> = LazyLock::new(|| regex(r"([(（]\s*depends on) (T-?\d|\d+\.\d)"));
static BULLET: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(?:(?:[-*+]|\d+[.)])\s+|-)?"));

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("it compiles")
}

#[derive(Debug, Clone, Copy)]
pub enum Field {
    Files,
    DependsOn,
    Tags,
}

impl Field {
    fn read(self, values: &str) -> (Self, List) {
        match self {
            Self::Files => (self, list::read(values)),
            // Backticks add nothing to a number or a tag, and without them no word is passed over as prose.
            _ => (self, list::read(&values.replace('`', ""))),
        }
    }
}

/// A task's text without the fields in brackets, and all of its fields.
pub fn split(text: &str) -> (String, Vec<(Field, List)>) {
    let text = NO_COLON.replace_all(text, "$1: $2");
    let mut fields: Vec<_> = GROUP.captures_iter(&text).flat_map(|group| labelled(&group[1])).collect();
    let rest = GROUP.replace_all(&text, "").into_owned();
    // The field that the lines indented further continue.
    let mut open = None;
    for line in rest.lines().skip(1) {
        let (indent, content) = (line.len() - line.trim_start().len(), BULLET.replace(line, ""));
        if LABEL.find(&content).is_some_and(|label| label.start() == 0) {
            fields.extend(labelled(&content));
            // As in YAML, a list may stand right under a bare key.
            let is_key = content == line.trim_start() && content.ends_with([':', '：']);
            open = fields.last().map(|(field, _)| (*field, indent + usize::from(!is_key)));
        } else {
            open = open.filter(|(_, least)| indent >= *least);
            fields.extend(open.map(|(field, _)| field.read(&content)));
        }
    }
    (rest, fields)
}

/// The fields of `files: a, b, tags: c`.
fn labelled(text: &str) -> Vec<(Field, List)> {
    let fields = LABEL.captures_iter(text).map(|label| match label[1].to_lowercase().trim_end_matches('s') {
        "file" => Field::Files,
        "tag" => Field::Tags,
        _ => Field::DependsOn,
    });
    fields.zip(LABEL.split(text).skip(1)).map(|(field, values)| field.read(values)).collect()
}
