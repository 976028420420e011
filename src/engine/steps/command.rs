//! `run` steps, and what they share with checks: rendering a command, running it, and reading how it ended.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::engine::attempt::{self, Attempt};
use crate::engine::context::scope::Scope;
use crate::engine::context::visited::VisitedStep;
use crate::engine::evidence::outdated;
use crate::engine::flow::{Break, Flow, Halt};
use crate::engine::limits::admission::Permit;
use crate::ids::Status;
use crate::job::{Action, Edits, Ending, Invocation, Outcome, Program, Purpose, Site};
use crate::journal::{Start, StepResult};
use crate::pipeline::compiled::{Check, Process, Run, Step};
use crate::pipeline::{OptionalSetting as _, Span};
use crate::policy::Globs;
use crate::shape::Shape;

/// How much is recorded of an output that passed the capture limit.
const TRUNCATED_START: usize = 64 << 10;
const TRUNCATED: &str = "\n[truncated: see the step's log]\n";

/// A command step with its values filled in.
#[derive(Clone, Serialize)]
pub struct RenderedCommand {
    pub invocation: Invocation,
    pub artifacts: Globs,
    pub timeout: Option<Span>,
    #[serde(skip)]
    contained: bool,
}

impl RenderedCommand {
    pub fn render(scope: &Scope<'_>, step: &Step, process: &Process, purpose: Purpose) -> Flow<Self> {
        let env = process.env.iter().map(|(name, value)| Ok((name.clone(), scope.render(value)?)));
        let invocation = Invocation {
            program: process.command.resolve(&scope.context)?,
            env: env.collect::<Flow<_>>()?,
            stdin: process.stdin.as_ref().map(|text| scope.render(text)).transpose()?,
            dir: scope.render_optional(&process.dir)?.or_else(|| scope.engine.plan.dir.clone()),
            purpose,
            junit: None,
            may_run_no_tests: false,
            coverage: None,
        };
        let artifacts = step.artifacts.resolve(&scope.context)?.unwrap_or_default();
        let contained =
            process.contained.unwrap_or(purpose == Purpose::Measure || scope.engine.plan.contains_run_steps());
        Ok(Self { invocation, artifacts, timeout: step.timeout.resolve(&scope.context)?, contained })
    }

    /// The command of a `check`, with the reports that it writes.
    pub fn of_check(scope: &Scope<'_>, step: &Step, check: &Check) -> Flow<Self> {
        let mut given = Self::render(scope, step, &check.process, Purpose::Measure)?;
        given.invocation.junit = scope.render_optional(&check.junit)?;
        given.invocation.may_run_no_tests = check.min_tests.resolve(&scope.context)? == Some(0);
        given.invocation.coverage = scope.render_optional(&check.coverage)?;
        Ok(given)
    }

    /// Shell text that runs the command again from the top of the project.
    pub fn as_shell(&self) -> String {
        let Invocation { program, env, stdin, dir, .. } = &self.invocation;
        if env.is_empty() && stdin.is_none() && dir.is_none() {
            return program.to_string();
        }
        let words = |words: &[&str]| Program::Argv(words.iter().map(ToString::to_string).collect());
        let cd = dir.iter().map(|dir| format!("{} &&", words(&["cd", dir])));
        let feed = stdin.iter().map(|text| format!("{} |", words(&["printf", "%s", text])));
        let env = env.iter().map(|(name, value)| format!("{name}={}", words(&[value])));
        let program = match program {
            Program::Shell(text) => words(&["sh", "-e", "-c", text.trim_end()]).to_string(),
            argv => argv.to_string(),
        };
        cd.chain(feed).chain(env).chain([program]).collect::<Vec<_>>().join(" ")
    }

    /// Whether all that the command did was to look at `git diff`, so that its result is about that diff.
    fn only_read_a_diff(&self, scope: &Scope<'_>, result: &StepResult) -> bool {
        let reads_diff =
            crate::formats::pattern!(r"\bgit\b[^;|&\n]* diff\b").is_match(&self.invocation.program.to_string());
        reads_diff && result.changed_files.is_empty() && !scope.policy.reconcile && !scope.workspace.is_here()
    }

