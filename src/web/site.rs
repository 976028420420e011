//! What all requests share: the project, the runs that are being watched, and the way to hand a run over.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use serde::Serialize;

use super::guard::Guard;
use super::reply::Refusal;
use super::templates;
use crate::app::{self, Project, ResumeRequest, Session, WatchedRun, Watcher};
use crate::ids::RunId;
use crate::store::RunFolder;

/// How many runs are kept in memory.
const MOST_WATCHED: usize = 4;

/// What the process that takes a run over is to do with it.
#[derive(Debug)]
pub enum Continuation {
    Resume(ResumeRequest),
    Revise { item: Option<String>, note: String },
    Accept { item: Option<String>, note: String },
    Rebase { onto: Option<String> },
    Cancel,
}

/// Releases a run to a new process, and returns once that has taken it or refused it.
pub type HandOver = fn(Session, &Continuation) -> Result<(), app::Error>;

pub struct Site {
    pub project: Project,
    /// Where `runner ui` was started.
    pub folder: PathBuf,
    pub guard: Guard,
    pub hand_over: HandOver,
    /// The most recently used comes last.
    watchers: Mutex<IndexMap<RunId, Arc<Mutex<Watcher>>>>,
    /// Each run's row in the list of runs, so that only a journal which has grown is read again.
    pub rows: Mutex<HashMap<RunId, RunRow>>,
}

/// A run in the list of runs.
#[derive(Clone, Default, Serialize)]
pub struct RunRow {
    /// The length of the journal and whether the run was live, when this row was made.
    #[serde(skip)]
    pub version: (u64, bool),
    pub id: RunId,
    pub pipeline: String,
    pub status: String,
    pub tone: crate::ids::Status,
    /// What it needs from a person, or nothing.
    pub needs: String,
    pub outcome: String,
    pub started: String,
    pub time: String,
    pub cost: String,
}

/// What every template sees.
#[derive(Serialize)]
struct Frame<'a, T> {
    project: &'a str,
    /// The query of an address, without and with the run that the page is about.
    token: String,
    query: String,
    page: &'a T,
}

impl Site {
    pub fn new(project: Project, folder: PathBuf, guard: Guard, hand_over: HandOver) -> Self {
        Self { project, folder, guard, hand_over, watchers: Mutex::default(), rows: Mutex::default() }
    }

    /// The query that every address needs, with a run if it is about one.
    pub fn query(&self, run: Option<&RunId>) -> String {
        let run = run.map(|run| format!("run={}&", templates::encode(run.as_str()))).unwrap_or_default();
        format!("{run}token={}", self.guard.token)
    }

    pub fn render(&self, template: &str, run: Option<&RunId>, page: &impl Serialize) -> Result<String, Refusal> {
        let project = self.project.store().project.file_name().unwrap_or_default().to_string_lossy();
        let frame = Frame { project: &project, token: self.query(None), query: self.query(run), page };
        templates::render(template, &frame).map_err(|error| app::Error::broken(format!("{error:#}")).into())
    }

    /// The run with exactly this id, as it stands now.
    pub fn look(&self, id: &str) -> Result<WatchedRun, Refusal> {
        let id = RunId::new(id);
        let known = lock(&self.watchers).get(&id).cloned();
        let watcher = match known {
            Some(watcher) => watcher,
            None => Arc::new(Mutex::new(self.project.watch(self.find(&id)?)?)),
        };
        let looked = lock(&watcher).look();
        let mut watchers = lock(&self.watchers);
        watchers.shift_remove(&id);
        let run = looked?;
        watchers.insert(id, watcher);
        if watchers.len() > MOST_WATCHED {
            watchers.shift_remove_index(0);
        }
        Ok(run)
    }

    /// The id is only compared with those of the stored runs, and never becomes part of a path.
    fn find(&self, id: &RunId) -> Result<RunFolder, Refusal> {
        let found = self.project.store().runs().into_iter().find(|run| run.id == *id);
        found.ok_or_else(|| Refusal::not_found("This project has no such run. It may have been removed."))
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
