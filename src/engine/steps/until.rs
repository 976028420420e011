//! A loop's `until`, and what the next round is told when it is false.

use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{Enumerator, Object};

use crate::engine::context::scope::Scope;
use crate::engine::context::visited::{Frame, VisitedStep};
use crate::engine::flow::Flow;
use crate::engine::requests::acceptance;
use crate::ids::{Status, StepPath};
use crate::journal::StepResult;
use crate::pipeline::Expression;

/// How much of the end of a command's output is passed on, in bytes.
const MOST_OUTPUT: usize = 4000;

/// `steps`, with a note of those that are read.
#[derive(Debug)]
struct Watched {
    frame: Arc<Frame>,
    read: Mutex<IndexMap<StepPath, Arc<VisitedStep>>>,
}

impl Object for Watched {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let visited = self.frame.get(key.as_str()?)?;
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(visited.path.clone(), Arc::clone(&visited));
        Some(Value::from_dyn_object(visited))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.frame.enumerate()
    }
}

/// The failure of a round whose `until` is false. It holds what was said by the steps that the condition read.
pub fn failure(round: &Scope<'_>, condition: &Expression) -> Flow<Option<StepResult>> {
    let steps = Arc::new(Watched { frame: Arc::clone(&round.frame), read: Mutex::default() });
    let context = round.context.clone().with_changing("steps", Value::from_dyn_object(Arc::clone(&steps)));
    if acceptance::condition(round, condition, &context)? != Some(false) {
        return Ok(None);
    }
    // The feedback is part of the next round's cache keys, so a run of format 1 keeps the words that it recorded.
    if round.engine.ledger.state.read().header.format == 1 {
        return Ok(Some(StepResult::new(Status::Failed, format!("`{}` is not yet true", condition.trim()))));
    }
    let read = steps.read.lock().unwrap_or_else(PoisonError::into_inner);
    let has_run =
        |visited: &&Arc<VisitedStep>| visited.path.is_within(&round.path) && visited.status() != Status::Skipped;
    let said: Vec<_> = read.values().filter(has_run).flat_map(with_judges_inside).filter_map(words_of).collect();
    let said = said.join("\n\n");
    let (summary, detail) = said.split_once('\n').unwrap_or((said.as_str(), ""));
    let summary = if summary.is_empty() { "the work is not finished yet" } else { summary };
    Ok(Some(StepResult { detail: detail.trim().to_owned(), ..StepResult::new(Status::Failed, summary) }))
}

/// A step, and the agents and people that answered inside it. Its own summary would only count them.
fn with_judges_inside(visited: &Arc<VisitedStep>) -> Vec<&VisitedStep> {
    let is_judge = |step: &&VisitedStep| {
        let has_answer = !step.receipts.is_empty() || step.result.choice.is_some() || step.result.note.is_some();
        has_answer && step.inside.children.is_empty() && step.result.changed_files.is_empty()
    };
    let inside = visited.inside.children.iter().flat_map(with_judges_inside).filter(is_judge);
    [&**visited].into_iter().chain(inside).collect()
}

/// What a person decided, an agent answered or a command printed.
fn words_of(visited: &VisitedStep) -> Option<String> {
    let result = &visited.result;
    let decision: Vec<_> = result.choice.iter().chain(&result.note).map(String::as_str).collect();
    let mut lines = vec![if decision.is_empty() { result.summary.clone() } else { decision.join(": ") }];
    let outputs = result.outputs.as_object().into_iter().flatten();
    lines.extend(outputs.map(|(name, value)| format!("{name}: {value:#}")));
    lines.extend(result.risks.iter().map(|risk| format!("risk: {risk}")));
    if !result.detail.is_empty() {
        lines.push(result.detail.clone());
    } else if result.outputs.is_null() {
        let start = result.stdout.ceil_char_boundary(result.stdout.len().saturating_sub(MOST_OUTPUT));
        lines.push(result.stdout[start..].to_owned());
    }
    let words = lines.join("\n");
    (!words.trim().is_empty()).then(|| format!("{}: {}", visited.path.id(), words.trim()))
}
