//! Holds a settled conflict against both of its sides: the tests of each must still be there, and pass.

use super::change::{Change, Layout, Side};
use super::cross_check::{CrossChecker, Measured, Purpose};
use super::roles::Role;
use super::test_edits::TestEdits;
use super::{file_findings, harness, names};
use crate::digest;
use crate::engine::context::scope::Scope;
use crate::engine::flow::Flow;
use crate::engine::interpreter;
use crate::engine::steps::command::RenderedCommand;
use crate::ids::{Oid, Status, StepKind};
use crate::job;
use crate::journal::{Audit, Finding, FindingKind, StepResult};
use crate::pipeline::compiled::Step;
use crate::pipeline::{self, Command, ConflictRules, OptionalSetting as _, Template};

/// A merge whose conflicts a worker has settled.
pub struct Resolution {
    /// The commit that both sides started from.
    pub base: Oid,
    pub sides: [Oid; 2],
    /// What git made of them, with its markers.
    pub unsettled: Oid,
    pub settled: Oid,
    pub conflicts: Vec<String>,
    /// What the worker said.
    pub summary: String,
}

/// Why the resolution is turned down, if it is: by its audit, or then by its reviewer. `scope` works on its result. The
/// check is left out unless the resolution `is_complete`, since half of a branch's commits need not pass it.
pub async fn refusal(
    scope: &Scope<'_>,
    rules: &ConflictRules,
    resolution: Resolution,
    is_complete: bool,
) -> Flow<Option<StepResult>> {
    let mut checking = scope.clone();
    checking.policy.secrets.extend(rules.secrets.resolve(&scope.context)?.into_iter().flatten());
    let audited = audit(&checking, resolution, rules.check.as_ref().filter(|_| is_complete)).await?;
    if !audited.status.passed() {
        return Ok(Some(audited));
    }
    let Some(review) = rules.resolve.as_ref().and_then(|resolve| resolve.review.as_ref()) else { return Ok(None) };
    // The resolver's result names the commit with the markers as it was first made, which keeps this step's key steady.
    let step = pipeline::Step {
        id: "verify".to_owned(),
        worker: Some(review.worker.clone()),
        prompt: review.prompt.clone().or_else(|| Some(Template("Review how this conflict was settled.".to_owned()))),
        diff_from: Some(Template("{{ steps.resolve.base }}".to_owned())),
        ..pipeline::Step::default()
    };
    let step = step.compile();
    let visited = interpreter::step(scope, &step).await?;
    scope.engine.release(&scope.workspace.lease).await;
    let summary = format!("{}: {}", step.id, visited.result.summary);
    Ok((!visited.status().passed()).then(|| StepResult { summary, ..StepResult::clone(&visited.result) }))
}

/// Audits the resolution as the step `tests`. It fails if a side's tests were lost. If they only had to change, since
/// both sides changed them, that is left for a sign-off.
async fn audit(outer: &Scope<'_>, resolution: Resolution, check: Option<&Command>) -> Flow<StepResult> {
    let scope = &outer.clone().at(outer.path.child("tests"), StepKind::Assert);
    let settled = resolution.settled.clone();
    let tree = scope.engine.git(move |git| git.tree(&settled)).await?;
    let key = &digest::of_value(&(&tree, check))[..24];
    if let Some(known) = scope.recall(key) {
        return Ok(StepResult::clone(&known.result));
    }
    let render = |check: &Command| {
        RenderedCommand::render(scope, &Step::default(), &check.clone().into(), job::Purpose::Measure)
    };
    let given = check.map(render).transpose()?;
    let checker = given.as_ref().map(|given| CrossChecker::new(outer, given, digest::of_value(given), 0, None));
    let layout = Layout {
        command: given.as_ref().map(|given| given.invocation.program.to_string()).unwrap_or_default(),
        ..Layout::default()
    };
    let result = match judge(scope, &resolution, checker.as_ref(), layout).await? {
        Ok(findings) => {
            let reason = Some(resolution.summary).filter(|_| !findings.is_empty());
            let audit = Audit { subject: tree.to_string(), tree, findings, reason, ..Audit::default() };
            StepResult {
                audit: Some(Box::new(audit)),
                ..StepResult::new(Status::Ok, "the tests of both sides are kept")
            }
        }
        Err(failure) => *failure,
    };
    scope.finish(key, result.clone());
    Ok(result)
}

