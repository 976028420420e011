//! `check` steps: commands that measure, and the evidence that they leave.

use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use serde::Serialize;

use super::command::{self, RenderedCommand};
use super::missing_tool;
use crate::digest;
use crate::engine::attempt;
use crate::engine::branch::workspace::Workspace;
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::evidence::change::Layout;
use crate::engine::evidence::cross_check::{self, CrossChecker, Measured};
use crate::engine::evidence::recheck;
use crate::engine::evidence::{audit, comparison, outdated};
use crate::engine::flow::{Break, Flow};
use crate::engine::requests::notes;
use crate::ids::{Oid, Status};
use crate::job::{Edits, Ending, Outcome};
use crate::journal::{Evidence, Start, StepResult, StepState};
use crate::pipeline::compiled::{self, Step};
use crate::pipeline::{Expect, MOST_RERUNS, OptionalSetting as _, ProofRule, Span};
use crate::policy::Globs;

/// A `check` with its values filled in.
#[derive(Serialize)]
struct Check {
    command: RenderedCommand,
    expect: Expect,
    at: Option<(String, Globs)>,
    min_tests: Option<u64>,
    reruns: u32,
    covers: Option<Globs>,
    expires: Option<Span>,
    #[serde(skip)]
    fresh: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    proof: Option<ProofRule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    test_paths: Option<Globs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    criteria: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compare_with: Option<String>,
}

impl Check {
    fn render(scope: &Scope<'_>, step: &Step, keys: &compiled::Check) -> Flow<Self> {
        let context = &scope.context;
        let at = keys.at.as_ref().map(|at| Flow::Ok((scope.render(&at.commit)?, at.keep.resolve(context)?)));
        Ok(Self {
            command: RenderedCommand::of_check(scope, step, keys)?,
            expect: keys.expect.resolve(context)?.unwrap_or_default(),
            at: at.transpose()?,
            min_tests: keys.min_tests.resolve(context)?,
            reruns: keys.reruns.resolve(context)?.unwrap_or_default().min(MOST_RERUNS),
            covers: keys.covers.resolve(context)?,
            expires: keys.expires.resolve(context)?,
            fresh: keys.fresh,
            proof: keys.proof.resolve(context)?,
            test_paths: keys.test_paths.resolve(context)?,
            criteria: keys.criteria.resolve(context)?,
            compare_with: scope.render_optional(&keys.compare_with)?,
        })
    }

    /// Equal for checks that measure the same thing.
    fn identity(&self) -> String {
        digest::of_value(&(&self.command.invocation, &self.covers, self.min_tests))[..16].to_owned()
    }

    /// Whether a missing program is the failure that it expects: on another commit, after the same command has passed
    /// on this one. The tools are then known to work, and what is missing is a program that the change adds.
    fn may_lack_program(&self, scope: &Scope<'_>) -> bool {
        let proves = |(_, step, evidence): &(_, &StepState, &Evidence)| {
            step.status.passed() && !evidence.historical && evidence.identity == self.identity()
        };
        self.at.is_some()
            && self.expect == Expect::Fail
            && scope.engine.ledger.state.read().evidence().iter().any(proves)
    }

