//! From a request, or the fingerprint of a reviewed plan, to a new run.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::session::{lock_checkout, lock_run};
use super::{Error, ErrorKind, Project, Session, executors, preflight};
use crate::config::Config;
use crate::engine::Ledger;
use crate::ids::RunId;
use crate::journal::{self, Header};
use crate::pipeline::Workspace;
use crate::plan::{self, Plan, Planned, Request};
use crate::problem::{Code, Problem};
use crate::store::write_private;

/// A plan that may be launched. Nothing has been started or written yet, so a front end can still show it and ask.
pub struct Launch {
    project: Project,
    config: Config,
    planned: Planned,
}

impl Project {
    /// Plans a request that nobody has reviewed, unless its pipeline insists on a review.
    pub fn prepare_launch(&self, request: &Request) -> Result<Launch, Error> {
        let config = Config::load()?;
        let planned = plan::make(request, &self.store, &config)?;
        if planned.plan.fingerprint_only() {
            let message = "this pipeline is launched only by the fingerprint of a reviewed plan";
            let help = "review it with `runner plan`, which ends with the command that launches it by its \
                        fingerprint: `runner launch --expected-launch-fingerprint FINGERPRINT`";
            return Err(Problem::error(Code::FingerprintRequired, message).help(help).into());
        }
        Ok(Launch { project: self.clone(), config, planned })
    }

    /// Plans again what was reviewed, and refuses unless the plan has the same fingerprint.
    ///
    /// Whatever `overrides` sets replaces that part of the stored request. Its `pipeline` may be empty.
    pub fn prepare_reviewed_launch(&self, fingerprint: &str, overrides: Request) -> Result<Launch, Error> {
        let config = Config::load()?;
        let (reviewed, request) = match plan::find(&self.store, fingerprint) {
            Ok(reviewed) => {
                let request = with_overrides(reviewed.request.clone(), overrides);
                (Some(reviewed), request)
            }
            Err(unknown) if overrides.pipeline.is_empty() => return Err(unknown.into()),
            // The plan may have been reviewed on another machine.
            Err(_) => (None, overrides),
        };
        let planned = match plan::make(&request, &self.store, &config) {
            Ok(planned) => planned,
            Err(problems) if reviewed.is_none() => return Err(problems.into()),
            Err(problems) => return Err(plan_changed("the plan has changed, and can no longer be made", problems)),
        };
        if !planned.plan.fingerprint.starts_with(fingerprint) {
            let changes = reviewed.map(|reviewed| plan::changes(&reviewed, &planned.plan)).unwrap_or_default();
            let listed: String = changes.iter().map(|change| format!("\n  {change}")).collect();
            let now = &planned.plan.fingerprint;
            let message =
                format!("the plan has changed: its fingerprint is now {now:.12}, not {fingerprint:.12}{listed}");
            return Err(plan_changed(&message, Vec::new()));
        }
        Ok(Launch { project: self.clone(), config, planned })
    }
}

impl Launch {
    pub fn planned(&self) -> &Planned {
        &self.planned
    }

    /// For a run on hosts, fails unless their server answers.
    ///
    /// This is for a run that nobody will watch. Otherwise the first job says so within seconds, and leaves a run that
    /// can be resumed.
    pub fn check_fleet_server(&self) -> Result<(), Error> {
        if self.planned.plan.request.queue.is_some() { executors::check_fleet_server() } else { Ok(()) }
    }

    /// Checks logins, secrets and access, and then creates the run. No step has started when this returns.
    pub fn start(self) -> Result<Session, Error> {
        let Self { project, config, planned } = self;
        let secrets = planned.plan.secret_values(&project.store)?;
        preflight::check(&planned, &secrets, &project.store, &config)?;

        let plan = planned.plan;
        let checkout_lock = lock_checkout(&project.store, &plan)?;
        let folder = project.store.run_folder(new_run_id(&plan));
        let run_lock = lock_run(&folder)?;
        project.store.note_place()?;
        // The plan is stored first, because a run exists as soon as its journal does.
        write_private(&folder.plan(&plan.fingerprint), &plan.to_bytes())?;
        let ledger = Ledger::create(&folder.journal(), header(&folder.id, &plan))?;
        Ok(Session { project, folder, plan, ledger, resume_options: None, run_lock, checkout_lock })
    }
}

fn plan_changed(message: &str, causes: Vec<Problem>) -> Error {
    let changed =
        Problem::error(Code::PlanChanged, message).help("review it again with `runner plan`; nothing was started");
    Error { kind: ErrorKind::PlanChanged, problems: [changed].into_iter().chain(causes).collect() }
}

fn with_overrides(mut stored: Request, overrides: Request) -> Request {
    if !overrides.pipeline.is_empty() {
        stored.pipeline = overrides.pipeline;
        stored.folder = overrides.folder;
    }
    stored.inputs.retain(|(name, _)| overrides.inputs.iter().all(|(given, _)| given != name));
    stored.inputs.extend(overrides.inputs);
    if !overrides.grants.is_empty() {
        stored.grants = overrides.grants;
    }
    Request {
        agent: overrides.agent.or(stored.agent),
        base: overrides.base.or(stored.base),
        queue: overrides.queue.or(stored.queue),
        ..stored
    }
}

/// The pipeline's name, today's month and day, and six random digits: `fix-1225-3fa9c1`.
fn new_run_id(plan: &Plan) -> RunId {
    let mut name = slug::slugify(&*plan.root().pipeline.name);
    name.truncate(24);
    let today = Timestamp::now().to_zoned_datetime(TimeZone::system());
    let id = format!("{name}-{}-{:06x}", today.strftime("%m%d"), fastrand::u32(..1 << 24));
    RunId::new(id.trim_start_matches('-'))
}

fn header(run: &RunId, plan: &Plan) -> Header {
    Header {
        format: journal::FORMAT,
        run: run.clone(),
        name: plan.root().pipeline.name.to_string(),
        fingerprint: plan.fingerprint.clone(),
        base: plan.base.clone(),
        branch: (plan.workspace == Workspace::Worktree).then(|| format!("runner/{run}")),
        grants: plan.request.grants.clone(),
        caps: plan.caps,
        memory: plan.memory.clone(),
    }
}
