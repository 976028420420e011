//! The facts that `project.md` can state. Each is a list item, a table row or a line that starts with its label.

use pulldown_cmark::{Event, Parser};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    SourcePaths,
    SpecPaths,
    TestPaths,
    ProductDocs,
    Setup,
    WhiteBox,
    BlackBox,
    BaseUrl,
    DeveloperPaths,
    DeveloperCommands,
    TesterPaths,
    TesterCommands,
    Protected,
}

/// Each fact's labels. The first is the one that `init` writes.
const LABELS: [(Fact, &[&str]); 13] = [
    (Fact::SourcePaths, &["Source paths", "source path", "source", "源码路径", "源码"]),
    (Fact::SpecPaths, &["Spec paths", "spec path", "specs", "规格路径", "规格"]),
    (Fact::TestPaths, &["Test paths", "test path", "tests", "测试路径"]),
    (Fact::ProductDocs, &["Product documents", "product docs", "产品文档"]),
    (Fact::Setup, &["Setup command", "安装命令"]),
    (Fact::WhiteBox, &["White-box command", "Developer white-box command", "白盒命令", "Developer 白盒命令"]),
    (Fact::BlackBox, &["Black-box command", "Test black-box command", "黑盒命令", "Test 黑盒命令"]),
    (Fact::BaseUrl, &["Base URL", "服务地址"]),
    (Fact::DeveloperPaths, &["Developer may change", "Developer 可修改"]),
    (Fact::DeveloperCommands, &["Developer may run", "Developer 可执行"]),
    (Fact::TesterPaths, &["Test may change", "Test 可修改"]),
    (Fact::TesterCommands, &["Test may run", "Test 可执行"]),
    (Fact::Protected, &["Nobody may change", "protected paths", "禁止修改"]),
];

impl Fact {
    pub fn label(self) -> &'static str {
        LABELS.iter().find(|(fact, _)| *fact == self).map_or("", |(_, labels)| labels[0])
    }

    fn is_paths(self) -> bool {
        !self.is_single() && !matches!(self, Self::DeveloperCommands | Self::TesterCommands)
    }

    pub fn is_single(self) -> bool {
        matches!(self, Self::Setup | Self::WhiteBox | Self::BlackBox | Self::BaseUrl | Self::ProductDocs)
    }
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// A line with those that it wraps over, and the items of the list below it, as one line.
pub fn unwrapped(line: &str, below: &[&str]) -> String {
    let item =
        |line: &str| ["- ", "* ", "+ "].iter().find_map(|marker| line.trim().strip_prefix(marker)).map(str::to_owned);
    let opens_a_list = item(line).is_none() && line.trim_end().trim_end_matches('*').ends_with([':', '：']);
    let mut whole = line.trim_end().to_owned();
    for next in below.iter().filter(|next| !next.trim().is_empty()) {
        let is_wrapped =
            whole.ends_with([',', '，', '、']) && !next.trim_start().starts_with('#') && item(next).is_none();
        let belongs = indent(next) > indent(line) || is_wrapped || opens_a_list && item(next).is_some();
        if !belongs || fact(next).is_some() {
            break;
        }
        whole.extend(item(next).map_or([" ".to_owned(), next.trim().to_owned()], |value| [", ".to_owned(), value]));
    }
    whole
}

/// The fact that a line states. Its values are the code spans, or without any the words after the label. In a list,
/// a lone word between commas counts even if its backticks were forgotten.
pub fn fact(line: &str) -> Option<(Fact, Vec<String>)> {
    let line = line.trim();
    let (label, rest) = match line.strip_prefix('|') {
        Some(row) => {
            row.split_once('|').map(|(label, rest)| (label, rest.trim_end_matches('|').replace("\\|", "|")))?
        }
        None => line.split_once([':', '：']).map(|(label, rest)| (label, rest.to_owned()))?,
    };
    let bare =
        |label: &str| label.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect::<String>();
    let label = bare(label);
    let (fact, _) = LABELS.iter().find(|(_, labels)| labels.iter().any(|known| bare(known) == label))?;
    let rest = rest.trim().trim_start_matches("** ").trim_start_matches("**, ").trim_start_matches([' ', ',']);
    let is_none = |value: &str| ["n/a", "none", "无", "-", ""].contains(&value.to_lowercase().as_str());
    let is_gap = |c| !fact.is_single() && matches!(c, ',' | '，' | '、');
    let (mut values, mut around) = (Vec::new(), rest.to_owned());
    for (event, range) in Parser::new(rest).into_offset_iter() {
        if let Event::Code(code) = event {
            values.extend(
                code.split(|c| fact.is_paths() && is_gap(c) && !code.contains('{'))
                    .map(|value| value.trim().to_owned()),
            );
            around.replace_range(range.clone(), &"`".repeat(range.len()));
        }
    }
    let words = around.split(is_gap).map(|value| value.trim().to_owned());
    if rest.to_lowercase().starts_with("n/a") {
        values.clear();
    } else if values.is_empty() {
        values = words.collect();
    } else if fact.is_paths() {
        values.extend(words.filter(|word| word.is_ascii() && !word.contains([' ', '`', '(', ')']) && word != "etc."));
    }
    values.retain(|value| !is_none(value));
    Some((*fact, values))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fact_reads_the_same_however_it_is_typed() {
        for line in [
            "- White-box command: `a | b`",
            "* **White-box command:** `a | b` (fast)\r\n",
            "1. WHITEBOX COMMAND: a | b",
            "| White-box command | `a \\| b` |",
            "- Developer 白盒命令：`a | b`",
        ] {
            assert_eq!(fact(line), Some((Fact::WhiteBox, vec!["a | b".to_owned()])), "{line}");
        }
        assert_eq!(fact("- 源码路径：src、lib"), Some((Fact::SourcePaths, vec!["src".to_owned(), "lib".to_owned()])));
        assert_eq!(fact("- Base URL: N/A (see `README`)"), Some((Fact::BaseUrl, Vec::new())));
    }

    #[test]
    fn no_path_of_a_list_is_lost_however_it_is_laid_out() {
        for text in [
            "- Nobody may change: `a`, `b/`\n- Owner: `c`",
            "- Nobody may change:\n  - `a`\n\n  - b/\n- `c`",
            "- **Nobody may change:**\n  - a\n  - b/\n\nSee `c`.",
            "Nobody may change:\n\n- `a`\n- `b/`\n- Source paths: `c`",
            "- Nobody may change: `a`,\n  `b/`\n",
            "- Nobody may change: `a`,\n`b/`\nand see `c`",
            "- Nobody may change: `a`, b/",
            "- Nobody may change: `a, b/` (generated, mostly)",
        ] {
            let lines: Vec<_> = text.split_inclusive('\n').collect();
            let found = fact(&unwrapped(lines[0], &lines[1..]));
            assert_eq!(found, Some((Fact::Protected, vec!["a".to_owned(), "b/".to_owned()])), "{text}");
        }
    }
}
