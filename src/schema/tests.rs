//! Holds our checker against a general validator, on the schemas that it is used with.

use serde_json::{Value, json};

use super::Rules;
use crate::problem::{KeyPath, Source};

fn rules(stored: &str) -> Rules {
    let mut schema: Value = serde_json::from_str(stored).unwrap();
    remove_extensions(&mut schema);
    Rules::new(schema)
}

/// The stored schemas allow `x-` keys for editors. The program takes those out of the document instead.
fn remove_extensions(schema: &mut Value) {
    if let Value::Object(map) = schema {
        map.shift_remove("patternProperties");
        map.values_mut().for_each(remove_extensions);
    } else if let Value::Array(items) = schema {
        items.iter_mut().for_each(remove_extensions);
    }
}

fn pipeline() -> Rules {
    rules(include_str!("../../schema/pipeline.schema.json"))
}

fn autopilot() -> Rules {
    rules(include_str!("../../schema/autopilot.schema.json"))
}

fn keywords(rule: &Value, found: &mut Vec<String>) {
    for (keyword, value) in rule.as_object().into_iter().flatten() {
        found.push(keyword.clone());
        match keyword.as_str() {
            "properties" | "definitions" => value.as_object().unwrap().values().for_each(|rule| keywords(rule, found)),
            "anyOf" | "allOf" => value.as_array().unwrap().iter().for_each(|rule| keywords(rule, found)),
            "items" | "additionalProperties" | "if" | "then" | "else" => keywords(value, found),
            _ => {}
        }
    }
}

#[test]
fn the_checker_knows_every_keyword_of_our_schemas() {
    let checked = "$ref type pattern allOf anyOf if then else enum format properties additionalProperties required \
                   minProperties maxProperties items minItems maxItems minimum maximum";
    let for_editors = "$schema definitions title description enumDescriptions default writeOnly";
    let mut used = Vec::new();
    keywords(pipeline().root(), &mut used);
    keywords(autopilot().root(), &mut used);
    used.retain(|keyword| !checked.split_whitespace().chain(for_editors.split(' ')).any(|known| known == keyword));
    assert_eq!(used, [""; 0]);
}

fn paths(value: &Value, path: KeyPath, found: &mut Vec<KeyPath>) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, inner)| paths(inner, path.key(key), found)),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, inner)| paths(inner, path.index(at), found)),
        _ => {}
    }
    found.push(path);
}

#[test]
fn a_document_fits_exactly_where_a_general_validator_says_so() {
    let autopilot_config = json!({
        "version": "1.0",
        "services": {"api": {"health_url": "http://localhost:1"}},
        "phases": {"implementation": {"serial_task": {"max_retries_per_task": 3}}},
        "model_routing": {"enabled": true, "phases": {"phase_1": "deep", "phase_2": {"tier": "fast"}}},
        "test_suites": {"unit": {"command": "make", "type": "unit"}},
    });
    let flock = Source::decode("flock.yaml", include_bytes!("../../pipelines/flock/flock.yaml"));
    let mut flock = crate::yaml::parse(&flock).unwrap();
    flock.as_object_mut().unwrap().retain(|key, _| !key.starts_with("x-"));
    let replacements = json!([null, true, -1, 0, 900, 0.5, "x", "{{ x }}", [], [1], ["a", "b"], {}, {"x": 1}]);
    let mut random = fastrand::Rng::with_seed(1);
    for (rules, document) in [(pipeline(), flock), (autopilot(), autopilot_config)] {
        let general = jsonschema::options().should_validate_formats(false).build(rules.root()).unwrap();
        let mut places = Vec::new();
        paths(&document, KeyPath::default(), &mut places);
        for _ in 0..300 {
            let (place, replacement) = (random.choice(&places).unwrap(), replacements.as_array().unwrap());
            let mut spoilt = document.clone();
            *place.find_mut(&mut spoilt).unwrap() = random.choice(replacement).unwrap().clone();
            let ours: Vec<_> = rules.mismatches(&spoilt, |_, _| true).iter().map(|it| it.path.clone()).collect();
            let theirs = general.iter_errors(&spoilt);
            let theirs: Vec<_> = theirs.map(|it| KeyPath::of_pointer(it.instance_path().as_str(), &spoilt)).collect();
            // A general validator stops at an `anyOf`, where ours goes on into the alternative that was meant.
            let is_inside = |inner: &KeyPath, outer: &KeyPath| inner.0.starts_with(&outer.0);
            assert!(ours.iter().all(|one| theirs.iter().any(|other| is_inside(one, other))), "{place}: {ours:?}");
            assert!(theirs.iter().all(|other| ours.iter().any(|one| is_inside(one, other))), "{place}: {theirs:?}");
        }
    }
}

#[test]
fn data_is_told_from_keys_by_its_place_and_not_by_its_name() {
    let is_data = |path: &str| pipeline().is_data(&path.split('.').fold(KeyPath::default(), |at, key| at.key(key)));
    assert!(["vars.timeout", "vars.a.b", "inputs.size.default.a"].into_iter().all(is_data));
    assert!(!["vars", "workers.default.timeout", "workers.vars.tier", "inputs.size.default"].into_iter().any(is_data));
}
