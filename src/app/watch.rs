//! Follows a run that any process may be driving, for a front end that shows it again and again.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Error, Project, StoredRun};
use crate::ids::RunStatus;
use crate::ids::{Oid, StepPath};
use crate::job::{self, Usage};
use crate::journal::{AskKind, Reader, RunState};
use crate::plan::Plan;
use crate::redact::Redactor;
use crate::report;
use crate::store::RunFolder;

/// Keeps a run in memory, and reads only what has been added to its files since the last look.
pub struct Watcher {
    project: Project,
    reader: Reader,
    run: Arc<StoredRun>,
    redactor: Redactor,
    /// The process whose news is being read. Each owner starts that file anew.
    owner: Option<u32>,
    news_offset: u64,
    activity: HashMap<StepPath, Activity>,
}

/// The latest news from a step's process, which the journal does not hold.
#[derive(Debug, Clone, Default)]
pub struct Activity {
    pub at: Timestamp,
    pub action: Option<String>,
    pub usage: Usage,
}

/// A run at one moment, with the content that a person would be deciding on.
pub struct WatchedRun {
    pub stored: Arc<StoredRun>,
    pub activity: HashMap<StepPath, Activity>,
    /// For text that comes from the plan. The journal and the logs were masked when they were written.
    pub redactor: Redactor,
    /// The heads of the run's branches as git has them, a person's own commits included.
    pub heads: HashMap<String, Oid>,
    /// The tree of the user's checkout, while a run that works there has an open gate or has stopped short.
    pub checkout: Option<Oid>,
}

impl Project {
    pub fn watch(&self, folder: RunFolder) -> Result<Watcher, Error> {
        let (mut reader, mut state) = (Reader::new(&folder.journal()), RunState::default());
        reader.catch_up(|record| state.apply(record))?;
        let plan = Arc::new(Plan::read(&folder.plan(&state.header.fingerprint))?);
        Ok(Watcher {
            project: self.clone(),
            reader,
            redactor: self.redactor(&plan)?,
            run: Arc::new(StoredRun { folder, plan, state, live: false }),
            owner: None,
            news_offset: 0,
            activity: HashMap::new(),
        })
    }

    /// Masks a plan's secrets and the credentials in this process's environment.
    pub fn redactor(&self, plan: &Plan) -> Result<Redactor, Error> {
        Ok(Redactor::new(&crate::credentials::to_mask(&plan.secret_values(&self.store)?)))
    }
}

impl Watcher {
    pub fn look(&mut self) -> Result<WatchedRun, Error> {
        let run = Arc::make_mut(&mut self.run);
        // If this were asked after reading, a run that ended in between would look killed.
        run.live = run.folder.is_live();
        self.reader.catch_up(|record| run.state.apply(record))?;
        if run.plan.fingerprint != run.state.header.fingerprint {
            run.plan = Arc::new(Plan::read(&run.folder.plan(&run.state.header.fingerprint))?);
            self.redactor = self.project.redactor(&run.plan)?;
        }
        self.read_news();
        Ok(WatchedRun {
            stored: Arc::clone(&self.run),
            activity: self.activity.clone(),
            redactor: self.redactor.clone(),
            heads: self.heads()?,
            checkout: self.checkout()?,
        })
    }

    fn read_news(&mut self) {
        let StoredRun { folder, state, .. } = &*self.run;
        let owner = folder.owner();
        if owner != self.owner {
            (self.owner, self.news_offset) = (owner, 0);
        }
        if owner.is_some() {
            self.news_offset = report::receive_news(folder, self.news_offset, |at, path, news| {
                let activity = self.activity.entry(path).or_default();
                activity.at = at;
                match news {
                    job::Progress::Action(action) => activity.action = Some(action),
                    job::Progress::Usage(usage) => activity.usage = usage,
                    job::Progress::Host(_) => {}
                }
            });
        }
        // News from an earlier call of the same step no longer holds.
        self.activity.retain(|path, activity| {
            let call = state.steps.get(path).and_then(|step| step.calls.last()).map(|&index| &state.calls[index]);
            let is_current = |call: &crate::journal::Receipt| call.started <= activity.at && call.ended.is_none();
            owner.is_some() && call.is_none_or(is_current)
        });
    }

    fn heads(&self) -> Result<HashMap<String, Oid>, Error> {
        let (Some(repo), Some(branch)) = (&self.project.store.repo, &self.run.state.header.branch) else {
            return Ok(HashMap::new());
        };
        let format = "--format=%(refname:lstrip=2) %(objectname)";
        let listed = repo.git(["for-each-ref", format, &format!("refs/heads/{branch}*")]).text()?;
        let heads = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(heads.map(|(name, head)| (name.to_owned(), Oid::new(head))).collect())
    }

    fn checkout(&self) -> Result<Option<Oid>, Error> {
        let (state, store) = (&self.run.state, &self.project.store);
        let has_gate = state.gates().iter().any(|(.., ask)| ask.kind == AskKind::Gate);
        let may_be_accepted =
            state.stop.as_ref().is_some_and(|stop| stop.status != RunStatus::Succeeded && stop.snapshot.is_some());
        if state.header.branch.is_some() || !(has_gate || may_be_accepted) {
            return Ok(None);
        }
        let (objects, scratch) = (store.objects(), tempfile::tempdir()?);
        Ok(Some(objects.tree(&objects.snapshot(&store.project, &scratch.path().join("index"))?)?))
    }
}
