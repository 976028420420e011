//! The jobs that are commands: a `run` or a `check`, a worktree's `setup`, `git commit` and `git push`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::reports::Reports;
use super::{Attempt, Broken, blocking, bounds, pool};
use crate::job::{Ending, Invocation, LOG_FILE, Outcome, Program, Purpose, Site};
use crate::process::{Spec, Stragglers};

/// The file in a job's folder that holds the output of the `setup` that ran before it.
const SETUP_LOG: &str = "setup.log";

impl Attempt<'_> {
    pub(super) async fn command(&self, invocation: &Invocation, workspace: &Path) -> Result<Outcome, Broken> {
        let mut spec = self.spec(argv(&invocation.program), inside(workspace, invocation.dir.as_deref())?);
        spec.stdin = invocation.stdin.clone().unwrap_or_default();
        let scratch = (invocation.purpose == Purpose::Measure).then(bounds::scratch).transpose()?;
        if let Some(scratch) = scratch.as_ref().map(|scratch| scratch.path()) {
            spec.env.insert("TMPDIR".to_owned(), scratch.display().to_string());
            spec.env.extend(self.local.settings.lfs_variable(scratch));
            spec.bounds = Some(self.local.settings.check_bounds(workspace, scratch));
            spec.scratch = Some(scratch.to_owned());
        }
        if invocation.purpose == Purpose::Serve {
            let markers = matches!(self.job.site, Site::Worktree(_)).then(|| pool::service_markers(workspace));
            spec.stragglers = Stragglers::Keep { markers };
        }
        spec.env.extend(invocation.env.clone());
        spec.env.extend(self.own_variables());

        let mut reports = Reports::new(workspace, invocation)?;
        // This comes last, because it adds to the `PATH` and other variables that the command would have.
        reports.record_tests(&mut spec, &self.local.settings.state_home);
        if reports.is_empty() {
            return Ok(self.watch(spec, self.job.timeout, None).await?.outcome);
        }
        let reports = blocking(move || reports.note_stale().map(|()| reports)).await?;
        let mut outcome = self.watch(spec, self.job.timeout, None).await?.outcome;
        let redactor = self.local.redactor.clone();
        blocking(move || {
            reports.add_to(&mut outcome, &redactor);
            Ok(outcome)
        })
        .await
    }

    /// Runs a worktree's `setup`. If that does not succeed, gives what the job's outcome is instead.
    pub(super) async fn setup(
        &self,
        program: &Program,
        timeout: Duration,
        workspace: &Path,
    ) -> Result<(), Box<Outcome>> {
        let log = self.folder().join(SETUP_LOG);
        let spec = Spec { log: log.clone(), ..self.spec(argv(program), workspace.to_owned()) };
        let outcome = self.watch(spec, timeout, None).await.map_err(super::broken)?.outcome;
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

    /// Commits the index. The process has no terminal, so a signer that would ask for a passphrase there fails at once.
    pub(super) async fn commit(&self, message: &str, workspace: &Path) -> Result<Outcome, Broken> {
        if matches!(self.job.site, Site::Here) {
            return Err("a run in the current folder never commits".into());
        }
        let git = "git -c gc.auto=0 -c maintenance.auto=false -c core.fsmonitor=false \
                   commit --quiet --allow-empty --cleanup=whitespace --file=-";
        let mut spec = self.spec(git.split_whitespace().map(str::to_owned).collect(), workspace.to_owned());
        spec.stdin = message.replace('\0', "");
        Ok(self.watch(spec, self.job.timeout, None).await?.outcome)
    }

    pub(super) async fn push(&self, arguments: &[String], workspace: &Path) -> Result<Outcome, Broken> {
        let argv = ["git".to_owned()].into_iter().chain(arguments.iter().cloned());
        Ok(self.watch(self.spec(argv.collect(), workspace.to_owned()), self.job.timeout, None).await?.outcome)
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
fn inside(workspace: &Path, dir: Option<&str>) -> Result<PathBuf, Broken> {
    let Some(dir) = dir else { return Ok(workspace.to_owned()) };
    let found = workspace.join(dir).canonicalize().ok().filter(|found| found.is_dir());
    let found = found.ok_or_else(|| format!("`dir` names `{dir}`, and the workspace has no such folder"))?;
    if !found.starts_with(workspace.canonicalize()?) {
        return Err(format!("`dir` names `{dir}`, which is outside the workspace").into());
    }
    Ok(found)
}
