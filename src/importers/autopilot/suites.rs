//! The configuration's commands as lists that a pipeline can walk: suites, types of test, scans and reports.

use std::collections::BTreeSet;
use std::io;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::config::{Allure, Config, SuiteType, TestSuite};
use super::coverage;
use super::phases::ReportFormat;
use super::reporters::{self, Reporting};
use crate::formats::Files;
use crate::formats::detect::Survey;

/// One command that tests the project, ready to be measured.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Suite {
    pub id: String,
    /// The type of test that it counts for.
    pub kind: String,
    /// As it was written, for agents to run.
    pub command: String,
    /// The same, writing its reports.
    measured: String,
    /// Blank if it writes none.
    pub junit: String,
    /// Blank if it writes none.
    pub coverage: String,
    /// What the set-up must install for its reports.
    #[serde(skip)]
    install: Option<String>,
    /// A type check has none.
    pub has_tests: bool,
    /// The selections that it belongs to.
    groups: Vec<Group>,
}

words! {
    /// `all` is what the gates run: the `tests`, and the checks of `types`. `quick` follows each task, and `tdd` is the
    /// cycle's.
    Group { All, Tests, Types, Quick, Tdd }
}

/// A type of test.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Kind {
    pub name: String,
    required: bool,
    /// Whether a report tells how many there are.
    counted: bool,
}

