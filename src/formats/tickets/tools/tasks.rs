//! The headings and tasks of a `tasks.md`, as spec-kit, OpenSpec and Kiro write them.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::Tool;
use crate::formats::pattern;
use crate::formats::tickets::words::fold;

#[derive(Debug)]
pub struct Heading {
    pub level: usize,
    /// The offset of its line.
    pub start: usize,
    /// `3` of `Phase 3: Search` or of `3. Search`.
    pub number: Option<String>,
    pub title: String,
}

#[derive(Debug)]
pub struct Task {
    /// The offset of its line.
    pub start: usize,
    pub line: usize,
    pub indent: usize,
    pub id: Option<String>,
    /// Its line, without the box and the id.
    pub title: String,
    pub mark: Mark,
    /// What its box holds.
    pub mark_range: Range<usize>,
    /// Whether it is optional or was given up, so that its ticket is done without it.
    pub is_waived: bool,
    /// The indices of the headings that it lies under, the outermost first.
    pub headings: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Open,
    Done,
    Unknown,
}

#[derive(Debug, Default)]
pub struct Outline {
    pub headings: Vec<Heading>,
    pub tasks: Vec<Task>,
    /// The start of a block of code that is never closed, and so hides the tasks below it.
    pub unclosed_fence: Option<usize>,
}

impl Outline {
    pub fn parse(tool: Tool, text: &str) -> Self {
        let hidden = code_and_comments(text);
        let (mut outline, mut above, mut next) = (Self::default(), Vec::<usize>::new(), 0);
        let unclosed = hidden.last().filter(|block| is_unclosed_fence(text, block));
        let mut may_wrap = false;
        for (index, line) in text.split_inclusive('\n').enumerate() {
            let start = next;
            next += line.len();
            let first = start + line.len() - line.trim_start().len();
            let is_hidden =
                hidden.get(hidden.partition_point(|range| range.end <= first)).is_some_and(|it| it.contains(&first));
            // OpenSpec counts a task wherever it stands, and would not archive a change with one left unticked.
            let mut task = task(line, start, index + 1);
            if task.take_if(|_| is_hidden && tool != Tool::Openspec).is_some() {
                outline.unclosed_fence = unclosed.filter(|block| block.contains(&first)).map(|block| block.start);
            }
            let goes_on = may_wrap && !is_hidden && task.is_none() && pattern!(r"^\s+[\w`(\x22']").is_match(line);
            may_wrap = task.is_some() || goes_on && !pattern!(r"^\s+(?:_|\d+[.)] )").is_match(line);
            if let Some(wrapped) = outline.tasks.last_mut().filter(|_| may_wrap && goes_on) {
                wrapped.title += &format!(" {}", fold(line).replace("**", "").trim());
            }
            if let Some(heading) = heading(line, start).filter(|_| !is_hidden) {
                above.retain(|&other| outline.headings[other].level < heading.level);
                if task.is_none() {
                    above.push(outline.headings.len());
                    outline.headings.push(heading);
                }
            }
            if let Some(mut task) = task {
                let parent = outline.tasks.iter().rfind(|other| other.indent < task.indent || other.headings != above);
                task.is_waived |= parent.is_some_and(|parent| parent.is_waived && parent.headings == above);
                outline.tasks.push(Task { headings: above.clone(), ..task });
            }
        }
        outline
    }
}

fn code_and_comments(text: &str) -> Vec<Range<usize>> {
    let hidden = Parser::new(text).into_offset_iter().filter(|(event, range)| match event {
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => true,
        Event::Start(Tag::HtmlBlock) => text[range.clone()].trim_start().starts_with("<!--"),
        _ => false,
    });
    hidden.map(|(_, range)| range).collect()
}

fn is_unclosed_fence(text: &str, block: &Range<usize>) -> bool {
    let is_fence = |line: &&str| line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
    let mut lines = text[block.clone()].trim_end().lines();
    lines.next().as_ref().is_some_and(is_fence) && !lines.next_back().as_ref().is_some_and(is_fence)
}

