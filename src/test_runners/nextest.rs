//! The output of `cargo nextest run`, which has one line for each test.

use std::io;
use std::process::Command;

use indexmap::IndexMap;

use super::cargo::{Workspace, test_in};
use super::pattern;
use super::records::{Session, Test};
use super::relay::{Listener, plain, to_stderr};
use crate::job::TestOutcome;

pub struct Nextest {
    arguments: Vec<String>,
    workspace: Workspace,
    /// By program and test. A later line about a test, as after a retry, replaces an earlier one.
    results: IndexMap<(String, String), TestOutcome>,
    not_compiled: Vec<Test>,
    /// How many tests ran, by the summary.
    summed_up: Option<usize>,
}

impl Nextest {
    pub fn new(arguments: Vec<String>) -> Self {
        let workspace = Workspace::of(&arguments);
        Self { arguments, workspace, results: IndexMap::new(), not_compiled: Vec::new(), summed_up: None }
    }

    /// nextest calls a program `package`, `package::test` or `package::kind/name`.
    fn test(&self, program: &str, name: &str, result: TestOutcome) -> Test {
        let (package, target) = program.split_once("::").map_or((program, None), |(it, rest)| (it, Some(rest)));
        let target = target.map(|target| target.split_once('/').unwrap_or(("test", target)));
        match self.workspace.root_file(package, target) {
            Some(root) => test_in(&root, name, result),
            None => Test::new(format!("{program}::{name}"), None, result),
        }
    }
}

impl Listener for Nextest {
    fn prepare(&self, command: &mut Command, pipe: io::PipeWriter) -> io::Result<()> {
        // At this level passed and skipped tests are listed too, whatever the project's profile says.
        command.args(&self.arguments).env("NEXTEST_STATUS_LEVEL", "skip").stderr(pipe);
        Ok(())
    }

    fn hear(&mut self, bytes: &[u8]) {
        to_stderr(bytes);
        let line = plain(bytes);
        let status =
            pattern!(r"^ *(?:TRY \d+ )?([A-Z][A-Z +-]*?)(?: \d+/\d+)? \[[ \d.s>]*\] (?:\([^)]*\) +)?(\S+) +(.+)$");
        if let Some(found) = status.captures(&line) {
            let result = match &found[1] {
                "PASS" | "LEAK" | "FLAKY" | "TIMEOUT-PASS" => TestOutcome::Passed,
                "SKIP" => TestOutcome::Skipped,
                "SLOW" | "START" | "RETRY" | "DELAY" | "TERMINATING" | "SETUP" | "SETUP PASS" => return,
                _ => TestOutcome::Failed,
            };
            self.results.insert((found[2].to_owned(), found[3].to_owned()), result);
        } else if let Some(found) = pattern!(r"^ +Summary \[.*?\] (?:\d+/)?(\d+) tests? run").captures(&line) {
            self.summed_up = found[1].parse().ok();
        } else if let Some(test) = self.workspace.not_compiled(&line).filter(|test| !self.not_compiled.contains(test)) {
            self.not_compiled.push(test);
        }
    }

    fn finish(self: Box<Self>) -> Session {
        let ran = self.results.values().filter(|result| **result != TestOutcome::Skipped).count();
        let tests = self.results.iter().map(|((program, name), result)| self.test(program, name, *result));
        Session { tests: tests.chain(self.not_compiled.clone()).collect(), complete: self.summed_up == Some(ran) }
    }
}
