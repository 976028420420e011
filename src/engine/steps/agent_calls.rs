//! The calls of one worker step: what the agent is told, and what follows an answer that is no verdict on the work.

use jiff::Timestamp;

use super::worker::Task;
use crate::engine::attempt::{self, Attempt};
use crate::engine::context::scope::Scope;
use crate::engine::evidence::ignored_source;
use crate::engine::evidence::review::Briefing;
use crate::engine::flow::{Break, Flow};
use crate::engine::limits::provider::{self, Candidate};
use crate::ids::{Oid, Status};
use crate::job::{Action, Answer, Call, Edits, Ending, Envelope, Fault, Outcome, Usage};
use crate::journal::{Event, Receipt, Start, StepResult};
use crate::pipeline::compiled::AgentCall;

pub enum Called {
    Answered(Box<Receipt>, Envelope),
    Failed(Box<StepResult>),
}

/// An answer that did not fit, which the agent gets one request to restate.
struct UnreadableAnswer {
    why: String,
    text: String,
}

/// What an agent is told when its share of the budget has been renewed.
const GO_ON: &str = "You were stopped at a spending limit, which has now been raised. Go on with the task.";

/// Calls the agent, or those that stand in for it, until there is a verdict. `edits` follows the step's edits.
pub async fn until_answered(
    scope: &Scope<'_>,
    keys: &AgentCall,
    task: &Task<'_>,
    start: Start,
    edits: &mut Option<Oid>,
) -> Flow<Called> {
    let candidates = provider::candidates(scope, keys, task);
    let mut start = Some(start);
    let base = start.as_ref().and_then(|start| start.base.clone()).unwrap_or_default();
    let (mut unreadable, mut faults, mut losses) = (None::<UnreadableAnswer>, 0, 0);
    // The account whose last call the next one continues, and its conversation.
    let mut talk = None::<(String, String)>;
    // The conversation of an earlier step, which `continue_from` names.
    let mut inherited = task.continues.as_ref().and_then(|earlier| earlier.session(scope));
    // An agent that stops itself may report its cost only then, so calls that run abreast each get a share of the dollars.
    let mut shares = scope.schedule.parallelism;
    loop {
        let (candidate, permit) = provider::choose(scope, &candidates, faults).await?;
        start.take().into_iter().for_each(|start| scope.begin(start));
        let conversation = talk.clone().filter(|(account, _)| *account == candidate.account).map(|(_, id)| id);
        let prompt = match conversation {
            Some(_) => unreadable.as_ref().map_or(GO_ON.to_owned(), restate),
            None => compose(scope, task, edits.is_some(), unreadable.as_ref()),
        };
        let session = inherited.clone().filter(|session| session.agent == candidate.worker.agent);
        let conversation = conversation.or(session.map(|session| session.conversation));
        let prompt = match &task.continues {
            Some(earlier) if conversation.is_none() => earlier.recap() + &prompt,
            _ => prompt,
        };
        // Other steps ran while this one waited for its turn, and may have taken the last call of the budget.
        scope.require_budget(true)?;
        let (mut call, receipt) = prepare(scope, keys, task, candidate, prompt, conversation)?;
        call.max_usd = call.max_usd.map(|left| left / shares as f64);
        let site = scope.site(if task.writes() { Edits::Keep } else { Edits::Undo }, edits.clone());
        let timeout = task.timeout.map_or(task.worker.timeout, |span| span.0);
        let (commands_before, job) = (scope.workspace.commands.get(), Attempt::new(site, Action::Agent(call), timeout));
        let job = Attempt { artifacts: task.artifacts.clone(), call: Some(receipt.clone()), ..job };
        let outcome = attempt::make(scope, &permit, job).await?;
        drop(permit);
        if scope.workspace.is_here() {
            // A command that ran beside a reading worker may be what changed the folder.
            let alone = commands_before.0 == commands_before.1 && scope.workspace.commands.get() == commands_before;
            let now = scope.engine.snapshot().await?;
            *edits = (alone && !scope.engine.changed_files(&base, &now).await?.is_empty()).then_some(now);
        } else if outcome.candidate.is_some() || (task.writes() && outcome.reply.is_some()) {
            edits.clone_from(&outcome.candidate);
        }
        let (ending, tail) = (outcome.ending.clone(), outcome.tail.clone());
        let ignored_source = ignored_source::rescue(scope, receipt.attempt, edits.as_ref().unwrap_or(&base)).await?;
        let receipt = Box::new(Receipt { ignored_source, ..complete(scope, receipt, outcome) });
        // What a reading worker changed is never carried on: it is a violation now, or it was already undone.
        let kept = edits.clone().filter(|_| task.writes() || matches!(receipt.answer, Answer::Envelope(_)));
        if scope.state(|state| Some(state.attempts)) == Some(receipt.attempt) {
            scope.record(Event::Called { path: scope.path.clone(), receipt: receipt.clone(), edits: kept.clone() });
        }
        if let Some(kept) = kept.clone().filter(|_| task.writes() && !scope.workspace.is_here()) {
            super::answers::hold(scope.engine, &scope.path, kept).await;
        }
        let failed = |status, summary: String, detail| {
            Ok(Called::Failed(Box::new(StepResult { detail, ..StepResult::new(status, summary) })))
        };
        let agent = &receipt.agent;
        let was_told =
            scope.state(|state| Some(state.has_unheard_message)) == Some(true) && !scope.cancel.is_cancelled();
        match (&receipt.answer, &ending) {
            _ if was_told && !receipt.uncollected && (task.writes() || edits.is_none()) => {
                (talk, unreadable) = (None, None)
            }
            (Answer::Envelope(envelope), _) if !receipt.uncollected => {
                provider::answered(scope, candidate);
                return Ok(Called::Answered(receipt.clone(), envelope.clone()));
            }
            (_, Ending::Broken(why)) if receipt.uncollected => {
                return failed(
                    Status::Error,
                    format!("the agent {agent} has answered, but {why}. A resume tries to commit them again"),
                    tail,
                );
            }
            (_, Ending::Cancelled) => return attempt::interrupted(scope, true, kept).await,
            (_, Ending::Lost(_)) if scope.policy.reconcile => return scope.park(attempt::reconcile_question(scope)),
            (_, Ending::Lost(_)) if losses + 1 < attempt::MOST_LOSSES => losses += 1,
            (_, Ending::Broken(_) | Ending::Lost(_) | Ending::Exited(126 | 127)) => {
                return failed(Status::Error, format!("the agent {agent} {}", attempt::describe(&ending)), tail);
            }
            _ if !task.writes() && edits.is_some() => return failed(Status::Failed, String::new(), tail),
            (Answer::Unfit { why, text }, _) if unreadable.is_none() => {
                talk = receipt.conversation.clone().map(|id| (candidate.account.clone(), id));
                unreadable = Some(UnreadableAnswer { why: why.clone(), text: text.clone() });
            }
            (Answer::Unfit { why, text }, _) => {
                return failed(
                    Status::Failed,
                    format!("the answer does not fit, also when restated: {why}"),
                    text.clone(),
                );
            }
            (Answer::Fault { fault: Fault::StaleConversation, .. }, _) if talk.is_some() || inherited.is_some() => {
                (talk, inherited) = (None, None);
                let text =
                    format!("{agent} had forgotten the conversation of {}, so a fresh one was started.", scope.path);
                scope.record(Event::Noted { text });
            }
            (Answer::Fault { fault: Fault::Budget, .. }, _) if shares > 1 => {
                shares /= 2;
                talk = receipt.conversation.clone().map(|id| (candidate.account.clone(), id));
            }
            (Answer::Fault { fault: Fault::Budget, .. }, _) => {
                attempt::set_aside(scope, "out of budget", kept).await?;
                return scope.park_for(scope.engine.admission.usd_shortage());
            }
            (
                Answer::Fault { fault: fault @ (Fault::Limit { .. } | Fault::Login { .. } | Fault::Passing), detail },
                _,
            ) => {
                faults += 1;
                provider::note_fault(scope, candidate, fault, detail, faults);
            }
            (Answer::Fault { fault: Fault::TooLong, detail }, _) => {
                let summary =
                    format!("the prompt is too long for {}, so it is not sent again: {detail}", receipt.model);
                return failed(Status::Error, summary, tail);
            }
            (Answer::Fault { fault: Fault::Launch | Fault::StaleConversation, detail }, _) => {
                return failed(Status::Error, format!("the agent {agent} could not start: {detail}"), tail);
            }
            (Answer::Fault { fault: Fault::Crashed, detail }, Ending::Exited(_) | Ending::Signalled(_)) => {
                return failed(Status::Failed, format!("the agent {agent} gave up: {detail}"), tail);
            }
            _ => {
                return failed(
                    Status::Failed,
                    format!("the agent {agent} {} without an answer", attempt::describe(&ending)),
                    tail,
                );
            }
        }
    }
}

