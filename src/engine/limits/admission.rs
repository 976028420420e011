//! What a process waits for before it starts: a permit, and room in the budget.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::engine::context::scope::Scope;
use crate::engine::flow::{Flow, Halt};
use crate::ids::StepPath;
use crate::job::Usage;
use crate::journal::{AskKind, Cap, Caps, NextAction, RunState};
use crate::pipeline::Span;
use crate::process::clock;

pub struct Admission {
    pub jobs: usize,
    permits: Semaphore,
    slots: RefCell<BTreeSet<usize>>,
    caps: Cell<Caps>,
    /// The running time of earlier owners, and when this one took over.
    clock: (Duration, Instant),
    /// What the calls that have ended used.
    used_by_ended_calls: Cell<Usage>,
    /// What each running call has used so far.
    running: RefCell<HashMap<StepPath, Usage>>,
    /// Cancelled once the dollars or tokens are gone, which stops running agents.
    pub spent: CancellationToken,
    /// Cancelled once the time is gone, which stops every process.
    pub out_of_time: CancellationToken,
    /// How many steps hold up the whole run.
    pub pauses: Cell<usize>,
}

/// The right to run one process.
pub struct Permit<'a> {
    pub slot: usize,
    admission: &'a Admission,
    _permit: SemaphorePermit<'a>,
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.admission.slots.borrow_mut().remove(&self.slot);
    }
}

/// A cap that has been reached: what it is, and the same cap doubled.
pub struct Shortage {
    what: String,
    raise: Cap,
}

impl Admission {
    pub fn new(jobs: usize, state: &RunState) -> Self {
        Self {
            jobs,
            permits: Semaphore::new(jobs.min(Semaphore::MAX_PERMITS)),
            slots: RefCell::default(),
            caps: Cell::new(state.header.caps),
            clock: (state.elapsed, clock::now()),
            used_by_ended_calls: Cell::new(state.usage()),
            running: RefCell::default(),
            spent: CancellationToken::new(),
            out_of_time: CancellationToken::new(),
            pauses: Cell::new(0),
        }
    }

    pub fn is_running_a_process(&self) -> bool {
        !self.slots.borrow().is_empty()
    }

    pub fn set_caps(&self, caps: Caps) {
        self.caps.set(caps);
    }

    /// Notes what a running call has used, and stops all agents if that is more than the budget has.
    pub fn meter(&self, path: &StepPath, usage: Usage) {
        self.running.borrow_mut().insert(path.clone(), usage);
        if self.overspent().is_some() {
            self.spent.cancel();
        }
    }

    /// Notes that a call has ended, and gives what it used: its own figures, or else the last that it reported.
    pub fn finish_call(&self, path: &StepPath, reported: Usage) -> Usage {
        let last = self.running.borrow_mut().remove(path).unwrap_or_default();
        let usage = if reported == Usage::default() { last } else { reported };
        self.used_by_ended_calls.set(self.used_by_ended_calls.get() + usage);
        if self.overspent().is_some() {
            self.spent.cancel();
        }
        usage
    }

    fn used(&self) -> Usage {
        self.running.borrow().values().fold(self.used_by_ended_calls.get(), |sum, &usage| sum + usage)
    }

    pub fn usd_left(&self) -> Option<f64> {
        Some((self.caps.get().usd? - self.used().usd.unwrap_or_default()).max(0.0))
    }

    pub fn time_left(&self) -> Option<Duration> {
        Some(self.caps.get().time?.saturating_sub(self.clock.0 + (clock::now() - self.clock.1)))
    }

    fn overspent(&self) -> Option<Shortage> {
        let used = self.used();
        let usd = self.caps.get().usd.filter(|&cap| used.usd.unwrap_or_default() >= cap).map(|_| self.usd_shortage());
        let tokens = used.tokens().unwrap_or_default();
        usd.or(self.caps.get().tokens.filter(|&cap| tokens >= cap).map(|cap| Shortage {
            what: format!("{tokens} tokens are used, of a budget of {cap}"),
            raise: Cap::Tokens(tokens.max(1).saturating_mul(2)),
        }))
    }

    pub fn usd_shortage(&self) -> Shortage {
        let (used, cap) = (self.used().usd.unwrap_or_default(), self.caps.get().usd.unwrap_or_default());
        let raise = Cap::Usd((used.max(cap) * 2.0).ceil().max(1.0));
        Shortage { what: format!("${used:.2} is spent, of a budget of ${cap:.2}"), raise }
    }

    fn overtime(&self) -> Option<Shortage> {
        let cap = self.caps.get().time.filter(|_| self.time_left() == Some(Duration::ZERO))?;
        let minutes = (self.clock.0 + (clock::now() - self.clock.1)).as_secs().div_ceil(30).max(1);
        Some(Shortage {
            what: format!("the time budget of {} is used up", Span(cap)),
            raise: Cap::Time(Duration::from_mins(minutes)),
        })
    }

    fn out_of_calls(&self, calls: usize) -> Option<Shortage> {
        let cap = self.caps.get().agent_calls;
        let raise = Cap::AgentCalls(cap.max(1).saturating_mul(2));
        (calls as u64 >= cap).then(|| Shortage { what: format!("the budget of {cap} agent calls is used up"), raise })
    }
}

impl<'e> Scope<'e> {
    /// Waits for a permit. If the budget has no room for the process, the step parks.
    pub async fn admit(&self, is_agent: bool) -> Flow<Permit<'e>> {
        self.unpaused().await?;
        let permit = self.permit().await?;
        self.require_budget(is_agent)?;
        Ok(permit)
    }

    /// Waits while a step holds up the whole run.
    pub async fn unpaused(&self) -> Result<(), Halt> {
        self.wait_until(|| (self.policy.in_checkpoint || self.engine.admission.pauses.get() == 0).then_some(())).await
    }

    pub async fn permit(&self) -> Result<Permit<'e>, Halt> {
        let admission = &self.engine.admission;
        let permit = self.cancel.run_until_cancelled(admission.permits.acquire()).await.and_then(Result::ok);
        let permit = permit.filter(|_| !self.cancel.is_cancelled()).ok_or(Halt::Stopped)?;
        let mut slots = admission.slots.borrow_mut();
        let slot = (0..).find(|slot| !slots.contains(slot)).unwrap_or_default();
        slots.insert(slot);
        Ok(Permit { slot, admission, _permit: permit })
    }

    pub fn require_budget(&self, is_agent: bool) -> Flow<()> {
        let admission = &self.engine.admission;
        let calls = self.engine.ledger.state.read().calls.len();
        let for_agents = || admission.overspent().or_else(|| admission.out_of_calls(calls));
        let shortage =
            admission.overtime().filter(|_| !self.policy.in_checkpoint).or_else(|| is_agent.then(for_agents).flatten());
        shortage.map_or(Ok(()), |shortage| self.park_for(shortage))
    }

    pub fn park_for<T>(&self, shortage: Shortage) -> Flow<T> {
        let reason = format!("{}; the work so far is kept", shortage.what);
        self.park(self.question(
            AskKind::Budget,
            "The budget has run out",
            reason,
            NextAction::RaiseBudget { cap: shortage.raise },
        ))
    }
}
