//! The parts of one ticket's Markdown: its heading, labels, criteria and the text of its blockers.

use super::criteria::{self, Criteria};
use super::lines::{Block, Form, blocks, is_item};
use super::markup::{cells, code};
use super::words::{self, Topic, fold, starts_with_reference};
use crate::formats::pattern;

#[derive(Debug, Default)]
pub struct Page {
    /// With LF line ends.
    pub text: String,
    pub heading: String,
    /// The values of the status labels that count, each with the index of its line.
    pub statuses: Vec<(usize, String)>,
    pub labels: Vec<String>,
    /// The words of every type or mode that it gives.
    pub kinds: Vec<String>,
    pub parent: String,
    pub blockers: Vec<Entry>,
    /// Blockers, or else libraries.
    pub dependencies: Vec<Entry>,
    pub blocks: Vec<Entry>,
    /// The words "blocked by", wherever they stand. They show whether a blocker was missed.
    pub claims: Vec<Claim>,
    pub criteria: Vec<String>,
    /// The lines that say what is wanted: not the status, the ticks or the discussion.
    pub substance: String,
    /// Whether the last section is one for comments.
    pub ends_in_log: bool,
}

/// One list item or paragraph about blockers, folded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub text: String,
    /// Whether it must name tickets. If not, it may as well be a remark.
    pub strict: bool,
}

/// A sentence that says "blocked by".
#[derive(Debug)]
pub struct Claim {
    /// The number of the ticket that it speaks of, if it gives one.
    pub subject: Option<String>,
    /// The start of what follows those words.
    pub blockers: String,
}

/// The level of a section that a label opens: below that of every heading.
const LABEL_LEVEL: usize = 7;

impl Page {
    pub fn parse(text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let blocks = blocks(&text);
        let title = title(&blocks);
        let mut page = Self { text, ..Self::default() };
        let mut sections: Vec<(usize, Topic)> = Vec::new();
        let (mut criteria, mut late_statuses) = (Criteria::default(), Vec::new());
        let (mut opener, mut entries) = (0, 0);
        for (index, block) in blocks.iter().enumerate() {
            let by_label = sections.last().filter(|(level, _)| *level == LABEL_LEVEL).map(|(_, topic)| *topic);
            let goes_on = |block: &Block| {
                by_label.is_none_or(|topic| continues(&blocks[opener], &blocks[index - 1], block, topic))
            };
            let item = criteria::as_item(block, !page.statuses.is_empty());
            let item = item.filter(|item| innermost(&sections) == Some(Topic::Criteria) && goes_on(item));
            let block = item.as_ref().unwrap_or(block);
            if !goes_on(block) {
                sections.pop();
                criteria.is_paused = by_label == Some(Topic::Criteria);
            }
            if let Form::Heading(level) = block.form {
                sections.retain(|(above, _)| *above < level);
                let topic = words::topic(&fold(&block.text));
                let is_name = title == Some(index)
                    || innermost(&sections) == Some(Topic::Criteria)
                        && criteria::is_group(block, topic, blocks.get(index + 1));
                let topic = if is_name { Topic::Other } else { topic };
                if page.heading.is_empty() && topic == Topic::Other && (level == 1 || index == 0) {
                    page.heading = block.text.clone();
                } else {
                    sections.push((level, topic));
                    entries = 0;
                }
            }
            page.ends_in_log = sections.iter().any(|(_, topic)| *topic == Topic::Log);
            if page.ends_in_log {
                continue;
            }
            let section = innermost(&sections);
            criteria.note_rule(block);
            let mut is_status = section == Some(Topic::Status);
            match (block.form, section) {
                (Form::Heading(_), _) => criteria.interrupt(),
                (Form::Columns, _) => {}
                (Form::Label(_), _) => {
                    criteria.interrupt();
                    let folded = fold(&block.text);
                    for (topic, value) in words::labels(&folded) {
                        let is_late = sections.iter().any(|(_, topic)| *topic != Topic::Status);
                        is_status |= matches!(topic, Topic::Status | Topic::Triage);
                        match topic {
                            Topic::Status if value.is_empty() => {}
                            Topic::Status if is_late => late_statuses.push((block.line, value.to_owned())),
                            _ => page.take(topic, block.line, value, true),
                        }
                        if topic != Topic::Other && (value.is_empty() || topic.is_edge()) || is_status && is_late {
                            // A status ends a list of blockers, since the criteria may follow it without a heading.
                            sections.retain(|(level, above)| *level < LABEL_LEVEL && !above.is_edge());
                        }
                        if topic != Topic::Other && topic != Topic::Log && (value.is_empty() || topic.is_edge()) {
                            sections.push((LABEL_LEVEL, topic));
                            (opener, entries) = (index, usize::from(!value.is_empty()));
                        }
                    }
                }
                (_, Some(topic)) if topic.is_edge() => {
                    let is_remark = entries > 0
                        && (block.form == Form::Prose
                            || block.indent > blocks[opener].indent + 1 && by_label.is_none());
                    page.take(topic, block.line, &entry_text(block), !is_remark);
                    entries += 1;
                }
                (_, Some(Topic::Criteria)) => criteria.add(block),
                (_, Some(Topic::Aside)) => {}
                (Form::Checkbox, _) => criteria.add_loose(block),
                (_, Some(topic)) if entries == 0 || topic == Topic::Triage => {
                    page.take(topic, block.line, &fold(&block.text), true);
                    entries += 1;
                }
                _ => {}
            }
            page.claims.extend(claims(&fold(&block.text)));
            if !is_status {
                page.substance.extend([&block.text, "\n"]);
            }
        }
        if page.statuses.is_empty() {
            page.statuses.extend(late_statuses.into_iter().take(1));
        }
        page.criteria = criteria.finish();
        page.substance.extend(code(&page.text));
        page
    }