/// The call, and its receipt as it stands beforehand. A stand-in brings its agent and model, never its rights.
fn prepare(
    scope: &Scope<'_>,
    keys: &AgentCall,
    task: &Task<'_>,
    candidate: &Candidate<'_>,
    prompt: String,
    conversation: Option<String>,
) -> Flow<(Call, Receipt)> {
    let (own, agent, mut route) = (task.worker, &candidate.worker.agent, candidate.route.clone()?);
    if candidate.name != task.name {
        route.reason =
            format!("fallback for {}, whose agent {} is unavailable; {}", task.name, own.agent, route.reason);
    }
    let planned = scope.engine.plan.agents.get(agent);
    let planned =
        planned.ok_or_else(|| Break::Error(format!("the plan did not expect the agent {agent} to be started")))?;
    let call = Call {
        agent: agent.clone(),
        agent_version: planned.version.clone(),
        model: route.model.clone(),
        effort: route.effort,
        access: own.access,
        commands: own.commands.clone(),
        web: own.web,
        pass_env: [&candidate.worker.pass_env[..], &scope.policy.secrets].concat(),
        skills: own.skills.clone(),
        mcp: own.mcp.clone(),
        prompt,
        outputs: keys
            .outputs
            .clone()
            .into_iter()
            .flatten()
            .chain(task.briefing.as_ref().and_then(Briefing::output))
            .collect(),
        idle_timeout: own.idle_timeout,
        max_usd: scope.engine.admission.usd_left(),
        conversation,
    };
    let attempt = attempt::next_number(scope);
    let receipt = Receipt {
        id: format!("{}/{}#{attempt}", scope.engine.folder.id, scope.path),
        step: scope.path.clone(),
        attempt,
        worker: candidate.name.to_owned(),
        agent: agent.clone(),
        tier: route.tier,
        model: route.model,
        effort: route.effort,
        reason: route.reason,
        started: Timestamp::now(),
        ended: None,
        usage: Usage::default(),
        denials: Vec::new(),
        answer: Answer::None,
        conversation: None,
        uncollected: false,
        artifacts: Vec::new(),
        missing_artifacts: Vec::new(),
        ignored_source: None,
        host: None,
    };
    Ok((call, receipt))
}

