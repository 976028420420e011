//! Resolves what each pipeline's steps draw on: vars, data, the matrix and the profiles.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Folder, PartialContext, Request, ResolvedTier, Resources, TIMEOUT, Unit, Worker};
use super::{all_clear, failed, fetch, inputs, unevaluable};
use crate::agent;
use crate::config::Config;
use crate::data_format::Format;
use crate::ids::StepPath;
use crate::pipeline::{Loaded, OptionalSetting as _, Pipeline, Profile, Setting};
use crate::problem::{Code, KeyPath, Problem, Problems, suggest};
use crate::store::Store;
use crate::template::{self, Context, TemplateError};

const IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);
pub(super) struct Units<'a> {
    request: &'a Request,
    store: &'a Store,
    config: &'a Config,
    /// For a run that is planned again: its plan so far, and the keys of the items that it has begun.
    under_way: Option<(&'a super::Plan, &'a BTreeSet<String>)>,
    pub units: BTreeMap<StepPath, Unit>,
    pub secrets: BTreeSet<String>,
    pub warnings: Problems,
}

impl<'a> Units<'a> {
    pub fn new(
        request: &'a Request,
        store: &'a Store,
        config: &'a Config,
        under_way: Option<(&'a super::Plan, &'a BTreeSet<String>)>,
    ) -> Self {
        Self {
            request,
            store,
            config,
            under_way,
            units: BTreeMap::new(),
            secrets: BTreeSet::new(),
            warnings: Problems::new(),
        }
    }

    /// The first half of resolving the root: its inputs, its vars and data, and the context that has them all.
    pub fn read_root(
        &mut self,
        loaded: &Loaded,
        given: Map<String, Value>,
    ) -> Result<(Map<String, Value>, Resources, PartialContext), Problems> {
        if loaded.pipeline.inherit {
            let part =
                Problem::error(Code::Inherit, "this file is a part of another pipeline, and cannot run by itself");
            let part = part.help("plan the pipeline that uses it");
            return Err(loaded.locate(part, &KeyPath::default().key("inherit")).into());
        }
        let early = inputs::with_plain_defaults(&loaded.pipeline, given.clone());
        let partial_context = PartialContext::new(&self.request.grants).with("inputs", template::value(&early));
        let (resources, partial_context) = self.read(loaded, None, partial_context)?;
        let bound = inputs::bind_inputs(&loaded.pipeline, given, partial_context.context())
            .map_err(failed(loaded, "inputs"))?;
        let partial_context = partial_context.with("inputs", template::value(&bound));
        Ok((bound, resources, partial_context))
    }

    /// The second half: its workers, and every pipeline that it uses.
    pub fn resolve_root(
        &mut self,
        loaded: &Loaded,
        resources: Resources,
        partial_context: &PartialContext,
    ) -> Result<(), Problems> {
        if let Some(name) = &self.request.agent {
            agent::find(name, self.config)?;
        }
        let resources = self.with_workers(loaded, resources, None, partial_context.context())?;
        self.add(StepPath::default(), loaded, Some(resources), None, partial_context)
    }

    /// What a `tier` of the root may be: the names of its tiers, then their models.
    pub fn model_names(&self) -> indexmap::IndexSet<&str> {
        let root = self.units.get(&StepPath::default()).and_then(|root| root.resources.as_ref());
        let tiers = root.into_iter().flat_map(|resources| &resources.tiers);
        let models = tiers.clone().flat_map(|tier| tier.models.values());
        tiers.map(|tier| &tier.name).chain(models).map(String::as_str).collect()
    }

