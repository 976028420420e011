//! The mistakes that a well-formed pipeline can still have: names, references, commands, and keys with no effect.
//!
//! One walk takes the steps in the order in which they run, with a [`Scope`] of what each can see. A used pipeline is
//! checked where it is used, because what it is given decides what it may do.

mod commands;
mod compound;
mod definitions;
mod fork;
mod keys;
mod publish;
mod scope;
mod shapes;
mod steps;
mod top;
mod unused;
mod values;
mod workers;

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use self::scope::Scope;
use self::shapes::Shapes;
use self::top::Resources;
use super::{Loaded, Loop, References, Setting, Template};
use crate::ids::StepPath;
use crate::problem::{Code, KeyPath, Place, Problem, Problems};
use crate::template::analysis::{self, Analysis, Kind, Type};

#[derive(Default)]
pub struct Findings {
    pub problems: Problems,
    pub references: References,
    /// Reported only if there is no error, which may be why something is not used.
    unused: Problems,
}

/// `is_whole` says that all of the pipeline could be read.
pub fn check(loaded: &Loaded, is_whole: bool) -> Findings {
    let mut findings = Findings::default();
    Checker::new(loaded, StepPath::default(), &Shapes::new(), &mut findings).root();
    let problems = &mut findings.problems;
    if is_whole && !problems.iter().any(Problem::is_error) {
        problems.append(&mut findings.unused);
    }

    // A part that is used twice is checked twice, and a warning adds nothing to an error at the same place.
    let place = |problem: &Problem| (problem.source.as_ref().map(|source| source.name.clone()), problem.place.clone());
    let errors: HashSet<_> = problems.iter().filter(|problem| problem.is_error()).map(place).collect();
    let mut earlier = HashSet::new();
    problems.retain(|one| {
        (one.is_error() || !errors.contains(&place(one))) && earlier.insert((place(one), one.code, one.message.clone()))
    });
    findings
}

/// Checks one pipeline.
struct Checker<'a> {
    loaded: &'a Loaded,
    /// The definition path of the `use` step that `loaded` belongs to.
    unit: StepPath,
    shapes: &'a Shapes,
    findings: &'a mut Findings,
    scope: Scope<'a>,
    resources: Resources<'a>,
    /// The loop whose earlier rounds a step can continue.
    nearest_loop: Option<&'a Loop>,
}

/// What a setting's template must give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Want {
    Text,
    Number,
    Bool,
    List,
    Map,
}

impl Want {
    fn noun(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Number => "a number",
            Self::Bool => "a boolean",
            Self::List => "a list",
            Self::Map => "a map",
        }
    }
}

impl<'a> Checker<'a> {
    fn new(loaded: &'a Loaded, unit: StepPath, shapes: &'a Shapes, findings: &'a mut Findings) -> Self {
        let scope = Scope::new(loaded, shapes.planned_run.clone());
        Self { loaded, unit, shapes, findings, scope, resources: Resources::default(), nearest_loop: None }
    }

    fn report(&mut self, problem: Problem, place: Place) {
        if let Place::Key(path) | Place::Value(path) | Place::Within(path, _) = &place
            && self.loaded.damage.covers(path)
        {
            return;
        }
        self.findings.problems.push(self.loaded.origins.locate(problem, place));
    }

    fn at_key(&mut self, at: &KeyPath, problem: Problem) {
        self.report(problem, Place::Key(at.clone()));
    }

    fn at_value(&mut self, at: &KeyPath, problem: Problem) {
        self.report(problem, Place::Value(at.clone()));
    }

    fn within(&mut self, at: &KeyPath, bytes: Range<usize>, problem: Problem) {
        self.report(problem, Place::Within(at.clone(), bytes));
    }

    /// Reports that the map at `at` lacks `key`, unless it was there under another spelling or in another place.
    fn missing(&mut self, at: &KeyPath, key: &str, message: &str, help: &str) {
        let damage = &self.loaded.damage;
        if !damage.explains_missing(at, key) && !damage.covers(&at.key(key)) {
            self.at_key(at, Problem::error(Code::MissingKey, message).help(help));
        }
    }

