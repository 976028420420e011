//! What templates can see at plan time.
//!
//! Names that only a run can fill are tripwires: an evaluation that touched one is undecided, whatever it gave. So
//! `false and steps.test.status == 'ok'` is known, and `steps.test.stdout | default('')` is not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use minijinja::Value;
use minijinja::value::{Enumerator, Object};
use regex::{Captures, Regex};

use super::items::Evaluator;
use crate::pipeline::compiled::ForEach;
use crate::pipeline::{Definitions, Pipeline, define};
use crate::template::{self, Context, TemplateError};

#[derive(Debug, Clone)]
pub struct PartialContext {
    context: Context,
    tripped: Arc<AtomicBool>,
}

/// A map of which only some keys are known.
#[derive(Debug)]
struct Tripwire {
    known: BTreeMap<String, Value>,
    tripped: Arc<AtomicBool>,
}

impl Object for Tripwire {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let value = key.as_str().and_then(|key| self.known.get(key)).cloned();
        self.tripped.fetch_or(value.is_none(), Ordering::Relaxed);
        value
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.tripped.store(true, Ordering::Relaxed);
        Enumerator::Empty
    }
}

impl PartialContext {
    pub fn new(grants: &BTreeSet<String>) -> Self {
        let partial_context = Self { context: Context::default(), tripped: Arc::default() };
        let run = BTreeMap::from([("grants".to_owned(), template::value(grants))]);
        partial_context.with_part("run", run).with_part("steps", BTreeMap::new()).with_part("round", BTreeMap::new())
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn with(self, name: &str, value: Value) -> Self {
        Self { context: self.context.with(name, value), ..self }
    }

    /// Adds a map whose other keys are left to the run.
    pub fn with_part(self, name: &str, known: BTreeMap<String, Value>) -> Self {
        let tripped = Arc::clone(&self.tripped);
        Self { context: self.context.with_changing(name, Value::from_object(Tripwire { known, tripped })), ..self }
    }

    /// Adds a name whose whole value is left to the run.
    pub fn hiding(self, name: &str) -> Self {
        let undecided = template::Undecided(Arc::clone(&self.tripped));
        Self { context: self.context.with_changing(name, Value::from_object(undecided)), ..self }
    }

    /// Adds the names of a `let`.
    pub fn defining(self, definitions: &Definitions) -> Self {
        Self { context: define(self.context, definitions), ..self }
    }

    /// Adds the names of a pipeline's top-level `let`.
    pub fn inside(self, pipeline: &Pipeline) -> Self {
        Self { context: pipeline.define(self.context.clone(), &self.context), ..self }
    }

    /// This context for the steps of a `for_each` whose item is left to the run.
    pub fn with_unknown_item(&self, name: &str, definitions: &Definitions) -> Self {
        self.clone().hiding(name).defining(definitions)
    }

    /// What `evaluate` gives, or `None` if that is decided at run time.
    pub fn known<T>(
        &self,
        evaluate: impl FnOnce(&Context) -> Result<T, TemplateError>,
    ) -> Result<Option<T>, TemplateError> {
        self.tripped.store(false, Ordering::Relaxed);
        let result = evaluate(&self.context);
        if self.tripped.load(Ordering::Relaxed) { Ok(None) } else { result.map(Some) }
    }

    /// A template's text, or `None` if that is decided at run time.
    pub fn render(&self, text: &str) -> Result<Option<String>, TemplateError> {
        self.known(|context| template::render(text, context))
    }

    /// A template with what is known filled in, and the rest as it was written.
    pub fn show(&self, text: &str) -> String {
        static PRINT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("it is valid"));
        let filled = |print: &Captures| self.render(&print[0]).ok().flatten().unwrap_or_else(|| print[0].to_owned());
        self.render(text).ok().flatten().unwrap_or_else(|| PRINT.replace_all(text, filled).into_owned())
    }
}

impl Evaluator for PartialContext {
    fn with_item(&self, each: &ForEach, item: Value) -> Self {
        self.clone().with(&each.item_name, item).defining(&each.r#let)
    }

    fn known<T>(
        &self,
        evaluate: impl FnOnce(&Context) -> Result<T, TemplateError>,
    ) -> Result<Option<T>, TemplateError> {
        Self::known(self, evaluate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn partial_context() -> PartialContext {
        PartialContext::new(&BTreeSet::new()).with("inputs", template::value(&serde_json::json!({"task": "{{ 7*7 }}"})))
    }

    fn holds(partial_context: &PartialContext, condition: &str) -> Option<bool> {
        partial_context.known(|context| template::holds(condition, context)).unwrap()
    }

    #[test]
    fn only_what_is_really_read_makes_a_condition_undecided() {
        assert_eq!(holds(&partial_context(), "inputs.task == '' and steps.a.status == 'ok'"), Some(false));
        assert_eq!(holds(&partial_context(), "'push' in run.grants"), Some(false));
        assert_eq!(holds(&partial_context(), "steps.a is defined"), None);
        assert_eq!(holds(&partial_context().hiding("item"), "item | default('') == 'a'"), None);
        assert_eq!(holds(&partial_context().hiding("item"), "false and item == 'a'"), Some(false));
    }

    #[test]
    fn a_prompt_shows_what_is_known_and_the_rest_as_written() {
        let shown = partial_context().show("{{ inputs.task }}: {{ round.feedback }}");
        assert_eq!(shown, "{{ 7*7 }}: {{ round.feedback }}");
    }
}
