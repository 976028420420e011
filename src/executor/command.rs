//! The jobs that are commands, a `run` or a `check`, and a worktree's `setup`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::boundary::{Scratch, Workplace};
use super::environment::add_jvm_options;
use super::reports::Reports;
use super::worktree::pool;
use super::{Attempt, Broken, blocking};
use crate::job::{Ending, Invocation, LOG_FILE, Outcome, Preparation, Program, Purpose, Site};
use crate::process::{Spec, Stragglers};
use crate::sandbox;

/// The file in a job's folder that holds the output of the `setup` that ran before it.
const SETUP_LOG: &str = "setup.log";

/// What a process is started for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Step(Purpose),
    Setup,
    Hook,
}

/// A process that is ready to start, with its temporary folder.
pub struct Process {
    pub spec: Spec,
    scratch: Option<Scratch>,
}

impl Attempt<'_> {
    /// Puts a command inside the boundary, unless its step asks to stay outside.
    pub(super) fn process(&self, argv: Vec<String>, place: &Workplace, role: Role) -> Result<Process, Broken> {
        let (mut spec, local) = (self.spec(argv, place.path.clone()), self.local);
        let is_contained = self.job.contained || role == Role::Setup;
        // A `run` step keeps the machine's ports, since a server that it starts is there for other steps.
        let is_run = matches!(role, Role::Step(Purpose::Act | Purpose::Serve));
        let scratch = (is_contained || !is_run).then(Scratch::new).transpose()?;
        spec.scratch = scratch.as_ref().map(|scratch| scratch.path().to_owned());
        if is_contained {
            let writable = local.also_writable(place).into_iter().chain(spec.scratch.clone()).collect();
            spec.sandbox = local.sandbox(place, writable, !is_run);
        }
        // In a worktree every step must find the environments that `setup` made.
        if spec.sandbox.is_some() || place.worktree.is_some() {
            let changes = local.tool_variables(place, spec.scratch.as_deref(), self.has_setup());
            spec.env.extend(changes.set);
            spec.unset = changes.unset;
            add_jvm_options(&mut spec.env, place, spec.scratch.as_deref());
        } else {
            spec.env.extend(spec.scratch.iter().map(|folder| ("TMPDIR".to_owned(), folder.display().to_string())));
        }
        Ok(Process { spec, scratch })
    }

    pub(super) fn has_setup(&self) -> bool {
        matches!(&self.job.site, Site::Worktree(checkout) if checkout.setup.run.is_some())
    }

    /// Runs a process to its end. Its temporary folder lasts as long as the second value does.
    pub(super) async fn finish(
        &self,
        process: Process,
        timeout: Duration,
    ) -> Result<(Outcome, Option<Scratch>), Broken> {
        let Process { spec, mut scratch } = process;
        let (is_contained, wants_ports) = (spec.sandbox.is_some(), spec.sandbox.iter().any(|it| it.private_ports));
        let _turn = match wants_ports && !sandbox::has_private_ports() {
            true => self.cancel.run_until_cancelled(self.local.shared_ports.lock()).await,
            false => None,
        };
        let mut watched = self.watch(spec, timeout, None).await?;
        if is_contained {
            self.explain_refusal(&mut watched.outcome);
        }
        scratch.take_if(|_| watched.serving).into_iter().for_each(Scratch::hand_over);
        Ok((watched.outcome, scratch))
    }

    /// Runs a step's command. One that is not contained may be a release, so the tags that it makes reach the repository.
    pub(super) async fn command_with_tags(
        &self,
        invocation: &Invocation,
        place: &Workplace,
    ) -> Result<Outcome, Broken> {
        let Some(tree) =
            place.worktree.as_ref().filter(|_| !self.job.contained && invocation.purpose != Purpose::Measure)
        else {
            return self.command(invocation, place).await;
        };
        let before = tree.steps_tags();
        let outcome = self.command(invocation, place).await?;
        for (name, object) in &tree.steps_tags() - &before {
            let tree = tree.clone();
            blocking(move || Ok(tree.keep_steps_tag(&name, &object)?)).await?;
        }
        Ok(outcome)
    }

    async fn command(&self, invocation: &Invocation, place: &Workplace) -> Result<Outcome, Broken> {
        let workspace = &place.path;
        let mut process = self.process(argv(&invocation.program), place, Role::Step(invocation.purpose))?;
        let spec = &mut process.spec;
        spec.dir = inside(workspace, invocation.dir.as_deref())?;
        spec.stdin = invocation.stdin.clone().unwrap_or_default();
        if invocation.purpose == Purpose::Serve {
            let markers = place.worktree.as_ref().map(|_| pool::service_markers(workspace));
            spec.stragglers = Stragglers::Keep { markers };
        }
        spec.env.extend(invocation.env.clone());
        if invocation.env.contains_key("JAVA_TOOL_OPTIONS") && spec.sandbox.is_some() {
            add_jvm_options(&mut spec.env, place, spec.scratch.as_deref());
        }
        spec.env.extend(self.own_variables());

        let mut reports = Reports::new(workspace, invocation)?;
        // This comes last, because it adds to the `PATH` and other variables that the command would have.
        reports.record_tests(spec, &self.local.settings.state_home);
        if reports.is_empty() {
            return Ok(self.finish(process, self.job.timeout).await?.0);
        }
        let reports = blocking(move || reports.note_stale().map(|()| reports)).await?;
        let (mut outcome, _scratch) = self.finish(process, self.job.timeout).await?;
        let redactor = self.local.redactor.clone();
        blocking(move || {
            reports.add_to(&mut outcome, &redactor);
            Ok(outcome)
        })
        .await
    }

    /// Runs a worktree's `setup`. If that does not succeed, gives what the job's outcome is instead.
    pub(super) async fn setup(&self, setup: &Preparation, place: &Workplace) -> Result<(), Box<Outcome>> {
        let Some(program) = &setup.run else { return Ok(()) };
        let log = self.folder().join(SETUP_LOG);
        let mut process = self.process(argv(program), place, Role::Setup).map_err(super::broken)?;
        process.spec.dir = inside(&place.path, self.job.dir.as_deref()).map_err(super::broken)?;
        process.spec.log = log.clone();
        process.spec.env.extend(self.secret_values(&setup.secrets));
        let (outcome, _) = self.finish(process, setup.timeout).await.map_err(super::broken)?;
        let setup_failed = matches!(outcome.ending, Ending::Exited(1..126));
        let what = match outcome.ending {
            Ending::Exited(0) => return Ok(()),
            Ending::Cancelled => return Err(Outcome::ended(Ending::Cancelled).into()),
            Ending::Exited(code) => format!("exited with {code}"),
            Ending::Signalled(signal) => format!("was ended by signal {signal}"),
            Ending::TimedOut(limit) | Ending::Idle(limit) => {
                format!("did not finish within {}", humantime::format_duration(limit))
            }
            Ending::Broken(why) | Ending::Lost(why) => format!("could not run: {why}"),
        };
        let last = outcome.tail.lines().rfind(|line| !line.trim().is_empty());
        let output = last.map(|line| format!(": {line:.200} (all its output is in {})", log.display()));
        let why = format!("the worktree's `setup` {what}{}", output.unwrap_or_default());
        Err(Outcome { tail: outcome.tail, setup_failed, ..Outcome::ended(Ending::Broken(why)) }.into())
    }

    pub(super) fn spec(&self, argv: Vec<String>, dir: PathBuf) -> Spec {
        Spec { argv, dir, env: self.identity(), log: self.folder().join(LOG_FILE), ..Spec::default() }
    }
}

fn argv(program: &Program) -> Vec<String> {
    match program {
        Program::Shell(text) => ["sh", "-e", "-c", text].map(str::to_owned).into(),
        Program::Argv(argv) => argv.clone(),
    }
}

/// The folder that a step's `dir` names. Neither `..` nor a link leads out of the workspace.
pub(super) fn inside(workspace: &Path, dir: Option<&str>) -> Result<PathBuf, Broken> {
    let Some(dir) = dir else { return Ok(workspace.to_owned()) };
    let found = workspace.join(dir).canonicalize().ok().filter(|found| found.is_dir());
    let found = found.ok_or_else(|| format!("`dir` names `{dir}`, and the workspace has no such folder"))?;
    if !found.starts_with(workspace.canonicalize()?) {
        return Err(format!("`dir` names `{dir}`, which is outside the workspace").into());
    }
    Ok(found)
}
