//! A task's fields: `(files: a, b)` within its text, or `- files: a, b` on a line under it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::formats::generic::list::{self, List};

const NAME: &str = r"\**(files?|depends[ _-]on|tags?)\**\s*[:：](?:\*\*)?";

/// A task's number, such as `2.1` or `T001`.
pub const ID: &str = r"(?:T-?[0-9]+[A-Za-z]\b|(?:T-?)?[0-9]+(?:\.[0-9]+)*)";

/// Brackets that start with a field or with `depends on`, or else a code span, which holds neither. The brackets may
/// hold others, as `app/(auth)` has.
static GROUP: LazyLock<Regex> = LazyLock::new(|| {
    let inside = r"(?:[^()（）\n]|[(（][^)）\n]*[)）])*";
    regex(&format!(r"`[^`\n]*`|[(（]\s*(?:(?<fields>{NAME}{inside})|depends on (?<remark>(?<id>{ID})?{inside}))[)）]"))
});
/// A field's name, at the start or after another field.
static LABEL: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"(?:^|[,，;；|])\s*{NAME}")));
/// The word before the number in `Task 1.1`.
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"\btasks?\s+({ID})")));
static RANGE: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r"({ID})\s*(?:[-–—~]|\.\.|to|through)\s*({ID})(\s*(?:$|[,，、;；(（]|\.$|and\b))"))
});
static BULLET: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(?:(?:[-*+]|\d+[.)])\s+|-)?"));

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("it compiles")
}

#[derive(Debug, Clone, Copy)]
pub enum Field {
    Files,
    /// Its values are numbers, and ranges as `FIRST..LAST`.
    DependsOn,
    /// `(depends on …)` without a colon, which may as well be prose.
    Remark,
    Tags,
}

impl Field {
    fn read(self, values: &str) -> (Self, List) {
        match self {
            Self::Files => (self, list::read(values)),
            // Backticks add nothing to a number or a tag, and without them no word is passed over as prose.
            Self::Tags => (self, list::read(&values.replace('`', ""))),
            Self::DependsOn | Self::Remark => {
                let values = values.replace('`', "");
                (self, list::read(&RANGE.replace_all(&WORD.replace_all(&values, "$1"), "${1}..${2}${3}")))
            }
        }
    }
}

/// A task's text without the fields in brackets, and all of its fields.
pub fn split(text: &str) -> (String, Vec<(Field, List)>) {
    let mut fields = Vec::new();
    let rest = GROUP.replace_all(text, |group: &Captures| {
        fields.extend(group.name("fields").into_iter().flat_map(|found| labelled(found.as_str())));
        fields.extend(group.name("remark").map(|found| Field::Remark.read(found.as_str())));
        if group.name("fields").or(group.name("id")).is_some() { String::new() } else { group[0].to_owned() }
    });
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
    (rest.into_owned(), fields)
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
