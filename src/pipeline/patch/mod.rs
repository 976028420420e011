//! `patch`: changes to single steps of a pipeline that a file extends or uses.
//!
//! Patches edit the documents before those are read as pipelines, so the result is validated like any other. Each edit
//! tells [`Origins`] where the new values are written, which keeps every mistake on its author's own line.

mod blame;
mod edit;
mod targets;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::blame::blame;
use self::targets::Target;
pub use self::targets::steps_of;
use super::load::Draft;
use super::origins::{Layer, Origins};
use super::{Step, Template, structure};
use crate::problem::{Code, KeyPath, Place, Problem, Problems, Source};

/// One change to one step. A step is named by its id, after as many of the steps around it as it takes: `attempt/test`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Patch {
    /// The step that `set` and `append_prompt` change.
    at: Option<String>,
    /// With `at`: keys to merge into the step. `null` takes a key away.
    set: Option<Map<String, Value>>,
    /// With `at`: text to add to the end of the step's prompt.
    append_prompt: Option<Template>,
    /// The step after which `insert` puts its steps.
    after: Option<String>,
    /// The step before which `insert` puts its steps.
    before: Option<String>,
    /// With `after` or `before`: the steps to add.
    #[schemars(with = "Option<Vec<Step>>")]
    insert: Option<Vec<Value>>,
    /// A step to take out, with all that is inside it.
    remove: Option<String>,
    /// Changes every step that the selector names. Without it, naming several is an error.
    all: bool,
}

/// A patch whose keys fit together.
pub struct Change {
    /// The file that has it, and its place there.
    layer: Layer,
    at: KeyPath,
    /// The key that holds the selector.
    key: &'static str,
    selector: String,
    all: bool,
    action: Action,
}

enum Action {
    Edit { set: Map<String, Value>, append_prompt: Option<Template> },
    Insert { steps: Vec<Value>, after: bool },
    Remove,
}

/// A patch that has been applied.
#[derive(Debug, Clone)]
pub struct Applied {
    pub source: Arc<Source>,
    at: KeyPath,
    /// What it did, in words.
    pub description: String,
}

/// Reads the value of a file's `patch`.
pub fn read(mut list: Value, layer: &Layer, problems: &mut Problems) -> Vec<Change> {
    // New steps and keys are checked where they end up, so they are set aside while the rest is.
    let mut contents = Vec::new();
    for entry in list.as_array_mut().into_iter().flatten() {
        let steps = entry.get_mut("insert").and_then(Value::as_array_mut).map(std::mem::take);
        contents.push((steps, entry.get_mut("set").and_then(Value::as_object_mut).map(std::mem::take)));
    }
    let (mut document, mut found) = (json!({"patch": list}), Problems::new());
    let read = structure::read(&mut document, &mut Origins::new(layer.clone()), &mut found);
    let is_sound = !found.iter().any(Problem::is_error);
    problems.append(&mut found);
    let patches = read.filter(|_| is_sound).map(|(pipeline, _)| pipeline.patch).unwrap_or_default();
    let changes = patches.into_iter().zip(contents).enumerate().map(|(index, (patch, (insert, set)))| {
        Patch { insert, set, ..patch }.into_change(layer, KeyPath::default().key("patch").index(index))
    });
    changes.filter_map(|change| change.map_err(|problem| problems.push(problem)).ok()).collect()
}

impl Patch {
    fn into_change(self, layer: &Layer, at: KeyPath) -> Result<Change, Problem> {
        let refuse = |place: KeyPath, message: String, help: &str| {
            Err(Problem::error(Code::BadPatch, message).help(help).at(&layer.source, Place::Key(place)))
        };
        let Self { at: edited, set, append_prompt, after, before, insert, remove, all } = self;
        let selectors = [("at", edited), ("after", after), ("before", before), ("remove", remove)];
        let mut selectors = selectors.into_iter().filter_map(|(key, selector)| Some((key, selector?)));
        let Some((key, selector)) = selectors.next() else {
            return refuse(at, "this patch names no step".to_owned(), "give it `at`, `after`, `before` or `remove`");
        };
        if let Some((other, _)) = selectors.next() {
            return refuse(
                at.key(other),
                format!("this patch has both `{key}` and `{other}`"),
                "write one patch for each",
            );
        }
        let (wanted, help): (&[&str], _) = match key {
            "at" => (
                &["set", "append_prompt"],
                "`at` goes with `set` or `append_prompt`; `after` and `before` go with `insert`",
            ),
            "remove" => (&[], "to replace a step, insert the new one after it and then remove it"),
            _ => (&["insert"], "`after` and `before` go with `insert`; `at` goes with `set` or `append_prompt`"),
        };
        let given = [("set", set.is_some()), ("append_prompt", append_prompt.is_some()), ("insert", insert.is_some())];
        if let Some((stray, _)) = given.iter().find(|(name, is_given)| *is_given && !wanted.contains(name)) {
            return refuse(at.key(stray), format!("`{stray}` does not go with `{key}`"), help);
        }
        let (set, steps) = (set.unwrap_or_default(), insert.unwrap_or_default());
        let append_prompt = append_prompt.filter(|text| !text.trim().is_empty());
        if set.contains_key("id") {
            let help = "other steps refer to it; give it a `name`, or insert a new step and remove this one";
            return refuse(at.key("set").key("id"), "a patch cannot change a step's `id`".to_owned(), help);
        }
        let action = match key {
            "remove" => Action::Remove,
            "at" if !set.is_empty() || append_prompt.is_some() => Action::Edit { set, append_prompt },
            "after" | "before" if !steps.is_empty() => Action::Insert { steps, after: key == "after" },
            _ => return refuse(at.key(key), "this patch changes nothing".to_owned(), help),
        };
        Ok(Change { layer: layer.clone(), at, key, selector, all, action })
    }
}

