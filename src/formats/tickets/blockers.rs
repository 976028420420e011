//! Finds the tickets that the text under "Blocked by" names.
//!
//! The text is cut into parts at commas and the like. A reference counts where it starts a part, so that numbers in
//! titles and remarks do not. A part that starts with none is a remark, the rest of a title, or else unresolved.

use std::ops::Range;

use super::names::{Names, Target};
use super::page::Entry;
use super::words::starts_with_reference;
use crate::formats::pattern;

/// The most parts that one title is taken to span.
const LONGEST_TITLE: usize = 6;

/// What came before a part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Comma,
    Semicolon,
    Sentence,
}

/// How to take words that do not start with a reference.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Words {
    /// They mention a ticket, or else are unresolved.
    Blocker,
    /// They point at a ticket, or else are a library or a remark.
    Dependency,
    Remark,
}

/// The tickets that `entries` name. With `or_libraries`, an entry need not name any.
pub fn read(entries: &[Entry], or_libraries: bool, names: &mut Names) -> Vec<Target> {
    let mut targets = Vec::new();
    let (mut under_soft_heading, mut after_nothing) = (false, false);
    for entry in entries {
        let text = plain(&entry.text);
        if text.ends_with(':') {
            under_soft_heading = is_soft(&text);
        }
        if is_nothing(&text) && names.titled(&text).is_none() {
            after_nothing = true;
        } else if !under_soft_heading && (entry.strict || !after_nothing) {
            let words = match entry.strict && !text.ends_with(':') {
                _ if or_libraries => Words::Dependency,
                true => Words::Blocker,
                false => Words::Remark,
            };
            read_entry(&text, words, names, &mut targets);
        }
    }
    targets
}

/// The references that a sentence starts with.
pub fn leading(sentence: &str, names: &mut Names) -> Vec<Target> {
    let text = plain(sentence);
    let mut targets = Vec::new();
    for (_, range) in parts(&text).into_iter().take_while(|(gap, _)| *gap != Gap::Sentence) {
        let part = text[range].trim();
        let Some((found, rest)) = references(part, true, names).or_else(|| {
            // A bare number may be anything, such as an HTTP status, unless a ticket has it.
            let found = references(part, false, names).filter(|_| starts_with_reference(part))?;
            matches!(found.0[0], Target::Ticket(_)).then_some(found)
        }) else {
            break;
        };
        if !is_waived(rest) {
            targets.extend(found);
        }
        if without_brackets(rest).contains(char::is_alphanumeric) {
            break;
        }
    }
    targets
}

fn read_entry(text: &str, words: Words, names: &mut Names, targets: &mut Vec<Target>) {
    let parts = parts(text);
    // Whether words that name no ticket can be the rest of a title or of a remark.
    let mut in_prose = false;
    let mut next = 0;
    while let Some((gap, range)) = parts.get(next) {
        let part = text[range.clone()].trim();
        in_prose |= *gap == Gap::Sentence || words != Words::Blocker && !starts_with_reference(without_filler(part));
        // As in `01 — Basket, the till (#2)`.
        let is_next_blocker =
            words == Words::Blocker && in_prose && *gap == Gap::Comma && pattern!(r"\(#\d+\)$").is_match(part);
        let titled = (next..parts.len().min(next + LONGEST_TITLE)).rev().find_map(|last| {
            let span = &text[range.start..parts[last].1.end];
            Some((last, names.titled(span).or_else(|| names.titled(span.split('(').next()?))?))
        });
        next += 1;
        if let Some((last, ticket)) = titled {
            if !is_waived(&text[parts[last].1.clone()]) {
                targets.push(Target::Ticket(ticket));
            }
            next = last + 1;
        } else if let Some((found, rest)) = references(part, in_prose, names) {
            if !is_waived(rest) {
                targets.extend(found);
            }
            in_prose = without_brackets(rest).contains(char::is_alphanumeric);
        } else if is_soft(part) {
            let goes_on = |(gap, range): &&(Gap, Range<usize>)| {
                *gap == Gap::Comma && !pattern!(r"(?i)^\s*(?:but\b|但)").is_match(&text[range.clone()])
            };
            // Only a list of tickets goes on after a comma. `01 — Sync and non-blocking IO` is a title.
            let is_title = in_prose && next > 1 && *gap == Gap::Comma && !part.contains(|c: char| c.is_ascii_digit());
            next += if is_title { 0 } else { parts[next..].iter().take_while(goes_on).count() };
        } else if !is_nothing(part) && (words == Words::Dependency || is_next_blocker) {
            let mentioned = mentions(part, true, names).into_iter();
            targets.extend(mentioned.filter(|target| is_next_blocker || !matches!(target, Target::Unresolved(_))));
        } else if in_prose || is_nothing(part) || next > 1 && is_reason(part) {
            in_prose = true;
        } else {
            let mentioned = mentions(part, false, names);
            if mentioned.is_empty() {
                targets.push(Target::Unresolved(part.to_owned()));
            }
            targets.extend(mentioned);
        }
    }
}

