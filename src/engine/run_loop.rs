//! A run from its first walk to its stop: phases, checkpoints, walking again, the squash, and how it ended.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::branch::commits::CommitResult;
use super::branch::{adoption, rebase};
use super::context::scope::Scope;
use super::context::visited::{Shortfall, VisitedStep};
use super::evidence::recheck;
use super::evidence::sign_off;
use super::flow::{Break, Flow, Halt};
use super::requests::acceptance;
use super::steps::compound::{self, Body};
use super::steps::{answers, uses};
use super::{Engine, checkpoint, interpreter};
use crate::ids::{RunStatus, Status, StepKind, StepPath};
use crate::journal::{AskKind, Event, NextAction, StepResult, StepState, Stop};

/// How many walks in a row may do nothing but check again.
const MOST_IDLE_WALKS: usize = 10;

/// Takes the run as far as it can go, and records its stop.
pub async fn run(engine: &Engine) -> Stop {
    let (mut scope, mut stop) = repeat_passes(engine).await;
    engine.shutdown.begin_closing();
    let mut work = engine.rechecks.work();
    if squash(&scope, &mut stop).await {
        // A hook may have rewritten files.
        (scope, stop) = repeat_passes_if_stale(engine, scope, stop).await;
        work = engine.rechecks.work();
    }
    wait_for_branch(&scope, &mut stop);
    if delivers(&stop)
        && let Some(branch) = adoption::moved_by_others(engine).await
    {
        stop = failed(format!("{branch} was moved while the run was working, so it is not what was checked"));
    }
    abandon_unreached(engine, &stop);
    stop.verified = verified(engine, &stop).await;
    stop.changed_files = changed_files(&scope).await;
    let name = format!("stop-{}", engine.ledger.state.read().stops + 1);
    engine.view.stand(&engine.view.position().phase, Some(stop.clone()));
    let _ = checkpoint::run(&Scope { cancel: engine.shutdown.immediate.clone(), ..scope.clone() }, &name, false).await;
    if engine.rechecks.work() != work {
        squash(&scope, &mut stop).await;
        (scope, stop) = repeat_passes_if_stale(engine, scope, stop).await;
        wait_for_branch(&scope, &mut stop);
        stop.verified = verified(engine, &stop).await;
        stop.changed_files = changed_files(&scope).await;
    }
    if scope.workspace.is_here() && !engine.ledger.state.read().evidence().is_empty() {
        stop.snapshot = engine.snapshot().await.ok();
    }
    let is_over = matches!(stop.status, RunStatus::Succeeded | RunStatus::Partial | RunStatus::Failed);
    let own = scope.workspace.branch().filter(|_| is_over).map(str::to_owned);
    for lease in engine.repository.side_leases.take().into_iter().chain(own) {
        engine.release(&lease).await;
    }
    answers::let_go(engine).await;
    if let Some(reason) = engine.shutdown.take_fatal_error() {
        stop = Stop { status: RunStatus::Failed, reason: Some(reason), verified: false, unsettled: true, ..stop };
    }
    stop.unsettled |= !engine.repository.unmoved.borrow().is_empty();
    engine.ledger.record(Event::Stopped(stop.clone()));
    stop
}

/// Parks a run that would be over, had a person's checkout not kept a branch from its last move.
fn wait_for_branch(scope: &Scope<'_>, stop: &mut Stop) {
    let (engine, scope) = (scope.engine, scope.clone().at(StepPath::new("@branch"), StepKind::Gate));
    let unmoved = engine.repository.unmoved.borrow().keys().next().cloned();
    if let Some(ask) = unmoved.and_then(|branch| scope.in_use(&branch)).filter(|_| delivers(stop)) {
        (stop.status, stop.reason) = (RunStatus::Waiting, Some(ask.title.clone()));
        scope.ask(ask);
        engine.pass.note_parked(scope.path.clone());
    } else if delivers(stop) && scope.state(|_| Some(())).is_some() {
        scope.finish("", StepResult::new(Status::Ok, "the branch has moved"));
    }
}

fn delivers(stop: &Stop) -> bool {
    matches!(stop.status, RunStatus::Succeeded | RunStatus::Partial)
}

async fn verified(engine: &Engine, stop: &Stop) -> bool {
    (delivers(stop) || stop.status == RunStatus::Waiting) && recheck::is_verified(engine).await.unwrap_or_default()
}

/// The files in which the run's own branch differs from its base.
async fn changed_files(root: &Scope<'_>) -> Option<Vec<String>> {
    root.engine.changed_files(&root.engine.base()?, &root.head()?).await.ok()
}