pub fn suites(config: &Config, files: &dyn Files) -> Vec<Suite> {
    let (tdd, written) = (&config.phases.implementation, &config.test_suites);
    let own_cycle = Some(tdd.tdd_test_command.trim()).filter(|command| tdd.tdd_mode && !command.is_empty());
    let same_as_cycle = |suite: &TestSuite| own_cycle == Some(suite.command.trim());
    let has_unit_tests = written.values().any(|suite| suite.r#type == SuiteType::Unit);
    let mut suites = Vec::new();
    for (id, suite) in written.iter().filter(|(_, suite)| !suite.command.trim().is_empty()) {
        let has_tests = suite.r#type != SuiteType::Typecheck;
        let groups = [
            (Group::All, true),
            (Group::Tests, has_tests),
            (Group::Types, !has_tests),
            (Group::Quick, suite.r#type == SuiteType::Unit || has_tests && !has_unit_tests),
            (Group::Tdd, has_tests && own_cycle.is_none() || same_as_cycle(suite)),
        ];
        let groups = groups.into_iter().filter_map(|(group, belongs)| belongs.then_some(group)).collect();
        suites.push(Suite::new(id, suite, kind_of(id, suite.r#type, config), groups, suites.len(), files));
    }
    if let Some(command) = own_cycle.filter(|_| !written.values().any(same_as_cycle)) {
        let suite = TestSuite { command: command.to_owned(), ..TestSuite::default() };
        suites.push(Suite::new("tdd_test_command", &suite, "tdd".to_owned(), vec![Group::Tdd], suites.len(), files));
    }
    suites
}

impl Suite {
    /// Whether it has a JUnit report, or a command that usually ends in a test runner that gives `runner` its names.
    pub fn may_be_counted(&self) -> bool {
        let known = crate::formats::pattern!(
            r"\b(?:pytest|unittest|manage\.py|tox|jest|vitest|mocha|cargo|go test|npm|pnpm|yarn|make|just)\b"
        );
        !self.junit.is_empty() || known.is_match(&self.command)
    }

    fn new(id: &str, suite: &TestSuite, kind: String, groups: Vec<Group>, number: usize, files: &dyn Files) -> Self {
        let has_tests = suite.r#type != SuiteType::Typecheck;
        let reporting = match has_tests && suite.junit.is_empty() {
            true => reporters::of(suite, number + 1, files),
            false => Reporting { command: suite.command.clone(), junit: suite.junit.clone(), ..Reporting::default() },
        };
        let Reporting { command: measured, junit, coverage, install } = reporting;
        let coverage = if ["", coverage::AUTO].contains(&&*suite.coverage) { coverage } else { suite.coverage.clone() };
        let (id, command) = (id.to_owned(), suite.command.clone());
        Self { id, kind, command, measured, junit, coverage, install, has_tests, groups }
    }
}

fn kind_of(id: &str, written: SuiteType, config: &Config) -> String {
    let is_required = |name: &str| config.phases.testing.gate.required_test_types.iter().any(|kind| kind == name);
    let kind = match written {
        SuiteType::Typecheck => "typecheck",
        _ if is_required(id) => id,
        SuiteType::Integration | SuiteType::Api if is_required("api") => "api",
        SuiteType::Integration | SuiteType::Api => "integration",
        SuiteType::Unit => "unit",
        SuiteType::E2e => "e2e",
        SuiteType::Ui => "ui",
    };
    kind.to_owned()
}

/// The required types, and those that suites have besides.
pub fn kinds(config: &Config, suites: &[Suite]) -> Vec<Kind> {
    let required = &config.phases.testing.gate.required_test_types;
    let tests = || suites.iter().filter(|suite| suite.groups.contains(&Group::Tests));
    let names: indexmap::IndexSet<_> = required.iter().chain(tests().map(|suite| &suite.kind)).collect();
    let kind = |name: &String| Kind {
        name: name.clone(),
        required: required.contains(name),
        counted: tests().any(|suite| suite.kind == *name && suite.may_be_counted()),
    };
    names.into_iter().filter(|name| *name != "typecheck").map(kind).collect()
}

/// A quality scan that has a command.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Scan {
    name: String,
    command: String,
    /// Passes if the tool is there. Blank if it need not be asked.
    probe: String,
    install: String,
    threshold: String,
    blocking: bool,
}

/// The static checks in their order, and the slow scans.
pub fn scans(config: &Config) -> (Vec<Scan>, Vec<Scan>) {
    let scan = |name: &str, command: &str, blocking| Scan {
        name: name.to_owned(),
        command: if blocking { command.to_owned() } else { optional(command) },
        probe: String::new(),
        install: String::new(),
        threshold: String::new(),
        blocking,
    };
    let tools = config.quality_scans.tools.iter().filter(|tool| !tool.command.trim().is_empty());
    let slow = config.async_quality_scans.scans.iter().filter(|(_, scan)| !scan.command.trim().is_empty());
    let slow = slow.map(|(name, written)| Scan {
        probe: optional(&written.check_command),
        install: written.install_command.clone(),
        threshold: match &written.threshold {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            number => number.to_string(),
        },
        ..scan(name, &written.command, written.block_on_critical)
    });
    (tools.map(|tool| scan(&tool.name, &tool.command, tool.blocking)).collect(), slow.collect())
}

/// The commands that make the project's own reports. They read the change's name from `$CHANGE`.
pub fn report_commands(config: &Config) -> Vec<String> {
    let (reporting, suites) = (&config.phases.reporting, config.test_suites.values());
    let commands = &reporting.report_commands;
    let commands: Vec<&str> = match reporting.format {
        ReportFormat::Custom => vec![&commands.html, &commands.markdown],
        ReportFormat::Allure if commands.allure_generate.is_empty() => Vec::new(),
        ReportFormat::Allure => {
            let gather = suites.filter(|suite| suite.allure == Allure::JunitXml).map(|suite| &*suite.allure_post);
            gather.chain([&*commands.allure_generate]).collect()
        }
    };
    commands.into_iter().filter(|command| !command.trim().is_empty()).map(|text| optional(&with_change(text))).collect()
}

fn with_change(command: &str) -> String {
    let mut pieces = command.split("{change_name}");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let in_single_quotes = shlex::split(&done).is_none() && shlex::split(&format!("{done}'")).is_some();
        format!("{done}{}{piece}", if in_single_quotes { "'${CHANGE}'" } else { "${CHANGE}" })
    })
}

/// A missing program is an error that ends a run. For a command that the run can do without, it only fails.
fn optional(command: &str) -> String {
    match command.trim() {
        "" => String::new(),
        command => format!("trap '[ $? = 0 ] || exit 1' EXIT; {command}"),
    }
}

/// Shell text that installs the project's packages in a fresh worktree: at the top, and wherever a suite starts.
pub fn setup(suites: &[Suite], files: &dyn Files) -> String {
    struct Within<'a>(&'a str, &'a dyn Files);

    impl Files for Within<'_> {
        fn read(&self, path: &str) -> io::Result<Vec<u8>> {
            self.1.read(&format!("{}{path}", self.0))
        }

        fn list(&self, folder: &str) -> io::Result<Vec<String>> {
            self.1.list(&format!("{}{folder}", self.0))
        }
    }

    let in_folder = |folder: &str, command: &str| match folder {
        "" => Some(command.to_owned()),
        folder => Some(format!("(cd {} && {command})", shlex::try_quote(folder).ok()?)),
    };
    let top = Survey::of(files);
    let is_set_up = |folder: &String| top.toolchains.iter().any(|part| part.folder == folder.trim_end_matches('/'));
    let others = suites.iter().map(|suite| reporters::folder(&suite.command));
    let others: BTreeSet<_> = others.filter(|folder| !folder.is_empty() && !is_set_up(folder)).collect();
    let others = others.iter().filter_map(|folder| {
        in_folder(folder, &Survey::of(&Within(folder, files)).command(|toolchain| &toolchain.setup)?)
    });
    let plug_ins =
        suites.iter().filter_map(|suite| in_folder(&reporters::folder(&suite.command), suite.install.as_ref()?));
    let commands: indexmap::IndexSet<_> =
        top.command(|toolchain| &toolchain.setup).into_iter().chain(others).chain(plug_ins).collect();
    // `sh -e` would go on after a line whose `&&` chain failed before its end.
    commands.into_iter().reduce(|all, next| format!("{all} && {next}")).unwrap_or_else(|| "true".to_owned())
}