fn without_filler(part: &str) -> &str {
    let filler = pattern!(
        r"(?ix)^(?: (?:this(?:\ (?:ticket|issue|task))?|it|is|also|but|then|both|after|requires?|needs?|depends\ on|blocked\ by|hard:?|and)\s+
            | (?:但是?|需要|依赖|等待|需)\s* )*"
    );
    &part[filler.find(part).map_or(0, |found| found.end())..]
}

/// The references that `part` starts with, and the text after them.
fn references<'a>(part: &'a str, in_prose: bool, names: &mut Names) -> Option<(Vec<Target>, &'a str)> {
    let (first, mut rest) = reference(without_filler(part), in_prose, names)?;
    let mut found = vec![first];
    loop {
        let range = pattern!(r"(?i)^(?:[–—~-]|\s*(?:\.{2,3}|…|至|到)\s*|\s+(?:to|through|thru)\s+|(\s+[–—~-]\s+))")
            .captures(rest);
        let joint = range
            .as_ref()
            .and_then(|range| range.get(0))
            .or(pattern!(r"^\s*(?:[/和与及→\p{So}]|->|(?:or|plus|as well as)\s)?\s*").find(rest));
        let next = &rest[joint.map_or(0, |joint| joint.end())..];
        let Some((target, after)) = reference(next, in_prose || !starts_with_reference(next), names) else { break };
        match (range, found.last(), &target) {
            // With spaces around it, a dash more often leads to a title.
            (Some(range), ..) if range.get(1).is_some() && without_brackets(after).contains(char::is_alphabetic) => {
                break;
            }
            (Some(_), Some(&Target::Ticket(from)), &Target::Ticket(to)) if from < to => {
                found.extend((from + 1..=to).map(Target::Ticket));
            }
            _ => found.push(target),
        }
        rest = after;
    }
    Some((found, rest))
}

/// The one reference that `text` starts with. In prose, a bare number counts only if it is spelt like an id.
fn reference<'a>(text: &'a str, in_prose: bool, names: &mut Names) -> Option<(Target, &'a str)> {
    let form = pattern!(
        r"(?ix)^ ((?:issues?|tickets?|tasks?|slices?|工单|任务)\s*-?)? (
            https?://[\w.-]+(?::\d+)?[\w./-]* | [^\s(),;]+\.md | [a-z0-9][\w.-]*/[\w.-]+\#\d+
          | \d{4}-\d\d-\d\d | (?:\.{0,2}[a-z0-9_-]*[a-z.][a-z0-9_.-]*/)+ [a-z0-9][a-z0-9_-]*
          | \#?\d+(?:\.\d+)*[a-z0-9]*(?:[-_][a-z][a-z0-9_-]*)? | (?:[a-z]+-)*[a-z]*\d+[a-z]?(?-u:\b) | [a-z]+(?:-[a-z0-9]+)+ )"
    );
    let found = form.captures(text)?;
    let (token, rest) = (found[2].trim_end_matches(['.', '-']), &text[found[0].len()..]);
    let is_bare = found.get(1).is_none() && token.starts_with(|c: char| c.is_ascii_digit() && c != '0');
    let target = names.resolve(token)?;
    let counts = match &target {
        _ if !in_prose => true,
        Target::Unresolved(_) if token.contains('/') => token.ends_with(".md") && token.contains("issues/"),
        Target::Unresolved(_) if is_bare => pattern!(r"^\s+—\s").is_match(rest),
        Target::Unresolved(_) => pattern!(r"^#?\d+[a-z]?(?:$|-)").is_match(token),
        _ => !is_bare || names.is_id(token) || token.contains('-'),
    };
    counts.then_some((target, rest))
}