    fn take(&mut self, topic: Topic, line: usize, value: &str, strict: bool) {
        let entry = |strict| Entry { text: value.to_owned(), strict };
        match topic {
            _ if value.is_empty() => {}
            Topic::Title if self.heading.is_empty() => self.heading = value.trim_matches(['"', '\'']).to_owned(),
            Topic::Status => self.statuses.push((line, value.to_owned())),
            Topic::Triage => self.labels.extend(value.split([',', '、', '`']).map(str::to_owned)),
            Topic::Type => self.kinds.extend(value.split(['|', '/', ',', '(', ')']).map(super::status::word)),
            Topic::Parent if self.parent.is_empty() => self.parent = value.to_owned(),
            Topic::Blockers => self.blockers.push(entry(strict)),
            Topic::Dependencies => self.dependencies.push(entry(strict)),
            Topic::Blocks => self.blocks.push(entry(false)),
            _ => {}
        }
    }

    /// Adds an issue's comments to its text. The latest criteria among them count if the issue itself has none.
    pub fn add_discussion(&mut self, comments: &[String]) {
        let pages: Vec<_> = comments.iter().map(|comment| Self::parse(comment)).collect();
        if self.criteria.is_empty() {
            self.criteria =
                pages.iter().map(|page| &page.criteria).rfind(|list| !list.is_empty()).cloned().unwrap_or_default();
        }
        pages.iter().for_each(|page| self.text.extend(["\n\n## Comment\n\n", &page.text]));
    }

    /// The issue that this one says it is part of, as it is written.
    pub fn parent_issue(&self) -> Option<String> {
        let top: Vec<_> = self.text.lines().filter(|line| !line.trim().is_empty()).take(5).map(fold).collect();
        let part_of = top.iter().find_map(|line| pattern!(r"(?i)^\W*part of(.*)").captures(line)?.get(1));
        issue_in(part_of.map_or(&self.parent, |rest| rest.as_str())).map(|(_, issue)| issue.to_owned())
    }

