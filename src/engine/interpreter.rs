//! The recursive walk: the keys that all steps share, sequences, and the choice of what runs a step.
//!
//! A resume is the same walk over a journal that is not empty. Every step asks the ledger before it acts, so finished
//! work is recalled, and conditions and assertions are simply evaluated again.

use std::sync::Arc;

use futures::FutureExt as _;
use futures::future::LocalBoxFuture;

use super::context::scope::Scope;
use super::context::visited::VisitedStep;
use super::flow::{Break, Flow, Halt};
use super::requests::acceptance;
use super::steps::compound::{self, Body};
use super::steps::{
    check, command, data, for_each, gate, integrate, loops, overlap, parallel, publish, uses, wait, worker,
};
use crate::ids::{Status, StepKind, StepPath};
use crate::journal::{AskKind, Event, NextAction, StepResult};
use crate::pipeline::compiled::{Action, Assert, Step};
use crate::pipeline::{Language, OnFailure, OnInterrupt, OnWithheld, OptionalSetting as _, Parks};

/// Walks one step inside `outer`, and makes it visible to those after it.
pub fn step<'a>(outer: &'a Scope<'a>, step: &'a Step) -> LocalBoxFuture<'a, Result<Arc<VisitedStep>, Halt>> {
    async move {
        let mut scope = outer.clone().at(outer.path.child(&step.id), step.kind()).defining(&step.r#let);
        scope.engine.parking.note_activity();
        let entered = enter(&mut scope, step).await;
        show_unreached_as_skipped(&scope, step);
        let visited = match entered {
            Ok(visited) => visited,
            Err(Break::Error(why)) => scope.finish("", StepResult::new(Status::Error, why)),
            Err(Break::Halt(halt)) => {
                let status = suspend(&scope, halt);
                let base = scope.state(|state| state.start.base.clone());
                show(&scope, step, VisitedStep::new(&scope.path, StepResult { status, base, ..StepResult::default() }));
                return Err(halt);
            }
        };
        let visited = show(&scope, step, visited);
        // In the current folder, nothing looks at what a command changes.
        let may_have_edited =
            scope.workspace.is_here() && step.kind() == StepKind::Run && visited.status() != Status::Skipped;
        if !scope.kind.is_compound() && (may_have_edited || !visited.result.changed_files.is_empty()) {
            scope.note_edit();
        }
        if visited.status() == Status::Failed && on_failure(&scope, step).is_ok_and(|choice| choice == OnFailure::Stop)
        {
            scope.engine.shutdown.stop_for(visited);
            return Err(Halt::Stopped);
        }
        Ok(visited)
    }
    .boxed_local()
}

/// Applies the common keys, and runs the step if they let it.
async fn enter(scope: &mut Scope<'_>, step: &Step) -> Flow<VisitedStep> {
    if scope.cancel.is_cancelled() {
        return Err(Halt::Stopped.into());
    }
    if let Some(condition) = &step.when
        && !scope.engine.ledger.state.read().is_demanded(&scope.path)
        && !condition.holds(&scope.context)?
    {
        return Ok(scope.finish("", StepResult::new(Status::Skipped, format!("`{}` is false", condition.trim()))));
    }
    scope.policy.parks_run = step.parks.map_or(scope.policy.parks_run, |parks| parks == Parks::Run);
    if let Some(withheld) = withhold(scope, step)? {
        return Ok(withheld);
    }
    scope.commits.continues_on_failure |= on_failure(scope, step)? == OnFailure::Continue;
    scope.policy.secrets.extend(step.secrets.resolve(&scope.context)?.into_iter().flatten());
    scope.policy.waits_for_secrets |= step.on_withheld == Some(OnWithheld::Wait);
    scope.policy.reconcile =
        step.on_interrupt.map_or(scope.policy.reconcile || step.names_grant, |on| on == OnInterrupt::Reconcile);
    if let Some(limit) = step.timeout.resolve(&scope.context)?.filter(|_| scope.kind.is_compound()) {
        scope.policy.deadline =
            scope.policy.deadline.into_iter().chain([(crate::process::clock::now() + limit.0, limit.0)]).min();
    }
    let scope = &*scope;
    // Each kind's future is boxed, so that a step that waits holds no more memory than its own kind needs.
    match &step.action {
        Action::Run(run) => Box::pin(command::run(scope, step, run)).await,
        Action::Check(check) => Box::pin(check::run(scope, step, check)).await,
        Action::Worker(call) => Box::pin(worker::run(scope, step, call)).await,
        Action::Assert(assertion) => assert(scope, step, assertion),
        Action::Gate(gate) => Box::pin(gate::run(scope, step, gate)).await,
        Action::Read(read) => Box::pin(data::read(scope, step, read)).await,
        Action::Write(write) => Box::pin(data::write(scope, step, write)).await,
        Action::Publish(what) => Box::pin(publish::run(scope, step, what)).await,
        Action::Wait(keys) => Box::pin(wait::run(scope, step, keys)).await,
        Action::Sequence(steps) => Box::pin(around(scope, step, async |inner| Ok(sequence(inner, steps).await?))).await,
        Action::Parallel(steps) => Box::pin(around(scope, step, async |inner| parallel::run(inner, steps).await)).await,
        Action::Loop(rounds) => Box::pin(around(scope, step, async |inner| loops::run(inner, rounds).await)).await,
        Action::ForEach(each) => Box::pin(around(scope, step, async |inner| for_each::run(inner, each).await)).await,
        Action::Integrate(integrate) => {
            Box::pin(around(scope, step, async |inner| integrate::run(inner, step, integrate).await)).await
        }
        Action::Use(used) => Box::pin(around(scope, step, async |inner| uses::run(inner, used).await)).await,
    }
}

