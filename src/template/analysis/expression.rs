//! The type of an expression, with every reference in it held against what exists.

use std::ops::Range;

use minijinja::machinery::ast::{BinOpKind, Call, CallArg, CompareOpKind, Expr, UnaryOpKind};
use minijinja::value::ValueKind;

use super::{Analyser, Guard, Kind, Origin, Trust, Type, bytes, extent, path_of};
use crate::problem::{Code, Problem, nearest, suggest};

const FUNCTIONS: [&str; 3] = ["range", "dict", "namespace"];

impl Analyser<'_> {
    pub(super) fn expression(&mut self, tree: &Expr) -> Type {
        match tree {
            Expr::Var(_) => self.owner(tree, None),
            Expr::Const(constant) => {
                let kind = match constant.value.kind() {
                    ValueKind::Bool => Kind::Bool,
                    ValueKind::Number => Kind::Number,
                    ValueKind::String => Kind::Text,
                    _ => Kind::Any,
                };
                Type::new(kind, Trust::default())
            }
            Expr::GetAttr(link) => {
                let (of, end) = (self.owner(&link.expr, Some(link.name)), bytes(link.span()).end);
                self.field(&of, path_of(&link.expr), link.name, end.saturating_sub(link.name.len())..end)
            }
            Expr::GetItem(link) => {
                // The key only chooses among the values, so its own origin does not count.
                let key = link.subscript_expr.as_const();
                let of = self.owner(&link.expr, key.as_ref().and_then(|key| key.as_str()));
                self.expression(&link.subscript_expr);
                match (key, &of.kind) {
                    (Some(key), _) if key.as_str().is_some() => {
                        self.field(&of, path_of(&link.expr), &key.to_string(), extent(&link.subscript_expr))
                    }
                    (Some(index), Kind::Pair(second)) if index.as_i64() == Some(1) => (**second).clone(),
                    _ => of.any_value(),
                }
            }
            Expr::Slice(slice) => {
                let of = self.expression(&slice.expr);
                let bounds = self.all([&slice.start, &slice.stop, &slice.step].into_iter().flatten());
                match of.kind {
                    Kind::List(_) => of,
                    Kind::Text | Kind::Choice(_) => Type::new(Kind::Text, of.trust.and(&bounds)),
                    _ => Type::new(Kind::Any, of.trust.and(&bounds)),
                }
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => self.tested(&unary.expr).giving(Kind::Bool),
                UnaryOpKind::Neg => self.expression(&unary.expr).giving(Kind::Number),
            },
            Expr::BinOp(both) => self.binary(both.op, &both.left, &both.right),
            Expr::Compare(chain) => {
                let (mut left, mut trust) = ((&chain.expr, self.expression(&chain.expr)), Trust::default());
                for link in &chain.ops {
                    let right = (&link.expr, self.expression(&link.expr));
                    match link.op {
                        CompareOpKind::Eq | CompareOpKind::Ne => self.equality((left.0, &left.1), (right.0, &right.1)),
                        CompareOpKind::In | CompareOpKind::NotIn => self.membership((left.0, &left.1), right.0),
                        _ => {}
                    }
                    (trust, left) = (trust.and(&left.1.trust).and(&right.1.trust), right);
                }
                Type::new(Kind::Bool, trust)
            }
            Expr::IfExpr(choice) => {
                self.tested(&choice.test_expr);
                let taken = self.expression(&choice.true_expr);
                taken.or(&choice.false_expr.as_ref().map(|other| self.expression(other)).unwrap_or_default())
            }
            Expr::Filter(filter) => self.filter(filter),
            Expr::Test(test) => self.test(test),
            Expr::Call(call) => self.call(call),
            Expr::List(list) => self.list(&list.items),
            Expr::Tuple(tuple) => self.list(&tuple.items),
            Expr::Map(map) => {
                let keys = self.all(&map.keys);
                let values: Vec<_> = map.values.iter().map(|value| self.expression(value)).collect();
                match map.keys.iter().map(|key| Some(key.as_const()?.to_string())).collect::<Option<Vec<_>>>() {
                    Some(names) if !names.is_empty() => Type::record(names.into_iter().zip(values)),
                    _ => Type::new(Kind::Map(Type::any_of(values).unwrap_or_default().into()), keys),
                }
            }
        }
    }

    /// An expression of which only `field` is read, or else all.
    fn owner(&mut self, tree: &Expr, field: Option<&str>) -> Type {
        let Expr::Var(name) = tree else { return self.expression(tree) };
        self.names.note_read(name.id, field);
        self.variable(name.id, bytes(name.span()))
    }

    /// An expression whose truth decides something. What follows may rely on its not being `none`.
    pub(super) fn tested(&mut self, tree: &Expr) -> Type {
        self.found.guards.extend(path_of(tree).map(Guard::Kind));
        self.expression(tree)
    }

    /// Checks some expressions, and gives the trust of them all.
    fn all<'t, 's: 't>(&mut self, trees: impl IntoIterator<Item = &'t Expr<'s>>) -> Trust {
        trees.into_iter().fold(Trust::default(), |trust, tree| trust.and(&self.expression(tree).trust))
    }

    fn list(&mut self, items: &[Expr]) -> Type {
        Type::list(Type::any_of(items.iter().map(|item| self.expression(item))).unwrap_or_default())
    }

    pub(super) fn arguments(&mut self, arguments: &[CallArg]) -> Vec<Type> {
        let value = |argument: &CallArg| {
            let (CallArg::Pos(tree) | CallArg::Kwarg(_, tree) | CallArg::PosSplat(tree) | CallArg::KwargSplat(tree)) =
                argument;
            self.expression(tree)
        };
        arguments.iter().map(value).collect()
    }

    fn variable(&mut self, name: &str, at: Range<usize>) -> Type {
        if let Some(local) = self.locals.iter().rev().find_map(|locals| locals.get(name)) {
            return local.clone();
        }
        match self.names.name(name) {
            Ok(found) => found,
            Err(_) if FUNCTIONS.contains(&name) => Type::default(),
            Err(problem) => {
                let locals = self.locals.iter().flat_map(|locals| locals.keys().take(100).map(String::as_str));
                let problem = match nearest(name, locals) {
                    Some(local) => problem.help(format!("did you mean `{local}`?")),
                    None => problem,
                };
                self.missing(vec![Guard::Defined(name.to_owned())], at, problem)
            }
        }
    }

    /// The field `name` of `of`, which is written `path`.
    pub(super) fn field(&mut self, of: &Type, path: Option<String>, name: &str, at: Range<usize>) -> Type {
        let subject = || path.as_ref().map_or("this".to_owned(), |path| format!("`{path}`"));
        let hyphenated = &self.text[at.start.min(self.text.len())..self.word_end(&at)];
        let mut excuses = Vec::from_iter(path.iter().map(|path| Guard::Defined(format!("{path}.{name}"))));
        let problem = match &of.kind {
            Kind::Any => return of.clone(),
            Kind::Map(value) => return (**value).clone(),
            Kind::Steps(_) => match self.names.step(name) {
                Ok(step) => return step,
                // Such an id has been refused where it is given.
                Err(_) if self.names.step(hyphenated).is_ok() => {
                    self.quiet_until = self.word_end(&at);
                    return Type::default();
                }
                Err(problem) => problem,
            },
            Kind::Record(record) => match record.get(name) {
                Some(field) => return field.clone(),
                None => {
                    let problem = Problem::error(Code::UnknownField, format!("{} has no `{name}`", subject()));
                    match (&path, record.get(hyphenated)) {
                        (Some(path), Some(_)) => problem.help(format!("`-` subtracts; write `{path}['{hyphenated}']`")),
                        (_, _) if record.names().next().is_none() => {
                            problem.help("it is empty; declare the name first")
                        }
                        _ => problem.help(suggest(name, record.names().take(300))),
                    }
                }
            },
            other => {
                excuses.extend(path.clone().map(Guard::Kind));
                let help = match other {
                    Kind::Nothing(help) => (*help).to_owned(),
                    _ if ["length", "size", "count", "len"].contains(&name) => "write `| length`".to_owned(),
                    Kind::List(_) => {
                        format!("pick one with `[0]`, or take it from each with `| map(attribute='{name}')`")
                    }
                    _ => format!("leave out `.{name}`"),
                };
                let noun = other.noun().unwrap_or_default();
                Problem::error(Code::UnknownField, format!("{} is {noun}, and has no `{name}`", subject())).help(help)
            }
        };
        self.missing(excuses, at, problem)
    }

    fn missing(&mut self, excuses: Vec<Guard>, at: Range<usize>, problem: Problem) -> Type {
        let end = self.word_end(&at);
        let unknown = self.doubt(excuses, at, problem);
        self.quiet_until = self.quiet_until.max(end);
        unknown
    }

    /// Where the name at `at` would end if hyphens belonged to names.
    fn word_end(&self, at: &Range<usize>) -> usize {
        let rest = self.text.get(at.end..).unwrap_or_default();
        let more = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').unwrap_or(rest.len());
        (at.end + more).min(self.text.len())
    }

    fn binary(&mut self, operator: BinOpKind, left: &Expr, right: &Expr) -> Type {
        if matches!(operator, BinOpKind::ScAnd | BinOpKind::ScOr) {
            return self.tested(left).or(&self.tested(right));
        }
        let (one, other) = (self.expression(left), self.expression(right));
        let kind = match operator {
            BinOpKind::Add => return one.or(&other),
            BinOpKind::Concat => Kind::Text,
            BinOpKind::Mul => Kind::Any,
            BinOpKind::Sub | BinOpKind::Div | BinOpKind::FloorDiv | BinOpKind::Rem | BinOpKind::Pow => match one.kind {
                Kind::Number => Kind::Number,
                _ => Kind::Any,
            },
            BinOpKind::Eq | BinOpKind::Ne => {
                self.equality((left, &one), (right, &other));
                Kind::Bool
            }
            BinOpKind::In => {
                self.membership((left, &one), right);
                Kind::Bool
            }
            _ => Kind::Bool,
        };
        Type::new(kind, one.trust.and(&other.trust))
    }

    fn equality(&mut self, left: (&Expr, &Type), right: (&Expr, &Type)) {
        for ((tree, value), (other, _)) in [(left, right), (right, left)] {
            self.found.guards.extend(path_of(tree).map(Guard::Kind));
            self.compared(value, other);
        }
    }

    fn membership(&mut self, (needle, value): (&Expr, &Type), haystack: &Expr) {
        if let (Some(key), Some(path)) = (needle.as_const(), path_of(haystack)) {
            self.found.guards.insert(Guard::Defined(format!("{path}.{key}")));
        }
        self.compared_with_each(value, haystack);
    }

    pub(super) fn compared_with_each(&mut self, value: &Type, list: &Expr) {
        match list {
            Expr::List(list) => list.items.iter().for_each(|item| self.compared(value, item)),
            Expr::Tuple(tuple) => tuple.items.iter().for_each(|item| self.compared(value, item)),
            _ => {}
        }
    }

    /// Reports a literal that `value` can never equal. Such a condition would silently skip its step for ever.
    pub(super) fn compared(&mut self, value: &Type, literal: &Expr) {
        let Expr::Const(constant) = literal else { return };
        let (text, at) = (constant.value.to_string(), extent(literal));
        // A project may give a var another type, or an input fewer options, without making its pipeline wrong.
        let (sure, help) = match (&value.kind, constant.value.kind()) {
            _ if value.trust.origin == Origin::Configuration && !matches!(value.kind, Kind::Choice(_)) => return,
            (Kind::Choice(words), ValueKind::String) if !words.contains(&text) => {
                let words = || words.iter().map(String::as_str).filter(|word| !word.is_empty());
                (value.trust.origin == Origin::Run || nearest(&text, words()).is_some(), suggest(&text, words()))
            }
            (Kind::Bool | Kind::Number, ValueKind::String) if !text.is_empty() => {
                (true, "leave out the quotes".to_owned())
            }
            (Kind::Text | Kind::Choice(_), ValueKind::Bool | ValueKind::Number) => {
                (true, "it is text, so put this in quotes".to_owned())
            }
            _ => return,
        };
        let message = format!("the value can never be {}", self.text.get(at.clone()).unwrap_or(&text));
        let problem =
            if sure { Problem::error(Code::NeverEqual, message) } else { Problem::warning(Code::NeverEqual, message) };
        self.report(at, problem.help(help));
    }

    pub(super) fn call(&mut self, call: &Call) -> Type {
        let trust = self.arguments(&call.args).iter().fold(Trust::default(), |trust, given| trust.and(&given.trust));
        match &call.expr {
            Expr::Var(function) if function.id == "range" => Type::list(Type::new(Kind::Number, trust)),
            Expr::GetAttr(method) if path_of(&method.expr).as_deref() != Some("loop") => {
                self.expression(&method.expr);
                let instead = match method.name {
                    "startswith" => "is startingwith(…)".to_owned(),
                    "endswith" => "is endingwith(…)".to_owned(),
                    "strip" => "| trim".to_owned(),
                    "keys" => "| list".to_owned(),
                    "values" => "| items | map('last')".to_owned(),
                    "get" => "[key] | default(…)".to_owned(),
                    "contains" | "includes" => "… in value".to_owned(),
                    name => format!("| {name}"),
                };
                let end = bytes(method.span()).end;
                let problem =
                    Problem::error(Code::UnknownFilter, format!("values have no methods such as `.{}()`", method.name));
                self.report(end.saturating_sub(method.name.len())..end, problem.help(format!("write `{instead}`")))
            }
            function => Type::new(Kind::Any, self.expression(function).trust.and(&trust)),
        }
    }
}
