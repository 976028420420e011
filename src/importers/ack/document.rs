//! One of the two YAML files while it is checked: its value, and the problems found in it so far.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::placeholder;
use crate::problem::{Code, Key, KeyPath, Place, Problem, Problems, Source};
use crate::yaml;

/// Words that ask for more than a worker can have, in a key or a value of the routing.
const UNSAFE: [&str; 7] = ["yolo", "bypass", "danger", "fullaccess", "nosandbox", "disablesandbox", "skippermission"];
/// Words of a key that would say freely what is started, or where.
const FREE: [&str; 22] = [
    "command",
    "commands",
    "cmd",
    "shell",
    "script",
    "arg",
    "args",
    "argv",
    "arguments",
    "flags",
    "executable",
    "program",
    "binary",
    "bin",
    "env",
    "environment",
    "cwd",
    "dir",
    "directory",
    "workdir",
    "force",
    "entrypoint",
];

pub struct Document {
    source: Arc<Source>,
    pub value: Value,
    pub problems: Problems,
}

impl Document {
    pub fn parse(source: Arc<Source>) -> Result<Self, Problem> {
        let mut value = yaml::parse(&source)?;
        if !value.is_object() {
            let problem = Problem::error(Code::AckStructure, "this file must be a map of keys");
            return Err(problem.help("`runner init ack` in an empty folder shows a new one").at(&source, Place::File));
        }
        yaml::drop_keys(&mut value, |value| value.is_null() || value == "");
        Ok(Self { source, value, problems: Problems::new() })
    }

    /// Warns of each key of the map at `at` that was `meant` to be another.
    pub fn warn_of_slips(&mut self, at: &KeyPath, code: Code, meant: impl Fn(&str) -> Option<&'static str>) {
        let keys = at.find(&self.value).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
        let slips: Vec<_> =
            keys.filter_map(|key| Some((key.clone(), meant(key).filter(|meant| meant != key)?))).collect();
        for (key, meant) in slips {
            let slip = Problem::warning(code, format!("`{key}` is kept, but has no effect"));
            self.add(&at.key(&key), slip.help(format!("did you mean `{meant}`?")));
        }
    }

    /// The file as its type. After a mistake the part that holds it is left out, so that the next one is found too.
    pub fn typed<T: DeserializeOwned>(&mut self) -> Option<T> {
        let (mut value, mut removed, before) = (self.value.clone(), Vec::<KeyPath>::new(), self.problems.len());
        loop {
            let mut problem = match yaml::typed(value.clone(), &self.source, Code::AckStructure) {
                Ok(typed) => return Some(typed).filter(|_| self.problems.len() == before),
                Err(problem) => problem,
            };
            let Place::Value(at) = &mut problem.place else { return None };
            let item = match at.0[..] {
                [ref list, Key::Index(index), ..] => Some((KeyPath(vec![list.clone()]), index)),
                _ => None,
            };
            // Mistakes are found in order, so every item that was left out of this list came before this one.
            if let Some((list, index)) = &item {
                at.0[1] = Key::Index(index + removed.iter().filter(|other| *other == list).count());
            }
            self.problems.push(problem);
            let (list, index) = item.filter(|_| removed.len() < 20)?;
            list.find_mut(&mut value)?.as_array_mut()?.remove(index);
            removed.push(list);
        }
    }

    pub fn add(&mut self, at: &KeyPath, problem: Problem) {
        self.problems.push(problem.at(&self.source, Place::Value(at.clone())));
    }

    pub fn is_refused(&self, at: &KeyPath) -> bool {
        self.problems
            .iter()
            .any(|problem| problem.code == Code::AckRefused && problem.place == Place::Value(at.clone()))
    }

