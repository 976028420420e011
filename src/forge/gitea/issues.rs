//! Gitea's issues.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde_json::json;

use super::{Gitea, path_of};
use crate::forge::api::encoded;
use crate::forge::client::Method;
use crate::forge::error::or_nothing;
use crate::forge::github_json::{CommentJson, IssueJson, Page, records};
use crate::forge::issues::Comment;
use crate::forge::{Issue, IssueRecord, IssueTracker, Result};

impl Gitea {
    fn issues_path(&self, issue: &Issue) -> String {
        format!("{}/issues", path_of(issue.repository.as_ref().unwrap_or(&self.repository)))
    }

    fn issue_path(&self, issue: &Issue) -> String {
        format!("{}/{}", self.issues_path(issue), issue.number)
    }
}

pub(super) fn comment(json: CommentJson, writers: &HashSet<String>) -> Comment {
    json.into_comment(|author| writers.contains(author))
}

impl IssueTracker for Gitea {
    fn issue(&self, issue: &Issue) -> Result<IssueRecord> {
        Ok(self.api.get::<IssueJson>(&self.issue_path(issue))?.into())
    }

    fn blockers(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>> {
        or_nothing(self.api.list(&format!("{}/dependencies", self.issue_path(&record.issue()?)), "").map(records))
    }

    fn issues_since(&self, record: &IssueRecord) -> Result<Vec<IssueRecord>> {
        let since = record.created_at.as_ref().map(|made| format!("since={}&", encoded(made))).unwrap_or_default();
        let query = format!("state=all&type=issues&{since}");
        let mut all = records(self.api.list(&self.issues_path(&record.issue()?), &query)?);
        all.sort_by_cached_key(|record| record.issue().ok().map(|issue| issue.number));
        Ok(all)
    }

    fn comments(&self, issue: &Issue) -> Result<Vec<Comment>> {
        let comments: Vec<CommentJson> = self.api.list(&format!("{}/comments", self.issue_path(issue)), "")?;
        if comments.is_empty() {
            return Ok(Vec::new());
        }
        let writers = self.writers(issue.repository.as_ref().unwrap_or(&self.repository))?;
        Ok(comments.into_iter().map(|json| comment(json, &writers)).collect())
    }

    fn write_comment(&self, issue: &Issue, earlier: Option<&Comment>, body: &str) -> Result<String> {
        let (method, path) = match earlier {
            Some(earlier) => (Method::Patch, format!("{}/comments/{}", self.issues_path(issue), earlier.id)),
            None => (Method::Post, format!("{}/comments", self.issue_path(issue))),
        };
        Ok(self.api.write::<Page>(method, &path, &json!({"body": body}))?.html_url)
    }

    fn mark_closed(&self, issue: &Issue) -> Result<()> {
        self.api.write::<IgnoredAny>(Method::Patch, &self.issue_path(issue), &json!({"state": "closed"})).map(drop)
    }
}
