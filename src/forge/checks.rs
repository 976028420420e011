//! The results of CI.

use schemars::JsonSchema;
use serde::Serialize;

use crate::sanitize::printable;

/// How much of the end of a log is kept, in bytes.
const LOG_TAIL: usize = 8000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    #[default]
    Pending,
    Passed,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CiStatus {
    None,
    Pending,
    Passed,
    Failed,
}

/// One job or commit status.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub status: CheckStatus,
    pub url: String,
    /// What the check says of itself.
    pub summary: String,
    /// The end of its log, if it failed and the forge keeps one.
    pub log: String,
    /// It failed, and so does the check of that name on the base, at its tip or where the branch left it.
    pub on_base: bool,
    /// The path of its log in the API.
    #[serde(skip)]
    pub(super) log_path: Option<String>,
}

impl CiStatus {
    pub(super) fn of(checks: &[Check]) -> Self {
        match checks {
            [] => Self::None,
            _ if checks.iter().any(|check| check.status == CheckStatus::Pending) => Self::Pending,
            _ if checks.iter().all(|check| check.status == CheckStatus::Passed) => Self::Passed,
            _ => Self::Failed,
        }
    }
}

/// The part of a log that says why its job failed, without colours and times.
pub(super) fn excerpt(log: &str) -> String {
    // Actions go on to clean up after their last error.
    let error = log.rfind("##[error]");
    let end = error.and_then(|at| Some(at + log[at..].find('\n')?)).unwrap_or(log.len());
    let tail = &log[log.ceil_char_boundary(end.saturating_sub(4 * LOG_TAIL))..end];
    let without_time = |line| match str::split_once(line, "Z ") {
        Some((time, rest)) if format!("{time}Z").parse::<jiff::Timestamp>().is_ok() => rest,
        _ => line,
    };
    let text = printable(&tail.lines().map(without_time).collect::<Vec<_>>().join("\n"));
    text[text.ceil_char_boundary(text.len().saturating_sub(LOG_TAIL))..].trim().to_owned()
}
