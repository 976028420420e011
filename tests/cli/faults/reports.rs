//! The files that a check leaves: test reports, coverage and artifacts.

use std::fs;

use super::*;

const REPORT: &str = "<testsuite><testcase name='a'/><testcase name='b'><skipped/></testcase></testsuite>";

#[test]
fn only_reports_that_the_check_wrote_are_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("out/old.xml", REPORT).commit("Keep an old report").pipeline(
        r#"
phases:
  - id: test
    check: cp out/old.xml out/new.xml; printf 'SF:a\nDA:1,1\nDA:2,0\nend_of_record\n' > lcov.info
    junit: out/*.xml
    coverage: lcov.info
  - id: counted
    assert: steps.test.tests.total == 2 and steps.test.tests.skipped == 1 and steps.test.coverage.percent == 50
  - id: lazy
    check: 'true'
    junit: out/*.xml
"#,
    );
    let ran = sandbox.launch(&[]).exits(1).says("is left from before");
    assert_eq!([&ran.step("counted")["status"], &ran.step("lazy")["status"]], ["ok", "error"]);
}

#[test]
fn artifacts_are_archived_before_a_check_is_undone_and_a_missing_one_fails() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        "phases:
  - {id: shoot, check: 'mkdir shots; echo image > shots/a.png', artifacts: ['shots/*.png']}
  - {id: forget, check: '[ ! -e shots ]', artifacts: [trace.zip]}",
    );
    let ran = sandbox.launch(&[]).exits(1).says("trace.zip");
    let archived = files_in(&run_folder(&ran)).into_iter().find(|file| file.ends_with("shots/a.png")).unwrap();
    assert_eq!(fs::read_to_string(archived).unwrap(), "image\n");
}
