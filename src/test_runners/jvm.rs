//! Maven and Gradle, which write a JUnit report for each test class without being asked.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::pattern;
use super::records::{Session, Test};
use crate::formats::junit;
use crate::job::TestOutcome;
use crate::problem::Source;

const BUILD_FILES: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
/// Where a module's reports are.
const REPORT_FOLDERS: [&str; 3] = ["target/surefire-reports", "target/failsafe-reports", "build/test-results"];
/// How many folders below the top of the workspace a build may start.
const DEEPEST_BUILD: usize = 2;

/// The tests that Maven or Gradle ran since `started`, if there is a sign of either. `output` is what the check printed.
pub fn session(workspace: &Path, started: SystemTime, output: &str) -> Option<Session> {
    let modules = modules(workspace);
    if modules.is_empty() {
        return None;
    }
    let mut session = Session { tests: not_compiled(output), complete: true };
    for module in modules {
        for report in reports(&module) {
            if changed_since(&report, started) || is_up_to_date(&report, output) {
                session.complete &= read(&report, &module, &mut session.tests).is_some();
            } else if gradle_ran_quietly(&report, started, output) {
                session.complete = false;
            }
        }
    }
    let says_no_tests = pattern!(r"(?m)^\[INFO\] (No tests to run|Tests are skipped)\.|:test (NO-SOURCE|SKIPPED)\s*$");
    (!session.tests.is_empty() || says_no_tests.is_match(output)).then_some(session)
}

/// The folders of every build in the workspace, and all folders below them that could be modules.
fn modules(workspace: &Path) -> Vec<PathBuf> {
    let folders = |top: &Path, depth: usize| {
        let may_hold_modules = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_other = name.starts_with('.') || matches!(&*name, "node_modules" | "target" | "build" | "src");
            entry.depth() == 0 || entry.file_type().is_dir() && !is_other
        };
        let walk = WalkDir::new(top).max_depth(depth).into_iter().filter_entry(may_hold_modules);
        walk.flatten().map(walkdir::DirEntry::into_path)
    };
    let mut modules = Vec::new();
    for folder in folders(workspace, DEEPEST_BUILD) {
        if !modules.contains(&folder) && BUILD_FILES.iter().any(|file| folder.join(file).is_file()) {
            modules.extend(folders(&folder, usize::MAX));
        }
    }
    modules
}

fn reports(module: &Path) -> impl Iterator<Item = PathBuf> {
    let walks =
        REPORT_FOLDERS.iter().flat_map(|folder| WalkDir::new(module.join(folder)).max_depth(2).sort_by_file_name());
    let is_report = |name: &str| name.starts_with("TEST-") && name.ends_with(".xml");
    let files =
        walks.flatten().filter(move |it| it.file_type().is_file() && is_report(&it.file_name().to_string_lossy()));
    files.map(walkdir::DirEntry::into_path)
}

fn read(report: &Path, module: &Path, tests: &mut Vec<Test>) -> Option<()> {
    for case in junit::cases(&Source::decode("report", &fs::read(report).ok()?).text).ok()? {
        let test = Test::of_case(&case, source_file(module, &case.suite));
        // Modules may have classes of the same name.
        tests.push(Test { name: format!("{}/{}", module.display(), test.name), ..test });
    }
    Some(())
}

/// The file of a class such as `com.shop.CartTest$WhenEmpty`, if it lies where the conventions put it.
fn source_file(module: &Path, class: &str) -> Option<PathBuf> {
    let path = class.split('$').next()?.replace('.', "/");
    let languages = [("java", "java"), ("kotlin", "kt"), ("java", "kt"), ("groovy", "groovy"), ("scala", "scala")];
    let source_sets = fs::read_dir(module.join("src")).ok()?.flatten().map(|entry| entry.path());
    let files =
        source_sets.flat_map(|set| languages.map(|(folder, ending)| set.join(format!("{folder}/{path}.{ending}"))));
    files.filter(|file| file.is_file()).min()
}

/// The files that the compiler has complained of.
fn not_compiled(output: &str) -> Vec<Test> {
    let error = pattern!(r"(?m)^(?:\[ERROR\] (/.+\.java):\[\d|(/.+\.java):\d+: error|e: (?:file://)?(/.+\.kt):)");
    let files = error.captures_iter(output).filter_map(|found| found.iter().skip(1).flatten().next());
    let files: std::collections::BTreeSet<&str> = files.map(|file| file.as_str()).collect();
    files.into_iter().map(|file| Test::new(file.to_owned(), Some(file.into()), TestOutcome::NotLoaded)).collect()
}

fn changed_since(file: &Path, time: SystemTime) -> bool {
    fs::metadata(file).and_then(|file| file.modified()).is_ok_and(|modified| modified >= time)
}

/// The module and the task that a report such as `app/build/test-results/test/TEST-Cart.xml` belongs to.
fn gradle_task(report: &Path) -> Option<(&Path, &str)> {
    let results = report.ancestors().nth(2).filter(|folder| folder.ends_with("test-results"))?;
    Some((results.ancestors().nth(2)?, report.parent()?.file_name()?.to_str()?))
}

/// Whether Gradle said that the task which wrote this report is up to date, and said nothing else of it.
pub fn is_up_to_date(report: &Path, output: &str) -> bool {
    let Some((module, task)) = gradle_task(report) else { return false };
    let lines = pattern!(r"(?m)^(?:> Task )?((?::[\w.-]+)*):(\w+)(?: ([A-Z-]+))?\s*$").captures_iter(output);
    let lines: Vec<_> = lines.filter(|line| &line[2] == task).collect();
    // A project's path is that of its folder, unless the settings say otherwise. Then all tasks of the name must agree.
    let is_own = |line: &&regex::Captures| !line[1].is_empty() && module.ends_with(line[1][1..].replace(':', "/"));
    let is_top = BUILD_FILES[3..].iter().any(|settings| module.join(settings).is_file());
    let own: Vec<_> = lines.iter().filter(|line| is_own(line) || is_top && line[1].is_empty()).collect();
    let lines = if own.is_empty() { lines.iter().collect() } else { own };
    !lines.is_empty() && lines.iter().all(|line| line.get(3).is_some_and(|state| state.as_str() == "UP-TO-DATE"))
}

/// Whether the build that this report belongs to has run with `--quiet`, which hides what became of its tasks.
pub fn gradle_ran_quietly(report: &Path, started: SystemTime, output: &str) -> bool {
    let has_run = |folder: &Path| {
        WalkDir::new(folder.join(".gradle"))
            .max_depth(3)
            .into_iter()
            .flatten()
            .any(|it| changed_since(it.path(), started))
    };
    let own_build =
        |module: &Path| module.ancestors().find(|folder| folder.join(".gradle").is_dir()).is_some_and(has_run);
    !output.contains("BUILD SUCCESSFUL") && gradle_task(report).is_some_and(|(module, _)| own_build(module))
}
