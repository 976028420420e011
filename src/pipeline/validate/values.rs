//! The values that a pipeline declares: its `vars` and its `inputs`.

use std::rc::Rc;

use serde_json::Value;

use super::commands::{SHELL_HELP, names_ours};
use super::{Checker, Want, fixed};
use crate::pipeline::{Input, InputKind, Setting};
use crate::policy::Globs;
use crate::problem::{Code, KeyPath, Place, Problem, suggest};
use crate::template::analysis::{Kind, Origin, Trust, Type, stray_template};
use crate::template::is_template;

impl Checker<'_> {
    pub(super) fn vars(&mut self) -> Type {
        let (vars, at) = (&self.loaded.pipeline.vars, KeyPath::default().key("vars"));
        let callers = self.resources.vars.clone();
        let vars = vars.iter().map(|(name, value)| match (value, &callers.kind) {
            (Value::Null, Kind::Record(callers)) => (name, callers.get(name).cloned().unwrap_or_default()),
            _ => (name, self.constant(value, &at.key(name))),
        });
        let vars = Type::record(vars);
        self.unless_damaged("vars", vars)
    }

    /// The type of a var. One that looks like a template is flawed as a command, and suspect as anything else.
    fn constant(&mut self, value: &Value, at: &KeyPath) -> Type {
        let flawed = |kind, problem: Problem, place| {
            Type::new(
                kind,
                Trust { flaw: Some(Rc::new(self.loaded.origins.locate(problem, place))), ..Trust::default() },
            )
        };
        let kind = match value {
            Value::Null => Kind::Any,
            Value::Bool(_) => Kind::Bool,
            Value::Number(_) => Kind::Number,
            Value::String(text) => {
                let Some(bytes) = stray_template(text, &|name| names_ours(name, &[])) else {
                    return Type::new(Kind::Text, Trust::default());
                };
                let problem =
                    Problem::error(Code::UnsafeCommand, "a command in `vars` is never a template").help(SHELL_HELP);
                let text = flawed(Kind::Text, problem, Place::Within(at.clone(), bytes.clone()));
                let problem =
                    Problem::warning(Code::NeverRendered, "`vars` are constants, so this stays as it is written");
                self.within(at, bytes, problem.help("write the template where the value is used"));
                return text;
            }
            Value::Array(items) => {
                let items = items.iter().enumerate().map(|(index, item)| self.constant(item, &at.index(index)));
                return Type::list(Type::any_of(items).unwrap_or_default());
            }
            Value::Object(map) if map.get("run").is_some_and(|run| run.get("from").is_some()) => {
                let problem =
                    Problem::error(Code::UnsafeCommand, "a command in `vars` cannot have a `from` of its own");
                return flawed(Kind::Any, problem.help("write the command out"), Place::Value(at.key("run")));
            }
            Value::Object(map) if map.is_empty() => Kind::Map(Rc::default()),
            Value::Object(map) => {
                return Type::record(map.iter().map(|(key, value)| (key, self.constant(value, &at.key(key)))));
            }
        };
        Type::new(kind, Trust::default())
    }

    /// Checks a list of globs, and warns of ones that match nothing: they would guard or cover nothing, silently.
    pub(super) fn globs<'s>(&mut self, at: &KeyPath, key: &str, setting: impl Into<Option<&'s Setting<Globs>>>) {
        let setting = setting.into();
        self.setting(at, key, setting, Want::List);
        let (Some(globs), at) = (fixed(setting), at.key(key)) else { return };
        for (index, glob) in globs.patterns().iter().enumerate() {
            if glob.split('/').any(|part| part == "..") {
                let problem =
                    Problem::warning(Code::NoEffect, format!("`{glob}` matches nothing, because of its `..`"));
                self.at_value(&at.index(index), problem.help("write the path from the top of the workspace"));
            }
        }
        if !globs.is_empty() && globs.patterns().iter().all(|glob| glob.starts_with('!')) {
            let problem =
                Problem::warning(Code::NoEffect, format!("`{key}` matches nothing: `!` only takes matches out"));
            self.at_value(&at.index(0), problem.help("for all other files, put \"**\" first"));
        }
    }

    /// Checks an input, and says where its default comes from.
    pub(super) fn input(&mut self, input: &Input, at: &KeyPath) -> Trust {
        let sure_of_kind = !self.loaded.damage.covers(&at.key("type"));
        if input.kind == InputKind::Choice && input.options.is_empty() {
            self.missing(at, "options", "a `choice` needs `options`", "list them, as in `options: [small, large]`");
        } else if input.kind != InputKind::Choice && !input.options.is_empty() && sure_of_kind {
            self.at_key(
                &at.key("options"),
                Problem::error(Code::MisplacedKey, "only a `choice` has `options`").help("add `type: choice`"),
            );
        }
        let Some(default) = &input.default else { return Trust::default() };
        if sure_of_kind {
            self.fits_input(input, default, &at.key("default"));
        }
        self.value(default, &at.key("default")).trust
    }

    /// Holds a value that is written out against an input's type.
    pub(super) fn fits_input(&mut self, input: &Input, value: &Value, at: &KeyPath) {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        let options = || input.options.iter().map(|option| &**option);
        let fits = match (input.kind, value) {
            (_, Value::Null) => true,
            (_, Value::String(_)) if is_template(&text) => true,
            (InputKind::Map, Value::Object(_) | Value::String(_))
            | (InputKind::List, Value::Array(_) | Value::String(_)) => true,
            (InputKind::Map | InputKind::List, _) | (_, Value::Array(_) | Value::Object(_)) => false,
            (InputKind::String | InputKind::Path, _) => true,
            (InputKind::Int, _) => text.parse::<i64>().is_ok(),
            (InputKind::Number, _) => text.parse::<f64>().is_ok(),
            (InputKind::Bool, _) => {
                ["true", "false", "yes", "no", "on", "off", "1", "0"].contains(&&*text.to_lowercase())
            }
            (InputKind::Choice, _) => {
                input.options.is_empty() || options().any(|option| option.eq_ignore_ascii_case(&text))
            }
        };
        if !fits {
            let help = if input.kind == InputKind::Choice {
                suggest(&text, options())
            } else {
                "change the value, or the input's `type`".to_owned()
            };
            let problem =
                Problem::error(Code::BadValue, format!("`{text:.60}` does not fit an input of type `{}`", input.kind));
            self.at_value(at, problem.help(help));
        }
    }
}

