//! Expands a `for_each` into its items: their keys, what each needs, and which files each may touch.
//!
//! The planner and the engine both call this, so the plan refuses exactly what the run would.

use std::collections::HashMap;

use minijinja::Value;
use minijinja::value::ValueKind;

use crate::order;
use crate::pipeline::compiled::ForEach;
use crate::pipeline::{Expression, define};
use crate::policy::Globs;
use crate::problem::suggest;
use crate::template::{Context, TemplateError};

/// The most items in one list.
const MOST_ITEMS: usize = 20_000;

/// Evaluates expressions where a `for_each` stands. At plan time some values are not known yet.
pub trait Evaluator: Sized {
    /// This evaluator, with one item of `each` and the names that depend on it.
    fn with_item(&self, each: &ForEach, item: Value) -> Self;

    /// What `evaluate` gives, or `None` if only the run will tell.
    fn known<T>(&self, evaluate: impl FnOnce(&Context) -> Result<T, TemplateError>)
    -> Result<Option<T>, TemplateError>;
}

/// During a run, everything is known.
impl Evaluator for Context {
    fn with_item(&self, each: &ForEach, item: Value) -> Self {
        define(self.clone().with(&each.item_name, item), &each.r#let)
    }

    fn known<T>(
        &self,
        evaluate: impl FnOnce(&Context) -> Result<T, TemplateError>,
    ) -> Result<Option<T>, TemplateError> {
        evaluate(self).map(Some)
    }
}

/// A list's items, in the order of the list.
#[derive(Debug, Default)]
pub struct Expansion {
    pub items: Vec<ListItem>,
    /// Whether every item's key and needs are known. If not, `needs` lacks what could not be resolved.
    pub is_exact: bool,
    /// If there is any, the items cannot run.
    pub mistakes: Vec<ItemMistake>,
}

#[derive(Debug, Clone)]
pub struct ListItem {
    pub value: Value,
    /// `#` and the item's position, while the key is not known.
    pub key: String,
    /// The keys of the items that must pass first.
    pub needs: Vec<String>,
    /// The same items, as indexes into the list.
    pub need_indexes: Vec<usize>,
    /// Items whose globs overlap do not run at the same time.
    pub conflicts: Globs,
}

#[derive(Debug)]
pub struct ItemMistake {
    /// The key of the `for_each` that is at fault.
    pub field: &'static str,
    pub error: TemplateError,
}

impl Expansion {
    /// For each item, the indexes of those that it needs.
    pub fn graph(&self) -> Vec<Vec<usize>> {
        self.items.iter().map(|item| item.need_indexes.clone()).collect()
    }

    fn refuse(&mut self, field: &'static str, message: String) {
        self.mistakes.push(ItemMistake { field, error: TemplateError::new(message) });
    }

    /// The value of one field for one item, if it is known and no mistake.
    fn checked<T>(&mut self, field: &'static str, item: &str, value: Result<Option<T>, TemplateError>) -> Option<T> {
        value.map_err(|error| self.refuse(field, format!("for the item `{item}`: {error}"))).ok()?
    }

