//! One step: its common keys, and the kinds that have no steps inside.

use std::collections::{HashMap, HashSet};

use super::shapes::of_run;
use super::{Checker, Want, fixed, is_identifier, literals};
use crate::data_format::Format;
use crate::ids::StepPath;
use crate::pipeline::{Kind, MOST_RERUNS, OnFailure, Side, Step, Wait, Write};
use crate::problem::{Code, KeyPath, Problem};
use crate::shape::Shape;
use crate::template::analysis::{self, Origin, Type};

/// The fields of `steps.ID` that one step has differently from others.
pub type Fields = Vec<(&'static str, Type)>;

impl<'a> Checker<'a> {
    pub(super) fn sequence(&mut self, steps: &'a [Step], at: &KeyPath, parent: &StepPath) {
        self.ids(steps, at, &mut HashSet::new());
        self.in_order(steps, at, parent);
    }

    pub(super) fn in_order(&mut self, steps: &'a [Step], at: &KeyPath, parent: &StepPath) {
        let mut earlier: HashMap<&str, &Step> = HashMap::new();
        for (index, step) in steps.iter().enumerate() {
            let at = at.index(index);
            let failed = step.when.as_deref().and_then(awaited_failure).and_then(|id| earlier.get(id));
            if let Some(failed) = failed.filter(|failed| ends_on_failure(failed)) {
                let problem = Problem::warning(
                    Code::NeverRuns,
                    format!("`{}` never runs: a failure of `{}` ends the sequence", step.id, failed.id),
                );
                self.at_value(&at.key("when"), problem.help(format!("add `on_failure: continue` to `{}`", failed.id)));
            }
            if let Some(each) = step.for_each.as_ref().filter(|each| each.overlap) {
                let source = each.source().and_then(|id| earlier.get(id)?.for_each.as_ref());
                if !source.is_some_and(|source| source.partial && source.needs.is_none()) || step.when.is_some() {
                    let help =
                        "it needs no `when`, and the `items` of an earlier sibling with `partial: true` and no `needs`";
                    self.idle(&at.key("for_each"), "overlap", help);
                }
            }
            let always_fails = |before: &&Step| {
                before.when.is_none() && ends_on_failure(before) && before.assert.as_deref() == Some("false")
            };
            if let Some(before) = steps[..index].last().filter(always_fails) {
                let problem = Problem::warning(
                    Code::NeverRuns,
                    format!("`{}` never runs: `{}` always fails", step.id, before.id),
                );
                self.at_key(&at, problem.help(format!("give `{}` a `when`", before.id)));
            }
            self.step(step, &at, parent, false);
            earlier.insert(&step.id, step);
        }
    }

    /// Checks the ids of some siblings, and adds them to `taken`.
    pub(super) fn ids(&mut self, steps: &'a [Step], at: &KeyPath, taken: &mut HashSet<&'a str>) {
        for (index, id) in steps.iter().map(|step| step.id.as_str()).enumerate() {
            let problem = if !is_identifier(id) {
                let plain = slug::slugify(id).replace('-', "_");
                let plain = if is_identifier(&plain) { plain } else { format!("step_{plain}") };
                Problem::error(Code::BadName, format!("`{id:.60}` is not an id"))
                    .help(format!("use letters, digits and `_`, as in `{plain:.60}`; a title goes in `name`"))
            } else if !taken.insert(id) {
                Problem::error(Code::DuplicateId, format!("an earlier sibling is called `{id}` too"))
                    .help("rename one of them")
            } else {
                continue;
            };
            self.at_value(&at.index(index).key("id"), problem);
        }
    }

    pub(super) fn step(&mut self, step: &'a Step, at: &KeyPath, parent: &StepPath, in_parallel: bool) {
        self.keys(step, at, in_parallel);
        self.begin_let(&step.r#let, at);
        let when = step.when.as_ref().map(|when| self.condition(when, &at.key("when"))).unwrap_or_default();
        if when.always == Some(false) {
            let problem =
                Problem::warning(Code::NeverRuns, format!("`{}` never runs: its condition is always false", step.id));
            self.at_value(
                &at.key("when"),
                problem.help("remove the step, or make the condition depend on `inputs` or `vars`"),
            );
        }
        self.scope.guards.push(when.guards);
        let inside_secrets = self.resources.inside_secrets;
        self.common_keys(step, at);

        let mut fields = self.declared(step, at);
        if step.kinds().any(|kind| kind.name().is_compound()) {
            self.scope.show(step, at, self.shapes.enclosing.clone());
        }
        for kind in step.kinds() {
            fields.extend(self.kind(step, kind, at, &parent.child(&step.id)));
        }
        // On a step with steps inside, these are rendered after those have run.
        self.globs(at, "artifacts", &step.artifacts);
        let is_compound = step.kinds().any(|kind| kind.name().is_compound());
        self.templates(at, [("commit", step.commit.as_ref().filter(|_| is_compound))]);

        let is_sound = step.kinds().count() == 1 && !self.loaded.damage.explains_missing(at, "outputs");
        let shape = if is_sound { self.shapes.step.with(fields) } else { self.shapes.any_step.clone() };
        self.scope.show(step, at, shape);
        // Any other step's commit message sees the step's own result.
        self.templates(at, [("commit", step.commit.as_ref().filter(|_| !is_compound))]);
        self.resources.inside_secrets = inside_secrets;
        self.scope.guards.pop();
        self.end_let(at);
    }

    fn common_keys(&mut self, step: &Step, at: &KeyPath) {
        self.templates(at, [("name", step.name.as_ref())]);
        self.setting(at, "timeout", &step.timeout, Want::Text);
        self.setting(at, "on_failure", &step.on_failure, Want::Text);
        self.globs(at, "covers", &step.covers);
        self.setting(at, "expires", &step.expires, Want::Text);
        self.setting(at, "secrets", &step.secrets, Want::List);
        self.refuse_here(step.commit.is_some(), &at.key("commit"), "commits");
        self.refuse_here(fixed(&step.on_failure) == Some(&OnFailure::Revert), &at.key("on_failure"), "undoes edits");
        self.resources.inside_secrets |= step.secrets.is_some();
        for (index, name) in literals(step.secrets.as_ref()) {
            let Some(known) = self.resources.secrets.as_ref().filter(|known| !known.contains(name)) else { continue };
            let help = match crate::problem::nearest(name, known.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("declare it at the top: `secrets: [{name}]`"),
            };
            self.at_value(
                &at.key("secrets").index(index),
                Problem::error(Code::UnknownSecret, format!("there is no secret `{name}`")).help(help),
            );
        }
        if let Some(grant) = step.grant.as_ref().filter(|grant| !is_identifier(&grant.replace(['-', '.', ':'], "_"))) {
            let problem = Problem::error(Code::BadName, format!("`{grant:.60}` is not the name of a grant"));
            self.at_value(&at.key("grant"), problem.help("write one word, which people give to `--allow`"));
        }
    }

    /// The fields that a step's own keys give it.
    pub(super) fn declared(&self, step: &Step, at: &KeyPath) -> Fields {
        let of_shape = |key, shape: Shape| match self.loaded.damage.touches(&at.key(key)) {
            true => of_run(analysis::Kind::Any),
            false => Type::of_shape(&shape, &Origin::Run.into()),
        };
        let choices =
            fixed(&step.options).map(|options| Shape::Choice(options.iter().cloned().chain([String::new()]).collect()));
        let awaited_pull = step.wait.as_ref().and_then(|wait| wait.pull_request.as_ref());
        let fields = [
            ("outputs", step.outputs.as_ref().map(|outputs| of_shape("outputs", Shape::Record(outputs.clone())))),
            ("outputs", step.read.as_ref().map(|read| of_shape("read", read.format.shape()))),
            ("outputs", awaited_pull.map(|_| of_shape("wait", Format::PullRequest.shape()))),
            ("outputs", step.r#use.as_ref().map(|_| of_run(analysis::Kind::Any))),
            ("tests", step.junit.as_ref().map(|_| self.shapes.tests.clone())),
            ("coverage", step.coverage.as_ref().map(|_| self.shapes.coverage.clone())),
            ("choice", choices.map(|choices| of_shape("options", choices))),
        ];
        fields.into_iter().filter_map(|(name, field)| Some((name, field?))).collect()
    }

    fn kind(&mut self, step: &'a Step, kind: Kind<'a>, at: &KeyPath, path: &StepPath) -> Fields {
        match kind {
            Kind::Run(command) => self.command_step(step, command, &at.key("run"), at),
            Kind::Check(command) => {
                self.command_step(step, command, &at.key("check"), at);
                self.check_keys(step, at);
            }
            Kind::Worker(name) => {
                if step.prompt.is_none() && step.prompt_file.is_none() {
                    self.missing(at, "prompt", "a worker needs `prompt` or `prompt_file`", "say what it is to do");
                }
                self.start_worker(name, (&step.prompt, &step.prompt_file), step.tier.as_ref(), at);
                step.continue_from.iter().for_each(|id| self.continued_step(id, &at.key("continue_from")));
                step.tier.iter().for_each(|tier| self.tier(tier, &at.key("tier")));
                self.templates(at, [("diff_from", step.diff_from.as_ref())]);
                self.globs(at, "diff_exclude", &step.diff_exclude);
                self.setting(at, "effort", &step.effort, Want::Text);
                self.globs(at, "paths", &step.paths);
                self.globs(at, "protect", &step.protect);
            }
            Kind::Assert(condition) => {
                let guards = self.condition(condition, &at.key("assert")).guards;
                self.scope.guards.push(guards);
                self.templates(at, [("message", step.message.as_ref())]);
                self.scope.guards.pop();
            }
            Kind::Gate(gate) => {
                self.setting(at, "gate", gate, Want::Text);
                self.setting(at, "options", &step.options, Want::List);
                self.templates(at, [("reason", step.reason.as_ref()), ("who", step.who.as_ref())]);
            }
            Kind::Read(read) => {
                self.template(&read.source, &at.key("read").key("source"));
                self.setting(&at.key("read"), "from", &read.from, Want::Text);
            }
            Kind::Write(write) => self.write(write, &at.key("write")),
            Kind::Publish(publish) => self.publish(publish, &at.key("publish")),
            Kind::Wait(wait) => self.wait(step, wait, at),
            Kind::Steps(steps) => {
                self.not_empty(steps, &at.key("steps"));
                self.sequence(steps, &at.key("steps"), path);
            }
            Kind::Parallel(steps) => self.parallel(steps, &at.key("parallel"), path),
            Kind::Loop(rounds) => return vec![("rounds", self.rounds(rounds, &at.key("loop"), path))],
            Kind::ForEach(each) => {
                each.source().inspect(|id| self.resolve_item_source(id, at));
                return vec![("items", self.for_each(each, &at.key("for_each"), path))];
            }
            Kind::Integrate(integrate) => {
                self.resolve_item_source(&integrate.from, at);
                return vec![("items", self.integrate(integrate, &at.key("integrate")))];
            }
            Kind::Use(_) => return vec![("outputs", self.used(step, at, path))],
        }
        Vec::new()
    }

    fn check_keys(&mut self, step: &Step, at: &KeyPath) {
        self.templates(at, [("junit", step.junit.as_ref()), ("coverage", step.coverage.as_ref())]);
        self.setting(at, "min_tests", &step.min_tests, Want::Number);
        self.setting(at, "expect", &step.expect, Want::Text);
        self.setting(at, "reruns", &step.reruns, Want::Number);
        if fixed(&step.reruns).is_some_and(|reruns| *reruns > MOST_RERUNS) {
            let problem = Problem::error(Code::BadValue, format!("a check is run again at most {MOST_RERUNS} times"));
            self.at_value(&at.key("reruns"), problem.help("to wait for something, use a `loop`"));
        }
        self.setting(at, "proof", &step.proof, Want::Text);
        self.setting(at, "criteria", &step.criteria, Want::List);
        self.globs(at, "test_paths", &step.test_paths);
        self.templates(at, [("compare_with", step.compare_with.as_ref())]);
        self.refuse_here(step.proof.is_some(), &at.key("proof"), "checks out another commit");
        self.refuse_here(step.test_paths.is_some(), &at.key("test_paths"), "audits a change");
        self.refuse_here(step.fresh == Some(true), &at.key("fresh"), "makes a worktree");
        if let Some(other) = &step.at {
            let at = at.key("at");
            self.refuse_here(true, &at, "checks out another commit");
            self.template(&other.commit, &at.key("commit"));
            self.globs(&at, "keep", &other.keep);
        }
    }

    fn write(&mut self, write: &Write, at: &KeyPath) {
        let file = self.template(&write.file, &at.key("file"));
        self.templates(at, [("select", write.select.as_ref()), ("text", write.text.as_ref())]);
        self.setting(at, "to", &write.to, Want::Text);
        write.set.iter().for_each(|(key, value)| drop(self.value(value, &at.key("set").key(key))));
        write.append.iter().for_each(|value| drop(self.value(value, &at.key("append"))));

        if fixed(&write.to) == Some(&Side::Checkout) && file.trust.origin == Origin::Run {
            let problem = Problem::error(Code::PlanTime, "the plan must list a file that is written in the checkout");
            self.at_value(
                &at.key("file"),
                problem.help("name it from `inputs`, `vars` and `data`, or write it `to: branch`"),
            );
        }
        let edits =
            [("set", !write.set.is_empty()), ("append", write.append.is_some()), ("select", write.select.is_some())];
        let first_edit = edits.iter().find(|(_, is_set)| *is_set).map(|(key, _)| *key);
        let format = write
            .format
            .or_else(|| (!write.file.trim_end().ends_with('}')).then(|| Format::of_file(write.file.trim())));
        match (first_edit, &write.text) {
            (None | Some("select"), None) => {
                self.missing(at, "set", "`write` needs `set`, `append` or `text`", "say what to write")
            }
            (Some(key), Some(_)) => self.idle(at, key, "`text` replaces the whole file; keep one of the two"),
            (Some("set"), None) if format == Some(Format::Text) => {
                self.idle(at, "set", "a text file has no keys; name its `format`, or use `text` or `append`")
            }
            _ => {}
        }
    }

    fn wait(&mut self, step: &Step, wait: &Wait, step_at: &KeyPath) {
        let Wait { r#for, until, pull_request, every, ci_within, reviews_within } = wait;
        let at = &step_at.key("wait");
        let targets = [("for", r#for.is_some()), ("until", until.is_some()), ("pull_request", pull_request.is_some())];
        let mut targets = targets.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key);
        match targets.next() {
            Some(first) => {
                targets.for_each(|key| self.idle(at, key, &format!("it has `{first}`; make two steps of it")))
            }
            None => self.missing(at, "for", "`wait` needs `for`, `until` or `pull_request`", "write `wait: {for: 5m}`"),
        }
        self.templates(at, [("pull_request", pull_request.as_ref())]);
        if let Some(command) = until {
            self.command_step(step, command, &at.key("until"), step_at);
        }
        self.setting(at, "for", r#for, Want::Text);
        for (key, time, applies, help) in [
            ("every", every, r#for.is_none(), "only `until` and `pull_request` poll"),
            ("ci_within", ci_within, pull_request.is_some(), "it belongs with `pull_request`"),
            ("reviews_within", reviews_within, pull_request.is_some(), "it belongs with `pull_request`"),
        ] {
            self.setting(at, key, time, Want::Text);
            if time.is_some() && !applies {
                self.idle(at, key, help);
            }
        }
    }
}

fn ends_on_failure(step: &Step) -> bool {
    step.on_failure.is_none() || matches!(fixed(&step.on_failure), Some(OnFailure::Fail | OnFailure::Stop))
}

/// The step that must have failed for `condition` to hold.
fn awaited_failure(condition: &str) -> Option<&str> {
    let mut parts = condition.split(" and ").filter(|_| !condition.contains(" or ") && !condition.contains(['(', '|']));
    parts.find_map(|part| {
        let (reference, status) = part.split_once("==")?;
        let id = reference.trim().strip_prefix("steps.")?.strip_suffix(".status")?;
        (status.trim().trim_matches(['\'', '"']) == "failed").then_some(id)
    })
}
