//! Taking a run over again: its branches held against the journal, killed steps' edits saved, and the options of `resume` applied.

use std::collections::BTreeSet;

use super::branch::adoption::{Adoption, Repair, survey};
use super::branch::rebase;
use super::context::scope::Scope;
use super::evidence::recheck;
use super::flow::{Break, Flow};
use super::steps::answers;
use super::{Engine, attempt};
use crate::ids::{Status, StepKind, StepPath};
use crate::journal::{Action, Caps, Decision, Event, Intervention, RunState, Start};
use crate::problem::{Code, Problem, suggest};

/// What a person asks for with a resume.
#[derive(Debug, Clone)]
pub struct ResumeOptions {
    pub grants: BTreeSet<String>,
    pub caps: Caps,
    pub redo: Vec<StepPath>,
    pub done: Vec<StepPath>,
    /// Who says so, with their note.
    pub word: Decision,
    pub interventions: Vec<Intervention>,
    pub adoption: Adoption,
    /// What the report should say about this resume.
    pub remarks: Vec<String>,
}

/// The step that `name` means: a path, or an id that only one of `among` has.
pub fn find_step<'a>(
    name: &str,
    among: impl Iterator<Item = &'a StepPath> + Clone,
    what: &str,
) -> Result<StepPath, Problem> {
    let by_path = among.clone().find(|path| path.as_str() == name);
    let by_id: Vec<_> = among.clone().filter(|path| path.id() == name && path.index().is_none()).collect();
    match (by_path, &by_id[..]) {
        (Some(path), _) | (None, &[path]) => Ok(path.clone()),
        (None, []) => Err(Problem::error(Code::UnknownStep, format!("the run has no {what} `{name}`"))
            .help(suggest(name, among.map(StepPath::as_str)))),
        (None, several) => Err(Problem::error(Code::UnknownStep, format!("`{name}` is ambiguous: give the path"))
            .help(suggest("", several.iter().map(|path| path.as_str())))),
    }
}

/// Makes the run ready for its next walk.
pub async fn resume(engine: &Engine, resume_options: ResumeOptions) -> Result<(), Problem> {
    let repairs = survey(engine, resume_options.adoption.clone()).await?;
    let before = engine.ledger.state.read().stop.as_ref().and_then(|stop| stop.snapshot.clone());
    let (fingerprint, grants, caps) =
        (engine.plan.fingerprint.clone(), resume_options.grants.clone(), resume_options.caps);
    let is_replanned = engine.ledger.state.read().header.fingerprint != fingerprint;
    // The repairs come first: once the run counts as resumed, a kill would make a parked run look cut short.
    let mut touched = BTreeSet::new();
    let recovered = async {
        for repair in repairs {
            match repair {
                Repair::Finish(moved) => engine.move_unless_in_use(moved).await?,
                Repair::Adopt(moved) => {
                    touched.insert(Some(moved.branch.clone()));
                    engine.ledger.record(Event::Moved { path: None, moved });
                }
                Repair::AdoptRebase(rebase) => {
                    touched.insert(Some(rebase.moved.branch.clone()));
                    engine.ledger.record(Event::Rebased(rebase));
                }
                Repair::NotePush(moved) => engine.ledger.record(Event::Moved { path: None, moved }),
            }
        }
        engine.ledger.record(Event::Resumed { fingerprint, grants, caps });
        if let Some(before) = before
            && engine.differs(&before, &engine.snapshot().await?, None).await?
        {
            touched.insert(None);
        }
        if engine.store.repo.is_some() {
            engine.repository.checked_out.replace(engine.git(|git| git.checked_out()).await?.into_iter().collect());
        }
        let is_redone =
            |path: &StepPath| resume_options.redo.iter().chain(&resume_options.done).any(|named| path.is_within(named));
        let is_changed = is_replanned || !resume_options.interventions.is_empty();
        salvage(engine, |path, start| !is_changed && !is_redone(path) && !touched.contains(&start.branch)).await?;
        resume_options.remarks.iter().for_each(|text| engine.ledger.record(Event::Noted { text: text.clone() }));
        answers::recover(engine).await;
        steer(engine, resume_options);
        recheck::on_resume(engine, &touched).await
    };
    recovered.await.map_err(|error| match error {
        Break::Error(why) => Problem::error(Code::Recovery, format!("cannot take the run over: {why}")),
        Break::Halt(_) => Problem::error(Code::Recovery, "cannot take the run over"),
    })
}

