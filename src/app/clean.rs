//! Removes what runs left behind and nobody needs, and says why the rest stays.

use std::collections::HashMap;

use serde::Serialize;

use super::{Error, Project};
use crate::executor::{Pool, Standing};
use crate::git::Repo;
use crate::git::remote::{Remote, fleet_refs};
use crate::ids::{RunId, RunStatus, Status};
use crate::journal::{self, RunState};
use crate::plan::Plan;
use crate::problem::{Code, Problem};
use crate::remove::remove_all;
use crate::store::clean::{Fate, Refs};
use crate::store::{FileLock, RunFolder, Store};

#[derive(Debug, Clone, Default)]
pub struct CleanRequest {
    /// The runs to clean up after. None means all of them.
    pub runs: Vec<String>,
    /// Only says what would be removed.
    pub dry_run: bool,
    /// Also removes the named runs' unmerged branches, saved and unsaved edits, journals and logs.
    pub discard: bool,
}

#[derive(Default, Serialize)]
pub struct CleanReport {
    pub dry_run: bool,
    pub removed: Vec<CleanItem>,
    pub kept: Vec<CleanItem>,
}

/// Something that was removed or kept, and why.
#[derive(Serialize)]
pub struct CleanItem {
    pub kind: Kind,
    pub name: String,
    pub run: Option<RunId>,
    pub reason: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Worktree,
    Branch,
    Rescue,
    Jobs,
    Run,
}

crate::display_as_serialized!(Kind);

/// Whether something goes, and why.
enum Verdict {
    Remove(String),
    Keep(String),
}

struct Run {
    folder: RunFolder,
    /// Not set if its journal is damaged.
    state: Option<RunState>,
    live: bool,
    /// Keeps a resume from starting while the run is discarded.
    _ownership: Option<FileLock>,
}

struct Cleaner<'a> {
    store: &'a Store,
    request: &'a CleanRequest,
    report: CleanReport,
}

impl Project {
    pub fn clean(&self, request: &CleanRequest) -> Result<CleanReport, Error> {
        if request.discard && request.runs.is_empty() {
            return Err(Problem::error(Code::Usage, "only a run that is named can be discarded").into());
        }
        let named = request.runs.iter().map(|name| self.find_run(Some(name)));
        let mut folders: Vec<_> = named.collect::<Result<_, _>>()?;
        folders.sort_by(|a, b| a.id.cmp(&b.id));
        folders.dedup_by(|a, b| a.id == b.id);
        if folders.is_empty() {
            folders = self.store.runs();
        }
        let runs = folders.into_iter().map(|folder| Run::read(folder, request.discard));
        let runs: Vec<_> = runs.collect::<Result<_, _>>()?;

        let report = CleanReport { dry_run: request.dry_run, ..CleanReport::default() };
        let mut cleaner = Cleaner { store: &self.store, request, report };
        if let Some(repo) = &self.store.repo {
            cleaner.worktrees(repo, &runs)?;
            cleaner.refs(repo, &runs)?;
            runs.iter().for_each(|run| cleaner.jobs(repo, run));
        }
        if request.discard {
            runs.iter().try_for_each(|run| cleaner.remove_run_folder(run))?;
        }
        Ok(cleaner.report)
    }
}

impl Run {
    fn read(folder: RunFolder, discard: bool) -> Result<Self, Error> {
        let ownership = if discard { folder.try_lock()? } else { None };
        if discard && ownership.is_none() {
            let problem = Problem::error(Code::Usage, format!("the run {} is still going", folder.id));
            return Err(problem.help(format!("stop it first with `runner cancel {}`", folder.id)).into());
        }
        let live = !discard && folder.is_live();
        Ok(Self { state: journal::read(&folder.journal()).ok(), live, folder, _ownership: ownership })
    }

    /// The run's state if it is over, or else why all that it has must stay.
    fn state_if_over(&self) -> Result<&RunState, String> {
        let state = self.state.as_ref().ok_or("its run's journal is damaged")?;
        match state.status(self.live) {
            _ if self.live => Err("its run is still going".to_owned()),
            status @ (RunStatus::Waiting | RunStatus::Interrupted | RunStatus::Cancelled) => {
                Err(format!("its run is {status}, and can be resumed"))
            }
            _ => Ok(state),
        }
    }
}

