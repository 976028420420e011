//! The kinds of step that have steps inside, and what those can see.

use std::collections::{HashMap, HashSet};

use super::scope::{RESERVED, is_enclosing};
use super::shapes::of_run;
use super::{Checker, Want, fixed, is_identifier};
use crate::ids::StepPath;
use crate::order;
use crate::pipeline::{ForEach, Integrate, Loop, Step, StepId};
use crate::problem::{Code, KeyPath, Problem, suggest};
use crate::template::analysis::{Kind, Names as _, Type};

impl<'a> Checker<'a> {
    pub(super) fn not_empty(&mut self, steps: &[Step], at: &KeyPath) {
        if steps.is_empty() {
            self.at_key(
                at,
                Problem::error(Code::BadValue, "there are no steps in this list").help("add one, or remove the step"),
            );
        }
    }

    pub(super) fn parallel(&mut self, steps: &'a [Step], at: &KeyPath, path: &StepPath) {
        self.not_empty(steps, at);
        self.ids(steps, at, &mut HashSet::new());
        let needs = self.needs(steps, at);
        for group in order::cycles(&needs) {
            let names: Vec<_> =
                shortest_cycle(&needs, &group).into_iter().map(|index| steps[index].id.as_str()).collect();
            let problem =
                Problem::error(Code::Cycle, format!("these steps wait for each other: {}", names.join(" → ")));
            self.at_key(&at.index(group[0]).key("needs"), problem.help("remove one of these `needs`"));
        }
        let sorted = order::sorted(&needs);
        let can_start: HashSet<_> = sorted.iter().copied().collect();
        let stuck: Vec<_> = (0..steps.len()).filter(|index| !can_start.contains(index)).collect();

        let mark = self.scope.mark();
        self.scope.fork(needs);
        // Steps in a cycle have no order to be checked in, so each is taken to see the others.
        for &index in &stuck {
            self.scope.enter_branch(index);
            self.scope.show(&steps[index], &at.index(index), self.shapes.any_step.clone());
        }
        for index in sorted.into_iter().chain(stuck) {
            self.scope.enter_branch(index);
            self.step(&steps[index], &at.index(index), path, true);
        }
        self.scope.join(mark);
    }

    /// For each step of a `parallel`, the places of those that it needs. A misspelt one counts as the one meant.
    fn needs(&mut self, steps: &[Step], at: &KeyPath) -> Vec<Vec<usize>> {
        let places: HashMap<_, _> = steps.iter().enumerate().map(|(index, step)| (step.id.as_str(), index)).collect();
        let mut needs = vec![Vec::new(); steps.len()];
        for (index, step) in steps.iter().enumerate() {
            for (position, id) in step.needs.iter().flatten().enumerate() {
                let siblings = || steps.iter().take(300).map(|sibling| sibling.id.as_str()).filter(|id| *id != step.id);
                let place = places.get(id.as_str()).or_else(|| {
                    let help = match self.scope.find(id) {
                        Some(_) => "it has ended before this `parallel` starts; leave it out".to_owned(),
                        None => suggest(id, siblings()),
                    };
                    if !places.contains_key("") {
                        let problem =
                            Problem::error(Code::UnknownStep, format!("`{id}` is no sibling of `{}`", step.id));
                        self.at_value(&at.index(index).key("needs").index(position), problem.help(help));
                    }
                    places.get(crate::problem::nearest(id, siblings())?)
                });
                needs[index].extend(place);
            }
        }
        needs
    }

