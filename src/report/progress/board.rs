//! What runs right now, and what the run has used so far.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use console::Style;
use indexmap::IndexMap;
use jiff::Timestamp;

use super::lines::{self, line};
use crate::ids::{Status, StepKind, StepPath};
use crate::job::{self, Usage};
use crate::journal::{AskKind, Caps, Event, Record, RunState, StepState};
use crate::report::cost::{Cost, dollars, tokens};
use crate::report::text::{between, brief, colour, duration};

/// In a pipe, an agent's actions are at least this far apart: enough to show that it lives.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Board {
    running: IndexMap<StepPath, Row>,
    parked: HashSet<StepPath>,
    waits: BTreeMap<String, (Timestamp, String)>,
    done: usize,
    /// For each outermost list of items that is under way: how many have ended, and how many there are.
    lists: IndexMap<StepPath, (usize, usize)>,
    /// Of the calls that have ended.
    cost: Cost,
    caps: Caps,
    /// The running time at the latest record.
    clock: Option<(Duration, Timestamp)>,
}

struct Row {
    since: Timestamp,
    /// Shown until an agent says what it is doing.
    what: String,
    action: Option<String>,
    host: Option<String>,
    usage: Usage,
    reported: Option<Timestamp>,
}

impl Board {
    pub fn of(state: &RunState) -> Self {
        let mut board = Self::resuming(state);
        for (path, step) in &state.steps {
            board.list(path, state);
            if step.status == Status::Running && (step.in_flight || step.start.kind == StepKind::Wait) {
                board.start(path, step, state, step.began.unwrap_or(state.updated));
            } else if step.status.is_parked() && step.ask.is_some() {
                board.parked.insert(path.clone());
            }
        }
        board
    }

    /// The board of a run whose processes are all gone.
    fn resuming(state: &RunState) -> Self {
        Self {
            waits: state.waits.clone(),
            done: state.steps.values().filter(|step| step.result.is_some() && step.attempts > 0).count(),
            cost: Cost::of(state.calls.iter().filter(|call| call.ended.is_some())),
            caps: state.header.caps,
            clock: Some((state.elapsed, state.elapsed_until)),
            ..Self::default()
        }
    }

    pub fn record(&mut self, record: &Record, state: &RunState) {
        if matches!(record.event, Event::Resumed { .. }) {
            *self = Self::resuming(state);
        }
        self.clock = Some((state.elapsed, record.at));
        match &record.event {
            Event::Attempted { path, .. } => self.start(path, &state.steps[path], state, record.at),
            Event::Started { path, start } if matches!(start.kind, StepKind::Publish | StepKind::Wait) => {
                self.start(path, &state.steps[path], state, record.at);
            }
            Event::Listed { path, .. } | Event::Started { path, .. } => self.list(path, state),
            Event::Called { path, receipt, .. } => {
                self.running.shift_remove(path);
                self.cost.add(receipt.usage);
            }
            Event::Asked { path, ask, .. } if ask.kind != AskKind::SignOff => {
                self.running.shift_remove(path);
                self.parked.insert(path.clone());
            }
            Event::Decided { path, .. } => drop(self.parked.remove(path)),
            Event::Suspended { path, .. } => {
                self.running.shift_remove(path);
                self.lists.shift_remove(path);
            }
            Event::Finished { path, kind, .. } => {
                self.lists.shift_remove(path);
                let list = path.parent().filter(|_| *kind == StepKind::Item).and_then(|list| self.lists.get_mut(&list));
                list.into_iter().for_each(|(ended, all)| *ended = (*ended + 1).min(*all));
                self.running.shift_remove(path);
                self.parked.remove(path);
                self.done += usize::from(state.steps[path].attempts > 0);
            }
            Event::ProviderWait { .. } => self.waits.clone_from(&state.waits),
            _ => {}
        }
    }

    fn list(&mut self, path: &StepPath, state: &RunState) {
        let step = &state.steps[path];
        if step.status == Status::Running
            && !step.listed.is_empty()
            && self.lists.keys().all(|outer| !path.is_within(outer))
        {
            let ended =
                step.listed.iter().filter(|item| state.steps.get(*item).is_some_and(|item| item.result.is_some()));
            self.lists.insert(path.clone(), (ended.count(), step.listed.len()));
        }
    }