    /// Resources with their vars and data, and `partial_context` with both added.
    fn read(
        &mut self,
        loaded: &Loaded,
        caller: Option<&Resources>,
        partial_context: PartialContext,
    ) -> Result<(Resources, PartialContext), Problems> {
        let pipeline = &loaded.pipeline;
        let inherited = |name: &String| caller.and_then(|caller| caller.vars.get(name)).cloned().unwrap_or_default();
        let vars = pipeline
            .vars
            .iter()
            .map(|(name, own)| (name.clone(), if own.is_null() { inherited(name) } else { own.clone() }));
        let vars: Map<_, _> = vars.collect();
        all_clear(vars.iter().filter(|(_, value)| value.is_null()).map(|(name, _)| {
            let unset = Problem::error(Code::UnsetVar, format!("`vars.{name}` is not set"));
            let help = match caller {
                Some(_) => format!("set `vars.{name}` in the pipeline that uses `{}`", &*pipeline.name),
                None => format!(
                    "set it in your own pipeline under .runner/; `runner init {}` writes one",
                    bundled(pipeline)
                ),
            };
            loaded.locate(unset.help(help), &KeyPath::default().key("vars").key(name))
        }))?;

        let partial_context = partial_context.with("vars", template::value(&vars));
        let (mut data, mut sources, mut problems) = (Map::new(), BTreeMap::new(), Problems::new());
        for (name, wanted) in &pipeline.data {
            let at = KeyPath::default().key("data").key(name).key("source");
            let source = wanted.source.render(partial_context.context()).map_err(|e| unevaluable(loaded, &at, &e))?;
            let source = match &pipeline.dir {
                Some(dir) if wanted.format == Format::Tickets => {
                    super::source_from(&self.store.project, &dir.0, source)
                }
                _ => source,
            };
            match fetch(self.store, wanted.format, &source, wanted.optional, &Folder(&self.store.project)) {
                Ok(mut reading) => {
                    if let Some((old, begun)) = self.under_way {
                        let mut earlier = old.units.values().filter_map(|unit| unit.resources.as_ref());
                        if let Some(before) = earlier.find(|it| it.sources.get(name) == Some(&source)) {
                            super::closed_tickets::keep(&mut reading.value, &before.data[name], begun);
                        }
                    }
                    self.warnings.extend(reading.warnings);
                    self.secrets.extend(reading.secrets.into_keys());
                    data.insert(name.clone(), reading.value);
                    sources.insert(name.clone(), source);
                }
                Err(found) => problems.extend(found),
            }
        }
        all_clear(problems)?;
        let partial_context = partial_context.with("data", template::value(&data));
        Ok((Resources { vars, data, sources, tiers: Vec::new(), workers: IndexMap::new() }, partial_context))
    }

    /// Adds the profiles and the matrix to `resources`.
    fn with_workers(
        &self,
        loaded: &Loaded,
        resources: Resources,
        caller: Option<&Resources>,
        context: &Context,
    ) -> Result<Resources, Problems> {
        let pipeline = &loaded.pipeline;
        let profiles = plain(&pipeline.workers, context).map_err(failed(loaded, "workers"))?;
        let (mut workers, mut problems) = (IndexMap::new(), Problems::new());
        for (name, profile) in &profiles {
            match self.worker(profile, &profiles, context) {
                Ok(worker) => drop(workers.insert(name.clone(), worker)),
                Err(error) => {
                    let problem = Problem::error(Code::BadProfile, format!("the worker `{name}`: {error}"));
                    problems.push(loaded.locate(problem, &KeyPath::default().key("workers").key(name)));
                }
            }
        }
        all_clear(problems)?;

        let own = matrix(pipeline, context).map_err(failed(loaded, "models"))?;
        let mut tiers = own.or_else(|| caller.map(|caller| caller.tiers.clone())).unwrap_or_else(|| {
            let tier = |name: &str| ResolvedTier { name: name.to_owned(), effort: None, models: BTreeMap::new() };
            agent::TIERS.map(tier).into()
        });
        for agent in workers.values().map(|worker| worker.agent.as_str()).filter(|agent| !agent.is_empty()) {
            for tier in &mut tiers {
                let is_custom = !agent::BUILT_IN.contains(&agent);
                let model = if is_custom { Some(tier.name.as_str()) } else { agent::bundled_model(agent, &tier.name) };
                let is_acp = self.config.agents.get(agent).is_some_and(|settings| !settings.acp.is_empty());
                let model = if is_acp { Some(agent::OWN_MODEL) } else { model };
                if let Some(model) = model.map(str::to_owned) {
                    tier.models.entry(agent.to_owned()).or_insert(model);
                }
            }
        }
        Ok(Resources { tiers, workers, ..resources })
    }

