//! `continue_from`: a worker step that goes on with the conversation of an earlier one.
//!
//! Where the agent cannot be asked to do that, a new conversation starts with the earlier prompts and answers.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::agent;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::ids::{StepKind, StepPath};
use crate::pipeline::compiled::{Action, Step};

/// What a worker step was asked, and what it answered.
#[derive(Debug)]
pub struct Exchange {
    path: StepPath,
    /// The step's cache key.
    key: String,
    prompt: String,
    answer: String,
    /// The exchange that this one continued.
    before: Option<Arc<Exchange>>,
}

/// It counts in the cache key of the step that continues it. The prompt may hold the time, so its key stands for it.
impl Serialize for Exchange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.key, &self.answer).serialize(serializer)
    }
}

/// An agent's own conversation.
#[derive(Clone)]
pub struct Session {
    pub agent: String,
    pub conversation: String,
}

impl Exchange {
    /// The latest exchange of the step `id`: in this round, or else in an earlier one, or else before the loop.
    pub fn find(scope: &Scope<'_>, id: &str) -> Option<Arc<Self>> {
        let visible = scope.frame.get(id).and_then(|visited| visited.exchange.clone());
        let Some(rounds) = &scope.rounds.earlier else { return visible };
        let of_this_round = visible.clone().filter(|found| found.path.is_within(&rounds.now));
        let of_earlier_round = || rounds.frames.iter().rev().find_map(|frame| frame.get_own(id)?.exchange.clone());
        of_this_round.or_else(of_earlier_round).or(visible)
    }

    /// Lets later steps continue `seen`, if any step of the plan wants to.
    pub fn keep(
        scope: &Scope<'_>,
        visited: VisitedStep,
        key: String,
        prompt: String,
        before: Option<Arc<Self>>,
    ) -> VisitedStep {
        let mut steps = scope.engine.plan.units.values().flat_map(|unit| unit.steps().all());
        if !steps.any(|step| continues(step, scope.path.id())) {
            return visited;
        }
        let answer = match &visited.result.outputs {
            serde_json::Value::Null => visited.result.summary.clone(),
            outputs => format!("{}\n\n{outputs:#}", visited.result.summary),
        };
        VisitedStep {
            exchange: Some(Arc::new(Self { path: scope.path.clone(), key, prompt, answer, before })),
            ..visited
        }
    }

    /// The conversation as it now stands, unless steps that run side by side would all write into it.
    pub fn session(&self, scope: &Scope<'_>) -> Option<Session> {
        let state = scope.engine.ledger.state.read();
        for above in scope.path.ancestors() {
            let is_shared = self.path.is_within(&above);
            match state.steps.get(&above).map(|step| step.start.kind) {
                Some(StepKind::Item) if !is_shared => return None,
                // A step's own earlier round lies in the same branch of a `parallel`.
                Some(StepKind::Parallel) if self.path.definition() != scope.path.definition() => return None,
                _ if is_shared => break,
                _ => {}
            }
        }
        let receipt = &state.calls[*state.steps.get(&self.path)?.calls.last()?];
        let id = agent::conversation_id(receipt.conversation.as_ref()?)?;
        // A later call in the same conversation knows better what has been spent in it.
        let calls = state.calls.iter().rev().filter(|call| call.agent == receipt.agent);
        let mut conversations = calls.filter_map(|call| call.conversation.as_ref());
        let latest = conversations.find(|text| agent::conversation_id(text).as_ref() == Some(&id))?;
        Some(Session { agent: receipt.agent.clone(), conversation: latest.clone() })
    }

    /// The conversation so far, for an agent that does not remember it.
    pub fn recap(&self) -> String {
        let mut turns: Vec<_> = std::iter::successors(Some(self), |exchange| exchange.before.as_deref())
            .map(|turn| format!("### You were asked\n\n{}\n\n### You answered\n\n{}", turn.prompt.trim(), turn.answer))
            .collect();
        turns.reverse();
        format!("## The conversation so far\n\n{}\n\n## What to do now\n\n", turns.join("\n\n"))
    }
}

fn continues(step: &Step, id: &str) -> bool {
    matches!(&step.action, Action::Worker(call) if call.continue_from.as_deref() == Some(id))
}
