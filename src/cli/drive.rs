//! Drives a run in this terminal: shows its progress and its outcome, and offers the gates at which it parks.

use std::io::{self, Write as _};
use std::num::NonZeroUsize;
use std::rc::Rc;

use clap::Args;

use super::exit::{Exit, Failure};
use super::{output, prompt, signals};
use crate::app::{self, DriveOptions, Observer, Project, ResumeRequest, Session, StopTokens, StoredRun};
use crate::ids::{RunStatus, StepPath};
use crate::job;
use crate::journal::{Record, RunState};
use crate::problem::{Code, Problem};
use crate::report::{self, Mode, Progress};

/// How a run is carried out. None of it changes what the run does.
#[derive(Debug, Clone, Default, Args)]
pub struct RunOptions {
    /// The most processes at once [default: the pipeline's `concurrency`]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Park the run after this phase
    #[arg(long, value_name = "PHASE")]
    pub until: Option<String>,
    /// Go on in the background, also after the terminal is closed
    #[arg(long, short)]
    pub detach: bool,
    /// Print each event as a line of JSON on standard output
    #[arg(long, conflicts_with = "detach")]
    pub events: bool,
}

impl RunOptions {
    pub fn check_output(&self, json: bool) -> Result<(), Problem> {
        let both = Problem::error(Code::Usage, "--events and --json both want standard output");
        if json && self.events { Err(both.help("give one of them")) } else { Ok(()) }
    }

    pub fn for_app(&self) -> DriveOptions {
        DriveOptions { jobs: self.jobs, until: self.until.clone() }
    }

    /// The same options as arguments, for the process that takes over in the background.
    pub fn to_arguments(&self) -> Vec<String> {
        let jobs = self.jobs.iter().map(|jobs| format!("--jobs={jobs}"));
        let until = self.until.iter().map(|phase| format!("--until={phase}"));
        jobs.chain(until).collect()
    }
}

/// Drives the run until it is over, or until it waits for an answer that nobody at this terminal gives.
pub fn in_foreground(
    project: &Project,
    mut session: Session,
    options: &RunOptions,
    json: bool,
) -> Result<Exit, Failure> {
    let mode = if options.events { Mode::Events } else { Mode::for_people() };
    let is_for_people = !json && !options.events;
    loop {
        let run = with_progress(session, mode, async |session, observer, stop| {
            session.drive(&options.for_app(), observer, stop).await
        })?;
        // The terminal may be gone by now, and the exit code still says how the run ended.
        let _ = show_outcome(&run, json, options.events);
        let goes_on = run.status() == RunStatus::Waiting && is_for_people && prompt::answer_gates(project, &run);
        if !goes_on {
            return Ok(run.status().into());
        }
        session = project.resume(run.folder, &ResumeRequest::default())?.session;
    }
}

/// Lets `work` use the session, while its progress is shown and signals are passed on to it.
pub fn with_progress(
    session: Session,
    mode: Mode,
    work: impl AsyncFnOnce(Session, Rc<dyn Observer>, StopTokens) -> Result<StoredRun, app::Error>,
) -> Result<StoredRun, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _inside = runtime.enter();
    let progress = Rc::new(Progress::new(mode).relaying(session.folder()));
    progress.attach(&session.state());
    let stopped = runtime.block_on(work(session, progress.clone(), signals::listen()?));
    progress.finish();
    Ok(stopped?)
}

/// Says how the run stands. Where standard output is for a program, the text for people goes to standard error.
pub fn show_outcome(run: &StoredRun, json: bool, events: bool) -> io::Result<()> {
    let text = report::outcome(&run.view());
    if !json && !events {
        return output::text(&text);
    }
    let written = io::stderr().write_all(text.as_bytes());
    if json { output::json(&report::summary(&run.view())) } else { written }
}

impl Observer for Progress {
    fn recorded(&self, record: &Record, state: &RunState) {
        self.record(record, state);
    }

    fn progressed(&self, step: &StepPath, progress: &job::Progress) {
        self.job(step, progress);
    }
}
