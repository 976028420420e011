//! The edits that a patch makes to a document, and to the record of where its values are written.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::targets::Target;
use crate::pipeline::load::Draft;
use crate::pipeline::origins::{Addition, Layer, Origins};
use crate::pipeline::rules;
use crate::problem::{Code, Key, KeyPath, Problem, Source};

/// Keys of which a step has only one, so that setting one takes the other away.
const EITHER: [[&str; 2]; 3] = [["prompt", "prompt_file"], ["run", "run_file"], ["check", "check_file"]];

/// The list that holds the step, and its index there.
fn position(target: &Target) -> Option<(KeyPath, usize)> {
    let (Key::Index(index), list) = target.at.0.split_last()? else { return None };
    Some((KeyPath(list.to_vec()), *index))
}

fn is_parallel(list: &KeyPath) -> bool {
    matches!(list.0.last(), Some(Key::Name(name)) if name == "parallel")
}

fn needs(step: &Value) -> Vec<Value> {
    step["needs"].as_array().cloned().unwrap_or_default()
}

/// Makes the siblings that need the step `id` need `instead`.
fn redirect_needs(siblings: &mut [Value], id: &Value, instead: &[Value]) {
    for needs in siblings.iter_mut().filter_map(|sibling| sibling.get_mut("needs")?.as_array_mut()) {
        if needs.contains(id) {
            needs.retain(|need| need != id && !instead.contains(need));
            needs.extend_from_slice(instead);
        }
    }
}

pub(super) fn remove(draft: &mut Draft, target: &Target) {
    let Some((list, index)) = position(target) else { return };
    let Some(siblings) = list.find_mut(&mut draft.document).and_then(Value::as_array_mut) else { return };
    draft.origins.splice(&list, siblings.len(), index..index + 1, 0);
    let removed = siblings.remove(index);
    redirect_needs(siblings, &removed["id"], &needs(&removed));
    // An `exhausted` step and one of the rounds may share a path, and with it a used document.
    let remaining: Vec<_> = super::steps_of(&draft.document).into_iter().map(|(step, _)| step.definition).collect();
    draft.parts.retain(|path, _| !path.is_within(&target.definition) || remaining.contains(path));
}

/// In a `parallel`, a new step without `needs` of its own is put into the order that `after` or `before` says.
pub(super) fn insert(
    draft: &mut Draft,
    target: &Target,
    steps: &[Value],
    after: bool,
    layer: &Layer,
    written: &KeyPath,
) {
    let Some((list, index)) = position(target) else { return };
    let Some(siblings) = list.find_mut(&mut draft.document).and_then(Value::as_array_mut) else { return };
    let mut steps = steps.to_vec();
    if is_parallel(&list) {
        let id = siblings[index]["id"].clone();
        let first = if after { vec![id.clone()] } else { needs(&siblings[index]) };
        let mut last = first.clone();
        for step in steps.iter_mut().filter_map(Value::as_object_mut).filter(|step| !step.contains_key("needs")) {
            let own_id = step.get("id").filter(|id| id.is_string()).cloned();
            step.insert("needs".to_owned(), json!(std::mem::replace(&mut last, Vec::from_iter(own_id))));
        }
        match after {
            _ if last == first => {}
            true => redirect_needs(siblings, &id, &last),
            false => siblings[index]["needs"] = json!(last),
        }
    }
    let (start, count) = (index + usize::from(after), steps.len());
    draft.origins.splice(&list, siblings.len(), start..start, count);
    siblings.splice(start..start, steps);
    for offset in 0..count {
        draft.origins.replace(list.index(start + offset), layer, written.index(offset));
    }
}

pub(super) fn set(draft: &mut Draft, target: &Target, keys: &Map<String, Value>, layer: &Layer, written: &KeyPath) {
    let Some(step) = target.at.find_mut(&mut draft.document).and_then(Value::as_object_mut) else { return };
    merge(step, keys, &mut draft.origins, &target.at, layer, written);
    if keys.contains_key("prompt") || keys.contains_key("prompt_file") {
        draft.origins.additions.remove(&target.at);
    }
    if ["use", "steps", "parallel"].iter().any(|key| keys.contains_key(*key))
        || ["loop", "for_each"].iter().any(|key| keys.get(*key).is_some_and(|body| body.get("steps").is_some()))
    {
        draft.parts.retain(|path, _| !path.is_within(&target.definition));
    }
}

/// Maps merge key by key, and anything else replaces, as under `extends`.
fn merge(
    base: &mut Map<String, Value>,
    over: &Map<String, Value>,
    origins: &mut Origins,
    at: &KeyPath,
    layer: &Layer,
    written: &KeyPath,
) {
    for (key, value) in over {
        let (at, written) = (at.key(key), written.key(key));
        let is_data = rules().is_data(&at);
        let pair = EITHER.iter().find(|pair| pair.contains(&key.as_str()) && !value.is_null() && !is_data);
        for other in pair.into_iter().flatten().filter(|other| !over.contains_key(**other)) {
            base.shift_remove(*other);
        }
        match (base.get_mut(key), value) {
            (Some(Value::Object(below)), Value::Object(over)) => merge(below, over, origins, &at, layer, &written),
            (Some(_), Value::Null) if !is_data => drop(base.shift_remove(key)),
            _ => {
                base.insert(key.clone(), value.clone());
                origins.replace(at, layer, written);
            }
        }
    }
}

/// The prompt may be in a file that has not been read yet, so the text is only noted here.
pub(super) fn append_prompt(
    draft: &mut Draft,
    target: &Target,
    text: &str,
    source: &Arc<Source>,
    written: KeyPath,
) -> Result<(), Problem> {
    if target.at.find(&draft.document).is_none_or(|step| step.get("worker").is_none()) {
        return Err(Problem::error(
            Code::BadPatch,
            format!("`{}` is no `worker` step, so it has no prompt", target.path),
        )
        .help("name a step that starts an agent; `runner plan --prompts` shows them"));
    }
    let addition = Addition { text: text.to_owned(), source: Arc::clone(source), written, start: 0 };
    draft.origins.additions.entry(target.at.clone()).or_default().push(addition);
    Ok(())
}