    fn judge(&self, outcome: Outcome) -> StepResult {
        let ran_to_its_end = matches!(outcome.ending, Ending::Exited(_) | Ending::Signalled(_));
        let (exited_well, missing) = (outcome.ending == Ending::Exited(0), outcome.missing_artifacts.clone());
        let tail = outcome.tail.clone();
        let mut result = command::conclude(Outcome { missing_artifacts: Vec::new(), ..outcome });
        if result.status == Status::Error || !ran_to_its_end {
            return result;
        }
        let (ran, broke) =
            result.tests.as_ref().map(|tests| (tests.total - tests.skipped, tests.failed + tests.errors)).unzip();
        let counts = result
            .tests
            .as_ref()
            .map(|t| format!("{} passed, {} failed, {} skipped", t.passed, t.failed + t.errors, t.skipped));
        let fails = !exited_well || broke.is_some_and(|broke| broke > 0);
        let (status, words) = match (ran, self.min_tests, self.expect) {
            _ if self.min_tests.is_none() && result.tests.as_ref().is_some_and(|tests| tests.total == 0) => {
                (Status::Error, "the check found no tests".to_owned())
            }
            (Some(ran), Some(least), _) if ran < least => {
                (Status::Failed, format!("{ran} tests ran, and min_tests is {least}"))
            }
            (.., Expect::Fail) if fails => (Status::Ok, "failed, as expected".to_owned()),
            (.., Expect::Fail) => (Status::Failed, "the command passed, so it shows no failure".to_owned()),
            _ if !exited_well => (Status::Failed, std::mem::take(&mut result.summary)),
            _ if fails => (Status::Failed, "the command exited with 0, but its report has failures".to_owned()),
            _ => (Status::Ok, "passed".to_owned()),
        };
        result.summary = counts.map_or_else(|| words.clone(), |counts| format!("{words} ({counts})"));
        (result.status, result.detail) = (status, if status == Status::Ok { String::new() } else { tail });
        if status == Status::Ok {
            command::miss_artifacts(&mut result, &missing);
        }
        result
    }
}

pub async fn run(scope: &Scope<'_>, step: &Step, keys: &compiled::Check) -> Flow<VisitedStep> {
    let (check, key) = scope.render_with_key(step, || Check::render(scope, step, keys))?;
    if let Some(known) = scope.recall(&key)
        && !withdraw_if_outdated(scope, &check, &known.result).await?
    {
        return Ok(known);
    }
    // A check is safe to repeat whatever the steps around it are, unless it says otherwise itself.
    let scope = &scope.clone().with(|it| it.policy.reconcile &= step.on_interrupt.is_some());
    if let Some(decision) = attempt::reconcile(scope)? {
        return Ok(
            scope.finish(&key, StepResult::new(Status::Warning, format!("done, says {}; not evidence", decision.by)))
        );
    }
    attempt::require_secrets(scope)?;
    let _shared = scope.share().await;
    let elsewhere = match check.at.clone() {
        Some((revision, keep)) => Workspace::scratch(overlay(scope, revision, keep).await?, scope.side_lease()),
        None if check.fresh => scope.workspace.in_lease(scope.side_lease()),
        None => return measure(scope, step, &check, &key).await,
    };
    let scope = Scope { workspace: Rc::new(elsewhere), ..scope.clone() };
    if attempt::next_number(&scope) > 1 {
        // What an interrupted attempt left there would not be fresh.
        scope.engine.release(&scope.workspace.lease).await;
    }
    let measured = measure(&scope, step, &check, &key).await;
    scope.engine.release(&scope.workspace.lease).await;
    measured
}

/// After a step before the check has run again, what comes after it must not go ahead on the old content's strength.
async fn withdraw_if_outdated(scope: &Scope<'_>, check: &Check, known: &StepResult) -> Flow<bool> {
    match check.at.clone() {
        _ if !outdated::is_overtaken(scope) => Ok(false),
        None => recheck::if_changed(scope.engine, &scope.path).await,
        Some((revision, keep)) => {
            let (Some(measured), now) = (&known.commit, overlay(scope, revision, keep).await?) else {
                return Ok(false);
            };
            let differs = scope.engine.differs(measured, &now, None).await?;
            if differs {
                outdated::withdraw(scope);
            }
            Ok(differs)
        }
    }
}

/// A commit with the files of `revision`, and over them the current ones that match `keep`.
async fn overlay(scope: &Scope<'_>, revision: String, keep: Globs) -> Flow<Oid> {
    let (head, name) = (scope.head_for("`at`")?, revision.clone());
    let overlaid = scope.engine.git(move |git| {
        let Some(commit) = git.commit(revision.trim())? else { return Ok(None) };
        let tree = git.with_files_from(&commit, &head, |path| keep.matches(path))?;
        git.checkpoint(&tree, &[&commit]).map(Some)
    });
    overlaid.await?.ok_or_else(|| Break::Error(format!("`at` names `{name}`, which is not a commit")))
}

