//! Checks the names of a `let`.
//!
//! A named expression reads `steps` where it is used, so it is checked there, once for each template that uses it. What
//! is wrong inside it is reported at its own place.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::scope::{RESERVED, Scope, Stage};
use super::{Checker, is_identifier};
use crate::pipeline::{Comprehension, Definition, Definitions, Loaded};
use crate::problem::{Code, KeyPath, Place, Problem, Problems, nearest};
use crate::template::analysis::{self, Analysis, Guard, Kind, Names, Type};

/// The longest chain of names that are defined by one another.
const DEEPEST: usize = 24;

/// The words of the template language, which cannot name a value.
const KEYWORDS: [&str; 15] =
    ["loop", "true", "false", "none", "True", "False", "None", "and", "or", "not", "in", "is", "if", "else", "self"];

/// The names that a pipeline has given: items, `round` and those of a `let`. Cloning shares them.
#[derive(Clone, Default)]
pub struct Locals<'a>(Option<Rc<Level<'a>>>);

/// A place in one of the pipelines. A part reads names that its caller's file defines.
#[derive(Clone)]
struct Cursor<'a> {
    file: &'a Loaded,
    at: KeyPath,
}

impl Cursor<'_> {
    fn key(&self, name: &str) -> Self {
        Self { file: self.file, at: self.at.key(name) }
    }
}

struct Level<'a> {
    outer: Locals<'a>,
    names: Given<'a>,
}

enum Given<'a> {
    Value(String, Type),
    /// With the place of the `let`, and for each of its names whether anything has read it.
    Let(&'a Definitions, Cursor<'a>, Vec<Cell<bool>>),
}

/// What checking one template has found out about the names that it reads.
#[derive(Default)]
pub struct Lookups {
    types: RefCell<HashMap<*const Definition, Type>>,
    /// The definitions that are being checked, outermost first, with their names.
    chain: RefCell<Vec<(*const Definition, String)>>,
    problems: RefCell<Problems>,
}

impl<'a> Locals<'a> {
    pub fn with_value(&self, name: &str, value: Type) -> Self {
        self.with(Given::Value(name.to_owned(), value))
    }

    fn with_let(&self, definitions: &'a Definitions, at: &Cursor<'a>) -> Self {
        self.with(Given::Let(definitions, at.clone(), vec![Cell::new(false); definitions.len()]))
    }

    fn with(&self, names: Given<'a>) -> Self {
        Self(Some(Rc::new(Level { outer: self.clone(), names })))
    }

    /// Innermost first.
    fn levels(&self) -> impl Iterator<Item = &Rc<Level<'a>>> {
        std::iter::successors(self.0.as_ref(), |level| level.outer.0.as_ref())
    }

    pub fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for level in self.levels() {
            match &level.names {
                Given::Value(name, _) if name == "inputs" => {}
                Given::Value(name, _) => names.push(name.as_str()),
                Given::Let(definitions, ..) => names.extend(definitions.keys().take(300).map(String::as_str)),
            }
        }
        names
    }

    /// The names of the innermost `let` that nothing has read.
    fn unread(&self) -> Vec<&'a str> {
        let Some(Given::Let(definitions, _, is_read)) = self.0.as_ref().map(|level| &level.names) else {
            return Vec::new();
        };
        let definitions: &'a Definitions = definitions;
        definitions.keys().zip(is_read).filter(|(_, is_read)| !is_read.get()).map(|(name, _)| name.as_str()).collect()
    }
}

/// What can be seen inside a definition: the names around it, and the steps where it is used.
struct Inside<'s, 'a> {
    scope: &'s Scope<'a>,
    locals: &'s Locals<'a>,
    /// What the conditions before it have made sure of.
    guards: &'s [Guard],
}

impl Names for Inside<'_, '_> {
    fn name(&self, name: &str) -> Result<Type, Problem> {
        self.scope.look_up(name, self.locals)
    }

    fn step(&self, id: &str) -> Result<Type, Problem> {
        self.scope.step(id).map_err(|problem| match self.scope.has_step(id) {
            true => {
                let message = format!("the step `{id}` cannot be seen from a place where this name is used");
                Problem { message, ..problem }
            }
            false => problem,
        })
    }

    fn is_guarded(&self, guard: &Guard) -> bool {
        self.guards.contains(guard) || self.scope.is_guarded(guard)
    }

    fn note_read(&self, name: &str, field: Option<&str>) {
        self.scope.note_read(name, field);
    }
}

impl<'a> Scope<'a> {
    /// The type of `name`, if it is one of `locals`.
    pub(super) fn local(&self, name: &str, locals: &Locals<'a>) -> Option<Result<Type, Problem>> {
        locals.levels().find_map(|level| match &level.names {
            Given::Value(known, value) => (known == name).then(|| Ok(value.clone())),
            Given::Let(definitions, at, is_read) => {
                let definitions: &'a Definitions = definitions;
                let (index, _, definition) = definitions.get_full(name)?;
                is_read[index].set(true);
                Some(self.named(name, definition, &at.key(name), Locals(Some(Rc::clone(level)))))
            }
        })
    }

    fn named(
        &self,
        name: &str,
        definition: &'a Definition,
        at: &Cursor<'a>,
        locals: Locals<'a>,
    ) -> Result<Type, Problem> {
        if self.stage < Stage::Plan {
            return Err(too_early(name));
        }
        let id = std::ptr::from_ref(definition);
        if let Some(known) = self.lookups.types.borrow().get(&id) {
            return Ok(known.clone());
        }
        self.refuse_cycle(name, id)?;
        self.lookups.chain.borrow_mut().push((id, name.to_owned()));
        let found = match definition {
            Definition::Expression(text) => self.analyse(analysis::expression, text, at, &locals, &[]).gives,
            Definition::List(list) => self.comprehension(list, at, &locals),
        };
        self.lookups.chain.borrow_mut().pop();
        self.lookups.types.borrow_mut().insert(id, found.clone());
        Ok(found)
    }

