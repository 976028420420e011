//! Steps as later steps see them: `steps.ID`, its rounds and its items.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{Enumerator, Object};

use crate::engine::steps::conversation::Exchange;
use crate::ids::{Status, StepPath};
use crate::journal::{Receipt, StepResult};
use crate::pipeline::template_fields::{Field as _, ItemField, ReceiptField, StepField};
use crate::template::value;

/// What a step that let the run go on still leaves undone. Where several apply, the greatest stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    Partial,
    Failed,
    Waiting,
}

/// A step that the walk has passed.
#[derive(Debug, Clone, Default)]
pub struct VisitedStep {
    pub path: StepPath,
    pub result: Arc<StepResult>,
    /// The outputs that it declares, which are `none` until it has them.
    pub declared: Vec<String>,
    pub receipts: Vec<Receipt>,
    pub inside: Inside,
    /// Set on a worker step whose conversation another continues.
    pub exchange: Option<Arc<Exchange>>,
}

/// The rounds of a loop before the one at the path `now`.
#[derive(Debug)]
pub struct EarlierRounds {
    pub now: StepPath,
    pub frames: Vec<Arc<Frame>>,
}

/// What the steps inside a step came to.
#[derive(Debug, Clone, Default)]
pub struct Inside {
    pub children: Vec<Arc<VisitedStep>>,
    pub rounds: Vec<Value>,
    pub items: Vec<Arc<Item>>,
    pub shortfall: Option<Shortfall>,
}

impl VisitedStep {
    pub fn new(path: &StepPath, result: impl Into<Arc<StepResult>>) -> Self {
        Self { path: path.clone(), result: result.into(), ..Self::default() }
    }

    pub fn status(&self) -> Status {
        self.result.status
    }

    /// What it leaves undone for the run as a whole. A failure is the business of the steps around it.
    pub fn shortfall(&self) -> Option<Shortfall> {
        self.inside.shortfall.filter(|&shortfall| self.status() != Status::Failed || shortfall == Shortfall::Waiting)
    }

    /// Its own agent calls, and those of all the steps inside it.
    pub fn all_receipts(&self) -> Vec<&Receipt> {
        self.receipts.iter().chain(self.inside.children.iter().flat_map(|child| child.all_receipts())).collect()
    }

    fn all_violations(&self) -> Vec<&String> {
        let inside = self.inside.children.iter().flat_map(|child| child.all_violations());
        self.result.violations.iter().chain(inside).collect()
    }
}

/// A failure as the next round is told of it.
pub fn feedback(result: &StepResult) -> String {
    match result.status {
        Status::Failed | Status::Error => format!("{}\n\n{}", result.summary, result.detail).trim_end().to_owned(),
        _ => String::new(),
    }
}

