//! The test commands that a project's CI runs, for projects whose manifests name none.

use serde_json::Value;

use super::Survey;
use crate::formats::Files;
use crate::problem::Source;
use crate::yaml;

/// Words that mark a command as testing the product from outside.
const OUTSIDE: [&str; 7] = ["e2e", "blackbox", "acceptance", "integration", "smoke", "playwright", "cypress"];
const INSIDE: [&str; 6] = ["test", "tests", "pytest", "rspec", "ctest", "phpunit"];
/// Words of commands that only prepare for tests.
const PREPARING: [&str; 9] = ["install", "build", "echo", "cd", "mkdir", "cp", "rm", "chmod", "export"];

#[derive(Debug, Default)]
pub struct CiTests {
    pub test: Option<String>,
    pub e2e: Option<String>,
}

impl Survey {
    pub fn ci_tests(&self, files: &dyn Files) -> CiTests {
        let mut commands = Vec::new();
        for name in &self.ci_files {
            let document = files.read(name).ok().and_then(|bytes| yaml::parse(&Source::decode(name, &bytes)).ok());
            document.iter().for_each(|document| collect(document, false, &mut commands));
        }
        let has = |command: &str, words: &[&str]| {
            command.split(|c: char| !c.is_alphanumeric()).any(|word| words.contains(&word))
        };
        let tests = || commands.iter().filter(|command| !has(command, &PREPARING) && !command.starts_with("test "));
        CiTests {
            test: tests().find(|command| has(command, &INSIDE) && !has(command, &OUTSIDE)).cloned(),
            e2e: tests().find(|command| has(command, &OUTSIDE)).cloned(),
        }
    }
}

/// Gathers the commands that stand by themselves: one line, with no variable of the CI's and no folder of their own.
fn collect(value: &Value, is_command: bool, commands: &mut Vec<String>) {
    match value {
        Value::String(text) if is_command && !text.trim().contains(['\n', '$']) => {
            commands.push(text.trim().to_owned())
        }
        Value::Array(items) => items.iter().for_each(|item| collect(item, is_command, commands)),
        Value::Object(map) if !map.contains_key("working-directory") => {
            map.iter().for_each(|(key, value)| collect(value, key == "run" || key == "script", commands));
        }
        _ => {}
    }
}
