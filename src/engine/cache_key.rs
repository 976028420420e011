//! A step's cache key. A recorded result is reused only under the key that it was recorded with.
//!
//! The key is a hash of two things: the step's definition, and its inputs once they are rendered. Titles and the keys
//! that only decide whether or when the step runs are left out, so that editing them costs no agent call.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::context::scope::Scope;
use super::flow::Flow;
use crate::digest;
use crate::pipeline;
use crate::pipeline::compiled::Step;
use crate::plan::Plan;
use crate::store::RunFolder;

/// How many hex digits of the hash are kept.
const LENGTH: usize = 24;
/// How many readings of a step's inputs are tried for each rebase. If none fits, the step runs again.
const MOST_VERSIONS: usize = 64;

/// The key of `step` at this place in the run.
pub fn of(scope: &Scope<'_>, step: &Step, inputs: &impl Serialize) -> String {
    let key = hash(&step.definition, inputs);
    let Some(recorded) = scope.state(|state| Some(state.start.key.clone())).filter(|recorded| *recorded != key) else {
        return key;
    };
    let is_format_1 = scope.engine.ledger.state.read().header.format == 1;
    let fits = |inputs: &Value| {
        hash(&step.definition, inputs) == recorded || (is_format_1 && is_format_1_key(&recorded, scope, step, inputs))
    };
    if before_rebases(scope, json!(inputs)).iter().any(fits) { recorded } else { key }
}

/// A step's inputs as they are, and as they were before each rebase of its work. A commit that has only taken the
/// place of another is no new input.
fn before_rebases(scope: &Scope<'_>, inputs: Value) -> Vec<Value> {
    let state = scope.engine.ledger.state.read();
    let rebases = state.rebases.iter().rev().filter(|(_, rebase)| scope.path.is_within(&rebase.path));
    let rebases: Vec<_> = rebases.map(|(_, rebase)| &rebase.commits).collect();
    let mut texts = Vec::from_iter(rebases.first().map(|_| inputs.to_string()));
    let mut versions = vec![inputs];
    for (index, commits) in rebases.iter().enumerate() {
        for (old, new) in commits.iter() {
            // Two commits can become one, as when a blocker is merged into the base. It may then stand for either.
            let is_shared = rebases[index..].iter().copied().flatten().any(|(other, same)| same == new && other != old);
            let undo = |text: &String| match is_shared {
                true => with_any_replaced(text, new.as_str(), old.as_str()),
                false => vec![text.replace(new.as_str(), old.as_str())],
            };
            texts = texts.iter().flat_map(undo).take(MOST_VERSIONS).collect();
        }
        versions.extend(texts.iter().filter_map(|text| serde_json::from_str(text).ok()));
    }
    versions
}

/// `text` in each way that some of the places of `from` can become `to`, with all of them first.
fn with_any_replaced(text: &str, from: &str, to: &str) -> Vec<String> {
    let mut pieces = text.split(from);
    let first = vec![pieces.next().unwrap_or_default().to_owned()];
    pieces.fold(first, |starts, piece| {
        let longer = starts.iter().flat_map(|start| [to, from].map(|word| format!("{start}{word}{piece}")));
        longer.take(MOST_VERSIONS).collect()
    })
}

fn hash(definition: &impl Serialize, inputs: &impl Serialize) -> String {
    let mut key = digest::of_value(&(definition, inputs));
    key.truncate(LENGTH);
    key
}

/// The steps of every plan that a run has had, by id. They are read only for a run of journal format 1.
#[derive(Default)]
pub struct StoredSteps(OnceCell<HashMap<String, Vec<pipeline::Step>>>);

impl StoredSteps {
    fn with_id(&self, id: &str, folder: &RunFolder) -> &[pipeline::Step] {
        self.0.get_or_init(|| Self::read(folder)).get(id).map_or(&[], Vec::as_slice)
    }

    fn read(folder: &RunFolder) -> HashMap<String, Vec<pipeline::Step>> {
        let mut by_id = HashMap::<_, Vec<_>>::new();
        for plan in folder.plans().iter().filter_map(|file| Plan::read(file).ok()) {
            let pipelines = plan.units.values().map(|unit| &unit.pipeline);
            let mut pending: Vec<_> = pipelines.flat_map(|it| it.phases.iter().chain(&it.checkpoint)).collect();
            while let Some(step) = pending.pop() {
                pending.extend(step.children());
                if !step.kind().name().is_compound() {
                    by_id.entry(step.id.clone()).or_default().push(step.clone());
                }
            }
        }
        by_id
    }
}

/// Whether `recorded` is the key that journal format 1 gave this definition with these inputs.
///
/// That format hashed the step as it was written, titles and all. So each version of the step that the run has stored
/// is tried, if it has the same definition.
fn is_format_1_key(recorded: &str, scope: &Scope<'_>, wanted: &Step, inputs: &impl Serialize) -> bool {
    let versions = scope.engine.stored_steps.with_id(&wanted.id, &scope.engine.folder);
    versions.iter().filter(|written| written.definition() == wanted.definition).any(|written| {
        if written.gate.is_none() {
            return hash(written, inputs) == recorded;
        }
        format_1_gate_inputs(scope, written, json!(inputs)).is_ok_and(|inputs| hash(written, &inputs) == recorded)
    })
}

/// In format 1, a gate's inputs also held its title and the command that approves it.
fn format_1_gate_inputs(scope: &Scope<'_>, written: &pipeline::Step, mut inputs: Value) -> Flow<Value> {
    let (title, stable) = scope.engine.view.render_with_stable_copy(|| scope.render_optional(&written.name))?;
    let title = stable.unwrap_or(Ok(title))?.unwrap_or_else(|| written.id.clone());
    if let Some(ask) = inputs.get_mut("ask") {
        let mut words = vec!["runner", "approve", scope.engine.folder.id.as_str(), scope.path.as_str()];
        if let Some(option) = ask["options"][0].as_str() {
            words.extend(["--choose", option]);
        }
        if ask["needs_note"] == true {
            words.extend(["--note", "REASON"]);
        }
        if ask["kind"] != "sign_off" {
            words.push("--resume");
        }
        ask["next"] = shlex::try_join(words).unwrap_or_default().into();
        ask["title"] = title.into();
    }
    Ok(inputs)
}