    /// Turns the keys in each item's `needs` into indexes, and refuses those that name no item or form a cycle.
    fn resolve_needs(&mut self, are_keys_known: bool) {
        let mut index_of = HashMap::new();
        for index in 0..self.items.len() {
            let key = self.items[index].key.clone();
            if index_of.insert(key.clone(), index).is_some() {
                self.refuse("items", format!("two items have the key `{key}`"));
            }
        }
        for item in &mut self.items {
            item.need_indexes = item.needs.iter().filter_map(|key| index_of.get(key).copied()).collect();
        }
        let unknown = self
            .items
            .iter()
            .find_map(|item| Some((item, item.needs.iter().find(|key| !index_of.contains_key(*key))?)));
        if let Some((item, need)) = unknown.filter(|_| are_keys_known) {
            let help = suggest(need, self.items.iter().map(|item| item.key.as_str()));
            let message = format!("the item `{}` needs `{need}`, which is not among the items: {help}", item.key);
            self.refuse("needs", message);
        }
        if let Some(cycle) = order::cycles(&self.graph()).first() {
            let keys: Vec<_> = cycle.iter().map(|&index| self.items[index].key.as_str()).collect();
            self.refuse("needs", format!("these items need one another in a cycle: {}", keys.join(", ")));
        }
    }
}

/// The items of `each`, or `None` if only the run will tell what its list holds.
pub fn expand(each: &ForEach, evaluator: &impl Evaluator) -> Result<Option<Expansion>, TemplateError> {
    let Some(values) = evaluator.known(|context| list(&each.items, context))? else { return Ok(None) };
    let mut expansion = Expansion::default();
    let (mut are_keys_known, mut are_needs_known) = (true, true);
    for (index, value) in values.into_iter().enumerate() {
        let evaluator = evaluator.with_item(each, value.clone());
        let position = format!("#{}", index + 1);
        let key = expansion.checked("key", &position, evaluator.known(|context| key(each, index, &value, context)));
        are_keys_known &= key.is_some();
        let key = key.unwrap_or(position);
        let needs = expansion.checked("needs", &key, evaluator.known(|context| names(&each.needs, context)));
        let conflicts = expansion.checked("conflicts", &key, evaluator.known(|context| conflicts(each, context)));
        are_needs_known &= needs.is_some();
        expansion.items.push(ListItem {
            value,
            key,
            needs: needs.unwrap_or_default(),
            need_indexes: Vec::new(),
            conflicts: conflicts.unwrap_or_default(),
        });
    }
    expansion.is_exact = are_keys_known && are_needs_known;
    expansion.resolve_needs(are_keys_known);
    Ok(Some(expansion))
}

/// A text or a number, as text.
pub fn as_name(value: &Value) -> Option<String> {
    matches!(value.kind(), ValueKind::String | ValueKind::Number).then(|| value.to_string())
}

fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

fn list(expression: &Expression, context: &Context) -> Result<Vec<Value>, TemplateError> {
    let (value, expression) = (expression.evaluate_shared(context)?, expression.trim());
    let Some(items) = value.try_iter().ok().filter(|_| is_list(&value)) else {
        return Err(TemplateError::new(format!("`{expression}` must give a list, not {:.80}", value.to_string())));
    };
    let items: Vec<_> = items.take(MOST_ITEMS + 1).collect();
    if items.len() > MOST_ITEMS {
        return Err(TemplateError::new(format!("`{expression}` gives over {MOST_ITEMS} items, the limit")));
    }
    Ok(items)
}

fn key(each: &ForEach, index: usize, item: &Value, context: &Context) -> Result<String, TemplateError> {
    let Some(key) = &each.key else { return Ok(as_name(item).unwrap_or_else(|| (index + 1).to_string())) };
    let given = key.evaluate_shared(context)?;
    as_name(&given)
        .ok_or_else(|| TemplateError::new(format!("a key must be text or a number, but `{}` gave {given}", &**key)))
}

/// Evaluates an expression that gives keys or paths. One alone counts as a list of one, and `none` as an empty list.
pub fn names(expression: &Option<Expression>, context: &Context) -> Result<Vec<String>, TemplateError> {
    let Some(expression) = expression else { return Ok(Vec::new()) };
    let value = expression.evaluate_shared(context)?;
    let values: Vec<Value> = match value.try_iter() {
        Ok(values) if is_list(&value) => values.collect(),
        _ if value.is_none() || value.as_str() == Some("") => Vec::new(),
        _ => vec![value],
    };
    let refuse = |value: &Value| {
        let found = if value.is_undefined() { "an undefined value".to_owned() } else { value.to_string() };
        TemplateError::new(format!("`{}` must give texts or numbers, not {found:.80}", expression.trim()))
    };
    values.iter().map(|value| as_name(value).ok_or_else(|| refuse(value))).collect()
}

pub fn conflicts(each: &ForEach, context: &Context) -> Result<Globs, TemplateError> {
    let paths = names(&each.conflicts, context)?;
    // These may be an agent's guesses, and a file's name need not be a valid glob.
    let escaped = || paths.iter().map(|path| globset::escape(path).replace('\\', "")).collect::<Vec<_>>();
    Globs::try_from(paths.clone())
        .or_else(|_| Globs::try_from(escaped()))
        .map_err(|error| TemplateError::new(format!("`conflicts`: {error}")))
}