/// Runs a step that has steps inside it. `inside` runs those.
async fn around(
    scope: &Scope<'_>,
    step: &Step,
    inside: impl AsyncFnOnce(&Scope<'_>) -> Flow<Body>,
) -> Flow<VisitedStep> {
    let inner = compound::open(scope, step).await?;
    let body = inside(&inner).await?;
    compound::close(&scope.clone().with(|it| it.commits.reverted_by = inner.commits.reverted_by), step, body).await
}

fn assert(scope: &Scope<'_>, step: &Step, assertion: &Assert) -> Flow<VisitedStep> {
    let Assert { condition, message } = assertion;
    let name = scope.render_optional(&step.name)?;
    let Some(holds) = acceptance::condition(scope, condition, &scope.context)? else {
        return Ok(
            scope.finish("", StepResult::new(Status::Skipped, "a person accepted the work in place of this verdict"))
        );
    };
    let result = if holds {
        StepResult::new(Status::Ok, name.unwrap_or_else(|| condition.trim().to_owned()))
    } else {
        let message = scope.render_optional(message)?;
        StepResult::new(Status::Failed, message.unwrap_or_else(|| format!("`{}` is false", condition.trim())))
    };
    Ok(scope.finish("", result))
}

/// The step's result, if a grant that it needs was not given.
fn withhold(scope: &Scope<'_>, step: &Step) -> Flow<Option<VisitedStep>> {
    let missing = step.missing_grants(&scope.engine.ledger.state.read().header.grants);
    if missing.is_empty() {
        return Ok(None);
    }
    let flags = format!("--allow {}", missing.join(","));
    let (title, reason) = match scope.engine.plan.language {
        Language::En => ("A permission is missing", format!("`{}` needs {flags}, which was not given", step.id)),
        Language::Zh => ("缺少权限", format!("`{}` 需要 {flags}，但尚未授权", step.id)),
    };
    if step.on_withheld == Some(OnWithheld::Wait) {
        let title = scope.render_optional(&step.name)?.unwrap_or_else(|| title.to_owned());
        let next = NextAction::Allow { grants: missing };
        return scope.park(scope.question(AskKind::Grant, title, reason, next));
    }
    Ok(Some(scope.finish("", StepResult::new(Status::Withheld, reason))))
}

pub fn on_failure(scope: &Scope<'_>, step: &Step) -> Flow<OnFailure> {
    match step.on_failure.resolve(&scope.context)?.unwrap_or_default() {
        OnFailure::Revert if scope.workspace.is_here() => {
            Err(Break::Error("`on_failure: revert` needs a worktree: in the current folder nothing is undone".into()))
        }
        choice => Ok(choice),
    }
}

/// Whether what comes after `step` may run, now that it has ended as `visited`.
pub fn allows_next_step(scope: &Scope<'_>, step: &Step, visited: &VisitedStep) -> bool {
    match visited.status() {
        Status::Failed => {
            on_failure(&scope.clone().defining(&step.r#let), step).is_ok_and(|choice| choice != OnFailure::Fail)
        }
        // A step that only had a withheld step inside it ended that one's sequence, not its own.
        Status::Withheld => step.kind() == StepKind::Publish || !visited.inside.children.is_empty(),
        status => status != Status::Error,
    }
}

/// Records that a step stopped short, unless its own record already says so, and gives its status.
pub fn suspend(scope: &Scope<'_>, halt: Halt) -> Status {
    let status = if halt == Halt::Parked { Status::Waiting } else { Status::Cancelled };
    if halt == Halt::Parked {
        scope.engine.pass.note_parked(scope.path.clone());
    }
    if let Some(edits) = scope.state(|state| (state.status == Status::Running).then(|| state.edits.clone())) {
        let summary = match scope.engine.shutdown.failed_step() {
            Some(by) if by.path.is_within(&scope.path) => format!("{} failed, and stopped the run", by.path.id()),
            _ if halt == Halt::Stopped => "stopped".to_owned(),
            _ => String::new(),
        };
        scope.record(Event::Suspended {
            path: scope.path.clone(),
            kind: scope.kind,
            status,
            summary,
            edits,
            rescue: None,
        });
    }
    status
}

fn show(scope: &Scope<'_>, step: &Step, mut visited: VisitedStep) -> Arc<VisitedStep> {
    if visited.result.outputs.is_null() {
        let used =
            (step.kind() == StepKind::Use).then(|| scope.engine.plan.units.get(&visited.path.definition())).flatten();
        let of_use = used.into_iter().flat_map(|unit| unit.pipeline.outputs.keys());
        visited.declared = step.outputs().into_iter().flat_map(|fields| fields.keys()).chain(of_use).cloned().collect();
    }
    let visited = Arc::new(visited);
    scope.frame.insert(&step.id, Arc::clone(&visited));
    visited
}

/// Makes a step that is not reached, and all that can be seen of its inside, visible as skipped.
pub fn show_as_skipped(outer: &Scope<'_>, parent: &StepPath, step: &Step) {
    let path = parent.child(&step.id);
    if step.kind() != StepKind::ForEach {
        step.children().for_each(|child| show_as_skipped(outer, &path, child));
    }
    show(outer, step, VisitedStep { path, ..VisitedStep::default() });
}

/// Makes the steps inside `step` that the walk did not reach visible as skipped.
fn show_unreached_as_skipped(scope: &Scope<'_>, step: &Step) {
    if step.kind() != StepKind::ForEach {
        let reached =
            |child: &Step| scope.frame.get(&child.id).is_some_and(|visited| visited.path.is_within(&scope.path));
        step.children().filter(|child| !reached(child)).for_each(|child| show_as_skipped(scope, &scope.path, child));
    }
}

/// Runs steps one after another. The first failure ends them.
pub async fn sequence(scope: &Scope<'_>, steps: &[Step]) -> Result<Body, Halt> {
    sequence_with(scope, steps, async |_, _| Ok(())).await
}

/// A sequence that calls `between` with the place of each step after which it goes on.
pub async fn sequence_with(
    scope: &Scope<'_>,
    steps: &[Step],
    between: impl AsyncFn(usize, &VisitedStep) -> Result<(), Halt>,
) -> Result<Body, Halt> {
    let mut body = Body::passed();
    // The result of a step that was walked beside the one before it.
    let mut walked_early = None;
    for (index, current) in steps.iter().enumerate() {
        let rest = &steps[index + 1..];
        let leave = || rest.iter().for_each(|later| show_as_skipped(scope, &scope.path, later));
        let early = walked_early.take();
        let is_early = early.is_some();
        let walk = async |within: &Scope<'_>| {
            let visited = match early {
                Some(walked) => walked?,
                None => step(within, current).await?,
            };
            let goes_on = allows_next_step(scope, current, &visited);
            if goes_on {
                between(index, &visited).await?;
            }
            Ok((visited, goes_on))
        };
        let walked;
        (walked, walked_early) = match rest.first().filter(|next| !is_early && overlap::applies(scope, current, next)) {
            Some(next) => Box::pin(overlap::run(scope, [current, next], walk)).await,
            None => (walk(scope).await, None),
        };
        let (visited, goes_on) = walked.inspect_err(|_| leave())?;
        body.inside.shortfall = body.inside.shortfall.max(visited.shortfall());
        body.inside.children.push(Arc::clone(&visited));
        if !goes_on {
            leave();
            if visited.status() == Status::Withheld {
                rest.iter().for_each(|later| drop(skip(scope, later, format!("`{}` was withheld", current.id))));
            }
            return Ok(body.ended_by(&current.id, &visited.result));
        }
    }
    Ok(body)
}

/// Records that a step inside `outer` does not run.
pub fn skip(outer: &Scope<'_>, step: &Step, why: String) -> Arc<VisitedStep> {
    show_as_skipped(outer, &outer.path, step);
    let scope = outer.clone().at(outer.path.child(&step.id), step.kind());
    show(&scope, step, scope.finish("", StepResult::new(Status::Skipped, why)))
}
