//! Says how two plans differ, in the words of the files that people edit.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Plan, Resources, Surroundings, Unit};
use crate::ids::{Oid, StepPath};
use crate::pipeline::Step;

/// The longest value that is quoted.
const QUOTED: usize = 60;

/// One line for each change. It is empty only if the fingerprints are the same.
pub fn changes(old: &Plan, new: &Plan) -> Vec<String> {
    let mut changes = Changes::default();
    changes.compare("the version of runner", &old.runner, &new.runner);
    changes.compare("the base commit", &old.base.as_ref().map(Oid::short), &new.base.as_ref().map(Oid::short));
    changes.compare("the base branch", &old.base_branch, &new.base_branch);
    changes.compare("the default branch", &old.default_branch, &new.default_branch);
    changes.compare("the remote", &old.remote, &new.remote);
    changes.compare("the grants", &old.request.grants, &new.request.grants);
    changes.compare("the queue of the hosts", &old.request.queue, &new.request.queue);
    changes.named("the input", &old.inputs, &new.inputs);
    for (path, before) in &old.units {
        let Some(after) = new.units.get(path) else { continue };
        let from = changes.0.len();
        changes.unit(before, after);
        if !path.as_str().is_empty() {
            changes.0[from..]
                .iter_mut()
                .for_each(|change| *change += &format!(" (in the pipeline that `{path}` uses)"));
        }
    }
    for (name, (before, after)) in
        old.agents.iter().filter_map(|(name, old)| Some((name, (old, new.agents.get(name)?))))
    {
        changes.compare(&format!("the program of the agent `{name}`"), &before.program, &after.program);
        changes.compare(&format!("the version of the agent `{name}`"), &before.version, &after.version);
        if before.settings != after.settings {
            changes.0.push(format!("the settings of the agent `{name}` changed"));
        }
        for part in before.setup.keys().chain(after.setup.keys()).collect::<BTreeSet<_>>() {
            changes.compare(
                &format!("for the agent `{name}`, {part}"),
                &before.setup.get(part),
                &after.setup.get(part),
            );
        }
    }
    for key in old.earlier.keys().chain(new.earlier.keys()).collect::<BTreeSet<_>>() {
        match new.earlier.get(key) {
            now if now == old.earlier.get(key) => {}
            Some(now) => changes.0.push(format!("`{key}` is now {} from the run {}", json!(now.state), now.run)),
            None => changes.0.push(format!("the earlier work on `{key}` is gone")),
        }
    }
    if let (Some(before), Some(after)) = (&old.surroundings, &new.surroundings) {
        changes.0.extend(after.changes_since(before));
    }
    // These follow from the above, so they are worth a line only where nothing else explains the difference.
    if changes.0.is_empty() && old.fingerprint != new.fingerprint {
        let rest = |plan: &Plan| {
            json!({
                "checkout": plan.project, "workspace": plan.workspace, "setup": plan.setup, "budget": plan.caps,
                "concurrency": plan.concurrency, "secrets": plan.secrets, "agents": plan.agents,
                "files to write": plan.checkout_writes, "memory": plan.memory,
            })
        };
        changes.named("the plan's", &rest(old), &rest(new));
        if changes.0.is_empty() && old.item_order != new.item_order {
            changes.0.push("the order of a `for_each`'s items changed".to_owned());
        } else if changes.0.is_empty() {
            changes.0.push("the plan's fingerprint changed".to_owned());
        }
    }
    changes.0
}

impl Surroundings {
    /// One line for each change.
    pub fn changes_since(&self, old: &Self) -> Vec<String> {
        let mut changes = Changes::default();
        let address = |surroundings: &Self| surroundings.push.as_ref().map(|push| push.urls.join(", "));
        if let (Some(before), Some(after)) = (address(old), address(self))
            && old.push != self.push
        {
            changes.0.push(format!("the address that pushes go to changed from {before} to {after}"));
        }
        changes.named("the git hook", &old.hooks, &self.hooks);
        for name in old.copied.keys().chain(self.copied.keys()).collect::<BTreeSet<_>>() {
            changes.compare(&format!("the copied file `{name}`"), &old.copied.get(name), &self.copied.get(name));
        }
        changes.compare("whether steps are contained", &old.contained, &self.contained);
        changes.compare("`writable` in config.yaml", &old.writable, &self.writable);
        changes.named("the variable", &old.variables, &self.variables);
        changes.0
    }
}

#[derive(Default)]
struct Changes(Vec<String>);

impl Changes {
    fn unit(&mut self, old: &Unit, new: &Unit) {
        let steps = |unit: &Unit| {
            let mut flat = IndexMap::new();
            flatten("", &unit.pipeline.phases, &mut flat);
            flatten(&format!("{}/", StepPath::checkpoint()), &unit.pipeline.checkpoint, &mut flat);
            flat
        };
        self.steps(&steps(old), &steps(new), &new.prompt_files);
        let from = self.0.len();
        if let (Some(old), Some(new)) = (&old.resources, &new.resources) {
            self.resources(old, new);
        }
        let explained = self.0.len() > from;
        let settings = |unit: &Unit| {
            let mut settings = json!(unit.pipeline);
            let resolved = if explained { &["vars", "models", "workers"][..] } else { &[] };
            ["phases", "checkpoint"].iter().chain(resolved).for_each(|key| settings[*key] = Value::Null);
            settings
        };
        self.named("the setting", &settings(old), &settings(new));
    }

