//! Steering one item while the rest of the run goes on: skipping it, or telling its worker something.

use super::review::required;
use super::{Error, Project, items, require_person};
use crate::ids::{Status, StepPath};
use crate::journal::{self, Action, Intervention, NextAction, RunState};
use crate::problem::{Code, Problem};
use crate::store::{Message, RunFolder};

/// A request that is in the journal.
#[derive(Debug)]
pub struct Delivered {
    /// The item that was skipped, or the worker that was told.
    pub path: StepPath,
    /// A process is driving the run, and acts on the request by itself.
    pub run_is_live: bool,
    /// What it takes for the run to act on it.
    pub next: Option<NextAction>,
}

impl Project {
    /// Stops an item and those that need it. Their edits are kept, and the run ends as `partial`.
    pub fn skip(&self, run: &RunFolder, item: &str, note: Option<&str>) -> Result<Delivered, Error> {
        require_person(run)?;
        let path = item_to_skip(&journal::read(&run.journal())?, item)?;
        let note = note.map(str::trim).filter(|note| !note.is_empty()).map(str::to_owned);
        self.deliver_intervention(run, self.intervention(path, note, Action::Skip))
    }

    /// Starts the running worker of `item` again, with its edits and `text`. Without an item, only one may be running.
    pub fn tell(&self, run: &RunFolder, item: Option<&str>, text: &str) -> Result<Delivered, Error> {
        require_person(run)?;
        let text = required(text, "say what the worker should know")?;
        let is_live = run.is_live();
        let state = journal::read(&run.journal())?;
        if item.is_none() && items::named(&state, &text).is_ok() {
            let problem = Problem::error(Code::Usage, format!("`{text}` is an item, and no message follows it"));
            return Err(problem.help("add what its worker should know").into());
        }
        let path = worker_to_tell(&state, item, is_live)?;
        self.deliver_intervention(run, self.intervention(path, Some(text), Action::Tell))
    }

    fn deliver_intervention(&self, run: &RunFolder, intervention: Intervention) -> Result<Delivered, Error> {
        let run_is_live = self.deliver(run, &Message::Intervene(intervention.clone()))?;
        let state = journal::read(&run.journal())?;
        if !state.has_recorded(&intervention) {
            let problem =
                Problem::error(Code::Usage, format!("{} ended before the message reached it", intervention.path));
            return Err(problem.help(revise_instead(&state)).into());
        }
        Ok(Delivered { path: intervention.path, run_is_live, next: (!run_is_live).then_some(NextAction::Resume) })
    }
}

/// Of the items with this key, the one that has the work: one with a branch, else an unfinished one, else the last.
fn item_to_skip(state: &RunState, name: &str) -> Result<StepPath, Problem> {
    let found = items::named(state, name)?;
    if let Some(skip) = found.iter().find_map(|item| state.skip(item)) {
        let again = NextAction::Redo { step: skip.path.clone() };
        let problem = Problem::error(Code::Usage, format!("`{name}` was already {}", skip.describe()));
        return Err(
            problem.help(format!("take it up again with: {}", crate::report::command_line(&state.header.run, &again)))
        );
    }
    let status = |item: &StepPath| state.steps.get(item).map(|step| step.status);
    let apart: Vec<_> = found.iter().copied().filter(|item| state.has_own_branch(item)).collect();
    let unfinished =
        found.iter().find(|item| status(item).is_none_or(|status| !status.passed() && status != Status::Skipped));
    let item = match apart[..] {
        [] => unfinished.or(found.last()).copied().cloned().unwrap_or_default(),
        [item] => item.clone(),
        _ => return Err(items::ambiguous(name, apart)),
    };
    let has_edited =
        state.steps.get(&item).and_then(|step| step.result.as_ref()).is_some_and(|it| !it.changed_files.is_empty());
    if status(&item).is_some_and(Status::passed) && has_edited && !state.has_own_branch(&item) {
        let problem =
            Problem::error(Code::Usage, format!("`{name}` is finished, and has no branch of its own to leave out"));
        return Err(problem.help("undo its changes yourself, and give `runner resume`"));
    }
    Ok(item)
}

fn worker_to_tell(state: &RunState, item: Option<&str>, is_live: bool) -> Result<StepPath, Problem> {
    let at_work = state.steps.iter().filter(|(_, step)| is_live && state.is_agent_at_work(step));
    let mut workers: Vec<_> = at_work.collect();
    match item {
        Some(path) if workers.iter().any(|(worker, _)| worker.as_str() == path) => {
            workers.retain(|(worker, _)| worker.as_str() == path);
        }
        Some(name) => {
            let items = items::named(state, name)?;
            // An item is landed under the same key, where a worker may be settling its conflicts.
            let is_in = |worker: &StepPath| items.iter().any(|item| worker.is_within(item));
            let is_landing = |worker: &StepPath| {
                !state.is_pipeline_step(worker) && worker.ancestors().any(|it| it.key() == items[0].key())
            };
            workers.retain(|(worker, _)| is_in(worker) || is_landing(worker));
        }
        None => {}
    }
    match workers[..] {
        [] => {
            let what = item.map_or("this run".to_owned(), |name| format!("`{name}`"));
            Err(Problem::error(Code::Usage, format!("no worker of {what} is running")).help(revise_instead(state)))
        }
        [(path, step)] if step.start.reconcile => {
            let message =
                format!("{path} may have effects outside the run, so it cannot be started again with a message");
            Err(Problem::error(Code::Usage, message).help(revise_instead(state)))
        }
        [(path, _)] => Ok(path.clone()),
        _ => {
            let paths = workers.iter().map(|(path, _)| path.as_str());
            let problem =
                Problem::error(Code::Usage, format!("{} workers are running: name an item, or a path", workers.len()));
            Err(problem.help(crate::problem::suggest("", paths)))
        }
    }
}

fn revise_instead(state: &RunState) -> String {
    format!("once the run has stopped, ask for a change with `runner revise {} [ITEM] --note TEXT`", state.header.run)
}
