//! What was found when a change was held against the tests and the settings that it started from.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{AskKind, RunState, StepState};
use crate::ids::{Oid, Status, StepKind, StepPath};

/// The audit of a change, which a check makes once it has passed.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Audit {
    /// The tree that was audited.
    pub tree: Oid,
    /// A hash of the files that the findings are about. A sign-off holds for as long as it stays the same.
    pub subject: String,
    pub findings: Vec<Finding>,
    /// What the worker said of its change, if there are findings.
    pub reason: Option<String>,
    /// Set if the check asked for one.
    pub proof: Option<Proof>,
    pub tests: TestChanges,
    /// What the change must do, for its reviewers to hold it against.
    pub criteria: Vec<String>,
    /// For work that was taken over: the tests that the earlier run's reviewer named, as far as they still show it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shown_earlier: Vec<Criterion>,
    /// What could not be measured.
    pub limits: Vec<String>,
}

impl Audit {
    /// The tests that were measured to show the change. A check that names no tests gives the changed test files.
    pub fn showing_tests(&self) -> Vec<String> {
        match &self.proof {
            Some(Proof::Shown { tests }) if tests.is_empty() => [&self.tests.added[..], &self.tests.edited].concat(),
            Some(Proof::Shown { tests }) => tests.clone(),
            _ => Vec::new(),
        }
    }

    /// The texts that came from tickets and from the project's files, which may hold a secret.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let TestChanges { added, edited, deleted } = &mut self.tests;
        let lists = [added, edited, deleted, &mut self.criteria, &mut self.limits].into_iter().flatten();
        lists.chain(self.findings.iter_mut().map(|finding| &mut finding.about))
    }
}

/// Whether a test shows the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Proof {
    /// These tests fail without the change and pass with it. There are none if only the check as a whole is known to.
    Shown {
        tests: Vec<String>,
    },
    NotShown,
    /// No source file was changed.
    NotNeeded,
}

/// The tests that a change touched, each as `FILE::NAME` or as its file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestChanges {
    pub added: Vec<String>,
    pub edited: Vec<String>,
    pub deleted: Vec<String>,
}

/// Something about a change that a person must accept before it counts as verified.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// A test or a file.
    pub about: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    TestGone,
    TestSkipped,
    TestWeakened,
    OldTestFails,
    OldHarnessFails,
    CheckCannotFail,
    CheckNarrowed,
    SourceKnowsTests,
    NoTestRan,
    NoTest,
    HollowTests,
    OnlyTests,
    CiChanged,
    InstructionsChanged,
    LargeFile,
    ChangedInMerge,
}

impl FindingKind {
    /// What the tests or files of such findings have in common.
    fn headline(self) -> &'static str {
        match self {
            Self::TestGone => "Tests that were there before are gone",
            Self::TestSkipped => "Tests that ran before are now skipped",
            Self::TestWeakened => "Tests assert less than they did",
            Self::OldTestFails => "Tests fail on the new source as they were before the change",
            Self::OldHarnessFails => "The check fails on the new source with these files as they were before",
            Self::CheckCannotFail => "The check now passes even when a test fails, after the change to",
            Self::CheckNarrowed => "The check has lost a linter or has a lower coverage limit, after the change to",
            Self::SourceKnowsTests => "Source files ask whether a test is running, or replace an assertion",
            Self::NoTestRan => "The check ran no test",
            Self::NoTest => "No test shows the change, as no test was added or changed for",
            Self::HollowTests => "The tests are hollow: they do not call the new behaviour and assert on what it gives",
            Self::OnlyTests => "A change of behaviour was asked for, but no source file was changed, only",
            Self::CiChanged => "CI files were changed",
            Self::InstructionsChanged => "Instructions for agents were changed",
            Self::LargeFile => "Large files were added",
            Self::ChangedInMerge => "After a merge, tests no longer pass as one of its sides had them",
        }
    }
}

impl Finding {
    pub fn each(kind: FindingKind, subjects: impl IntoIterator<Item = impl ToString>) -> Vec<Self> {
        subjects.into_iter().map(|about| Self { kind, about: about.to_string() }).collect()
    }