    /// Checks a loop, and gives the type of its `rounds`.
    pub(super) fn rounds(&mut self, rounds: &'a Loop, at: &KeyPath, path: &StepPath) -> Type {
        self.setting(at, "max", &rounds.max, Want::Number);
        self.not_empty(&rounds.steps, &at.key("steps"));
        self.ids(&rounds.steps, &at.key("steps"), &mut HashSet::new());
        // An `exhausted` step may stand in for one of the round. They share a definition path, by which a used pipeline
        // is found, so two that use one must be the same step.
        let clashes = |step: &&Step| {
            rounds.exhausted.iter().any(|other| other.id == step.id && other != *step)
                && self.loaded.uses.keys().any(|used| used.is_within(&path.child(&step.id)))
        };
        let mut taken = rounds.steps.iter().filter(clashes).map(|step| step.id.as_str()).collect();
        self.ids(&rounds.exhausted, &at.key("exhausted"), &mut taken);

        // Earlier rounds hold steps that have not been checked yet, so only what those declare is known of them.
        let (mut pending, mut earlier): (Vec<_>, _) = (rounds.steps.iter().collect(), HashMap::<&str, Type>::new());
        while let Some(step) = pending.pop() {
            let shape = self.shapes.any_step.with(self.declared(step, at));
            earlier.entry(&step.id).and_modify(|other| *other = self.shapes.any_step.clone()).or_insert(shape);
            pending.extend(step.children().filter(|_| step.for_each.is_none()));
        }
        let is_sound = !self.loaded.damage.touches(at);
        let earlier = if is_sound { Type::record(earlier) } else { of_run(Kind::Any) };
        let outer = self.scope.locals.clone();
        self.scope.locals = outer.with_value("round", self.shapes.round(earlier));
        let outer_loop = self.nearest_loop.replace(rounds);

        let mark = self.scope.mark();
        self.in_order(&rounds.steps, &at.key("steps"), path);
        rounds.until.iter().for_each(|until| drop(self.condition(until, &at.key("until"))));
        let steps = if is_sound { self.scope.since(mark) } else { of_run(Kind::Any) };
        let mark = self.scope.mark();
        self.in_order(&rounds.exhausted, &at.key("exhausted"), path);
        self.scope.make_uncertain(mark);
        (self.scope.locals, self.nearest_loop) = (outer, outer_loop);
        self.shapes.rounds(steps)
    }

    /// Notes for the planner that the step at `at` goes through the items of the step called `id`.
    pub(super) fn resolve_item_source(&mut self, id: &str, at: &KeyPath) {
        let step_id = |at| StepId { unit: self.unit.clone(), at };
        let sources = self.scope.lists_called(id).into_iter().map(step_id).collect();
        self.findings.references.set_item_sources(step_id(at.clone()), sources);
    }

