//! `let`: expressions with names.

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::ValueKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Expression, Pipeline};
use crate::template::{self, Context, Lazy, TemplateError};

/// The entries of one `let`.
pub type Definitions = IndexMap<String, Definition>;

/// An expression, or `{each, in, where, select}` for a list that is made from another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Definition {
    Expression(Expression),
    List(Box<Comprehension>),
}

/// A list that is made from the items of another.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Comprehension {
    /// The name under which `where` and `select` see each item.
    pub each: String,
    /// An expression that gives the list to go through. A map gives its keys.
    pub r#in: Expression,
    /// Named expressions for `where` and `select`, which see the item.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub r#let: Definitions,
    /// A condition. Only the items for which it is true are kept.
    pub r#where: Option<Expression>,
    /// An expression that gives what the new list holds for an item: the item itself unless set.
    pub select: Option<Expression>,
}

/// `context` with the names of a `let`.
pub fn define(context: Context, definitions: &Definitions) -> Context {
    context.with_lazy(lazy(definitions))
}

fn lazy(definitions: &Definitions) -> impl Iterator<Item = (String, Box<dyn Lazy>)> {
    definitions.iter().map(|(name, definition)| (name.clone(), Box::new(definition.clone()) as Box<dyn Lazy>))
}

impl Pipeline {
    /// `context` with the names of the top-level `let`. A part also gets those that its `caller` shares.
    pub fn define(&self, context: Context, caller: &Context) -> Context {
        match self.inherit {
            true => define(context.with_shared_names_of(caller), &self.r#let),
            false => context.with_shared(lazy(&self.r#let)),
        }
    }
}

impl Lazy for Definition {
    fn evaluate(&self, context: &Context) -> Result<Value, TemplateError> {
        match self {
            Self::Expression(expression) => template::evaluate_shared(expression, context),
            Self::List(list) => list.evaluate(context),
        }
    }
}

impl Comprehension {
    fn evaluate(&self, context: &Context) -> Result<Value, TemplateError> {
        let source = template::evaluate_shared(&self.r#in, context)?;
        // `none`, which a skipped step gives for a list, has no items.
        let has_items =
            matches!(source.kind(), ValueKind::Seq | ValueKind::Iterable | ValueKind::Map | ValueKind::None);
        let items = source.try_iter().ok().filter(|_| has_items).ok_or_else(|| {
            TemplateError::new(format!("`{}` must be a list, but gave {:.80}", self.r#in.trim(), source.to_string()))
        })?;
        let mut kept = Vec::new();
        for item in items {
            context.count_list_item()?;
            let context = define(context.clone().with(&self.each, item.clone()), &self.r#let);
            if self.r#where.as_ref().map_or(Ok(true), |condition| template::holds(condition, &context))? {
                kept.push(self.select.as_ref().map_or(Ok(item), |select| template::evaluate_shared(select, &context))?);
            }
        }
        Ok(kept.into())
    }
}
