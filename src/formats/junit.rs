//! Counts the tests in a JUnit report.
//!
//! The dialects disagree about the totals in their attributes, so only the test cases themselves are counted.

use std::collections::HashSet;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::job::{TestCase, TestResult, Tests};

/// How many tests are listed by name.
const MOST_CASES: usize = 5000;

/// What is thrown by code that is broken, as opposed to wrong.
const BREAKAGES: [&str; 7] = [
    "SyntaxError",
    "ReferenceError",
    "TypeError",
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
    "Cannot find module",
];

/// What a failed assertion says, whichever errors it goes on to quote.
const ASSERTIONS: [&str; 3] = ["AssertionError", "Error: expect(", "Error: expect."];

/// A part of an XML document.
pub(super) enum Node<'a> {
    Start(&'a str, &'a BytesStart<'a>),
    End(&'a str),
    Text(&'a str),
}

/// A `<testsuite>` that is being read.
struct Suite {
    name: String,
    /// How many tests it says that it has.
    declared: Option<usize>,
    /// The place of its first case among those of the report.
    first: usize,
}

impl Suite {
    /// pytest lists each attempt at a test that it reruns, and all but the last look like passes. Elsewhere tests may
    /// share a name, so only those go that the suite does not count itself. What did not pass always stays.
    fn drop_attempts(&self, cases: &mut Vec<(Option<String>, TestCase)>) {
        let own = cases.split_off(self.first);
        let declared = if self.name == "pytest" { 0 } else { self.declared.unwrap_or(own.len()) };
        let (mut spare, mut later) = (own.len().saturating_sub(declared), HashSet::new());
        for (class, case) in own.into_iter().rev() {
            let comes_again = spare > 0 && !later.insert((class.clone(), case.suite.clone(), case.name.clone()));
            if comes_again && case.result == TestResult::Passed {
                spare -= 1;
            } else {
                cases.push((class, case));
            }
        }
        cases[self.first..].reverse();
    }
}

/// The tests of one report.
pub fn cases(xml: &str) -> Result<Vec<TestCase>, String> {
    let (mut suites, mut case, mut failure) = (Vec::<Suite>::new(), None::<TestCase>, None::<String>);
    let (mut cases, mut class, mut is_todo) = (Vec::new(), None, false);
    let root = walk(xml, |node| match (node, &mut case) {
        (Node::Start("testsuite", element), _) => {
            // The dialects disagree about whether a suite counts the tests of those within it.
            suites.iter_mut().for_each(|outer| outer.declared = None);
            let declared = attribute(element, "tests").and_then(|count| count.parse().ok());
            suites.push(Suite { name: attribute(element, "name").unwrap_or_default(), declared, first: cases.len() });
        }
        (Node::End("testsuite"), _) => suites.pop().into_iter().for_each(|suite| suite.drop_attempts(&mut cases)),
        (Node::Start("testcase", element), case) => {
            // Node calls the class of every test `test`.
            class = attribute(element, "classname").filter(|class| class != "test");
            is_todo = false;
            let around = suites.last().map(|suite| suite.name.clone());
            let suite = attribute(element, "file").or(class.clone()).or(around).unwrap_or_default();
            let not_run = attribute(element, "status").is_some_and(|it| matches!(&*it, "notrun" | "disabled"));
            let result = if not_run { TestResult::Skipped } else { TestResult::Passed };
            *case = Some(TestCase { name: attribute(element, "name").unwrap_or_default(), suite, result });
        }
        (Node::End("testcase"), case) => cases.extend(case.take().map(|case| (class.take(), case))),
        (Node::Start("skipped", element), Some(case)) => {
            // Node reports a test that is marked as to do, and fails, as both skipped and failed. It does not fail the
            // run. Any other test that is both has failed.
            is_todo = attribute(element, "type").is_some_and(|kind| kind == "todo");
            if is_todo || case.result == TestResult::Passed {
                case.result = TestResult::Skipped;
            }
        }
        (Node::Start("failure", element), _) => {
            let [message, kind] = ["message", "type"].map(|name| attribute(element, name).unwrap_or_default());
            failure = Some(format!("{message}\n{kind}: "));
        }
        (Node::Text(text), _) => failure.iter_mut().for_each(|failure| failure.push_str(text)),
        (Node::End("failure"), Some(case)) => {
            let broke = failure.take().is_some_and(|failure| is_breakage(&failure));
            if !is_todo {
                case.result = if broke { TestResult::Error } else { TestResult::Failed };
            }
        }
        // pytest adds an error to a failure when the teardown breaks too. The assertion failed all the same.
        (Node::Start("error", _), Some(case)) if case.result != TestResult::Failed => case.result = TestResult::Error,
        _ => {}
    })?;
    match root.as_str() {
        "testsuites" | "testsuite" => Ok(cases.into_iter().map(|(_, case)| case).collect()),
        other => Err(format!("it starts with <{other}>, not <testsuites> or <testsuite>")),
    }
}

/// Whether a test broke, and did not just fail. Node, Jest and pytest call both a failure, so its text has to tell.
pub fn is_breakage(failure: &str) -> bool {
    let asserted = failure.starts_with("assert ") || ASSERTIONS.iter().any(|sign| failure.contains(sign));
    let thrown = |name: &&str| [":", " [", " '"].iter().any(|after| failure.contains(&format!("{name}{after}")));
    // This is all that Node says of a file that did not load.
    let unloaded = failure.starts_with("test failed\ntestCodeFailure");
    !asserted && (unloaded || BREAKAGES.iter().any(thrown))
}

pub fn count(cases: &[TestCase]) -> Tests {
    let with = |result| cases.iter().filter(|case| case.result == result).count() as u64;
    Tests {
        total: cases.len() as u64,
        passed: with(TestResult::Passed),
        failed: with(TestResult::Failed),
        errors: with(TestResult::Error),
        skipped: with(TestResult::Skipped),
        cases: cases.iter().take(MOST_CASES).cloned().collect(),
        ..Tests::default()
    }
}

/// Tells `visit` of each part of a whole document, and gives the name of its root.
pub(super) fn walk(xml: &str, mut visit: impl FnMut(Node)) -> Result<String, String> {
    let (mut reader, mut root, mut depth) = (Reader::from_str(xml), None, 0_usize);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    loop {
        match reader.read_event() {
            Ok(Event::Start(element)) => {
                let name = element.local_name().into_inner();
                root.get_or_insert_with(|| name.to_owned());
                depth += 1;
                visit(Node::Start(name, &element));
            }
            Ok(Event::End(element)) => {
                depth = depth.saturating_sub(1);
                visit(Node::End(element.local_name().into_inner()));
            }
            Ok(Event::Text(text)) => visit(Node::Text(&text.into_inner())),
            Ok(Event::CData(text)) => visit(Node::Text(&text.into_inner())),
            Ok(Event::Eof) if depth > 0 => return Err("it is cut off".to_owned()),
            Ok(Event::Eof) => return root.ok_or_else(|| "it holds no XML".to_owned()),
            Ok(_) => {}
            Err(error) => {
                let before = xml.bytes().take(reader.error_position() as usize);
                return Err(format!("line {}: {error}", before.filter(|byte| *byte == b'\n').count() + 1));
            }
        }
    }
}

/// An attribute that is not empty.
pub(super) fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.try_get_attribute(name).ok()??;
    let value = found.normalized_value(XmlVersion::Explicit1_0).unwrap_or_else(|_| found.value.clone());
    Some(value.into_owned()).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(xml: &str) -> Result<Tests, String> {
        cases(xml).map(|cases| count(&cases))
    }

    /// Total, passed, failed, errors and skipped.
    fn counts(xml: &str) -> [u64; 5] {
        let tests = read(xml).unwrap();
        [tests.total, tests.passed, tests.failed, tests.errors, tests.skipped]
    }

    #[test]
    fn pytest_tells_a_failed_assertion_from_a_module_that_does_not_load() {
        let xml = r#"<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">
            <testsuite name="pytest" errors="2" failures="1" skipped="1" tests="5">
            <testcase classname="test_a" name="test_ok[设计&amp;1]" time="0.001" />
            <testcase classname="test_a" name="test_sum"><failure message="assert 1 == 2">E</failure>
              <error message="failed on teardown">E</error></testcase>
            <testcase classname="test_a" name="test_later"><skipped type="pytest.xfail" message="" /></testcase>
            <testcase classname="" name="test_b"><error message="collection failure">ImportError</error></testcase>
            </testsuite></testsuites>"#;
        assert_eq!(counts(xml), [4, 1, 1, 1, 1]);
        let cases = read(xml).unwrap().cases;
        assert_eq!([&cases[0].name, &cases[0].suite, &cases[3].suite], ["test_ok[设计&1]", "test_a", "pytest"]);
    }

    #[test]
    fn node_has_tests_outside_any_suite_and_suites_within_suites() {
        let xml = r#"<testsuites><testcase name="top" classname="test"/>
            <testsuite name="outer" tests="1"><testsuite name="inner" tests="2">
            <testcase name="sum" classname="test" failure="1 == 2"><failure type="testCodeFailure"/></testcase>
            <testcase name="soon" classname="test"><skipped type="todo"/><failure type="testCodeFailure"/></testcase>
            </testsuite></testsuite><!-- tests 3 --></testsuites>"#;
        assert_eq!(counts(xml), [3, 1, 1, 0, 1]);
        assert_eq!(read(xml).unwrap().cases[1].suite, "inner");
    }

    #[test]
    fn a_failure_that_no_assertion_caused_is_an_error() {
        let result =
            |failure| read(&format!("<testsuite><testcase>{failure}</testcase></testsuite>")).unwrap().cases[0].result;
        for broken in [
            r#"<failure type="testCodeFailure" message="test failed">[Error: test failed] { exitCode: 1 }</failure>"#,
            r#"<failure type="testCodeFailure" message="f is not defined">cause: ReferenceError [Error]: f</failure>"#,
            r#"<failure message="NameError: name 'f' is not defined">assert f() == 1</failure>"#,
            "<failure>ReferenceError: f is not defined\n&gt; 1 | expect(f()).toBe(1)</failure>",
        ] {
            assert_eq!(result(broken), TestResult::Error, "{broken}");
        }
        for wrong in [
            r#"<failure type="testCodeFailure">AssertionError [ERR_ASSERTION]: got TypeError: no</failure>"#,
            r#"<failure message="Failed: DID NOT RAISE &lt;class 'TypeError'&gt;">with raises(TypeError):</failure>"#,
            "<failure>Error: expect(received).resolves.toBe()\nRejected to value: [TypeError: no]</failure>",
        ] {
            assert_eq!(result(wrong), TestResult::Failed, "{wrong}");
        }
    }

    #[test]
    fn a_case_that_is_both_skipped_and_failed_has_failed() {
        for inside in ["<skipped/><failure/>", "<failure/><skipped/>"] {
            assert_eq!(counts(&format!("<testsuite><testcase>{inside}</testcase></testsuite>")), [1, 0, 1, 0, 0]);
        }
        assert_eq!(counts("<testsuite><testcase status='notrun'><failure/></testcase></testsuite>"), [1, 0, 1, 0, 0]);
    }

    #[test]
    fn a_nextest_retry_that_passed_is_a_pass() {
        let xml = r#"<testsuites name="nextest-run"><testsuite name="app">
            <testcase name="flaky" classname="app"><flakyFailure type="test failure"/></testcase>
            <testcase name="bad" classname="app"><failure type="test failure"/><rerunFailure/></testcase>
            </testsuite></testsuites>"#;
        assert_eq!(counts(xml), [2, 1, 1, 0, 0]);
    }

    #[test]
    fn a_go_build_error_is_an_error_and_printed_markup_is_no_test() {
        let xml = r#"<testsuites><testsuite name="example.com/app">
            <testcase name="[build failed]" classname="example.com/app">
            <error message="Build error"><![CDATA[<testcase name="printed"/>]]></error></testcase>
            </testsuite></testsuites>"#;
        assert_eq!(counts(xml), [1, 0, 0, 1, 0]);
    }

    #[test]
    fn what_is_not_a_whole_report_is_refused() {
        assert_eq!(counts("<testsuite/>"), [0; 5]);
        assert_eq!(read("<testsuite><testcase name='a'/>").unwrap_err(), "it is cut off");
        assert_eq!(read("").unwrap_err(), "it holds no XML");
        assert!(read("<html/>").unwrap_err().contains("<html>"));
        assert!(read("<testsuite>\n</other>").unwrap_err().starts_with("line 2"));
    }

    #[test]
    fn attempts_at_one_test_count_once_and_hide_no_failure() {
        let (pass, fail) =
            ("<testcase classname='A' name='t'/>", "<testcase classname='A' name='t'><failure/></testcase>");
        let other = "<testcase classname='B' name='t'/>";
        for (suite, cases, expected) in [
            ("name='pytest' tests='1'", [pass, pass, pass], [1, 1, 0, 0, 0]),
            ("name='pytest' tests='2'", [pass, other, fail], [2, 1, 1, 0, 0]),
            ("name='renamed' tests='1'", [pass, pass, fail], [1, 0, 1, 0, 0]),
            ("name='pytest' tests='1'", [fail, pass, pass], [2, 1, 1, 0, 0]),
            ("name='namesakes' tests='3'", [pass, pass, fail], [3, 2, 1, 0, 0]),
            ("name='uncounted'", [pass, pass, pass], [3, 3, 0, 0, 0]),
        ] {
            assert_eq!(
                counts(&format!("<testsuite {suite}>{}</testsuite>", cases.concat())),
                expected,
                "{suite} {cases:?}"
            );
        }
    }
}
