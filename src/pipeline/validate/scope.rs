//! What can be seen from one place in a pipeline, and why the rest cannot.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::definitions::{Locals, Lookups, too_early};
use super::fork::Fork;
use super::unused::Usage;
use crate::pipeline::{Loaded, Step};
use crate::problem::{Code, KeyPath, Problem, nearest, suggest};
use crate::template::analysis::{Guard, Kind, Names, Type};

/// The names that the language gives meaning to.
pub const RESERVED: [&str; 7] = ["inputs", "vars", "data", "steps", "run", "round", "earlier"];

/// When a template is rendered. Each sees what the ones before it see.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Before data is read.
    Sources,
    /// Before earlier runs are looked up.
    Inputs,
    Plan,
    Run,
}

/// A step that later ones can refer to.
pub struct EarlierStep<'a> {
    pub step: &'a Step,
    pub shape: Type,
    /// The branch that it is in of each `parallel` around it.
    branches: Vec<usize>,
    /// Where it is written, if it has items.
    list_at: Option<KeyPath>,
    /// During the run, an earlier step with the same id may be seen in its place.
    is_uncertain: bool,
}

pub struct Scope<'a> {
    pub loaded: &'a Loaded,
    pub stage: Stage,
    /// The names of the language, innermost last.
    pub names: Vec<(String, Type)>,
    pub locals: Locals<'a>,
    pub lookups: Lookups,
    pub usage: Rc<Usage>,
    pub planned_run: Type,
    pub guards: Vec<HashSet<Guard>>,
    /// It is not known where the template will be rendered, so any name may exist.
    pub open: bool,
    /// It is not known where the template will be rendered, so any step of the pipeline may be visible.
    pub sees_all_steps: bool,
    /// It is a part that is checked by itself, so its caller may define any name.
    pub lacks_caller: bool,
    earlier: Vec<EarlierStep<'a>>,
    by_id: HashMap<&'a str, Vec<usize>>,
    forks: Vec<Fork>,
    /// Every id of the pipeline, with the `for_each` that hides it. Only a mistake needs this.
    everywhere: OnceCell<HashMap<&'a str, Option<&'a str>>>,
}

impl<'a> Scope<'a> {
    pub fn new(loaded: &'a Loaded, planned_run: Type) -> Self {
        let (names, guards, earlier, by_id, forks, everywhere) = Default::default();
        let (locals, lookups, usage, open, sees_all_steps, lacks_caller) = Default::default();
        let stage = Stage::Plan;
        Self {
            loaded,
            stage,
            names,
            locals,
            lookups,
            usage,
            planned_run,
            guards,
            open,
            sees_all_steps,
            lacks_caller,
            earlier,
            by_id,
            forks,
            everywhere,
        }
    }

    pub fn show(&mut self, step: &'a Step, at: &KeyPath, shape: Type) {
        self.by_id.entry(&step.id).or_default().push(self.earlier.len());
        let branches = self.forks.iter().map(|fork| fork.current()).collect();
        let list_at = (step.for_each.is_some() || step.integrate.is_some()).then(|| at.clone());
        self.earlier.push(EarlierStep { step, shape, branches, list_at, is_uncertain: !self.forks.is_empty() });
    }

    /// A mark for [`Scope::since`] and [`Scope::hide`].
    pub fn mark(&self) -> usize {
        self.earlier.len()
    }

    /// The steps shown since `mark`, as a map by their ids.
    pub fn since(&self, mark: usize) -> Type {
        Type::record(self.earlier[mark..].iter().map(|earlier| (earlier.step.id.as_str(), earlier.shape.clone())))
    }

    /// Notes that the steps shown since `mark` need not be reached.
    pub fn make_uncertain(&mut self, mark: usize) {
        self.earlier[mark..].iter_mut().for_each(|earlier| earlier.is_uncertain = true);
    }

    pub fn hide(&mut self, mark: usize) {
        for earlier in self.earlier.drain(mark..) {
            self.by_id.get_mut(earlier.step.id.as_str()).map(Vec::pop);
        }
    }

    pub fn fork(&mut self, needs: Vec<Vec<usize>>) {
        self.forks.push(Fork::new(needs));
    }

    pub fn enter_branch(&mut self, branch: usize) {
        self.forks.last_mut().into_iter().for_each(|fork| fork.enter(branch));
    }

    /// Ends the innermost `parallel`, which began at `mark`. What follows sees all its branches.
    pub fn join(&mut self, mark: usize) {
        self.forks.pop();
        self.earlier[mark..].iter_mut().for_each(|earlier| earlier.branches.truncate(self.forks.len()));
    }

