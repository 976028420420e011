//! The JSON of GitHub's REST API, as far as Gitea's has the same form.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::checks::{Check, CheckStatus};
use super::issues::Comment;
use super::pulls::{Link, PullRecord};
use super::{ForgeError, Issue, IssueRecord, PullState, Repository, Result};
use crate::ids::Oid;

/// Anything that has a page on the web.
#[derive(Debug, Deserialize)]
pub(super) struct Page {
    pub html_url: String,
}

impl Page {
    /// The repository whose page this is, on the server `host`.
    pub fn repository(&self, host: Option<&str>) -> Result<Repository> {
        let found =
            Repository::of_remote(&self.html_url).ok_or_else(|| ForgeError::NoRepository(self.html_url.clone()))?;
        Ok(Repository::new(host, &found.without_prefix().name))
    }

    /// The pull request whose page this is.
    pub fn link(self) -> Result<Link> {
        match Issue::parse(&self.html_url) {
            Some(issue) => Ok(Link { number: issue.number, url: self.html_url }),
            None => Err(ForgeError::Unreadable { path: self.html_url, why: "it names no pull request".to_owned() }),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct User {
    pub login: String,
}

/// A deleted account has no name.
pub(super) fn login(user: Option<User>) -> String {
    user.map(|user| user.login).unwrap_or_default()
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Label {
    Name(String),
    Object { name: String },
}

impl From<Label> for String {
    fn from((Label::Name(name) | Label::Object { name }): Label) -> Self {
        name
    }
}

#[derive(Deserialize)]
pub(super) struct IssueJson {
    html_url: String,
    title: String,
    body: Option<String>,
    state: String,
    state_reason: Option<String>,
    labels: Option<Vec<Label>>,
    comments: Option<u64>,
    created_at: Option<String>,
    pull_request: Option<IgnoredAny>,
    sub_issues_summary: Option<SubIssues>,
    issue_dependencies_summary: Option<Dependencies>,
}

#[derive(Deserialize)]
struct SubIssues {
    total: u64,
    completed: u64,
}

#[derive(Deserialize)]
struct Dependencies {
    /// Unlike `blocked_by` beside it, this counts closed blockers too.
    total_blocked_by: Option<u64>,
}

impl From<IssueJson> for IssueRecord {
    fn from(issue: IssueJson) -> Self {
        let is_closed = issue.state == "closed";
        Self {
            url: issue.html_url,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            labels: issue.labels.into_iter().flatten().map(String::from).collect(),
            is_closed,
            is_dropped: is_closed && matches!(issue.state_reason.as_deref(), Some("not_planned" | "duplicate")),
            is_pull_request: issue.pull_request.is_some(),
            has_open_sub_issues: issue.sub_issues_summary.is_some_and(|summary| summary.completed < summary.total),
            created_at: issue.created_at,
            comment_count: issue.comments,
            blocker_count: issue.issue_dependencies_summary.and_then(|summary| summary.total_blocked_by),
        }
    }
}

pub(super) fn records(issues: Vec<IssueJson>) -> Vec<IssueRecord> {
    issues.into_iter().map(IssueRecord::from).collect()
}

#[derive(Deserialize)]
pub(super) struct CommentJson {
    pub id: u64,
    pub html_url: String,
    pub body: Option<String>,
    pub user: Option<User>,
    /// Only on GitHub.
    pub author_association: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct PullJson {
    number: u64,
    html_url: String,
    title: String,
    user: Option<User>,
    state: String,
    #[serde(default)]
    merged: bool,
    #[serde(default)]
    draft: bool,
    head: Side,
    base: Side,
    /// Only on GitHub.
    mergeable_state: Option<String>,
}

#[derive(Deserialize)]
struct Side {
    r#ref: String,
    sha: Oid,
    repo: Option<Named>,
}

#[derive(Deserialize)]
struct Named {
    full_name: String,
}

impl From<PullJson> for PullRecord {
    fn from(pull: PullJson) -> Self {
        Self {
            number: pull.number,
            url: pull.html_url,
            title: pull.title,
            author: login(pull.user),
            state: match pull.state.as_str() {
                "open" => PullState::Open,
                _ if pull.merged => PullState::Merged,
                _ => PullState::Closed,
            },
            is_draft: pull.draft,
            head_repository: pull.head.repo.map(|repository| repository.full_name.to_lowercase()),
            head_branch: pull.head.r#ref,
            head_commit: pull.head.sha,
            base_branch: pull.base.r#ref,
            must_catch_up: pull.mergeable_state.as_deref() == Some("behind"),
        }
    }
}

/// A commit status.
#[derive(Deserialize)]
pub(super) struct StatusJson {
    context: String,
    /// Gitea calls it `status`.
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl From<StatusJson> for Check {
    fn from(status: StatusJson) -> Self {
        Self {
            name: status.context,
            status: match status.state.as_str() {
                "success" | "skipped" | "warning" => CheckStatus::Passed,
                // Gitea's Actions have no other way to say it.
                "failure" if status.description.as_deref() == Some("Has been cancelled") => CheckStatus::Cancelled,
                "failure" | "error" => CheckStatus::Failed,
                _ => CheckStatus::Pending,
            },
            url: status.target_url.unwrap_or_default(),
            summary: status.description.unwrap_or_default(),
            ..Self::default()
        }
    }
}

impl CommentJson {
    /// `is_trusted` is asked about its author's login, because each forge tells in its own way who may write.
    pub fn into_comment(self, is_trusted: impl FnOnce(&str) -> bool) -> Comment {
        let author = login(self.user);
        Comment {
            id: self.id.to_string(),
            url: self.html_url,
            body: self.body.unwrap_or_default(),
            is_trusted: is_trusted(&author),
            is_by_viewer: false,
            author,
        }
    }
}
