//! Finds the mistakes of a template or expression without running it, by holding its syntax tree against types.
//!
//! It reports only what is sure to be wrong. Whatever is not known is [`Kind::Any`], which fits everywhere.

mod expression;
mod pipes;
mod signatures;
mod statement;
mod syntax;
mod types;

use std::collections::HashSet;
use std::ops::Range;

use minijinja::machinery::ast::{BinOpKind, Expr};
use minijinja::machinery::{Span, parse, parse_expr};

pub use self::types::{Kind, Origin, Trust, Type};
use super::{ENGINE, is_template, sole_expression};
use crate::problem::{Code, Problem};

/// What a template can see.
pub trait Names {
    fn name(&self, name: &str) -> Result<Type, Problem>;

    /// `steps.ID`.
    fn step(&self, id: &str) -> Result<Type, Problem>;

    /// Whether a condition around the template has made sure of this reference. See [`Analysis::guards`].
    fn is_guarded(&self, guard: &Guard) -> bool;

    /// Hears that a template reads one `field` of `name`, or else all of it.
    fn note_read(&self, name: &str, field: Option<&str>);
}

/// Something that a template tests before it relies on it, by its dotted path.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Guard {
    /// It need not exist.
    Defined(String),
    /// It may be of another kind than it seems here.
    Kind(String),
}

#[derive(Default)]
pub struct Analysis {
    pub gives: Type,
    /// Each with the bytes of the text that it is about.
    pub problems: Vec<(Range<usize>, Problem)>,
    pub guards: HashSet<Guard>,
    /// The value of a condition that reads nothing.
    pub always: Option<bool>,
}

impl Analysis {
    fn stopped_by(problem: (Range<usize>, Problem)) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }
}

/// Analyses a template. One that is exactly `{{ expr }}` gives the expression's type.
pub fn template(text: &str, names: &dyn Names) -> Analysis {
    let mut analyser = Analyser::new(text, names);
    analyser.found.gives = Type::new(Kind::Text, Trust::default());
    if !is_template(text) {
        return analyser.found;
    }
    if let Some(found) = syntax::too_long(text, false) {
        return Analysis::stopped_by(found);
    }
    match parse(text, "", ENGINE.syntax().clone()) {
        Ok(tree) => {
            analyser.statement(&tree);
            let printed = analyser.printed.take().filter(|_| sole_expression(text).is_some());
            analyser.found.gives = printed.unwrap_or_else(|| Type::new(Kind::Text, analyser.read.clone()));
        }
        Err(error) => return Analysis::stopped_by(syntax::explain(&error, text)),
    }
    analyser.finish()
}

pub fn expression(text: &str, names: &dyn Names) -> Analysis {
    bare(text, names, |analyser, tree| analyser.found.gives = analyser.expression(tree))
}

/// Analyses an expression that must give a real boolean.
pub fn condition(text: &str, names: &dyn Names) -> Analysis {
    bare(text, names, |analyser, tree| {
        analyser.found.always = tree
            .as_const()
            .filter(|value| value.kind() == minijinja::value::ValueKind::Bool)
            .map(|value| value.is_true());
        analyser.boolean(tree, [true, true]);
    })
}

fn bare(text: &str, names: &dyn Names, look: impl FnOnce(&mut Analyser, &Expr)) -> Analysis {
    if let Some(found) = syntax::too_long(text, true) {
        return Analysis::stopped_by(found);
    }
    match parse_expr(text) {
        Ok(tree) => {
            let mut analyser = Analyser::new(text, names);
            look(&mut analyser, &tree);
            analyser.finish()
        }
        Err(error) => Analysis::stopped_by(syntax::explain_bare(&error, text)),
    }
}

/// Where text that is never rendered looks as if it should be: a tag, or `{{ … }}` with a name that `is_ours`.
/// Other programs' braces, such as `{{.ID}}`, are none of our business.
pub fn stray_template(text: &str, is_ours: &dyn Fn(&str) -> bool) -> Option<Range<usize>> {
    let mut rest = 0;
    while let Some(start) = text[rest..].find('{').map(|at| rest + at) {
        rest = start + 1;
        let near = &text[start..text.floor_char_boundary(start + 400)];
        if let Some((inner, _)) = near.strip_prefix("{{").and_then(|after| after.split_once("}}")) {
            let names = ENGINE.compile_expression(inner.trim_matches(['-', '+'])).map(|e| e.undeclared_variables(true));
            if names.is_ok_and(|names| names.iter().any(|name| is_ours(name))) {
                return Some(start..start + inner.len() + 4);
            }
        } else if let Some((inner, _)) = near.strip_prefix("{%").and_then(|after| after.split_once("%}")) {
            let mut words = inner.trim_matches(['-', '+']).split_whitespace();
            if words.next().is_some_and(|tag| ["if", "for", "set"].contains(&tag)) && words.any(is_ours) {
                return Some(start..start + inner.len() + 4);
            }
        }
    }
    None
}

