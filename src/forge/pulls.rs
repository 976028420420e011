//! The requests about pull requests that each forge must answer, and opening or editing one with them.

use schemars::JsonSchema;
use serde::Serialize;

use super::checks::Check;
use super::issues::{LONGEST_BODY, shortened};
use super::threads::{Conversation, ReviewThread};
use super::{IssueTracker, Repository, Result};
use crate::ids::Oid;

/// GitLab and Gitea take 255 characters, of which a draft's prefix needs some.
const LONGEST_TITLE: usize = 245;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

crate::display_as_serialized!(PullState);

/// A pull request as its forge describes it.
#[derive(Debug, Clone)]
pub struct PullRecord {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub author: String,
    pub state: PullState,
    pub is_draft: bool,
    /// The name of the repository that has its branch. A fork may have been deleted.
    pub head_repository: Option<String>,
    pub head_branch: String,
    /// For a moment after a push, this is still the commit before it.
    pub head_commit: Oid,
    pub base_branch: String,
    /// The forge will not merge it until it has the tip of its base.
    pub must_catch_up: bool,
}

/// A pull request to open.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub branch: String,
    /// The repository that the branch was pushed to, if that may be another than the one connected to.
    pub fork: Option<Repository>,
    pub base: String,
}

/// Changes to a pull request. What is not set stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Edit {
    pub title: Option<String>,
    pub body: Option<String>,
    pub draft: Option<bool>,
    /// Labels to add.
    pub labels: Vec<String>,
    /// People to ask for a review.
    pub reviewers: Vec<String>,
}

/// Where a pull request is.
#[derive(Debug, Clone)]
pub struct Link {
    pub number: u64,
    pub url: String,
}

/// The pull requests and CI of one repository.
pub trait Forge: IssueTracker {
    /// The repository that was connected to, under its present name.
    fn repository(&self) -> &Repository;

    /// The present name of a repository on the same server.
    fn present_name(&self, repository: &Repository) -> Result<Repository>;

    /// The open pull request of a branch.
    fn find_pull(&self, proposal: &Proposal) -> Result<Option<Link>>;

    /// Opens one with the title, body and draft state of `text`.
    fn create_pull(&self, proposal: &Proposal, text: &Edit) -> Result<Link>;

    /// Changes the title, body and draft state, as far as `text` sets them.
    fn set_text(&self, number: u64, text: &Edit) -> Result<()>;

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()>;

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()>;

    fn pull(&self, number: u64) -> Result<PullRecord>;

    /// The latest result of each check of a commit.
    fn checks(&self, commit: &Oid) -> Result<Vec<Check>>;

    /// The checks of a pull request whose branch is at `head`.
    fn head_checks(&self, _pull: &PullRecord, head: &Oid) -> Result<Vec<Check>> {
        self.checks(head)
    }

    /// The whole log of a check of `commit`, if the forge keeps it.
    fn log(&self, commit: &Oid, check: &Check) -> Result<Option<String>>;

    fn conversation(&self, number: u64) -> Result<Conversation>;

    /// Adds a comment to a thread. Gives its URL.
    fn write_reply(&self, pull: &PullRecord, thread: &ReviewThread, body: &str) -> Result<String>;
}

impl dyn Forge {
    pub fn tracker(&self) -> &(dyn IssueTracker + 'static) {
        self
    }

    /// The repository that was pushed to, unless it is this one under any of its names.
    pub fn as_fork(&self, pushed_to: Option<Repository>) -> Result<Option<Repository>> {
        let is_other = |other: &Repository| other.name != self.repository().name;
        Ok(pushed_to.filter(is_other).map(|fork| self.present_name(&fork)).transpose()?.filter(is_other))
    }

    /// Updates the open pull request of a branch, or opens one. Gives its URL.
    pub fn propose(&self, proposal: &Proposal, edit: &Edit) -> Result<String> {
        if let Some(open) = self.find_pull(proposal)? {
            return self.edit(open.number, edit).map(|()| open.url);
        }
        // The answer may have been lost after the pull request was made.
        let made = self.create_pull(proposal, &edit.within_limits());
        let Link { number, url } = made.or_else(|error| self.find_pull(proposal).ok().flatten().ok_or(error))?;
        self.edit(number, &Edit { title: None, body: None, draft: None, ..edit.clone() }).map(|()| url)
    }

    pub fn edit(&self, number: u64, edit: &Edit) -> Result<()> {
        if edit.title.is_some() || edit.body.is_some() || edit.draft.is_some() {
            self.set_text(number, &edit.within_limits())?;
        }
        if !edit.labels.is_empty() {
            self.add_labels(number, &edit.labels)?;
        }
        if edit.reviewers.is_empty() { Ok(()) } else { self.request_reviews(number, &edit.reviewers) }
    }
}

impl Edit {
    fn within_limits(&self) -> Self {
        let one_line = |title: &String| title.split_whitespace().collect::<Vec<_>>().join(" ");
        Self {
            title: self.title.as_ref().map(|title| shortened(&one_line(title), LONGEST_TITLE)),
            body: self.body.as_ref().map(|body| shortened(body, LONGEST_BODY)),
            ..self.clone()
        }
    }

    /// The new title on a forge where a draft is known by a prefix. The first of `prefixes` is the one to add.
    pub(super) fn prefixed_title(&self, current: Option<&PullRecord>, prefixes: &[&str]) -> String {
        let title = self.title.as_deref().or(current.map(|pull| pull.title.as_str())).unwrap_or_default();
        let starts_title = |prefix: &&&str| title.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix));
        let prefix = prefixes.iter().find(starts_title);
        let is_draft = self.draft.unwrap_or(prefix.is_some() || current.is_some_and(|pull| pull.is_draft));
        match (is_draft, prefix) {
            (true, None) => format!("{} {title}", prefixes[0]),
            (false, Some(prefix)) => title[prefix.len()..].trim_start().to_owned(),
            _ => title.to_owned(),
        }
    }
}
