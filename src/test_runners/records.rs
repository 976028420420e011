//! What hooks write, and how it becomes one list of tests.
//!
//! Each run of a test runner makes one file in the folder that [`VARIABLE`] names. Each line is a [`Record`] as JSON.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead as _, BufReader, Read as _, Write as _};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::pattern;
use crate::formats::junit;
use crate::job::{NamedTest, TestCase, TestOutcome, TestResult, TestRun};
use crate::redact::Redactor;

/// Hooks are active only while this is set.
pub const VARIABLE: &str = "RUNNER_TEST_RECORDS";

/// How much of one file is read. That is about a million tests.
const LARGEST_FILE: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Test(Test),
    /// The test runner came to its end, and every test has been recorded.
    Finished,
}

/// A test as a hook reports it, with absolute paths.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    pub file: Option<PathBuf>,
    pub result: TestOutcome,
    /// The start of what a failed test threw.
    pub thrown: Option<String>,
}

impl Test {
    pub fn new(name: String, file: Option<PathBuf>, result: TestOutcome) -> Self {
        Self { name, file, result, thrown: None }
    }

    pub fn of_case(case: &TestCase, file: Option<PathBuf>) -> Self {
        let result = match case.result {
            TestResult::Passed => TestOutcome::Passed,
            TestResult::Failed => TestOutcome::Failed,
            TestResult::Error => TestOutcome::Crashed,
            TestResult::Skipped => TestOutcome::Skipped,
        };
        Self::new(format!("{}::{}", case.suite, case.name), file, result)
    }
}

/// One run of one test runner.
#[derive(Debug, Default, PartialEq)]
pub struct Session {
    pub tests: Vec<Test>,
    pub complete: bool,
}

impl Session {
    /// The tests of a JUnit report that a check names itself.
    pub fn of_report(cases: &[TestCase], workspace: &Path) -> Self {
        let file = |case: &TestCase| workspace.join(&case.suite).canonicalize().ok().filter(|file| file.is_file());
        Self { tests: cases.iter().map(|case| Test::of_case(case, file(case))).collect(), complete: true }
    }

    pub fn write(self, file: &File) -> io::Result<()> {
        let mut file = io::BufWriter::new(file);
        for record in self.tests.into_iter().map(Record::Test).chain(self.complete.then_some(Record::Finished)) {
            writeln!(file, "{}", serde_json::to_string(&record)?)?;
        }
        file.flush()
    }

    fn read(file: &Path) -> io::Result<Self> {
        let (mut tests, mut finished, mut readable) = (Vec::new(), false, true);
        for line in BufReader::new(File::open(file)?.take(LARGEST_FILE)).split(b'\n') {
            match serde_json::from_slice(&line?) {
                Ok(Record::Test(test)) => tests.push(test),
                Ok(Record::Finished) => finished = true,
                Err(_) => readable = false,
            }
        }
        Ok(Self { tests, complete: finished && readable })
    }
}

/// Its name starts with a dot, so that `rm -rf "$TMPDIR"/*` spares it.
pub fn folder(scratch: &Path) -> PathBuf {
    scratch.join(".test-records")
}

pub fn read(folder: &Path) -> Vec<Session> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    files.map(|file| Session::read(&file.path()).unwrap_or_default()).collect()
}

/// Tests that share a name within one session are numbered. A name that comes again in another session is the same
/// test run again, as under two versions of Python.
pub fn merge(sessions: Vec<Session>, workspace: &Path, scratch: &Path, redactor: &Redactor) -> TestRun {
    let complete = sessions.iter().all(|session| session.complete);
    let mut merged = BTreeMap::<String, NamedTest>::new();
    for session in sessions {
        let mut namesakes = HashMap::<String, usize>::new();
        for test in session.tests {
            let mut name = stable_name(&test.name, workspace, scratch);
            redactor.mask_in_place(&mut name);
            let number = *namesakes.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if number > 1 {
                name = format!("{name} #{number}");
            }
            let crashed = test.result == TestOutcome::Failed && test.thrown.as_deref().is_some_and(junit::is_breakage);
            let result = if crashed { TestOutcome::Crashed } else { test.result };
            let file = test.file.as_ref().and_then(|file| file.strip_prefix(workspace).ok()?.to_str());
            let file = file.map(|file| redactor.mask(file).into_owned());
            let known = merged.entry(name.clone()).or_insert(NamedTest { name, file, result });
            known.result = known.result.max(result);
        }
    }
    TestRun { tests: merged.into_values().collect(), complete }
}

/// Takes out what differs between two runs of one test: folders, addresses of objects, random ids and the time.
fn stable_name(name: &str, workspace: &Path, scratch: &Path) -> String {
    let (workspace, scratch) = (workspace.to_string_lossy(), scratch.to_string_lossy());
    let name = name.replace(&format!("{workspace}/"), "").replace(&*workspace, ".").replace(&*scratch, "$TMPDIR");
    let changing = pattern!(
        r"(?x) (?<kept> \ at\ 0x | \w@ ) [0-9a-f]{6,16} \b
             | [0-9a-f]{8} - [0-9a-f]{4} - 4[0-9a-f]{3} - [0-9a-f]{4} - [0-9a-f]{12}
             | \d{4}-\d\d-\d\d [T\ ] \d\d:\d\d:\d\d \. \d{3,}"
    );
    changing.replace_all(&name, "${kept}…").into_owned()
}