/// Saves the edits of every step whose owner was killed. A job that went on elsewhere is left to run if it is
/// `still_wanted`.
pub async fn salvage(engine: &Engine, still_wanted: impl Fn(&StepPath, &Start) -> bool) -> Flow<()> {
    let killed: Vec<_> = {
        let state = engine.ledger.state.read();
        let killed = state
            .steps
            .iter()
            .filter(|(_, step)| step.status == Status::Running && step.in_flight && !step.start.kind.is_compound());
        killed.map(|(path, step)| (path.clone(), step.start.clone(), step.edits.clone(), step.attempts)).collect()
    };
    let root = Scope::root(engine);
    for (path, start, journalled, attempt) in killed {
        let is_elsewhere = engine.executor.outlives_us(&path, attempt);
        if is_elsewhere && still_wanted(&path, &start) {
            engine.reattached.borrow_mut().insert(path);
            continue;
        }
        let found = match (&start.lease, &start.base) {
            (lease, _) if is_elsewhere => engine.executor.call_back(&path, attempt).await.filter(|_| lease.is_some()),
            (Some(lease), _) => engine.salvage(lease, &path).await?,
            (None, Some(base)) if root.workspace.is_here() && start.kind == StepKind::Worker => {
                let now = engine.snapshot().await?;
                engine.differs(base, &now, None).await?.then_some(now)
            }
            _ => None,
        };
        attempt::set_aside(&root.clone().at(path, start.kind), "interrupted", found.or(journalled)).await?;
    }
    Ok(())
}

fn steer(engine: &Engine, resume_options: ResumeOptions) {
    let ResumeOptions { redo, done, word, interventions, .. } = resume_options;
    let retried = retryable(&engine.ledger.state.read());
    let widened = redo.iter().map(|path| engine.ledger.state.read().outermost_reverted(path)).collect();
    for (paths, why) in [(retried, "it is tried again"), (widened, "a person asked for it again")] {
        if !paths.is_empty() {
            engine.ledger.record(Event::Invalidated { paths, why: why.to_owned() });
        }
    }
    for path in &done {
        let kind = engine.ledger.step(path, |step| Some(step.start.kind)).unwrap_or_default();
        let scope = Scope::root(engine).at(path.clone(), kind);
        scope.ask(attempt::reconcile_question(&scope));
    }
    for path in done {
        engine.ledger.record(Event::Decided { path, decision: word.clone() });
    }
    for intervention in interventions {
        if matches!(intervention.action, Action::Rebase { .. })
            && engine.ledger.step(&rebase::path(), |step| Some(step.status)) == Some(Status::Failed)
        {
            engine
                .ledger
                .record(Event::Invalidated { paths: vec![rebase::path()], why: "it is tried again".to_owned() });
        }
        engine.ledger.record(Event::Intervened(intervention));
    }
}

/// Steps whose outcome says nothing about the work: those that could not run, and deliveries that were refused.
fn retryable(state: &RunState) -> Vec<StepPath> {
    let steps = state.steps.iter().filter(|(path, step)| {
        let refused = step.status == Status::Failed && step.start.kind == StepKind::Publish;
        (refused || step.status == Status::Error)
            && !step.start.kind.is_compound()
            && state.stands(path)
            && !path.is_checkpoint()
    });
    steps.map(|(path, _)| path.clone()).collect()
}
