//! Holds the tests that a check ran against those that it ran before the change, by name.

use std::collections::{HashMap, HashSet};

use super::code::pattern;
use super::cross_check::Measured;
use super::test_edits::TestEdits;
use crate::job::{NamedTest, TestOutcome};
use crate::journal::{Finding, FindingKind};

/// Why a check that exited with 0 has not passed, if it has not.
pub fn failure(before: &Measured, now: &Measured) -> Option<String> {
    // A project may tolerate a failing test. Then its check passed with that failure before, too.
    let tolerated: HashSet<_> = before.failing().into_iter().filter(|_| before.passed).collect();
    let mut failing = now.failing();
    failing.retain(|name| !tolerated.contains(name));
    if !failing.is_empty() {
        failing.truncate(10);
        return Some(format!("the command exited with 0, but tests failed: {}", failing.join(", ")));
    }
    (ran_none(now) && before.tests.is_some() && !ran_none(before)).then(|| "no test ran, which is no pass".to_owned())
}

/// Whether a test runner started and ran no test.
pub fn ran_none(run: &Measured) -> bool {
    run.tests.as_ref().is_some_and(|run| run.tests.iter().all(|test| test.result == TestOutcome::Skipped))
}

/// The tests that are gone or newly skipped.
pub fn findings(before: &Measured, now: &Measured, edits: &TestEdits) -> Vec<Finding> {
    let (old, new) = (by_name(before), by_name(now));
    let is_new = |test: &&NamedTest| test.result == TestOutcome::Passed && !old.contains_key(test.name.as_str());
    let appeared: Vec<_> = now.tests.iter().flat_map(|run| &run.tests).filter(is_new).collect();
    let (mut gone, mut skipped) = (Vec::new(), Vec::new());
    for test in before.tests.iter().flat_map(|run| &run.tests) {
        // An entry for a whole file is replaced by that file's tests once it loads and has some.
        let has_tests_now = || appeared.iter().any(|other| other.file == test.file);
        let is_file =
            test.result == TestOutcome::NotLoaded || test.file.as_ref() == Some(&test.name) && has_tests_now();
        match new.get(test.name.as_str()) {
            _ if is_file || test.result == TestOutcome::Skipped => {}
            Some(TestOutcome::Skipped) => skipped.push(&test.name),
            Some(_) => {}
            None => gone.push(test),
        }
    }
    let lost = gone.iter().filter(|test| !lives_on(test, &gone, &appeared, edits)).map(|test| &test.name);
    [Finding::each(FindingKind::TestGone, lost), Finding::each(FindingKind::TestSkipped, skipped)].concat()
}

/// The tests that are new, and did not run.
pub fn added_but_skipped<'a>(before: &Measured, now: &'a Measured) -> Vec<&'a str> {
    let old = by_name(before);
    let mut skipped = now.named(&[TestOutcome::Skipped]);
    skipped.retain(|name| before.passed && !old.contains_key(name));
    skipped
}

/// Whether a test that is gone by name still runs under another.
fn lives_on(test: &NamedTest, gone: &[&NamedTest], appeared: &[&NamedTest], edits: &TestEdits) -> bool {
    let was_moved = |(old, new): &(String, String)| {
        test.name.contains(old) && appeared.iter().any(|other| other.name.contains(new))
    };
    // The names of generated tests follow their parameters, and those in a group follow its title.
    let is_replaced = |is_kin: &dyn Fn(&NamedTest) -> bool| {
        appeared.iter().filter(|test| is_kin(test)).count() >= gone.iter().filter(|test| is_kin(test)).count()
    };
    let in_rewritten_file = test
        .file
        .as_ref()
        .is_some_and(|file| edits.rewritten.contains(file) && !edits.lost.iter().any(|lost| lost.starts_with(file)));
    let is_doctest = test.name.contains("(doc test)");
    edits.successors.iter().any(was_moved)
        || is_replaced(&|other| without_parameters(&other.name) == without_parameters(&test.name))
        || is_replaced(&|other| leaf(&other.name) == leaf(&test.name))
        || (in_rewritten_file || is_doctest) && is_replaced(&|other| other.file == test.file)
}

fn by_name(run: &Measured) -> HashMap<&str, TestOutcome> {
    run.tests.iter().flat_map(|run| &run.tests).map(|test| (test.name.as_str(), test.result)).collect()
}

pub fn without_parameters(name: &str) -> &str {
    name.split_once('[').filter(|_| name.ends_with(']')).map_or(name, |(function, _)| function)
}

/// A test's own name, without its file, module or group.
fn leaf(name: &str) -> &str {
    pattern!("::| > ").split(name).last().unwrap_or(name)
}
