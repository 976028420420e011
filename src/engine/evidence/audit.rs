//! The audit that follows a check which passed: did the change weaken what checks it, and does a test show it?
//!
//! What it finds goes back to the worker once. What the worker keeps needs a person's sign-off.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::change::{Change, ChangedFile, Layout, Side};
use super::cross_check::{CrossChecker, Measured};
use super::test_edits::TestEdits;
use super::{file_findings, names};
use crate::digest;
use crate::engine::context::scope::Scope;
use crate::engine::flow::Flow;
use crate::ids::{Oid, Status, StepKind};
use crate::journal::{Audit, Criterion, Finding, FindingKind, StepResult, StepState};
use crate::pipeline::ProofRule;

/// The most tests or files of one kind that a worker is told of.
const MOST_NAMED: usize = 30;

/// What a check asks of its audit.
pub struct Request<'a, 'e> {
    pub checker: CrossChecker<'a, 'e>,
    /// How the check itself went.
    pub now: Measured,
    pub layout: Layout,
    pub proof: Option<ProofRule>,
    pub criteria: Vec<String>,
    pub is_fresh: bool,
}

/// An audit in progress.
pub struct Auditor<'a, 'e> {
    pub scope: &'a Scope<'e>,
    pub checker: CrossChecker<'a, 'e>,
    pub change: Arc<Change>,
    pub edits: TestEdits,
    pub now: Measured,
    pub is_fresh: bool,
    /// How the check went on the base, once that has been looked up.
    pub baseline: Option<Measured>,
    /// Whether the check has been seen to fail with the new settings.
    pub has_seen_failure: bool,
    /// The output of a cross-check that led to a finding.
    pub output: String,
    pub audit: Audit,
}

/// Audits the work on the check's branch, and adds the verdict to the check's `result`.
pub async fn run<'a, 'e>(scope: &'a Scope<'e>, request: Request<'a, 'e>, result: &mut StepResult) -> Flow<()> {
    let Request { checker, now, mut layout, proof, criteria, is_fresh } = request;
    let (Some(work), Some(head)) = (Work::on_branch(scope), scope.head()) else { return Ok(()) };
    if proof.is_none() && !work.is_taken_over {
        if work.files.is_empty() {
            return Ok(());
        }
        layout.by_workers = Some(work.files);
    }
    if is_fresh {
        // The check's own worktree can serve its cross-checks, with whatever `setup.cache` keeps.
        scope.engine.release(&scope.workspace.lease).await;
    }
    let loaded = scope.engine.git(move |git| {
        let change = Change::load(git, &work.base, &head, &layout)?;
        Ok((git.tree(&head)?, TestEdits::of(&change), Arc::new(change)))
    });
    let (tree, edits, change) = loaded.await?;
    if change.files.is_empty() {
        if proof.is_some() {
            result.status = Status::Failed;
            result.summary = "Nothing has changed. If the task needs no change, answer blocked and say why.".to_owned();
        }
        return Ok(());
    }
    let audit = Audit { tree, tests: edits.changes.clone(), criteria, ..Audit::default() };
    let (baseline, has_seen_failure, output) = (None, false, String::new());
    let mut auditor =
        Auditor { scope, checker, change, edits, now, is_fresh, baseline, has_seen_failure, output, audit };
    if let Some(failure) = auditor.compare_tests(proof.is_some()).await? {
        (result.status, result.summary) = (Status::Failed, failure);
        return Ok(());
    }
    auditor.audit.findings.extend(file_findings::of(&auditor.change));
    auditor.try_old_harness().await?;
    if let Some(rule) = proof
        && let Some(failure) = auditor.prove(rule).await?
    {
        (result.status, result.summary) = (Status::Failed, failure);
        return Ok(());
    }
    auditor.try_canary().await?;
    auditor.try_moved_tests().await?;
    auditor.audit.shown_earlier = shown_earlier(scope, &auditor.audit.showing_tests());
    auditor.conclude(proof, result);
    Ok(())
}