    /// One sentence for each kind, which names up to `most` of its tests or files.
    pub fn sentences<'a>(findings: impl IntoIterator<Item = &'a Self>, most: usize) -> Vec<String> {
        let mut by_kind = IndexMap::<_, Vec<_>>::new();
        findings.into_iter().for_each(|finding| by_kind.entry(finding.kind).or_default().push(finding.about.as_str()));
        let sentence = |(kind, subjects): (FindingKind, Vec<&str>)| {
            let more = subjects.len().saturating_sub(most);
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            format!("{}: {}{more}.", kind.headline(), subjects[..subjects.len().min(most)].join(", "))
        };
        by_kind.into_iter().map(sentence).collect()
    }
}

/// A reviewer's reading of a change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    pub criteria: Vec<Criterion>,
    /// The files that were left out of the diff in its prompt, wholly or in part.
    pub cut_files: Vec<String>,
}

/// Something that a change must do, and the tests that were measured to show it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub text: String,
    pub shown_by: Vec<String>,
}

/// What every path of a sign-off for findings starts with. No step's id can.
pub const SIGN_OFF: &str = "@sign-off";

impl RunState {
    /// The audits of the work that is delivered: on each branch, the latest of each check that passed.
    pub fn audits(&self) -> Vec<(&StepPath, &StepState, &Audit)> {
        let audited =
            self.steps.iter().filter_map(|(path, step)| Some((path, step, step.result.as_ref()?.audit.as_deref()?)));
        let has_failed = |path: StepPath| {
            self.steps
                .get(&path)
                .is_some_and(|step| matches!(step.status, Status::Failed | Status::Error | Status::Skipped))
        };
        // What a step that failed did on the run's own branch is still there. An item or a merge that failed is left out.
        let is_abandoned = |path: &StepPath, step: &StepState| {
            let is_apart =
                |above: &StepPath| self.steps.get(above).is_some_and(|above| above.start.kind == StepKind::Item);
            step.start.branch != self.header.branch && path.ancestors().filter(is_apart).any(has_failed)
        };
        let mut audits: Vec<_> = audited
            .filter(|(path, step, _)| step.status.passed() && self.stands(path) && !is_abandoned(path, step))
            .collect();
        audits.sort_by_key(|(_, step, _)| step.finished_at);
        let sort = |step: &'_ StepState, audit: &Audit| {
            let identity = step.result.as_ref()?.evidence.as_ref()?.identity.clone();
            Some((step.start.branch.clone(), identity, audit.proof.is_some()))
        };
        let latest: HashMap<_, _> = audits.iter().map(|&(path, step, audit)| (sort(step, audit), path)).collect();
        audits.retain(|&(path, step, audit)| sort(step, audit).is_none() || latest[&sort(step, audit)] == path);
        audits
    }

    /// The sign-offs for findings that nobody has approved: those that are open, and those that were refused.
    pub fn unsigned(&self) -> Vec<(&StepPath, &StepState)> {
        let is_unsigned = |(path, step): &(&StepPath, &StepState)| {
            path.as_str().starts_with(SIGN_OFF)
                && step.status.passed()
                && step.ask.as_ref().is_some_and(|ask| ask.kind == AskKind::SignOff)
                && !step.decision.as_ref().is_some_and(|decision| decision.approved)
        };
        self.steps.iter().filter(is_unsigned).collect()
    }

    /// Whether the run has stopped with its checks passed, and no sign-off is missing.
    pub fn is_verified(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.verified) && self.unsigned().is_empty()
    }

    /// The branches that an `integrate` has landed on `target`.
    pub fn landed_on(&self, target: &str) -> Vec<&String> {
        let is_landing = |(path, step): &(&StepPath, &StepState)| {
            let above = path.parent().and_then(|above| self.steps.get(&above)).map(|above| &above.start);
            step.status.passed()
                && above
                    .is_some_and(|above| above.kind == StepKind::Integrate && above.branch.as_deref() == Some(target))
        };
        let landings = self.steps.iter().filter(|(_, step)| step.start.kind == StepKind::Item).filter(is_landing);
        let tips: HashSet<_> = landings.map(|(_, step)| step.start.key.as_str()).collect();
        self.branches.iter().filter(|(_, branch)| tips.contains(branch.head.as_str())).map(|(name, _)| name).collect()
    }

    /// The item that works on `branch`, if it is not the run's own.
    pub fn item_on(&self, branch: Option<&str>) -> Option<(&StepPath, &StepState)> {
        let branch = branch.filter(|_| branch != self.header.branch.as_deref())?;
        self.steps.iter().find(|(_, step)| step.start.branch.as_deref() == Some(branch))
    }
}
