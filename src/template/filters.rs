//! The filters and tests that we add to minijinja's, and those that we make stricter.

use std::cell::RefCell;
use std::collections::HashMap;

use minijinja::value::Kwargs;
use minijinja::{Environment, Error, State, Value};
use regex::Regex;
use serde_json::Value as Json;

use super::convert::{defined, invalid, to_json, to_text};
use crate::policy::Globs;

/// What compiling a pattern costs. It is far more work than one operation.
const COMPILING: u64 = 200;

thread_local! {
    // `select('matches', globs)` asks once for each path.
    static GLOBS: RefCell<HashMap<Vec<String>, Globs>> = RefCell::default();
    static REGEXES: RefCell<HashMap<String, Regex>> = RefCell::default();
}

pub fn register(engine: &mut Environment<'static>) {
    engine.add_filter("runnable", super::runnable::filter);
    engine.add_filter("matches", matches);
    engine.add_test("matches", matches);
    engine.add_filter("search", search);
    engine.add_test("search", |state: &State, text: &Value, pattern: &str| {
        search(state, text, pattern).map(|found| !found.is_none())
    });
    engine.add_filter("sha256", |value: &Value| match value.as_str() {
        Some(text) => Ok(crate::digest::of_bytes(text)),
        None => to_json(value).map(|json| crate::digest::of_value(&json)),
    });
    engine.add_filter("markdown", |value: &Value| to_text(value).map(|text| crate::sanitize::markdown::prose(&text)));
    engine.add_filter("flatten", flatten);
    engine.add_filter("dict", dict);
    engine.add_filter("any", |state: &State, items: Value| truths(state, items).map(|truths| truths.contains(&true)));
    engine.add_filter("all", |state: &State, items: Value| truths(state, items).map(|truths| !truths.contains(&false)));
    engine.add_filter("slug", |value: &Value| to_text(value).map(slug::slugify));

    // The built-in ones let an undefined value through, print `True` and `None`, or escape for HTML.
    engine.add_filter("tojson", tojson);
    engine.add_filter("join", join);
    engine.add_filter("string", |value: &Value| to_text(value).map(String::from));
    engine.add_test("none", |value: Value| defined(value).map(|value| value.is_none()));
    for (name, equal) in [("eq", true), ("equalto", true), ("==", true), ("ne", false), ("!=", false)] {
        engine.add_test(name, move |left: Value, right: Value| -> Result<bool, Error> {
            Ok((defined(left)? == defined(right)?) == equal)
        });
    }
}

fn tojson(state: &State, value: &Value, indent: Option<Value>, named: Kwargs) -> Result<String, Error> {
    let indent = indent.or(named.get("indent")?);
    named.assert_all_used()?;
    let json = to_json(value)?;
    let text = if indent.is_some_and(|indent| indent.is_true()) { format!("{json:#}") } else { json.to_string() };
    state.consume_fuel(text.len() as u64 / 16)?;
    Ok(text)
}

fn join(state: &State, items: Value, separator: Option<&str>, named: Kwargs) -> Result<String, Error> {
    let attribute: Option<&str> = named.get("attribute")?;
    named.assert_all_used()?;
    let mut joined = String::new();
    for (index, item) in defined(items)?.try_iter()?.enumerate() {
        let item = attribute.iter().flat_map(|path| path.split('.')).try_fold(item, |item, key| item.get_attr(key))?;
        let (separator, text) = (separator.filter(|_| index > 0).unwrap_or_default(), to_text(&item)?);
        state.consume_fuel(1 + (separator.len() + text.len()) as u64 / 64)?;
        joined.extend([separator, &text]);
    }
    Ok(joined)
}

/// The items of a list's lists, in one list. `none`, which a skipped step gives, adds nothing.
fn flatten(state: &State, lists: Value) -> Result<Vec<Value>, Error> {
    let mut items = Vec::new();
    for list in defined(lists)?.try_iter()? {
        let before = items.len();
        items.extend(defined(list)?.try_iter()?);
        state.consume_fuel(1 + (items.len() - before) as u64)?;
    }
    Ok(items)
}

/// Whether each item counts as true. `none`, which a skipped step gives, has no items.
fn truths(state: &State, items: Value) -> Result<Vec<bool>, Error> {
    let items = defined(items)?;
    if items.as_str().is_some() {
        return Err(invalid("`any` and `all` take a list, not text"));
    }
    let truth = |item| state.consume_fuel(1).and_then(|()| defined(item)).map(|item| item.is_true());
    items.try_iter()?.map(truth).collect()
}

/// A map from pairs of a key and a value: the inverse of `items`.
fn dict(state: &State, pairs: &Value) -> Result<Value, Error> {
    let pairs: Vec<(String, Json)> =
        serde_json::from_value(to_json(pairs)?).map_err(|_| invalid("`dict` takes pairs of a text and a value"))?;
    state.consume_fuel(pairs.len() as u64)?;
    Ok(super::value(&serde_json::Map::from_iter(pairs)))
}

/// Whether a path, or any of a list of paths, matches a glob or a list of them.
fn matches(state: &State, paths: &Value, globs: &Value) -> Result<bool, Error> {
    let texts = |value: &Value| match to_json(value)? {
        Json::Null => Ok(Vec::new()),
        Json::String(text) => Ok(vec![text]),
        list => serde_json::from_value(list).map_err(|_| invalid("`matches` takes texts or lists of texts")),
    };
    let (paths, patterns): (Vec<String>, _) = (texts(paths)?, texts(globs)?);
    state.consume_fuel(paths.len() as u64)?;
    GLOBS.with_borrow_mut(|known| {
        if !known.contains_key(&patterns) {
            state.consume_fuel(COMPILING)?;
            known.insert(patterns.clone(), Globs::try_from(patterns.clone()).map_err(invalid)?);
        }
        Ok(paths.iter().any(|path| known[&patterns].matches(path)))
    })
}

/// The first match of a regular expression, or its first group if it has one. `none` if there is no match.
fn search(state: &State, text: &Value, pattern: &str) -> Result<Value, Error> {
    let text = to_text(text)?;
    REGEXES.with_borrow_mut(|known| {
        if !known.contains_key(pattern) {
            state.consume_fuel(COMPILING)?;
            known.insert(pattern.to_owned(), Regex::new(pattern).map_err(invalid)?);
        }
        let found = known[pattern].captures(&text).and_then(|groups| groups.get(1).or(groups.get(0)));
        Ok(found.map_or(Value::from(()), |found| found.as_str().into()))
    })
}
