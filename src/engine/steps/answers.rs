//! Keeps an agent's answer and edits until they have been judged, so that neither a full disk nor `git gc` makes a
//! finished worker start again.

use crate::engine::Engine;
use crate::ids::{Oid, Status, StepPath};
use crate::job::{Answer, Salvage};
use crate::journal::{Event, StepState};

fn reference(engine: &Engine, step: &StepPath) -> String {
    format!("refs/runner/{}/answered/{}", engine.folder.id, step.slug())
}

/// Puts a ref on edits that only the journal would name.
pub async fn hold(engine: &Engine, step: &StepPath, edits: Oid) {
    let name = reference(engine, step);
    // Without the ref the edits still last until git prunes them, which is no reason to lose the answer now.
    _ = engine
        .git(move |git| {
            git.tamed_git(["fast-import", "--quiet", "--force"])?
                .stdin(format!("reset {name}\nfrom {edits}\n\n"))
                .text()
        })
        .await;
}

/// Removes the refs of the edits that have reached a branch or a rescue ref.
pub async fn let_go(engine: &Engine) {
    let orders = {
        let state = engine.ledger.state.read();
        let is_judged = |step: &StepState| step.result.is_some() && step.status != Status::Error;
        let is_rescued = |path: &StepPath, step: &StepState| {
            step.edits.is_some()
                && !step.in_flight
                && step.status != Status::Running
                && state.rescues.values().any(|by| by == path)
        };
        let done =
            state.steps.iter().filter(|(path, step)| step.has_had_edits && (is_judged(step) || is_rescued(path, step)));
        let orders: String = done.map(|(path, _)| format!("delete {}\n", reference(engine, path))).collect();
        orders
    };
    if engine.store.repo.is_some() && !orders.is_empty() && engine.ledger.synced().await.is_ok() {
        // `runner clean --discard` removes any that stay.
        _ = engine.git(move |git| git.tamed_git(["update-ref", "--stdin"])?.stdin(orders).text()).await;
    }
}

/// Reopens each worker that had answered when something other than its work went wrong, with its edits.
pub async fn recover(engine: &Engine) {
    let answered: Vec<_> = {
        let state = engine.ledger.state.read();
        let steps = state.steps.iter().filter_map(|(path, step)| {
            let (receipt, answered) = (&state.calls[*step.calls.last()?], step.answered.clone()?);
            let went_wrong = step.status == Status::Error || (receipt.uncollected && step.result.is_none());
            let is_wanted = went_wrong && matches!(receipt.answer, Answer::Envelope(_)) && state.stands(path);
            is_wanted.then(|| (path.clone(), step.start.lease.clone(), receipt.uncollected, answered.edits))
        });
        steps.collect()
    };
    for (path, lease, uncollected, mut edits) in answered {
        if uncollected {
            let Some(lease) = lease else { continue };
            let Ok(Salvage { edits: Some(found), stranded: None }) = engine.executor.salvage(&lease, &path).await
            else {
                continue;
            };
            hold(engine, &path, found.clone()).await;
            edits = Some(found);
        }
        engine.ledger.record(Event::Recovered { path, edits });
    }
}