fn failed(reason: String) -> Stop {
    Stop { status: RunStatus::Failed, reason: Some(reason), ..Stop::default() }
}

/// Walks until nothing calls for another walk: no evidence is stale, and no decision has come that nobody waited for.
async fn repeat_passes(engine: &Engine) -> (Scope<'_>, Stop) {
    loop {
        let mut scope = Scope::root(engine);
        let pipeline = &engine.plan.root().pipeline;
        scope.commits.squashed = compound::will_squash(&scope, &pipeline.commit, &engine.plan.root().steps().phases);
        engine.pass.begin();
        engine.pass.set_newest_result(engine.ledger.state.read().rebases.last().map_or(0, |(record, _)| *record));
        engine.admission.pauses.set(0);
        if engine.reuse.begin_walk() > MOST_IDLE_WALKS {
            let why = "the checks never settle: each time that they run again, a later step changes what they cover; \
                       leave that step's files out of their `covers`";
            return (scope, failed(why.to_owned()));
        }
        let is_over = CancellationToken::new();
        let walk = async {
            let _ends_the_watch = is_over.clone().drop_guard();
            phases(&scope).await
        };
        let (walked, ()) = tokio::join!(walk, checkpoint::at_gates(&scope, &is_over));
        sign_off::update(engine);
        let stop = conclude(&scope, walked);
        engine.read_inbox();
        if let Err(error) = recheck::after_rebases(engine).await {
            return (scope.clone(), conclude(&scope, Err(error)));
        }
        let stale =
            recheck::invalidate(engine, engine.pass.take_stale().into_iter().collect()) || engine.pass.is_outdated();
        let decided = || {
            engine
                .ledger
                .state
                .read()
                .gates()
                .iter()
                .any(|(path, step, _)| step.decision.is_some() && engine.pass.is_parked(path))
        };
        let again = match stop.status {
            _ if (stale || decided()) && !engine.shutdown.graceful.is_cancelled() => Ok(true),
            _ if delivers(&stop) => recheck::at_end(engine).await,
            _ => Ok(false),
        };
        match again {
            Ok(true) => {}
            Ok(false) => return (scope, stop),
            Err(error) => return (scope.clone(), conclude(&scope, Err(error))),
        }
    }
}

/// Settles once more if what happened after the last walk left evidence stale.
async fn repeat_passes_if_stale<'e>(engine: &'e Engine, scope: Scope<'e>, stop: Stop) -> (Scope<'e>, Stop) {
    if delivers(&stop) && recheck::at_end(engine).await.unwrap_or_default() {
        repeat_passes(engine).await
    } else {
        (scope, stop)
    }
}

async fn phases(scope: &Scope<'_>) -> Flow<Body> {
    let (engine, phases) = (scope.engine, &scope.engine.plan.root().steps().phases);
    if let (Some(branch), Some(base), None) = (scope.workspace.branch(), &engine.plan.base, scope.head()) {
        engine.make_branch(branch, base).await?;
    }
    rebase::run_branch(scope).await?;
    engine.view.stand(phases.first().map_or("", |first| &first.id), None);
    let work = std::cell::Cell::new(engine.rechecks.work());
    let walked = interpreter::sequence_with(scope, phases, async |place, visited: &VisitedStep| {
        if visited.status() != Status::Skipped {
            checkpoint::run(scope, &phases[place].id, engine.rechecks.work() != work.get()).await?;
        }
        work.set(engine.rechecks.work());
        let Some(next) = phases.get(place + 1) else { return Ok(()) };
        if engine.until.as_ref() == Some(&phases[place].id) {
            let held = scope.clone().at(scope.path.child(&next.id), next.kind());
            if held.state(|state| state.result.clone()).is_none() {
                held.ask(held.question(
                    AskKind::Until,
                    "Stopped as asked",
                    format!("--until {} was given", phases[place].id),
                    NextAction::Resume,
                ));
                engine.pass.note_parked(held.path.clone());
                return Err(Halt::Parked);
            }
        }
        engine.view.stand(&next.id, None);
        Ok(())
    });
    Ok(walked.await?)
}

