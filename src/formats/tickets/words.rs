//! The names that labels and sections go by, and the folding that makes their spellings alike.

use crate::formats::pattern;

/// What a label or a heading introduces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Title,
    Status,
    /// Labels, which give the status where nothing else does.
    Triage,
    Type,
    Parent,
    Blockers,
    /// Blockers, or else libraries.
    Dependencies,
    /// The tickets that wait for this one.
    Blocks,
    Criteria,
    /// Discussion and records of what happened, which ask for nothing.
    Log,
    /// Lists that are no criteria.
    Aside,
    Other,
}

impl Topic {
    /// Whether its text names other tickets.
    pub fn is_edge(self) -> bool {
        matches!(self, Self::Blockers | Self::Dependencies | Self::Blocks)
    }
}

/// `text` with full-width letters and punctuation as ASCII, and without invisible characters.
pub fn fold(text: &str) -> String {
    text.chars().filter_map(fold_char).collect()
}

pub fn fold_char(c: char) -> Option<char> {
    match c {
        '\u{FF01}'..='\u{FF5E}' => char::from_u32(u32::from(c) - 0xFEE0),
        '\u{3000}' | '\u{A0}' | '\u{202F}' | '\t' => Some(' '),
        '【' => Some('['),
        '】' => Some(']'),
        '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' | '\u{FE0F}' => None,
        c => Some(c),
    }
}