struct Analyser<'a> {
    text: &'a str,
    names: &'a dyn Names,
    /// The template's own variables, innermost last.
    locals: Vec<indexmap::IndexMap<String, Type>>,
    /// Of everything that may end up in the text.
    read: Trust,
    printed: Option<Type>,
    /// Mistakes that a guard, even a later one, excuses.
    doubts: Vec<(Vec<Guard>, Range<usize>, Problem)>,
    /// The end of a name with hyphens, whose other words the parser took for names of their own.
    quiet_until: usize,
    found: Analysis,
}

impl<'a> Analyser<'a> {
    fn new(text: &'a str, names: &'a dyn Names) -> Self {
        let (read, printed, doubts, quiet_until, found) = Default::default();
        Self { text, names, locals: vec![indexmap::IndexMap::new()], read, printed, doubts, quiet_until, found }
    }

    fn report(&mut self, at: Range<usize>, problem: Problem) -> Type {
        self.doubt(Vec::new(), at, problem)
    }

    fn doubt(&mut self, excuses: Vec<Guard>, at: Range<usize>, problem: Problem) -> Type {
        if at.start >= self.quiet_until {
            self.doubts.push((excuses, at, problem));
        }
        Type::default()
    }

    fn finish(mut self) -> Analysis {
        let guarded = |guard: &Guard| self.found.guards.contains(guard) || self.names.is_guarded(guard);
        self.doubts.retain(|(excuses, ..)| !excuses.iter().any(guarded));
        Analysis { problems: self.doubts.into_iter().map(|(_, at, problem)| (at, problem)).collect(), ..self.found }
    }

    /// Checks a part of a condition. `and` and `or` give one of their sides as it is, so a side must be a boolean
    /// only if it can be the result: `decides` says whether it is when it counts as false, and when as true.
    fn boolean(&mut self, tree: &Expr, decides: [bool; 2]) {
        match tree {
            Expr::BinOp(both) if matches!(both.op, BinOpKind::ScAnd | BinOpKind::ScOr) => {
                let is_or = matches!(both.op, BinOpKind::ScOr);
                self.boolean(&both.left, [decides[0] && !is_or, decides[1] && is_or]);
                self.boolean(&both.right, decides);
            }
            _ => {
                let kind = self.tested(tree).kind;
                let Some(noun) = kind.noun().filter(|_| !matches!(kind, Kind::Bool) && decides.contains(&true)) else {
                    return;
                };
                let (at, name) = (extent(tree), path_of(tree).unwrap_or_else(|| "…".to_owned()));
                let help = match kind {
                    Kind::Choice(words) => {
                        format!("compare it, as in `{name} == '{}'`", words.first().map_or("", |word| word))
                    }
                    Kind::Text => format!("compare it, as in `{name} != ''`"),
                    Kind::Number => format!("compare it, as in `{name} > 0`"),
                    Kind::Nothing(help) => help.to_owned(),
                    _ => format!("test it, as in `{name} | length > 0`"),
                };
                self.report(
                    at,
                    Problem::error(Code::NotBoolean, format!("a condition must be true or false, but this is {noun}"))
                        .help(help),
                );
            }
        }
    }
}

fn bytes(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

/// All of an expression. The parser's span for `a.b.c` or `a | f` starts only at its last link.
fn extent(tree: &Expr) -> Range<usize> {
    let first = match tree {
        Expr::GetAttr(link) => Some(&link.expr),
        Expr::GetItem(link) => Some(&link.expr),
        Expr::Slice(link) => Some(&link.expr),
        Expr::Call(link) => Some(&link.expr),
        Expr::Test(link) => Some(&link.expr),
        Expr::Filter(link) => link.expr.as_ref(),
        Expr::BinOp(link) => Some(&link.left),
        _ => None,
    };
    let own = bytes(tree.span());
    first.map_or(own.start, |first| extent(first).start)..own.end
}

/// The dotted path of a plain reference, such as `steps.review.outputs`.
fn path_of(tree: &Expr) -> Option<String> {
    match tree {
        Expr::Var(name) => Some(name.id.to_owned()),
        Expr::GetAttr(link) => Some(format!("{}.{}", path_of(&link.expr)?, link.name)),
        Expr::GetItem(link) => Some(format!("{}.{}", path_of(&link.expr)?, link.subscript_expr.as_const()?)),
        _ => None,
    }
}
