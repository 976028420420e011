//! `status`, `runs` and `report`: looking at runs, which changes none of them.

use std::io::{self, IsTerminal as _};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use console::style;

use super::exit::{Exit, Failure};
use super::{output, project};
use crate::app::{DamagedRun, RunList, StoredRun};
use crate::journal::{Reader, RunState};
use crate::problem::{Code, Problem};
use crate::report::{self, Mode, Progress, text};
use crate::store::{RunFolder, write_private};

/// How often a live run's files are looked at.
pub const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
pub struct StatusArgs {
    /// The run's id, or a prefix or suffix of it [default: the latest run]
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
    /// The run's id, or a prefix or suffix of it [default: the latest run]
    run: Option<String>,
    /// Make one HTML page that works offline, with prompts, answers and diffs. It is kept in the run's folder, and
    /// printed too unless standard output is a terminal
    #[arg(long)]
    html: bool,
    /// Write the report to this file instead
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn status(args: StatusArgs, json: bool) -> Result<Exit, Failure> {
    let folder = project::current()?.find_run(args.run.as_deref())?;
    if args.watch {
        watch(&folder)?;
    }
    let stored = StoredRun::read(folder)?;
    match (json, args.watch) {
        (true, _) => output::json(&report::summary(&stored.view()))?,
        (false, true) => output::text(&report::outcome(&stored.view()))?,
        (false, false) => output::text(&report::status(&stored.view(), args.all))?,
    }
    Ok(if args.watch { stored.status().into() } else { Exit::Succeeded })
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
    let project = project::current()?;
    let stored = StoredRun::read(project.find_run(args.run.as_deref())?)?;
    let text = if args.html { project.html_report(&stored)? } else { report::markdown(&stored.view()) };
    let kept = stored.folder.report().with_extension(if args.html { "html" } else { "md" });
    match &args.output {
        Some(file) => std::fs::write(file, &text).map_err(|error| {
            Problem::error(Code::Usage, format!("cannot write `{}`: {error}", file.display())).help("name another file")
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

/// Lists the project's runs, newest first.
pub fn runs(all: bool, json: bool) -> Result<Exit, Failure> {
    let list = if all { crate::app::all_runs()? } else { project::current()?.runs() };
    if json { output::json(&list) } else { output::text(&table(&list, all)) }?;
    Ok(Exit::Succeeded)
}

fn table(list: &RunList, names_projects: bool) -> String {
    if list.runs.is_empty() && list.damaged.is_empty() {
        let whose = if names_projects { "No project has runs" } else { "This project has no runs" };
        return format!("{whose} yet. Start with `runner plan PIPELINE`.\n");
    }
    let head = ["RUN", "STATUS", "STARTED", "TIME", "COST", "PROJECT"].map(|title| {
        if title == "PROJECT" && !names_projects { String::new() } else { style(title).dim().to_string() }
    });
    let rows = list.runs.iter().map(|run| {
        [
            run.run.to_string(),
            text::colour(text::tone(run.status)).apply_to(run.status).to_string(),
            text::moment(run.started),
            text::duration(Duration::from_secs_f64(run.seconds)),
            run.cost.to_string(),
            if names_projects { text::printable(&run.project.to_string_lossy()) } else { String::new() },
        ]
    });
    let damaged = list
        .damaged
        .iter()
        .map(|DamagedRun { run, error }| text::printable(&format!("{run} cannot be read: {error}\n")));
    text::columns(&[head].into_iter().chain(rows).collect::<Vec<_>>()) + &damaged.collect::<String>()
}
