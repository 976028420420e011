//! What a check reports: the names of its tests, and its JUnit and coverage files. A file left from before is not read.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Broken;
use super::worktree::files;
use super::worktree::stat_cache::fingerprint;
use crate::formats::{coverage, junit};
use crate::job::{Ending, Invocation, Outcome, Purpose, TestCase, TestRun, Tests};
use crate::policy::Globs;
use crate::private::make_private;
use crate::problem::Source;
use crate::process::Spec;
use crate::redact::Redactor;
use crate::test_runners::{Recorder, Session};

/// The file in a check's folder that lists its tests.
const TESTS_FILE: &str = "tests.json";
const LARGEST: u64 = 256 << 20;
/// Longer than a tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(20);

pub struct Reports {
    workspace: PathBuf,
    junit: Option<Globs>,
    coverage: Option<Globs>,
    may_run_no_tests: bool,
    /// The files that matched before the command started, each with its fingerprint.
    stale: HashMap<String, u64>,
    is_check: bool,
    recorder: Option<Recorder>,
    log: PathBuf,
}

impl Reports {
    pub fn new(workspace: &Path, invocation: &Invocation) -> Result<Self, Broken> {
        let globs = |path: &Option<String>| path.clone().map(|path| Globs::try_from(vec![path])).transpose();
        let (junit, coverage) = (globs(&invocation.junit)?, globs(&invocation.coverage)?);
        Ok(Self {
            workspace: workspace.to_owned(),
            junit,
            coverage,
            may_run_no_tests: invocation.may_run_no_tests,
            stale: HashMap::new(),
            is_check: invocation.purpose == Purpose::Measure,
            recorder: None,
            log: PathBuf::new(),
        })
    }

    /// Has the test runners behind a check record their tests. Where that cannot be arranged, the names stay unknown.
    pub fn record_tests(&mut self, spec: &mut Spec, state_home: &Path) {
        if let Some(scratch) = spec.scratch.as_ref().filter(|_| self.is_check) {
            self.recorder = Recorder::attach(&mut spec.env, state_home, &self.workspace, scratch).ok();
            self.log = spec.log.clone();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.junit.is_none() && self.coverage.is_none() && self.recorder.is_none()
    }

    /// Notes the reports that are there already. They are not removed: in the current folder they are the user's.
    pub fn note_stale(&mut self) -> Result<(), Broken> {
        let mut newest = SystemTime::UNIX_EPOCH;
        for globs in self.junit.iter().chain(&self.coverage) {
            for name in files::find_within(&self.workspace, globs)? {
                let found = fs::metadata(self.workspace.join(&name))?;
                newest = newest.max(found.modified()?);
                self.stale.insert(name, fingerprint(&found));
            }
        }
        // Written again within one tick, a file would look untouched.
        if newest.elapsed().is_ok_and(|age| age < TICK) {
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    /// Adds the counts to the outcome of a command that ran to its end, or says why it could not be measured.
    pub fn add_to(&self, outcome: &mut Outcome, redactor: &Redactor) {
        // The shell's own codes for a missing program say more than a missing report does.
        let Ending::Exited(code @ (..126 | 128..)) = outcome.ending else { return };
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let output = console::strip_ansi_codes(&log);
        let is_up_to_date =
            |name: &str| code == 0 && self.recorder.as_ref().is_some_and(|it| it.is_up_to_date(name.as_ref(), &output));
        let add = |all: &mut Vec<TestCase>, text: &str, _: &Path| junit::cases(text).map(|cases| all.extend(cases));
        let cases = self.junit.as_ref().map(|globs| self.read(globs, "JUnit", &is_up_to_date, add));
        let declared = cases.iter().flatten().map(|cases| Session::of_report(cases, &self.workspace)).next();
        outcome.test_run = self.recorder.as_ref().and_then(|recorder| recorder.finish(&output, declared, redactor));
        if let Some(run) = &outcome.test_run {
            // This copy is for people who want to see what ran. The outcome does not depend on it.
            _ = self.keep(run);
        }
        let tests = cases.map(|cases| cases.map(|cases| junit::count(&cases)));

        let add = |sum: &mut _, text: &str, folder: &Path| coverage::add(sum, text, folder, &Path::is_file);
        let lines = self.coverage.as_ref().map(|globs| self.read(globs, "coverage", &|_| false, add));
        let mut failure = None;
        outcome.coverage = lines.and_then(|lines| match lines {
            Ok(lines) => Some(coverage::total(&lines)),
            // Many tools write no coverage once a test has failed, and that failure is the news.
            Err(why) => {
                failure = Some(why).filter(|_| code == 0);
                None
            }
        });
        outcome.tests = tests.and_then(|tests| match tests {
            Err(_) if code != 0 && self.may_run_no_tests => Some(Tests::default()),
            tests => tests.map_err(|why| failure = Some(why)).ok(),
        });
        for case in outcome.tests.iter_mut().flat_map(|tests| &mut tests.cases) {
            [&mut case.name, &mut case.suite].into_iter().for_each(|text| redactor.mask_in_place(text));
        }
        if let Some(why) = failure {
            outcome.ending = Ending::Broken(format!("{why} (the command exited with {code})"));
        }
    }

    fn keep(&self, run: &TestRun) -> Result<(), Broken> {
        let folder = self.log.parent().ok_or("the log has no folder")?;
        make_private(folder)?;
        Ok(fs::write(folder.join(TESTS_FILE), serde_json::to_vec_pretty(run)?)?)
    }

    fn read<T: Default>(
        &self,
        globs: &Globs,
        kind: &str,
        is_up_to_date: &dyn Fn(&str) -> bool,
        add: fn(&mut T, &str, &Path) -> Result<(), String>,
    ) -> Result<T, Broken> {
        let (found, mut sum, mut any) = (files::find_within(&self.workspace, globs)?, T::default(), false);
        for name in &found {
            let path = self.workspace.join(name);
            let file = fs::metadata(&path)?;
            if self.stale.get(name) == Some(&fingerprint(&file)) && !is_up_to_date(name) {
                continue;
            }
            if file.len() > LARGEST {
                return Err(format!("the {kind} file `{name}` is over the limit of {} MiB", LARGEST >> 20).into());
            }
            let source = Source::decode(name, &fs::read(&path)?);
            add(&mut sum, &source.text, path.parent().unwrap_or(&self.workspace))
                .map_err(|why| format!("the {kind} file `{name}` cannot be read: {why}"))?;
            any = true;
        }
        let wanted = globs.patterns().concat();
        match (any, found.is_empty()) {
            (true, _) => Ok(sum),
            (false, true) => Err(format!("there is no {kind} file `{wanted}`, from the top of the project").into()),
            (false, false) => {
                Err(format!("the {kind} file `{wanted}` is left from before, and was not written").into())
            }
        }
    }
}