    /// Where no agent is installed the worker's is blank, which only matters if a step can start it.
    fn worker(
        &self,
        profile: &Profile,
        profiles: &IndexMap<String, Profile>,
        context: &Context,
    ) -> Result<Worker, TemplateError> {
        let named = profile.agent.resolve(context)?.filter(|name| !name.is_empty());
        let agent = named.or_else(|| self.request.agent.clone()).or_else(|| agent::default_name(self.config));
        let worker = Worker {
            agent: agent.unwrap_or_default(),
            tier: profile.tier.clone(),
            escalate: profile.escalate.resolve(context)?,
            effort: profile.effort.resolve(context)?,
            access: profile.access.resolve(context)?,
            commands: profile.commands.resolve(context)?,
            paths: profile.paths.resolve(context)?,
            protect: profile.protect.resolve(context)?,
            web: profile.web.resolve(context)?,
            pass_env: profile.pass_env.resolve(context)?,
            skills: profile.skills.resolve(context)?,
            mcp: profile.mcp.resolve(context)?.unwrap_or_default(),
            fallback: profile.fallback.resolve(context)?,
            timeout: profile.timeout.resolve(context)?.map_or(TIMEOUT, |span| span.0),
            idle_timeout: profile.idle_timeout.resolve(context)?.map_or(IDLE_TIMEOUT, |span| span.0),
        };
        worker.commands.iter().try_for_each(|pattern| agent::check_command(pattern)).map_err(TemplateError::new)?;
        if let Some(name) = worker.fallback.iter().find(|name| !profiles.contains_key(*name)) {
            let help = suggest(name, profiles.keys().map(String::as_str));
            return Err(TemplateError::new(format!("its fallback `{name}` is no worker: {help}")));
        }
        Ok(worker)
    }

