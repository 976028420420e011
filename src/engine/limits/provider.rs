//! Providers that are unavailable: falling back, waiting for a reset, and giving up on an expired login.
//!
//! A wait is journalled for one model of one account, so all steps share it and it survives a restart. It ends by the
//! wall clock, which goes on while a laptop sleeps.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::admission::Permit;
use crate::engine::context::scope::Scope;
use crate::engine::flow::{Flow, Halt};
use crate::engine::steps::worker::Task;
use crate::job::Fault;
use crate::journal::{AskKind, Event, NextAction};
use crate::pipeline::compiled::AgentCall;
use crate::plan::{self, Route, Worker};
use crate::template::TemplateError;

/// A step parks after this many faults, or rather than wait longer than this.
const MOST_FAULTS: u32 = 12;
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(24);

/// A profile that can make a step's call.
pub struct Candidate<'a> {
    pub name: &'a str,
    pub worker: &'a Worker,
    /// A fallback's model that cannot be chosen is an error only once that fallback is needed.
    pub route: Result<Route, TemplateError>,
    /// Its agent, with the variables that can make another account pay than the agent's stored login.
    pub account: String,
}

impl Candidate<'_> {
    /// What a usage limit or an outage is counted against.
    fn model_of_account(&self) -> String {
        self.route.as_ref().map_or(self.account.clone(), |route| format!("{} ({})", self.account, route.model))
    }
}

/// How often an account has said in a row that its login has expired, and how to sign in.
#[derive(Default)]
pub struct Login {
    refusals: u32,
    remedy: String,
}

/// The step's own profile, and then its fallbacks.
pub fn candidates<'a>(scope: &'a Scope<'_>, keys: &AgentCall, task: &'a Task<'_>) -> Vec<Candidate<'a>> {
    let names = std::iter::once(&task.name).chain(&task.worker.fallback);
    let candidate = |name: &'a String| {
        let (tiers, worker) = (&scope.resources.tiers, scope.resources.workers.get(name)?);
        let route = plan::route(tiers, worker, keys.tier.as_ref(), task.effort, scope.rounds.failed, &scope.context);
        let passed = worker.pass_env.iter().chain(&scope.policy.secrets);
        let account = crate::agent::account(&worker.agent, passed.map(String::as_str));
        Some(Candidate { name, worker, route, account })
    };
    names.filter_map(candidate).collect()
}

/// The first candidate whose agent is available, with a permit. No permit is held while it waits for one to be.
pub async fn choose<'a, 'e>(
    scope: &Scope<'e>,
    candidates: &'a [Candidate<'a>],
    faults: u32,
) -> Flow<(&'a Candidate<'a>, Permit<'e>)> {
    let engine = scope.engine;
    let signed_out = |candidate: &Candidate<'_>| {
        let logins = engine.logins.borrow();
        logins.get(&candidate.account).filter(|login| login.refusals > 1).map(|login| login.remedy.clone())
    };
    let wait = |candidate: &Candidate<'_>| {
        let state = engine.ledger.state.read();
        let waits = [&candidate.account, &candidate.model_of_account()].map(|name| state.waits.get(name));
        waits.into_iter().flatten().filter(|(until, _)| *until > Timestamp::now()).max().cloned()
    };
    let available = || candidates.iter().find(|candidate| signed_out(candidate).is_none() && wait(candidate).is_none());
    loop {
        if available().is_some() && faults < MOST_FAULTS {
            let permit = scope.admit(true).await?;
            match available() {
                Some(candidate) => return Ok((candidate, permit)),
                None => continue,
            }
        }
        let signed_in = candidates.iter().filter(|candidate| signed_out(candidate).is_none());
        let soonest = signed_in.filter_map(|candidate| Some((wait(candidate)?, candidate.model_of_account()))).min();
        let unavailable = |reason: String| {
            scope.question(AskKind::Provider, "The provider is unavailable", reason, NextAction::Resume)
        };
        match (soonest, candidates.iter().find_map(|candidate| Some((&candidate.account, signed_out(candidate)?)))) {
            (Some(((until, why), agent)), _)
                if faults >= MOST_FAULTS || until.duration_since(Timestamp::now()) > LONGEST_WAIT =>
            {
                let reason = format!("{agent} is unavailable until {until} at the earliest: {why}");
                return scope.park(unavailable(reason));
            }
            (None, Some((agent, remedy))) if available().is_none() => {
                return scope.park(scope.question(
                    AskKind::Login,
                    format!("{agent} is not signed in"),
                    remedy,
                    NextAction::Resume,
                ));
            }
            _ if faults >= MOST_FAULTS => {
                let reason = format!("{faults} calls in a row ended in a fault of the provider's");
                return scope.park(unavailable(reason));
            }
            _ => {}
        }
        scope.require_budget(true)?;
        let _busy = engine.parking.busy();
        scope.cancel.run_until_cancelled(tokio::time::sleep(Duration::from_millis(250))).await.ok_or(Halt::Stopped)?;
    }
}

/// Has every step keep away from the candidate for as long as its fault calls for. This is the step's `faults`-th.
pub fn note_fault(scope: &Scope<'_>, candidate: &Candidate<'_>, fault: &Fault, detail: &str, faults: u32) {
    let after = |seconds: i64| Timestamp::now() + SignedDuration::from_secs(seconds);
    let doubling = |first: i64, most: i64| after((first << (faults - 1).min(16)).min(most));
    let (until, what) = match fault {
        // A reset that has already passed by our clock may not have by the provider's.
        Fault::Limit { resets_at: Some(reset) } => (doubling(1, 300).max(*reset), "a usage limit"),
        Fault::Limit { resets_at: None } => (doubling(15, 1800), "a usage limit"),
        Fault::Login { remedy } => {
            let mut logins = scope.engine.logins.borrow_mut();
            let login = logins.entry(candidate.account.clone()).or_default();
            *login = Login { refusals: login.refusals + 1, remedy: format!("{detail}; {remedy}") };
            if login.refusals > 1 {
                return;
            }
            (after(2), "a refused login")
        }
        _ => (doubling(2, 300), "a fault of the provider's"),
    };
    let agent =
        if matches!(fault, Fault::Login { .. }) { candidate.account.clone() } else { candidate.model_of_account() };
    if scope.engine.ledger.state.read().waits.get(&agent).is_none_or(|(known, _)| *known < until) {
        scope.record(Event::ProviderWait { agent, until, why: format!("{what}: {detail}") });
    }
}

/// Notes that the candidate's login works.
pub fn answered(scope: &Scope<'_>, candidate: &Candidate<'_>) {
    scope.engine.logins.borrow_mut().remove(&candidate.account);
}
