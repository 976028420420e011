//! The run as templates see it: `run.id`, `run.report` and the rest.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::Value;
use minijinja::value::{Enumerator, Object};
use serde_json::json;

use super::ledger::SharedState;
use crate::ids::{RunStatus, Status, StepKind, StepPath};
use crate::job::Program;
use crate::journal::{AskKind, RunState, StepState, Stop};
use crate::template::value;

/// Writes the report of a run in some state.
pub type Reporter = Arc<dyn Fn(&RunState) -> String + Send + Sync>;

/// Where the walk stands.
#[derive(Debug, Clone, Default)]
pub struct Position {
    pub phase: String,
    /// How the run is about to stop, while its last checkpoint runs.
    pub stop: Option<Stop>,
}

pub struct RunView {
    pub state: SharedState,
    pub reporter: Reporter,
    pub position: Mutex<Position>,
    /// While this is set, everything that changes during a run reads as blank. A step's key is rendered so, because a
    /// step must not run again merely because the time or the report has moved on.
    pub blank: AtomicBool,
    /// Set whenever something that changes during a run is read.
    pub touched: AtomicBool,
}

impl std::fmt::Debug for RunView {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("run")
    }
}

impl RunView {
    pub fn position(&self) -> Position {
        self.position.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn stand(&self, phase: &str, stop: Option<Stop>) {
        *self.position.lock().unwrap_or_else(PoisonError::into_inner) = Position { phase: phase.to_owned(), stop };
    }

    fn changing(&self, field: &str, state: &RunState) -> Option<Value> {
        self.touched.store(true, Ordering::Relaxed);
        let blank = self.blank.load(Ordering::Relaxed);
        let stop = self.position().stop;
        let status = stop.as_ref().map_or(RunStatus::Running, |stop| stop.status);
        Some(match field {
            "now" | "report" | "next" | "status" if blank => Value::from(""),
            "grants" | "evidence" | "gates" if blank => Value::from(Vec::<Value>::new()),
            "usage" if blank => value(&crate::job::Usage::default()),
            "now" => jiff::Timestamp::now()
                .to_zoned_datetime(jiff::tz::TimeZone::system())
                .strftime("%Y-%m-%dT%H:%M:%S%:z")
                .to_string()
                .into(),
            "report" if stop.is_some() => (self.reporter)(&RunState { stop, ..state.clone() }).into(),
            "report" => (self.reporter)(state).into(),
            "next" => next_command(state, status).into(),
            "status" => value(&status),
            "grants" => value(&state.header.grants),
            "evidence" => evidence(state),
            "gates" => gates(state),
            "usage" => value(&state.usage()),
            _ => return None,
        })
    }
}

impl Object for RunView {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let state = self.state.read();
        match key.as_str()? {
            "id" => Some(value(&state.header.run)),
            "base" => Some(value(&state.header.base)),
            "branch" => Some(value(&state.header.branch)),
            "phase" => Some(self.position().phase.into()),
            field => self.changing(field, &state),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(&[
            "id", "base", "branch", "phase", "grants", "status", "now", "evidence", "gates", "next", "usage",
        ])
    }
}

fn phase_of(path: &StepPath) -> &str {
    path.as_str().split(['/', '[']).next().unwrap_or_default()
}

fn evidence(state: &RunState) -> Value {
    let checks = state.evidence().into_iter().filter_map(|(path, step, evidence)| {
        Some(json!({
            "path": path, "id": path.id(), "phase": phase_of(path), "command": evidence.command, "status": step.status,
            "summary": step.summary, "commit": evidence.commit, "artifacts": step.result.as_ref()?.artifacts,
        }))
    });
    value(&checks.collect::<Vec<_>>())
}

fn gates(state: &RunState) -> Value {
    let gates = state.gates().into_iter().map(|(path, _, ask)| {
        json!({
            "path": path, "id": path.id(), "phase": phase_of(path),
            "type": if ask.kind == AskKind::SignOff { "soft" } else { "hard" },
            "title": ask.title, "reason": ask.reason, "who": ask.who, "next": ask.next,
        })
    });
    value(&gates.collect::<Vec<_>>())
}

fn next_command(state: &RunState, status: RunStatus) -> String {
    let run = &state.header.run;
    match state.gates().first().filter(|(.., ask)| ask.kind != AskKind::SignOff) {
        Some((.., ask)) => ask.next.clone(),
        None if matches!(status, RunStatus::Succeeded | RunStatus::Partial) => format!("runner report {run}"),
        None => {
            let redo = to_redo(state).filter(|_| status == RunStatus::Failed);
            let flags = redo.into_iter().flat_map(|path| ["--redo".to_owned(), path.to_string()]);
            let words = ["runner", "resume", run.as_str()].map(str::to_owned);
            Program::Argv(words.into_iter().chain(flags).collect()).to_string()
        }
    }
}

/// A resume keeps a recorded failure, so it must be told to repeat it: from the outermost loop, to get new rounds.
fn to_redo(state: &RunState) -> Option<StepPath> {
    let is = |path: &StepPath, test: fn(&StepState) -> bool| state.steps.get(path).map(test);
    let causes = state.steps.iter().filter(|(path, step)| {
        let kept = step.status == Status::Failed && step.start.kind != StepKind::Publish;
        let ended_the_run =
            path.ancestors().all(|above| is(&above, |step| step.status == Status::Failed) != Some(false));
        kept && ended_the_run && !step.start.kind.is_compound() && state.stands(path) && !path.as_str().starts_with('@')
    });
    let (cause, _) = causes.max_by_key(|(_, step)| step.finished_at)?;
    let loops = cause.ancestors().filter(|above| is(above, |step| step.start.kind == StepKind::Loop) == Some(true));
    Some(loops.last().unwrap_or_else(|| cause.clone()))
}
