//! `worker` steps: calling an agent until it has answered, and judging the answer against the real diff.
//!
//! Each call is journalled with its answer and its edits, so that a resume never pays again for an answer that came.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::agent_calls::{self, Called};
use super::conversation::Exchange;
use super::{command, gate};
use crate::engine::attempt;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::evidence::review::{self, Briefing};
use crate::engine::evidence::unfit_files::UnfitFiles;
use crate::engine::evidence::{backlog, outdated};
use crate::engine::flow::{Break, Flow};
use crate::engine::requests::acceptance;
use crate::ids::{Oid, Status};
use crate::job::{Answer, Claim, Envelope};
use crate::journal::{Ask, AskKind, NextAction, Receipt, Start, StepResult};
use crate::pipeline::compiled::{AgentCall, Step};
use crate::pipeline::{OptionalSetting as _, Span};
use crate::plan::Worker;
use crate::policy::{Access, Effort, Globs, PathRules};

/// A worker step with its values filled in. The model is not among them: finished work stays finished whoever did it.
#[derive(Serialize)]
pub struct Task<'a> {
    pub name: String,
    #[serde(skip)]
    pub worker: &'a Worker,
    pub prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continues: Option<Arc<Exchange>>,
    pub diff_from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff_exclude: Option<Globs>,
    pub rules: PathRules,
    pub artifacts: Globs,
    pub effort: Option<Effort>,
    pub timeout: Option<Span>,
    #[serde(skip)]
    pub briefing: Option<Briefing>,
    /// Why its edits came back to it, once they have.
    #[serde(skip)]
    pub sent_back: Option<String>,
}

impl<'a> Task<'a> {
    fn render(scope: &Scope<'a>, step: &Step, keys: &AgentCall) -> Flow<Self> {
        let (name, worker) = scope.resources.worker(&scope.render(&keys.worker)?)?;
        let context = &scope.context;
        let rules = PathRules {
            access: worker.access,
            paths: worker.paths.clone().into_iter().chain(keys.paths.resolve(context)?).collect(),
            protect: [worker.protect.clone()].into_iter().chain(keys.protect.resolve(context)?).collect(),
        };
        Ok(Self {
            name: name.to_owned(),
            worker,
            prompt: scope.render(&keys.prompt)?,
            continues: keys.continue_from.as_ref().and_then(|id| Exchange::find(scope, id)),
            diff_from: scope.render_optional(&keys.diff_from)?,
            diff_exclude: keys.diff_exclude.resolve(context)?,
            rules,
            artifacts: step.artifacts.resolve(context)?.unwrap_or_default(),
            effort: keys.effort.resolve(context)?,
            timeout: step.timeout.resolve(context)?,
            briefing: None,
            sent_back: None,
        })
    }

    pub fn writes(&self) -> bool {
        self.worker.access == Access::Write
    }
}

/// How a step's work came to an end.
enum Verdict {
    Answered(Box<Receipt>, Envelope),
    Decided(Box<StepResult>),
}

impl Verdict {
    fn claims_success(&self) -> bool {
        matches!(self, Self::Answered(_, envelope) if matches!(envelope.status, Claim::Ok | Claim::Warning))
    }
}

pub async fn run(scope: &Scope<'_>, step: &Step, keys: &AgentCall) -> Flow<VisitedStep> {
    if let Some(accepted) = acceptance::in_place_of_worker(scope, keys.diff_from.is_some()) {
        return Ok(accepted);
    }
    let (mut task, key) = scope.render_with_key(step, || Task::render(scope, step, keys))?;
    let visited = perform(scope, step, keys, &mut task, key.clone()).await?;
    Ok(Exchange::keep(scope, visited, key, task.prompt, task.continues))
}

