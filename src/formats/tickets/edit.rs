//! Closes and comments on a ticket that is a file. The rest of the file stays as it is, line ends included.

use std::ops::Range;

use super::markup::front_matter;
use super::page::Page;
use super::status::{Standing, UNTICKED, word};
use super::words::essence;
use super::{Conventions, State};
use crate::formats::pattern;
use crate::problem::{Code, Problem, Source};

/// How many statuses are rewritten, and how many places are tried for each. Every try reads the whole ticket.
const MOST_PLACES: usize = 8;

/// The ticket `file`, which holds `current`, with the status `done`. One that is closed stays as it is.
pub fn close(file: &str, current: &[u8]) -> Result<Vec<u8>, Problem> {
    edit(file, current, |page| {
        let conventions = Conventions::default();
        let mut text = if page.statuses.is_empty() { with_new_status(&page.text) } else { page.text.clone() };
        for (place, (line, written)) in page.statuses.iter().enumerate().take(MOST_PLACES) {
            let standing = conventions.status(written).standing;
            // A further label that means nothing here, such as `State: kept in the store`, is no status.
            let is_status = standing != Standing::Unknown || word(written) == word(&page.statuses[0].1);
            if is_status && standing.state() != State::Done {
                text = with_status_done(&text, place, *line, &word(written)).unwrap_or(text);
            }
        }
        let (status, _) = conventions.status_of_page(&Page::parse(&text));
        (status.standing.state() == State::Done).then_some(text).ok_or("its status cannot be rewritten")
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
    Problem::error(Code::Tickets, "`write` cannot edit tickets").help("use `publish` with `close` or `comment`")
}

/// `text` with a status below its front matter and its title.
fn with_new_status(text: &str) -> String {
    let body = front_matter(text).len();
    let title = pattern!(r"\A\s*(?:# .*|.+\n=+ *)(?:\n|\z)").find(&text[body..]);
    let (above, below) = text.split_at(body + title.map_or(0, |title| title.end()));
    let before = if above.is_empty() { "" } else { "\n" };
    let after = if below.starts_with('\n') { "" } else { "\n" };
    format!("{above}{before}Status: done\n{after}{below}")
}

/// `text` with `done` for its status number `place`. The same word may stand in a remark or a comment on that line, so
/// each spelling of it is tried until the status has changed.
fn with_status_done(text: &str, place: usize, line: usize, status: &str) -> Option<String> {
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let spellings = spellings(text[start..].lines().next()?, status);
    let mut edits = spellings.into_iter().flat_map(|range| {
        let before = unticked(&text[start..start + range.start]);
        // A remark on the old status, such as `(partially built)`, must not read as a hedge on the new one.
        let words = ["done".to_owned(), format!("done (was {})", &text[start + range.start..start + range.end])];
        words.map(|done| [&text[..start], &before, &done, &text[start + range.end..]].concat())
    });
    let is_done =
        |written: &str| word(written) == "done" && Conventions::default().status(written).standing == Standing::Built;
    edits.find(|text| Page::parse(text).statuses.get(place).is_some_and(|(_, written)| is_done(written)))
}

/// The start of a line, without a mark such as `☐` between its last word and its end.
fn unticked(before: &str) -> String {
    let split = UNTICKED.iter().filter_map(|mark| before.rsplit_once(mark));
    let mut last = split.filter(|(_, after)| !after.contains(|c: char| c.is_alphanumeric() || c == '|'));
    last.next().map_or(before.to_owned(), |(head, after)| [head, after.trim_start_matches(['\u{FE0F}', ' '])].concat())
}

/// Where `line` has the letters of `status`, whatever their case and width and whatever joins them.
fn spellings(line: &str, status: &str) -> Vec<Range<usize>> {
    let letters: Vec<_> = line.match_indices(char::is_alphanumeric).collect();
    let wanted = essence(status);
    let ranges = letters.windows(wanted.chars().count().max(1)).map(|window| {
        let (last, letter) = window[window.len() - 1];
        window[0].0..last + letter.len()
    });
    ranges.filter(|range| essence(&line[range.clone()]) == wanted).take(MOST_PLACES).collect()
}

fn edit(
    file: &str,
    current: &[u8],
    change: impl FnOnce(&Page) -> Result<String, &'static str>,
) -> Result<Vec<u8>, Problem> {
    let refuse = |why| Problem::error(Code::Tickets, format!("cannot edit `{file}`: {why}"));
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
