//! The JUnit and coverage files of a check. Only a file that this very command wrote is read.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::stamp::fingerprint;
use super::{Broken, files};
use crate::formats::{coverage, junit};
use crate::job::{Ending, Invocation, Outcome, Tests};
use crate::policy::Globs;
use crate::problem::Source;
use crate::redact::Redactor;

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
        })
    }

    /// The place where a check's environment gets the hooks that record its tests. There are none yet.
    pub fn record_tests(&mut self, _spec: &mut crate::process::Spec, _state_home: &Path) {}

    pub fn is_empty(&self) -> bool {
        self.junit.is_none() && self.coverage.is_none()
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
        let tests = self
            .junit
            .as_ref()
            .map(|globs| self.read(globs, "JUnit", Tests::default(), |sum, text, _| junit::add(sum, text)));
        let add = |sum: &mut _, text: &str, folder: &Path| coverage::add(sum, text, folder, &Path::is_file);
        let lines = self.coverage.as_ref().map(|globs| self.read(globs, "coverage", <_>::default(), add));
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

    fn read<T>(
        &self,
        globs: &Globs,
        kind: &str,
        mut sum: T,
        add: fn(&mut T, &str, &Path) -> Result<(), String>,
    ) -> Result<T, Broken> {
        let (found, mut any) = (files::find_within(&self.workspace, globs)?, false);
        for name in &found {
            let path = self.workspace.join(name);
            let file = fs::metadata(&path)?;
            if self.stale.get(name) == Some(&fingerprint(&file)) {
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