fn heading(line: &str, start: usize) -> Option<Heading> {
    let line = fold(line).replace("**", "");
    let (_, [hashes, text]) = pattern!(r"^ {0,3}(#{1,6})\s+(.*\S)").captures(&line)?.extract();
    let numbered = pattern!(
        r"(?ix) ^[^\w(]* (?: (?:phase|fase|stage|step|section|task|阶段|階段|フェーズ) (\s*\d+(?:\.\d+)*[a-z]?|\s+[a-z]) | (\d+(?:\.\d+)*[a-z]?) )
                (?: \s*[:.)、—–-]\s* | \s+ | $ ) (.*)"
    );
    let found = numbered.captures(text);
    let number = found.as_ref().and_then(|found| found.get(1).or(found.get(2))).map(|it| it.as_str().trim().to_owned());
    let title = found.as_ref().map(|found| &found[3]).filter(|title| !title.is_empty()).unwrap_or(text).to_owned();
    Some(Heading { level: hashes.len(), start, number, title })
}

fn task(line: &str, start: usize, number: usize) -> Option<Task> {
    let boxed = pattern!(
        r"^(\s*)(?:#{1,6}\s+(?:[-*+]\s*)?|[-*+－＊＋•・]\s*|\d+[.)]\s+)[\[［【](\s*(?:(?i:wip|todo|doing|done|blocked|in.progress)|[^\]］】\s]?\x{FE0F}?)\s*)[\]］】](.*)"
    );
    let found = boxed.captures(line)?;
    let (content, rest) = (found.get(2)?, fold(&found[3]).replace("**", ""));
    // Chinese and Japanese put no space after a number, and have their own marks for one.
    let rest = pattern!(r"^(\s*\d+(?:\.\d+)*)(?:[、。]|\.([^\x00-\x7F]))").replace(&rest, "$1. $2");
    let numbered = pattern!(
        r"(?ix) ^ (\\?\*)? \s* (?: [~`\[]* (?:task\s+)? (T-?\d+[a-z]?(?:[-.]\d+[a-z]?)* | \d+(?:\.\d+)*[a-z]?)
                  \.? (\\?\*)? [`\]]? (?: [:)]\s* | \s+ | $ ) )? (.*)"
    );
    let parts = numbered.captures(&rest)?;
    let id = parts.get(2).map(|id| id.as_str().to_owned());
    let mark = match fold(content.as_str()).trim() {
        _ if rest.starts_with('(') && !content.as_str().trim().is_empty() => return None,
        // Under a task, such a word more likely starts a note, as in `[DONE] 3 tests pass`.
        word if word.is_ascii()
            && word.len() > 1
            && !id.as_ref().is_some_and(|id| id.contains(['T', '.']) || found[1].is_empty()) =>
        {
            return None;
        }
        word if word.eq_ignore_ascii_case("done") => Mark::Done,
        word if word.eq_ignore_ascii_case("todo") => Mark::Open,
        "" | "-" | "~" | "/" => Mark::Open,
        "x" | "X" | "✓" | "✔" | "✅" => Mark::Done,
        // spec-kit's notes have a bullet that starts with `[P]`.
        _ if id.is_none() => return None,
        _ => Mark::Unknown,
    };
    // In small letters these words may be the task's own, as in `states (cancelled, paid)` or `scripts (deferred) in head`.
    let given_up = pattern!(
        r"(?x) (?:^|[(\[]|\s[—–-]) \W* (?: (?:SKIPPED|DEFERRED|CANCELL?ED) \s* [),]
                | (?i: (?:skipped|deferred|cancell?ed) \s* (?: $ | \)\s*(?:\W*$|[-—–:]) | [\]:;(—–] | -\s
                                                           | ,\s*(?:not?|see|too|out|will)\b | (?:to|until|because|for)\s ) ) )
              | ^\s*\S*\s*\((?i:skipped|deferred|cancell?ed)\)
              | ^\s*(?:\S+\s+)?~~.*~~\s*(?:$|[(—–-])"
    );
    Some(Task {
        start,
        line: number,
        indent: found[1].replace('\t', "    ").chars().count(),
        id,
        title: parts[4].trim().to_owned(),
        mark,
        mark_range: start + content.start()..start + content.end(),
        is_waived: parts.get(1).or(parts.get(3)).is_some() || given_up.is_match(rest.trim_end()),
        headings: Vec::new(),
    })
}
