//! The names that a template can see, and when the named expressions among them are evaluated.
//!
//! A named expression is evaluated only when a template reads it. One that read nothing that changes is evaluated once.
//! Any other is evaluated once for each template, so that the planner and the cache keys learn what it depends on.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::Value;
use minijinja::value::Object;

use super::convert::invalid;
use super::{FUEL, TemplateError};

/// The one name that a named expression looks up where it is used, and not where it is defined.
const STEPS: &str = "steps";

/// The names that a template can see. Cloning shares the values.
#[derive(Debug, Clone, Default)]
pub struct Context {
    names: BTreeMap<String, Binding>,
    /// The named expressions that the parts of this pipeline see too.
    shared: Option<Arc<Group>>,
    /// Set while a template is being rendered.
    rendering: Option<Arc<Rendering>>,
}

/// Something that gives a value when it is first needed.
pub trait Lazy: Debug + Send + Sync {
    fn evaluate(&self, context: &Context) -> Result<Value, TemplateError>;
}

/// Stands in a [`Context`] for a value that does not exist yet. Looking it up gives nothing, and sets the flag.
#[derive(Debug)]
pub struct Undecided(pub Arc<AtomicBool>);

impl Object for Undecided {}

#[derive(Debug, Clone)]
enum Binding {
    Fixed(Value),
    /// Reading it twice may give two values, or has an effect.
    Changing(Value),
    /// One member of a group, by its index.
    Named(Arc<Group>, usize),
}

/// Named expressions that were defined together. They see each other, and what could be seen there.
#[derive(Debug)]
struct Group {
    members: Vec<Member>,
    outer: Context,
}

impl Group {
    fn new(definitions: impl IntoIterator<Item = (String, Box<dyn Lazy>)>, outer: &Context) -> Arc<Self> {
        let member = |(name, definition)| Member { name, definition, cached: Mutex::default() };
        Arc::new(Self { members: definitions.into_iter().map(member).collect(), outer: outer.clone() })
    }
}

#[derive(Debug)]
struct Member {
    name: String,
    definition: Box<dyn Lazy>,
    cached: Mutex<Option<Cached>>,
}

#[derive(Debug, Clone)]
struct Cached {
    value: Value,
    /// The id of the only rendering that the value holds for. It is `None` if the value cannot change.
    only_for: Option<u64>,
}

/// One rendering of a template, with all the named expressions that it reads.
#[derive(Debug, Default)]
struct Rendering {
    id: u64,
    changing_reads: AtomicU64,
    list_items: AtomicU64,
}

impl Context {
    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.names.insert(name.to_owned(), Binding::Fixed(value));
        self
    }

    /// Adds an object whose fields change, or that notes when it is read.
    pub fn with_changing(mut self, name: &str, value: Value) -> Self {
        self.names.insert(name.to_owned(), Binding::Changing(value));
        self
    }

    /// Adds named expressions. Validation has made sure that none depends on itself.
    pub fn with_lazy(self, definitions: impl IntoIterator<Item = (String, Box<dyn Lazy>)>) -> Self {
        let mut definitions = definitions.into_iter().peekable();
        if definitions.peek().is_none() {
            return self;
        }
        let group = Group::new(definitions, &self);
        self.with_group(&group)
    }

    /// Adds named expressions as [`Context::with_lazy`] does, and keeps them for [`Context::with_shared_names_of`].
    pub fn with_shared(self, definitions: impl IntoIterator<Item = (String, Box<dyn Lazy>)>) -> Self {
        let group = Group::new(definitions, &self);
        Self { shared: Some(Arc::clone(&group)), ..self }.with_group(&group)
    }

    pub fn with_shared_names_of(self, other: &Self) -> Self {
        let context = Self { shared: other.shared.clone(), ..self };
        other.shared.iter().fold(context, Self::with_group)
    }

    /// Counts one item of a list that a named expression goes through against the limit of a rendering.
    pub fn count_list_item(&self) -> Result<(), TemplateError> {
        match &self.rendering {
            Some(rendering) if rendering.list_items.fetch_add(1, Ordering::Relaxed) >= FUEL => {
                Err(TemplateError::new("it passes the limit of a million list items"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn root(&self) -> Value {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut root = self.clone();
        root.rendering.get_or_insert_with(|| {
            Arc::new(Rendering { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), ..Rendering::default() })
        });
        Value::from_object(root)
    }

    fn with_group(mut self, group: &Arc<Group>) -> Self {
        for (index, member) in group.members.iter().enumerate() {
            self.names.insert(member.name.clone(), Binding::Named(Arc::clone(group), index));
        }
        self
    }

    /// The value of a named expression. A failure is a value that minijinja raises as an error.
    fn named(&self, group: &Arc<Group>, member: &Member, rendering: &Rendering) -> Value {
        let cached = || member.cached.lock().unwrap_or_else(PoisonError::into_inner);
        let known = cached().clone().filter(|known| known.only_for.is_none_or(|id| id == rendering.id));
        if let Some(known) = known {
            rendering.changing_reads.fetch_add(known.only_for.is_some().into(), Ordering::Relaxed);
            return known.value;
        }
        let mut context = Self { rendering: self.rendering.clone(), ..group.outer.clone() }.with_group(group);
        context.names.extend(self.names.get(STEPS).map(|steps| (STEPS.to_owned(), steps.clone())));
        let reads_before = rendering.changing_reads.load(Ordering::Relaxed);
        match member.definition.evaluate(&context) {
            Ok(value) => {
                let can_change = rendering.changing_reads.load(Ordering::Relaxed) != reads_before;
                *cached() = Some(Cached { value: value.clone(), only_for: can_change.then_some(rendering.id) });
                value
            }
            Err(error) => invalid(format!("in `{}`: {error}", member.name)).into(),
        }
    }
}

impl Object for Context {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get_value_by_str(name.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        let rendering = self.rendering.as_ref()?;
        match self.names.get(name)? {
            Binding::Fixed(value) => Some(value.clone()),
            Binding::Changing(value) => {
                rendering.changing_reads.fetch_add(1, Ordering::Relaxed);
                let undecided = value.downcast_object_ref::<Undecided>();
                undecided.inspect(|flag| flag.0.store(true, Ordering::Relaxed)).is_none().then(|| value.clone())
            }
            Binding::Named(group, index) => Some(self.named(group, &group.members[*index], rendering)),
        }
    }
}