async fn measure(scope: &Scope<'_>, step: &Step, check: &Check, key: &str) -> Flow<VisitedStep> {
    let permit = scope.admit(false).await?;
    let command = check.command.as_shell();
    scope.begin(Start { command: Some(command.clone()), reconcile: scope.policy.reconcile, ..scope.start(step, key)? });
    CrossChecker::withdraw_earlier(scope);
    let (mut reruns, started) = (0, Instant::now());
    let (mut result, tests) = loop {
        let mut outcome = check.command.execute(scope, &permit, scope.site(Edits::Undo, None)).await?;
        if outcome.ending == Ending::Cancelled {
            return attempt::interrupted(scope, false, None).await;
        }
        let lacks_program = matches!(outcome.ending, Ending::Exited(126 | 127)) && check.may_lack_program(scope);
        // `setup` has passed in the workspace itself, so what fails it here is the work, such as a stale lock file.
        let broke_setup =
            outcome.setup_failed && (check.fresh || outcome.setup_worked_before) && scope.head() != scope.engine.base();
        // Before any agent has worked, a tool that is missing cannot be the work's fault.
        let missing_tool = missing_tool::named_in(&outcome.tail)
            .filter(|_| check.at.is_none() && scope.engine.ledger.state.read().calls.is_empty())
            .map(str::to_owned);
        let tests = outcome.test_run.take();
        if outcome.tests.is_none() && (check.min_tests.is_some() || check.compare_with.is_some()) {
            outcome.tests = tests.as_ref().map(comparison::count);
        }
        let mut result = check.judge(outcome);
        if broke_setup {
            result.status = Status::Failed;
        } else if let Some(line) = missing_tool.filter(|_| result.status == Status::Failed) {
            (result.status, result.summary) =
                (Status::Error, format!("the command needs a tool that is missing: {line}"));
        }
        if lacks_program {
            (result.status, result.detail) = (Status::Ok, String::new());
            result.summary = format!("failed, as expected: {}", result.summary);
        }
        if result.status != Status::Failed || reruns == check.reruns {
            break (result, tests);
        }
        reruns += 1;
    };
    drop(permit);
    command::read_outputs(step, &mut result);
    let flaky = reruns > 0 && result.status.passed();
    if flaky {
        (result.status, result.summary) =
            (Status::Warning, format!("flaky: {} only on run {}", result.summary, reruns + 1));
    }
    (result.base, result.commit) = (scope.head(), scope.head());
    // In the current folder nothing is undone, so the content that stands is what the check left.
    let commit = scope.content().await?;
    let evidence = Evidence {
        command,
        identity: check.identity(),
        branch: scope.workspace.branch().map(str::to_owned),
        commit,
        covers: check.covers.clone(),
        expires_at: check.expires.and_then(|span| Timestamp::now().checked_add(span.0).ok()),
        historical: check.expect == Expect::Fail || scope.workspace.is_scratch() || scope.policy.in_checkpoint,
        flaky,
        fresh: check.fresh,
        test_names: cross_check::store_names(scope.engine, tests.as_ref())?,
    };
    if let Some(id) = &check.compare_with {
        let changes = comparison::since(scope.engine, id, tests.as_ref())?;
        result.tests.get_or_insert_default().changes = Some(Box::new(changes));
    }
    if let Some(counts) = &mut result.tests {
        counts.id.clone_from(&evidence.test_names);
    }
    if result.status.passed() && evidence.is_about_work() {
        let invocation = &check.command.invocation;
        let request = audit::Request {
            checker: CrossChecker::new(scope, &check.command, check.identity(), check.reruns, Some(started.elapsed())),
            now: Measured { passed: true, tests, output: String::new() },
            layout: Layout {
                command: invocation.program.to_string(),
                dir: invocation.dir.clone(),
                test_paths: check.test_paths.clone().unwrap_or_default(),
                by_workers: None,
            },
            proof: check.proof,
            criteria: check.criteria.iter().flatten().cloned().chain(notes::criteria(scope)).collect(),
            is_fresh: evidence.fresh,
        };
        audit::run(scope, request, &mut result).await?;
    }
    result.evidence = Some(evidence);
    Ok(scope.finish(key, result))
}
