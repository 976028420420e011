//! Issues, their blockers and their comments.

use super::error::or_nothing;
use super::{ForgeError, Issue, Result};

/// GitHub refuses a body of more than 65,536 characters. The rest is room for a marker.
pub(super) const LONGEST_BODY: usize = 65_000;
/// How the hidden line starts by which a comment of ours is found again.
const MARKER: &str = "<!-- runner:";

/// An issue, on any forge.
#[derive(Debug, Clone, Default)]
pub struct IssueRecord {
    pub url: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub is_closed: bool,
    /// It was closed without being built.
    pub is_dropped: bool,
    pub is_pull_request: bool,
    pub has_open_sub_issues: bool,
    pub(super) created_at: Option<String>,
    /// These two are set where the forge says so, and may save a request.
    pub(super) comment_count: Option<u64>,
    pub(super) blocker_count: Option<u64>,
}

impl IssueRecord {
    pub fn issue(&self) -> Result<Issue> {
        let unreadable = || ForgeError::Unreadable { path: self.url.clone(), why: "it names no issue".to_owned() };
        Issue::parse(&self.url).ok_or_else(unreadable)
    }
}

/// A comment on an issue, or in a review.
#[derive(Debug, Clone, Default)]
pub struct Comment {
    pub id: String,
    pub url: String,
    pub author: String,
    pub body: String,
    /// Whether its author is one of the repository's own people. Only their words reach an agent.
    pub is_trusted: bool,
    /// Whether it was written with the token in use, where the forge says so.
    pub is_by_viewer: bool,
}

impl Comment {
    /// Whether its last line is a marker. A person's answer that quotes one of our comments has it elsewhere.
    pub(super) fn has_marker(&self) -> bool {
        self.body.trim_end().lines().next_back().is_some_and(|line| line.starts_with(MARKER))
    }

    pub(super) fn has_marker_for(&self, key: &str) -> bool {
        self.has_marker() && self.body.trim_end().ends_with(&marker(key))
    }
}

/// The issues of one server. An [`Issue`] without a repository is in the one that was connected to.
pub trait IssueTracker: Send + Sync {
    fn issue(&self, issue: &Issue) -> Result<IssueRecord>;

    /// The sub-issues in the parent's order. A server without that feature has none.
    fn sub_issues(&self, _parent: &IssueRecord) -> Result<Vec<IssueRecord>> {
        Ok(Vec::new())
    }

    /// The native blockers, open and closed. A server without that feature has none.
    fn blockers(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>>;

    /// The issues of the same repository that could mention `record`, oldest first: those changed since it was made.
    fn issues_since(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>>;

    fn comments(&self, issue: &Issue) -> Result<Vec<Comment>>;

    /// Writes a new comment, or replaces the text of an `earlier` one. Gives its URL.
    fn write_comment(&self, issue: &Issue, earlier: Option<&Comment>, body: &str) -> Result<String>;

    /// Closes an open issue as completed.
    fn mark_closed(&self, issue: &Issue) -> Result<()>;
}

impl dyn IssueTracker {
    /// An issue, or nothing if it does not exist, was deleted or may not be seen.
    pub fn find_issue(&self, issue: &Issue) -> Result<Option<IssueRecord>> {
        or_nothing(self.issue(issue).map(Some))
    }

    /// What the repository's own people said on an issue. Anyone can comment on a public one, and this text reaches
    /// agents, so the comments of others are left out, as are ours.
    pub fn discussion(&self, record: &IssueRecord) -> Result<Vec<String>> {
        if record.comment_count == Some(0) {
            return Ok(Vec::new());
        }
        let comments = self.comments(&record.issue()?)?.into_iter();
        Ok(comments.filter(|it| it.is_trusted && !it.has_marker()).map(|it| it.body).collect())
    }

    /// Comments, or updates the comment that was made with the same `key`, which is any text. Gives its URL.
    pub fn comment(&self, issue: &Issue, body: &str, key: &str) -> Result<String> {
        let body = with_marker(body, key);
        match self.comments(issue)?.into_iter().find(|comment| comment.has_marker_for(key)) {
            Some(earlier) if earlier.body == body => Ok(earlier.url),
            earlier => self.write_comment(issue, earlier.as_ref(), &body),
        }
    }

    /// Closes an issue, unless it is closed. Gives its URL.
    pub fn close(&self, issue: &Issue) -> Result<String> {
        let record = self.issue(issue)?;
        if !record.is_closed {
            self.mark_closed(issue)?;
        }
        Ok(record.url)
    }
}

fn marker(key: &str) -> String {
    format!("{MARKER}{} -->", &crate::digest::of_bytes(key)[..16])
}

pub(super) fn with_marker(body: &str, key: &str) -> String {
    format!("{}\n\n{}", shortened(body.trim_end(), LONGEST_BODY), marker(key))
}

pub(super) fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.to_owned() } else { text.chars().take(most - 1).chain(['…']).collect() }
}