    pub fn attempt(&self, site: Site, timeout: std::time::Duration) -> Attempt {
        let job = Attempt::new(site, Action::Command(self.invocation.clone()), timeout);
        Attempt { artifacts: self.artifacts.clone(), contained: self.contained, ..job }
    }

    /// Runs the command, again if its host is lost and it is safe to repeat.
    pub async fn execute(&self, scope: &Scope<'_>, permit: &Permit<'_>, site: Site) -> Result<Outcome, Halt> {
        let (started, ended) = scope.workspace.commands.get();
        scope.workspace.commands.set((started + 1, ended));
        let timeout = self.timeout.map_or(attempt::DEFAULT_TIMEOUT, |span| span.0);
        let mut tries = 0;
        let outcome = loop {
            let outcome = attempt::make(scope, permit, self.attempt(site.clone(), timeout)).await;
            tries += 1;
            let lost = outcome.as_ref().is_ok_and(|outcome| matches!(outcome.ending, Ending::Lost(_)));
            if !lost || scope.policy.reconcile || tries == attempt::MOST_LOSSES {
                break outcome;
            }
        };
        let (started, ended) = scope.workspace.commands.get();
        scope.workspace.commands.set((started, ended + 1));
        outcome
    }
}

pub async fn run(scope: &Scope<'_>, step: &Step, run: &Run) -> Flow<VisitedStep> {
    let purpose = if run.service { Purpose::Serve } else { Purpose::Act };
    let (given, key) = scope.render_with_key(step, || RenderedCommand::render(scope, step, &run.process, purpose))?;
    if let Some(known) = scope.recall(&key)
        && !(given.only_read_a_diff(scope, &known.result)
            && outdated::withdraw_if_diff_changed(scope, &known.result).await?)
    {
        return Ok(known);
    }
    let done = attempt::reconcile(scope)?;
    let _hold = if scope.workspace.is_here() {
        (None, Some(scope.share().await))
    } else {
        (Some(scope.lock_exclusively().await?), None)
    };
    let carry = match scope.carried_edits().await? {
        None => scope.undone_for_revision().await?,
        interrupted => interrupted,
    };
    if let Some(decision) = done {
        return scope.land(step, &key, attempt::done_by(decision), carry).await;
    }
    attempt::require_secrets(scope)?;
    let permit = scope.admit(false).await?;
    let lease = scope.head().map(|_| scope.workspace.lease.clone());
    scope.begin(Start {
        lease,
        command: Some(given.as_shell()),
        reconcile: scope.policy.reconcile,
        ..scope.start(step, &key)?
    });
    let outcome = given.execute(scope, &permit, scope.site(Edits::Keep, carry.clone())).await?;
    drop(permit);
    scope.engine.rechecks.note_work();
    let edits = outcome.candidate.clone();
    match outcome.ending {
        Ending::Cancelled => return attempt::interrupted(scope, false, edits.or(carry)).await,
        Ending::Lost(_) if scope.policy.reconcile => return scope.park(attempt::reconcile_question(scope)),
        _ => {}
    }
    let mut result = conclude(outcome);
    read_outputs(step, &mut result);
    match scope.land(step, &key, result, edits.clone()).await {
        Err(Break::Halt(Halt::Stopped)) if scope.state(|state| state.result.clone()).is_none() => {
            attempt::interrupted(scope, false, edits).await
        }
        landed => landed,
    }
}

