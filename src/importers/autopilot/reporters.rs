//! Makes a suite's own command write JUnit and coverage reports, where its test runner is one that we know.
//!
//! Coverage is only redirected here. [`coverage`] turns it on for a suite that asks for that.

use serde_json::Value;

use super::config::{Allure, TestSuite};
use super::coverage::{self, Instrumented};
use crate::formats::Files;
use crate::problem::Source;

/// Where Gradle and Maven leave their reports.
const JAVA_REPORTS: &str = "**/{test-results,surefire-reports,failsafe-reports}/**/TEST-*.xml";
/// What other runners tend to call theirs.
const USUAL_REPORTS: &str = "**/{TEST-*,junit*,*-junit,test-results,test-results/*}.xml";

/// A command, and the reports that it writes. A blank one is not written.
#[derive(Debug, Default, PartialEq)]
pub struct Reporting {
    pub command: String,
    pub junit: String,
    pub coverage: String,
    /// A command that installs what the reports need.
    pub install: Option<String>,
}

/// A script of a `package.json`.
pub struct Script {
    pub text: String,
    /// What must come before arguments to it.
    pub separator: &'static str,
    /// Whether the package manager runs another script before or after it.
    pub has_hooks: bool,
}

/// A command of the form `cd DIR && … && LAST`.
pub struct Chain<'a> {
    pub before: &'a str,
    pub last: &'a str,
    /// Where `last` runs: blank, or a path that ends in `/`.
    pub folder: String,
    pub words: Vec<String>,
}

impl<'a> Chain<'a> {
    /// Anything more involved is left alone, since words added to its end might reach another program.
    pub fn parse(command: &'a str) -> Option<Self> {
        let command = command.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(command);
        let (before, last) = command.split_at(command.rfind("&&").map_or(0, |at| at + 2));
        if command.replace("&&", "").contains([';', '|', '&', '<', '>', '#', '(', '`', '\n']) {
            return None;
        }
        let mut folder = String::new();
        for part in before.split("&&") {
            if let [program, to] = &shlex::split(part)?[..]
                && program == "cd"
            {
                let to = to.trim_start_matches("./").trim_end_matches('/');
                if to.contains("..") || to.contains(['$', '~']) || to.starts_with('/') {
                    return None;
                }
                folder.extend([to, "/"].into_iter().filter(|_| !matches!(to, "." | "")));
            }
        }
        Some(Self { before, last, folder, words: shlex::split(last)? })
    }

    pub fn manifest(&self, files: &dyn Files) -> Option<Value> {
        let bytes = files.read(&format!("{}package.json", self.folder)).ok()?;
        serde_json::from_str(&Source::decode("package.json", &bytes).text).ok()
    }

    /// The package's script that this starts, if it does.
    pub fn script(&self, files: &dyn Files) -> Option<Script> {
        let mut words = self.words.iter().map(String::as_str).skip_while(|word| word.contains('='));
        let manager = words.next().filter(|program| ["npm", "pnpm", "yarn"].contains(program))?;
        let name = words.find(|word| *word != "run")?;
        let separator = if manager == "npm" && !self.words.iter().any(|word| word == "--") { " --" } else { "" };
        let scripts = &self.manifest(files)?["scripts"];
        let has_hooks = ["pre", "post"].iter().any(|when| scripts[format!("{when}{name}")].is_string());
        Some(Script { text: scripts[name].as_str()?.to_owned(), separator, has_hooks })
    }
}

/// The folder in which a suite's runner starts.
pub fn folder(command: &str) -> String {
    Chain::parse(command.trim()).map(|chain| chain.folder).unwrap_or_default()
}

/// `number` tells this suite's files from those of the others.
pub fn of(suite: &TestSuite, number: usize, files: &dyn Files) -> Reporting {
    let (command, stem) = (suite.command.trim(), format!(".autopilot-{number}"));
    let is_auto = suite.coverage == coverage::AUTO;
    let instrumented = is_auto.then(|| coverage::instrument(command, files)).flatten().and_then(|turned_on| {
        let Instrumented { command, install } = turned_on;
        Some(Reporting { install, ..known_runner(&command, &stem, true, files)? })
    });
    instrumented.or_else(|| known_runner(command, &stem, is_auto || suite.coverage.is_empty(), files)).unwrap_or_else(
        || {
            let (export, junit) = match suite.allure {
                Allure::Pytest => {
                    (format!("export PYTEST_ADDOPTS=\"--junitxml='$PWD/{stem}.xml'\"\n"), format!("{stem}.xml"))
                }
                Allure::JunitXml => (String::new(), format!("{}{USUAL_REPORTS}", folder(command))),
                Allure::Playwright | Allure::None => Default::default(),
            };
            Reporting { command: export + command, junit, ..Reporting::default() }
        },
    )
}