/// The receipt once the call is over. One that was cut off has no end, because nobody knows how far it got.
fn complete(scope: &Scope<'_>, mut receipt: Receipt, outcome: Outcome) -> Receipt {
    if let Some(reply) = outcome.reply {
        (receipt.answer, receipt.usage) = (reply.answer, reply.usage);
        (receipt.denials, receipt.conversation) = (reply.denials, reply.conversation);
    }
    let answered = matches!(receipt.answer, Answer::Envelope(_));
    receipt.uncollected = answered && outcome.uncollected;
    if answered && !outcome.uncollected && !matches!(outcome.ending, Ending::Exited(0) | Ending::Cancelled) {
        receipt.answer = Answer::None;
    }
    Receipt {
        ended: (answered || !matches!(outcome.ending, Ending::Cancelled | Ending::Lost(_))).then(Timestamp::now),
        usage: scope.engine.admission.finish_call(&scope.path, receipt.usage),
        artifacts: outcome.artifacts,
        missing_artifacts: outcome.missing_artifacts,
        host: outcome.host,
        ..receipt
    }
}

/// The step's prompt, and after it what only the engine knows.
fn compose(scope: &Scope<'_>, task: &Task<'_>, has_edits: bool, unreadable: Option<&UnreadableAnswer>) -> String {
    let mut parts = vec![task.prompt.clone()];
    parts.extend(scope.engine.plan.dir.iter().map(|dir| {
        format!(
            "## Where you are\n\nYou start in `{dir}`, one package of the repository, and its commands run there. Paths in \
             this prompt and in your answer count from the top of the repository, which is `{}`.",
            vec![".."; dir.split('/').count()].join("/")
        )
    }));
    parts.extend(task.briefing.as_ref().map(Briefing::prompt));
    parts.extend(crate::engine::requests::notes::for_worker(scope, task.writes()));
    if let Some(unreadable) = unreadable {
        parts.push(format!("## Your last answer\n\n{}\n\n{}", unreadable.text, restate(unreadable)));
    } else if let Some(why) = &task.sent_back {
        parts.push(why.clone());
    } else if has_edits {
        parts.push("## Work in progress\n\nAn earlier attempt at this task stopped short. Its edits are in the workspace: go on from them.".to_owned());
    }
    parts.join("\n\n")
}

fn restate(unreadable: &UnreadableAnswer) -> String {
    format!(
        "Your answer could not be read: {}. Do no more work. Restate your final answer in the required form.",
        unreadable.why
    )
}
