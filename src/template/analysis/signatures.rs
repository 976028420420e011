//! What each filter and test can be given. A test holds these tables against the engine.

use super::Kind;

/// Filters by the fewest and the most arguments that they take by position. The others take none.
const FILTERS: [(&str, usize, usize); 8] = [
    ("replace", 2, 3),
    ("attr matches search", 1, 1),
    ("batch slice", 1, 2),
    ("selectattr rejectattr", 1, usize::MAX),
    ("trim join tojson float groupby", 0, 1),
    ("split default d int sum round", 0, 2),
    ("indent", 0, 3),
    ("select reject map chain zip format", 0, usize::MAX),
];

/// The tests that take one argument. The others take none.
const COMPARING: &str = "divisibleby startingwith endingwith sameas eq equalto == ne != lt lessthan < le <= gt \
                         greaterthan > ge >= in matches search";

fn among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

/// The fewest and the most arguments of a filter.
pub fn of_filter(name: &str) -> (usize, usize) {
    FILTERS.iter().find(|(names, ..)| among(names, name)).map_or((0, 0), |&(_, least, most)| (least, most))
}

pub fn of_test(name: &str) -> (usize, usize) {
    let count = usize::from(among(COMPARING, name));
    (count, count)
}

/// What a filter needs, if it is sure to fail on a value of this kind.
pub fn needs(name: &str, kind: &Kind) -> Option<&'static str> {
    let is_scalar = matches!(kind, Kind::Bool | Kind::Number);
    let is_text = matches!(kind, Kind::Text | Kind::Choice(_));
    let is_collection = matches!(kind, Kind::List(_) | Kind::Map(_) | Kind::Record(_));
    let lists = "length count list sort unique reverse first last min max sum join select reject selectattr \
                 rejectattr map batch slice flatten any all";
    let rules = [
        (lists, is_scalar, "a list"),
        ("any all", is_text, "a list"),
        ("items dictsort", is_scalar || is_text || matches!(kind, Kind::List(_)), "a map"),
        ("lines split", is_scalar || is_collection, "text"),
        ("round abs", is_text || is_collection, "a number"),
        ("int float", is_collection, "text or a number"),
    ];
    rules.into_iter().find(|(names, misfits, _)| *misfits && among(names, name)).map(|(.., wanted)| wanted)
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::super::pipes::{TESTS, filter_names};
    use super::*;
    use crate::template::{Context, evaluate};

    /// Whether the engine refuses the call with every kind of subject and argument.
    fn always_fails(subjects: &[&str], call: &str, count: usize) -> bool {
        let fails = |subject, argument: &str| {
            evaluate(&format!("{subject} {call}({})", vec![argument; count].join(", ")), &Context::default()).is_err()
        };
        subjects.iter().all(|subject| ["1", "'string'", "[1]", "true"].iter().all(|argument| fails(subject, argument)))
    }

    #[test]
    fn the_engine_refuses_every_number_of_arguments_that_validation_does() {
        let filters = filter_names().map(|name| (format!("| {name}"), of_filter(name)));
        let words = TESTS.split_whitespace().filter(|name| name.starts_with(char::is_alphabetic));
        let calls = filters.chain(words.map(|name| (format!("is {name}"), of_test(name))));
        let accepted = calls.flat_map(|(call, (least, most))| {
            let refused = least.checked_sub(1).into_iter().chain(most.checked_add(1));
            refused.map(move |count| (call.clone(), count))
        });
        let subjects = ["1", "'1'", "[1]", "{'string': 1}", "[{'string': 1}]"];
        let accepted: Vec<_> = accepted.filter(|(call, count)| !always_fails(&subjects, call, *count)).collect();
        assert_eq!(accepted, []);
    }

    #[test]
    fn the_engine_refuses_every_kind_of_value_that_validation_does() {
        let kinds = [
            ("1", Kind::Number),
            ("true", Kind::Bool),
            ("'1'", Kind::Text),
            ("[1]", Kind::List(Rc::default())),
            ("{'a': 1}", Kind::Map(Rc::default())),
        ];
        let refused = filter_names().flat_map(|name| kinds.iter().map(move |(value, kind)| (name, *value, kind)));
        let accepted = refused.filter(|(name, value, kind)| {
            needs(name, kind).is_some() && !always_fails(&[value], &format!("| {name}"), of_filter(name).0)
        });
        assert_eq!(accepted.map(|(name, value, _)| (name, value)).collect::<Vec<_>>(), []);
    }
}
