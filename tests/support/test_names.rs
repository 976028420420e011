//! Runs one check in a sandbox, and reads the tests that were recorded for it.

use std::fs;

use serde_json::{Value, json};

use super::Sandbox;

/// What was learnt of one check.
#[derive(Debug)]
pub struct Checked {
    pub passed: bool,
    /// Each test as `RESULT NAME`, followed by ` in FILE` unless the name starts with its file. None if they are unknown.
    pub tests: Option<Vec<String>>,
    pub complete: bool,
    pub output: String,
}

impl Sandbox {
    /// Commits the project and runs `command` as a check.
    pub fn check(&self, command: &str) -> Checked {
        let check = json!({"id": "test", "check": command, "on_failure": "continue", "timeout": "5m"});
        self.pipeline(&format!("phases: [{check}]")).commit("A project with tests");
        let ran = self.launch(&[]);
        let run = ran.field("run");
        let mut files = walkdir::WalkDir::new(self.home.join("state")).into_iter().flatten().map(|it| it.into_path());
        let steps = files.find(|path| path.ends_with(format!("runs/{run}/steps")));
        let folder = steps.and_then(|steps| Some(fs::read_dir(steps).ok()?.flatten().next()?.path()));
        let read = |name| fs::read_to_string(folder.as_ref()?.join(name)).ok();
        let recorded: Option<Value> = read("tests.json").map(|text| serde_json::from_str(&text).unwrap());
        Checked {
            passed: ran.step("test")["status"] == "ok",
            tests: recorded.as_ref().map(|run| run["tests"].as_array().unwrap().iter().map(describe).collect()),
            complete: recorded.is_some_and(|run| run["complete"] == true),
            output: read("output.log").unwrap_or_default(),
        }
    }
}

fn describe(test: &Value) -> String {
    let (result, name) = (test["result"].as_str().unwrap(), test["name"].as_str().unwrap());
    match test["file"].as_str().filter(|file| !name.starts_with(file)) {
        Some(file) => format!("{result} {name} in {file}"),
        None => format!("{result} {name}"),
    }
}

impl Checked {
    /// Asserts the verdict, and that exactly these tests are known.
    #[track_caller]
    pub fn is(self, passed: bool, tests: &[&str]) -> Self {
        assert_eq!(self.tests, Some(tests.iter().map(ToString::to_string).collect()), "{}", self.output);
        assert_eq!(self.passed, passed, "{}", self.output);
        assert!(self.complete || !passed, "a passing run is not complete:\n{}", self.output);
        self
    }
}