async fn perform(
    scope: &Scope<'_>,
    step: &Step,
    keys: &AgentCall,
    task: &mut Task<'_>,
    key: String,
) -> Flow<VisitedStep> {
    let is_review = task.diff_from.is_some() && !task.writes();
    if let Some(known) = scope.recall(&key)
        && !(is_review && outdated::withdraw_if_diff_changed(scope, &known.result).await?)
    {
        return Ok(known);
    }
    let done = attempt::reconcile(scope)?;
    let mut verdict = match done {
        Some(decision) => Some(Verdict::Decided(Box::new(attempt::done_by(decision)))),
        None => recorded_answer(scope, &key),
    };
    loop {
        if let Some(ask) =
            scope.state(|state| state.ask.clone().filter(|ask| ask.kind == AskKind::Blocked && state.start.key == key))
        {
            if scope.state(|state| state.decision.clone()).is_none() {
                scope.ask(ask.clone());
            }
            let decision = gate::decided(scope).await?;
            verdict = (!decision.approved).then(|| Verdict::Decided(Box::new(gate::outcome(&ask, decision))));
        }
        let _hold = if task.writes() {
            (Some(scope.lock_exclusively().await?), None)
        } else {
            (None, Some(scope.share().await))
        };
        let (base, mut edits) = starting_point(scope, &key).await?;
        if let Some(from) = task.diff_from.clone() {
            task.briefing = Some(Briefing::new(scope, from, task.diff_exclude.as_ref(), is_review).await?);
        }
        let mut verdict = match verdict.take() {
            Some(verdict) => verdict,
            None => {
                attempt::require_secrets(scope)?;
                let lease = (task.writes() && !scope.workspace.is_here()).then(|| scope.workspace.lease.clone());
                let start = Start {
                    base: Some(base.clone()),
                    lease,
                    reconcile: scope.policy.reconcile,
                    ..scope.start(step, &key)?
                };
                let elsewhere = if task.writes() { None } else { review::with_base_instructions(scope).await? };
                let called =
                    agent_calls::until_answered(elsewhere.as_ref().unwrap_or(scope), keys, task, start, &mut edits)
                        .await;
                if let Some(elsewhere) = elsewhere {
                    scope.engine.release(&elsewhere.workspace.lease).await;
                }
                match called? {
                    Called::Answered(receipt, envelope) => Verdict::Answered(receipt, envelope),
                    Called::Failed(result) => Verdict::Decided(result),
                }
            }
        };
        if let Some(edited) = edits.clone().filter(|_| task.writes() && !scope.workspace.is_here())
            && let Some(unfit) = UnfitFiles::find(scope.engine, &base, &edited).await?
        {
            // The worker gets one more call to clear them away, which costs no round of a loop around it.
            if verdict.claims_success() && task.sent_back.is_none() {
                task.sent_back = Some(unfit.request());
                continue;
            }
            if verdict.claims_success() {
                verdict = Verdict::Decided(Box::new(unfit.failure()));
            }
            edits = Some(unfit.remove_from(scope.engine, &base, &edited).await?);
        }
        let changed = match &edits {
            Some(edits) => scope.engine.changed_files(&base, edits).await?,
            None => Vec::new(),
        };
        let mut result = match (verdict, violation(scope, &task.rules, &changed)) {
            (_, Some(violation)) => violation,
            (Verdict::Decided(result), None) => *result,
            (Verdict::Answered(_, envelope), None) if envelope.status == Claim::Blocked => {
                attempt::set_aside(scope, "blocked", edits).await?;
                scope.ask(blocked(scope, step, task, envelope)?);
                continue;
            }
            (Verdict::Answered(receipt, envelope), None) => accept(*receipt, envelope),
        };
        task.briefing.iter().for_each(|briefing| briefing.conclude(&mut result));
        scope.engine.rechecks.note_work();
        if !scope.workspace.is_here() {
            return scope.land(step, &key, result, edits).await;
        }
        let mut result = StepResult { base: Some(base), changed_files: changed, reverted: false, ..result };
        if let Some(edits) = edits.filter(|_| !result.status.passed()) {
            result.rescue = Some(scope.rescue(&edits).await?);
            result.summary += " (nothing is undone in the current folder)";
        }
        return Ok(scope.finish(&key, result));
    }
}

