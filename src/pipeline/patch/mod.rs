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
pub use self::targets::steps_of;
use super::load::Draft;
use super::origins::{Layer, Origins};
use super::{Step, Template, structure};
use crate::problem::{KeyPath, Place, Problem, Problems, Source};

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
}

/// A patch whose keys fit together.
pub struct Change {
    /// The file that has it, and its place there.
    layer: Layer,
    at: KeyPath,
    /// The key that holds the selector.
    key: &'static str,
    selector: String,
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
            Err(Problem::error("bad-patch", message).help(help).at(&layer.source, Place::Key(place)))
        };
        let Self { at: edited, set, append_prompt, after, before, insert, remove } = self;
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
        Ok(Change { layer: layer.clone(), at, key, selector, action })
    }
}

impl Change {
    pub(in crate::pipeline) fn apply(self, root: &mut Draft) -> Result<Applied, Problem> {
        let target = targets::select(root, self.selector.trim()).map_err(|problem| self.locate(problem))?;
        let draft = root.part_mut(&target.parts);
        let (path, source) = (&target.path, Arc::clone(&self.layer.source));
        let description = match &self.action {
            Action::Remove => {
                edit::remove(draft, &target);
                format!("removes {path}")
            }
            Action::Insert { steps, after } => {
                edit::insert(draft, &target, steps, *after, &self.layer, &self.at.key("insert"));
                let ids: Vec<_> = steps.iter().filter_map(|step| step["id"].as_str()).collect();
                format!("adds {} {} {path}", ids.join(", "), self.key)
            }
            Action::Edit { set, append_prompt } => {
                edit::set(draft, &target, set, &self.layer, &self.at.key("set"));
                let keys: Vec<_> = set.keys().map(String::as_str).collect();
                let mut deeds = Vec::from_iter((!keys.is_empty()).then(|| format!("sets {}", keys.join(", "))));
                if let Some(text) = append_prompt {
                    edit::append_prompt(draft, &target, text, &source, self.at.key("append_prompt"))
                        .map_err(|problem| self.locate(problem))?;
                    deeds.push("adds to the prompt".to_owned());
                }
                format!("{} of {path}", deeds.join(" and "))
            }
        };
        Ok(Applied { source, at: self.at, description })
    }

    /// Puts a problem at the selector.
    pub fn locate(&self, problem: Problem) -> Problem {
        problem.at(&self.layer.source, Place::Value(self.at.key(self.key)))
    }
}

/// Gives `set` in the schema the keys of a step, for editors to complete. None of them is required there, at any depth.
pub fn describe_set(schema: &mut Value) {
    fn optional(rule: &Value, schema: &Value) -> Value {
        let reference = rule.get("$ref").or(rule["allOf"][0].get("$ref")).and_then(Value::as_str);
        let named = reference.and_then(|name| schema.pointer(name.trim_start_matches('#')));
        let Some(mut named) = named.filter(|named| named.get("required").is_some()).cloned() else {
            return rule.clone();
        };
        if let Some(map) = named.as_object_mut() {
            map.shift_remove("required");
        }
        for inner in named["properties"].as_object_mut().into_iter().flat_map(|keys| keys.values_mut()) {
            let mut kept = optional(inner, schema);
            let description = kept.as_object_mut().and_then(|rule| rule.shift_remove("description"));
            *inner = json!({"description": inner.get("description").cloned().or(description), "anyOf": [kept, {"type": "null"}]});
        }
        named
    }
    let mut keys = optional(&json!({"$ref": "#/definitions/Step"}), schema);
    let set = &mut schema["definitions"]["Patch"]["properties"]["set"];
    keys["description"] = set["description"].take();
    *set = keys;
}