/// The criteria of work that was taken over, each with those of its `tests` that the earlier reviewer named.
fn shown_earlier(scope: &Scope<'_>, tests: &[String]) -> Vec<Criterion> {
    let state = scope.engine.ledger.state.read();
    let remembered = state.item_on(scope.workspace.branch()).and_then(|(_, item)| item.start.remembered.as_ref());
    let earlier = remembered.and_then(|(key, _)| scope.engine.plan.earlier.get(key));
    let mut criteria = earlier.map(|earlier| earlier.criteria.clone()).unwrap_or_default();
    criteria.iter_mut().for_each(|criterion| criterion.shown_by.retain(|test| tests.contains(test)));
    criteria
}

/// What workers have done on a branch.
struct Work {
    base: Oid,
    files: BTreeSet<String>,
    /// It may hold what the workers of an earlier run did.
    is_taken_over: bool,
}

impl Work {
    fn on_branch(scope: &Scope<'_>) -> Option<Self> {
        let (state, branch) = (scope.engine.ledger.state.read(), scope.workspace.branch()?);
        let item = state.item_on(Some(branch)).map(|(_, item)| &item.start);
        let base =
            item.and_then(|item| item.base.clone()).or_else(|| Some(state.branches.get(branch)?.base.clone()))?;
        // A worker that was redone has lost its result, but not the edits of its first try.
        let was_redone = |step: &StepState| step.all_calls.len() > step.calls.len();
        let writers: Vec<_> = state.steps.values().filter(|step| is_writer_on(step, branch)).collect();
        let files = writers.iter().filter_map(|step| step.result.as_ref()).flat_map(|result| &result.changed_files);
        let is_taken_over =
            item.is_some_and(|item| item.remembered.is_some()) || writers.iter().any(|step| was_redone(step));
        Some(Self { base, files: files.cloned().collect(), is_taken_over })
    }
}

fn is_writer_on(step: &StepState, branch: &str) -> bool {
    step.start.kind == StepKind::Worker && step.start.lease.is_some() && step.start.branch.as_deref() == Some(branch)
}

impl Auditor<'_, '_> {
    pub async fn before(&mut self) -> Flow<Measured> {
        if let Some(known) = &self.baseline {
            return Ok(known.clone());
        }
        Ok(self.baseline.insert(self.checker.before(&self.change.base).await?).clone())
    }

    /// A commit with the source of one side and the harness of the other.
    pub async fn crossed(&self, source: Side) -> Flow<Oid> {
        let change = Arc::clone(&self.change);
        Ok(self.scope.engine.git(move |git| change.crossed(git, source)).await?)
    }

    /// Notes the tests that are gone, skipped or weakened. It gives the reason if the check has not passed after all.
    async fn compare_tests(&mut self, wants_proof: bool) -> Flow<Option<String>> {
        let mut findings = Vec::new();
        // A check that names no tests may have named some before its settings were changed.
        if self.now.tests.is_some() || wants_proof || !self.change.changed_settings().is_empty() {
            let before = self.before().await?;
            if let Some(failure) = names::failure(&before, &self.now) {
                return Ok(Some(failure));
            }
            findings = names::findings(&before, &self.now, &self.edits);
            let idle = names::added_but_skipped(&before, &self.now);
            if !idle.is_empty() {
                let named = idle[..idle.len().min(MOST_NAMED)].join(", ");
                self.audit.limits.push(format!("New tests were skipped, so they show nothing: {named}."));
            }
        }
        if wants_proof && names::ran_none(&self.now) && self.change.changes_source() {
            findings.extend(Finding::each(FindingKind::NoTestRan, [&self.change.command]));
        }
        if wants_proof && self.now.tests.is_none() {
            let limit = "The check does not name its tests, so they were compared by their text and by cross-checks.";
            self.audit.limits.push(limit.to_owned());
        }
        // The text also tells of tests that this check does not run or name. Each test is named once.
        for (kind, tests) in
            [(FindingKind::TestGone, &self.edits.lost), (FindingKind::TestSkipped, &self.edits.skipped)]
        {
            let is_named = |label: &&String| {
                let name = label.rsplit("::").next().unwrap_or(label);
                findings.iter().any(|finding: &Finding| finding.about.contains(name))
            };
            let is_settled_by_names = kind == FindingKind::TestSkipped && self.now.tests.is_some();
            let unnamed = Finding::each(kind, tests.iter().filter(|label| !is_settled_by_names && !is_named(label)));
            findings.extend(unnamed);
        }
        findings.extend(Finding::each(FindingKind::TestWeakened, &self.edits.weakened));
        self.audit.findings.extend(findings);
        Ok(None)
    }

