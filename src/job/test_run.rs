//! The tests that a check ran, by name.

use serde::{Deserialize, Serialize};

/// What the test runners behind one check reported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestRun {
    /// Sorted by name, and no name occurs twice. If this is empty, a test runner started and no test ran.
    pub tests: Vec<NamedTest>,
    /// False if a test runner was cut short, or if only some of its tests could be read.
    pub complete: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NamedTest {
    /// The same in every worktree and every run, such as `tests/test_cart.py::TestTotal::test_empty`.
    pub name: String,
    /// The file that defines it, from the top of the workspace.
    pub file: Option<String>,
    pub result: TestOutcome,
}

/// How a test ended. Of two results for one test, the greater stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    /// This includes tests that are marked as to do, or as expected to fail.
    Skipped,
    Passed,
    /// It found the code wrong: an assertion failed.
    Failed,
    /// It broke before it could tell, on an undefined name, a failed import or a broken fixture.
    Crashed,
    /// This entry stands for a whole file, package or crate that did not import or compile.
    NotLoaded,
}