    /// Checks a `for_each`, and gives the type of its `items`.
    pub(super) fn for_each(&mut self, each: &'a ForEach, at: &KeyPath, path: &StepPath) -> Type {
        let items = self.expression(&each.items, &at.key("items"));
        self.expect(&items, Want::List, "items", &at.key("items"));
        let item = if let Kind::List(_) = items.kind { items.element() } else { items.giving(Kind::Any) };
        self.setting(at, "concurrency", &each.concurrency, Want::Number);
        self.setting(at, "worktree", &each.worktree, Want::Bool);
        self.refuse_here(fixed(&each.worktree) == Some(&true), &at.key("worktree"), "gives items a worktree");
        if fixed(&each.worktree) == Some(&false) && !self.loaded.damage.covers(&at.key("worktree")) {
            let keys = [
                ("base", each.base.is_some()),
                ("merge", each.merge.is_some()),
                ("take_over", each.take_over.is_some()),
                ("alternatives", each.alternatives),
            ];
            keys.iter().filter(|(_, is_set)| *is_set).for_each(|(key, _)| self.idle(at, key, "add `worktree: true`"));
        } else if each.take_over.is_some() && self.resources.forgets {
            self.idle(at, "take_over", "give the pipeline a `memory`, which names the work across runs");
        }
        if each.alternatives && each.partial {
            self.idle(at, "partial", "with `alternatives`, later steps always go on with the items that passed");
        }
        let name = each.item_name();
        let is_taken = RESERVED.contains(&name) || ["loop", "true", "false", "none"].contains(&name);
        if is_taken || !is_identifier(name) {
            let problem = Problem::error(Code::BadName, format!("an item cannot be called `{name:.60}`"));
            self.at_value(
                &at.key("as"),
                problem.help("use letters, digits and `_`, and no name that templates already have"),
            );
        }

        let name_is_lost =
            is_taken || !is_identifier(name) || each.name.is_none() && self.loaded.damage.explains_missing(at, "as");
        let was_open = self.scope.open;
        self.scope.open |= name_is_lost;
        let (outer, outer_loop) = (self.scope.locals.clone(), self.nearest_loop.take());
        self.scope.locals = outer.with_value(name, if name_is_lost { Type::default() } else { item.clone() });
        self.begin_let(&each.r#let, at);
        for (key, expression) in [
            ("key", &each.key),
            ("needs", &each.needs),
            ("conflicts", &each.conflicts),
            ("base", &each.base),
            ("take_over", &each.take_over),
        ] {
            expression.iter().for_each(|expression| drop(self.expression(expression, &at.key(key))));
        }
        if let Some(merge) = &each.merge {
            self.regenerate(&merge.regenerate, &at.key("merge"));
            self.resolver(merge.resolve.as_ref(), &at.key("merge"));
            merge.check.iter().for_each(|check| self.command(check, &at.key("merge").key("check")));
            self.setting(&at.key("merge"), "secrets", &merge.secrets, Want::List);
            if merge.check.is_some() && merge.resolve.is_none() {
                self.idle(&at.key("merge"), "check", "it tests what a worker made of a conflict; add `resolve`");
            }
        }
        let mark = self.scope.mark();
        self.not_empty(&each.steps, &at.key("steps"));
        self.sequence(&each.steps, &at.key("steps"), path);
        let steps = if self.loaded.damage.touches(at) { of_run(Kind::Any) } else { self.scope.since(mark) };
        self.end_let(at);
        self.scope.hide(mark);
        (self.scope.locals, self.nearest_loop) = (outer, outer_loop);
        self.scope.open = was_open;
        self.shapes.items(item, steps)
    }

    /// Checks an `integrate`, and gives the type of its `items`.
    pub(super) fn integrate(&mut self, integrate: &Integrate, at: &KeyPath) -> Type {
        self.refuse_here(true, at, "has branches to integrate");
        self.regenerate(&integrate.regenerate, at);
        self.resolver(integrate.resolve.as_ref(), at);
        self.setting(at, "secrets", &integrate.secrets, Want::List);
        integrate.check.iter().for_each(|check| self.command(check, &at.key("check")));

        integrate.pick.iter().for_each(|pick| drop(self.expression(pick, &at.key("pick"))));
        let has_alternatives = |each: &ForEach| each.alternatives;
        let source = self.scope.find(&integrate.from).and_then(|earlier| earlier.step.for_each.as_deref());
        if integrate.pick.is_none() && source.is_some_and(has_alternatives) {
            let message = format!("the items of `{}` are alternatives, so `integrate` needs `pick`", integrate.from);
            self.missing(
                at,
                "pick",
                &message,
                "give the key of the one to land, as in `pick: steps.judge.outputs.best`",
            );
        }

        let (from, unknown) = (&integrate.from, Type::list(of_run(Kind::Any)));
        let problem = match self.scope.find(from).filter(|earlier| !is_enclosing(earlier)) {
            Some(earlier) => match (&earlier.step.for_each, &earlier.shape.kind) {
                (Some(each), Kind::Record(fields)) if fixed(&each.worktree) != Some(&false) || self.resources.here => {
                    return fields.get("items").cloned().unwrap_or(unknown);
                }
                (Some(_), _) => {
                    Problem::error(Code::BadValue, format!("the items of `{from}` have no branches to integrate"))
                        .help(format!("add `worktree: true` to `{from}`"))
                }
                (None, _) => Problem::error(Code::BadValue, format!("`{from}` is not a `for_each`"))
                    .help("name one with `worktree: true`"),
            },
            None => match self.scope.step(from) {
                Err(problem) => problem,
                Ok(_) if self.scope.find(from).is_none() => return unknown,
                Ok(_) => {
                    Problem::error(Code::BadValue, format!("`{from}` has not ended here")).help("integrate after it")
                }
            },
        };
        self.at_value(&at.key("from"), problem);
        unknown
    }

    /// Checks a `use` and the pipeline that it names, and gives the type of its `outputs`.
    pub(super) fn used(&mut self, step: &Step, at: &KeyPath, path: &StepPath) -> Type {
        let with = at.key("with");
        let given = step.with.iter().flatten().map(|(name, value)| (name.as_str(), self.value(value, &with.key(name))));
        let given: HashMap<_, _> = given.collect();
        let Some(used) = self.loaded.uses.get(path) else { return of_run(Kind::Any) };
        let (inputs, file) = (&used.pipeline.inputs, step.r#use.as_deref().unwrap_or_default());

        let mut misspelt = self.loaded.damage.touches(&with) || self.loaded.damage.explains_missing(at, "with");
        for (name, value) in step.with.iter().flatten() {
            match inputs.get(name) {
                _ if used.damage.touches(&KeyPath::default().key("inputs")) => {}
                Some(input) => self.fits_input(input, value, &with.key(name)),
                None => {
                    misspelt = true;
                    let problem = Problem::error(Code::UnknownInput, format!("`{file}` has no input `{name}`"));
                    self.at_key(&with.key(name), problem.help(suggest(name, inputs.keys().map(String::as_str))));
                }
            }
        }
        let required =
            inputs.iter().filter(|(name, input)| input.default.is_none() && !given.contains_key(name.as_str()));
        for (name, _) in required.filter(|_| !misspelt) {
            let problem = Problem::error(Code::MissingInput, format!("`{file}` needs the input `{name}`"));
            self.at_value(&at.key("use"), problem.help(format!("add `with: {{{name}: …}}`")));
        }

        let mut inner = Checker::new(used, self.unit.child(path.as_str()), self.shapes, self.findings);
        inner.resources = self.resources.clone();
        if used.pipeline.inherit {
            (inner.scope.usage, inner.scope.lacks_caller) = (self.scope.usage.clone(), self.scope.lacks_caller);
        } else {
            let taken = used.pipeline.vars.iter().filter(|(_, value)| value.is_null());
            taken.for_each(|(name, _)| self.scope.usage.vars.note(Some(name)));
        }
        inner.declarations(&|name| given.get(name).cloned().unwrap_or_default());
        let outputs = inner.body();
        inner.end_let(&KeyPath::default());
        for input in self.scope.usage.worker_inputs.take() {
            let given = step.with.as_ref().and_then(|with| with.get(&input)?.as_str());
            self.scope.usage.workers.note(given.filter(|name| !crate::template::is_template(name)));
        }
        outputs
    }
}

/// The shortest way from the first of `group` back to itself.
fn shortest_cycle(needs: &[Vec<usize>], group: &[usize]) -> Vec<usize> {
    let (start, mut came_from) = (group[0], HashMap::new());
    let mut pending = std::collections::VecDeque::from([start]);
    while let Some(next) = pending.pop_front() {
        for &need in needs[next].iter().filter(|need| group.binary_search(need).is_ok()) {
            came_from.entry(need).or_insert_with(|| {
                pending.push_back(need);
                next
            });
        }
    }
    let back = std::iter::successors(came_from.get(&start).copied(), |step| came_from.get(step).copied());
    let mut cycle: Vec<_> = [start].into_iter().chain(back.take_while(|step| *step != start)).chain([start]).collect();
    cycle.reverse();
    cycle
}
