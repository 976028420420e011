//! `project.md`: prose for every role, with facts that are checked and enforced.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use pulldown_cmark::{Event, Parser, Tag};

use super::fact::Fact;
use super::statement::{self, Statement, indent};
use super::{Project, placeholder};
use crate::policy::Globs;
use crate::problem::{Code, Place, Problem, Problems, Source};

/// The facts without which set-up is partial.
const REQUIRED: [Fact; 3] = [Fact::SourcePaths, Fact::WhiteBox, Fact::BlackBox];

pub struct Overlay {
    source: Arc<Source>,
    /// Each fact's values, which are none for `n/a`, and its line.
    facts: BTreeMap<Fact, (Vec<String>, Range<usize>)>,
    pub problems: Problems,
}

impl Overlay {
    pub fn read(source: Arc<Source>, project: &Project) -> Self {
        let mut overlay = Self { source: Arc::clone(&source), facts: BTreeMap::new(), problems: Problems::new() };
        let (unread, code) = examples(&source.text);
        let (mut start, mut unlabelled, mut near_misses) = (0, Vec::new(), Vec::new());
        let lines: Vec<_> = source.text.split_inclusive(['\n', '\r']).collect();
        for (index, line) in lines.iter().enumerate() {
            let at = start..start + line.trim_end().len();
            start += line.len();
            if unread.iter().any(|range| range.contains(&(at.start + indent(line)))) {
                continue;
            }
            let (mut fact, left) = (statement::read(line, &lines[index + 1..]), placeholder::find(line));
            let is_labelled = fact.as_ref().is_some_and(|stated| stated.is_labelled);
            let is_quoted = |left: &Range<usize>| code.iter().any(|range| range.contains(&(at.start + left.start)));
            if let Some(left) = left.clone().filter(|left| is_labelled || !is_quoted(left)) {
                overlay.add(at.start + left.start..at.start + left.end, placeholder::problem(&line[left]));
                overlay.facts.extend(fact.map(|stated| (stated.fact, (Vec::new(), at))));
            } else if let Some(stated) = fact.take_if(|stated| !stated.is_blank && left.is_none()) {
                if is_labelled { overlay.set(stated, at) } else { unlabelled.push((stated, at)) }
            } else {
                near_misses.extend(fact.map(|blank| blank.fact).or_else(|| Fact::started(line)).map(|fact| (fact, at)));
            }
        }
        unlabelled.retain(|(stated, _)| !overlay.facts.contains_key(&stated.fact));
        unlabelled.into_iter().for_each(|(stated, at)| overlay.extend(stated, at));
        near_misses.into_iter().for_each(|(fact, at)| overlay.near_miss(fact, at));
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

    /// A line that names a fact and gives no value of it. That is harmless if another line does, as below a heading.
    fn near_miss(&mut self, fact: Fact, at: Range<usize>) {
        if REQUIRED.contains(&fact) {
            self.facts.entry(fact).or_insert((Vec::new(), at));
        } else if !self.facts.contains_key(&fact) {
            let unread = Problem::warning(
                Code::AckProject,
                format!("this line gives `{}` no value, so it is not enforced", fact.label()),
            );
            self.add(at, unread.help(format!("write ``- {}: `…` ``, or `n/a`", fact.label())));
        }
    }

    /// Takes a heading or a line without a colon. Several add up to one list, and of single values the first counts.
    fn extend(&mut self, mut stated: Statement, at: Range<usize>) {
        if !(stated.fact.is_single() && self.facts.contains_key(&stated.fact)) {
            stated.values.splice(..0, self.facts.remove(&stated.fact).into_iter().flat_map(|(values, _)| values));
            self.set(stated, at);
        }
    }

    fn set(&mut self, Statement { fact, values, unclear, .. }: Statement, at: Range<usize>) {
        if let Some(words) = unclear {
            let unclear = Problem::error(
                Code::AckProject,
                format!("`{}` is a plain list, so “{words}” cannot be enforced", fact.label()),
            );
            let help =
                "put each value between backticks, a remark in brackets, and exceptions under `Nobody may change`";
            self.add(at.clone(), unclear.help(help));
        }
        if self.facts.get(&fact).is_some_and(|(first, _)| *first != values) {
            let twice = Problem::error(Code::AckProject, format!("`{}` is given twice, differently", fact.label()));
            return self.add(at, twice.help("keep one of the two lines"));
        }
        if fact.is_single() && values.len() > 1 {
            let several = Problem::error(Code::AckProject, format!("`{}` takes one value", fact.label()));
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
            let unset = Problem::warning(Code::AckUnset, format!("`{}` is still to be set", fact.label()));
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
    let wrong = |why: &str| Some(Problem::error(Code::AckProject, format!("`{value}` {why}")));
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
            Problem::warning(Code::AckProject, format!("the project has no `{value}`"))
                .help("correct it, or write `n/a`"),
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
