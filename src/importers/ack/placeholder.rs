//! Finds the `<…>` that a template leaves for a person to fill in.

use std::ops::Range;

use crate::formats::pattern;
use crate::problem::{Code, Problem};

/// The tags that people use in Markdown.
const TAGS: &str =
    "a b br center code details div em hr i img kbd li ol p pre span strong sub summary sup table td th tr u ul";

/// The first placeholder. `Vec<String>`, `a < b > c`, links and HTML are none.
pub fn find(text: &str) -> Option<Range<usize>> {
    let angled = pattern!(r"(?:^|[^A-Za-z0-9_<])(<[^\s<>/!&=-](?:[^<>\n]*[^\s<>])?>)");
    let is_markup = |inner: &str| {
        let tag = inner.split([' ', '/']).next().unwrap_or_default();
        inner.contains("://") || inner.contains('@') || TAGS.split(' ').any(|known| known.eq_ignore_ascii_case(tag))
    };
    let angled = angled.captures_iter(text).filter_map(|found| found.get(1));
    angled.map(|found| found.range()).find(|range| !is_markup(&text[range.start + 1..range.end - 1]))
}

pub fn problem(written: &str) -> Problem {
    Problem::error(Code::AckPlaceholder, format!("the placeholder `{written}` is not filled in"))
        .help("write the project's real value, or `n/a` where there is none")
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_links_and_markup_are_no_placeholders() {
        for text in
            ["Vec<String>", "sort < in > out", "<https://example.com>", "a<br>b", "<br/>", "<!-- x -->", "x 2>&1 <&3"]
        {
            assert_eq!(super::find(text), None, "{text}");
        }
        for text in ["<name>", "http://localhost:<port>", "项目：<项目名>", "<...>", "npm run <test script>"] {
            assert!(super::find(text).is_some(), "{text}");
        }
    }
}
