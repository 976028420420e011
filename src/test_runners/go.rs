//! `go test`, which is run with `-json`. Its events are turned back into the text that was asked for.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use indexmap::IndexMap;
use serde::Deserialize;

use super::pattern;
use super::records::{Session, Test};
use super::relay::{Listener, to_stderr, to_stdout};
use crate::job::TestOutcome;

/// With one of these the command is not about running tests.
const LEAVE_ALONE: [&str; 7] = ["c", "n", "h", "help", "list", "bench", "fuzz"];

/// What the user's command asks to be printed.
#[derive(PartialEq)]
enum Output {
    Failures,
    Verbose,
    Json,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    output: String,
}

struct GoTest {
    arguments: Vec<String>,
    /// The folder that `-C` names.
    folder: String,
    output: Output,
    /// What each test that is still running has printed, by package and test.
    running: IndexMap<(String, String), String>,
    /// By package. A test that is run again with `-count` keeps its worst result.
    results: IndexMap<String, IndexMap<String, TestOutcome>>,
    not_built: Vec<String>,
    complete: bool,
}

/// The listener for `go ARGUMENTS`, if that runs tests.
pub fn listener(mut arguments: Vec<String>) -> Option<Box<dyn Listener>> {
    // `-C FOLDER` stands before or after `test`, and has to stay the first flag.
    let (folder, flags_at) = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["-C", folder, "test", ..] | ["test", "-C", folder, ..] => (folder.to_string(), 3),
        ["test", flag, ..] if flag.starts_with("-C=") => (flag["-C=".len()..].to_owned(), 2),
        ["test", ..] => (".".to_owned(), 1),
        _ => return None,
    };
    let flags: Vec<&str> =
        arguments.iter().filter_map(|it| it.strip_prefix('-')?.trim_start_matches('-').split('=').next()).collect();
    let output = match () {
        () if flags.iter().any(|flag| LEAVE_ALONE.contains(flag)) => return None,
        () if flags.contains(&"json") => Output::Json,
        () if flags.contains(&"v") => Output::Verbose,
        () => Output::Failures,
    };
    arguments.insert(flags_at, "-json".to_owned());
    let (running, results, not_built) = Default::default();
    Some(Box::new(GoTest { arguments, folder, output, running, results, not_built, complete: true }))
}

impl GoTest {
    fn print(&self, only_for: Output, text: &str) {
        if self.output == only_for {
            to_stdout(text.as_bytes());
        }
    }

    fn hear_test(&mut self, key: (String, String), action: &str, text: &str) {
        let result = match action {
            "pass" => TestOutcome::Passed,
            "skip" => TestOutcome::Skipped,
            "fail" => TestOutcome::Failed,
            "run" => {
                self.running.insert(key, String::new());
                return;
            }
            _ if text.starts_with("=== ") => return,
            _ => {
                return match self.running.get_mut(&key) {
                    Some(printed) => printed.push_str(text),
                    None => self.print(Output::Failures, text),
                };
            }
        };
        let printed = self.running.shift_remove(&key).unwrap_or_default();
        if result == TestOutcome::Failed {
            self.print(Output::Failures, &printed);
        }
        let known = self.results.entry(key.0).or_default().entry(key.1).or_insert(result);
        *known = result.max(*known);
    }

    /// A test that is still running when its package ends has panicked, timed out or ended the process.
    fn end_package(&mut self, package: &str, failed: bool) {
        let unfinished: Vec<_> = self.running.keys().filter(|(own, _)| own == package).cloned().collect();
        self.complete &= unfinished.is_empty();
        unfinished.into_iter().for_each(|key| self.hear_test(key, "fail", ""));
        if failed && !self.results.contains_key(package) && !self.not_built.iter().any(|known| known == package) {
            self.not_built.push(package.to_owned());
        }
    }

    /// The file of each test function of these packages, by package and name.
    fn files(&self) -> HashMap<(String, String), PathBuf> {
        let query = ["list", "-e", "-find", "-f", "{{.ImportPath}} {{.Dir}}"].into_iter();
        let list = duct::cmd("go", query.chain(self.results.keys().map(String::as_str))).dir(&self.folder);
        let listed = list.stdin_null().stderr_null().read().unwrap_or_default();
        let mut files = HashMap::new();
        for (package, folder) in listed.lines().filter_map(|line| line.split_once(' ')) {
            let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            for path in paths.filter(|path| path.to_string_lossy().ends_with("_test.go")) {
                let source = fs::read_to_string(&path).unwrap_or_default();
                for found in pattern!(r"(?m)^func (\w+)\(").captures_iter(&source) {
                    files.insert((package.to_owned(), found[1].to_owned()), path.clone());
                }
            }
        }
        files
    }
}

impl Listener for GoTest {
    fn prepare(&self, command: &mut Command, pipe: io::PipeWriter) -> io::Result<()> {
        command.args(&self.arguments).stdout(pipe);
        Ok(())
    }

    fn hear(&mut self, line: &[u8]) {
        let Ok(event) = serde_json::from_slice::<Event>(line) else {
            // Before Go 1.24 a package that does not build is reported in plain text.
            if let Some(found) = pattern!(r"^FAIL\t(\S+) \[\w+ failed\]").captures(&String::from_utf8_lossy(line)) {
                self.end_package(&found[1], true);
            }
            return to_stdout(line);
        };
        match self.output {
            Output::Json => to_stdout(line),
            _ if event.action == "build-output" => return to_stderr(event.output.as_bytes()),
            _ => self.print(Output::Verbose, &event.output),
        }
        match (event.test, event.action.as_str()) {
            (Some(test), action) => self.hear_test((event.package, test), action, &event.output),
            (None, "pass" | "fail") => self.end_package(&event.package, event.action == "fail"),
            // The package's last line says both of these again.
            (None, _) if event.output == "PASS\n" || event.output.starts_with("coverage: ") => {}
            (None, _) => self.print(Output::Failures, &event.output),
        }
    }

    fn finish(self: Box<Self>) -> Session {
        let (files, mut tests) = (self.files(), Vec::new());
        for (package, results) in &self.results {
            for (name, result) in results {
                let function = name.split('/').next().unwrap_or_default().to_owned();
                let file = files.get(&(package.clone(), function)).cloned();
                tests.push(Test::new(format!("{package}::{name}"), file, *result));
            }
        }
        tests.extend(self.not_built.into_iter().map(|package| Test::new(package, None, TestOutcome::NotLoaded)));
        Session { tests, complete: self.complete && self.running.is_empty() }
    }
}
