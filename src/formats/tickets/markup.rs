//! Says which lines of a ticket are headings, tables and code, and takes its HTML comments out.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag};

use super::words::{Topic, fold, starts_with_reference, topic};
use crate::formats::pattern;
use crate::problem::Source;
use crate::yaml;

/// One line of the file. Its text is empty where nothing is to be read.
pub struct Line {
    pub text: String,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Text,
    Heading(usize),
    /// The first row of a table.
    Columns,
    Row,
}

/// The fenced code, which is part of what a ticket asks for although nothing is read from it.
pub fn code(text: &str) -> Vec<String> {
    let fences = Parser::new(text).into_offset_iter().filter(|(event, _)| is_fence(event));
    fences.map(|(_, range)| text[range].to_owned()).collect()
}

fn is_fence(event: &Event) -> bool {
    matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
}

/// The front matter with the lines around it, or nothing.
pub fn front_matter(text: &str) -> &str {
    let found = pattern!(r"(?s)\A\s*--- *\r?\n(?:(?:\r?\n)+\w+:|[^\n]*\S).*?\n(?:---|\.\.\.) *(?:\r?\n|\z)").find(text);
    found.map_or("", |found| found.as_str())
}

pub fn lines(text: &str) -> Vec<Line> {
    let starts: Vec<_> = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect();
    let line_of = |offset: usize| starts.partition_point(|start| *start <= offset) - 1;
    let body = front_matter(text).len();
    // In front matter, what looks like a title is a comment.
    let mut hidden: Vec<_> = pattern!(r"(?m)^ *# .*").find_iter(&text[..body]).map(|found| found.range()).collect();
    let (mut roles, mut tables) = (vec![Role::Text; starts.len()], Vec::new());
    for (event, range) in Parser::new_ext(&text[body..], Options::ENABLE_TABLES).into_offset_iter() {
        let range = body + range.start..body + range.end;
        let (first, last) = (line_of(range.start), line_of(range.end.saturating_sub(1).max(range.start)));
        match event {
            // A rule right below a blocker is not meant to underline it.
            Event::Start(Tag::Heading { level: HeadingLevel::H2, .. })
                if 0 < first && first < last && starts_with_reference(&text[range.clone()]) => {}
            Event::Start(Tag::Heading { level, .. }) if last <= first + 1 => {
                roles[first] = Role::Heading(level as usize)
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let comments = pattern!(r"(?s)<!--.*?(?:-->|\z)").find_iter(&text[range.clone()]);
                hidden.extend(comments.map(|found| range.start + found.start()..range.start + found.end()));
            }
            Event::Start(Tag::Table(_)) => tables.push(first..last + 1),
            event if is_fence(&event) => hidden.push(range),
            _ => {}
        }
    }
    let shown = without(text, &hidden);
    let mut lines: Vec<_> =
        shown.split('\n').zip(roles).map(|(text, role)| Line { text: text.to_owned(), role }).collect();
    tables.into_iter().for_each(|table| read_table(&mut lines[table]));
    unfold(&text[..body], &mut lines);
    lines
}

/// Puts each text of the front matter that YAML spreads over several lines on the line of its key.
fn unfold(front_matter: &str, lines: &mut [Line]) {
    let Some((document, _)) = front_matter.trim_end().rsplit_once('\n') else { return };
    let Ok(values) = yaml::parse(&Source::decode("front matter", document.as_bytes())) else { return };
    let written: Vec<_> = document.split('\n').collect();
    for (index, line) in written.iter().enumerate() {
        let Some((key, _)) = line.split_once(':') else { continue };
        let more = written[index + 1..].iter().take_while(|next| next.is_empty() || next.starts_with(' ')).count();
        let is_label = matches!(topic(key), Topic::Title | Topic::Status | Topic::Type | Topic::Other);
        if let Some(text) = values[key].as_str().filter(|_| is_label && more > 0) {
            lines[index].text = format!("{key}: {}", text.split_whitespace().collect::<Vec<_>>().join(" "));
            lines[index + 1..=index + more].iter_mut().for_each(|line| line.text.clear());
        }
    }
}

/// `text` with only the line ends left of these ranges, which are in order.
fn without(text: &str, ranges: &[Range<usize>]) -> String {
    let (mut shown, mut next) = (String::new(), 0);
    for range in ranges {
        shown.push_str(&text[next..range.start]);
        shown.extend(text[range.clone()].matches('\n'));
        next = range.end;
    }
    shown + &text[next..]
}

pub fn cells(row: &str) -> Vec<&str> {
    let row = row.trim_start_matches([' ', '>']).trim_end();
    row.strip_prefix('|').unwrap_or(row).trim_end_matches('|').split('|').map(str::trim).collect()
}

/// Marks the rows. If a column is named `Blocked by`, the cells of an only row become labels, and those of several say so.
fn read_table(table: &mut [Line]) {
    let [head, rule, rest @ ..] = table else { return };
    (head.role, rule.text) = (Role::Columns, String::new());
    // Markdown counts the lines right below a table among its rows.
    let count = rest.iter().take_while(|row| row.text.contains('|')).count();
    let rows = &mut rest[..count];
    rows.iter_mut().for_each(|row| row.role = Role::Row);
    let names = fold(&head.text);
    let names = cells(&names);
    let Some(column) = names.iter().position(|name| topic(name) == Topic::Blockers) else { return };
    // `| Blocked by | 01 |` is a label although it stands first.
    if let ([_, second], 0) = (&names[..], column)
        && topic(second) == Topic::Other
        && !rows.first().is_some_and(|row| starts_with_reference(cells(&row.text)[0]))
    {
        return;
    }
    head.text.clear();
    if let [row] = rows {
        let is_label = |name: &str| !matches!(topic(name), Topic::Other | Topic::Title);
        let pairs = names.iter().zip(cells(&row.text)).filter(|(name, cell)| is_label(name) && !cell.is_empty());
        let labels: Vec<_> = pairs.map(|(name, cell)| format!("{name}: {cell}")).collect();
        row.text = labels.join(" · ");
        return;
    }
    for row in rows {
        let mut cells: Vec<_> = cells(&row.text).into_iter().map(str::to_owned).collect();
        if let Some(cell) = cells.get_mut(column).filter(|cell| starts_with_reference(cell)) {
            cell.insert_str(0, "blocked by ");
        }
        row.text = format!("| {} |", cells.join(" | "));
    }
}