/// The answer of the step's last call, if the run stopped before it was judged.
fn recorded_answer(scope: &Scope<'_>, key: &str) -> Option<Verdict> {
    let state = scope.engine.ledger.state.read();
    let step = state.steps.get(&scope.path).filter(|step| step.start.key == key && !step.has_unheard_message)?;
    let receipt = Some(&state.calls[*step.calls.last()?]).filter(|receipt| !receipt.uncollected)?;
    let Answer::Envelope(envelope) = &receipt.answer else { return None };
    Some(Verdict::Answered(Box::new(receipt.clone()), envelope.clone()))
}

/// What the step's diff is taken from, and the edits that it already has.
async fn starting_point(scope: &Scope<'_>, key: &str) -> Flow<(Oid, Option<Oid>)> {
    if let Some(head) = scope.head() {
        return Ok((head, scope.carried_edits().await?));
    }
    let now = scope.engine.snapshot().await?;
    let earlier =
        scope.state(|state| state.start.base.clone().zip(state.edits.clone()).filter(|_| state.start.key == key));
    let Some((base, edits)) = earlier else { return Ok((now, None)) };
    // Whatever else changed in the folder while the step was stopped is not its doing.
    let own = scope.engine.changed_files(&base, &edits).await?;
    let current = now.clone();
    let without_own = scope.engine.git(move |git| {
        git.checkpoint(&git.with_files_from(&current, &base, |path| own.iter().any(|file| file == path))?, &[])
    });
    Ok((without_own.await?, Some(now)))
}

/// The failure of a step that changed what it may not. Its edits never reach the branch.
fn violation(scope: &Scope<'_>, rules: &PathRules, changed: &[String]) -> Option<StepResult> {
    let tickets = backlog::touched(rules, scope.resources, changed);
    let why = |path| rules.violation(String::as_str(path)).or(tickets.contains(&path).then_some("part of the backlog"));
    let broken: Vec<_> = changed.iter().filter_map(|path| Some(format!("{path} ({})", why(path)?))).collect();
    let more = if broken.len() > 5 { format!(" and {} more", broken.len() - 5) } else { String::new() };
    let named = broken.get(..broken.len().min(5)).filter(|named| !named.is_empty())?.join(", ");
    Some(StepResult {
        detail: "None of this step's edits were accepted. Do the work without changing those files.".to_owned(),
        reverted: true,
        violations: broken,
        ..StepResult::new(Status::Failed, format!("changed what it may not: {named}{more}"))
    })
}

fn accept(receipt: Receipt, envelope: Envelope) -> StepResult {
    let Envelope { status, summary, risks, outputs, .. } = envelope;
    let status = match status {
        Claim::Ok => Status::Ok,
        Claim::Warning => Status::Warning,
        Claim::Failed | Claim::Blocked => Status::Failed,
    };
    let mut result =
        StepResult { risks, artifacts: receipt.artifacts, host: receipt.host, ..StepResult::new(status, summary) };
    if status == Status::Failed {
        let outputs = outputs.iter().map(|(name, value)| format!("{name}: {value:#}"));
        result.detail =
            outputs.chain(result.risks.iter().map(|risk| format!("risk: {risk}"))).collect::<Vec<_>>().join("\n");
    } else {
        command::miss_artifacts(&mut result, &receipt.missing_artifacts);
    }
    if !outputs.is_empty() {
        result.outputs = Value::Object(outputs);
    }
    result
}

fn blocked(scope: &Scope<'_>, step: &Step, task: &Task<'_>, envelope: Envelope) -> Result<Ask, Break> {
    let title = scope.render_optional(&step.name)?.unwrap_or_else(|| format!("The worker `{}` is blocked", task.name));
    let next = NextAction::Approve { gate: scope.path.clone(), choice: None, needs_note: false, resume: true };
    Ok(scope.question(AskKind::Blocked, title, envelope.summary, next))
}
