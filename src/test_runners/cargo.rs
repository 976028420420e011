//! What `cargo test` and nextest share: reading the command line, and finding the file that a test is in.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::libtest::CargoTest;
use super::nextest::Nextest;
use super::pattern;
use super::records::Test;
use super::relay::Listener;
use crate::job::TestOutcome;

/// With one of these no test runs, or the output is meant for another program.
const LEAVE_ALONE: [&str; 7] = ["--no-run", "--list", "--help", "-h", "--message-format", "--format", "--bench"];

/// The listener for `cargo ARGUMENTS`, if that runs tests.
pub fn listener(arguments: Vec<String>) -> Option<Box<dyn Listener>> {
    if arguments.iter().any(|word| LEAVE_ALONE.contains(&word.split('=').next().unwrap_or_default())) {
        return None;
    }
    let takes_value = |index: usize| matches!(&*arguments[index], "--color" | "--config" | "-Z");
    let mut commands = (0..arguments.len())
        .filter(|index| !arguments[*index].starts_with(['-', '+']) && !index.checked_sub(1).is_some_and(takes_value))
        .map(|index| arguments[index].as_str());
    match (commands.next()?, commands.next()) {
        ("test" | "t", _) => Some(Box::new(CargoTest::new(arguments))),
        ("nextest", Some("run" | "r")) => Some(Box::new(Nextest::new(arguments))),
        _ => None,
    }
}

/// The part of `cargo metadata` that says where the sources are.
#[derive(Default, Deserialize)]
pub struct Workspace {
    pub workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
}

impl Workspace {
    /// The workspace that `cargo ARGUMENTS` works on. It is empty if Cargo cannot read the manifest.
    pub fn of(arguments: &[String]) -> Self {
        let mut query: Vec<&str> = arguments.iter().take(1).filter(|it| it.starts_with('+')).map(|it| &**it).collect();
        query.extend(["metadata", "--no-deps", "--offline", "--format-version=1"]);
        let mut words = arguments.iter().flat_map(|word| word.splitn(2, '='));
        if let Some(manifest) = words.find(|word| *word == "--manifest-path").and_then(|_| words.next()) {
            query.extend(["--manifest-path", manifest]);
        }
        let printed = duct::cmd("cargo", query).stdin_null().stderr_null().read();
        printed.ok().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }

    /// The root file of a package's target with this kind and name, or else of its library.
    pub fn root_file(&self, package: &str, target: Option<(&str, &str)>) -> Option<PathBuf> {
        let is_wanted = |it: &&Target| match target {
            Some((kind, name)) => it.name == name && it.kind.iter().any(|own| own == kind),
            None => it.kind.iter().any(|kind| kind.ends_with("lib") || kind == "proc-macro"),
        };
        let package = self.packages.iter().find(|it| it.name == package)?;
        Some(package.targets.iter().find(is_wanted)?.src_path.clone())
    }

    /// The entry for a line such as ``error: could not compile `app` (test "cli") due to 1 previous error``.
    pub fn not_compiled(&self, line: &str) -> Option<Test> {
        let found = pattern!(r#"^error: could not compile `([^`]+)`(?: \(([a-z]+) "([^"]+)")?"#).captures(line)?;
        let target = found.get(2).zip(found.get(3)).map(|(kind, name)| (kind.as_str(), name.as_str()));
        let file = self.root_file(&found[1], target);
        let name = file.as_ref().map_or(found[1].to_owned(), |file| file.display().to_string());
        Some(Test::new(name, file, TestOutcome::NotLoaded))
    }
}

/// A test such as `cart::tests::is_empty` in the crate that starts at `root`. It is named after the crate, so that it
/// keeps its name when its module moves to a file of its own.
pub fn test_in(root: &Path, path: &str, result: TestOutcome) -> Test {
    let (mut folder, mut file) = (root.parent().unwrap_or(root).to_owned(), root.to_owned());
    for module in path.rsplit_once("::").into_iter().flat_map(|(modules, _)| modules.split("::")) {
        folder.push(module.trim_start_matches("r#"));
        let own_file = [folder.with_extension("rs"), folder.join("mod.rs")].into_iter().find(|file| file.is_file());
        file = own_file.unwrap_or(file);
    }
    Test::new(format!("{}::{path}", root.display()), Some(file), result)
}
