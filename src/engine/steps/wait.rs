//! `wait`: for a time, for a command to pass, or for news on a pull request.
//!
//! The end is a time on the wall clock that is journalled once, so it survives a kill and a sleeping laptop. Polls are
//! not journalled.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::command::{self, RenderedCommand};
use crate::engine::attempt;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::evidence::outdated;
use crate::engine::flow::{Break, Flow, Halt};
use crate::forge::{CiStatus, Pull, PullRequest, PullState};
use crate::ids::Status;
use crate::job::{Edits, Ending, Purpose};
use crate::journal::{Start, StepResult};
use crate::pipeline::compiled::{Awaited, Step, Wait};
use crate::pipeline::{OptionalSetting as _, Span};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
/// How long CI may take to report its first check, before the pull request counts as having none.
const DEFAULT_CI_WITHIN: Duration = Duration::from_secs(60);
/// A forge is asked again after this, and then half as often each time, down to the step's interval.
const FIRST_FORGE_INTERVAL: Duration = Duration::from_secs(2);
/// Timers stand still while a laptop sleeps, so the wall clock is read this often.
const CLOCK_CHECK: Duration = Duration::from_secs(1);

/// What is waited for, with its values filled in.
#[derive(Serialize)]
enum Target {
    Time(Span),
    Command(Box<RenderedCommand>),
    PullRequest(PullWatch),
}

#[derive(Serialize)]
struct PullWatch {
    source: String,
    ci_within: Span,
    reviews_within: Span,
}

/// When a wait began, when it gives up, and how often it looks.
struct Schedule {
    began: Timestamp,
    end: Timestamp,
    interval: Duration,
}

impl Target {
    fn render(scope: &Scope<'_>, step: &Step, wait: &Wait) -> Flow<Self> {
        let context = &scope.context;
        Ok(match &wait.awaited {
            Awaited::Time(time) => Self::Time(time.resolve(context)?),
            Awaited::Command(process) => {
                Self::Command(Box::new(RenderedCommand::render(scope, step, process, Purpose::Act)?))
            }
            Awaited::PullRequest { source, ci_within, reviews_within } => Self::PullRequest(PullWatch {
                source: scope.render(source)?.trim().to_owned(),
                ci_within: ci_within.resolve(context)?.unwrap_or(Span(DEFAULT_CI_WITHIN)),
                reviews_within: reviews_within.resolve(context)?.unwrap_or(Span(Duration::ZERO)),
            }),
        })
    }

    fn describe(&self) -> String {
        match self {
            Self::Time(time) => format!("wait for {time}"),
            Self::Command(command) => format!("wait until {}", command.as_shell()),
            Self::PullRequest(watch) => format!("wait for the pull request {}", watch.source),
        }
    }
}

pub async fn run(scope: &Scope<'_>, step: &Step, wait: &Wait) -> Flow<VisitedStep> {
    let (target, key) = scope.render_with_key(step, || Target::render(scope, step, wait))?;
    if let Some(known) = scope.recall(&key) {
        if matches!(target, Target::Time(_)) || !has_work_changed(scope) {
            return Ok(known);
        }
        outdated::withdraw(scope);
    }
    let length = match &target {
        Target::Time(time) => time.0,
        Target::Command(_) | Target::PullRequest(_) => {
            step.timeout.resolve(&scope.context)?.map_or(attempt::DEFAULT_TIMEOUT, |span| span.0)
        }
    };
    let under_way = scope.state(|state| {
        state.start.waits_until.filter(|_| state.start.key == key && state.began.is_some() && state.result.is_none())
    });
    let end = under_way.unwrap_or_else(|| after(Timestamp::now(), length));
    let start = scope.start(step, &key)?;
    scope.begin(Start { name: start.name.clone().or(Some(target.describe())), waits_until: Some(end), ..start });
    scope.engine.ledger.synced().await?;

    let interval = wait.every.resolve(&scope.context)?.map_or(DEFAULT_INTERVAL, |span| span.0);
    let schedule = Schedule { began: end.checked_sub(length).unwrap_or(end), end, interval };
    let result = match &target {
        Target::Time(time) => match sleep_until(scope, end).await? {
            true => StepResult::new(Status::Ok, format!("waited {time}")),
            false => timed_out("the step around it ran out of time"),
        },
        Target::Command(command) => poll_command(scope, command, &schedule).await?,
        Target::PullRequest(watch) => poll_pull_request(scope, watch, &schedule).await?,
    };
    Ok(scope.finish(&key, result))
}

/// Whether the work that a finished wait came after has been edited or rebased since. Earlier rounds of a loop are history.
fn has_work_changed(scope: &Scope<'_>) -> bool {
    let (stands, rebased_at) = {
        let state = scope.engine.ledger.state.read();
        (state.stands(&scope.path), scope.workspace.branch().and_then(|branch| state.rebased_at(branch)))
    };
    stands && (outdated::is_overtaken(scope) || scope.state(|state| Some(state.finished_at)) < rebased_at)
}

fn after(moment: Timestamp, time: Duration) -> Timestamp {
    moment.checked_add(time).unwrap_or(Timestamp::MAX)
}

fn time_until(moment: Timestamp) -> Duration {
    moment.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}

fn timed_out(why: &str) -> StepResult {
    StepResult::new(Status::Failed, format!("the wait timed out: {why}"))
}

