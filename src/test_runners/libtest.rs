//! The output of `cargo test`: Cargo says which program it starts, and that program lists its tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use indexmap::IndexMap;

use super::cargo::{Workspace, test_in};
use super::pattern;
use super::records::{Session, Test};
use super::relay::{Listener, plain, to_stderr, to_stdout};
use crate::job::TestOutcome;

pub struct CargoTest {
    /// Without `--quiet`, which prints dots in place of names.
    arguments: Vec<String>,
    quiet: bool,
    workspace: Workspace,
    /// The test program that is running.
    program: Option<Program>,
    batch: Option<Batch>,
    session: Session,
}

enum Program {
    /// The tests of the crate with this root file.
    Crate(PathBuf),
    DocTests,
}

/// What stands between `running 3 tests` and `test result:`.
struct Batch {
    announced: usize,
    results: IndexMap<String, TestOutcome>,
    /// Whether the output of the failed tests has begun, which may hold anything.
    in_details: bool,
    /// The names under the latest `failures:`.
    failures: Vec<String>,
}

impl CargoTest {
    pub fn new(mut arguments: Vec<String>) -> Self {
        let count = arguments.len();
        arguments.retain(|word| !matches!(word.as_str(), "-q" | "--quiet"));
        Self {
            quiet: arguments.len() < count,
            workspace: Workspace::of(&arguments),
            arguments,
            program: None,
            batch: None,
            session: Session { tests: Vec::new(), complete: true },
        }
    }

    /// The program that a line of Cargo's announces. With `--verbose` that line is the command itself.
    fn announced_program(&self, line: &str) -> Option<Program> {
        if pattern!(r"^   Doc-tests \S+$").is_match(line) {
            return Some(Program::DocTests);
        }
        let running = pattern!(r"^     Running (?:(?:unittests )?(.+) \((.+)\)$|`.*?(/\S+-[0-9a-f]{16})(?: [^/]*)?`$)");
        let found = running.captures(line)?;
        let executable = Path::new(found.get(2).or(found.get(3))?.as_str());
        // The path that Cargo shows counts from a package that it does not name. The compiler's list of sources, which
        // lies beside the program, counts from the top of the workspace.
        let sources = fs::read_to_string(executable.with_extension("d")).unwrap_or_default();
        let root = pattern!(r": ((?:\\ |\S)+)").captures(&sources).map(|first| first[1].replace("\\ ", " "));
        let root = root.or_else(|| Some(found.get(1)?.as_str().to_owned()))?;
        Some(Program::Crate(self.workspace.workspace_root.join(root)))
    }

    /// `has_result` is false if the program ended before its last line. Only the tests that had ended are then known.
    fn end_batch(&mut self, has_result: bool) {
        let Some(mut batch) = self.batch.take() else { return };
        self.session.complete &= has_result && batch.results.len() == batch.announced;
        if has_result {
            for (name, result) in &mut batch.results {
                if *result != TestOutcome::Skipped {
                    *result = if batch.failures.contains(name) { TestOutcome::Failed } else { TestOutcome::Passed };
                }
            }
        }
        match &self.program {
            Some(Program::Crate(root)) => {
                self.session.tests.extend(batch.results.iter().map(|(name, result)| test_in(root, name, *result)));
            }
            Some(Program::DocTests) => self.session.tests.extend(doc_tests(&batch, &self.workspace.workspace_root)),
            None => self.session.complete = false,
        }
    }
}

impl Batch {
    fn hear(&mut self, line: &str) {
        let test = pattern!(
            r"(?:^|\s|ok|FAILED)test (\S.*?)(?: - should panic| - compile fail| - compile)? \.\.\.(?: (.*))?$"
        );
        if matches!(line, "failures:" | "successes:") {
            self.in_details = true;
            self.failures.clear();
            // The names under `successes:` follow a heading of their own, and must not be taken for failures.
            self.failures.extend((line == "failures:").then(String::new));
        } else if self.in_details {
            let is_listing_failures = !self.failures.is_empty();
            self.failures.extend(line.strip_prefix("    ").filter(|_| is_listing_failures).map(str::to_owned));
        } else if let Some(found) = test.captures(line) {
            // With `--nocapture` a test's own output can stand in place of the result. The list of failures settles it.
            let result = match found.get(2).map_or("", |word| word.as_str()) {
                "ok" => TestOutcome::Passed,
                word if word == "ignored" || word.starts_with("ignored, ") => TestOutcome::Skipped,
                _ => TestOutcome::Failed,
            };
            self.results.insert(found[1].to_owned(), result);
        }
    }
}

/// A name such as `src/lib.rs - add (line 12)` loses its line, which changes with every edit above it.
fn doc_tests(batch: &Batch, top: &Path) -> Vec<Test> {
    let parse = |(name, result): (&String, &TestOutcome)| {
        let found = pattern!(r"^(.+?) - (.*?) ?\(line (\d+)\)").captures(name)?;
        let file: PathBuf = top.join(&found[1]);
        let name = format!("{}::{} (doc test)", file.display(), &found[2]).replace(":: (", " (");
        Some((found[3].parse::<u32>().ok()?, Test::new(name, Some(file), *result)))
    };
    let mut tests: Vec<_> = batch.results.iter().filter_map(parse).collect();
    tests.sort_by_key(|(line, _)| *line);
    tests.into_iter().map(|(_, test)| test).collect()
}

impl Listener for CargoTest {
    fn prepare(&self, command: &mut Command, pipe: io::PipeWriter) -> io::Result<()> {
        // Only one pipe for both streams keeps the programs and their tests in order.
        command.args(&self.arguments).env("CARGO_TERM_QUIET", "false").stdout(pipe.try_clone()?).stderr(pipe);
        Ok(())
    }

    fn hear(&mut self, bytes: &[u8]) {
        let line = plain(bytes);
        if let Some(program) = self.announced_program(&line) {
            self.end_batch(false);
            self.program = Some(program);
        } else if let Some(found) = pattern!(r"^running (\d+) tests?$").captures(&line).filter(|_| self.batch.is_none())
        {
            let announced = found[1].parse().unwrap_or_default();
            self.batch = Some(Batch { announced, results: IndexMap::new(), in_details: false, failures: Vec::new() });
        } else if line.starts_with("test result: ") {
            self.end_batch(true);
        } else if let Some(batch) = &mut self.batch {
            batch.hear(&line);
        } else if let Some(test) = self.workspace.not_compiled(&line).filter(|test| !self.session.tests.contains(test))
        {
            self.session.tests.push(test);
        }

        let is_status =
            pattern!(r"^ +(Compiling|Finished|Running|Doc-tests|Download\w+|Updating|Locking) ").is_match(&line);
        let is_pass = line.starts_with("test ") && line.ends_with(" ... ok");
        let is_cargos = self.program.is_none() || self.batch.is_none() && (is_status || line.starts_with("error"));
        match (self.quiet && (is_status || is_pass), is_cargos) {
            (true, _) => {}
            (false, true) => to_stderr(bytes),
            (false, false) => to_stdout(bytes),
        }
    }

    fn finish(mut self: Box<Self>) -> Session {
        self.end_batch(false);
        self.session
    }
}
