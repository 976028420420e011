//! A pipeline's `checkpoint` steps, which run after each phase, when a gate opens and when the run stops.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::branch::conflicts;
use super::context::scope::Scope;
use super::flow::Halt;
use super::interpreter;
use crate::ids::{Status, StepKind, StepPath};
use crate::journal::Event;
use crate::pipeline::compiled::Step;

/// What the name of a checkpoint starts with that runs because a gate has opened.
const AT_GATE: &str = "gate-";

/// Runs the checkpoint whenever a gate has opened and other work goes on. If none does, the run stops, which has a
/// checkpoint of its own.
pub async fn at_gates(root: &Scope<'_>, is_over: &CancellationToken) {
    let engine = root.engine;
    let next_gate = async || {
        engine.gate_opened.notified().await;
        let waits_for_provider =
            || engine.ledger.state.read().waits.values().any(|(until, _)| *until > jiff::Timestamp::now());
        while !engine.admission.is_running_a_process() && !waits_for_provider() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    while !engine.plan.root().pipeline.checkpoint.is_empty() && is_over.run_until_cancelled(next_gate()).await.is_some()
    {
        let (name, is_branch_free) = {
            let state = engine.ledger.state.read();
            let mut open = state.gates();
            open.retain(|(_, step, _)| step.status.is_parked() && step.decision.is_none());
            let Some((gate, ..)) = open.last() else { continue };
            // An item that has not had its turn yet has no branch.
            let is_apart = |above: StepPath| {
                state.has_own_branch(&above) || state.steps.get(&above).is_some_and(|it| it.start.branch.is_none())
            };
            (format!("{AT_GATE}{}", state.records), gate.ancestors().any(is_apart))
        };
        // Steps may be at work on the run's own branch, and a commit of the checkpoint's must not come between theirs.
        let scope = match root.head().filter(|_| !is_branch_free) {
            Some(head) => conflicts::aside(root, &head),
            None => root.clone(),
        };
        let _ = run(&scope, &name, false).await;
    }
}

/// Runs the checkpoint steps under `name`. Those that ran before are recalled, unless `anew` says that work was done.
pub async fn run(scope: &Scope<'_>, name: &str, anew: bool) -> Result<(), Halt> {
    let (engine, steps) = (scope.engine, &scope.engine.plan.root().steps().checkpoint);
    let Some(first) = steps.first() else { return Ok(()) };
    let path = StepPath::checkpoint().indexed(name);
    let ran_at = engine.ledger.step(&path.child(&first.id), |state| state.result.as_ref().map(|_| state.finished_at));
    if ran_at.is_some_and(|ran_at| anew || (name.starts_with("stop-") && ran_at < engine.pass.newest_result())) {
        engine.ledger.record(Event::Invalidated { paths: vec![path.clone()], why: "the run has moved on".to_owned() });
    }
    // What was skipped after a phase would otherwise run on a resume, when its conditions hold for a later moment.
    let was_skipped =
        |step: &Step| engine.ledger.step(&path.child(&step.id), |it| Some(it.status)) == Some(Status::Skipped);
    if !anew && !name.starts_with("stop-") && steps.iter().all(was_skipped) {
        return Ok(());
    }
    let (records, newest) = (engine.ledger.state.read().records, engine.pass.newest_result());
    let inner = scope.nested().with(|it| it.policy.in_checkpoint = true).at(path, StepKind::Steps);
    // Phases still to come are seen as skipped, without hiding a step of the same id that has run.
    engine.plan.root().steps().phases.iter().for_each(|phase| interpreter::show_as_skipped(&inner, &scope.path, phase));
    inner.frame.absorb(&scope.frame);
    let walked = interpreter::sequence(&inner, steps).await;
    // At a gate, the walk has gone on meanwhile.
    if !name.starts_with(AT_GATE) {
        engine.pass.set_newest_result(newest);
    }
    let trouble = match walked {
        Err(Halt::Stopped) => return Err(Halt::Stopped),
        Err(_) => Some("it could not go on by itself".to_owned()),
        Ok(body) => matches!(body.result.status, Status::Failed | Status::Error).then_some(body.result.summary),
    };
    if let Some(why) = trouble.filter(|_| engine.ledger.state.read().records != records) {
        engine.ledger.record(Event::Noted { text: format!("The checkpoint at {name} failed: {why}") });
    }
    Ok(())
}
