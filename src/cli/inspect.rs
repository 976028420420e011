//! `status`, `runs` and `report`: looking at runs, which changes none of them.

use std::io::{self, IsTerminal as _};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use console::style;
use jiff::Timestamp;
use serde::Serialize;

use super::exit::{Exit, Failure};
use super::output;
use crate::ids::{Oid, RunId, RunStatus};
use crate::journal::{self, Reader, RunState};
use crate::plan::Plan;
use crate::problem::Problem;
use crate::redact::Redactor;
use crate::report::{self, Cost, Mode, Progress, Run, text};
use crate::store::{RunFolder, Store, write_private};

/// How often a live run's files are looked at.
pub const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
pub struct StatusArgs {
    /// The run's id, or its start or end [default: the latest run]
    run: Option<String>,
    /// Show progress until the run stops, then exit with its code. Ctrl-C leaves the run going
    #[arg(long, short)]
    watch: bool,
    /// Show every step of a large run
    #[arg(long, short)]
    all: bool,
}

#[derive(Debug, Args)]
pub struct ReportArgs {
    /// The run's id, or its start or end [default: the latest run]
    run: Option<String>,
    /// Make one HTML page that works offline, with prompts, answers and diffs. It is kept in the run's folder, and
    /// printed too unless standard output is a terminal
    #[arg(long)]
    html: bool,
    /// Write the report to this file instead
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A run as it is on disk.
struct Stored {
    folder: RunFolder,
    plan: Plan,
    state: RunState,
    live: bool,
}

impl Stored {
    fn read(folder: RunFolder) -> Result<Self, Failure> {
        // Asked after reading, a run that ended in between would look killed.
        let live = folder.is_live();
        let state = journal::read(&folder.journal())?;
        let plan = Plan::read(&folder.plan(&state.header.fingerprint))?;
        let stored = Self { folder, plan, state, live };
        // We name the report's path, and an owner that was killed has not written it. Looking works without it.
        if !live && stored.state.stop.is_none() {
            let _ = write_private(&stored.folder.report(), report::markdown(&stored.run()).as_bytes());
        }
        Ok(stored)
    }

    fn run(&self) -> Run<'_> {
        Run { plan: &self.plan, state: &self.state, folder: &self.folder, live: self.live }
    }
}

pub fn store() -> Result<Store, Failure> {
    Ok(Store::find(&std::env::current_dir()?)?)
}

pub fn status(args: StatusArgs, json: bool) -> Result<Exit, Failure> {
    let folder = store()?.run(args.run.as_deref())?;
    if args.watch {
        watch(&folder)?;
    }
    let stored = Stored::read(folder)?;
    match (json, args.watch) {
        (true, _) => output::json(&report::summary(&stored.run()))?,
        (false, true) => output::text(&report::outcome(&stored.run()))?,
        (false, false) => output::text(&report::status(&stored.run(), args.all))?,
    }
    Ok(if args.watch { stored.state.status(stored.live).into() } else { Exit::Succeeded })
}

fn watch(folder: &RunFolder) -> Result<(), Failure> {
    let (mut reader, mut state) = (Reader::new(&folder.journal()), RunState::default());
    let mut live = folder.is_live();
    reader.catch_up(|record| state.apply(record))?;
    let progress = Progress::new(Mode::for_people());
    progress.attach(&state);
    let mut heard = 0;
    while live {
        heard = progress.overhear(folder, heard);
        std::thread::sleep(POLL);
        live = folder.is_live();
        reader.catch_up(|record| {
            state.apply(record.clone());
            progress.record(&record, &state);
        })?;
    }
    Ok(())
}

pub fn report(args: ReportArgs, json: bool) -> Result<Exit, Failure> {
    let store = store()?;
    let stored = Stored::read(store.run(args.run.as_deref())?)?;
    let text = if args.html { html(&stored, &store)? } else { report::markdown(&stored.run()) };
    let kept = stored.folder.report().with_extension(if args.html { "html" } else { "md" });
    match &args.output {
        Some(file) => std::fs::write(file, &text).map_err(|error| {
            Problem::error("usage", format!("cannot write `{}`: {error}", file.display())).help("name another file")
        })?,
        None if args.html => write_private(&kept, text.as_bytes())?,
        None => {}
    }
    let file = args.output.as_ref().unwrap_or(&kept);
    if json {
        let markdown = (!args.html).then_some(text);
        output::json(&serde_json::json!({"run": stored.folder.id, "report": file, "markdown": markdown}))?;
    } else if args.output.is_some() || args.html && io::stdout().is_terminal() {
        output::text(&format!("{}\n", file.display()))?;
    } else {
        output::text(&text)?;
    }
    Ok(Exit::Succeeded)
}

fn html(stored: &Stored, store: &Store) -> Result<String, Failure> {
    // The journal and the logs were masked when they were written, but git holds files as they are.
    let secrets = stored.plan.secret_values(store)?;
    let redactor = Redactor::new(&secrets);
    let patch = |from: &Oid, to: &Oid| match stored.plan.secrets.iter().find(|name| !secrets.contains_key(*name)) {
        Some(name) => Err(format!("the secret {name} is not set, so it could not be masked")),
        None => Ok(redactor.mask(&store.objects().patch(from, to).map_err(|error| error.to_string())?).into_owned()),
    };
    report::html(&stored.run(), &patch).map_err(|error| Failure::broken(format!("{error:#}")))
}

#[derive(Default, Serialize)]
struct Listing {
    runs: Vec<Listed>,
    damaged: Vec<Damaged>,
}

#[derive(Serialize)]
struct Listed {
    run: RunId,
    pipeline: String,
    status: RunStatus,
    reason: Option<String>,
    branch: Option<String>,
    started: Timestamp,
    seconds: f64,
    cost: Cost,
}

#[derive(Serialize)]
struct Damaged {
    run: RunId,
    error: String,
}

/// Lists the project's runs, newest first.
pub fn runs(json: bool) -> Result<Exit, Failure> {
    let mut listing = Listing::default();
    for folder in store()?.runs().into_iter().rev() {
        let live = folder.is_live();
        match journal::read(&folder.journal()) {
            Err(error) => listing.damaged.push(Damaged { run: folder.id, error: error.to_string() }),
            Ok(state) => listing.runs.push(Listed {
                run: folder.id,
                status: state.status(live),
                started: state.opened,
                seconds: state.elapsed.as_secs_f64(),
                cost: Cost::of(&state.calls),
                reason: state.stop.and_then(|stop| stop.reason),
                pipeline: state.header.name,
                branch: state.header.branch,
            }),
        }
    }
    if json { output::json(&listing) } else { output::text(&listing.text()) }?;
    Ok(Exit::Succeeded)
}

impl Listing {
    fn text(&self) -> String {
        if self.runs.is_empty() && self.damaged.is_empty() {
            return "This project has no runs yet. Start with `runner plan PIPELINE`.\n".to_owned();
        }
        let head = ["RUN", "STATUS", "STARTED", "TIME", "COST"].map(|title| style(title).dim().to_string());
        let rows = self.runs.iter().map(|run| {
            [
                run.run.to_string(),
                text::colour(text::tone(run.status)).apply_to(run.status).to_string(),
                text::moment(run.started),
                text::duration(Duration::from_secs_f64(run.seconds)),
                run.cost.to_string(),
            ]
        });
        let damaged = self
            .damaged
            .iter()
            .map(|Damaged { run, error }| text::printable(&format!("{run} cannot be read: {error}\n")));
        text::columns(&[head].into_iter().chain(rows).collect::<Vec<_>>()) + &damaged.collect::<String>()
    }
}
