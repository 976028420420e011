//! Turns a request into a frozen [`Plan`]. Planning changes nothing in the repository and starts no agent.

mod agents;
mod changes;
mod closed_tickets;
mod data;
mod earlier;
mod estimate;
mod frozen;
mod ignored_notes;
mod inputs;
pub mod items;
mod outline;
mod partial_eval;
mod repository;
mod route;
mod stored;
mod surroundings;
mod tickets;
mod units;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

pub use self::changes::changes;
pub use self::data::{Folder, fetch, normalised, within_project};
pub use self::estimate::Estimate;
pub use self::frozen::*;
pub use self::inputs::bind_inputs;
pub use self::outline::*;
use self::partial_eval::PartialContext;
use self::repository::Origin;
pub use self::route::{Route, route};
pub use self::stored::{find, save};
pub use self::surroundings::{PushTarget, Surroundings};
pub use self::tickets::{fetch_tickets, names_tracker, source_from};
use self::units::Units;
use crate::config::Config;
use crate::credentials;
use crate::ids::StepPath;
use crate::job::Preparation;
use crate::journal::Caps;
use crate::pipeline::{self, Loaded, OptionalSetting as _, Publish, Workspace};
use crate::problem::{Code, KeyPath, Problem, Problems, suggest};
use crate::store::Store;
use crate::template::{self, Context, TemplateError};

/// How long a process may take unless the pipeline says otherwise.
const TIMEOUT: Duration = Duration::from_secs(3600);
const CONCURRENCY: usize = 4;
const AGENT_CALLS: u64 = 1000;
/// The grants that `publish` steps need.
pub const PUBLISHING: [&str; 4] = ["push", "pr", "comment", "close"];

/// The grant that lets jobs travel through the remote.
const FLEET: &str = "fleet";

/// A plan, with what people are told about it. Only `plan` is fingerprinted.
#[derive(Debug)]
pub struct Planned {
    pub plan: Plan,
    pub outline: Outline,
    pub warnings: Problems,
    /// The changed files of the checkout that the run will not see.
    pub uncommitted: Vec<String>,
    /// The variables that look like credentials and that no step is given.
    pub credentials: Vec<String>,
    pub estimate: Option<Estimate>,
}

impl Planned {
    pub fn needs(&self) -> &Needs {
        &self.outline.needs
    }
}

pub fn make(request: &Request, store: &Store, config: &Config) -> Result<Planned, Problems> {
    make_from(None, request, store, config)
}

/// Plans for a run that is under way: the files are read anew, but what the run started from stays. `begun`
/// has the keys of the items that the run has begun on branches of their own.
pub fn make_again(
    old: &Plan,
    begun: &BTreeSet<String>,
    request: &Request,
    store: &Store,
    config: &Config,
) -> Result<Planned, Problems> {
    make_from(Some((old, begun)), request, store, config)
}