    /// Reports text that is nothing but `<…>`, and under `project` any that holds one. What runs recorded is exempt.
    pub fn find_placeholders(&mut self) {
        let mut found = Vec::new();
        visit(&self.value, KeyPath::default(), &mut |at, value| {
            let under = |name: &str| at.0.iter().any(|key| matches!(key, Key::Name(key) if key == name));
            let Some(text) = value.as_str().filter(|_| !under("evidence") && !under("workerReceipts")) else { return };
            let left = placeholder::find(text).filter(|range| range.len() == text.trim().len() || under("project"));
            found.extend(left.map(|range| (at.clone(), placeholder::problem(&text[range]))));
        });
        found.into_iter().for_each(|(at, problem)| self.add(&at, problem));
    }

    /// Refuses whatever under `at` asks for a free command line or for more rights. It looks at the file as written,
    /// because an unknown key is exactly what such a request would be. `is_ours` picks the places that are
    /// exempt, such as the names of profiles.
    pub fn refuse_free_launch(&mut self, at: &KeyPath, is_ours: impl Fn(&[Key]) -> bool) {
        let Some(value) = at.find(&self.value) else { return };
        let mut found: Vec<(KeyPath, String)> = Vec::new();
        visit(value, at.clone(), &mut |path, value| {
            let key = match &path.0[at.0.len()..] {
                below if below.is_empty() || is_ours(below) => return,
                [.., Key::Name(key)] => key.as_str(),
                _ => "",
            };
            let said = value.as_str().map_or(value.to_string(), str::to_owned);
            let is_unsafe = |text: &str| UNSAFE.iter().any(|word| words(text).concat().contains(word));
            let is_off = ["false", "off", "no", "none", "disabled", "disable"].contains(&said.to_lowercase().as_str());
            let is_prose = matches!(path.0.last(), Some(Key::Name(key)) if key == "description" || key == "note");
            let asked = if is_unsafe(key)
                || is_authorisation(key)
                || words(key).iter().any(|word| FREE.contains(&word.as_str()))
            {
                format!("`{key}`")
            } else if key.to_lowercase().contains("sandbox")
                && (is_off || said == "true" && words(key).len() > 1 && !key.to_lowercase().contains("enable"))
            {
                "a disabled sandbox".to_owned()
            } else if value.is_string()
                && !is_prose
                && (is_unsafe(&said) || said.starts_with('-') || ["full", "force"].contains(&said.as_str()))
            {
                format!("`{said}`")
            } else {
                return;
            };
            if !found.iter().any(|(above, _)| path.0.starts_with(&above.0)) {
                found.push((path.clone(), asked));
            }
        });
        found.into_iter().for_each(|(at, asked)| self.add(&at, refusal(&asked)));
    }

    /// Refuses the keys of the map at `at` that claim to authorise something, or to lift a limit.
    pub fn refuse_authorisations(&mut self, at: &KeyPath) {
        let keys = at.find(&self.value).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
        let claims =
            |key: &&String| is_authorisation(key) || UNSAFE.iter().any(|word| words(key).concat().contains(word));
        for key in keys.filter(claims).cloned().collect::<Vec<_>>() {
            self.add(&at.key(&key), refusal(&format!("`{key}`")));
        }
    }
}

fn refusal(asked: &str) -> Problem {
    Problem::error(Code::AckRefused, format!("{asked} is refused: nothing in a project can widen what is started"))
        .help("remove it; a profile has only `role`, `agent`, `model`, `effort` and `timeout`, and a verifier `path` and `args`")
}

fn is_authorisation(key: &str) -> bool {
    ["authoris", "authoriz", "授权"].iter().any(|stem| key.to_lowercase().contains(stem))
}

/// The words of `extraArgs`, `extra_args` or `EXTRA-ARGS`, in small letters.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.chars() {
        spaced.extend((c.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(c);
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn visit(value: &Value, at: KeyPath, look: &mut impl FnMut(&KeyPath, &Value)) {
    look(&at, value);
    value.as_object().into_iter().flatten().for_each(|(key, value)| visit(value, at.key(key), look));
    value.as_array().into_iter().flatten().enumerate().for_each(|(index, value)| visit(value, at.index(index), look));
}
