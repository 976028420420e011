//! `project.md`: prose for every role, with facts that are enforced. A fact is a list item, a table row or a line that
//! starts with its label.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use pulldown_cmark::{Event, Parser, Tag};

use super::{Project, placeholder};
use crate::policy::Globs;
use crate::problem::{Place, Problem, Problems, Source};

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

/// The facts without which set-up is partial.
const REQUIRED: [Fact; 3] = [Fact::SourcePaths, Fact::WhiteBox, Fact::BlackBox];

pub struct Overlay {
    source: Arc<Source>,
    /// Each fact's values, which are none for `n/a`, and its line.
    facts: BTreeMap<Fact, (Vec<String>, Range<usize>)>,
    pub problems: Problems,
}

impl Fact {
    fn label(self) -> &'static str {
        LABELS.iter().find(|(fact, _)| *fact == self).map_or("", |(_, labels)| labels[0])
    }

    fn is_paths(self) -> bool {
        !self.is_single() && !matches!(self, Self::DeveloperCommands | Self::TesterCommands)
    }

    fn is_single(self) -> bool {
        matches!(self, Self::Setup | Self::WhiteBox | Self::BlackBox | Self::BaseUrl | Self::ProductDocs)
    }
}

impl Overlay {
    pub fn read(source: Arc<Source>, project: &Project) -> Self {
        let mut overlay = Self { source: Arc::clone(&source), facts: BTreeMap::new(), problems: Problems::new() };
        let (unread, code) = examples(&source.text);
        let mut start = 0;
        let lines: Vec<_> = source.text.split_inclusive(['\n', '\r']).collect();
        for (index, line) in lines.iter().enumerate() {
            let at = start..start + line.trim_end().len();
            start += line.len();
            if unread.iter().any(|range| range.contains(&(at.start + indent(line)))) {
                continue;
            }
            let fact = fact(line).and_then(|_| fact(&unwrapped(line, &lines[index + 1..])));
            let is_quoted = |left: &Range<usize>| code.iter().any(|range| range.contains(&(at.start + left.start)));
            if let Some(left) = placeholder::find(line).filter(|left| fact.is_some() || !is_quoted(left)) {
                overlay.add(at.start + left.start..at.start + left.end, placeholder::problem(&line[left]));
                overlay.facts.extend(fact.map(|(fact, _)| (fact, (Vec::new(), at))));
            } else if let Some((fact, values)) = fact {
                overlay.set(fact, values, at);
            }
        }
        overlay.check(project);
        overlay
    }

    pub fn text(&self) -> String {
        self.source.with_lf()
    }

    pub fn all(&self, fact: Fact) -> Vec<String> {
        self.facts.get(&fact).map(|(values, _)| values.clone()).unwrap_or_default()
    }

    pub fn one(&self, fact: Fact) -> Option<String> {
        self.all(fact).into_iter().next()
    }

    /// The labels of the required facts that have no value.
    pub fn unset(&self) -> Vec<&'static str> {
        REQUIRED.into_iter().filter(|fact| self.one(*fact).is_none()).map(Fact::label).collect()
    }

    fn set(&mut self, fact: Fact, values: Vec<String>, at: Range<usize>) {
        if self.facts.get(&fact).is_some_and(|(first, _)| *first != values) {
            let twice = Problem::error("ack-project", format!("`{}` is given twice, differently", fact.label()));
            return self.add(at, twice.help("keep one of the two lines"));
        }
        if fact.is_single() && values.len() > 1 {
            let several = Problem::error("ack-project", format!("`{}` takes one value", fact.label()));
            self.add(at.clone(), several.help("put only the value between backticks; join commands with `&&`"));
        }
        self.facts.insert(fact, (values, at));
    }

    fn check(&mut self, project: &Project) {
        let mut found = Vec::new();
        for (fact, (values, at)) in &self.facts {
            let judged = values.iter().filter_map(|value| judge(*fact, value, project));
            found.extend(judged.map(|problem| (at.clone(), problem)));
        }
        found.into_iter().for_each(|(at, problem)| self.add(at, problem));
        for fact in REQUIRED.into_iter().filter(|fact| self.facts.get(fact).is_none_or(|(values, _)| values.is_empty()))
        {
            let place = self.facts.get(&fact).map_or(Place::File, |(_, at)| Place::Bytes(at.clone()));
            if matches!(&place, Place::Bytes(at) if placeholder::find(&self.source.text[at.clone()]).is_some()) {
                continue;
            }
            let unset = Problem::warning("ack-unset", format!("`{}` is still to be set", fact.label()));
            self.problems
                .push(unset.help(format!("write a line ``- {}: `…` ``", fact.label())).at(&self.source, place));
        }
    }

    fn add(&mut self, at: Range<usize>, problem: Problem) {
        self.problems.push(problem.at(&self.source, Place::Bytes(at)));
    }
}

/// What is wrong with one value of a fact.
fn judge(fact: Fact, value: &str, project: &Project) -> Option<Problem> {
    let wrong = |why: &str| Some(Problem::error("ack-project", format!("`{value}` {why}")));
    match fact {
        Fact::BaseUrl => {
            let host = value.split_once("://").map(|(_, rest)| rest).filter(|rest| !rest.is_empty());
            let is_url = host.is_some() && !value.contains(char::is_whitespace);
            wrong("is not a URL")
                .filter(|_| !is_url)
                .map(|problem| problem.help("write it like http://HOST:PORT, or `n/a`"))
        }
        Fact::Setup | Fact::WhiteBox | Fact::BlackBox => {
            wrong("is not a whole command: a quote is not closed").filter(|_| shlex::split(value).is_none())
        }
        Fact::DeveloperCommands | Fact::TesterCommands => None,
        _ if value.starts_with('/') || value.split('/').any(|name| name == "..") => wrong("lies outside the project"),
        _ if Globs::try_from(vec![value.to_owned()]).is_err() => wrong("is not a path or a glob"),
        Fact::SourcePaths | Fact::SpecPaths | Fact::TestPaths if !project.has(value) => Some(
            Problem::warning("ack-project", format!("the project has no `{value}`")).help("correct it, or write `n/a`"),
        ),
        _ => None,
    }
}

/// Where the text has code blocks and comments, which hold no facts, and where it has code spans.
fn examples(text: &str) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
    let (mut unread, mut code) = (Vec::new(), Vec::new());
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => unread.push(range),
            Event::Start(Tag::HtmlBlock) if text[range.clone()].trim_start().starts_with("<!--") => unread.push(range),
            Event::Code(_) => code.push(range),
            _ => {}
        }
    }
    (unread, code)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// A line with those that it wraps over, and the items of the list below it, as one line.
fn unwrapped(line: &str, below: &[&str]) -> String {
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
fn fact(line: &str) -> Option<(Fact, Vec<String>)> {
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
