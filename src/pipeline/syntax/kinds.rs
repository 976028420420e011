//! The bodies of the step kinds that have keys of their own.

use std::num::{NonZeroU32, NonZeroUsize};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data_format::Format;
use crate::pipeline::Span;
use crate::pipeline::{Command, Definitions, Expression, Setting, Step, Template, Text};
use crate::policy::Globs;

/// Another commit to run a check on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct At {
    /// The commit.
    pub commit: Template,
    /// Globs of the current files to lay over it, such as the new tests.
    #[serde(default)]
    pub keep: Setting<Globs>,
}

/// Steps that repeat. A failed step, a rejected gate or a false `until` starts the next round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    /// The most rounds.
    pub max: Setting<NonZeroU32>,
    /// The steps of a round. They see `round.number`, `round.feedback` and `round.history`.
    pub steps: Vec<Step>,
    /// A round whose steps pass ends the loop only if this is true.
    #[serde(default)]
    pub until: Option<Expression>,
    /// Steps for when the rounds run out. If they pass, the loop ends as `warning` instead of failing.
    #[serde(default)]
    pub exhausted: Vec<Step>,
}

/// Steps for each item of a list. An item starts the moment that its own prerequisites pass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForEach {
    /// An expression that gives the list.
    pub items: Expression,
    /// The name under which the steps see the item: `item` unless set.
    #[serde(default, rename = "as")]
    pub name: Option<String>,
    /// Named expressions that see the item, for the keys below and for the steps.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub r#let: Definitions,
    /// An expression that names the item. Left out, a text or number is its own key, and others count from 1.
    #[serde(default)]
    pub key: Option<Expression>,
    /// An expression that gives the keys of the items that must pass first.
    #[serde(default)]
    pub needs: Option<Expression>,
    /// An expression that gives paths or globs. Items whose paths overlap do not run at the same time.
    #[serde(default)]
    pub conflicts: Option<Expression>,
    /// The most items at once: the run's concurrency unless set.
    #[serde(default)]
    pub concurrency: Option<Setting<NonZeroUsize>>,
    /// Gives each item a branch of its own, which starts from a merge of its prerequisites.
    #[serde(default)]
    pub worktree: Setting<bool>,
    /// An expression that gives the commit that the item's branch starts from, or several to merge. Left out, it starts
    /// from the branch around it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Expression>,
    /// How conflicts between an item's prerequisites, or with what it takes over, are resolved.
    #[serde(default)]
    pub merge: Option<ConflictRules>,
    /// An expression that gives the item's version, such as a hash of its text. The item starts with what an earlier
    /// run with the same `memory` made of the same key, and later runs see the version as `earlier.KEY.version`.
    #[serde(default)]
    pub take_over: Option<Expression>,
    /// With `items: steps.ID.items`, where that `for_each` is `partial` and comes just before: an item starts as soon as
    /// it has been through that step. `key` and `needs` are evaluated earlier, so they cannot use its results.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overlap: bool,
    /// Lets later steps go on with the items that passed, while others failed or still wait.
    #[serde(default)]
    pub partial: bool,
    /// The items are different attempts at one task, so the step passes if any of them does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub alternatives: bool,
    /// The steps for one item.
    pub steps: Vec<Step>,
}

impl ForEach {
    /// The id of the step whose items it takes, if `items` is just `steps.ID.items`.
    pub fn source(&self) -> Option<&str> {
        self.items.trim().strip_prefix("steps.")?.strip_suffix(".items")
    }

    /// The name under which the steps see the item.
    pub fn item_name(&self) -> &str {
        self.name.as_deref().unwrap_or("item")
    }
}

/// How conflicts are resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConflictRules {
    /// Generated files, which are made again and never merged.
    pub regenerate: Setting<Vec<Regenerate>>,
    /// A worker for the conflicts that remain.
    pub resolve: Option<Resolve>,
    /// A command that tests what that worker made of them, also with the tests of each side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Command>,
    /// The pipeline's secrets that `check` receives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Setting<Vec<String>>>,
}

