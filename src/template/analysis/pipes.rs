//! Filters and tests: which exist, what they give, and the names that they take as text.

use minijinja::machinery::ast::{CallArg, Expr, Filter, Spanned, Test};

use super::{Analyser, Guard, Kind, Origin, Type, bytes, extent, path_of, signatures};
use crate::policy::Globs;
use crate::problem::{Code, Problem, nearest};

#[derive(Clone, Copy)]
enum Gives {
    Text,
    Texts,
    Number,
    Bool,
    /// Some of the same items, whatever the arguments are.
    Selection,
    /// One of the same items.
    Item,
    Pairs,
    Unknown,
}

const FILTERS: [(&str, Gives); 8] = [
    (
        "lower upper title capitalize replace trim join string indent format pprint tojson safe escape e sha256 slug markdown",
        Gives::Text,
    ),
    ("split lines runnable", Gives::Texts),
    ("length count round abs int float sum", Gives::Number),
    ("bool matches any all", Gives::Bool),
    ("list sort unique reverse select reject selectattr rejectattr", Gives::Selection),
    ("first last min max", Gives::Item),
    ("items dictsort", Gives::Pairs),
    ("default d map attr batch slice groupby chain zip search flatten dict", Gives::Unknown),
];

pub(super) const TESTS: &str = "defined undefined none boolean number integer int float string sequence iterable mapping true false \
                     odd even divisibleby startingwith endingwith lower upper safe escaped sameas eq equalto == ne != lt \
                     lessthan < le <= gt greaterthan > ge >= in filter test matches search";

pub(super) fn filter_names() -> impl Iterator<Item = &'static str> {
    FILTERS.iter().flat_map(|(names, _)| names.split(' '))
}

