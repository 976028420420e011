//! Profiles, the matrix of models, and the steps that start a worker.

use std::rc::Rc;

use indexmap::IndexSet;

use super::scope::Stage;
use super::{Checker, Want, fixed, literals};
use crate::agent;
use crate::pipeline::structure::{asks_for_too_much, forbidden};
use crate::pipeline::{Loaded, Matrix, Profile, Resolve, Step, Template, Text, TierChoice};
use crate::policy::Access;
use crate::problem::{Code, KeyPath, Place, Problem, nearest, suggest};
use crate::template::analysis::Names as _;
use crate::template::is_template;

/// The workers and tiers that steps can name. Either is `None` where only a plan will tell.
#[derive(Clone, Default)]
pub struct Roster<'a> {
    /// The pipeline that declares the workers.
    owner: Option<&'a Loaded>,
    tiers: Option<Rc<Tiers<'a>>>,
}

struct Tiers<'a> {
    names: IndexSet<&'a str>,
    /// A model stands for its tier. `None` if a template gives one.
    models: Option<IndexSet<&'a str>>,
}

impl Roster<'_> {
    pub fn bundled() -> Self {
        Self { owner: None, tiers: Some(Rc::new(Tiers::new(agent::TIERS.into(), Some(IndexSet::new())))) }
    }
}

impl<'a> Tiers<'a> {
    fn new(names: IndexSet<&'a str>, mut models: Option<IndexSet<&'a str>>) -> Self {
        let bundled =
            names.iter().flat_map(|tier| agent::BUILT_IN.iter().filter_map(|name| agent::bundled_model(name, tier)));
        if let Some(models) = &mut models {
            models.extend(bundled);
        }
        Self { names, models }
    }

    fn lacks(&self, name: &str) -> bool {
        !self.names.contains(name) && self.models.as_ref().is_some_and(|models| !models.contains(name))
    }
}

impl<'a> Checker<'a> {
    /// Checks `models` and `workers`.
    pub(super) fn roster(&mut self) {
        let (loaded, top) = (self.loaded, KeyPath::default());
        let pipeline = &loaded.pipeline;
        if pipeline.inherit {
            return;
        }
        self.setting(&top, "models", &pipeline.models, Want::Map);
        match fixed(&pipeline.models) {
            Some(matrix) if !matrix.is_empty() => self.resources.roster.tiers = Some(Rc::new(self.matrix(matrix))),
            None if pipeline.models.is_some() => self.resources.roster.tiers = None,
            _ => {}
        }
        if loaded.damage.touches(&top.key("models")) {
            self.resources.roster.tiers = None;
        }
        self.setting(&top, "workers", &pipeline.workers, Want::Map);
        let profiles = fixed(&pipeline.workers);
        let lost = loaded.damage.covers(&top.key("workers")) || loaded.damage.explains_missing(&top, "workers");
        self.resources.roster.owner = profiles.filter(|profiles| !(lost && profiles.is_empty())).map(|_| loaded);
        for (name, profile) in profiles.into_iter().flatten() {
            self.profile(name, profile, &top.key("workers").key(name));
        }
    }

