//! The run as templates see it: `run.id`, `run.report` and the rest.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::Value;
use minijinja::value::{Enumerator, Object};
use serde_json::json;

use super::ledger::SharedState;
use crate::ids::{RunStatus, StepPath};
use crate::job::Program;
use crate::journal::{AskKind, Evidence, NextAction, RunState, Stop};
use crate::template::value;

/// Tells people about the run in some state.
pub trait Reporter: Send + Sync {
    fn report(&self, state: &RunState) -> String;
    /// The facts about each piece of work, as `run.work` has them.
    fn work(&self, state: &RunState) -> serde_json::Value;
    /// What takes the run further.
    fn next(&self, state: &RunState) -> NextAction;
    /// The command that does `action`.
    fn command(&self, action: &NextAction) -> String;
}

/// Where the walk stands.
#[derive(Debug, Clone, Default)]
pub struct Position {
    pub phase: String,
    /// How the run is about to stop, while its last checkpoint runs.
    pub stop: Option<Stop>,
}

pub struct RunView {
    pub state: SharedState,
    pub reporter: Arc<dyn Reporter>,
    /// The command that prepares a worktree.
    pub setup: Option<Program>,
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

    /// What `render` gives. If that read something that changes during a run, also what it gives with those blank.
    pub fn and_steady<T, E>(&self, render: impl Fn() -> Result<T, E>) -> Result<(T, Option<Result<T, E>>), E> {
        self.touched.store(false, Ordering::Relaxed);
        let given = render()?;
        let steady = self.touched.load(Ordering::Relaxed).then(|| {
            self.blank.store(true, Ordering::Relaxed);
            let steady = render();
            self.blank.store(false, Ordering::Relaxed);
            steady
        });
        Ok((given, steady))
    }

    fn changing(&self, field: &str, state: &RunState) -> Option<Value> {
        self.touched.store(true, Ordering::Relaxed);
        let blank = self.blank.load(Ordering::Relaxed);
        let stop = self.position().stop;
        let status = stop.as_ref().map_or(RunStatus::Running, |stop| stop.status);
        let stopped = || match &stop {
            Some(_) => Cow::Owned(RunState { stop: stop.clone(), ..state.clone() }),
            None => Cow::Borrowed(state),
        };
        Some(match field {
            "now" | "report" | "next" | "status" if blank => Value::from(""),
            "grants" | "evidence" | "gates" | "work" if blank => Value::from(Vec::<Value>::new()),
            "usage" if blank => value(&crate::job::Usage::default()),
            "now" => jiff::Timestamp::now()
                .to_zoned_datetime(jiff::tz::TimeZone::system())
                .strftime("%Y-%m-%dT%H:%M:%S%:z")
                .to_string()
                .into(),
            "report" => self.reporter.report(&stopped()).into(),
            "next" => self.reporter.command(&self.reporter.next(&stopped())).into(),
            "work" => value(&self.reporter.work(&stopped())),
            "status" => value(&status),
            "grants" => value(&state.header.grants),
            "evidence" => evidence(state, self.setup.as_ref()),
            "gates" => gates(state, &*self.reporter),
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

/// Shell text that runs a check again from any checkout of the repository. The run's work is not in that checkout, so
/// it runs in a temporary clone of the commit that was checked.
fn rerun(evidence: &Evidence, setup: Option<&Program>) -> String {
    let clone = r#"clone=$(mktemp -d) && trap 'rm -rf "$clone"' EXIT && git clone -qsn . "$clone" && cd "$clone""#;
    let shell = |text: &str| Program::Argv(["sh", "-e", "-c", text].map(str::to_owned).into());
    let setup = setup.map(|setup| format!("{} && ", shell(&setup.to_string()))).unwrap_or_default();
    format!("({clone} && git checkout -q {} && {setup}{})", evidence.commit, shell(&evidence.command))
}

fn evidence(state: &RunState, setup: Option<&Program>) -> Value {
    let checks = state.evidence().into_iter().filter_map(|(path, step, evidence)| {
        Some(json!({
            "path": path, "id": path.id(), "phase": phase_of(path), "command": evidence.command, "status": step.status,
            "rerun": rerun(evidence, setup), "summary": step.summary, "commit": evidence.commit, "artifacts": step.result.as_ref()?.artifacts,
        }))
    });
    value(&checks.collect::<Vec<_>>())
}

fn gates(state: &RunState, reporter: &dyn Reporter) -> Value {
    let gates = state.gates().into_iter().map(|(path, _, ask)| {
        json!({
            "path": path, "id": path.id(), "phase": phase_of(path),
            "type": if ask.kind == AskKind::SignOff { "soft" } else { "hard" },
            "title": ask.title, "reason": ask.reason, "who": ask.who, "next": reporter.command(&ask.next),
        })
    });
    value(&gates.collect::<Vec<_>>())
}

/// The inputs of a `use` that was given something that changes during a run. Those read as blank when `run` does.
#[derive(Debug)]
pub struct Inputs {
    pub given: Value,
    pub steady: Value,
    pub run: Arc<RunView>,
}

impl Object for Inputs {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (given, steady) = (self.given.get_item(key).ok()?, self.steady.get_item(key).ok()?);
        self.run.touched.fetch_or(given != steady, Ordering::Relaxed);
        Some(if self.run.blank.load(Ordering::Relaxed) { steady } else { given }).filter(|value| !value.is_undefined())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.given.try_iter().into_iter().flatten().collect())
    }
}
