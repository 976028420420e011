//! Cuts a ticket into headings, labels, list items and paragraphs.
//!
//! People write labels as lines, whatever block Markdown makes of them, so the page is read line by line.

use super::markup::{Line, Role, lines};
use super::words::{self, Topic, fold, fold_char, starts_with_reference};
use crate::formats::pattern;

/// A list item, a paragraph, a heading or a label, with the lines that it wraps over.
#[derive(Debug)]
pub struct Block {
    pub line: usize,
    pub form: Form,
    pub indent: usize,
    pub after_blank: bool,
    /// Whether a horizontal rule parts it from the block above.
    pub after_rule: bool,
    /// As written, without its list marker.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Heading(usize),
    Label(Topic),
    Checkbox,
    Bullet,
    /// The first row of a table.
    Columns,
    Row,
    Prose,
}

pub fn blocks(text: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let (mut after_blank, mut after_rule) = (true, false);
    for (line, Line { text: written, role }) in lines(text).into_iter().enumerate() {
        let folded = fold(&written);
        if pattern!(r"^[\s>]*(?:[-=*_]{3,}\s*)?$").is_match(&folded) {
            let is_underline = blocks.last().is_some_and(|above| matches!(above.form, Form::Heading(_)));
            after_rule |= folded.contains(['-', '*', '_']) && !is_underline;
            after_blank = true;
            continue;
        }
        let (form, text) = classify(&written, &folded, role);
        let tabs = written.chars().take_while(|c| c.is_whitespace()).filter(|c| *c == '\t').count();
        let indent = folded.len() - folded.trim_start().len() + 3 * tabs;
        // An indented line that looks like a label is the rest of its list item.
        let wraps = |above: &Block| match (above.form, form) {
            (Form::Checkbox | Form::Bullet, Form::Label(_)) => indent > above.indent && !is_item(&folded),
            (Form::Checkbox | Form::Bullet | Form::Prose, Form::Prose) => indent > 0 || words::label(&folded).is_none(),
            (Form::Label(topic), Form::Prose) => topic.is_edge() && words::label(&folded).is_none(),
            _ => false,
        };
        match blocks.last_mut().filter(|above| !after_blank && wraps(above)) {
            // A line that starts with a number is more likely the next blocker than the rest of a title.
            Some(above) if indent == 0 && starts_with_reference(&folded) => above.text.extend(["; ", text.trim()]),
            Some(above) => above.text.extend([" ", text.trim()]),
            None => blocks.push(Block { line, form, indent, after_blank, after_rule, text }),
        }
        (after_blank, after_rule) = (false, false);
    }
    blocks
}

pub fn is_item(folded: &str) -> bool {
    pattern!(r"^\s*[-*+]\s").is_match(folded)
}

/// What follows the marker of a list item.
pub fn item_text(written: &str) -> Option<String> {
    pattern!(r"^\s*[-*+]\s+").find(written).map(|marker| written[marker.end()..].trim_end().to_owned())
}

fn classify(written: &str, folded: &str, role: Role) -> (Form, String) {
    // What follows a marker is taken from the line as it was written, so that its punctuation stays.
    let after = |marker: &str| {
        let mut left = marker.chars().count();
        let rest = written.trim_start_matches(|c| {
            left > 0 && {
                left -= usize::from(fold_char(c).is_some());
                true
            }
        });
        rest.trim().to_owned()
    };
    let label = words::labels(folded).into_iter().find(|(topic, _)| *topic != Topic::Other);
    let hashes = pattern!(r"^(#{1,6})(?:\s+|([^\s\d#]))").captures(folded);
    let level = match role {
        Role::Heading(level) => Some(level),
        Role::Text => hashes.as_ref().map(|found| found[1].len()),
        _ if label.is_some() => None,
        Role::Columns => return (Form::Columns, written.trim().to_owned()),
        Role::Row => return (Form::Row, written.trim().to_owned()),
    };
    if let Some(marker) =
        pattern!(r"^[\s>]*(?:(?:[-*+•]|\d{1,3}[.)])\s*\[[ xX~/✓✔-]?\]|\[[ xX]\])(?:\s|$|([^(]))").captures(folded)
    {
        return (Form::Checkbox, after(&folded[..marker.get(1).map_or(marker[0].len(), |first| first.start())]));
    }
    match (label, level) {
        (Some((topic, value)), _) if level.is_none() || level > Some(1) && !value.is_empty() => {
            (Form::Label(topic), written.to_owned())
        }
        (_, Some(level)) => {
            let text = after(hashes.as_ref().map_or("", |found| &found[1]));
            (Form::Heading(level), text.trim_start_matches("# ").trim_end_matches(" #").to_owned())
        }
        _ => match pattern!(r"^[\s>]*(?:[-*+•]|[1-9]\d?[.)])\s+").find(folded) {
            Some(marker) => (Form::Bullet, after(marker.as_str())),
            // A line that is only a name in bold stands for a label.
            None if pattern!(r"^\*\*[^*]+\*\*\s*$").is_match(folded) && words::topic(folded) != Topic::Other => {
                (Form::Label(words::topic(folded)), format!("{}:", written.trim_end()))
            }
            None => (Form::Prose, written.trim().to_owned()),
        },
    }
}
