//! What a run will do, as far as that can be told beforehand. It is for people, and decides nothing.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::{PartialContext, Worker};
use crate::ids::{StepKind, StepPath};
use crate::pipeline::Publish;
use crate::policy::Effort;

#[derive(Debug, Default, Serialize)]
pub struct Outline {
    pub phases: Vec<Node>,
    pub checkpoint: Vec<Node>,
    /// The profiles that a step can start, fallbacks included.
    pub workers: Vec<PlannedWorker>,
    pub calls: UpperBound,
    /// What each patch did, with its file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<(String, String)>,
    /// The pipelines' own sections: title and text.
    pub notes: Vec<(String, String)>,
    /// The steps that will not run for want of a grant, with the grants.
    pub withheld: IndexMap<StepPath, Vec<String>>,
    #[serde(skip)]
    pub needs: Needs,
    /// Whether the phases are those of a bundled workflow, patched or not.
    #[serde(skip)]
    pub is_bundled: bool,
}

/// What `launch` can check before it spends.
#[derive(Debug, Default)]
pub struct Needs {
    /// The secrets of the steps that can run, less those that a step would wait for.
    pub secrets: BTreeSet<String>,
    /// Every grant that a step which can be reached asks for, given or not.
    pub grants: BTreeSet<String>,
    /// The writes to the outside that are granted and can be reached.
    pub publishes: Vec<Publish>,
}

/// One step as it was written. Inside a `for_each` it stands for all the items.
#[derive(Debug, Default, Serialize)]
pub struct Node {
    pub id: String,
    pub kind: StepKind,
    /// In a `parallel`: the siblings that must pass first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// Each different thing that it does, with the keys of the items that it does it for.
    #[serde(serialize_with = "cases")]
    pub cases: IndexMap<Case, Vec<String>>,
    /// A `for_each` whose list is known: its items in dependency order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Node>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exhausted: Vec<Node>,
    #[serde(skip)]
    pub(super) prompt: Option<Prompt>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Case {
    pub fate: Fate,
    /// The command, the worker and its model, or whatever else says most about the step.
    pub headline: String,
    pub details: Vec<String>,
    /// The one of `details` that gives a worker's tier with its reason, where that is known.
    #[serde(skip)]
    pub tier: Option<String>,
    /// The file that the command in `headline` was read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// The step's `name`, which is also its `headline` or the first of its `details`.
    #[serde(skip)]
    pub title: Option<String>,
    /// Those of `details` that say how conflicts are settled and how the whole is checked.
    #[serde(skip)]
    pub conflict_rules: Vec<String>,
    /// Whether it stops the run for a person.
    pub parks: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    #[default]
    Runs,
    /// This condition is decided at run time.
    RunsIf(String),
    /// This condition is false.
    Skipped(String),
    Withheld {
        grants: Vec<String>,
        waits: bool,
    },
}

#[derive(Debug, Serialize)]
pub struct Item {
    pub key: String,
    pub title: Option<String>,
    pub needs: Vec<String>,
    /// The length of the longest chain of items that it waits for.
    pub depth: usize,
}

/// A profile that a step can start.
#[derive(Debug, Serialize)]
pub struct PlannedWorker {
    pub name: String,
    pub profile: Worker,
    /// The highest effort that it is known to be asked for.
    #[serde(skip)]
    pub(super) effort: Option<Effort>,
    /// The variables of the user's that it can receive: its `pass_env`, and the secrets of its steps.
    #[serde(skip)]
    pub variables: Vec<String>,
    /// What its agent cannot enforce.
    pub unenforced: Vec<String>,
    pub billing: String,
    pub setup: crate::agent::Setup,
}

/// The most of something that a run can do. For agent calls, it leaves out restated answers and retries after faults.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct UpperBound {
    pub most: u64,
    /// There are more, for lists or rounds that are decided at run time.
    pub open: bool,
}

/// A prompt is rendered only when it is asked for: 2,000 tickets' would fill the memory.
#[derive(Debug)]
pub(super) struct Prompt {
    pub template: String,
    pub partial_contexts: Vec<(StepPath, PartialContext)>,
}

impl Outline {
    /// Each prompt with the first step that gets it. What is decided at run time is left as written.
    pub fn prompts(&self) -> Vec<(&StepPath, String)> {
        let mut nodes: Vec<_> = self.phases.iter().chain(&self.checkpoint).rev().collect();
        let mut prompts = Vec::new();
        while let Some(node) = nodes.pop() {
            nodes.extend(node.steps.iter().chain(&node.exhausted).rev());
            let Some(prompt) = &node.prompt else { continue };
            let mut texts = IndexMap::new();
            for (path, partial_context) in &prompt.partial_contexts {
                texts.entry(partial_context.show(&prompt.template)).or_insert(path);
            }
            prompts.extend(texts.into_iter().map(|(text, path)| (path, text)));
        }
        prompts
    }
}

impl Case {
    pub(super) fn add_conflict_rule(&mut self, rule: String) {
        self.details.push(rule.clone());
        self.conflict_rules.push(rule);
    }
}

impl UpperBound {
    pub(super) const ONE: Self = Self { most: 1, open: false };

    /// The bound, unless it is decided at run time.
    pub(super) fn known(self) -> Option<u64> {
        (!self.open).then_some(self.most)
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self { most: self.most.saturating_add(other.most), open: self.open || other.open }
    }

    /// The bound of `count` times as many, or of an unknown number of times as many.
    pub(super) fn times(self, count: Option<u64>) -> Self {
        match count {
            Some(count) => Self { most: self.most.saturating_mul(count), open: self.open && count > 0 },
            None => Self { most: 0, open: self.open || self.most > 0 },
        }
    }
}

fn cases<S: Serializer>(cases: &IndexMap<Case, Vec<String>>, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct ForItems<'a> {
        #[serde(flatten)]
        case: &'a Case,
        items: &'a [String],
    }
    serializer.collect_seq(cases.iter().map(|(case, items)| ForItems { case, items }))
}
