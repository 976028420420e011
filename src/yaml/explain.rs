//! Turns the parser's complaints, which speak of tokens and contexts, into what the author most likely did.

use std::sync::Arc;

use crate::problem::{Code, Place, Problem, Source};

/// The problem for the parser's `complaint` at byte `at`.
pub fn explain(source: &Arc<Source>, complaint: &str, at: Option<usize>) -> Problem {
    let text = &source.text;
    let problem = |at: usize, message: &str, help: &str| {
        Problem::error(Code::YamlSyntax, message).help(help).at(source, Place::Bytes(at..at))
    };
    if complaint.contains("control characters") {
        let at = text.find(|c: char| c.is_control() && !c.is_whitespace()).unwrap_or_default();
        return problem(at, "the file holds a control character", "remove it, and save the file as UTF-8");
    }
    if complaint.contains("more than one document") {
        let at = text.trim_end().trim_end_matches('-').rfind("\n---").map_or(0, |at| at + 1);
        return problem(at, "the file holds more than one YAML document", "remove this `---`, or split the file");
    }
    let at = at.unwrap_or_default();
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    // A line without its colon is noticed only on the next one.
    let previous = text[..start].trim_end().rfind('\n').map_or(0, |end| end + 1);
    for start in [start, previous] {
        let line = text[start..].lines().next().unwrap_or_default();
        if let Some((key, _)) = line.split_once('：').filter(|(key, _)| is_key(key)) {
            return problem(
                start + key.len(),
                "this colon is a full-width `：`",
                "write `: `, a plain colon and a space",
            );
        }
        if let Some((key, rest)) = line.split_once(':')
            && is_key(key)
            && rest.starts_with(|c: char| c != ' ' && c != '\t' && c != '/')
        {
            return problem(start + key.len(), "this colon has no plain space after it", "write `key: value`");
        }
    }
    let indent = &line[..line.len() - line.trim_start().len()];
    if let Some(odd) = indent.find(|c| c != ' ') {
        let what = if indent[odd..].starts_with('\t') { "a tab" } else { "a full-width or no-break space" };
        return problem(start + odd, &format!("this line is indented with {what}"), "indent with plain spaces");
    }
    if line.starts_with("```") {
        return problem(start, "this is a Markdown code fence", "remove the fences around the YAML");
    }
    let first = text.lines().find(|line| !line.trim().is_empty() && !line.starts_with(['#', '%', '-']));
    if let Some(title) = first.filter(|line| !line.contains([':', '[', '{']) && complaint.contains("mapping values")) {
        let at = text.find(title).unwrap_or_default();
        return problem(at, "this line is not a `key: value`", "start a title or a comment with `#`");
    }
    let bare_template = [": {{", "- {{", "[{{", ", {{", ": {%"].iter().find_map(|opening| {
        let brace = line.find(opening)? + opening.len() - 2;
        line[..brace].matches(['"', '\'']).count().is_multiple_of(2).then_some(start + brace)
    });
    if let Some(brace) = bare_template {
        let help = "put the whole value in quotes: \"{{ … }}\"; a condition needs no braces at all";
        return problem(brace, "YAML reads a value that starts with `{` as a map", help);
    }
    let help = match complaint {
        _ if complaint.contains("mapping values are not allowed") => {
            "put a value that holds `: ` in quotes, and line each key up with its siblings"
        }
        _ if complaint.contains("unknown anchor") => {
            "define it earlier with `&name`, or quote a value that starts with `*`"
        }
        _ if complaint.contains("scanning an alias") => "put a value that starts with `*` in quotes",
        _ if complaint.contains("escape") => {
            "in double quotes a backslash is written `\\\\`; single quotes take it as it is"
        }
        _ if complaint.contains("quoted scalar") => "close the quote",
        _ if complaint.contains("flow") => "close each `[` and `{`, and quote items that hold `,`, `[` or `{`",
        _ if complaint.contains("cannot start any token") => "put a value that starts with this character in quotes",
        _ => "line each key up with its siblings; a value that starts with a quote must end with it",
    };
    // The first place is the one that we point at. A second one, where the construct began, is worth keeping.
    let message = match complaint.split_once(" at line ") {
        Some((what, rest)) => format!("{what}{}", rest.find(',').map_or("", |context| &rest[context..])),
        None => complaint.to_owned(),
    };
    problem(at, &format!("this is not valid YAML: {message}"), help)
}

fn is_key(text: &str) -> bool {
    let key = text.trim_start_matches([' ', '-']);
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
