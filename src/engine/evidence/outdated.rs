//! A verdict is about content. This tells when a step that comes before a finished one has changed that content.

use crate::engine::context::scope::Scope;
use crate::engine::flow::Flow;
use crate::journal::{Event, StepResult};

/// Whether a step that comes before this one has finished with edits after it.
pub fn is_overtaken(scope: &Scope<'_>) -> bool {
    scope.state(|state| Some(state.finished_at < scope.schedule.last_edit.get())) == Some(true)
}

/// Withdraws the step's result, which is about a diff, if a step before it has changed that diff since. It says whether
/// it did. What later steps went on to change does not count: the result never was about that.
pub async fn withdraw_if_diff_changed(scope: &Scope<'_>, known: &StepResult) -> Flow<bool> {
    if !is_overtaken(scope) {
        return Ok(false);
    }
    let Some(visited) = known.commit.as_ref().or(known.base.as_ref()) else { return Ok(false) };
    let was_edited_since = scope.workspace.branch().is_none_or(|name| {
        let (state, editors) = (scope.engine.ledger.state.read(), scope.engine.pass.editors());
        let moves = state.branches.get(name).into_iter().flat_map(|branch| branch.moves.iter().rev());
        let mut later = moves.take_while(|(_, moved)| moved.to != *visited);
        later.any(|(by, _)| by.as_ref().is_some_and(|by| editors.contains(by)))
    });
    if !was_edited_since || !scope.engine.differs(visited, &scope.content().await?, None).await? {
        return Ok(false);
    }
    withdraw(scope);
    Ok(true)
}

pub fn withdraw(scope: &Scope<'_>) {
    let why = "what it looked at has changed, so it runs again".to_owned();
    scope.record(Event::Invalidated { paths: vec![scope.path.clone()], why });
}
