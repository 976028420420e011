//! Work that a person has accepted. No agent runs for it and no agent's verdict counts, but its checks run as ever.

use std::cell::Cell;

use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::flow::Flow;
use crate::ids::{Status, StepKind};
use crate::journal::{Action, StepResult};
use crate::pipeline::Expression;
use crate::template::Context;

thread_local! {
    /// Set when a template looks at a step whose verdict a person has replaced.
    static READ_REPLACED_VERDICT: Cell<bool> = const { Cell::new(false) };
}

pub fn note_replaced_verdict_read() {
    READ_REPLACED_VERDICT.set(true);
}

/// Evaluates the condition of an `assert` or an `until`. It gives `None` if the condition is about a verdict that a
/// person has replaced, and so does not count.
pub fn condition(scope: &Scope<'_>, condition: &Expression, context: &Context) -> Flow<Option<bool>> {
    READ_REPLACED_VERDICT.set(false);
    let holds = condition.holds(context);
    if READ_REPLACED_VERDICT.get() && covers(scope) { Ok(None) } else { Ok(Some(holds?)) }
}

/// Whether the step is part of work that a person has accepted.
pub fn covers(scope: &Scope<'_>) -> bool {
    scope.engine.ledger.state.read().acceptance(&scope.path).is_some()
}

/// The result of a worker that an acceptance keeps from running. Those are the workers of the accepted loop, the
/// reviewers, and any that had begun after the implementer. Edits that passed keep their own result.
pub fn in_place_of_worker(scope: &Scope<'_>, reviews_a_diff: bool) -> Option<VisitedStep> {
    let (key, result) = {
        let state = scope.engine.ledger.state.read();
        let acceptance = state.acceptance(&scope.path).filter(|_| state.stands(&scope.path))?;
        let Action::Accept { implementer, steps, .. } = &acceptance.action else { return None };
        let step = state.steps.get(&scope.path);
        let is_in_loop = state.kind_of(steps) == Some(StepKind::Loop) && scope.path.is_within(steps);
        let had_begun = step.and_then(|step| step.began).is_some_and(|began| began < acceptance.made);
        let came_before =
            step.is_some() && state.steps.get_index_of(&scope.path) < state.steps.get_index_of(implementer);
        if came_before || !(is_in_loop || reviews_a_diff || had_begun) {
            return None;
        }
        let known = step.and_then(|step| step.result.as_deref());
        let is_writer = step.is_some_and(|step| step.is_writer());
        let result = match known {
            Some(known) if known.accepted_by.is_some() || (is_writer && known.status.passed()) => known.clone(),
            _ => StepResult {
                accepted_by: Some(acceptance.by.clone()),
                outputs: known.map(|known| known.outputs.clone()).unwrap_or_default(),
                changed_files: known.filter(|it| !it.reverted).map(|it| it.changed_files.clone()).unwrap_or_default(),
                ..StepResult::new(Status::Ok, acceptance.describe())
            },
        };
        (step.map(|step| step.start.key.clone()).unwrap_or_default(), result)
    };
    Some(scope.finish(&key, result))
}

/// The message under which accepted work becomes one commit, for a step that has no `commit` of its own.
pub async fn commit_message(scope: &Scope<'_>) -> Flow<Option<String>> {
    let is_accepted =
        scope.engine.ledger.state.read().acceptance(&scope.path).is_some_and(
            |acceptance| matches!(&acceptance.action, Action::Accept { steps, .. } if *steps == scope.path),
        );
    let Some(head) = scope.head().filter(|_| is_accepted) else { return Ok(None) };
    Ok(Some(scope.engine.git(move |git| git.message(&head)).await?))
}
