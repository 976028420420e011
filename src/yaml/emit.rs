//! Spells values for insertion into a person's file: at a given indent, and so that YAML 1.1 readers agree on them.

use serde_json::Value;

/// Words that some reader takes for a boolean or for nothing.
const RESERVED: [&str; 7] = ["true", "false", "null", "yes", "no", "on", "off"];

#[derive(Debug, Clone, Copy)]
pub struct Style {
    /// Whether text of several lines may be written as a `|` block.
    pub blocks: bool,
}

impl Style {
    pub fn document(self, value: &Value) -> String {
        if is_filled(value) { self.lines(value, 0)[1..].to_owned() } else { inline(value) }
    }

    /// The entries of a map or the items of a list, each after a line break.
    pub fn lines(self, value: &Value, indent: usize) -> String {
        let margin = " ".repeat(indent);
        let entries = value.as_object().into_iter().flatten().map(|(key, value)| {
            let (beside, below) = self.value(value, indent + 2);
            format!("\n{margin}{}:{beside}{below}", text(key, false))
        });
        let items = value.as_array().into_iter().flatten().map(|item| match self.value(item, indent + 2) {
            (_, below) if is_filled(item) => format!("\n{margin}- {}", below.trim_start_matches(['\n', ' '])),
            (beside, below) => format!("\n{margin}-{beside}{below}"),
        });
        entries.chain(items).collect()
    }

    /// What follows a key's colon on its own line, and what goes below it at `indent`.
    pub fn value(self, value: &Value, indent: usize) -> (String, String) {
        match value {
            _ if is_filled(value) => (String::new(), self.lines(value, indent)),
            Value::String(lines) if self.blocks && fits_block(lines) => {
                let line = |line: &str| format!("\n{}{line}", " ".repeat(if line.is_empty() { 0 } else { indent }));
                (if lines.ends_with('\n') { " |" } else { " |-" }.to_owned(), lines.lines().map(line).collect())
            }
            Value::String(line) => (format!(" {}", text(line, false)), String::new()),
            _ => (format!(" {}", inline(value)), String::new()),
        }
    }
}

/// A value on one line, fit to stand between brackets.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(line) => text(line, true),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| format!("{}: {}", text(key, true), inline(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

fn text(text: &str, in_brackets: bool) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with([' ', ':'])
        && ![": ", " #"].iter().any(|mark| text.contains(mark))
        && !text.contains(|c| needs_escape(c) || in_brackets && ",[]{}:?".contains(c))
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.to_owned();
    }
    let escaped = |c: char| if needs_escape(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Value::from(text).to_string().chars().map(escaped).collect()
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn fits_block(text: &str) -> bool {
    text.trim_end().contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with(' ') && !line.contains(needs_escape))
}

fn is_filled(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty()) || value.as_object().is_some_and(|map| !map.is_empty())
}