/// The letters and digits of `text` in lower case: what two spellings of one name share.
pub fn essence(text: &str) -> String {
    text.chars().filter_map(fold_char).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether folded text starts with what can only be a ticket's number or file: `#1`, `01` or `1, 2`, but not `2 crates`.
pub fn starts_with_reference(text: &str) -> bool {
    let reference = pattern!(
        r"(?ix)^[\s*_`\[]*(?: (?:issues?|tickets?)\s*\#?\d | \#\d | 0\d | (?:\S*/)?[a-z]{0,3}-?\d[^\s/]*\.md
            | \[[^\]]*\]\([^)]*(?:\d[^/)]*\.md|/issues/\d) | https?://\S+/issues/\d
            | [1-9]\d{0,2} (?:(?:[-\s]|\s(?:to|-)\s)\d+)* [*_`\]]* (?: \s*(?:$|[,;(/&+|·、。–—]|\.(?:\s|$)) | \sand\s | \s-\s\D ) )"
    );
    // Only the start is searched, since this is asked at every bracket of a text.
    reference.is_match(&text[..text.char_indices().nth(300).map_or(text.len(), |(end, _)| end)])
}

/// The topic of a folded label or heading. Its numbering and a remark in brackets do not count.
pub fn topic(name: &str) -> Topic {
    let name = pattern!(r"</?[a-z]+>|\(.*").replace_all(name, "");
    let parts: Vec<_> = pattern!(r"(?i)[&/]| and ").split(&name).map(|part| named(&essence(part))).collect();
    // As in `Dependencies & blockers`.
    if parts.iter().all(|part| matches!(part, Topic::Blockers | Topic::Dependencies)) {
        return if parts.contains(&Topic::Dependencies) { Topic::Dependencies } else { Topic::Blockers };
    }
    named(&essence(&name))
}

fn named(name: &str) -> Topic {
    match name.trim_start_matches(|c: char| c.is_ascii_digit()) {
        "title" | "标题" => Topic::Title,
        "status" | "state" | "状态" | "狀態" | "当前状态" | "статус" => Topic::Status,
        "triage" | "triagestatus" | "triagelabel" | "label" | "labels" | "标签" | "分诊" => Topic::Triage,
        "type" | "mode" | "类型" => Topic::Type,
        "parent" | "parentissue" | "parentprd" | "parentspec" | "partof" | "父issue" | "父级" | "父问题" => {
            Topic::Parent
        }
        "blockedby" | "blockedbyissues" | "blockedbytickets" | "blockedon" | "blocker" | "blockers" | "dependson"
        | "dependsupon" | "前置依赖" | "前置" | "前置工单" | "阻塞于" | "被阻塞于" | "被谁阻塞" | "被阻塞"
        | "阻塞项" | "阻塞" | "依赖于" => Topic::Blockers,
        "dependencies" | "dependency" | "depends" | "deps" | "prerequisite" | "prerequisites" | "requires" | "依赖"
        | "依赖项" | "依赖关系" => Topic::Dependencies,
        "blocks" | "unblocks" => Topic::Blocks,
        "acceptance"
        | "acceptancecriteria"
        | "acceptancecriterion"
        | "acceptancechecklist"
        | "acceptancetests"
        | "criteria"
        | "successcriteria"
        | "definitionofdone"
        | "donewhen"
        | "验收"
        | "验收标准"
        | "验收清单"
        | "验收条件"
        | "驗收標準"
        | "完成标准"
        | "критерииприёмки"
        | "критерииприемки" => Topic::Criteria,
        "comments" | "comment" | "discussion" | "log" | "worklog" | "history" | "changelog" | "validationresults"
        | "评论" | "讨论" | "验收记录" | "验收结果" | "实施记录" => Topic::Log,
        "outofscope" | "nongoals" | "followup" | "followups" | "openquestions" | "related" | "超出范围"
        | "不在范围" => Topic::Aside,
        _ => Topic::Other,
    }
}

/// A folded line of the form `Name: value`, however it is quoted, listed or emphasised, or a row of two cells.
pub fn label(line: &str) -> Option<(Topic, &str)> {
    let row = pattern!(r"^\s*\|([^|]{1,40})\|([^|]*)\|\s*$");
    let plain =
        pattern!(r"^[\s>]*(?:[-*+]\s+|#+\s+)?([^:\[\]|,.;。]{1,40}):(?:[*_]{1,3}(?:\s|$)|\*\*)?(?:\s*</[a-z]+>)?(.*)$");
    // The colon may be left out where no sentence can be meant: before a reference, a dash or nothing, or after bold.
    let bare = pattern!(
        r"(?ix)^[\s>]*(?:[-*+]\s+|\#+\s+)?(?:[*_]|<[a-z]+>)* (blocked[\ -](?:by|on)|depends\ on) (?:[*_]|</[a-z]+>)* (?:\s*[—–]\s*|\s+-\s+|\s+|$) (.*)$"
    );
    let bare = bare.captures(line).filter(|found| {
        let (gap, value) = (&line[found.get(1).map_or(0, |name| name.end())..line.len() - found[2].len()], &found[2]);
        starts_with_reference(value) || value.is_empty() || !gap.trim().is_empty() && !value.starts_with([':', '('])
    });
    let found = row.captures(line).or(bare).or_else(|| plain.captures(line))?;
    let value = found.get(2)?.as_str().trim();
    // Neither a URL nor `01: Title` is a label.
    let is_name = !value.starts_with("//") && !found[1].contains(|c: char| c.is_ascii_digit());
    let topic = topic(&found[1]);
    (is_name || topic != Topic::Other).then_some((topic, value))
}

/// The labels of a line, which may hold several: `Type: AFK · Status: done`.
pub fn labels(line: &str) -> Vec<(Topic, &str)> {
    let mut starts = vec![0];
    if !line.trim_start().starts_with('|') && label(line).is_some() {
        let gaps = pattern!(r"( +[|·•] +|(?:[,;]| +[—–-])? +\*\*)|[,;] +| +[—–-] +|  +").captures_iter(line).take(16);
        let is_start = |gap: &regex::Captures| {
            let (before, after) = (&line[..gap.get_match().start()], &line[gap.get_match().end()..]);
            let topic = label(after).filter(|_| before.contains(':')).map_or(Topic::Other, |(topic, _)| topic);
            // A sentence has commas and dashes too, so only `Blocked by:` starts a label after them.
            topic != Topic::Other && gap.get(1).is_some()
                || topic == Topic::Blockers && pattern!(r"^[^:]{1,20}:").is_match(after)
        };
        starts.extend(gaps.filter(is_start).map(|gap| gap.get_match().start()));
    }
    let ends = starts.iter().skip(1).copied().chain([line.len()]);
    let pieces = starts.iter().zip(ends).map(|(&start, end)| match start {
        0 => &line[..end],
        _ => line[start..end].trim_start_matches([' ', '|', '·', '•', ',', ';', '—', '–', '-']),
    });
    pieces.filter_map(label).collect()
}