impl Cleaner<'_> {
    fn worktrees(&mut self, repo: &Repo, runs: &[Run]) -> Result<(), Error> {
        let runs: HashMap<_, _> = runs.iter().map(|run| (&run.folder.id, run)).collect();
        let pool = Pool::new(repo.clone(), self.store.project.clone(), self.store.worktrees());
        Ok(pool.sweep(|path, id, standing| {
            let run = id.and_then(|id| runs.get(id)).copied();
            if run.is_none() && !self.request.runs.is_empty() {
                return false;
            }
            let verdict = self.judge_worktree(standing, run);
            self.add_item(Kind::Worktree, path.display().to_string(), id, verdict)
        })?)
    }

    fn judge_worktree(&self, standing: Standing, run: Option<&Run>) -> Verdict {
        // A step that was stopped in good order has its edits in the journal and under a rescue ref.
        let is_saved = |state: &RunState, step| state.steps.get(step).is_some_and(|it| it.status != Status::Running);
        match (&standing, run.map(Run::state_if_over).transpose()) {
            (Standing::InUse, _) => Verdict::Keep("a runner is using it".to_owned()),
            (Standing::Serving(ids), _) => {
                Verdict::Keep(format!("a service runs in it, which `kill {}` stops", ids.join(" ")))
            }
            (Standing::Free, _) => Verdict::Remove("idle".to_owned()),
            _ if self.request.discard => Verdict::Remove("discarded".to_owned()),
            (Standing::Kept(why), _) => Verdict::Keep(why.clone()),
            (_, Err(why)) => Verdict::Keep(why),
            (Standing::Edited(step), Ok(state)) if !state.is_some_and(|state| is_saved(state, step)) => {
                Verdict::Keep(format!("it has edits of `{step}` that are in no commit"))
            }
            (Standing::Edited(_) | Standing::Reserved, Ok(_)) => Verdict::Remove("its run is over".to_owned()),
        }
    }

    fn refs(&mut self, repo: &Repo, runs: &[Run]) -> Result<(), Error> {
        let mut all = Refs::read(repo, &self.store.project)?;
        for run in runs {
            let (refs, id) = (all.of(&run.folder.id, run.state.as_ref()), &run.folder.id);
            let verdicts: Vec<_> = match run.state_if_over() {
                _ if self.request.discard => refs.iter().map(|_| Verdict::Remove("discarded".to_owned())).collect(),
                Ok(state) => all.fates(state, &refs)?.into_iter().map(Verdict::from).collect(),
                Err(why) => refs.iter().map(|_| Verdict::Keep(why.clone())).collect(),
            };
            let mut to_delete = Vec::new();
            for (found, verdict) in refs.into_iter().zip(verdicts) {
                let in_use = all.checkout_of(&found).map(|folder| format!("it is checked out in {}", folder.display()));
                let (kind, name) = found.branch().map_or((Kind::Rescue, &*found.name), |name| (Kind::Branch, name));
                if self.add_item(kind, name.to_owned(), Some(id), in_use.map_or(verdict, Verdict::Keep)) {
                    to_delete.push(found);
                }
            }
            all.delete(&to_delete)?;
        }
        Ok(())
    }

    /// Removes the refs on which a run's jobs travelled to hosts. A remote that is out of reach keeps them for now.
    fn jobs(&mut self, repo: &Repo, run: &Run) {
        let plan = run.state.as_ref().and_then(|state| Plan::read(&run.folder.plan(&state.header.fingerprint)).ok());
        let Some(name) = plan.filter(|plan| plan.request.queue.is_some()).and_then(|plan| plan.remote_address()) else {
            return;
        };
        let (remote, prefix) =
            (Remote { repo, checkout: &self.store.project, name: &name }, fleet_refs(&run.folder.id));
        let verdict = remote.refs_below(&prefix).and_then(|refs| match run.state_if_over() {
            _ if refs.is_empty() => Ok(None),
            Err(why) if !self.request.discard => Ok(Some(Verdict::Keep(why))),
            _ => remote
                .delete(if self.request.dry_run { &[] } else { &refs })
                .map(|()| Some(Verdict::Remove("its run is over".to_owned()))),
        });
        if let Some(verdict) = verdict.unwrap_or_else(|error| Some(Verdict::Keep(error.to_string()))) {
            self.add_item(Kind::Jobs, format!("{prefix}/* on {name}"), Some(&run.folder.id), verdict);
        }
    }

    /// Removes a run's own folder, unless something of the run's stays, which could then never be cleaned.
    fn remove_run_folder(&mut self, run: &Run) -> Result<(), Error> {
        let id = &run.folder.id;
        let verdict = match self.report.kept.iter().find(|item| item.run.as_ref() == Some(id)) {
            Some(item) => Verdict::Keep(format!("its {} stays", item.kind)),
            None => Verdict::Remove("discarded".to_owned()),
        };
        if self.add_item(Kind::Run, id.to_string(), Some(id), verdict) {
            remove_all(&run.folder.path)?;
        }
        Ok(())
    }

    /// Lists an item, and says whether to remove it now.
    fn add_item(&mut self, kind: Kind, name: String, run: Option<&RunId>, verdict: Verdict) -> bool {
        let (list, reason, is_removed) = match verdict {
            Verdict::Remove(reason) => (&mut self.report.removed, reason, true),
            Verdict::Keep(reason) => (&mut self.report.kept, reason, false),
        };
        list.push(CleanItem { kind, name, run: run.cloned(), reason });
        is_removed && !self.request.dry_run
    }
}

impl From<Fate> for Verdict {
    fn from(fate: Fate) -> Self {
        match fate {
            Fate::Empty => Self::Remove("it has no commits".to_owned()),
            Fate::Merged(into) => Self::Remove(format!("its work is in {into}")),
            Fate::Unmerged => Self::Keep("not merged".to_owned()),
            Fate::Rescue => Self::Keep("it keeps edits that are on no branch".to_owned()),
        }
    }
}