fn known_runner(command: &str, stem: &str, with_coverage: bool, files: &dyn Files) -> Option<Reporting> {
    let chain = Chain::parse(command)?;
    let (mut words, mut separator) = (chain.words.clone(), "");
    if let Some(script) = chain.script(files) {
        words.extend(Chain::parse(&script.text).filter(|inner| inner.folder.is_empty())?.words);
        separator = script.separator;
    }
    // After a `--` of the runner's own, flags would be taken for files.
    if chain.script(files).is_none() && words.iter().skip_while(|word| !word.ends_with("test")).any(|word| word == "--")
    {
        return None;
    }
    let has = |program: &str| words.iter().any(|word| word.rsplit('/').next() == Some(program));
    let asks = |flag: &str| words.iter().any(|word| word.split(['=', '.']).next() == Some(flag));
    let (mut junit, lcov) = (format!("{stem}.xml"), format!("{stem}.lcov"));
    let (mut variable, mut flags, mut coverage) = (String::new(), String::new(), None);
    if has("pytest") {
        flags = format!("--junitxml={junit}");
        coverage = (with_coverage && asks("--cov")).then(|| format!("{stem}.cobertura"));
        flags.extend(coverage.iter().map(|file| format!(" --cov-report=xml:{file}")));
    } else if has("playwright") && has("test") {
        (variable, flags) = (format!("PLAYWRIGHT_JUNIT_OUTPUT_FILE={junit}"), "--reporter=line,junit".to_owned());
    } else if has("vitest") {
        flags = format!("--reporter=default --reporter=junit --outputFile.junit={junit}");
        if with_coverage && asks("--coverage") {
            flags +=
                &format!(" --coverage.reporter=lcovonly --coverage.reportOnFailure --coverage.reportsDirectory={stem}");
            coverage = Some(format!("{stem}/lcov.info"));
        }
    } else if has("jest") {
        if chain.manifest(files).is_some_and(|all| all["devDependencies"]["jest-junit"].is_string()) {
            variable = format!("JEST_JUNIT_OUTPUT_FILE={junit}");
            flags = "--reporters=default --reporters=jest-junit".to_owned();
        } else {
            junit.clear();
        }
        if with_coverage && asks("--coverage") {
            flags += &format!(" --coverageReporters=lcovonly --coverageDirectory={stem}");
            coverage = Some(format!("{stem}/lcov.info"));
        }
    } else if has("node") && asks("--test") && !asks("--test-reporter") {
        // Node takes no options after the first file, so they cannot be appended.
        coverage = (with_coverage && asks("--experimental-test-coverage")).then_some(lcov);
        let reporters =
            [("spec", "stdout"), ("junit", &junit)].into_iter().chain(coverage.as_deref().map(|to| ("lcov", to)));
        let options = reporters.map(|(kind, to)| format!(" --test-reporter={kind} --test-reporter-destination={to}"));
        variable = format!("NODE_OPTIONS=\"$NODE_OPTIONS{}\"", options.collect::<String>());
    } else if has("gotestsum") && !asks("--junitfile") {
        variable = format!("GOTESTSUM_JUNITFILE={junit}");
    } else if has("go") && with_coverage && asks("-cover") {
        (junit, flags) = (String::new(), format!("-coverprofile={stem}.cover"));
        coverage = Some(format!("{stem}.cover"));
    } else if has("gradle") || has("gradlew") {
        // A test task that Gradle finds up to date writes no report.
        (junit, flags) = (JAVA_REPORTS.to_owned(), "--rerun-tasks".to_owned());
    } else if has("mvn") || has("mvnw") {
        junit = JAVA_REPORTS.to_owned();
    } else {
        return None;
    }
    let separator = if flags.is_empty() { "" } else { separator.trim() };
    let parts = [chain.before, &variable, chain.last.trim(), separator, flags.trim()];
    Some(Reporting {
        command: parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "),
        junit: if junit.is_empty() { junit } else { format!("{}{junit}", chain.folder) },
        install: None,
        coverage: coverage.map(|file| format!("{}{file}", chain.folder)).unwrap_or_default(),
    })
}
