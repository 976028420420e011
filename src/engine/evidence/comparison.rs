//! A check's `tests` by name: their counts where there is no JUnit report, and how they differ from an earlier check's.

use std::collections::HashMap;

use super::cross_check;
use super::names::without_parameters;
use crate::engine::Engine;
use crate::engine::flow::Flow;
use crate::formats::junit;
use crate::job::{NamedTest, TestCase, TestChanges, TestOutcome, TestResult, TestRun, Tests};

/// The counts that a JUnit report of this run would give.
pub fn count(run: &TestRun) -> Tests {
    let case = |test: &NamedTest| TestCase {
        name: test.name.clone(),
        suite: test.file.clone().unwrap_or_default(),
        result: match test.result {
            TestOutcome::Passed => TestResult::Passed,
            TestOutcome::Failed => TestResult::Failed,
            TestOutcome::Skipped => TestResult::Skipped,
            TestOutcome::Crashed | TestOutcome::NotLoaded => TestResult::Error,
        },
    };
    junit::count(&run.tests.iter().map(case).collect::<Vec<_>>())
}

/// How `now` differs from the tests that an earlier check of this run stored under `id`.
pub fn since(engine: &Engine, id: &str, now: Option<&TestRun>) -> Flow<TestChanges> {
    let before = cross_check::load_names(engine, id).ok_or_else(|| {
        format!("`compare_with` names `{id:.40}`, which is not the `tests.id` of a check of this run")
    })?;
    Ok(compare(&before.tests, now.map_or(&[], |run| run.tests.as_slice())))
}

fn compare(before: &[NamedTest], now: &[NamedTest]) -> TestChanges {
    use TestOutcome::{Crashed, Failed, NotLoaded, Passed, Skipped};

    let results = |tests: &[NamedTest]| -> HashMap<String, TestOutcome> {
        tests.iter().map(|test| (test.name.clone(), test.result)).collect()
    };
    let (old, new) = (results(before), results(now));
    let mut added: Vec<_> = now.iter().filter(|it| it.result != NotLoaded && !old.contains_key(&it.name)).collect();
    let mut changes = TestChanges::default();
    for test in before.iter().filter(|test| !matches!(test.result, Skipped | NotLoaded)) {
        // A generated test is named after its place in a table, so a new row above it renames it.
        let result = new.get(&test.name).copied().or_else(|| {
            let is_kin = |other: &&NamedTest| without_parameters(&other.name) == without_parameters(&test.name);
            let alike = added.iter().position(|other| is_kin(other) && other.result == test.result);
            let successor = alike.or_else(|| added.iter().position(is_kin))?;
            Some(added.remove(successor).result)
        });
        changes.lost.extend(matches!(result, None | Some(Skipped)).then(|| test.name.clone()));
        changes.regressed.extend((test.result == Passed && result != Some(Passed)).then(|| test.name.clone()));
    }
    let newly = |outcomes: &[TestOutcome]| -> Vec<String> {
        let is_news = |test: &&NamedTest| outcomes.contains(&test.result) && old.get(&test.name) != Some(&test.result);
        now.iter().filter(is_news).map(|test| test.name.clone()).collect()
    };
    TestChanges {
        added: added.iter().map(|test| test.name.clone()).collect(),
        failed: newly(&[Failed]),
        broken: newly(&[Crashed, NotLoaded]),
        skipped: newly(&[Skipped]),
        ..changes
    }
}