fn make_from(
    under_way: Option<(&Plan, &BTreeSet<String>)>,
    request: &Request,
    store: &Store,
    config: &Config,
) -> Result<Planned, Problems> {
    let loaded = pipeline::load(&request.pipeline, &request.folder, &store.project)?;
    let pipeline = &loaded.pipeline;
    let old = under_way.map(|(old, _)| old);
    let mut units = Units::new(request, store, config, under_way);
    let given = inputs::parse(pipeline, request, &store.project)?;
    let (inputs, values, partial_context) = units.read_root(&loaded, given)?;

    let workspace = pipeline.workspace.resolve(partial_context.context()).map_err(failed(&loaded, "workspace"))?;
    let origin = match old {
        Some(old) => Origin::read(store, None, workspace)?.kept_from(old),
        None => Origin::read(store, request.base.as_deref(), workspace)?,
    };
    let memory = pipeline.memory.as_ref().map(|name| name.render(partial_context.context()));
    let memory = memory.transpose().map_err(failed(&loaded, "memory"))?.filter(|name| !name.trim().is_empty());
    let mut warnings = loaded.warnings.clone();
    let earlier = match (old, &memory, &origin.base) {
        (Some(old), ..) => old.earlier.clone(),
        (None, Some(memory), Some(base)) => earlier::recall(store, memory, base, &mut warnings)?,
        _ => BTreeMap::new(),
    };
    let partial_context = partial_context.with("earlier", template::value(&earlier)).inside(pipeline);
    units.resolve_root(&loaded, values, &partial_context)?;
    walk::require(&loaded, &partial_context.clone().with("models", template::value(&units.model_names())))?;
    warnings.append(&mut units.warnings);

    let context = partial_context.context();
    let concurrency = pipeline.concurrency.resolve(context).map_err(failed(&loaded, "concurrency"))?;
    let mut plan = Plan {
        format: FORMAT,
        runner: env!("CARGO_PKG_VERSION").to_owned(),
        fingerprint: String::new(),
        request: request.clone(),
        project: store.project.clone(),
        base: origin.base,
        base_branch: origin.base_branch,
        default_branch: origin.default_branch,
        remote: origin.remote,
        workspace,
        dir: start_folder(&loaded, &store.project)?,
        setup: preparation(&loaded, context).map_err(failed(&loaded, "setup"))?,
        caps: caps(&loaded, context).map_err(failed(&loaded, "budget"))?,
        concurrency: concurrency.map_or(CONCURRENCY, NonZeroUsize::get),
        language: pipeline.language.resolve(context).map_err(failed(&loaded, "language"))?,
        secrets: units.secrets,
        inputs,
        units: units.units,
        agents: BTreeMap::new(),
        checkout_writes: BTreeSet::new(),
        memory,
        earlier,
        item_order: None,
        surroundings: None,
    };
    plan.secrets.extend(plan.setup.secrets.iter().cloned());
    plan.check_grants(&request.grants)?;
    plan.check_fleet()?;

    let mut walked = walk::walk(&plan, &loaded, &partial_context)?;
    warnings.append(&mut walked.warnings);
    plan.checkout_writes = walked.checkout_writes;
    plan.item_order = (!walked.items.is_empty()).then(|| crate::digest::of_value(&walked.items));
    plan.agents = agents::find(&plan, store, &mut walked.outline, config, &mut warnings)?;
    // A host has no checkout to copy them from.
    if workspace == Workspace::Worktree && !plan.agents.is_empty() && request.queue.is_none() {
        let notes = ignored_notes::find(&plan.project).map_err(repository::git_failed)?;
        // The pipeline's own globs come last, so that one with `!` can leave a note out.
        let globs = [&notes[..], plan.setup.copy.patterns()].concat();
        plan.setup.copy =
            globs.try_into().map_err(|why: globset::Error| Problem::error(Code::BadPath, why.to_string()))?;
    }
    surroundings::check_containment(&plan, config)?;
    plan.surroundings = Some(Surroundings::of(&plan, store, config)?);
    warnings.extend(surroundings::unused_environments(&plan));
    if walked.outline.needs.publishes.iter().any(Publish::pushes_own_branch) {
        warnings.extend(repository::unpushed(&plan)?);
    }
    let mut uncommitted = Vec::new();
    if workspace == Workspace::Worktree {
        if walked.commits {
            repository::check_identity(&store.project)?;
        }
        uncommitted = repository::uncommitted(&plan)?;
    }
    let programs = plan.agents.values().map(|agent| &agent.program);
    if let Some(path) = programs.chain([&plan.project, &request.folder]).find(|path| path.to_str().is_none()) {
        let message = format!("the path {} is not UTF-8, so a plan cannot name it", path.display());
        return Err(Problem::error(Code::BadPath, message).help("rename it").into());
    }
    plan.fingerprint = plan.digest();
    let credentials = credentials::in_environment().into_keys().filter(|name| !plan.secrets.contains(name)).collect();
    let estimate = estimate::estimate(&plan, &walked.outline, store);
    Ok(Planned { plan, outline: walked.outline, warnings, uncommitted, credentials, estimate })
}

/// Reports a template that gave no value at the top-level `key`.
fn failed<'a>(loaded: &'a Loaded, key: &'a str) -> impl FnOnce(TemplateError) -> Problem + 'a {
    move |error| unevaluable(loaded, &KeyPath::default().key(key), &error)
}

fn unevaluable(loaded: &Loaded, at: &KeyPath, error: &TemplateError) -> Problem {
    loaded.locate(Problem::error(Code::CannotEvaluate, error.to_string()), at)
}

/// The pipeline's `dir` from the top of the project, unless it is the top.
fn start_folder(loaded: &Loaded, project: &Path) -> Result<Option<String>, Problem> {
    let Some(dir) = &loaded.pipeline.dir else { return Ok(None) };
    let refused = |why: String| {
        let problem = Problem::error(Code::BadPath, why).help("`dir` counts from the top of the repository");
        loaded.locate(problem, &KeyPath::default().key("dir"))
    };
    let real = project.join(&dir.0).canonicalize().ok().filter(|folder| folder.is_dir());
    let inside = real.as_deref().and_then(|folder| folder.strip_prefix(project).ok()?.to_str());
    let inside = inside.ok_or_else(|| refused(format!("the project has no folder `{}`", dir.0)))?;
    Ok(Some(inside.to_owned()).filter(|folder| !folder.is_empty()))
}