/// Sleeps until `moment`. It gives false if the timeout of a step around this one comes first.
async fn sleep_until(scope: &Scope<'_>, moment: Timestamp) -> Flow<bool> {
    let _busy = scope.engine.parking.busy();
    while !time_until(moment).is_zero() {
        if scope.policy.deadline.is_some_and(|(deadline, _)| deadline <= crate::process::clock::now()) {
            return Ok(false);
        }
        scope.require_budget(false)?;
        let nap = tokio::time::sleep(time_until(moment).min(CLOCK_CHECK));
        scope.cancel.run_until_cancelled(nap).await.ok_or(Halt::Stopped)?;
    }
    Ok(true)
}

impl Schedule {
    /// Sleeps until the next poll, and says whether there is one. The last comes at the end of the wait.
    async fn next_poll(&self, scope: &Scope<'_>, pause: Duration) -> Flow<bool> {
        let now = Timestamp::now();
        Ok(now < self.end && sleep_until(scope, after(now, pause).min(self.end)).await?)
    }
}

async fn poll_command(scope: &Scope<'_>, command: &RenderedCommand, schedule: &Schedule) -> Flow<StepResult> {
    attempt::require_secrets(scope)?;
    let mut is_first = true;
    loop {
        let outcome = {
            let (_shared, permit) = (scope.share().await, scope.admit(false).await?);
            // The poll that is due at the end, or after a resume that came later, still gets time to answer.
            let length = schedule.end.duration_since(schedule.began).unsigned_abs();
            let timeout = time_until(schedule.end).max(schedule.interval.min(DEFAULT_INTERVAL).min(length));
            let job = command.attempt(scope.site(Edits::Undo, None), timeout);
            match std::mem::take(&mut is_first) {
                true => attempt::make(scope, &permit, job).await?,
                false => attempt::repeat_unrecorded(scope, &permit, job).await?,
            }
        };
        if outcome.ending == Ending::Cancelled {
            return attempt::interrupted(scope, false, None).await;
        }
        let result = command::conclude(outcome);
        if result.status != Status::Failed {
            return Ok(result);
        }
        if !schedule.next_poll(scope, schedule.interval).await? {
            return Ok(StepResult { summary: timed_out(&result.summary).summary, ..result });
        }
    }
}

async fn poll_pull_request(scope: &Scope<'_>, watch: &PullWatch, schedule: &Schedule) -> Flow<StepResult> {
    let (mut connection, mut pause) = (None::<Arc<Pull>>, FIRST_FORGE_INTERVAL);
    // The head, and when it was first seen. CI gets its time anew after each push.
    let mut head = None::<(String, Timestamp)>;
    loop {
        let (store, source, known) = (scope.engine.store.clone(), watch.source.clone(), connection.clone());
        let read = scope.engine.blocking(move || {
            // A rate limit is waited out here, where the wait can be cancelled.
            let pull =
                known.map_or_else(|| Pull::connect(&store.project, &source, Duration::ZERO).map(Arc::new), Ok)?;
            pull.read(&store.objects()).map(|state| (pull, state))
        });
        let awaited = match read.await {
            Ok((pull, mut state)) => {
                let since = match &head {
                    None => schedule.began,
                    Some((commit, since)) if *commit == state.head.commit => *since,
                    Some(_) => Timestamp::now(),
                };
                head = Some((state.head.commit.clone(), since));
                connection = Some(Arc::clone(&pull));
                match watch.awaited(&state, since, schedule) {
                    Some(awaited) => awaited.to_owned(),
                    None => {
                        let with_logs = move || {
                            pull.add_logs(&mut state);
                            state
                        };
                        return Ok(news(&scope.engine.blocking(with_logs).await));
                    }
                }
            }
            Err(error) if error.is_temporary() => error.to_string(),
            Err(error) => return Err(Break::Error(format!("cannot read the pull request {}: {error}", watch.source))),
        };
        if !schedule.next_poll(scope, pause.min(schedule.interval)).await? {
            return Ok(timed_out(&awaited));
        }
        pause = pause.saturating_mul(2);
    }
}

impl PullWatch {
    /// What is still waited for, if anything. The pull request has had its head `since` then.
    fn awaited(&self, pull: &PullRequest, since: Timestamp, schedule: &Schedule) -> Option<&'static str> {
        let is_within = |from, time: Span| Timestamp::now() < after(from, time.0).min(schedule.end);
        let has_work = pull.needs_merge || pull.threads.iter().any(|thread| !thread.answered);
        match pull.ci {
            _ if pull.state != PullState::Open => None,
            // Forges run no CI on a pull request that conflicts.
            _ if pull.conflicts => None,
            CiStatus::Pending => Some("CI has not finished"),
            CiStatus::Failed => None,
            CiStatus::None | CiStatus::Passed if has_work => None,
            CiStatus::None if is_within(since, self.ci_within) => Some("CI has not started"),
            CiStatus::None | CiStatus::Passed => {
                is_within(schedule.began, self.reviews_within).then_some("no review has come")
            }
        }
    }
}

fn news(pull: &PullRequest) -> StepResult {
    let outputs = serde_json::json!(pull);
    StepResult { outputs, url: Some(pull.url.clone()), ..StepResult::new(Status::Ok, pull.summary()) }
}
