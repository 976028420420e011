//! What a `publish` step writes to the remote and the forge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pipeline::{Setting, Template};

/// One write to the outside. It looks before it repeats, and never forces.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Publish {
    /// Pushes a branch. Needs the grant `push`.
    Push(Push),
    /// Pushes a branch and opens one pull request for it. Needs the grants `push` and `pr`.
    Pr(PullRequest),
    /// Comments on an issue or ticket. Needs the grant `comment`.
    Comment(Remark),
    /// Closes an issue or ticket. Needs the grant `close`.
    Close(Remark),
    /// Changes a pull request that is open. Needs the grant `pr`.
    Update(PullUpdate),
    /// Replies in a review thread of a pull request, once. Needs the grant `comment`.
    Reply(Reply),
}

impl Publish {
    /// Whether it pushes a branch that begins at the run's base.
    pub fn pushes_own_branch(&self) -> bool {
        matches!(self, Self::Push(Push { pr: None, .. }) | Self::Pr(_))
    }

    pub fn grants(&self) -> &'static [&'static str] {
        match self {
            Self::Push(_) => &["push"],
            Self::Pr(_) => &["push", "pr"],
            Self::Update(_) => &["pr"],
            Self::Comment(_) | Self::Reply(_) => &["comment"],
            Self::Close(_) => &["close"],
        }
    }
}

/// A branch to push.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Push {
    /// One of the run's branches: the current one unless set.
    pub branch: Option<Template>,
    /// A branch of the remote to merge it into, such as `staging`. It is never the default branch.
    pub into: Option<Template>,
    /// The number or URL of a pull request. The current branch is pushed on top of that one's branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr: Option<Template>,
}

/// A pull request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PullRequest {
    /// Its title.
    pub title: Template,
    /// Its text.
    #[serde(default)]
    pub body: Template,
    /// One of the run's branches: the current one unless set.
    #[serde(default)]
    pub branch: Option<Template>,
    /// The branch that it targets: the one that the run started from, unless set.
    #[serde(default)]
    pub base: Option<Template>,
    /// Whether it is a draft. One with work that needs a sign-off always is.
    #[serde(default)]
    pub draft: Setting<bool>,
    /// Labels to add.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Setting<Vec<String>>>,
    /// People to ask for a review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewers: Option<Setting<Vec<String>>>,
}

/// Changes to a pull request. What is left out stays as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PullUpdate {
    /// Its number or URL.
    pub pr: Template,
    /// Its new title.
    pub title: Option<Template>,
    /// Its new text.
    pub body: Option<Template>,
    /// Whether it is a draft.
    pub draft: Option<Setting<bool>>,
    /// Labels to add.
    pub labels: Option<Setting<Vec<String>>>,
    /// People to ask for a review.
    pub reviewers: Option<Setting<Vec<String>>>,
}

/// An answer in a review thread.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    /// The pull request's number or URL.
    pub pr: Template,
    /// The `id` of one of its `threads`.
    pub thread: Template,
    /// The answer.
    pub body: Template,
}

/// A write to an issue or ticket.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remark {
    /// The name of the `data` with the tickets. Left out, `id` is an issue of the remote's repository.
    #[serde(default)]
    pub data: Option<String>,
    /// The ticket. Left out, it is the source of the tickets.
    #[serde(default)]
    pub id: Option<Template>,
    /// The comment.
    #[serde(default)]
    pub body: Template,
}