    /// Adds a unit and all that it uses. Without resources of its `own` it shares its `caller`'s.
    fn add(
        &mut self,
        path: StepPath,
        loaded: &Loaded,
        own: Option<Resources>,
        caller: Option<&Resources>,
        partial_context: &PartialContext,
    ) -> Result<(), Problems> {
        let pipeline = &loaded.pipeline;
        self.secrets.extend(pipeline.secrets.resolve(partial_context.context()).map_err(failed(loaded, "secrets"))?);
        let resources = own.as_ref().or(caller);
        let phases = pipeline.phases.iter().map(|step| (StepPath::default(), step));
        let checkpoint = pipeline.checkpoint.iter().map(|step| (StepPath::checkpoint(), step));
        let top = phases.chain(checkpoint).filter(|_| !loaded.uses.is_empty());
        let mut steps: Vec<_> = top.map(|(above, step)| (above, step, partial_context.clone())).collect();
        while let Some((above, step, partial_context)) = steps.pop() {
            let relative = above.child(&step.id);
            // One unit serves all items, so it cannot depend on any.
            let partial_context =
                step.for_each.iter().fold(partial_context.defining(&step.r#let), |partial_context, each| {
                    partial_context.with_unknown_item(each.item_name(), &each.r#let)
                });
            steps.extend(step.children().map(|child| (relative.clone(), child, partial_context.clone())));
            let Some(used) = loaded.uses.get(&relative) else { continue };
            let with = &step.with.clone().unwrap_or_default();
            let given = known_arguments(with, &partial_context, &mut |_| {});
            let path = path.child(relative.as_str());
            let mut inner = with_inputs(partial_context, &used.pipeline, with, &given, &mut |_| {});
            let mut own = None;
            if used.pipeline.inherit {
                inner = inner.inside(&used.pipeline);
            } else {
                let (read, seen) = self.read(used, resources, inner)?;
                inner = with_inputs(seen, &used.pipeline, with, &given, &mut |_| {}).inside(&used.pipeline);
                own = Some(self.with_workers(used, read, resources, inner.context())?);
            }
            self.add(path, used, own, resources, &inner)?;
        }
        self.units.insert(
            path,
            Unit {
                pipeline: pipeline.clone(),
                resources: own,
                prompt_files: loaded.prompt_files.clone(),
                compiled: Default::default(),
            },
        );
        Ok(())
    }
}

/// The name to give `runner init` for a pipeline whose vars are not set.
fn bundled(pipeline: &Pipeline) -> &str {
    pipeline.extends.as_deref().filter(|base| !base.contains(['/', '.'])).unwrap_or(&pipeline.name)
}

/// The values of a `use` step's `with` that are known at plan time.
pub(super) fn known_arguments(
    with: &IndexMap<String, Value>,
    partial_context: &PartialContext,
    failed: &mut dyn FnMut(TemplateError),
) -> Map<String, Value> {
    let known = with.iter().filter_map(|(name, written)| {
        let value = partial_context.known(|context| template::fill(written, context));
        Some((name.clone(), value.map_err(&mut *failed).ok()??))
    });
    known.collect()
}

/// `partial_context` with the inputs of a used pipeline, as far as they are known. `given` is the known part of `with`.
pub(super) fn with_inputs(
    partial_context: PartialContext,
    used: &Pipeline,
    with: &IndexMap<String, Value>,
    given: &Map<String, Value>,
    failed: &mut dyn FnMut(TemplateError),
) -> PartialContext {
    let is_open = |name: &String| with.contains_key(name) && !given.contains_key(name);
    let early = inputs::with_plain_defaults(used, given.clone());
    let early = early.iter().filter(|(name, _)| !is_open(name)).map(|(name, v)| (name.clone(), template::value(v)));
    let partial_context = partial_context.with_part("inputs", early.collect());
    let known = used.inputs.iter().filter(|(name, _)| !is_open(name)).filter_map(|(name, input)| {
        let value = partial_context.known(|context| inputs::bind(name, input, given, context));
        Some((name.clone(), template::value(&value.map_err(&mut *failed).ok()??)))
    });
    let known = known.collect();
    partial_context.with_part("inputs", known)
}

fn matrix(pipeline: &Pipeline, context: &Context) -> Result<Option<Vec<ResolvedTier>>, TemplateError> {
    let Some(setting) = &pipeline.models else { return Ok(None) };
    let mut tiers = Vec::new();
    for (name, tier) in plain(setting, context)? {
        let mut models = BTreeMap::new();
        for (agent, model) in tier.models {
            let model = Some(model).resolve(context)?.filter(|model| !model.trim().is_empty());
            if let Some(model) = model.as_ref().filter(|model| model.starts_with('-')) {
                return Err(TemplateError::new(format!("`{model}` is a flag, not the name of a model")));
            }
            models.extend(model.map(|model| (agent, model)));
        }
        tiers.push(ResolvedTier { name, effort: tier.effort.resolve(context)?, models });
    }
    Ok(Some(tiers).filter(|tiers| !tiers.is_empty()))
}

/// Resolves a setting whose parts are settings again. Text is rendered once, so what a template gave may hold none.
fn plain<T: DeserializeOwned + Clone>(setting: &Setting<T>, context: &Context) -> Result<T, TemplateError> {
    if let Setting::Template(written) = setting
        && inputs::has_template(&template::fill(written, context)?)
    {
        return Err(TemplateError::new(format!("{written} gave text with a template in it, which is never rendered")));
    }
    setting.resolve(context)
}