/// The type of an input that is `given` a value, and whose default has the trust `default`.
///
/// `type: list` and `type: map` say nothing of what is inside, so such an input has the type that its caller gives it.
pub fn input_type(input: &Input, given: Type, default: &Trust) -> Type {
    let has_declared_kind = match (input.kind, &given.kind) {
        (InputKind::List, Kind::List(_)) | (InputKind::Map, Kind::Map(_)) => true,
        (InputKind::Map, Kind::Record(fields)) => fields.names().next().is_some(),
        _ => false,
    };
    // A caller that gives `none` gets the default, so no part of the value is more trusted than that.
    if has_declared_kind && default.origin == Origin::Configuration && default.flaw.is_none() {
        return given;
    }
    let trust = given.trust.and(default);
    let any = || Rc::new(Type::new(Kind::Any, trust.clone()));
    let kind = match input.kind {
        InputKind::Choice if !input.options.is_empty() => {
            Kind::Choice(input.options.iter().map(|option| option.0.clone()).collect())
        }
        InputKind::String | InputKind::Path | InputKind::Choice => Kind::Text,
        InputKind::Int | InputKind::Number => Kind::Number,
        InputKind::Bool => Kind::Bool,
        InputKind::Map => Kind::Map(any()),
        InputKind::List => Kind::List(any()),
    };
    Type::new(kind, trust)
}
