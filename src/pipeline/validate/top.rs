//! A pipeline's top-level keys: what it declares, and the settings that are settled at plan time.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::definitions::Locals;
use super::scope::Stage;
use super::values::input_type;
use super::workers::Roster;
use super::{Checker, Want, fixed, is_identifier, literals};
use crate::ids::StepPath;
use crate::pipeline::{Setting, Workspace};
use crate::problem::{Code, KeyPath, Place, Problem};
use crate::template::analysis::{Kind, Origin, Trust, Type};

/// What a pipeline's steps draw on. A used pipeline starts from its caller's.
#[derive(Clone, Default)]
pub struct Resources<'a> {
    pub vars: Type,
    pub data: Type,
    /// Those of the top-level `let`.
    pub names: Locals<'a>,
    pub roster: Roster<'a>,
    /// `None` where not all of them are known before a plan is made.
    pub secrets: Option<HashSet<&'a str>>,
    /// The run works in the current folder.
    pub here: bool,
    /// The run is sure to have no `memory`.
    pub forgets: bool,
    /// A step around this one lists secrets.
    pub inside_secrets: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn root(&mut self) {
        let (pipeline, top) = (&self.loaded.pipeline, KeyPath::default());
        if pipeline.inherit {
            // Without its caller, all that is known of what a part draws on is that it exists.
            self.scope.lacks_caller = true;
            self.declarations(&|_| Type::default());
        } else {
            self.resources.secrets = Some(HashSet::new());
            self.resources.roster = Roster::bundled();
            self.resources.here = fixed(&pipeline.workspace) == Some(&Workspace::Here);
            self.resources.forgets = pipeline.memory.is_none();
            self.declarations(&|_| Type::new(Kind::Any, Origin::Plan));
            self.settings();
        }
        self.body();
        self.sequence(&pipeline.checkpoint, &top.key("checkpoint"), &StepPath::checkpoint());
        self.end_let(&top);
        self.unused_declarations();
    }

    /// Checks everything that is settled before a step runs. `given` is the type of each input's value.
    pub(super) fn declarations(&mut self, given: &dyn Fn(&str) -> Type) {
        let (pipeline, top) = (&self.loaded.pipeline, KeyPath::default());
        self.header();
        if !pipeline.inherit {
            self.resources.vars = self.vars();
            let data = pipeline.data.iter().map(|(name, data)| {
                let origin = if data.format.is_configuration() { Origin::Configuration } else { Origin::Plan };
                (name, Type::of_shape(&data.format.shape(), &origin.into()))
            });
            self.resources.data = self.unless_damaged("data", Type::record(data));
        }
        let inputs = |default: &dyn Fn(&str) -> Trust| {
            Type::record(
                pipeline.inputs.iter().map(|(name, input)| (name, input_type(input, given(name), &default(name)))),
            )
        };
        self.scope.names = vec![
            ("inputs".to_owned(), self.unless_damaged("inputs", inputs(&|_| Trust::default()))),
            ("vars".to_owned(), self.resources.vars.clone()),
            ("data".to_owned(), self.resources.data.clone()),
            ("steps".to_owned(), Type::new(Kind::Steps(self.shapes.any_step.clone().into()), Origin::Run)),
            ("run".to_owned(), self.shapes.run.clone()),
            ("earlier".to_owned(), self.shapes.earlier.clone()),
        ];

        self.scope.stage = Stage::Sources;
        for (name, data) in &pipeline.data {
            self.template(&data.source, &top.key("data").key(name).key("source"));
        }
        self.scope.stage = Stage::Inputs;
        let defaults = pipeline
            .inputs
            .iter()
            .map(|(name, input)| (name.as_str(), self.input(input, &top.key("inputs").key(name))));
        let defaults: IndexMap<_, _> = defaults.collect();
        self.scope.names[0].1 = self.unless_damaged("inputs", inputs(&|name| defaults[name].clone()));

        let shared = if pipeline.inherit { self.resources.names.clone() } else { Locals::default() };
        self.scope.locals = shared.with_value("inputs", self.scope.names[0].1.clone());
        self.begin_let(&pipeline.r#let, &top);
        if !pipeline.inherit {
            self.resources.names = self.scope.locals.clone();
        }

        self.scope.stage = Stage::Plan;
        self.secrets();
        self.roster();
        self.scope.names.push(("models".to_owned(), Type::list(Type::new(Kind::Text, Origin::Plan))));
        for (index, required) in pipeline.plan.require.iter().enumerate() {
            let at = top.key("plan").key("require").index(index);
            let guards = self.condition(&required.assert, &at.key("assert")).guards;
            self.scope.guards.push(guards);
            self.template(&required.message, &at.key("message"));
            self.scope.guards.pop();
        }
        self.scope.names.pop();
        for (index, note) in pipeline.plan.notes.iter().enumerate() {
            self.templates(
                &top.key("plan").key("notes").index(index),
                [("title", Some(&note.title)), ("text", Some(&note.text))],
            );
        }
    }

    /// Checks the phases and what is evaluated after them, and gives the type of the `outputs`.
    pub(super) fn body(&mut self) -> Type {
        let (pipeline, top) = (&self.loaded.pipeline, KeyPath::default());
        self.scope.stage = Stage::Run;
        if pipeline.phases.is_empty() {
            self.missing(&top, "phases", "the pipeline has no `phases`", "add a list of steps under `phases`");
        }
        self.sequence(&pipeline.phases, &top.key("phases"), &StepPath::default());
        self.templates(&top, [("commit", pipeline.commit.as_ref())]);
        self.refuse_here(pipeline.commit.is_some(), &top.key("commit"), "commits");
        let outputs =
            pipeline.outputs.iter().map(|(name, value)| (name, self.expression(value, &top.key("outputs").key(name))));
        let outputs = Type::record(outputs);
        self.unless_damaged("outputs", outputs)
    }

    fn header(&mut self) {
        let (pipeline, top) = (&self.loaded.pipeline, KeyPath::default());
        match pipeline.version {
            1 => {}
            0 => self.missing(&top, "version", "the pipeline needs `version: 1`", "add it as the first line"),
            other => {
                let problem = Problem::error(Code::BadValue, format!("there is no version {other} of the language"));
                self.at_value(&top.key("version"), problem.help("write `version: 1`"));
            }
        }
        if pipeline.name.trim().is_empty() && !pipeline.inherit {
            self.missing(
                &top,
                "name",
                "the pipeline needs a `name`",
                "add a short one; runs and branches are named after it",
            );
        }
        let callers = [
            "vars",
            "data",
            "models",
            "workers",
            "workspace",
            "dir",
            "setup",
            "budget",
            "concurrency",
            "memory",
            "language",
            "checkpoint",
        ];
        for key in callers.into_iter().filter(|key| pipeline.inherit && self.loaded.origins.has(key)) {
            let problem =
                Problem::error(Code::MisplacedKey, format!("a part with `inherit: true` has no `{key}` of its own"));
            self.at_key(&top.key(key), problem.help("move it to the pipeline that uses this one"));
        }
    }

    /// The settings of the run as a whole, which only the pipeline that is launched decides.
    fn settings(&mut self) {
        let (pipeline, top) = (&self.loaded.pipeline, KeyPath::default());
        self.scope.stage = Stage::Inputs;
        self.setting(&top, "workspace", &pipeline.workspace, Want::Text);
        self.templates(&top, [("memory", pipeline.memory.as_ref())]);
        self.scope.stage = Stage::Plan;
        self.setting(&top, "concurrency", &pipeline.concurrency, Want::Number);
        self.setting(&top, "language", &pipeline.language, Want::Text);
        let (budget, at) = (&pipeline.budget, top.key("budget"));
        self.setting(&at, "usd", &budget.usd, Want::Number);
        self.setting(&at, "tokens", &budget.tokens, Want::Number);
        self.setting(&at, "time", &budget.time, Want::Text);
        self.setting(&at, "agent_calls", &budget.agent_calls, Want::Number);
        if fixed(&budget.usd).is_some_and(|usd| *usd < 0.0) {
            self.at_value(
                &at.key("usd"),
                Problem::error(Code::BadValue, "a budget cannot be negative").help("for no cap, leave `usd` out"),
            );
        }
        if let Some(setup) = &pipeline.setup {
            let at = top.key("setup");
            self.refuse_here(true, &at, "prepares a worktree");
            setup.run.iter().for_each(|command| self.command(command, &at.key("run")));
            self.globs(&at, "inputs", &setup.inputs);
            self.globs(&at, "copy", &setup.copy);
            self.globs(&at, "cache", &setup.cache);
            self.setting(&at, "timeout", &setup.timeout, Want::Text);
            self.setting(&at, "secrets", &setup.secrets, Want::List);
            for (index, name) in literals(setup.secrets.as_ref()) {
                self.variable_name(name, Place::Value(at.key("secrets").index(index)));
            }
        }
    }

    pub(super) fn refuse_here(&mut self, asked: bool, at: &KeyPath, never: &str) {
        if asked && self.resources.here {
            let problem = Problem::error(Code::NeedsWorktree, format!("a run in the current folder never {never}"));
            self.at_key(at, problem.help("leave this out, or leave out `workspace: here`"));
        }
    }

    /// A table that lost some of its names may have had any.
    pub(super) fn unless_damaged(&self, key: &str, table: Type) -> Type {
        let (damage, top) = (&self.loaded.damage, KeyPath::default());
        let lost = !self.loaded.origins.has(key)
            && damage.explains_missing(&top, key)
            && !self.loaded.origins.spellings.contains_key(&top.key(key));
        if lost || damage.touches(&top.key(key)) { Type::default() } else { table }
    }

    fn secrets(&mut self) {
        let (pipeline, top) = (&self.loaded.pipeline, KeyPath::default());
        self.setting(&top, "secrets", &pipeline.secrets, Want::List);
        let names = literals(Some(&pipeline.secrets));
        for (index, name) in &names {
            self.variable_name(name, Place::Value(top.key("secrets").index(*index)));
        }
        let from_data = pipeline.data.values().any(|data| data.format.can_hold_secrets());
        if from_data
            || matches!(pipeline.secrets, Setting::Template(_))
            || self.loaded.damage.touches(&top.key("secrets"))
        {
            self.resources.secrets = None;
        }
        self.resources.secrets.iter_mut().for_each(|known| known.extend(names.iter().map(|(_, name)| *name)));
    }

    pub(super) fn variable_name(&mut self, name: &str, place: Place) {
        if !is_identifier(name) {
            let problem = Problem::error(
                Code::BadName,
                format!("`{:.40}` is not the name of a variable", name.split('=').next().unwrap_or(name)),
            );
            self.report(problem.help("give only the name, in letters, digits and `_`"), place);
        }
    }
}