    fn refuse_cycle(&self, name: &str, id: *const Definition) -> Result<(), Problem> {
        let chain = self.lookups.chain.borrow();
        if let Some(start) = chain.iter().position(|(known, _)| *known == id) {
            let names: Vec<_> = chain[start..].iter().map(|(_, name)| name.as_str()).chain([name]).collect();
            let problem = Problem::error(Code::Cycle, format!("`{name}` is defined by itself: {}", names.join(" → ")));
            return Err(problem.help("give the new value a name of its own"));
        }
        if chain.len() >= DEEPEST {
            let message = format!("names are defined by one another deeper than the limit of {DEEPEST}");
            return Err(Problem::error(Code::Limit, message).help("write some of them out"));
        }
        Ok(())
    }

    fn comprehension(&self, list: &'a Comprehension, at: &Cursor<'a>, outer: &Locals<'a>) -> Type {
        let source = self.analyse(analysis::expression, &list.r#in, &at.key("in"), outer, &[]).gives;
        let is_scalar = matches!(source.kind, Kind::Bool | Kind::Number | Kind::Text | Kind::Choice(_));
        if let Some(noun) = source.kind.noun().filter(|_| is_scalar) {
            let problem = Problem::error(Code::WrongType, format!("`in` must be a list, but this gives {noun}"));
            let problem = problem.help("put it in brackets, or split it with `| split` or `| lines`");
            self.lookups.problems.borrow_mut().push(at.file.locate(problem, &at.at.key("in")));
        }
        let item = if is_scalar { source.giving(Kind::Any) } else { source.element() };
        let locals = outer.with_value(&list.each, item.clone()).with_let(&list.r#let, &at.key("let"));
        let condition = list.r#where.as_ref();
        let condition = condition.map(|text| self.analyse(analysis::condition, text, &at.key("where"), &locals, &[]));
        let guards = Vec::from_iter(condition.unwrap_or_default().guards);
        let select = list.select.as_ref();
        let selected = select.map(|text| self.analyse(analysis::expression, text, &at.key("select"), &locals, &guards));
        for name in locals.unread() {
            drop(self.local(name, &locals));
        }
        Type::list(selected.map_or(item, |selected| selected.gives))
    }

    /// Analyses one expression of a definition.
    fn analyse(
        &self,
        analyse: fn(&str, &dyn Names) -> Analysis,
        text: &str,
        Cursor { file, at }: &Cursor<'a>,
        locals: &Locals<'a>,
        guards: &[Guard],
    ) -> Analysis {
        let mut found = analyse(text, &Inside { scope: self, locals, guards });
        if file.damage.covers(at) {
            return Analysis::default();
        }
        let place = |(bytes, problem)| file.origins.locate(problem, Place::Within(at.clone(), bytes));
        self.lookups.problems.borrow_mut().extend(found.problems.drain(..).map(place));
        found
    }
}

impl<'a> Checker<'a> {
    /// Makes the names of the `let` in the map at `owner` visible, until [`Checker::end_let`].
    pub(super) fn begin_let(&mut self, definitions: &'a Definitions, owner: &KeyPath) {
        let at = owner.key("let");
        self.check_names(definitions, &at);
        self.scope.locals = self.scope.locals.with_let(definitions, &Cursor { file: self.loaded, at });
    }

    /// Ends the innermost `let`. The names that nothing has used are checked now.
    pub(super) fn end_let(&mut self, owner: &KeyPath) {
        let locals = self.scope.locals.clone();
        let unread = locals.unread();
        let stage = self.scope.stage;
        (self.scope.stage, self.scope.sees_all_steps) = (Stage::Run, true);
        for name in &unread {
            drop(self.scope.local(name, &locals));
        }
        self.report_lookups();
        (self.scope.stage, self.scope.sees_all_steps) = (stage, false);
        for name in &unread {
            let others = locals.names().into_iter().filter(|other| !unread.contains(other));
            self.note_unused(&owner.key("let").key(name), &format!("the name `{name}`"), nearest(name, others));
        }
        self.scope.locals = locals.0.map(|level| level.outer.clone()).unwrap_or_default();
    }

    /// Reports what is wrong inside the definitions that the last template read.
    pub(super) fn report_lookups(&mut self) {
        self.scope.lookups.types.get_mut().clear();
        self.findings.problems.append(self.scope.lookups.problems.get_mut());
    }

    fn check_names(&mut self, definitions: &Definitions, at: &KeyPath) {
        for (name, definition) in definitions {
            let at = at.key(name);
            if let Some(problem) = bad_name(name) {
                self.at_key(&at, problem);
            }
            if let Definition::List(list) = definition {
                if let Some(problem) = bad_name(&list.each) {
                    self.at_value(&at.key("each"), problem);
                }
                self.check_names(&list.r#let, &at.key("let"));
            }
        }
    }
}

pub fn too_early(name: &str) -> Problem {
    Problem::error(Code::PlanTime, format!("`{name}` is not known yet"))
        .help("this is settled before the names of `let`; write the expression out here")
}

fn bad_name(name: &str) -> Option<Problem> {
    let is_taken = RESERVED.contains(&name)
        || KEYWORDS.contains(&name)
        || ["models", "conflicts", "conflicting_commits"].contains(&name);
    (is_taken || !is_identifier(name)).then(|| {
        Problem::error(Code::BadName, format!("a value cannot be called `{name:.60}`"))
            .help("use letters, digits and `_`, and no name that templates already have")
    })
}
