//! The run as templates see it: `run.id`, `run.report` and the rest.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::Value;
use minijinja::value::{Enumerator, Object};
use serde::Serialize;

use crate::engine::ledger::SharedState;
use crate::ids::{RunStatus, StepPath};
use crate::job::{Program, Usage};
use crate::journal::{AskKind, Evidence, NextAction, RunState, Stop};
use crate::pipeline::template_fields::{EvidenceField, Field as _, GateField, RunField};
use crate::template::value;

/// Tells people about the run in some state.
pub trait Reporter: Send + Sync {
    fn report(&self, state: &RunState) -> String;
    /// The facts about each piece of work, as `run.work` has them.
    fn work(&self, state: &RunState) -> Value;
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
    /// Shell text that prepares a worktree, from its top.
    pub setup: Option<String>,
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
    pub fn render_with_stable_copy<T, E>(
        &self,
        render: impl Fn() -> Result<T, E>,
    ) -> Result<(T, Option<Result<T, E>>), E> {
        self.touched.store(false, Ordering::Relaxed);
        let given = render()?;
        let stable = self.touched.load(Ordering::Relaxed).then(|| {
            self.blank.store(true, Ordering::Relaxed);
            let stable = render();
            self.blank.store(false, Ordering::Relaxed);
            stable
        });
        Ok((given, stable))
    }

    /// A value that changes during a run. While a cache key is rendered, `blank` stands in for it.
    fn changing(&self, blank: impl Serialize, now: impl FnOnce() -> Value) -> Value {
        self.touched.store(true, Ordering::Relaxed);
        if self.blank.load(Ordering::Relaxed) { value(&blank) } else { now() }
    }
}

impl Object for RunView {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        const EMPTY: [(); 0] = [];
        let field = RunField::named(key.as_str()?)?;
        let (state, Position { phase, stop }, reporter) = (self.state.read(), self.position(), &*self.reporter);
        let stopped = || match &stop {
            Some(_) => Cow::Owned(RunState { stop: stop.clone(), ..RunState::clone(&state) }),
            None => Cow::Borrowed(&*state),
        };
        Some(match field {
            RunField::Id => value(&state.header.run),
            RunField::Base => value(&state.header.base),
            RunField::Branch => value(&state.header.branch),
            RunField::Phase => phase.into(),
            RunField::Now => self.changing("", local_time),
            RunField::Report => self.changing("", || reporter.report(&stopped()).into()),
            RunField::Next => self.changing("", || reporter.command(&reporter.next(&stopped())).into()),
            RunField::Status => self.changing("", || value(&stop.as_ref().map_or(RunStatus::Running, |it| it.status))),
            RunField::Grants => self.changing(EMPTY, || value(&state.header.grants)),
            RunField::Evidence => self.changing(EMPTY, || evidence(&state, self.setup.as_deref())),
            RunField::Gates => self.changing(EMPTY, || gates(&state, reporter)),
            RunField::Work => self.changing(EMPTY, || reporter.work(&stopped())),
            RunField::Usage => self.changing(Usage::default(), || value(&state.usage())),
        })
    }

    /// The report and `work` are long and costly to make, so they are given only to a template that names them.
    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let fields = RunField::NAMES.iter().zip(RunField::ALL);
        let listed = fields.filter(|(_, field)| !matches!(field, RunField::Report | RunField::Work));
        Enumerator::Values(listed.map(|(name, _)| Value::from(*name)).collect())
    }
}

fn local_time() -> Value {
    let now = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system());
    now.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string().into()
}

fn phase_of(path: &StepPath) -> &str {
    path.as_str().split(['/', '[']).next().unwrap_or_default()
}

/// Shell text that runs a check again from any checkout of the repository. The run's work is not in that checkout, so
/// it runs in a temporary clone of the commit that was checked.
fn rerun(evidence: &Evidence, setup: Option<&str>) -> String {
    let clone = r#"clone=$(mktemp -d) && trap 'rm -rf "$clone"' EXIT && git clone -qsn . "$clone" && cd "$clone""#;
    let shell = |text: &str| Program::Argv(["sh", "-e", "-c", text].map(str::to_owned).into());
    let setup = setup.map(|setup| format!("{} && ", shell(setup))).unwrap_or_default();
    format!("({clone} && git checkout -q {} && {setup}{})", evidence.commit, shell(&evidence.command))
}

fn evidence(state: &RunState, setup: Option<&str>) -> Value {
    let checks = state.evidence().into_iter().filter_map(|(path, step, evidence)| {
        let result = step.result.as_ref()?;
        Some(EvidenceField::record(|field| match field {
            EvidenceField::Path => value(path),
            EvidenceField::Id => path.id().into(),
            EvidenceField::Phase => phase_of(path).into(),
            EvidenceField::Command => value(&evidence.command),
            EvidenceField::Status => value(&step.status),
            EvidenceField::Rerun => value(&rerun(evidence, setup)),
            EvidenceField::Summary => value(&step.summary),
            EvidenceField::Commit => value(&evidence.commit),
            EvidenceField::Artifacts => value(&result.artifacts),
        }))
    });
    checks.collect()
}

fn gates(state: &RunState, reporter: &dyn Reporter) -> Value {
    let gates = state.gates().into_iter().map(|(path, _, ask)| {
        GateField::record(|field| match field {
            GateField::Path => value(path),
            GateField::Id => path.id().into(),
            GateField::Phase => phase_of(path).into(),
            GateField::Type => if ask.kind == AskKind::SignOff { "soft" } else { "hard" }.into(),
            GateField::Title => value(&ask.title),
            GateField::Reason => value(&ask.reason),
            GateField::Who => value(&ask.who),
            GateField::Next => reporter.command(&ask.next).into(),
        })
    });
    gates.collect()
}

/// The inputs of a `use` that was given something that changes during a run. Those read as blank when `run` does.
#[derive(Debug)]
pub struct Inputs {
    pub given: Value,
    pub stable: Value,
    pub run: Arc<RunView>,
}

impl Object for Inputs {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (given, stable) = (self.given.get_item(key).ok()?, self.stable.get_item(key).ok()?);
        self.run.touched.fetch_or(given != stable, Ordering::Relaxed);
        Some(if self.run.blank.load(Ordering::Relaxed) { stable } else { given }).filter(|value| !value.is_undefined())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.given.try_iter().into_iter().flatten().collect())
    }
}