    fn start(&mut self, path: &StepPath, step: &StepState, state: &RunState, since: Timestamp) {
        let call = step.calls.last().map(|&index| &state.calls[index]).filter(|call| call.ended.is_none());
        let what = lines::subject(step, call);
        let row = Row { since, what, action: None, host: None, usage: Usage::default(), reported: None };
        self.parked.remove(path);
        self.running.insert(path.clone(), row);
    }

    pub fn job(&mut self, path: &StepPath, news: &job::Progress) {
        let Some(row) = self.running.get_mut(path) else { return };
        match news {
            job::Progress::Action(action) => row.action = Some(action.clone()),
            job::Progress::Usage(usage) => row.usage = *usage,
            job::Progress::Host(host) => row.host = Some(host.clone()),
        }
    }

    /// When the process that a step is running began.
    pub fn since(&self, path: &StepPath) -> Option<Timestamp> {
        self.running.get(path).map(|row| row.since)
    }

    /// Whether it is time for another sign of life from this step.
    pub fn is_due(&mut self, path: &StepPath) -> bool {
        let now = Timestamp::now();
        let row = self.running.get_mut(path).filter(|row| row.reported.is_none_or(|at| between(at, now) >= HEARTBEAT));
        row.map(|row| row.reported = Some(now)).is_some()
    }

    /// The board, with at most `rows` of the steps that run.
    pub fn draw(&self, rows: usize) -> Vec<String> {
        let Some((elapsed, at)) = self.clock else { return Vec::new() };
        let now = Timestamp::now();
        let mut lines = vec![self.totals(elapsed + between(at, now))];
        for (agent, (until, why)) in self.waits.iter().filter(|(_, (until, _))| *until > now) {
            lines.push(line("paused", Status::Waiting, Some(between(now, *until)), agent, why));
        }
        lines.extend(self.running.iter().take(rows).map(|(path, row)| {
            let host = row.host.as_ref().map(|host| format!(" on {}", brief(host, 40))).unwrap_or_default();
            let (time, name) = (
                duration(between(row.since, now)),
                Style::new().bold().for_stderr().apply_to(brief(path.as_str(), 200)),
            );
            format!("  [{time:>7}] {name}{host}  {}", brief(row.action.as_ref().unwrap_or(&row.what), 300))
        }));
        if self.running.len() > rows {
            lines.push(format!("{:12}and {} more", "", self.running.len() - rows));
        }
        lines
    }

    fn totals(&self, elapsed: Duration) -> String {
        let done = match self.lists.first() {
            Some((list, (ended, all))) => format!("{} {ended}/{all}", list.id()),
            None => format!("{} done", self.done),
        };
        let mut parts = vec![done, format!("{} running", self.running.len())];
        if !self.parked.is_empty() {
            parts.push(format!("{} waiting", self.parked.len()));
        }
        let usage = self.running.values().fold(self.cost.usage, |sum, row| sum + row.usage);
        let spent = match usage.usd {
            Some(usd) if self.cost.unpriced_calls > 0 => Some(format!("over {}", dollars(usd))),
            Some(usd) => Some(dollars(usd)),
            None if self.cost.calls > 0 => Some("cost unknown".to_owned()),
            None => self.caps.usd.map(|_| dollars(0.0)),
        };
        let cap = self.caps.usd.map(|usd| format!(" of {}", dollars(usd))).unwrap_or_default();
        parts.extend(spent.map(|spent| spent + &cap));
        parts.extend(
            self.caps.tokens.map(|cap| format!("{} of {} tokens", tokens(usage.tokens().unwrap_or(0)), tokens(cap))),
        );
        parts.extend(self.caps.time.map(|cap| format!("{} left", duration(cap.saturating_sub(elapsed)))));
        let label = colour(Status::Running).for_stderr().apply_to("  RUNNING");
        format!("{label} [{:>7}] {}", duration(elapsed), parts.join(", "))
    }
}
