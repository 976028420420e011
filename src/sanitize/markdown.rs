//! Builds Markdown in which others' text stays text.
//!
//! A report goes into pull requests, where GitHub acts on more than Markdown: `@name` notifies, and `closes #1` closes.
//! Escaping does not stop that, but a code span does, so such words are put into one.

use std::sync::LazyLock;

use regex::Regex;

use super::{brief, printable};

/// `text` as one line of prose. Its own code spans are kept, since they can do nothing.
pub fn prose(text: &str) -> String {
    static INERT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"`([^`]+)`|[!-_a-~]*(?i:@\w|#\d|://|www\.|gh-\d)[!-_a-~]*").expect("the pattern is valid")
    });
    let text = brief(text, usize::MAX);
    let (mut markdown, mut done) = (String::new(), 0);
    for found in INERT.captures_iter(&text) {
        let whole = found.get_match();
        markdown += &escape(&text[done..whole.start()]);
        // Two runs of backticks that touch would be read as one.
        if markdown.ends_with('`') {
            markdown.push(' ');
        }
        markdown += &code(found.get(1).unwrap_or(whole).as_str());
        done = whole.end();
    }
    markdown + &escape(&text[done..])
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let in_word =
            || text[..at].ends_with(char::is_alphanumeric) && text[at + 1..].starts_with(char::is_alphanumeric);
        if "\\`*[]<>~&$".contains(c) || c == '_' && !in_word() || at == 0 && "#-+".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// `text` as a code span. Of several lines, the first is shown.
pub fn code(text: impl ToString) -> String {
    let text = printable(&text.to_string());
    let text = text.trim().split_once('\n').map_or(text.trim().to_owned(), |(first, _)| format!("{first} …"));
    match fence(&text, 1) {
        _ if text.is_empty() => text,
        fence if fence.len() == 1 => format!("`{text}`"),
        fence => format!("{fence} {text} {fence}"),
    }
}

/// `text` as a code block inside a list item.
pub fn block(text: &str) -> String {
    let text = printable(text);
    let fence = fence(&text, 3);
    let lines: String = text.trim_end().lines().map(|line| format!("  {line}\n")).collect();
    format!("\n  {fence}text\n{lines}  {fence}\n")
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// An address as a link, if it is a plain web address.
pub fn link(url: &str) -> String {
    if is_web_address(url) { format!("<{url}>") } else { code(url) }
}

pub fn is_web_address(url: &str) -> bool {
    let plain = |c: char| c.is_ascii_graphic() && !"<>\"'`\\|".contains(c);
    (url.starts_with("https://") || url.starts_with("http://")) && url.chars().all(plain)
}

/// A table of cells that are Markdown already. Columns with nothing in them are left out.
pub fn table<const N: usize>(head: [&str; N], rows: &[[String; N]]) -> String {
    let used: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let line = |cell: &dyn Fn(usize) -> String| {
        format!("| {} |\n", used.iter().map(|&column| cell(column)).collect::<Vec<_>>().join(" | "))
    };
    let body: String = rows.iter().map(|row| line(&|column| row[column].replace('|', "\\|"))).collect();
    line(&|column| head[column].to_owned()) + &line(&|_| "---".to_owned()) + &body
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn mentions_and_closing_words_cannot_act() {
        let shown = prose("Closes #12, cc @team: see https://x.example/a and `my_fn` in a_b <b>");
        assert_eq!(shown, "Closes `#12,` cc `@team:` see `https://x.example/a` and `my_fn` in a_b \\<b\\>");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_text_changes_the_structure_around_it(
            text in r"(`|``|\\|\||\*|_|\[a\]\(b\)|<b>|<!--|@a|#1|~~|!|\n|\n# | |a|中|://){0,12}",
        ) {
            let cells = [[prose(&text), code(&text), "end".to_owned()]];
            let markdown = format!("{}\n- x: {}\n{}\nend", table(["a", "b", "c"], &cells), prose(&text), block(&text));
            let events: Vec<_> = Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).collect();
            let ours = |event: &Event| match event {
                Event::Start(tag) => matches!(tag, Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell
                    | Tag::List(_) | Tag::Item | Tag::Paragraph | Tag::CodeBlock(_)),
                other => matches!(other, Event::End(_) | Event::Text(_) | Event::Code(_)),
            };
            prop_assert!(events.iter().all(ours), "{markdown}\n{events:?}");
            prop_assert_eq!(events.iter().filter(|event| **event == Event::Text("end".into())).count(), 2, "{}", markdown);
        }
    }
}