    fn matrix(&mut self, matrix: &'a Matrix) -> Tiers<'a> {
        let mut models = Some(IndexSet::new());
        for (name, tier) in matrix {
            let at = KeyPath::default().key("models").key(name);
            self.setting(&at, "effort", &tier.effort, Want::Text);
            for (key, model) in &tier.models {
                self.setting(&at, key, model, Want::Text);
                let known = agent::BUILT_IN.iter().copied().chain(["effort"]);
                if asks_for_too_much(key) {
                    self.at_key(&at.key(key), forbidden(key));
                } else if let Some(model) =
                    fixed(model).filter(|model| model.starts_with('-') || model.trim().contains(' '))
                {
                    self.at_value(&at.key(key), forbidden(model));
                } else if let Some(meant) = nearest(key, known).filter(|meant| meant != key) {
                    let problem = Problem::warning(Code::UnknownAgent, format!("`{key}` is taken for a custom agent"));
                    self.at_key(&at.key(key), problem.help(format!("did you mean `{meant}`?")));
                }
                match fixed(model) {
                    Some(model) => models.iter_mut().for_each(|models| models.extend([model.as_str()])),
                    None => models = None,
                }
            }
        }
        Tiers::new(matrix.keys().map(String::as_str).collect(), models)
    }

    fn profile(&mut self, name: &str, profile: &Profile, at: &KeyPath) {
        self.setting(at, "agent", &profile.agent, Want::Text);
        self.setting(at, "escalate", &profile.escalate, Want::Bool);
        self.setting(at, "effort", &profile.effort, Want::Text);
        self.setting(at, "access", &profile.access, Want::Text);
        self.setting(at, "commands", &profile.commands, Want::List);
        self.globs(at, "paths", &profile.paths);
        self.globs(at, "protect", &profile.protect);
        self.setting(at, "web", &profile.web, Want::Bool);
        self.setting(at, "pass_env", &profile.pass_env, Want::List);
        self.setting(at, "skills", &profile.skills, Want::List);
        self.setting(at, "mcp", &profile.mcp, Want::List);
        self.setting(at, "fallback", &profile.fallback, Want::List);
        if fixed(&profile.fallback).is_none() {
            self.scope.usage.workers.note(None);
        }
        self.setting(at, "timeout", &profile.timeout, Want::Text);
        self.setting(at, "idle_timeout", &profile.idle_timeout, Want::Text);

        if let Some(agent) = fixed(&profile.agent) {
            if agent.contains(['/', ' ']) {
                self.at_value(&at.key("agent"), forbidden(&format!("agent: {agent}")));
            } else if let Some(meant) = nearest(agent, agent::BUILT_IN.iter().copied()).filter(|meant| meant != agent) {
                let problem = Problem::warning(Code::UnknownAgent, format!("`{agent}` is taken for a custom agent"));
                self.at_value(&at.key("agent"), problem.help(format!("did you mean `{meant}`?")));
            }
        }
        for (index, pattern) in literals(Some(&profile.commands)) {
            if let Err(why) = agent::check_command(pattern) {
                let problem = Problem::error(Code::BadValue, why).help("write one command, exact or ending in `*`");
                self.at_value(&at.key("commands").index(index), problem);
            }
        }
        for (index, entry) in literals(profile.mcp.as_ref()) {
            if let Err(why) = agent::parse_mcp_entry(entry) {
                let problem =
                    Problem::error(Code::BadValue, why).help("servers are defined under `mcp` in your own config.yaml");
                self.at_value(&at.key("mcp").index(index), problem);
            }
        }
        for (index, variable) in literals(Some(&profile.pass_env)) {
            let at = at.key("pass_env").index(index);
            match variable.split_once('=') {
                Some((variable, _)) => self.at_value(&at, forbidden(&format!("{variable}=…"))),
                None => self.variable_name(variable, Place::Value(at)),
            }
        }
        for (index, other) in literals(Some(&profile.fallback)) {
            let at = at.key("fallback").index(index);
            if other == name {
                self.at_value(
                    &at,
                    Problem::error(Code::Cycle, format!("`{name}` falls back to itself"))
                        .help("name a worker with another agent, model or key"),
                );
            }
            self.find_profile(other, &at);
        }
        let damage = &self.loaded.damage;
        let is_unsure = damage.touches(at) || damage.explains_missing(at, "access");
        if profile.paths.is_some() && fixed(&profile.access) == Some(&Access::Read) && !is_unsure {
            let problem = Problem::warning(
                Code::NoEffect,
                format!("`{name}` may only read, so it can change none of its `paths`"),
            );
            self.at_key(&at.key("paths"), problem.help("add `access: write`"));
        }
        // The tier is chosen where a step stands. Here it is checked for what is wrong with it anywhere.
        (self.scope.stage, self.scope.open) = (Stage::Run, true);
        profile.tier.iter().for_each(|tier| self.tier(tier, &at.key("tier")));
        (self.scope.stage, self.scope.open) = (Stage::Plan, false);
    }

    fn find_profile(&mut self, name: &str, at: &KeyPath) -> Option<(&'a Loaded, &'a Profile)> {
        self.scope.usage.workers.note(Some(name));
        let owner = self.resources.roster.owner?;
        let profiles = fixed(&owner.pipeline.workers)?;
        if !profiles.contains_key(name) {
            let help = match agent::BUILT_IN.contains(&name) || profiles.is_empty() {
                true => {
                    "a worker is a profile under `workers`, as in `coder: {agent: claude, access: write}`".to_owned()
                }
                false => suggest(name, profiles.keys().take(300).map(String::as_str)),
            };
            self.at_value(at, Problem::error(Code::UnknownWorker, format!("there is no worker `{name}`")).help(help));
        }
        Some((owner, profiles.get(name)?))
    }

    pub(super) fn tier(&mut self, choice: &TierChoice, at: &KeyPath) {
        let TierChoice::Rules(rules) = choice else {
            return if let TierChoice::Named(name) = choice {
                self.tier_name(name, at)
            };
        };
        for (index, rule) in rules.iter().enumerate() {
            let at = at.index(index);
            let guards = rule.when.as_ref().map(|when| self.condition(when, &at.key("when")).guards);
            self.scope.guards.push(guards.unwrap_or_default());
            self.tier_name(&rule.tier, &at.key("tier"));
            self.templates(&at, [("reason", rule.reason.as_ref())]);
            self.scope.guards.pop();
        }
        let last = rules.iter().position(|rule| rule.when.is_none()).filter(|last| last + 1 < rules.len());
        if let Some(last) = last.filter(|&last| !self.loaded.damage.explains_missing(&at.index(last), "when")) {
            let problem =
                Problem::warning(Code::NeverRuns, "this rule never applies, because the one before it always does");
            self.at_value(&at.index(last + 1), problem.help("put the rule without `when` last"));
        }
    }

    fn tier_name(&mut self, name: &str, at: &KeyPath) {
        self.template(name, at);
        let tiers = self.resources.roster.tiers.clone();
        if let Some(tiers) =
            tiers.filter(|tiers| !is_template(name) && !name.trim().is_empty() && tiers.lacks(name.trim()))
        {
            let problem =
                Problem::error(Code::UnknownTier, format!("`{name}` is neither a tier nor a model of the matrix"));
            self.at_value(at, problem.help(suggest(name, tiers.names.iter().copied())));
        }
    }

    /// Checks the start of the worker `name` by the step or resolver at `at`.
    pub(super) fn start_worker(
        &mut self,
        name: &Template,
        prompt: (&Option<Template>, &Option<Text>),
        tier: Option<&TierChoice>,
        at: &KeyPath,
    ) {
        match prompt {
            (Some(_), Some(_)) => {
                let problem = Problem::error(Code::MisplacedKey, "a worker has `prompt` or `prompt_file`, not both");
                self.at_key(&at.key("prompt_file"), problem.help("keep one"));
            }
            (Some(text), None) if text.trim().is_empty() => {
                self.at_value(
                    &at.key("prompt"),
                    Problem::error(Code::BadValue, "the prompt is empty").help("say what the worker is to do"),
                );
            }
            _ => {}
        }
        self.templates(at, [("worker", Some(name)), ("prompt", prompt.0.as_ref())]);
        let input = name.trim().strip_prefix("{{ inputs.").and_then(|rest| rest.strip_suffix(" }}"));
        match input.filter(|_| self.loaded.pipeline.inherit) {
            Some(input) => self.scope.usage.worker_inputs.borrow_mut().push(input.to_owned()),
            None if is_template(name) => self.scope.usage.workers.note(None),
            None => {}
        }
        let profile = if is_template(name) { None } else { self.find_profile(name.trim(), &at.key("worker")) };
        let Some((owner, profile)) = profile.filter(|_| !matches!(tier, Some(TierChoice::Named(_)))) else { return };

        // What is wrong now is wrong in the profile, which may be in the file of a caller.
        let (own, at) =
            (std::mem::replace(&mut self.loaded, owner), KeyPath::default().key("workers").key(name.trim()));
        let lacks_default = self.resources.roster.tiers.as_ref().is_some_and(|tiers| tiers.lacks("standard"));
        match &profile.tier {
            Some(choice) => self.tier(choice, &at.key("tier")),
            None if tier.is_none() && lacks_default && !owner.damage.explains_missing(&at, "tier") => {
                let problem = Problem::error(
                    Code::UnknownTier,
                    format!("`{}` has no `tier`, and `models` has no `standard`", name.trim()),
                );
                self.at_key(&at, problem.help("give the worker a `tier`"));
            }
            None => {}
        }
        self.loaded = own;
    }

    /// Checks `continue_from`. It names an earlier worker step, or one in an earlier round of the loop around it.
    pub(super) fn continued_step(&mut self, id: &str, at: &KeyPath) {
        fn find<'s>(step: &'s Step, id: &str) -> Option<&'s Step> {
            let mut inside = step.children().filter(|_| step.for_each.is_none());
            if step.id == id { Some(step) } else { inside.find_map(|child| find(child, id)) }
        }
        let in_loop = self.nearest_loop.and_then(|rounds| rounds.steps.iter().find_map(|step| find(step, id)));
        let problem = match in_loop.or(self.scope.find(id).map(|earlier| earlier.step)) {
            Some(step) if step.worker.is_some() => return,
            Some(_) => Some(
                Problem::error(Code::BadValue, format!("`{id}` is no `worker` step, so it has no conversation"))
                    .help("name a step that starts an agent"),
            ),
            None => self.scope.step(id).err(),
        };
        problem.into_iter().for_each(|problem| self.at_value(at, problem));
    }

    pub(super) fn resolver(&mut self, resolve: Option<&Resolve>, at: &KeyPath) {
        let Some(resolve) = resolve else { return };
        let conflicts = super::Type::list(super::shapes::of_run(super::Kind::Text));
        self.scope.names.push(("conflicting_commits".to_owned(), conflicts.clone()));
        self.scope.names.push(("conflicts".to_owned(), conflicts));
        self.start_worker(&resolve.worker, (&resolve.prompt, &resolve.prompt_file), None, &at.key("resolve"));
        if let Some(review) = &resolve.review {
            let at = at.key("resolve").key("review");
            self.start_worker(&review.worker, (&review.prompt, &review.prompt_file), None, &at);
        }
        self.scope.names.truncate(self.scope.names.len() - 2);
    }
}