    fn take(&mut self, at: &KeyPath, mut found: Analysis) -> Analysis {
        found.problems.drain(..).for_each(|(bytes, problem)| self.within(at, bytes, problem));
        self.report_lookups();
        if self.loaded.damage.covers(at) { Analysis::default() } else { found }
    }

    fn template(&mut self, text: &str, at: &KeyPath) -> Type {
        self.take(at, analysis::template(text, &self.scope)).gives
    }

    /// Checks the templates of some keys of the map at `at`.
    fn templates<const N: usize>(&mut self, at: &KeyPath, keys: [(&str, Option<&Template>); N]) {
        for (key, text) in keys {
            text.inspect(|text| drop(self.template(text, &at.key(key))));
        }
    }

    fn expression(&mut self, text: &str, at: &KeyPath) -> Type {
        self.take(at, analysis::expression(text, &self.scope)).gives
    }

    fn condition(&mut self, text: &str, at: &KeyPath) -> Analysis {
        self.take(at, analysis::condition(text, &self.scope))
    }

    /// A value in which every text is a template.
    fn value(&mut self, value: &Value, at: &KeyPath) -> Type {
        match value {
            Value::String(text) => self.template(text, at),
            Value::Array(items) => {
                let items = items.iter().enumerate().map(|(index, item)| self.value(item, &at.index(index)));
                Type::list(Type::any_of(items).unwrap_or_default())
            }
            Value::Object(map) => Type::record(map.iter().map(|(key, value)| (key, self.value(value, &at.key(key))))),
            _ => Type::default(),
        }
    }

    /// Checks the setting `key` of the map at `at`, and gives its type if it is a template.
    fn setting<'s, T: 's>(
        &mut self,
        at: &KeyPath,
        key: &str,
        setting: impl Into<Option<&'s Setting<T>>>,
        want: Want,
    ) -> Type {
        let Some(Setting::Template(written)) = setting.into() else { return Type::default() };
        let at = at.key(key);
        let gives = self.value(written, &at);
        self.expect(&gives, want, key, &at);
        gives
    }

    fn expect(&mut self, gives: &Type, want: Want, key: &str, at: &KeyPath) {
        let Some(noun) =
            gives.kind.noun().filter(|noun| *noun != want.noun() && !matches!(gives.kind, Kind::Nothing(_)))
        else {
            return;
        };
        let help = match want {
            Want::List if noun == "a map" => "for its entries, add `| items | list`",
            Want::List => "put it in brackets; a template keeps its type only if it is exactly \"{{ expr }}\"",
            Want::Text => "a duration needs its unit, as in \"{{ minutes }}m\"",
            _ => "a template keeps its type only if it is exactly \"{{ expr }}\"; `| int` and `| bool` convert",
        };
        let problem =
            Problem::error(Code::WrongType, format!("`{key}` must be {}, but this gives {noun}", want.noun()));
        self.at_value(at, problem.help(help));
    }
}

/// The value of a setting that is no template.
fn fixed<'s, T>(setting: impl Into<Option<&'s Setting<T>>>) -> Option<&'s T> {
    match setting.into()? {
        Setting::Fixed(value) => Some(value),
        Setting::Template(_) => None,
    }
}

/// The items of a list of names that are written out, with their places.
fn literals(setting: Option<&Setting<Vec<String>>>) -> Vec<(usize, &str)> {
    match setting {
        Some(Setting::Fixed(names)) => names.iter().map(String::as_str).enumerate().collect(),
        Some(Setting::Template(Value::Array(items))) => {
            let texts = items.iter().enumerate().filter_map(|(index, item)| Some((index, item.as_str()?)));
            texts.filter(|(_, text)| !crate::template::is_template(text)).collect()
        }
        _ => Vec::new(),
    }
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
