//! Closes and comments on a ticket that is a file. The rest of the file stays as it is, line ends included.

use super::page::Page;
use super::status::{Standing, word};
use super::words::pattern;
use super::{Conventions, State};
use crate::problem::{Problem, Source};

/// The ticket `file`, which holds `current`, with the status `done`. One that is closed stays as it is.
pub fn close(file: &str, current: &[u8]) -> Result<Vec<u8>, Problem> {
    edit(file, current, |page| {
        let mut lines: Vec<_> = page.text.split('\n').map(str::to_owned).collect();
        let open = page.statuses.iter().filter(|(_, written)| Standing::of(&word(written)).state() != State::Done);
        for (index, written) in open {
            lines[*index] = with_status_done(&lines[*index], written);
        }
        if page.statuses.is_empty() {
            let heading = lines.iter().position(|line| line.starts_with("# "));
            lines.insert(heading.map_or(0, |heading| heading + 1), "\nStatus: done\n".to_owned());
        }
        let text = lines.join("\n");
        let is_done =
            |(_, written): &(usize, String)| Conventions::default().status(written).standing.state() == State::Done;
        let statuses = Page::parse(&text).statuses;
        (!statuses.is_empty() && statuses.iter().all(is_done)).then_some(text).ok_or("its status cannot be rewritten")
    })
}

/// The ticket or spec `file` with `body` under `## Comments`, unless a comment with this `marker`, any text, is there.
pub fn comment(file: &str, current: &[u8], body: &str, marker: &str) -> Result<Vec<u8>, Problem> {
    edit(file, current, |page| {
        let marker = format!("<!-- runner:{} -->", &crate::digest::of_bytes(marker)[..16]);
        if page.text.contains(&marker) {
            return Ok(page.text.clone());
        }
        let heading = if page.ends_in_log { "" } else { "## Comments\n\n" };
        // Quoted, and with its headings and fences escaped, the comment cannot start a section of the ticket.
        let quote = |line| format!("> {}", pattern!(r"^([\s>*+-]*)([#`~=-]{3}|#|[=-]+\s*$)").replace(line, r"$1\$2"));
        let quoted: Vec<_> = body.trim().split(['\n', '\r']).map(quote).collect();
        Ok(format!("{}\n\n{heading}{marker}\n{}\n", page.text.trim_end(), quoted.join("\n")))
    })
}

/// The answer to a `write` step.
pub fn not_written() -> Problem {
    Problem::error("tickets", "`write` cannot edit tickets").help("use `publish` with `close` or `comment`")
}

fn with_status_done(line: &str, written: &str) -> String {
    let words: Vec<_> = word(written).split('-').map(regex::escape).collect();
    let value = regex::Regex::new(&format!("(?i){}", words.join("[-_ ]+"))).ok();
    match value.and_then(|value| value.find_iter(line).last().map(|found| found.range())) {
        Some(range) if !range.is_empty() => format!("{}done{}", &line[..range.start], &line[range.end..]),
        _ => "Status: done".to_owned(),
    }
}

fn edit(
    file: &str,
    current: &[u8],
    change: impl FnOnce(&Page) -> Result<String, &'static str>,
) -> Result<Vec<u8>, Problem> {
    let refuse = |why| Problem::error("tickets", format!("cannot edit `{file}`: {why}"));
    let source = Source::decode(file, current);
    if source.text.contains('\u{FFFD}') {
        return Err(refuse("it is not UTF-8 text"));
    }
    let page = Page::parse(&source.text);
    let text = change(&page).map_err(refuse)?;
    if text == page.text {
        return Ok(current.to_vec());
    }
    let text = if source.text.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
    let mark = if encoding_rs::Encoding::for_bom(current).is_some() { "\u{FEFF}" } else { "" };
    Ok(format!("{mark}{text}").into_bytes())
}
