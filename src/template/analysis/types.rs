//! What is known of a value before there is one: its kind, and who can have written it.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::problem::Problem;
use crate::shape::Shape;

/// Past this nesting a value counts as unknown, which bounds what a template can make us build.
const DEEPEST: u8 = 24;

/// Where a value's text can come from, most trusted first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The pipeline itself, its `vars`, or a configuration file that is read at plan time.
    #[default]
    Configuration,
    /// Inputs and tickets: known at plan time, but anyone's text.
    Plan,
    /// What steps gave.
    Run,
}

/// Whether a value, and everything in it, may become a command.
#[derive(Debug, Clone, Default)]
pub struct Trust {
    pub origin: Origin,
    /// What would be wrong with that, even though it is configuration.
    pub flaw: Option<Rc<Problem>>,
}

impl Trust {
    pub fn and(&self, other: &Self) -> Self {
        Self { origin: self.origin.max(other.origin), flaw: self.flaw.clone().or_else(|| other.flaw.clone()) }
    }
}

impl From<Origin> for Trust {
    fn from(origin: Origin) -> Self {
        Self { origin, flaw: None }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Type {
    pub kind: Kind,
    pub trust: Trust,
    depth: u8,
}

#[derive(Debug, Clone, Default)]
pub enum Kind {
    /// It fits everywhere. A mistake gives this too, so that it causes no other.
    #[default]
    Any,
    /// Always `none` here. The text says how to change that.
    Nothing(&'static str),
    Bool,
    Number,
    Text,
    Choice(Rc<[String]>),
    List(Rc<Type>),
    /// A key and a value of this type.
    Pair(Rc<Type>),
    /// Any keys, each with a value of this type.
    Map(Rc<Type>),
    Record(Rc<Record>),
    /// `steps`, whose keys the scope knows. This is the type of a step that is chosen only during the run.
    Steps(Rc<Type>),
}

#[derive(Debug, Default)]
pub struct Record {
    own: IndexMap<String, Type>,
    /// The fields that it shares with others. All steps have the same twenty, and differ in a few.
    base: Option<Rc<Record>>,
}

impl Record {
    pub fn get(&self, name: &str) -> Option<&Type> {
        self.own.get(name).or_else(|| self.base.as_ref()?.get(name))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let records = std::iter::successors(Some(self), |record| record.base.as_deref());
        records.last().into_iter().flat_map(|record| record.own.keys().map(String::as_str))
    }
}

impl Type {
    pub fn new(kind: Kind, trust: impl Into<Trust>) -> Self {
        let trust = trust.into();
        let inner: Vec<&Self> = match &kind {
            Kind::List(inner) | Kind::Pair(inner) | Kind::Map(inner) | Kind::Steps(inner) => vec![inner],
            Kind::Record(record) => record.own.values().collect(),
            _ => Vec::new(),
        };
        let (trust, depth) = inner
            .iter()
            .fold((trust, 0), |(trust, depth), inner| (trust.and(&inner.trust), depth.max(inner.depth + 1)));
        if depth > DEEPEST { Self { kind: Kind::Any, trust, depth: 0 } } else { Self { kind, trust, depth } }
    }

    pub fn list(item: Self) -> Self {
        Self::new(Kind::List(item.into()), Trust::default())
    }

    pub fn record<S: Into<String>>(fields: impl IntoIterator<Item = (S, Self)>) -> Self {
        let own = fields.into_iter().map(|(name, field)| (name.into(), field)).collect();
        Self::new(Kind::Record(Record { own, base: None }.into()), Trust::default())
    }

    /// This record with other types for some of its fields.
    pub fn with(&self, fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let own: IndexMap<_, _> = fields.into_iter().map(|(name, field)| (name.to_owned(), field)).collect();
        match &self.kind {
            Kind::Record(base) if !own.is_empty() => {
                Self::new(Kind::Record(Record { own, base: Some(Rc::clone(base)) }.into()), self.trust.clone())
            }
            _ => self.clone(),
        }
    }

    pub fn of_shape(shape: &Shape, trust: &Trust) -> Self {
        let inner = |shape| Self::of_shape(shape, trust);
        let kind = match shape {
            Shape::Any => Kind::Any,
            Shape::Optional(value) => return inner(value),
            Shape::String => Kind::Text,
            Shape::Int | Shape::Number => Kind::Number,
            Shape::Bool => Kind::Bool,
            Shape::Choice(words) => Kind::Choice(words.as_slice().into()),
            Shape::List(item) => Kind::List(inner(item).into()),
            Shape::Map(value) => Kind::Map(inner(value).into()),
            Shape::Record(fields) => Self::record(fields.iter().map(|(name, shape)| (name, inner(shape)))).kind,
        };
        Self::new(kind, trust.clone())
    }

    /// Another kind of value that is made of this one's text.
    pub fn giving(&self, kind: Kind) -> Self {
        Self::new(kind, self.trust.clone())
    }

    /// What a loop over it gives.
    pub fn element(&self) -> Self {
        match &self.kind {
            Kind::List(item) => (**item).clone(),
            Kind::Map(_) | Kind::Record(_) | Kind::Steps(_) | Kind::Text | Kind::Choice(_) => self.giving(Kind::Text),
            _ => self.giving(Kind::Any),
        }
    }

    /// What a key or index that is not known yet gives.
    pub fn any_value(&self) -> Self {
        match &self.kind {
            Kind::List(value) | Kind::Map(value) | Kind::Steps(value) => (**value).clone(),
            Kind::Record(record) => Self::any_of(record.names().filter_map(|name| record.get(name).cloned()))
                .unwrap_or(self.giving(Kind::Any)),
            _ => self.giving(Kind::Any),
        }
    }

    pub fn any_of(types: impl IntoIterator<Item = Self>) -> Option<Self> {
        types.into_iter().reduce(|one, other| one.or(&other))
    }

    /// The type of a value that is either. A field of one counts as a field of both.
    pub fn or(&self, other: &Self) -> Self {
        self.or_within(other, 5)
    }

    fn or_within(&self, other: &Self, levels: u8) -> Self {
        let both = |one: &Self, other: &Self| one.or_within(other, levels - 1);
        let kind = match (&self.kind, &other.kind) {
            (Kind::Record(one), Kind::Record(other)) if Rc::ptr_eq(one, other) => self.kind.clone(),
            (Kind::Choice(one), Kind::Choice(other)) if one == other => self.kind.clone(),
            (Kind::Bool, Kind::Bool) | (Kind::Number, Kind::Number) => self.kind.clone(),
            (Kind::Text | Kind::Choice(_), Kind::Text | Kind::Choice(_)) => Kind::Text,
            _ if levels == 0 => Kind::Any,
            (Kind::List(one), Kind::List(other)) => Kind::List(both(one, other).into()),
            (Kind::Record(one), Kind::Record(other)) if one.own.len() + other.own.len() < 100 => {
                let fields =
                    one.names().chain(other.names().filter(|name| one.get(name).is_none())).filter_map(|name| {
                        let either = one.get(name).zip(other.get(name)).map(|(one, other)| both(one, other));
                        Some((name, either.or_else(|| one.get(name).or(other.get(name)).cloned())?))
                    });
                Self::record(fields).kind
            }
            _ => Kind::Any,
        };
        Self::new(kind, self.trust.and(&other.trust))
    }
}

impl Kind {
    /// How messages name it. Nothing is said of one that is not known.
    pub fn noun(&self) -> Option<&'static str> {
        Some(match self {
            Self::Any => return None,
            Self::Nothing(_) => "none",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text | Self::Choice(_) => "text",
            Self::List(_) | Self::Pair(_) => "a list",
            Self::Map(_) | Self::Record(_) | Self::Steps(_) => "a map",
        })
    }
}
