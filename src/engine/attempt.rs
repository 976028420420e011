//! One job, from the engine's side: the record that precedes it, its deadline, its news, and its interruption.

use std::time::Duration;

use super::context::scope::Scope;
use super::flow::{Break, Flow, Halt};
use super::limits::admission::Permit;
use crate::ids::{Oid, Status};
use crate::job::{Action, Ending, Job, Outcome, Progress, Purpose, Site};
use crate::journal::{Ask, AskKind, Decision, Event, NextAction, Receipt, StepResult, StepState};
use crate::pipeline::{Language, Span};
use crate::policy::Globs;

/// How long a process may take unless its step says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
/// How long hooks and the signer may take over one commit.
pub const COMMIT_TIMEOUT: Duration = Duration::from_secs(600);
/// How often a step is tried whose host was lost.
pub const MOST_LOSSES: usize = 3;

/// What differs between the jobs of a run.
pub struct Attempt {
    pub site: Site,
    pub action: Action,
    pub timeout: Duration,
    pub artifacts: Globs,
    pub contained: bool,
    /// An agent call's receipt, as it stands before the call.
    pub call: Option<Receipt>,
}

impl Attempt {
    pub fn new(site: Site, action: Action, timeout: Duration) -> Self {
        Self { site, action, timeout, artifacts: Globs::default(), contained: true, call: None }
    }
}

/// The number that the step's next job will have.
pub fn next_number(scope: &Scope<'_>) -> u32 {
    scope.state(|state| Some(state.attempts)).unwrap_or_default() + u32::from(!is_reattached(scope))
}

fn is_reattached(scope: &Scope<'_>) -> bool {
    scope.engine.reattached.borrow().contains(&scope.path)
}

/// Runs a job that is the step's own work.
pub async fn make(scope: &Scope<'_>, permit: &Permit<'_>, attempt: Attempt) -> Result<Outcome, Halt> {
    let budgeted = !scope.policy.in_checkpoint;
    let mut timeout = attempt.timeout;
    let mut around = None;
    if let Some((deadline, limit)) = scope.policy.deadline {
        let left = deadline.saturating_duration_since(crate::process::clock::now());
        if left.is_zero() {
            return Ok(Outcome::ended(Ending::TimedOut(limit)));
        }
        around = (left < timeout).then_some(limit);
        timeout = timeout.min(left);
    }
    let mut outcome =
        execute(scope, permit, Attempt { timeout, ..attempt }, scope.policy.secrets.clone(), budgeted).await?;
    if let (Ending::TimedOut(after), Some(limit)) = (&mut outcome.ending, around) {
        *after = limit;
    }
    Ok(outcome)
}

/// Runs a job that only finishes off work already paid for, so that no budget or timeout around the step holds it up.
pub async fn aside(scope: &Scope<'_>, attempt: Attempt) -> Result<Outcome, Halt> {
    execute(scope, &scope.permit().await?, attempt, Vec::new(), false).await
}

/// Runs a job that only looks at something once more. It leaves neither a record nor a log.
pub async fn repeat_unrecorded(scope: &Scope<'_>, permit: &Permit<'_>, attempt: Attempt) -> Result<Outcome, Halt> {
    // A number names a job, so this one stays clear of those that the journal counts.
    let number = fastrand::u32(1 << 30..);
    let outcome = execute_as(scope, permit, attempt, scope.policy.secrets.clone(), true, Some(number)).await;
    _ = crate::remove::remove_all(&crate::job::folder(&scope.engine.folder.path, &scope.path, number));
    outcome
}

async fn execute(
    scope: &Scope<'_>,
    permit: &Permit<'_>,
    attempt: Attempt,
    secrets: Vec<String>,
    budgeted: bool,
) -> Result<Outcome, Halt> {
    execute_as(scope, permit, attempt, secrets, budgeted, None).await
}

async fn execute_as(
    scope: &Scope<'_>,
    permit: &Permit<'_>,
    attempt: Attempt,
    secrets: Vec<String>,
    budgeted: bool,
    unrecorded_number: Option<u32>,
) -> Result<Outcome, Halt> {
    let Attempt { site, action, timeout, artifacts, contained, call } = attempt;
    let (engine, is_agent) = (scope.engine, call.is_some());
    let number = unrecorded_number.unwrap_or_else(|| next_number(scope));
    engine.reattached.borrow_mut().remove(&scope.path);
    let _busy = engine.parking.busy();
    let is_check = matches!(&action, Action::Command(command) if command.purpose == Purpose::Measure);
    let _turn = match engine.cores.as_ref().filter(|_| is_check && budgeted) {
        Some(cores) => Some(cores.take_turn(&scope.cancel).await.ok_or(Halt::Stopped)?),
        None => None,
    };
    let cancel = scope.cancel.child_token();
    let _stoppable = is_agent.then(|| engine.stoppable.register(&scope.path, &cancel));
    if unrecorded_number.is_none() {
        scope.record(Event::Attempted { path: scope.path.clone(), attempt: number, call: call.map(Box::new) });
        engine.ledger.synced().await?;
    }
    let (run, step, slot) = (engine.folder.id.clone(), scope.path.clone(), permit.slot);
    let (start, dir) = (engine.plan.base.clone(), engine.plan.dir.clone());
    let job =
        Job { run, step, attempt: number, slot, site, action, timeout, secrets, artifacts, contained, start, dir };
    let (sender, mut news) = tokio::sync::mpsc::unbounded_channel();
    let mut running = engine.executor.run(job, cancel.clone(), sender);
    loop {
        let stoppable = budgeted && !cancel.is_cancelled();
        tokio::select! {
            biased;
            Some(progress) = news.recv() => {
                if let Progress::Usage(usage) = progress {
                    engine.admission.meter(&scope.path, usage);
                }
                engine.observer.progressed(&scope.path, &progress);
            }
            outcome = &mut running => return Ok(outcome),
            () = engine.admission.out_of_time.cancelled(), if stoppable => cancel.cancel(),
            () = engine.admission.spent.cancelled(), if stoppable && is_agent => cancel.cancel(),
        }
    }
}