/// The result of a command that should exit with 0 and leave its artifacts.
pub fn conclude(outcome: Outcome) -> StepResult {
    let status = match outcome.ending {
        Ending::Exited(0) => Status::Ok,
        Ending::Exited(126 | 127) | Ending::Broken(_) | Ending::Lost(_) => Status::Error,
        _ => Status::Failed,
    };
    let last_words =
        outcome.tail.lines().next_back().filter(|_| status == Status::Error).map(|line| format!(": {line}"));
    let mut result = StepResult {
        status,
        stdout: if outcome.stdout_truncated { start_of(&outcome.stdout) } else { outcome.stdout },
        exit_code: if let Ending::Exited(code) = outcome.ending { Some(code) } else { None },
        tests: outcome.tests,
        coverage: outcome.coverage,
        artifacts: outcome.artifacts,
        host: outcome.host,
        ..StepResult::default()
    };
    if status == Status::Ok {
        miss_artifacts(&mut result, &outcome.missing_artifacts);
    } else {
        result.summary =
            format!("the command {}{}", attempt::describe(&outcome.ending), last_words.unwrap_or_default());
        result.detail = outcome.tail;
    }
    result
}

/// An output without its end is no value that a later step could rely on, so the journal is spared most of it.
fn start_of(stdout: &str) -> String {
    format!("{}{TRUNCATED}", &stdout[..stdout.floor_char_boundary(TRUNCATED_START)])
}

/// Fails a result for the artifacts that its step did not leave.
pub fn miss_artifacts(result: &mut StepResult, missing: &[String]) {
    if !missing.is_empty() {
        (result.status, result.summary) =
            (Status::Failed, format!("no file matches the artifact {}", missing.join(", ")));
    }
}

/// Takes the outputs that the step declares from the JSON that its command printed.
pub fn read_outputs(step: &Step, result: &mut StepResult) {
    let Some(fields) = step.outputs().filter(|_| result.status.passed()) else { return };
    let outputs = last_json(&result.stdout).map_err(|error| match result.stdout.ends_with(TRUNCATED) {
        true => "it is over 4 MiB, which is the limit".to_owned(),
        false => format!("it is not JSON: {error}"),
    });
    match outputs.and_then(|printed| Shape::Record(fields.clone()).take(&printed, "outputs")) {
        Ok(outputs) => result.outputs = outputs,
        Err(why) => {
            (result.status, result.summary) = (Status::Error, format!("cannot read the command's output: {why}"))
        }
    }
}

/// The JSON that an output ends with. A tool may chatter first, but an indented line of JSON that is cut off is no result.
fn last_json(stdout: &str) -> serde_json::Result<Value> {
    let stdout = stdout.trim_start_matches('\u{feff}');
    let last_line = || stdout.trim_end().lines().next_back().filter(|_| !stdout.starts_with('{'));
    let last = stdout.rfind("\n{").map(|at| &stdout[at + 1..]).or_else(last_line);
    serde_json::from_str(stdout).or_else(|error| last.map_or(Err(error), serde_json::from_str))
}

/// Looks for the artifacts of a step that has no process of its own, and archives them.
pub async fn require_artifacts(scope: &Scope<'_>, step: &Step, result: &mut StepResult) -> Flow<()> {
    let Some(artifacts) = step.artifacts.resolve(&scope.context)?.filter(|globs| !globs.is_empty()) else {
        return Ok(());
    };
    let (program, env) = (Program::Shell(":".to_owned()), BTreeMap::new());
    let nothing = Invocation {
        program,
        env,
        stdin: None,
        dir: None,
        purpose: Purpose::Measure,
        junit: None,
        may_run_no_tests: false,
        coverage: None,
    };
    let _shared = scope.share().await;
    let job = Attempt::new(scope.site(Edits::Undo, None), Action::Command(nothing), attempt::DEFAULT_TIMEOUT);
    let outcome = attempt::aside(scope, Attempt { artifacts, ..job }).await?;
    match outcome.ending {
        Ending::Exited(0) => result.artifacts = outcome.artifacts,
        Ending::Cancelled => return Err(Halt::Stopped.into()),
        ending => return Err(Break::Error(format!("looking for the artifacts {}", attempt::describe(&ending)))),
    }
    miss_artifacts(result, &outcome.missing_artifacts);
    result.exit_code = (!outcome.missing_artifacts.is_empty()).then_some(1);
    Ok(())
}
