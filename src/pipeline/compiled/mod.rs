//! The compiled pipeline: the form of a step that the planner and the engine work with.
//!
//! A step as it is written has some sixty optional keys, of which each kind takes a few. Compiling gives each step
//! exactly one [`Action`] that holds only its own keys, fills in defaults and resolves the names of siblings. A plan
//! stores the written form, so these types may change freely.

mod actions;
mod compile;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::Value;

pub use self::actions::*;
use super::{Definitions, Expression, OnFailure, OnInterrupt, OnWithheld, Parks, Pipeline, Setting, Span, Template};
use crate::ids::StepKind;
use crate::policy::Globs;
use crate::shape::Fields;

/// The steps of one pipeline.
#[derive(Debug, Clone)]
pub struct Steps {
    pub phases: Vec<Step>,
    pub checkpoint: Vec<Step>,
}

impl Steps {
    /// Every step at any depth, each before those inside it.
    pub fn all(&self) -> impl Iterator<Item = &Step> {
        let mut pending: Vec<_> = self.phases.iter().chain(&self.checkpoint).rev().collect();
        std::iter::from_fn(move || {
            let step = pending.pop()?;
            pending.extend(step.children().rev());
            Some(step)
        })
    }
}

/// A pipeline's steps, compiled when they are first needed. Commands that only report on a run never need them.
#[derive(Debug, Clone, Default)]
pub struct LazySteps(OnceLock<Steps>);

impl LazySteps {
    /// `pipeline` must have been validated, and must be the same each time.
    pub fn of(&self, pipeline: &Pipeline) -> &Steps {
        self.0.get_or_init(|| compile::pipeline(pipeline))
    }
}

/// It holds nothing that its pipeline does not, so it never makes two plans differ.
impl PartialEq for LazySteps {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// One step: the keys that several kinds share, and its action. The default is an empty sequence without an id.
#[derive(Debug, Clone, Default)]
pub struct Step {
    pub id: String,
    /// The title for people.
    pub name: Option<Template>,
    pub r#let: Definitions,
    pub when: Option<Expression>,
    pub timeout: Option<Setting<Span>>,
    pub on_failure: Option<Setting<OnFailure>>,
    pub commit: Option<Template>,
    pub artifacts: Option<Setting<Globs>>,
    pub secrets: Option<Setting<Vec<String>>>,
    /// The grant that it names, and then those that its action needs.
    pub grants: Vec<String>,
    pub on_withheld: Option<OnWithheld>,
    pub on_interrupt: Option<OnInterrupt>,
    /// It names a grant of its own, so it is taken to have an effect outside the run.
    pub names_grant: bool,
    pub parks: Option<Parks>,
    /// In a `parallel`: the ids of the siblings that must pass first.
    pub needs: Vec<String>,
    pub action: Action,
    /// The written keys that decide its result, which its cache key hashes. It is null for a step with steps inside.
    pub definition: Value,
}

/// What a step does. No `match` on it has a wildcard arm, so the compiler names each place that a new kind must reach.
#[derive(Debug, Clone)]
pub enum Action {
    Run(Box<Run>),
    Check(Box<Check>),
    Worker(Box<AgentCall>),
    Assert(Assert),
    Gate(Box<Gate>),
    Read(Box<super::Read>),
    Write(Box<super::Write>),
    Publish(Box<super::Publish>),
    Wait(Box<Wait>),
    Sequence(Vec<Step>),
    Parallel(Parallel),
    Loop(Box<Loop>),
    ForEach(Box<ForEach>),
    Integrate(Box<Integrate>),
    Use(Box<Use>),
}

impl Default for Action {
    fn default() -> Self {
        Self::Sequence(Vec::new())
    }
}

impl Step {
    /// The name of its kind, as the journal and the plan's page give it.
    pub fn kind(&self) -> StepKind {
        match self.action {
            Action::Run(_) => StepKind::Run,
            Action::Check(_) => StepKind::Check,
            Action::Worker(_) => StepKind::Worker,
            Action::Assert(_) => StepKind::Assert,
            Action::Gate(_) => StepKind::Gate,
            Action::Read(_) => StepKind::Read,
            Action::Write(_) => StepKind::Write,
            Action::Publish(_) => StepKind::Publish,
            Action::Wait(_) => StepKind::Wait,
            Action::Sequence(_) => StepKind::Steps,
            Action::Parallel(_) => StepKind::Parallel,
            Action::Loop(_) => StepKind::Loop,
            Action::ForEach(_) => StepKind::ForEach,
            Action::Integrate(_) => StepKind::Integrate,
            Action::Use(_) => StepKind::Use,
        }
    }

    /// The steps directly inside this one. Those of a used pipeline belong to that pipeline.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Step> {
        let (steps, after): (&[Step], &[Step]) = match &self.action {
            Action::Sequence(steps) | Action::Parallel(Parallel { steps, .. }) => (steps, &[]),
            Action::Loop(rounds) => (&rounds.steps, &rounds.exhausted),
            Action::ForEach(each) => (&each.steps, &[]),
            Action::Run(_)
            | Action::Check(_)
            | Action::Worker(_)
            | Action::Assert(_)
            | Action::Gate(_)
            | Action::Read(_)
            | Action::Write(_)
            | Action::Publish(_)
            | Action::Wait(_)
            | Action::Integrate(_)
            | Action::Use(_) => (&[], &[]),
        };
        steps.iter().chain(after)
    }

    /// The typed values that it declares under `outputs`.
    pub fn outputs(&self) -> Option<&Fields> {
        match &self.action {
            Action::Run(run) => run.process.outputs.as_ref(),
            Action::Check(check) => check.process.outputs.as_ref(),
            Action::Worker(call) => call.outputs.as_ref(),
            Action::Assert(_)
            | Action::Gate(_)
            | Action::Read(_)
            | Action::Write(_)
            | Action::Publish(_)
            | Action::Wait(_)
            | Action::Sequence(_)
            | Action::Parallel(_)
            | Action::Loop(_)
            | Action::ForEach(_)
            | Action::Integrate(_)
            | Action::Use(_) => None,
        }
    }

    /// The grants that it needs and that are not among those `given`.
    pub fn missing_grants(&self, given: &BTreeSet<String>) -> Vec<String> {
        self.grants.iter().filter(|grant| !given.contains(*grant)).cloned().collect()
    }

    /// Whether `test` holds for this step or for any step inside it.
    pub fn any(&self, test: &impl Fn(&Step) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }
}
