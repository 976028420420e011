//! Gates: questions for a person, and the decisions that answer them.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::flow::{Flow, Halt};
use crate::ids::Status;
use crate::journal::{Ask, AskKind, Decision, Event, NextAction, StepResult, StepState};
use crate::pipeline::compiled::{self, Step};
use crate::pipeline::{GateKind, OptionalSetting as _, Span};
use crate::policy::Globs;

#[derive(Serialize)]
struct Gate {
    #[serde(serialize_with = "question_only")]
    ask: Ask,
    covers: Option<Globs>,
    expires: Option<Span>,
}

/// What of a question counts in the gate's cache key. Its title does only where it stands in for a missing reason.
fn question_only<S: Serializer>(ask: &Ask, serializer: S) -> Result<S::Ok, S::Error> {
    let Ask { kind, reason, who, options, needs_note, title: _, next: _ } = ask;
    serde_json::json!({"kind": kind, "reason": reason, "who": who, "options": options, "needs_note": needs_note})
        .serialize(serializer)
}

impl Gate {
    fn render(scope: &Scope<'_>, step: &Step, keys: &compiled::Gate) -> Flow<Self> {
        let soft = keys.kind.resolve(&scope.context)? == GateKind::Soft;
        let title = scope.render_optional(&step.name)?.unwrap_or_else(|| step.id.clone());
        let options = keys.options.resolve(&scope.context)?.unwrap_or_default();
        let needs_note = keys.needs_note;
        let ask = Ask {
            kind: if soft { AskKind::SignOff } else { AskKind::Gate },
            reason: scope.render_optional(&keys.reason)?.unwrap_or_else(|| title.clone()),
            title,
            who: scope.render_optional(&keys.who)?.unwrap_or_else(|| scope.launcher()),
            next: NextAction::Approve {
                gate: scope.path.clone(),
                choice: options.first().cloned(),
                needs_note,
                resume: !soft,
            },
            options,
            needs_note,
        };
        Ok(Self { ask, covers: keys.covers.resolve(&scope.context)?, expires: keys.expires.resolve(&scope.context)? })
    }

    /// Why an approval no longer holds, if it does not.
    async fn lapse(&self, scope: &Scope<'_>, decision: &Decision) -> Flow<Option<&'static str>> {
        let expiry = self.expires.and_then(|span| decision.made.checked_add(span.0).ok());
        if expiry.is_some_and(|expiry| expiry < Timestamp::now()) {
            return Ok(Some("the approval has expired"));
        }
        let Some(approved) = &decision.commit else { return Ok(None) };
        let changed = scope.engine.differs(approved, &scope.content().await?, self.covers.as_ref()).await?;
        Ok(changed.then_some("the content has changed since it was approved"))
    }
}

pub async fn run(scope: &Scope<'_>, step: &Step, keys: &compiled::Gate) -> Flow<VisitedStep> {
    let (gate, key) = scope.render_with_key(step, || Gate::render(scope, step, keys))?;
    if let Some(known) = scope.recall(&key) {
        return Ok(known);
    }
    open(scope, step, &gate, &key)?;
    if gate.ask.kind == AskKind::SignOff {
        return Ok(scope.finish(&key, StepResult::new(Status::Ok, gate.ask.reason)));
    }
    loop {
        let decision = decided(scope).await?;
        let lapse = if decision.approved { gate.lapse(scope, &decision).await? } else { None };
        let Some(why) = lapse else { return Ok(scope.finish(&key, outcome(&gate.ask, decision))) };
        let ask = Ask { reason: format!("{}\n(Asked again: {why}.)", gate.ask.reason), ..gate.ask.clone() };
        scope.record(Event::Asked { path: scope.path.clone(), kind: scope.kind, ask });
    }
}

/// Asks the gate's question, unless it is open or answered already.
fn open(scope: &Scope<'_>, step: &Step, gate: &Gate, key: &str) -> Flow<()> {
    let is_open = |state: &StepState| state.start.key == key && (state.status.is_parked() || state.decision.is_some());
    let asked = scope.state(|state| state.ask.as_ref().map(|ask| ask.kind).filter(|_| is_open(state)));
    let waits_under = scope.state(|state| Some(state.ask.as_ref()?.title.clone()).filter(|_| state.decision.is_none()));
    let is_retitled = waits_under.is_some_and(|title| title != scope.engine.ledger.redactor.mask(&gate.ask.title));
    if asked != Some(gate.ask.kind) || is_retitled {
        scope.begin(scope.start(step, key)?);
        scope.ask(gate.ask.clone());
    }
    Ok(())
}

/// Asks a hard gate's question ahead of its turn, if it is not about any content, and says whether it is such a gate.
/// `prepare` is called first in that case.
pub fn open_early(scope: &Scope<'_>, step: &Step, prepare: impl FnOnce()) -> Flow<bool> {
    let compiled::Action::Gate(keys) = &step.action else { return Ok(false) };
    if step.parks.is_some() || scope.policy.parks_run || !step.grants.is_empty() {
        return Ok(false);
    }
    if let Some(condition) = &step.when
        && !condition.holds(&scope.context)?
    {
        return Ok(false);
    }
    let (gate, key) = scope.render_with_key(step, || Gate::render(scope, step, keys))?;
    let is_early = gate.ask.kind == AskKind::Gate && gate.covers.as_ref().is_some_and(Globs::is_empty);
    if is_early {
        prepare();
        open(scope, step, &gate, &key)?;
    }
    Ok(is_early)
}

/// The result of a step that a decision ends.
pub fn outcome(ask: &Ask, decision: Decision) -> StepResult {
    let Decision { approved, note, choice, by, .. } = decision;
    let said: String = choice.iter().chain(&note).map(|words| format!(": {words}")).collect();
    let (status, verb) = if approved { (Status::Ok, "approved") } else { (Status::Failed, "rejected") };
    let detail = if approved { String::new() } else { format!("The question was: {}", ask.reason) };
    StepResult { detail, note, choice, ..StepResult::new(status, format!("{verb} by {by}{said}")) }
}

/// Waits for the answer to the step's question. Meanwhile its item gives up its seat, unless the whole run waits.
pub async fn decided(scope: &Scope<'_>) -> Result<Decision, Halt> {
    let decision = || scope.state(|state| state.decision.clone());
    if let Some(decision) = decision() {
        return Ok(decision);
    }
    let (pauses, whole_run) = (&scope.engine.admission.pauses, scope.policy.parks_run);
    let seat = scope.schedule.seat.as_ref().filter(|_| !whole_run);
    pauses.set(pauses.get() + usize::from(whole_run));
    seat.inspect(|seat| seat.vacate());
    let decision = scope.wait_until(decision).await;
    if !matches!(decision, Err(Halt::Parked)) {
        pauses.set(pauses.get() - usize::from(whole_run));
        scope.engine.parking.wake();
    }
    let decision = decision?;
    if let Some(seat) = seat {
        seat.retake().await;
    }
    Ok(decision)
}