impl Object for VisitedStep {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let result = &self.result;
        if result.accepted_by.is_some() {
            crate::engine::requests::acceptance::note_replaced_verdict_read();
        }
        let text = |text: &Option<String>| Value::from(text.as_deref().unwrap_or_default());
        Some(match StepField::named(key.as_str()?)? {
            StepField::Status => value(&result.status),
            StepField::Summary => value(&result.summary),
            StepField::Outputs if result.outputs.is_null() && !self.declared.is_empty() => {
                Value::from_pairs(self.declared.iter().map(|name| (name.as_str(), ())))
            }
            StepField::Outputs => value(&result.outputs),
            StepField::Stdout => match &result.stdout_file {
                Some(file) => std::fs::read_to_string(file).ok()?.into(),
                None => value(&result.stdout),
            },
            StepField::ExitCode => value(&result.exit_code),
            StepField::Base => value(&result.base),
            StepField::Commit => value(&result.commit),
            StepField::ChangedFiles => value(&result.changed_files),
            StepField::Tests => value(&result.tests),
            StepField::Coverage => value(&result.coverage),
            StepField::Note => text(&result.note),
            StepField::Choice => text(&result.choice),
            StepField::Risks => value(&result.risks),
            StepField::Artifacts => value(&result.artifacts),
            StepField::Violations => value(&self.all_violations()),
            StepField::Rescue => text(&result.rescue),
            StepField::Url => text(&result.url),
            StepField::Feedback => feedback(result).into(),
            StepField::Receipts => self.all_receipts().into_iter().map(receipt).collect(),
            StepField::Rounds => self.inside.rounds.clone().into(),
            StepField::Items => self.inside.items.iter().map(|item| Value::from_dyn_object(Arc::clone(item))).collect(),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(StepField::NAMES)
    }
}

/// A receipt with every field present, also those that the journal leaves out when they are not set.
fn receipt(receipt: &Receipt) -> Value {
    ReceiptField::record(|field| match field {
        ReceiptField::Id => value(&receipt.id),
        ReceiptField::Step => value(&receipt.step),
        ReceiptField::Attempt => value(&receipt.attempt),
        ReceiptField::Worker => value(&receipt.worker),
        ReceiptField::Agent => value(&receipt.agent),
        ReceiptField::Tier => value(&receipt.tier),
        ReceiptField::Model => value(&receipt.model),
        ReceiptField::Effort => value(&receipt.effort),
        ReceiptField::Reason => value(&receipt.reason),
        ReceiptField::Started => value(&receipt.started),
        ReceiptField::Ended => value(&receipt.ended),
        ReceiptField::Usage => value(&receipt.usage),
        ReceiptField::Denials => value(&receipt.denials),
    })
}

/// One item of a `for_each` or an `integrate`.
#[derive(Debug, Clone)]
pub struct Item {
    /// Its step in the `for_each`.
    pub path: StepPath,
    pub key: String,
    pub item: Value,
    /// The keys of its prerequisites.
    pub needs: Vec<String>,
    pub branch: Option<String>,
    pub result: Arc<StepResult>,
    pub steps: Value,
}

impl Object for Item {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match ItemField::named(key.as_str()?)? {
            ItemField::Key => value(&self.key),
            ItemField::Item => self.item.clone(),
            ItemField::Status => value(&self.result.status),
            ItemField::Summary => value(&self.result.summary),
            ItemField::Branch => value(&self.branch),
            ItemField::Base => value(&self.result.base),
            ItemField::Commit => value(&self.result.commit),
            ItemField::Steps => self.steps.clone(),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(ItemField::NAMES)
    }
}

/// The steps that can be seen from somewhere: its own, and behind them those of the frames around it. Templates look
/// steps up here, so nothing is copied for them.
#[derive(Debug, Default)]
pub struct Frame {
    outer: Option<Arc<Frame>>,
    own: Mutex<IndexMap<String, Arc<VisitedStep>>>,
}

impl Frame {
    pub fn inside(outer: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { outer: Some(Arc::clone(outer)), own: Mutex::default() })
    }

    pub fn outer(&self) -> Option<&Self> {
        self.outer.as_deref()
    }

    fn own(&self) -> MutexGuard<'_, IndexMap<String, Arc<VisitedStep>>> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, id: &str) -> Option<Arc<VisitedStep>> {
        self.get_own(id).or_else(|| self.outer.as_ref()?.get(id))
    }

    pub fn get_own(&self, id: &str) -> Option<Arc<VisitedStep>> {
        self.own().get(id).cloned()
    }

    pub fn insert(&self, id: &str, visited: Arc<VisitedStep>) {
        self.own().insert(id.to_owned(), visited);
    }

    /// Takes on the steps that are `other`'s own.
    pub fn absorb(&self, other: &Self) {
        let steps = other.own().clone();
        self.own().extend(steps);
    }

    /// Its own steps as a map. It holds no frame, so a step may keep it without keeping itself alive.
    pub fn own_steps(&self) -> Value {
        Value::from_pairs(
            self.own().iter().map(|(id, visited)| (id.as_str(), Value::from_dyn_object(Arc::clone(visited)))),
        )
    }
}

impl Object for Frame {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get(key.as_str()?).map(Value::from_dyn_object)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let frames = std::iter::successors(Some(self), |frame| frame.outer.as_ref());
        let ids: indexmap::IndexSet<_> =
            frames.flat_map(|frame| frame.own().keys().cloned().collect::<Vec<_>>()).collect();
        Enumerator::Values(ids.into_iter().map(Value::from).collect())
    }
}
