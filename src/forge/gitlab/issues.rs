//! GitLab's issues and notes.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{GitLab, User, path_of, without_quick_actions};
use crate::forge::api::encoded;
use crate::forge::client::Method;
use crate::forge::error::or_nothing;
use crate::forge::issues::Comment;
use crate::forge::{Issue, IssueRecord, IssueTracker, Result};

#[derive(Deserialize)]
struct IssueJson {
    web_url: String,
    title: String,
    description: Option<String>,
    state: String,
    #[serde(default)]
    labels: Vec<String>,
    created_at: Option<String>,
    user_notes_count: Option<u64>,
    moved_to_id: Option<u64>,
    #[serde(rename = "_links")]
    links: Option<Links>,
    /// Set in the list of an issue's linked issues.
    link_type: Option<String>,
}

#[derive(Deserialize)]
struct Links {
    closed_as_duplicate_of: Option<String>,
}

impl From<IssueJson> for IssueRecord {
    fn from(issue: IssueJson) -> Self {
        let is_closed = issue.state == "closed";
        let is_duplicate = issue.links.is_some_and(|links| links.closed_as_duplicate_of.is_some());
        Self {
            url: issue.web_url,
            title: issue.title,
            body: issue.description.unwrap_or_default(),
            labels: issue.labels,
            is_closed,
            is_dropped: is_closed && (is_duplicate || issue.moved_to_id.is_some()),
            created_at: issue.created_at,
            comment_count: issue.user_notes_count,
            ..Self::default()
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Note {
    id: u64,
    body: String,
    author: User,
    /// GitLab wrote it, to say that something has changed.
    #[serde(default)]
    system: bool,
    #[serde(default)]
    pub resolvable: bool,
    #[serde(default)]
    pub resolved: bool,
    pub position: Option<Position>,
}

impl Note {
    pub fn url_on(&self, page: &str) -> String {
        format!("{page}#note_{}", self.id)
    }
}

#[derive(Deserialize)]
pub(super) struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

impl Position {
    pub fn file_and_line(&self) -> (Option<String>, Option<u64>) {
        (self.new_path.clone(), self.new_line.or(self.old_line))
    }
}

impl GitLab {
    fn project_path(&self, issue: &Issue) -> String {
        issue.repository.as_ref().map_or_else(|| self.own_path(), path_of)
    }

    fn issue_path(&self, issue: &Issue) -> String {
        format!("{}/{}", self.project_path(issue), within_project(issue))
    }

    fn page_of(&self, issue: &Issue) -> String {
        format!("{}/-/{}", self.project.web_url, within_project(issue))
    }

    /// People's notes on `page`, in the project with the path `project`.
    pub(super) fn comments_of(&self, project: &str, page: &str, notes: Vec<Note>) -> Result<Vec<Comment>> {
        let comment = |note: Note| {
            Ok(Comment {
                id: note.id.to_string(),
                url: note.url_on(page),
                is_trusted: self.may_push(project, &note.author)?,
                is_by_viewer: false,
                author: note.author.username,
                body: note.body,
            })
        };
        notes.into_iter().filter(|note| !note.system).map(comment).collect()
    }
}

fn within_project(issue: &Issue) -> String {
    format!("{}/{}", if issue.is_merge_request { "merge_requests" } else { "issues" }, issue.number)
}

impl IssueTracker for GitLab {
    fn issue(&self, issue: &Issue) -> Result<IssueRecord> {
        let record = IssueRecord::from(self.api.get::<IssueJson>(&self.issue_path(issue))?);
        Ok(IssueRecord { is_pull_request: issue.is_merge_request, ..record })
    }

    fn blockers(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>> {
        let linked: Vec<IssueJson> =
            or_nothing(self.api.list(&format!("{}/links", self.issue_path(&record.issue()?)), ""))?;
        Ok(linked.into_iter().filter(|it| it.link_type.as_deref() == Some("is_blocked_by")).map(Into::into).collect())
    }

    fn issues_since(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>> {
        let since = record.created_at.as_ref().map(|made| format!("updated_after={}&", encoded(made)));
        let query = format!("order_by=created_at&sort=asc&{}", since.unwrap_or_default());
        let all: Vec<IssueJson> = self.api.list(&format!("{}/issues", self.project_path(&record.issue()?)), &query)?;
        Ok(all.into_iter().map(Into::into).collect())
    }

    fn comments(&self, issue: &Issue) -> Result<Vec<Comment>> {
        let notes = self.api.list(&format!("{}/notes", self.issue_path(issue)), "sort=asc&")?;
        self.comments_of(&self.project_path(issue), &self.page_of(issue), notes)
    }

    fn write_comment(&self, issue: &Issue, earlier: Option<&Comment>, body: &str) -> Result<String> {
        let (method, path) = match earlier {
            Some(earlier) => (Method::Put, format!("{}/notes/{}", self.issue_path(issue), earlier.id)),
            None => (Method::Post, format!("{}/notes", self.issue_path(issue))),
        };
        let note: Note = self.api.write(method, &path, &json!({"body": without_quick_actions(body)}))?;
        Ok(note.url_on(&self.page_of(issue)))
    }

    fn mark_closed(&self, issue: &Issue) -> Result<()> {
        self.api.write::<IgnoredAny>(Method::Put, &self.issue_path(issue), &json!({"state_event": "close"})).map(drop)
    }
}