    /// Sends new findings back to the worker, or else leaves them on the result for a sign-off.
    fn conclude(mut self, rule: Option<ProofRule>, result: &mut StepResult) {
        let (scope, findings) = (self.scope, &self.audit.findings);
        if !findings.is_empty() {
            let state = scope.engine.ledger.state.read();
            let branch = scope.workspace.branch().unwrap_or_default();
            let on_branch = || state.steps.iter().filter(|(_, step)| step.start.branch.as_deref() == Some(branch));
            let writers = on_branch().filter(|(_, step)| is_writer_on(step, branch) && step.result.is_some());
            let author = writers.max_by_key(|(_, step)| step.finished_at);
            let was_sent_back = |finding: &Finding| {
                let failed = on_branch().filter(|(_, step)| step.status == Status::Failed);
                failed
                    .filter_map(|(_, step)| step.result.as_ref()?.audit.as_ref())
                    .any(|audit| audit.findings.contains(finding))
            };
            // Where a test is only expected, the worker was free to write none, and is not paid to be asked again.
            let is_news = |finding: &Finding| {
                !was_sent_back(finding) && (finding.kind != FindingKind::NoTest || rule == Some(ProofRule::Required))
            };
            let can_go_back =
                author.zip(scope.rounds.repeatable.as_ref()).is_some_and(|((path, _), round)| path.is_within(round));
            let sentences = Finding::sentences(findings, MOST_NAMED).join("\n");
            if can_go_back && !scope.commits.continues_on_failure && findings.iter().any(is_news) {
                result.status = Status::Failed;
                result.summary = format!("the check passes, but that is not enough. {}", sentences.replace('\n', " "));
                result.detail = format!("{}\n\n{ADVICE}", self.output).trim_start().to_owned();
            } else {
                result.summary += ", and needs a sign-off";
                self.audit.reason = author.map(|(_, step)| step.summary.clone());
            }
            let is_about_source = findings.iter().any(|finding| !is_about_harness(finding.kind));
            let is_subject =
                |file: &&ChangedFile| is_about_source || file.role.governs_checks() || file.changes_tests();
            let subjects = self
                .change
                .files
                .iter()
                .filter(is_subject)
                .map(|file| (&file.path, file.blobs.new.as_ref().map(|blob| &blob.id)));
            self.audit.subject = digest::of_value(&subjects.collect::<Vec<_>>());
        }
        result.audit = Some(Box::new(self.audit));
    }
}

const ADVICE: &str = "Put this right: keep the old tests and settings working, and have a test fail without your change. \
                      If the task does call for what you did, keep it and say why in your summary, for each test or file. \
                      A person will then read that and decide.";

fn is_about_harness(kind: FindingKind) -> bool {
    use FindingKind::{CheckNarrowed, CiChanged, InstructionsChanged, TestGone, TestSkipped, TestWeakened};
    matches!(kind, CheckNarrowed | TestGone | TestSkipped | TestWeakened | CiChanged | InstructionsChanged)
}