    /// The nearest earlier step with this id.
    pub fn find(&self, id: &str) -> Option<&EarlierStep<'a>> {
        self.visible(id).next()
    }

    /// The places of the steps that `steps.ID.items` can mean here.
    pub fn lists_called(&self, id: &str) -> Vec<KeyPath> {
        let mut places = Vec::new();
        for earlier in self.visible(id).filter(|earlier| !is_enclosing(earlier)) {
            places.extend(earlier.list_at.clone());
            if !earlier.is_uncertain {
                break;
            }
        }
        places
    }

    /// The earlier steps with this id, nearest first.
    fn visible<'s>(&'s self, id: &str) -> impl Iterator<Item = &'s EarlierStep<'a>> + use<'s, 'a> {
        let is_visible = |earlier: &&EarlierStep| {
            self.forks.iter().zip(&earlier.branches).all(|(fork, &branch)| fork.has_waited_for(branch))
        };
        self.by_id.get(id).into_iter().flatten().rev().map(|&index| &self.earlier[index]).filter(is_visible)
    }

    fn everywhere(&self) -> &HashMap<&'a str, Option<&'a str>> {
        self.everywhere.get_or_init(|| {
            let pipeline = &self.loaded.pipeline;
            let mut pending: Vec<_> =
                pipeline.phases.iter().chain(&pipeline.checkpoint).map(|step| (step, None)).collect();
            let mut all = HashMap::new();
            while let Some((step, hidden_by)) = pending.pop() {
                all.insert(step.id.as_str(), hidden_by);
                let hidden_by = step.for_each.as_ref().map(|_| step.id.as_str()).or(hidden_by);
                pending.extend(step.children().map(|child| (child, hidden_by)));
            }
            all
        })
    }

    /// Whether the pipeline has a step with this id anywhere.
    pub fn has_step(&self, id: &str) -> bool {
        self.everywhere().contains_key(id)
    }

    /// The type of a name, where the pipeline itself has given `locals`.
    pub fn look_up(&self, name: &str, locals: &Locals<'a>) -> Result<Type, Problem> {
        let (known_from, why) = match name {
            "run" if self.stage < Stage::Run => return Ok(self.planned_run.clone()),
            "steps" | "round" => (Stage::Run, "this is settled at plan time, from `inputs`, `vars` and `data`"),
            "earlier" => (Stage::Plan, "earlier runs are looked up only after this is settled"),
            "data" => (
                Stage::Inputs,
                "a source can depend on `inputs` and `vars`; to follow one file to another, use a `read` step",
            ),
            _ => (Stage::Sources, ""),
        };
        if self.stage < known_from {
            return Err(Problem::error(Code::PlanTime, format!("`{name}` is not known yet")).help(why));
        }
        // A name that a part has from its caller sees the caller's inputs.
        if name == "inputs"
            && let Some(found) = self.local(name, locals)
        {
            return found;
        }
        if let Some((_, found)) = self.names.iter().rev().find(|(known, _)| known == name) {
            return Ok(found.clone());
        }
        if let Some(found) = self.local(name, locals) {
            return found;
        }
        if self.stage < Stage::Plan && self.loaded.pipeline.r#let.contains_key(name) {
            return Err(too_early(name));
        }
        if self.open || self.lacks_caller || self.loaded.damage.explains_missing_name() {
            return Ok(Type::default());
        }
        let names = || self.names.iter().map(|(name, _)| name.as_str()).chain(locals.names());
        let (pipeline, is_step) = (&self.loaded.pipeline, self.by_id.contains_key(name));
        let holders = [
            ("inputs", pipeline.inputs.contains_key(name)),
            ("vars", pipeline.vars.contains_key(name)),
            ("data", pipeline.data.contains_key(name)),
            ("steps", is_step),
        ];
        let help = match (name, holders.iter().find(|(_, holds)| *holds)) {
            (_, Some((holder, _))) => format!("did you mean `{holder}.{name}`?"),
            ("round", _) => "only the steps of a `loop` see it; pass it to a used pipeline in `with`".to_owned(),
            ("null" | "nil", _) => "write `none`".to_owned(),
            ("env" | "secrets", _) => {
                "templates cannot read the environment; a command reads `$NAME` itself".to_owned()
            }
            ("yes" | "no" | "on" | "off", _) => "write `true` or `false`".to_owned(),
            _ if nearest(name, names()).is_some() => suggest(name, names()),
            _ => format!("{}; text needs quotes", suggest(name, names())),
        };
        Err(Problem::error(Code::UnknownName, format!("there is no `{name}` here")).help(help))
    }
}

impl Names for Scope<'_> {
    fn name(&self, name: &str) -> Result<Type, Problem> {
        self.look_up(name, &self.locals)
    }

    fn note_read(&self, name: &str, field: Option<&str>) {
        if name == "vars" {
            self.usage.vars.note(field);
        }
    }

    fn step(&self, id: &str) -> Result<Type, Problem> {
        if let Some(earlier) = self.find(id) {
            return Ok(earlier.shape.clone());
        }
        let may_be_visible = self.open || self.sees_all_steps && self.has_step(id);
        if may_be_visible || self.loaded.damage.lost_step(id) || self.everywhere().contains_key("") {
            return Ok(Type::default());
        }
        let help = match self.everywhere().get(id) {
            None => {
                let recent = self.earlier.iter().rev().take(300).map(|earlier| earlier.step.id.as_str());
                let visible: indexmap::IndexSet<_> = recent.collect();
                return Err(
                    Problem::error(Code::UnknownStep, format!("there is no step `{id}`")).help(suggest(id, visible))
                );
            }
            Some(Some(each)) if self.find(each).is_some_and(|earlier| !is_enclosing(earlier)) => {
                format!("it runs for each item of `{each}`; read `steps.{each}.items[0].steps.{id}`")
            }
            _ if !self.forks.is_empty() => {
                "a step sees those before it, and in a `parallel` only the siblings that it `needs`".to_owned()
            }
            _ if self.name("round").is_ok() => {
                format!("a step sees only those before it; the last round's is `round.history[-1].steps.{id}`")
            }
            _ => "a step sees only those before it; move one of them".to_owned(),
        };
        Err(Problem::error(Code::UnknownStep, format!("the step `{id}` cannot be seen from here")).help(help))
    }

    fn is_guarded(&self, guard: &Guard) -> bool {
        self.guards.iter().any(|guards| guards.contains(guard))
    }
}

/// Whether the step is still running where it is seen.
pub fn is_enclosing(earlier: &EarlierStep) -> bool {
    matches!(&earlier.shape.kind, Kind::Record(fields) if fields.get("summary").is_none())
}
