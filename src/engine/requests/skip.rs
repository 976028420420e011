//! Items that a person has skipped, and stopping one item or one agent while the rest of the run goes on.

use std::cell::RefCell;
use std::collections::HashMap;

use minijinja::Value;
use tokio_util::sync::CancellationToken;

use crate::engine::context::scope::Scope;
use crate::engine::context::visited::{Item, VisitedStep};
use crate::engine::flow::Flow;
use crate::engine::{Engine, run_loop};
use crate::ids::{Status, StepPath};
use crate::journal::{Action, Intervention, StepResult};

/// The items and agent calls that are under way, each with the token that stops it alone.
#[derive(Default)]
pub struct Stoppable(RefCell<HashMap<StepPath, CancellationToken>>);

/// Keeps a step among the stoppable ones for as long as it lives.
pub struct Registration<'a>(&'a Stoppable, StepPath);

impl Stoppable {
    pub fn register(&self, path: &StepPath, token: &CancellationToken) -> Registration<'_> {
        self.0.borrow_mut().insert(path.clone(), token.clone());
        Registration(self, path.clone())
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.0.0.borrow_mut().remove(&self.1);
    }
}

impl Engine {
    /// Stops what a request that has just been journalled makes pointless.
    pub(in crate::engine) fn act_on(&self, Intervention { path, action, .. }: &Intervention) {
        let state = self.ledger.state.read();
        let is_skip = *action == Action::Skip;
        let is_stopped = |running: &StepPath| match state.steps.get(running) {
            _ if is_skip => running == path || state.skipped_prerequisite(running).is_some(),
            step => running == path && step.is_some_and(|step| step.has_unheard_message),
        };
        self.stoppable
            .0
            .borrow()
            .iter()
            .filter(|(running, _)| is_stopped(running))
            .for_each(|(_, token)| token.cancel());
        if is_skip {
            self.pass.note_outdated();
        }
    }
}

/// Why the item does not run, if a person has skipped it, or the item of an earlier list that its `value` passes on.
pub fn request(engine: &Engine, item: &StepPath, value: &Value) -> Option<String> {
    let own = engine.ledger.state.read().skip(item).map(Intervention::describe);
    own.or_else(|| {
        value.downcast_object_ref::<Item>().and_then(|earlier| request(engine, &earlier.path, &earlier.item))
    })
}

/// Why an item that has stopped is not taken up again, if that is because of a skip.
pub fn reason(scope: &Scope<'_>, value: &Value) -> Option<String> {
    request(scope.engine, &scope.path, value).or_else(|| {
        let key = scope.engine.ledger.state.read().skipped_prerequisite(&scope.path)?.key()?;
        Some(format!("it needs {key}, which did not pass"))
    })
}

/// Ends a skipped item. `scope` works on the branch around the item. Any commits that the item has made there are
/// unfinished, so they go to a rescue ref.
pub async fn finish(scope: &Scope<'_>, why: String) -> Flow<VisitedStep> {
    if let Some(known) =
        scope.recall("").filter(|known| known.status() == Status::Skipped && known.result.summary == why)
    {
        return Ok(known);
    }
    run_loop::abandon(scope.engine, "its item was skipped", |path, step| {
        *path != scope.path
            && path.is_within(&scope.path)
            && (step.status.is_parked() || step.status == Status::Running)
    });
    let mut result = StepResult::new(Status::Skipped, why);
    let is_off_already = scope.engine.ledger.state.read().rescues.values().any(|by| *by == scope.path);
    if scope.last_move().is_none() || is_off_already {
        return Ok(scope.finish("", result));
    }
    let _alone = scope.lock_exclusively().await?;
    result.rescue = Some(scope.rescue(&scope.head_for("a skip")?).await?);
    let without = scope.without_own_commits().await?;
    scope.finish_at("", result, without).await
}