/// How the run stands after a walk.
fn conclude(scope: &Scope<'_>, walked: Flow<Body>) -> Stop {
    let engine = scope.engine;
    let stopped = |status, reason: &str| Stop { status, reason: Some(reason.to_owned()), ..Stop::default() };
    let waiting = || {
        let state = engine.ledger.state.read();
        let gates = state.gates();
        let gate = gates.iter().find(|(path, ..)| engine.pass.is_parked(path));
        stopped(RunStatus::Waiting, gate.map_or("a person is needed", |(.., ask)| &ask.title))
    };
    if let Some(step) = engine.shutdown.failed_step() {
        return Stop { by: Some(step.path.clone()), ..failed(format!("{}: {}", step.path, step.result.summary)) };
    }
    let body = match walked {
        Ok(body) => body,
        Err(Break::Error(why)) => return failed(why),
        Err(Break::Halt(Halt::Stopped)) if engine.shutdown.was_cancelled_by_person() => {
            return stopped(RunStatus::Cancelled, "cancelled");
        }
        Err(Break::Halt(Halt::Stopped)) => return stopped(RunStatus::Interrupted, "interrupted"),
        Err(Break::Halt(_)) => return waiting(),
    };
    let short = |visited: &&Arc<VisitedStep>| visited.shortfall() == body.inside.shortfall;
    let why_short = body
        .inside
        .children
        .iter()
        .find(short)
        .map(|visited| format!("{}: {}", visited.path, innermost(visited).result.summary));
    let mut stop = match (body.result.status, body.inside.shortfall) {
        (_, Some(Shortfall::Waiting)) => waiting(),
        (Status::Failed | Status::Error, _) => failed(body.result.summary),
        (_, Some(Shortfall::Failed)) => failed(why_short.unwrap_or_default()),
        (_, Some(Shortfall::Partial)) => Stop { status: RunStatus::Partial, reason: why_short, ..Stop::default() },
        (_, None) => Stop { status: RunStatus::Succeeded, ..Stop::default() },
    };
    match uses::outputs(scope, &engine.plan.root().pipeline) {
        Ok(outputs) => stop.outputs = outputs,
        Err(Break::Error(why)) if delivers(&stop) => return failed(why),
        Err(_) => {}
    }
    stop
}

/// The list of items that a step's shortfall comes from.
fn innermost(visited: &VisitedStep) -> &VisitedStep {
    let inner = visited.inside.children.iter().find(|child| child.shortfall() == visited.shortfall());
    inner.map_or(visited, |inner| innermost(inner))
}

/// Squashes the run's commits under the pipeline's `commit`, and says whether the branch moved.
async fn squash(scope: &Scope<'_>, stop: &mut Stop) -> bool {
    let last_mover = scope
        .workspace
        .branch()
        .and_then(|name| scope.engine.ledger.state.read().branches.get(name)?.moves.last()?.0.clone());
    // With no step as the last mover, the commits are a person's, or were pushed, or are squashed already.
    if !delivers(stop) || last_mover.is_none_or(|by| by == scope.path) {
        return false;
    }
    let squashed = async {
        let own = scope.render_optional(&scope.engine.plan.root().pipeline.commit)?;
        let Some(message) = own.or(acceptance::commit_message(scope).await?) else { return Ok(false) };
        match scope.clone().with(|it| it.commits.squashed = false).squash(&message).await? {
            Some(CommitResult::Commit(commit)) => scope.advance(commit).await.map(|()| true),
            Some(CommitResult::Refused(refusal)) => {
                let mut result = StepResult::default();
                refusal.fail(&mut result);
                Err(Break::Error(super::context::visited::feedback(&result)))
            }
            None => Ok(false),
        }
    };
    squashed.await.unwrap_or_else(|error| {
        *stop = conclude(scope, Err(error));
        false
    })
}

/// Cancels what an earlier walk left unfinished and the last one no longer reached.
fn abandon_unreached(engine: &Engine, stop: &Stop) {
    let is_cut_short = matches!(stop.status, RunStatus::Interrupted | RunStatus::Cancelled);
    let why = if is_cut_short { "stopped" } else { "the run did not come back to it" };
    abandon(engine, why, |path, step| {
        step.status == Status::Running || (step.status.is_parked() && !is_cut_short && !engine.pass.is_parked(path))
    });
}

/// Cancels the steps that `wanted` picks. They keep their edits.
pub fn abandon(engine: &Engine, why: &str, wanted: impl Fn(&StepPath, &StepState) -> bool) {
    let cancel = |(path, step): (&StepPath, &StepState)| {
        let (kind, summary, edits) = (step.start.kind, why.to_owned(), step.edits.clone());
        Event::Suspended { path: path.clone(), kind, status: Status::Cancelled, summary, edits, rescue: None }
    };
    let events: Vec<_> =
        engine.ledger.state.read().steps.iter().filter(|(path, step)| wanted(path, step)).map(cancel).collect();
    events.into_iter().for_each(|event| engine.ledger.record(event));
}