impl Analyser<'_> {
    pub(super) fn filter(&mut self, filter: &Spanned<Filter>) -> Type {
        let subject = filter.expr.as_ref().map(|subject| self.expression(subject));
        let subject = subject.unwrap_or_else(|| Type::new(Kind::Text, self.read.clone()));
        let given = self.arguments(&filter.args);
        let all = Type::new(Kind::Any, given.iter().fold(subject.trust.clone(), |trust, one| trust.and(&one.trust)));
        let (name, start) = (filter.name, bytes(filter.span()).start);
        let Some(gives) = self.known_filter(name, start..start + name.len()) else { return Type::default() };
        self.count_arguments(name, start, &filter.args, signatures::of_filter(name));
        // A project may give a var another type.
        let is_sure = subject.trust.origin != Origin::Configuration;
        if let Some((wanted, noun)) =
            signatures::needs(name, &subject.kind).zip(subject.kind.noun()).filter(|_| is_sure)
        {
            let problem = Problem::error(Code::WrongType, format!("`{name}` needs {wanted}, but this is {noun}"));
            return self.report(start..start + name.len(), problem.help("convert it first, or leave the filter out"));
        }
        let (first, attribute) = (positional(&filter.args, 0), named(&filter.args, "attribute"));
        let has_default = named(&filter.args, "default").is_some();
        let picked = attribute.filter(|_| !has_default).map(|path| self.attribute(&subject.element(), path));
        match name {
            "default" | "d" => {
                self.found.guards.extend(filter.expr.as_ref().and_then(path_of).map(Guard::Defined));
                return subject.or(&given.first().cloned().unwrap_or_default());
            }
            "map" => {
                if let Some((name, at)) = first.and_then(literal) {
                    self.known_filter(&name, at);
                }
                return Type::list(picked.unwrap_or(all));
            }
            "flatten" if matches!(subject.element().kind, Kind::List(_)) => return subject.element(),
            "select" | "reject" => self.named_test(&subject.element(), first, positional(&filter.args, 1)),
            "selectattr" | "rejectattr" => {
                let test = positional(&filter.args, 1);
                if test.and_then(literal).is_some_and(|(test, _)| test.ends_with("defined")) {
                    return Type::list(subject.giving(Kind::Any));
                }
                let field = first.map(|path| self.attribute(&subject.element(), path)).unwrap_or_default();
                self.named_test(&field, test, positional(&filter.args, 2));
            }
            _ => self.pattern(name, first),
        }
        match gives {
            Gives::Text => all.giving(Kind::Text),
            Gives::Texts => Type::list(all.giving(Kind::Text)),
            Gives::Number => all.giving(Kind::Number),
            Gives::Bool => all.giving(Kind::Bool),
            Gives::Selection if name == "reverse" && !matches!(subject.kind, Kind::List(_)) => all,
            Gives::Selection => Type::list(subject.element()),
            Gives::Item => subject.element(),
            Gives::Pairs => Type::list(subject.giving(Kind::Pair(subject.any_value().into()))),
            Gives::Unknown => all,
        }
    }

    pub(super) fn test(&mut self, test: &Spanned<Test>) -> Type {
        let guard = if test.name.ends_with("defined") { Guard::Defined } else { Guard::Kind };
        self.found.guards.extend(path_of(&test.expr).map(guard));
        let subject = self.expression(&test.expr);
        self.arguments(&test.args);
        let start = bytes(test.span()).start;
        if TESTS.split_whitespace().any(|known| known == test.name) {
            self.count_arguments(test.name, start, &test.args, signatures::of_test(test.name));
        }
        self.apply_test(test.name, start..start + test.name.len(), &subject, positional(&test.args, 0));
        subject.giving(Kind::Bool)
    }

    /// Reports a filter or test, whose name stands at `start`, that is given too few or too many arguments.
    fn count_arguments(&mut self, name: &str, start: usize, arguments: &[CallArg], (least, most): (usize, usize)) {
        let given = arguments.iter().filter(|argument| matches!(argument, CallArg::Pos(_))).count();
        let (bound, count, help) = match given {
            _ if given < least && given == arguments.len() => ("at least ", least, "add what is missing in brackets"),
            _ if given > most => ("at most ", most, "leave the rest out, or give them by name, as in `reverse=true`"),
            _ => return,
        };
        let (bound, plural) = (if least == most { "" } else { bound }, if count == 1 { "" } else { "s" });
        let problem =
            Problem::error(Code::ArgumentCount, format!("`{name}` takes {bound}{count} argument{plural}, not {given}"));
        self.report(start..start + name.len(), problem.help(help));
    }

    fn known_filter(&mut self, name: &str, at: std::ops::Range<usize>) -> Option<Gives> {
        let found = FILTERS.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
        if found.is_none() {
            let help = match (name, nearest(name, filter_names())) {
                ("quote" | "shellquote" | "shell_quote", _) => {
                    "nothing needs quoting: pass the value in `env` or as an argv item".to_owned()
                }
                ("truncate", _) => "take a slice, as in `text[:72]`".to_owned(),
                ("json" | "to_json" | "toJSON", _) => "did you mean `tojson`?".to_owned(),
                ("len" | "size", _) => "did you mean `length`?".to_owned(),
                (_, Some(meant)) => format!("did you mean `{meant}`?"),
                _ => "docs/language.md lists the filters".to_owned(),
            };
            self.report(at, Problem::error(Code::UnknownFilter, format!("there is no filter `{name}`")).help(help));
        }
        found.map(|(_, gives)| *gives)
    }

    /// A test that a filter such as `select` is given by name.
    fn named_test(&mut self, subject: &Type, test: Option<&Expr>, argument: Option<&Expr>) {
        if let Some((name, at)) = test.and_then(literal) {
            self.apply_test(&name, at, subject, argument);
        }
    }

    fn apply_test(&mut self, name: &str, at: std::ops::Range<usize>, subject: &Type, argument: Option<&Expr>) {
        match (name, argument) {
            _ if !TESTS.split_whitespace().any(|known| known == name) => {
                let help = match (name, nearest(name, TESTS.split_whitespace())) {
                    ("null" | "None", _) => "did you mean `none`?".to_owned(),
                    ("empty", _) => "write `| length == 0`".to_owned(),
                    (_, Some(meant)) => format!("did you mean `{meant}`?"),
                    _ => "docs/language.md lists the tests".to_owned(),
                };
                self.report(at, Problem::error(Code::UnknownFilter, format!("there is no test `{name}`")).help(help));
            }
            ("eq" | "equalto" | "==" | "ne" | "!=", Some(literal)) => self.compared(subject, literal),
            ("in", Some(list)) => self.compared_with_each(subject, list),
            _ => self.pattern(name, argument),
        }
    }

    /// The field of `item` that a dotted path in quotes names.
    fn attribute(&mut self, item: &Type, path: &Expr) -> Type {
        let Some((path, at)) = literal(path) else { return item.giving(Kind::Any) };
        path.split('.').fold(item.clone(), |of, name| match name.parse::<usize>() {
            Ok(_) => of.giving(Kind::Any),
            Err(_) => self.field(&of, None, name, at.clone()),
        })
    }

    fn pattern(&mut self, filter: &str, pattern: Option<&Expr>) {
        let Some((text, at)) = pattern.and_then(literal) else { return };
        let wrong = match filter {
            "search" => regex::Regex::new(&text).err().map(|error| ("regular expression", error.to_string())),
            "matches" => Globs::try_from(vec![text]).err().map(|error| ("glob", error.kind().to_string())),
            _ => None,
        };
        if let Some((what, why)) = wrong {
            let why = why.lines().last().unwrap_or_default().trim_start_matches("error: ");
            self.report(at, Problem::error(Code::BadValue, format!("this is not a {what}")).help(why));
        }
    }
}

fn positional<'t, 's>(arguments: &'t [CallArg<'s>], index: usize) -> Option<&'t Expr<'s>> {
    arguments.get(index).and_then(|argument| if let CallArg::Pos(tree) = argument { Some(tree) } else { None })
}

fn named<'t, 's>(arguments: &'t [CallArg<'s>], name: &str) -> Option<&'t Expr<'s>> {
    arguments.iter().find_map(|argument| match argument {
        CallArg::Kwarg(key, tree) if *key == name => Some(tree),
        _ => None,
    })
}

/// Text in quotes, with its place.
fn literal(tree: &Expr) -> Option<(String, std::ops::Range<usize>)> {
    Some((tree.as_const()?.as_str()?.to_owned(), extent(tree)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::{Context, holds};

    #[test]
    fn the_engine_has_every_filter_and_test_that_validation_accepts() {
        let filters = filter_names().map(|name| (name, "filter"));
        for (name, kind) in filters.chain(TESTS.split_whitespace().map(|name| (name, "test"))) {
            assert!(holds(&format!("'{name}' is {kind}"), &Context::default()).unwrap(), "{name}");
            assert!(
                include_str!("../../../docs/language.md").contains(&format!("`{name}`")),
                "{name} is not documented"
            );
        }
    }
}