/// Records that the step stops short with `edits`, which it will start again with.
pub async fn set_aside(scope: &Scope<'_>, summary: &str, edits: Option<Oid>) -> Flow<()> {
    let rescue = match &edits {
        Some(edits) => Some(scope.rescue(edits).await?),
        None => None,
    };
    let (path, kind, summary) = (scope.path.clone(), scope.kind, summary.to_owned());
    scope.record(Event::Suspended { path, kind, status: Status::Cancelled, summary, edits, rescue });
    Ok(())
}

/// Ends a step whose job was cancelled: by the budget, which parks it, or by whoever stops the run.
pub async fn interrupted<T>(scope: &Scope<'_>, is_agent: bool, edits: Option<Oid>) -> Flow<T> {
    set_aside(scope, "interrupted", edits).await?;
    if !scope.cancel.is_cancelled() {
        scope.require_budget(is_agent)?;
    }
    if scope.policy.reconcile {
        scope.ask(reconcile_question(scope));
    }
    Err(Halt::Stopped.into())
}

/// Asks whether an interrupted step had its effect.
pub fn reconcile_question(scope: &Scope<'_>) -> Ask {
    let word = scope.quoted_path();
    let reason =
        format!("look whether {} did its work: if it did, resume with --done {word}; if not, with --redo", scope.path);
    let next = NextAction::Redo { step: scope.path.clone() };
    scope.question(AskKind::Reconcile, "An interrupted step may have had its effect", reason, next)
}

/// The result of a step that a person says is done.
pub fn done_by(decision: Decision) -> StepResult {
    StepResult { note: decision.note, ..StepResult::new(Status::Ok, format!("done, says {}", decision.by)) }
}

/// Holds up a step that must not simply start again. It gives the decision of a person who said that it is done.
pub fn reconcile(scope: &Scope<'_>) -> Flow<Option<Decision>> {
    let asked = |state: &StepState| state.ask.as_ref().is_some_and(|ask| ask.kind == AskKind::Reconcile);
    if let Some(done) = scope.state(|state| state.decision.clone().filter(|_| asked(state))) {
        return Ok(Some(done));
    }
    if scope.policy.reconcile && !is_reattached(scope) && scope.state(|state| Some(state.in_flight)) == Some(true) {
        return scope.park(reconcile_question(scope));
    }
    Ok(None)
}

/// Holds up a step that lists a secret which is not set.
pub fn require_secrets(scope: &Scope<'_>) -> Flow<()> {
    let Some(name) = scope.policy.secrets.iter().find(|name| !scope.engine.secrets.contains(*name)) else {
        return Ok(());
    };
    let path = &scope.path;
    let (title, reason) = match scope.engine.plan.language {
        Language::En => (
            "A secret is missing",
            format!("{path} needs the secret {name}: set that variable where you resume the run"),
        ),
        Language::Zh => ("缺少密钥", format!("{path} 需要密钥 {name}：请在恢复运行的环境中设置该变量")),
    };
    if scope.policy.waits_for_secrets {
        return scope.park(scope.question(AskKind::Secret, title, reason, NextAction::Resume));
    }
    Err(Break::Error(reason))
}

/// How a process ended, in words that follow its name.
pub fn describe(ending: &Ending) -> String {
    match ending {
        Ending::Exited(126) => "could not be executed (exit 126)".to_owned(),
        Ending::Exited(127) => "named a program that was not found (exit 127)".to_owned(),
        Ending::Exited(code) => format!("exited with {code}"),
        Ending::Signalled(signal) => format!("was ended by signal {signal}"),
        Ending::TimedOut(limit) => format!("timed out after {}", Span(*limit)),
        Ending::Idle(limit) => format!("timed out: it made no progress for {} (idle_timeout)", Span(*limit)),
        Ending::Cancelled => "was interrupted".to_owned(),
        Ending::Broken(why) | Ending::Lost(why) => format!("could not run: {why}"),
    }
}
