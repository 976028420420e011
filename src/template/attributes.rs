//! Makes the filters that take an attribute's name strict.
//!
//! minijinja's own treat an attribute that does not exist as false, or skip the item, so a misspelt name would make
//! `tests | selectattr('skiped') | list == []` hold. Here it is an error, as `test.skiped` is.

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, filters};

use super::convert::invalid;
use crate::problem::suggest;

/// Where a filter is given the attribute's name.
#[derive(Clone, Copy)]
enum Argument {
    /// First, before the name of a test.
    BeforeTest,
    /// First, or as `attribute=`.
    FirstOrNamed,
    Named,
}

pub fn register(engine: &mut Environment<'static>) {
    let built_ins = [
        ("selectattr", Value::from_function(filters::selectattr), Argument::BeforeTest),
        ("rejectattr", Value::from_function(filters::rejectattr), Argument::BeforeTest),
        ("sum", Value::from_function(filters::sum), Argument::FirstOrNamed),
        ("groupby", Value::from_function(filters::groupby), Argument::FirstOrNamed),
        ("map", Value::from_function(filters::map), Argument::Named),
        ("sort", Value::from_function(filters::sort), Argument::Named),
        ("unique", Value::from_function(filters::unique), Argument::Named),
        ("min", Value::from_function(filters::min), Argument::Named),
        ("max", Value::from_function(filters::max), Argument::Named),
    ];
    for (name, built_in, argument) in built_ins {
        engine.add_filter(name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values();
            if let Some((items, rest)) = arguments.split_first()
                && let Some(paths) = required_attribute(argument, rest).as_ref().and_then(Value::as_str)
            {
                require(state, items, paths)?;
            }
            built_in.call(state, &arguments)
        });
    }
}

/// The attribute that every item must have. There is none if the call says what to do with an item that lacks it.
fn required_attribute(argument: Argument, arguments: &[Value]) -> Option<Value> {
    let positional = |index| arguments.get(index).filter(|value: &&Value| !value.is_kwargs()).cloned();
    let named = |name| {
        let value = arguments.last().filter(|last| last.is_kwargs())?.get_attr(name).ok()?;
        Some(value).filter(|value| !value.is_undefined())
    };
    let tests_existence = || positional(1).is_some_and(|test| matches!(test.as_str(), Some("defined" | "undefined")));
    match argument {
        _ if named("default").is_some() => None,
        Argument::BeforeTest if tests_existence() => None,
        Argument::BeforeTest => positional(0),
        Argument::FirstOrNamed => positional(0).or_else(|| named("attribute")),
        Argument::Named => named("attribute"),
    }
}

/// Fails unless each item has each of `paths`, which `sort` separates with commas.
fn require(state: &State, items: &Value, paths: &str) -> Result<(), Error> {
    // What is no list is refused by the filter itself.
    for item in items.try_iter().into_iter().flatten() {
        state.consume_fuel(1)?;
        for path in paths.split(',').map(str::trim) {
            path.split('.').try_fold(item.clone(), attribute)?;
        }
    }
    Ok(())
}

/// `none`, which a skipped step gives for its outputs, has every attribute.
fn attribute(of: Value, name: &str) -> Result<Value, Error> {
    if of.is_none() {
        return Ok(of);
    }
    let found = name.parse().map_or_else(|_| of.get_attr(name), |index| of.get_item_by_index(index))?;
    if !found.is_undefined() {
        return Ok(found);
    }
    let is_map = of.kind() == minijinja::value::ValueKind::Map;
    let keys: Vec<_> = of.try_iter().into_iter().flatten().filter(|_| is_map).map(|key| key.to_string()).collect();
    Err(invalid(format!("an item has no `{name}`: {}", suggest(name, keys.iter().map(String::as_str)))))
}