    fn steps(
        &mut self,
        old: &IndexMap<String, Value>,
        new: &IndexMap<String, Value>,
        files: &BTreeMap<StepPath, String>,
    ) {
        self.0.extend(
            old.keys().filter(|path| !new.contains_key(*path)).map(|path| format!("the step `{path}` is gone")),
        );
        for (path, after) in new {
            let Some(before) = old.get(path) else {
                self.0.push(format!("the step `{path}` is new"));
                continue;
            };
            for (key, before, after) in differences(before, after) {
                let what = if key == "prompt" { "the prompt".to_owned() } else { format!("`{key}`") };
                let file = files.get(&StepPath::new(path)).filter(|_| key == "prompt").map(|name| format!(" ({name})"));
                self.say(&format!("{what} of the step `{path}`{}", file.unwrap_or_default()), before, after);
            }
        }
        if !old.keys().filter(|path| new.contains_key(*path)).eq(new.keys().filter(|path| old.contains_key(*path))) {
            self.0.push("the order of the steps changed".to_owned());
        }
    }

    fn resources(&mut self, old: &Resources, new: &Resources) {
        self.named("the var", &old.vars, &new.vars);
        for (name, source) in &new.sources {
            let (Some(before), Some(after)) = (old.data.get(name), new.data.get(name)) else { continue };
            self.compare(&format!("the source of `data.{name}`"), &old.sources.get(name), &Some(source));
            for (key, before, after) in differences(before, after) {
                let what = if key.is_empty() { source.clone() } else { format!("in {source}, `{key}`") };
                self.say(&what, before, after);
            }
        }
        let matrix = |resources: &Resources| -> Value {
            let models = |tier: &super::ResolvedTier| {
                let mut models = json!(tier.models);
                models["effort"] = json!(tier.effort);
                models
            };
            resources.tiers.iter().map(|tier| (tier.name.clone(), models(tier))).collect()
        };
        let (before, after) = (matrix(old), matrix(new));
        self.named("the model", &before, &after);
        if before == after && old.tiers != new.tiers {
            self.0.push("the order of the tiers changed".to_owned());
        }
        self.named("the worker profile", &old.workers, &new.workers);
    }

    /// Compares two maps, and names each difference by its path.
    fn named(&mut self, what: &str, old: &impl Serialize, new: &impl Serialize) {
        for (key, before, after) in differences(&json!(old), &json!(new)) {
            self.say(&format!("{what} `{key}`"), before, after);
        }
    }

    fn compare<T: Serialize>(&mut self, what: &str, old: &T, new: &T) {
        let (old, new) = (json!(old), json!(new));
        if old != new {
            self.say(what, &old, &new);
        }
    }

    fn say(&mut self, what: &str, old: &Value, new: &Value) {
        let quoted = |value: &Value| Some(value.to_string()).filter(|text| text.chars().count() <= QUOTED);
        self.0.push(match (quoted(old), quoted(new)) {
            (_, Some(new)) if old.is_null() => format!("{what} is new: {new}"),
            _ if old.is_null() => format!("{what} is new"),
            _ if new.is_null() => format!("{what} is gone"),
            (Some(old), Some(new)) => format!("{what} changed from {old} to {new}"),
            _ => format!("{what} changed"),
        });
    }
}

/// Each step's own keys, by its path.
fn flatten(above: &str, steps: &[Step], flat: &mut IndexMap<String, Value>) {
    for step in steps {
        let path = format!("{above}{}", step.id);
        let mut own = json!(step);
        for inner in ["/steps", "/parallel", "/loop/steps", "/loop/exhausted", "/for_each/steps"] {
            own.pointer_mut(inner).into_iter().for_each(|steps| *steps = json!([]));
        }
        flat.insert(path.clone(), own);
        let rounds = step.r#loop.iter().flat_map(|rounds| [("", &rounds.steps), ("[exhausted]", &rounds.exhausted)]);
        let others = step.steps.iter().chain(&step.parallel).chain(step.for_each.iter().map(|each| &each.steps));
        for (suffix, inner) in rounds.chain(others.map(|inner| ("", inner))) {
            flatten(&format!("{path}{suffix}/"), inner, flat);
        }
    }
}

/// Each place where two values differ, with both sides. What is missing on one side is null. The items of a list that
/// all have an `id` are matched and named by it: `tickets[03].title`.
fn differences<'a>(old: &'a Value, new: &'a Value) -> Vec<(String, &'a Value, &'a Value)> {
    let parts = |value: &'a Value| -> Option<IndexMap<String, &'a Value>> {
        match value {
            Value::Object(map) => Some(map.iter().map(|(key, value)| (key.clone(), value)).collect()),
            Value::Array(items) => {
                let id = |item: &Value| item.get("id").map(|id| id.as_str().map_or(id.to_string(), str::to_owned));
                items.iter().map(|item| Some((format!("[{}]", id(item)?), item))).collect()
            }
            _ => None,
        }
    };
    if old == new {
        return Vec::new();
    }
    let mut found = Vec::new();
    if let (Some(before), Some(after)) = (parts(old), parts(new)) {
        for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
            let [old, new] = [&before, &after].map(|side| side.get(key).copied().unwrap_or(&Value::Null));
            found.extend(differences(old, new).into_iter().map(|(inner, old, new)| {
                let dot = if inner.is_empty() || inner.starts_with('[') { "" } else { "." };
                (format!("{key}{dot}{inner}"), old, new)
            }));
        }
    }
    if found.is_empty() {
        found.push((String::new(), old, new));
    }
    found
}
