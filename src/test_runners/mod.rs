//! Learns which tests a check ran, whatever script or `make` target stands between the check and its test runner.
//!
//! The check's command is never rewritten. Its environment gets hooks, which every process below it inherits:
//!
//! | Test runner | How it is heard |
//! | --- | --- |
//! | pytest, unittest | `hooks/sitecustomize.py`, which Python loads from `PYTHONPATH` |
//! | Jest, Vitest, Mocha, `node --test` | `hooks/node.cjs`, which Node loads because of `NODE_OPTIONS` |
//! | `cargo test`, nextest, `go test` | `hooks/shim.sh` on the `PATH` starts [`relay`], which reads their output |
//! | Maven, Gradle | No hook: [`jvm`] reads the reports that they always write |
//!
//! Each hook writes [`records`] to the check's temporary folder. A hook that is lost on the way, or that does not know
//! its test runner's version, does nothing: the names are then unknown and the verdict is the same.
//!
//! Rejected: reporter flags. They replace the reporters that a project has configured, they cannot reach a command
//! inside a script, and an unknown one fails the check.

mod cargo;
mod go;
mod hooks;
pub mod jvm;
mod libtest;
mod nextest;
mod records;
pub mod relay;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

pub use self::records::Session;
use crate::job::TestRun;
use crate::redact::Redactor;

/// A `Regex` that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
use pattern;

/// Listens to the test runners of one check.
pub struct Recorder {
    workspace: PathBuf,
    scratch: PathBuf,
    /// By the clock that stamps files.
    started: SystemTime,
}

impl Recorder {
    /// Adds the hooks to `env`, which holds the variables that the check gets on top of this process's own. The hooks
    /// are kept under `home`. `scratch` is the check's temporary folder.
    pub fn attach(
        env: &mut BTreeMap<String, String>,
        home: &Path,
        workspace: &Path,
        scratch: &Path,
    ) -> io::Result<Self> {
        let folder = records::folder(scratch);
        fs::create_dir_all(&folder)?;
        let started = fs::metadata(&folder)?.modified()?;
        let recorder = Self { workspace: workspace.canonicalize()?, scratch: scratch.to_owned(), started };
        hooks::install(env, home)?;
        env.insert(records::VARIABLE.to_owned(), folder.display().to_string());
        Ok(recorder)
    }

    /// What was heard, once the check has ended. `output` is what it printed. `declared` holds the tests of the report
    /// that the check names itself, which count if no test runner was recognised.
    pub fn finish(&self, output: &str, declared: Option<Session>, redactor: &Redactor) -> Option<TestRun> {
        let mut sessions = records::read(&records::folder(&self.scratch));
        sessions.extend(jvm::session(&self.workspace, self.started, output));
        if sessions.is_empty() {
            sessions.push(declared?);
        }
        Some(records::merge(sessions, &self.workspace, &self.scratch, redactor))
    }

    /// Whether Gradle left this report as it was because nothing that its tests depend on has changed.
    pub fn is_up_to_date(&self, report: &Path, output: &str) -> bool {
        let report = self.workspace.join(report);
        jvm::is_up_to_date(&report, output) || jvm::gradle_ran_quietly(&report, self.started, output)
    }
}