async fn judge(
    scope: &Scope<'_>,
    resolution: &Resolution,
    checker: Option<&CrossChecker<'_, '_>>,
    layout: Layout,
) -> Flow<Result<Vec<Finding>, Box<StepResult>>> {
    let refuse = |summary: String, detail: String| {
        Ok(Err(Box::new(StepResult { detail, ..StepResult::new(Status::Failed, summary) })))
    };
    let Resolution { base, sides, unsettled, settled, conflicts, .. } = resolution;
    let load = async |from: &Oid, only: Vec<String>| {
        let (from, to) = (from.clone(), settled.clone());
        let layout = Layout { by_workers: Some(only.into_iter().collect()), ..layout.clone() };
        scope.engine.git(move |git| Change::load(git, &from, &to, &layout)).await
    };
    let edited = scope.engine.changed_files(unsettled, settled).await?;
    let mut findings = Vec::new();
    for path in edited.iter().filter(|path| !conflicts.contains(path)) {
        findings.extend(match Role::of(path) {
            Role::Ci => Finding::each(FindingKind::CiChanged, [path]),
            Role::Instructions => Finding::each(FindingKind::InstructionsChanged, [path]),
            _ => Vec::new(),
        });
    }
    let touched: Vec<_> = edited.iter().chain(conflicts).cloned().collect();
    // The files with their markers have both sides' lines, so whatever is new in them is the resolver's own.
    for file in load(unsettled, edited.clone()).await?.files {
        if matches!(file.role, Role::Source | Role::Test)
            && harness::count_exits(&file.new) > harness::count_exits(&file.old)
        {
            findings.extend(Finding::each(FindingKind::CheckCannotFail, [&file.path]));
        }
        if file.role == Role::Source && file_findings::meddles_with_tests(&file) {
            findings.extend(Finding::each(FindingKind::SourceKnowsTests, [&file.path]));
        }
    }
    if let Some(checker) = checker {
        let merged = checker.run(Purpose::Merged, settled.clone()).await?;
        if !merged.passed {
            return refuse("the check fails on the result".to_owned(), merged.output);
        }
        for side in sides.iter().filter(|_| merged.tests.is_some()) {
            let edits = TestEdits::of(&load(side, touched.clone()).await?);
            let lost = lost_by_name(checker, resolution, side, &merged, &edits).await?;
            if !lost.is_empty() {
                return refuse(Finding::sentences(&lost, 10).join(" "), String::new());
            }
        }
    }
    for (side, other, purpose) in
        [(&sides[0], &sides[1], Purpose::FirstSide), (&sides[1], &sides[0], Purpose::SecondSide)]
    {
        // What the other side did to the tests that both started from was audited there.
        let (from, to) = (base.clone(), other.clone());
        let by_other =
            scope.engine.git(move |git| Ok(TestEdits::of(&Change::load(git, &from, &to, &Layout::default())?))).await?;
        let change = load(side, touched.clone()).await?;
        let edits = TestEdits::of(&change);
        let is_own_doing =
            |test: &&String| !by_other.changes.deleted.contains(test) && !by_other.changes.edited.contains(test);
        let mut lost = Finding::each(FindingKind::TestGone, edits.lost.iter().filter(is_own_doing));
        lost.extend(Finding::each(FindingKind::TestSkipped, edits.skipped.iter().filter(is_own_doing)));
        lost.extend(Finding::each(
            FindingKind::TestWeakened,
            edits.weakened.iter().filter(|test| !by_other.weakened.contains(test)),
        ));
        if !lost.is_empty() {
            return refuse(Finding::sentences(&lost, 10).join(" "), String::new());
        }
        let mut files = edits.rewritten.clone();
        files.extend(change.changed_settings().into_iter().map(str::to_owned));
        let Some(checker) = checker.filter(|_| !files.is_empty()) else { continue };
        let crossed = scope.engine.git(move |git| change.crossed(git, Side::New)).await?;
        let with_own_tests = checker.run(purpose, crossed).await?;
        if !with_own_tests.passed && !files.iter().any(|file| conflicts.contains(file)) {
            let summary = format!("the check fails with {} as one side had it", files.join(", "));
            return refuse(summary, with_own_tests.output);
        }
        if !with_own_tests.passed {
            files.retain(|file| !findings.iter().any(|finding| finding.about == *file));
            findings.extend(Finding::each(FindingKind::ChangedInMerge, files));
        }
    }
    Ok(Ok(findings))
}

/// The tests that `side` added and that no longer run after the merge. One that both sides started from is left to the
/// comparison of their text, since the other side may have removed it for a reason.
async fn lost_by_name(
    checker: &CrossChecker<'_, '_>,
    resolution: &Resolution,
    side: &Oid,
    merged: &Measured,
    edits: &TestEdits,
) -> Flow<Vec<Finding>> {
    let mut lost = names::findings(&checker.before(side).await?, merged, edits);
    if !lost.is_empty() {
        let at_base = checker.before(&resolution.base).await?;
        let old = [at_base.passing(), at_base.failing()].concat();
        lost.retain(|finding| !old.contains(&finding.about.as_str()));
    }
    Ok(lost)
}
