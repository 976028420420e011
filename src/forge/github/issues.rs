//! GitHub's issues.

use serde::de::IgnoredAny;
use serde_json::json;

use super::GitHub;
use crate::forge::api::encoded;
use crate::forge::client::Method;
use crate::forge::error::or_nothing;
use crate::forge::github_json::{CommentJson, IssueJson, Page, records};
use crate::forge::issues::Comment;
use crate::forge::{Issue, IssueRecord, IssueTracker, Result};

impl GitHub {
    fn issues_path(&self, issue: &Issue) -> String {
        format!("repos/{}/issues", issue.repository.as_ref().unwrap_or(&self.repository).name)
    }

    fn issue_path(&self, issue: &Issue) -> String {
        format!("{}/{}", self.issues_path(issue), issue.number)
    }
}

impl IssueTracker for GitHub {
    fn issue(&self, issue: &Issue) -> Result<IssueRecord> {
        Ok(self.api.get::<IssueJson>(&self.issue_path(issue))?.into())
    }

    fn sub_issues(&self, parent: &IssueRecord) -> Result<Vec<IssueRecord>> {
        or_nothing(self.api.list(&format!("{}/sub_issues", self.issue_path(&parent.issue()?)), "").map(records))
    }

    fn blockers(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>> {
        if record.blocker_count == Some(0) {
            return Ok(Vec::new());
        }
        let path = format!("{}/dependencies/blocked_by", self.issue_path(&record.issue()?));
        let listed = self.api.list(&path, "").map(records);
        if record.blocker_count.is_some() { listed } else { or_nothing(listed) }
    }

    fn issues_since(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>> {
        let since = record.created_at.as_ref().map(|made| format!("since={}&", encoded(made))).unwrap_or_default();
        let query = format!("state=all&sort=created&direction=asc&{since}");
        let all = records(self.api.list(&self.issues_path(&record.issue()?), &query)?);
        Ok(all.into_iter().filter(|record| !record.is_pull_request).collect())
    }

    fn comments(&self, issue: &Issue) -> Result<Vec<Comment>> {
        let comments: Vec<CommentJson> = self.api.list(&format!("{}/comments", self.issue_path(issue)), "")?;
        let comment = |json: CommentJson| {
            let may_write = matches!(json.author_association.as_deref(), Some("OWNER" | "MEMBER" | "COLLABORATOR"));
            json.into_comment(|_| may_write)
        };
        Ok(comments.into_iter().map(comment).collect())
    }

    fn write_comment(&self, issue: &Issue, earlier: Option<&Comment>, body: &str) -> Result<String> {
        let (method, path) = match earlier {
            Some(earlier) => (Method::Patch, format!("{}/comments/{}", self.issues_path(issue), earlier.id)),
            None => (Method::Post, format!("{}/comments", self.issue_path(issue))),
        };
        Ok(self.api.write::<Page>(method, &path, &json!({"body": body}))?.html_url)
    }

    fn mark_closed(&self, issue: &Issue) -> Result<()> {
        let closed = json!({"state": "closed", "state_reason": "completed"});
        self.api.write::<IgnoredAny>(Method::Patch, &self.issue_path(issue), &closed).map(drop)
    }
}