impl Change {
    pub(in crate::pipeline) fn apply(self, root: &mut Draft) -> Result<Applied, Problem> {
        let targets = targets::select(root, self.selector.trim(), self.all).map_err(|problem| self.locate(problem))?;
        // An edit moves only the steps after it, so from the back each target is still where it was found.
        for target in targets.iter().rev() {
            self.apply_to(root.part_mut(&target.parts), target).map_err(|problem| self.locate(problem))?;
        }
        let steps = match &targets[..] {
            [only] => only.path.to_string(),
            several => format!("each of the {} steps {}", several.len(), self.selector.trim()),
        };
        Ok(Applied { description: self.describe(&steps), source: self.layer.source, at: self.at })
    }

    fn apply_to(&self, draft: &mut Draft, target: &Target) -> Result<(), Problem> {
        match &self.action {
            Action::Remove => edit::remove(draft, target),
            Action::Insert { steps, after } => {
                edit::insert(draft, target, steps, *after, &self.layer, &self.at.key("insert"))
            }
            Action::Edit { set, append_prompt } => {
                edit::set(draft, target, set, &self.layer, &self.at.key("set"));
                if let Some(text) = append_prompt {
                    edit::append_prompt(draft, target, text, &self.layer.source, self.at.key("append_prompt"))?;
                }
            }
        }
        Ok(())
    }

    fn describe(&self, targets: &str) -> String {
        match &self.action {
            Action::Remove => format!("removes {targets}"),
            Action::Insert { steps, .. } => {
                let ids: Vec<_> = steps.iter().filter_map(|step| step["id"].as_str()).collect();
                format!("adds {} {} {targets}", ids.join(", "), self.key)
            }
            Action::Edit { set, append_prompt } => {
                let keys: Vec<_> = set.keys().map(String::as_str).collect();
                let mut deeds = Vec::from_iter((!keys.is_empty()).then(|| format!("sets {}", keys.join(", "))));
                deeds.extend(append_prompt.as_ref().map(|_| "adds to the prompt".to_owned()));
                format!("{} of {targets}", deeds.join(" and "))
            }
        }
    }

    /// Puts a problem at the selector.
    pub fn locate(&self, problem: Problem) -> Problem {
        problem.at(&self.layer.source, Place::Value(self.at.key(self.key)))
    }
}

/// Gives `set` in the schema the keys of a step, for editors to complete. None of them is required there, at any depth.
pub fn describe_set(schema: &mut Value) {
    /// The definition that `rule` refers to, with no key required and `null` allowed for each, if it requires any.
    fn with_optional_keys(rule: &Value, schema: &Value) -> Option<Value> {
        let name = rule.get("$ref").or(rule["allOf"][0].get("$ref"))?.as_str()?;
        let named = schema.pointer(name.trim_start_matches('#')).filter(|named| named.get("required").is_some())?;
        let optional = |(key, inner): (&String, &Value)| {
            let same = || json!({"$ref": format!("{name}/properties/{key}")});
            (key.clone(), json!({"anyOf": [with_optional_keys(inner, schema).unwrap_or_else(same), {"type": "null"}]}))
        };
        let keys: Map<_, _> = named["properties"].as_object()?.iter().map(optional).collect();
        Some(json!({"type": "object", "properties": keys, "additionalProperties": false}))
    }
    if let Some(mut keys) = with_optional_keys(&json!({"$ref": "#/definitions/Step"}), schema) {
        let set = &mut schema["definitions"]["Patch"]["properties"]["set"];
        keys["description"] = set["description"].take();
        *set = keys;
    }
}
