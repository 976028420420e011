//! Looks at stored runs. Nothing here takes a run's lock or changes its journal.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Error, Project};
use crate::ids::{Oid, RunId, RunStatus};
use crate::journal::{self, RunState};
use crate::plan::Plan;
use crate::redact::Redactor;
use crate::report::{self, Cost, Run};
use crate::store::{RunFolder, Store, state_home, write_private};

/// A run as it stood at one moment.
#[derive(Clone)]
pub struct StoredRun {
    pub folder: RunFolder,
    pub plan: Arc<Plan>,
    pub state: RunState,
    /// Whether a process was driving it.
    pub live: bool,
}

impl StoredRun {
    pub fn read(folder: RunFolder) -> Result<Self, Error> {
        // If this were asked after reading, a run that ended in between would look killed.
        let live = folder.is_live();
        let state = journal::read(&folder.journal())?;
        let plan = Arc::new(Plan::read(&folder.plan(&state.header.fingerprint))?);
        let run = Self { folder, plan, state, live };
        if !live && run.state.stop.is_none() {
            // A process that was killed left an outdated report, whose path people are shown. Looking at the run
            // works even if it cannot be replaced.
            let _ = run.save_report();
        }
        Ok(run)
    }

    pub fn status(&self) -> RunStatus {
        self.state.status(self.live)
    }

    /// The run as the functions of [`report`] take it.
    pub fn view(&self) -> Run<'_> {
        Run { plan: &self.plan, state: &self.state, folder: &self.folder, live: self.live }
    }

    pub(super) fn save_report(&self) -> io::Result<()> {
        save_report(&self.view())
    }
}

/// Writes the Markdown report into the run's folder.
pub(super) fn save_report(run: &Run<'_>) -> io::Result<()> {
    write_private(&run.folder.report(), report::markdown(run).as_bytes())
}

/// A project's runs, newest first.
#[derive(Default, Serialize)]
pub struct RunList {
    pub runs: Vec<ListedRun>,
    pub damaged: Vec<DamagedRun>,
}

#[derive(Serialize)]
pub struct ListedRun {
    /// The checkout that the run belongs to.
    pub project: PathBuf,
    pub run: RunId,
    pub pipeline: String,
    pub status: RunStatus,
    pub reason: Option<String>,
    pub branch: Option<String>,
    pub started: Timestamp,
    pub seconds: f64,
    pub cost: Cost,
}

/// A run whose journal cannot be read.
#[derive(Serialize)]
pub struct DamagedRun {
    pub run: RunId,
    pub error: String,
}

/// The runs of every project on this machine, newest first.
pub fn all_runs() -> Result<RunList, Error> {
    let mut all = RunList::default();
    for mut store in Store::all(&state_home()?) {
        if store.project.as_os_str().is_empty() {
            let plan = store.runs().iter().rev().flat_map(RunFolder::plans).find_map(|file| Plan::read(&file).ok());
            store.project = plan.map(|plan| plan.project).unwrap_or_default();
        }
        let mut list = Project { store }.runs();
        all.runs.append(&mut list.runs);
        all.damaged.append(&mut list.damaged);
    }
    all.runs.sort_by_key(|run| std::cmp::Reverse(run.started));
    Ok(all)
}

impl Project {
    pub fn runs(&self) -> RunList {
        let mut list = RunList::default();
        for folder in self.store.runs().into_iter().rev() {
            let live = folder.is_live();
            match journal::read(&folder.journal()) {
                Err(error) => list.damaged.push(DamagedRun { run: folder.id, error: error.to_string() }),
                Ok(state) => list.runs.push(ListedRun {
                    project: self.store.project.clone(),
                    run: folder.id,
                    status: state.status(live),
                    started: state.opened,
                    seconds: state.elapsed.as_secs_f64(),
                    cost: Cost::of(&state.calls),
                    reason: state.stop.and_then(|stop| stop.reason),
                    pipeline: state.header.name,
                    branch: state.header.branch,
                }),
            }
        }
        list
    }

    /// A run's report as one HTML page, with its prompts, answers and diffs.
    pub fn html_report(&self, run: &StoredRun) -> Result<String, Error> {
        let masked_patch = |from: &Oid, to: &Oid| self.masked_patch(&run.plan, from, to);
        report::html(&run.view(), &masked_patch).map_err(|error| Error::broken(format!("{error:#}")))
    }

    /// The patch between two commits, or why it cannot be shown. The journal and the logs were masked when they were
    /// written, but git holds files as they are.
    pub fn masked_patch(&self, plan: &Plan, from: &Oid, to: &Oid) -> Result<String, String> {
        let secrets = plan.secret_values(&self.store).map_err(|_| "a secret cannot be read".to_owned())?;
        if let Some(name) = plan.secrets.iter().find(|name| !secrets.contains_key(*name)) {
            return Err(format!("the secret {name} is not set, so it could not be masked"));
        }
        let patch = self.store.objects().patch(from, to).map_err(|error| error.to_string())?;
        Ok(Redactor::new(&crate::credentials::to_mask(&secrets)).mask(&patch).into_owned())
    }
}
