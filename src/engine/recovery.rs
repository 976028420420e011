//! Taking a run over again: its branches held against the journal, killed steps' edits saved, and a person's steering.

use std::collections::BTreeSet;

use super::flow::{Break, Flow};
use super::scope::Scope;
use super::{Engine, attempt, recheck};
use crate::ids::{Oid, Status, StepKind, StepPath};
use crate::journal::{Caps, Decision, Event, Move, RunState, Start};
use crate::problem::{Problem, suggest};

/// What a person asks for with a resume.
#[derive(Debug, Clone)]
pub struct Steering {
    pub grants: BTreeSet<String>,
    pub caps: Caps,
    pub redo: Vec<StepPath>,
    pub done: Vec<StepPath>,
    /// Who says so, with their note.
    pub word: Decision,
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
        (None, []) => Err(Problem::error("unknown-step", format!("the run has no {what} `{name}`"))
            .help(suggest(name, among.map(StepPath::as_str)))),
        (None, several) => Err(Problem::error("unknown-step", format!("`{name}` is ambiguous: give the path"))
            .help(suggest("", several.iter().map(|path| path.as_str())))),
    }
}

/// What has to happen to a branch before the run can go on.
enum Repair {
    /// The journal has moves that git never made, or the branch is gone.
    Finish(Move),
    /// A person committed on it.
    Adopt(Move),
}

/// Holds each branch against the journal. Nothing is changed, so a refusal leaves the run as it was.
async fn survey(engine: &Engine) -> Result<Vec<Repair>, Problem> {
    let (branches, cut_short) = {
        let state = engine.ledger.state.read();
        let last = |(name, branch): (&String, &crate::journal::Branch)| {
            (
                name.clone(),
                branch.head.clone(),
                branch.moves.iter().filter_map(|(_, moved)| moved.from.clone()).collect::<Vec<_>>(),
            )
        };
        (state.branches.iter().map(last).collect::<Vec<_>>(), state.stop.as_ref().is_none_or(|stop| stop.unsettled))
    };
    if branches.is_empty() {
        return Ok(Vec::new());
    }
    let prefix = format!("refs/heads/runner/{}*", engine.folder.id);
    let surveyed = engine.git(move |git| {
        let listed = git.git(["for-each-ref", "--format=%(refname:strip=2) %(objectname)", &prefix]).text()?;
        let actual: std::collections::HashMap<_, _> = listed.lines().filter_map(|line| line.split_once(' ')).collect();
        let mut repairs = Vec::new();
        for (branch, head, earlier) in branches {
            let found = actual.get(branch.as_str()).map(|&id| Oid::new(id));
            repairs.push(match found {
                Some(found) if found == head => continue,
                found if found.as_ref().is_none_or(|found| cut_short && earlier.contains(found)) => {
                    Ok(Repair::Finish(Move { branch, from: found, to: head }))
                }
                Some(found) if git.is_ancestor(&head, &found)? => {
                    Ok(Repair::Adopt(Move { branch, from: Some(head), to: found }))
                }
                _ => Err((branch, head)),
            });
        }
        Ok(repairs)
    });
    let rewritten = |(branch, head): (String, Oid)| {
        Problem::error(
            "rewritten-history",
            format!(
                "{branch} does not have {}: its history was rewritten, or it was committed on while the run was live",
                head.short()
            ),
        )
        .help(format!(
            "merge {head} into the branch, or drop what it has instead with `git branch --force {branch} {head}`"
        ))
    };
    let repairs = surveyed.await.map_err(|error| Problem::error("git", error.to_string()))?;
    repairs.into_iter().map(|repair| repair.map_err(rewritten)).collect()
}

/// A branch of the run's that is no longer where the journal says.
pub async fn moved_by_others(engine: &Engine) -> Option<String> {
    match survey(engine).await {
        Ok(repairs) => repairs.into_iter().map(|(Repair::Finish(moved) | Repair::Adopt(moved))| moved.branch).next(),
        Err(_) => Some("a branch of the run".to_owned()),
    }
}

/// Makes the run ready for its next walk.
pub async fn resume(engine: &Engine, steering: Steering) -> Result<(), Problem> {
    let repairs = survey(engine).await?;
    let before = engine.ledger.state.read().stop.as_ref().and_then(|stop| stop.snapshot.clone());
    let (fingerprint, grants, caps) = (engine.plan.fingerprint.clone(), steering.grants.clone(), steering.caps);
    let is_replanned = engine.ledger.state.read().header.fingerprint != fingerprint;
    // The repairs come first: once the run counts as resumed, a kill would make a parked run look cut short.
    let mut touched = BTreeSet::new();
    let recovered = async {
        for repair in repairs {
            match repair {
                Repair::Finish(moved) => engine.move_unless_in_use(moved).await?,
                Repair::Adopt(moved) => drop(
                    touched
                        .insert(Some(moved.branch.clone()))
                        .then(|| engine.ledger.record(Event::Moved { path: None, moved })),
                ),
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
        let is_redone = |path: &StepPath| steering.redo.iter().chain(&steering.done).any(|named| path.is_within(named));
        salvage(engine, |path, start| !is_replanned && !is_redone(path) && !touched.contains(&start.branch)).await?;
        steering.remarks.iter().for_each(|text| engine.ledger.record(Event::Noted { text: text.clone() }));
        steer(engine, steering);
        recheck::on_resume(engine, &touched).await
    };
    recovered.await.map_err(|error| match error {
        Break::Error(why) => Problem::error("recovery", format!("cannot take the run over: {why}")),
        Break::Halt(_) => Problem::error("recovery", "cannot take the run over"),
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
        let found = match (&start.lane, &start.base) {
            (lane, _) if is_elsewhere => engine.executor.call_back(&path, attempt).await.filter(|_| lane.is_some()),
            (Some(lane), _) => engine.salvage(lane, &path).await?,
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

fn steer(engine: &Engine, steering: Steering) {
    let Steering { redo, done, word, .. } = steering;
    let retried = retryable(&engine.ledger.state.read());
    // What came before it in a step that was reverted is no longer on the branch, so all of that step is done again.
    let is_reverted =
        |path: &StepPath| engine.ledger.step(path, |step| Some(step.result.as_ref()?.reverted)) == Some(true);
    let widened = redo.iter().map(|path| path.ancestors().filter(is_reverted).last().unwrap_or(path.clone())).collect();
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
    for path in done.into_iter().chain(redo.into_iter().filter(|_| word.note.is_some())) {
        engine.ledger.record(Event::Decided { path, decision: word.clone() });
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