fn preparation(loaded: &Loaded, context: &Context) -> Result<Preparation, TemplateError> {
    let setup = loaded.pipeline.setup.clone().unwrap_or_default();
    // A `from` that holds nothing means that the project needs no set-up.
    let blank = match &setup.run {
        Some(pipeline::Command::From { from, .. }) => {
            let held = from.evaluate(context)?;
            held.is_null() || held.as_str().is_some_and(|text| text.trim().is_empty()) || held == serde_json::json!([])
        }
        _ => false,
    };
    Ok(Preparation {
        run: setup.run.filter(|_| !blank).map(|command| command.resolve(context)).transpose()?,
        inputs: setup.inputs.resolve(context)?,
        copy: setup.copy.resolve(context)?,
        cache: setup.cache.resolve(context)?,
        timeout: setup.timeout.resolve(context)?.map_or(TIMEOUT, |span| span.0),
        secrets: setup.secrets.resolve(context)?.unwrap_or_default(),
    })
}

fn caps(loaded: &Loaded, context: &Context) -> Result<Caps, TemplateError> {
    let budget = &loaded.pipeline.budget;
    let usd = budget.usd.resolve(context)?;
    if let Some(usd) = usd.filter(|usd| *usd < 0.0) {
        return Err(TemplateError::new(format!("`usd` is {usd}, but a budget cannot be negative")));
    }
    Ok(Caps {
        usd,
        tokens: budget.tokens.resolve(context)?,
        time: budget.time.resolve(context)?.map(|span| span.0),
        agent_calls: budget.agent_calls.resolve(context)?.unwrap_or(AGENT_CALLS),
    })
}

impl Plan {
    /// Whether it may be launched only by its fingerprint.
    pub fn fingerprint_only(&self) -> bool {
        self.units.values().any(|unit| unit.pipeline.plan.fingerprint_only)
    }

    /// Refuses names that no step asks for: a misspelt grant would silently withhold its step.
    pub fn check_grants(&self, grants: &BTreeSet<String>) -> Result<(), Problems> {
        let pipelines = || self.units.values().map(|unit| &unit.pipeline);
        let mut known = BTreeSet::from(PUBLISHING);
        known.extend(self.request.queue.as_ref().map(|_| FLEET));
        let steps = self.units.values().flat_map(|unit| unit.steps().all());
        known.extend(steps.flat_map(|step| &step.grants).map(String::as_str));
        let tested = |grant: &str| {
            let tests = [format!("'{grant}' in run.grants"), format!("'{grant}' not in run.grants")];
            let text = |pipeline| serde_json::json!(pipeline).to_string().replace("\\\"", "'");
            pipelines().map(text).any(|text| tests.iter().any(|test| text.contains(test)))
        };
        let unknown = grants.iter().filter(|grant| !known.contains(grant.as_str()) && !tested(grant));
        all_clear(unknown.map(|grant| {
            Problem::error(Code::UnknownGrant, format!("no step needs the grant `{grant}`"))
                .help(suggest(grant, known.iter().copied()))
        }))
    }

    /// Refuses a run on hosts that could not reach its code.
    fn check_fleet(&self) -> Result<(), Problem> {
        let (message, help) = match &self.request.queue {
            Some(_) if self.workspace == Workspace::Here => {
                ("hosts cannot work in this machine's folder", "use `workspace: worktree`")
            }
            Some(_) if self.remote.is_none() => (
                "hosts get their jobs through a git remote, and there is none",
                "add one with `git remote add origin URL`",
            ),
            Some(_) if !self.request.grants.contains(FLEET) => (
                "code, prompts and logs are pushed to the remote for the hosts, which needs a grant",
                "add --allow fleet",
            ),
            _ => return Ok(()),
        };
        Err(Problem::error(Code::NoAccess, message).help(help))
    }

    /// The unit whose resources the unit at `path` draws on: itself, or the caller that it inherits from.
    fn resources(&self, path: &StepPath) -> Option<&Resources> {
        let paths = std::iter::once(path.clone()).chain(path.ancestors()).chain([StepPath::default()]);
        paths.filter_map(|path| self.units.get(&path)).find_map(|unit| unit.resources.as_ref())
    }
}

fn all_clear(problems: impl IntoIterator<Item = Problem>) -> Result<(), Problems> {
    let problems: Problems = problems.into_iter().collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}