/// Cherry-picks each passed item's own commits, in dependency and then list order. An item that conflicts or breaks
/// the whole is named and left out with its dependants.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Integrate {
    /// The id of an earlier `for_each` with `worktree: true`.
    pub from: String,
    /// An expression that gives the key of the one item to land, or a list of keys. The others are left on their branches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pick: Option<Expression>,
    /// Generated files, which are made again and never merged. A template here may read only `vars` and configuration.
    #[serde(default)]
    pub regenerate: Setting<Vec<Regenerate>>,
    /// A worker for the conflicts that remain.
    #[serde(default)]
    pub resolve: Option<Resolve>,
    /// A command that tests the whole in a fresh worktree.
    #[serde(default)]
    pub check: Option<Command>,
    /// The pipeline's secrets that `check` receives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Setting<Vec<String>>>,
}

/// Generated files and the command that makes them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Regenerate {
    /// Globs of the files.
    pub paths: Globs,
    /// The command.
    pub run: Command,
}

/// A worker that resolves a conflict. The conflicting files are added to its prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    /// The profile.
    pub worker: Template,
    /// The task.
    #[serde(default)]
    pub prompt: Option<Template>,
    /// A file that holds the task, beside the pipeline.
    #[serde(default)]
    pub prompt_file: Option<Text>,
    /// A worker that reads the resolution, and may turn it down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ResolutionReview>,
}

/// A worker that reviews a resolved conflict. What the resolver changed is added to its prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResolutionReview {
    /// The profile.
    pub worker: Template,
    /// The task.
    #[serde(default)]
    pub prompt: Option<Template>,
    /// A file that holds the task, beside the pipeline.
    #[serde(default)]
    pub prompt_file: Option<Text>,
}

/// Which copy of a file is meant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The one in the run's workspace.
    #[default]
    Branch,
    /// The one in the user's checkout. To be written, the file must be known at plan time, so that the plan lists it.
    Checkout,
}

/// Data to read at run time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A path from the top of the project, or the number or URL of an issue or a pull request.
    pub source: Template,
    /// How to read it.
    pub format: Format,
    /// Gives `none` where there is no such file, instead of failing.
    #[serde(default)]
    pub optional: bool,
    /// Which copy to read.
    #[serde(default)]
    pub from: Setting<Side>,
}

/// An edit of a file. A file that does not exist is made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// A path from the top of the project.
    pub file: Template,
    /// How to read and edit it. Left out, its extension decides between `yaml`, `json` and `text`.
    #[serde(default)]
    pub format: Option<Format>,
    /// The part of the file that `set` and `append` apply to: an id that the format knows, or a path such as `a.b[0]`.
    #[serde(default)]
    pub select: Option<Template>,
    /// Keys to set, each to a template. A key that starts with `/` counts from the top of the file.
    #[serde(default)]
    pub set: IndexMap<String, Value>,
    /// Lists to extend, by key, each with a template. In a text file: the text to add.
    #[serde(default)]
    pub append: Option<Value>,
    /// The whole new text.
    #[serde(default)]
    pub text: Option<Template>,
    /// Which copy to write.
    #[serde(default)]
    pub to: Setting<Side>,
}

/// A pause. It has exactly one of `for`, `until` and `pull_request`.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Wait {
    /// How long to wait.
    pub r#for: Option<Setting<Span>>,
    /// A command that is run until it passes, or until the step's `timeout`.
    pub until: Option<Command>,
    /// The number or URL of a pull request. The wait ends once its CI has finished, and `outputs` then describes it.
    pub pull_request: Option<Template>,
    /// The time between two polls: 1m unless set.
    pub every: Option<Setting<Span>>,
    /// With `pull_request`: how long CI may take to start, before it counts as having none. It is 1m unless set.
    pub ci_within: Option<Setting<Span>>,
    /// With `pull_request`: how long to wait for a review when there is nothing else to do. It is 0s unless set.
    pub reviews_within: Option<Setting<Span>>,
}
