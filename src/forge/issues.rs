//! Reads issues, their sub-issues, blockers and comments.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::encoded;
use super::{ForgeError, GitHub, Issue, MARKER, Result};

/// An issue as the API gives it.
#[derive(Debug, Clone, Deserialize)]
pub struct IssueRecord {
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    state: String,
    state_reason: Option<String>,
    #[serde(default)]
    labels: Vec<Label>,
    comments: Option<u64>,
    created_at: Option<String>,
    pull_request: Option<IgnoredAny>,
    sub_issues_summary: Option<SubIssues>,
    issue_dependencies_summary: Option<Dependencies>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
enum Label {
    Name(String),
    Object { name: String },
}

#[derive(Debug, Clone, Deserialize)]
struct SubIssues {
    total: u64,
    completed: u64,
}

#[derive(Debug, Clone, Deserialize)]
struct Dependencies {
    /// Unlike `blocked_by` beside it, this counts closed blockers too.
    total_blocked_by: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Comment {
    pub id: u64,
    pub html_url: String,
    #[serde(default)]
    pub body: String,
    #[serde(default)]
    author_association: String,
}

impl IssueRecord {
    pub fn issue(&self) -> Result<Issue> {
        let unreadable = || ForgeError::Unreadable { path: self.html_url.clone(), why: "it names no issue".to_owned() };
        Issue::parse(&self.html_url).ok_or_else(unreadable)
    }

    pub fn is_closed(&self) -> bool {
        self.state == "closed"
    }

    /// Whether it was closed without being built.
    pub fn is_dropped(&self) -> bool {
        self.is_closed() && matches!(self.state_reason.as_deref(), Some("not_planned" | "duplicate"))
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn has_open_sub_issues(&self) -> bool {
        self.sub_issues_summary.as_ref().is_some_and(|summary| summary.completed < summary.total)
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|(Label::Name(name) | Label::Object { name })| name.as_str())
    }
}

impl GitHub {
    pub fn issue(&self, issue: &Issue) -> Result<IssueRecord> {
        let (api, path) = self.locate(issue)?;
        api.get(&path)
    }

    /// An issue, or nothing if it does not exist, was deleted or may not be seen.
    pub fn find_issue(&self, issue: &Issue) -> Result<Option<IssueRecord>> {
        or_nothing(self.issue(issue).map(Some))
    }

    /// The sub-issues in the parent's order. A server without that feature has none.
    pub fn sub_issues(&self, parent: &IssueRecord) -> Result<Vec<IssueRecord>> {
        let (api, path) = self.locate(&parent.issue()?)?;
        or_nothing(api.list(&format!("{path}/sub_issues"), ""))
    }

    /// The native blockers, open and closed. A server without that feature has none.
    pub fn blockers(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>> {
        let total = record.issue_dependencies_summary.as_ref().and_then(|summary| summary.total_blocked_by);
        if total == Some(0) {
            return Ok(Vec::new());
        }
        let (api, path) = self.locate(&record.issue()?)?;
        let listed = api.list(&format!("{path}/dependencies/blocked_by"), "");
        if total.is_some() { listed } else { or_nothing(listed) }
    }

    /// The issues of the same repository that could mention `record`: those that changed after it was made.
    pub fn issues_since(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>> {
        let repository = self.repository_of(&record.issue()?)?;
        let since = record.created_at.as_ref().map(|made| format!("since={}&", encoded(made))).unwrap_or_default();
        let query = format!("state=all&sort=created&direction=asc&{since}");
        let all: Vec<IssueRecord> =
            self.api(&repository)?.list(&format!("repos/{}/issues", repository.name), &query)?;
        Ok(all.into_iter().filter(|record| !record.is_pull_request()).collect())
    }

    /// What the repository's own people said on an issue. Anyone can comment on a public one, and this text reaches
    /// agents, so the comments of others are left out, as are ours.
    pub fn discussion(&self, record: &IssueRecord) -> Result<Vec<String>> {
        if record.comments == Some(0) {
            return Ok(Vec::new());
        }
        let trusted = |comment: &Comment| matches!(&*comment.author_association, "OWNER" | "MEMBER" | "COLLABORATOR");
        let comments = self.comments(&record.issue()?)?.into_iter().filter(trusted);
        Ok(comments.map(|comment| comment.body).filter(|body| !body.contains(MARKER)).collect())
    }

    pub(super) fn comments(&self, issue: &Issue) -> Result<Vec<Comment>> {
        let (api, path) = self.locate(issue)?;
        api.list(&format!("{path}/comments"), "")
    }
}

fn or_nothing<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(ForgeError::Refused { status: 404 | 410, .. }) => Ok(T::default()),
        result => result,
    }
}
