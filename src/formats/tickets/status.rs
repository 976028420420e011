//! What a status means.

use super::State;
use super::words::fold;
use crate::formats::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Built,
    /// Closed without being built.
    Dropped,
    Open,
    NeedsPerson,
    /// No rule says what it means.
    Unknown,
}

impl Standing {
    pub fn state(self) -> State {
        match self {
            Self::Built | Self::Dropped => State::Done,
            Self::Open => State::Open,
            Self::NeedsPerson | Self::Unknown => State::NeedsDecision,
        }
    }

    /// The meaning of a word as [`word`] gives it.
    pub(super) fn of(word: &str) -> Self {
        // A date or a place may follow a closing word, as in `done 2026-08-15` or `implemented-by-08`.
        let closing = pattern!(r"^([\p{L}-]+?)(?::|-(?:#?\d|(?:by|on|in|at|via|as)-))").captures(word);
        let closed = closing.map(|found| Self::of_exactly(&found[1])).filter(|it| it.state() == State::Done);
        match closed {
            Some(standing) => standing,
            None if word.starts_with("blocked-by-") => Self::Open,
            None => Self::of_exactly(word),
        }
    }

    fn of_exactly(word: &str) -> Self {
        match word {
            "done" | "resolved" | "completed" | "complete" | "verified-built" | "implemented" | "satisfied"
            | "closed" | "finished" | "fixed" | "merged" | "shipped" | "已完成" | "完成" | "已解决" | "已关闭"
            | "已实现" => Self::Built,
            "wontfix" | "wont-fix" | "superseded" | "cancelled" | "canceled" | "duplicate" | "obsolete" | "dropped"
            | "not-planned" | "已取消" | "已废弃" => Self::Dropped,
            "ready-for-agent" | "ready" | "afk" | "blocked" | "open" | "todo" | "to-do" | "not-started" | "未开始"
            | "待开始" => Self::Open,
            "needs-triage"
            | "needs-info"
            | "ready-for-human"
            | "needs-decision"
            | "needs-review"
            | "hitl"
            | "proposed"
            | "draft"
            | "review"
            | "in-review"
            | "backlog"
            | "deferred"
            | "claimed"
            | "implemented-needs-verification" => Self::NeedsPerson,
            _ => Self::Unknown,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    /// Empty where the ticket has none.
    pub word: String,
    pub standing: Standing,
}

/// What marks a status as not reached.
pub(super) const UNTICKED: [&str; 4] = ["[ ]", "☐", "❌", "✗"];

/// Whether what stands around a closing word takes it back: `[ ] done`, `done (partially)`, `fixed in backend only`.
pub(super) fn is_hedged(written: &str) -> bool {
    let hedge = pattern!(
        r"(?ix) ^\W*\w+\W+(?:partial(?:ly)?\b|partly|mostly|in\W+part\b|except\b|部分) | ^\W*(?:\w+[\ -])+only\W*$"
    );
    let written = fold(written);
    let marks = written.split(char::is_alphanumeric).next().unwrap_or_default();
    UNTICKED.iter().any(|mark| marks.contains(mark)) || hedge.is_match(&written)
}

/// A status without its emphasis and remarks, in lower case and with hyphens between its words.
pub(super) fn word(written: &str) -> String {
    let written = fold(written).to_lowercase().replace(['\'', '’'], "").replace(": ", ":");
    let written = pattern!(r"~~.*?~~|\[x\]").replace_all(&written, "");
    let written = written.trim_start_matches(|c: char| !c.is_alphanumeric());
    let remark = pattern!(r#"[(\[\],;。—–`*"<|·✅✓✔]|\s-+\s|\s#\s|[.:!](?:\s|$)"#).find(written);
    let bare = &written[..remark.map_or(written.len(), |remark| remark.start())];
    let words = bare.split([' ', '_', '-', '‑']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}