/// The references in a sentence that cannot be anything else, such as `#12`, `issue 4` or `(04)`. Prose names tickets
/// for many reasons, so there one counts only at the start of brackets or after words such as "depends on".
fn mentions(part: &str, in_prose: bool, names: &mut Names) -> Vec<Target> {
    let marked = if in_prose {
        pattern!(
            r"(?ix) \bbefore\b.*
                | (?: \( | \b(?:after|from|requires?|needs?|(?:depends?|builds?|relies)\ on|waits?\ for|blocked\ by|upstream:|上游:)\s* )
                (\#\d | (?:issue|ticket)s?\s*\#?\d | 0\d | https?:// | [^\s(]+\.md)"
        )
    } else {
        pattern!(r"(?i)(?:\bPR|pull request)\s*#\d+|(?:^|[\s(])(#\d|(?:issue|ticket)\s*#?\d|0\d|https?://|[^\s(]+\.md)")
    };
    let (mut targets, mut read) = (Vec::new(), 0);
    for start in marked.captures_iter(part).filter_map(|found| Some(found.get(1)?.start())) {
        if start >= read
            && let Some((found, rest)) = references(&part[start..], in_prose, names)
        {
            targets.extend(found);
            read = part.len() - rest.len();
        }
    }
    targets
}

/// An entry without its emphasis, and with each link as its target where that is a ticket, since texts go stale.
fn plain(text: &str) -> String {
    let text = pattern!(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\(<?([^()#>]*)[^()]*\)").replace_all(
        text,
        |link: &regex::Captures| {
            let is_ticket = pattern!(r"(?i)(?:^|/)[a-z]{0,3}-?\d[^/]*\.md$|/(?:issues|pull)/\d+$").is_match(&link[2]);
            if is_ticket { link[2].replace(' ', "-") } else { link[1].to_owned() }
        },
    );
    let text = pattern!(r"<br ?/?>").replace_all(&text, "; ");
    let text = pattern!(r#"</?(?:b|strong|i|em|code)>|\|[^\]|]*\]\]|~~|[*`"“”\[\]<]|\b_+|_+\b"#).replace_all(&text, "");
    // `No. 1` is a number, and `none except 01` names a blocker.
    let text = pattern!(r"(?i)\bno\.\s*(\d)").replace_all(&text, "#$1");
    let text =
        pattern!(r"(?i)^\W*(?:none|nothing)\s+(?:except(?:\s+for)?|but|other than|apart from)\s+([#\d]|issue|ticket)")
            .replace(&text, "$1");
    text.trim().trim_start_matches(['\'', '>', ' ']).replace("', '", ", ")
}

/// Cuts at separators outside brackets.
fn parts(text: &str) -> Vec<(Gap, Range<usize>)> {
    let (mut parts, mut depth, mut start, mut gap) = (Vec::new(), 0_usize, 0, Gap::Comma);
    for found in pattern!(r"(?i)[(),;、。+&·•|]|\.\s|\sand\s|\s/\s").find_iter(text) {
        let separator = found.as_str();
        depth = match separator {
            "(" => depth + 1,
            ")" => depth.saturating_sub(1),
            _ => depth,
        };
        match separator {
            _ if depth > 0 => {}
            // These lead to a title or a remark as well.
            ")" | "·" | "•" | "|" | " / " if !starts_with_reference(&text[found.end()..]) => {}
            _ => {
                parts.push((gap, start..if separator == ")" { found.end() } else { found.start() }));
                start = found.end();
                gap = match separator.trim_end() {
                    ";" => Gap::Semicolon,
                    "." | "。" => Gap::Sentence,
                    _ => Gap::Comma,
                };
            }
        }
    }
    parts.push((gap, start..text.len()));
    parts.retain(|(_, range)| !text[range.clone()].trim().is_empty());
    parts
}

fn without_brackets(text: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r"\(.*(?:\)|$)").replace(text, "")
}

fn is_nothing(text: &str) -> bool {
    let nothing = pattern!(
        r"(?ix)^\W*(?: $ | (?:none|nothing|nil|null|n/a|no\s+(?:\w+\s+)?(?:blockers?|dependenc\w+)|not\s+blocked
            |can\s+start|нет|ninguno|nenhum|aucun|keine)(?:\b|\p{Han}) | no\W*$
            | (?:暂?[无無]|没有)(?:$|\W|依赖|阻塞|前置|硬) | 可立即 | なし | 없음 )"
    );
    nothing.is_match(text)
}

/// Whether words before a reference make it no blocker.
fn is_soft(text: &str) -> bool {
    let soft = pattern!(
        r"(?ix) in\s+parallel | parallel\s+(?:with|to) | alongside | independent\s+of | related\s+to | ideally
            | recommended\s*(?: $ | [^\w\s] | \d | [\w\s]*:$ | (?:after|before|to|that|first|but|not|only|for|issue|ticket)\b )
            | preferably | see\s+also | not\s+(?:block|depend) | before\s+(?:\#\d|0\d|(?:issue|ticket)s?\s*\#?\d)
            | non-?blocking | ^\W*(?:soft|related|optional|blocks|unblocks)\b[\w\s]*:
            | ^\W*(?:soft|blocks|unblocks|enables|downstream|(?:needed|required|used)\s+by)\b
            | 可[与和在] | 并行 | 建议 | 不阻塞 | 不依赖 | 软依赖"
    );
    soft.is_match(text)
}

/// Whether words after a reference make it no blocker.
fn is_waived(rest: &str) -> bool {
    let waived = pattern!(
        r"(?ix) \(\s*(?:soft|recommended|optional|related|not\s+(?:a\s+)?block\w*|non-?blocking|软依赖|可选|建议|非阻塞)\s*(?:[),;:—-]|dep|but|only|first)
            | ^\s*(?:(?:is|are)\s+(?:only\s+)?(?:recommended|optional|related)|recommended\W*$|(?:can|may)\s+run\s+(?:in\s+parallel|alongside)|可以?并行)"
    );
    waived.is_match(rest)
}

/// Whether a part explains the one before it.
fn is_reason(part: &str) -> bool {
    pattern!(r"(?i)^(?:(?:because|since|which|for|as|so|it|its|this|both|all|already|done|merged)\b|\(|因为|均|已|\d{4}-\d\d)")
        .is_match(part)
}