    /// The issues that the items of a task list start with, as they are written.
    pub fn listed_issues(&self) -> Vec<String> {
        let tasks = blocks(&self.text).into_iter().filter(|block| block.form == Form::Checkbox);
        let named = |text: String| {
            let (start, issue) = issue_in(&text)?;
            let is_subject = text.starts_with('[') || start < 3 || text.trim_end_matches(')').ends_with(issue);
            is_subject.then(|| issue.to_owned())
        };
        tasks.filter_map(|block| named(fold(&block.text))).collect()
    }
}

fn innermost(sections: &[(usize, Topic)]) -> Option<Topic> {
    sections.iter().rev().map(|(_, topic)| *topic).find(|topic| *topic != Topic::Other)
}

/// The place of the first heading, if it is the title even where it reads like a section, as `# 04 — History` does.
fn title(blocks: &[Block]) -> Option<usize> {
    let index = blocks.iter().position(|block| matches!(block.form, Form::Heading(_) | Form::Checkbox))?;
    let text = fold(&blocks[index].text);
    let is_title = match (blocks[index].form, words::topic(&text)) {
        (Form::Checkbox, _) | (_, Topic::Criteria | Topic::Blockers | Topic::Parent) => false,
        _ if pattern!(r"^#?(?:0\d|\d+\s*[—–:-])").is_match(&text) => true,
        (Form::Heading(1), Topic::Log | Topic::Aside) => true,
        (Form::Heading(1), _) => {
            blocks.get(index + 1).is_some_and(|next| matches!(next.form, Form::Label(_) | Form::Heading(2)))
        }
        _ => false,
    };
    is_title.then_some(index)
}

/// The folded text of a block about blockers. Of a row, the first cell is the subject and the others are remarks.
fn entry_text(block: &Block) -> String {
    let text = fold(&block.text);
    match cells(&text).split_first() {
        Some((first, rest)) if block.form == Form::Row => format!("{first} ({})", rest.join(", ")),
        _ => text,
    }
}

/// Each "blocked by" that is neither code nor denied.
fn claims(text: &str) -> impl Iterator<Item = Claim> {
    let claim = pattern!(
        r"(?ix) `[^`]*` | (?:\b(?:not|never|no\ longer|was|were|previously)|n['’]t)[\s*_]+(?:be\s+)?blocked
            | (?: (\d[\d.]*[a-z]?) [*_\]]* (?:\s*\([^()]*\))? [\s*_]+ (?:is|are|stays?|remains?|will\ be) (?:\s+(?:also|still|now))? [\s*_]+ | \b | _ )
              (blocked[\ _-]by(?:[\s*_:|—–-]|</[a-z]+>)*)"
    );
    claim.captures_iter(text).filter_map(|found| {
        let blockers = text[found.get(2)?.end()..].chars().take(200).collect();
        Some(Claim { subject: found.get(1).map(|subject| subject.as_str().to_owned()), blockers })
    })
}

fn issue_in(text: &str) -> Option<(usize, &str)> {
    let found = pattern!(r"https?://[\w.:/-]+/issues/\d+|(?:[A-Za-z0-9][\w.-]*/[\w.-]+)?#\d+").find(text)?;
    Some((found.start(), found.as_str()))
}

/// Whether `block` still belongs to the label `opener`, which has no heading to end it.
fn continues(opener: &Block, previous: &Block, block: &Block, topic: Topic) -> bool {
    let is_empty = words::labels(&fold(&opener.text)).last().is_none_or(|(_, value)| value.is_empty());
    let is_sibling = is_item(&opener.text) && block.indent <= opener.indent;
    let is_first = std::ptr::eq(opener, previous);
    let is_reference =
        || starts_with_reference(&fold(&block.text)) || pattern!(r"^[*`]*(?:\[|\S+\.md)").is_match(&block.text);
    match block.form {
        Form::Heading(_) | Form::Label(_) => false,
        _ if is_sibling => false,
        Form::Prose if topic == Topic::Criteria => is_first && is_empty || block.indent > opener.indent,
        Form::Prose => is_empty && (is_first && !block.after_blank || topic.is_edge() && is_reference()),
        Form::Checkbox if topic != Topic::Criteria => topic.is_edge() && is_empty && is_reference(),
        _ => !block.after_blank || is_empty,
    }
}
