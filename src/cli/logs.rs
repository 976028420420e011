//! `logs`: what a run's processes printed, and what its agents were asked.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead as _, BufReader, Read as _, Seek as _, SeekFrom, Write};
use std::path::PathBuf;

use clap::Args;
use console::style;
use serde::Serialize;

use super::exit::{Exit, Failure};
use super::inspect::POLL;
use super::output;
use super::project::store;
use crate::ids::{Status, StepPath};
use crate::job::{self, LOG_FILE, PROMPT_FILE};
use crate::journal::{self, Reader, RunState};
use crate::problem::{Code, Problem, suggest};
use crate::report::printable;
use crate::store::RunFolder;

/// A longer line is shown in pieces, so that no output can fill the memory.
const LONGEST_LINE: u64 = 1 << 20;

#[derive(Debug, Args)]
pub struct LogsArgs {
    /// The run's id, or a prefix or suffix of it [default: the latest run]
    run: Option<String>,
    /// A step's id or path. The steps inside it are shown too [default: all]
    step: Option<String>,
    /// Keep showing new output until the run stops. Ctrl-C leaves the run going
    #[arg(long, short)]
    follow: bool,
    /// Show what the agents were asked instead
    #[arg(long)]
    prompts: bool,
}

/// The file of one attempt at a step.
#[derive(Serialize)]
struct Log<'a> {
    path: &'a StepPath,
    attempt: u32,
    file: PathBuf,
    #[serde(skip)]
    growing: bool,
}

pub fn logs(mut args: LogsArgs, json: bool) -> Result<Exit, Failure> {
    let folder = find(&mut args)?;
    let (mut reader, mut state) = (Reader::new(&folder.journal()), RunState::default());
    let (mut printer, mut stdout) = (Printer::default(), io::BufWriter::new(io::stdout()));
    loop {
        let following = args.follow && folder.is_live();
        reader.catch_up(|record| state.apply(record))?;
        // A step that is followed may be yet to start.
        if let Some(step) = args.step.as_deref().filter(|_| !following) {
            known(step, &state)?;
        }
        let logs = args.select(&folder, &state, following);
        if !json && let Err(error) = printer.catch_up(&logs, &mut stdout) {
            output::quietly(Err(error))?;
            return Ok(Exit::Succeeded);
        }
        if following {
            std::thread::sleep(POLL);
            continue;
        }
        if json {
            let logs: Vec<_> = logs.into_iter().filter(|log| log.file.exists()).collect();
            output::json(&serde_json::json!({"run": folder.id, "logs": logs}))?;
        } else if printer.last.is_none() {
            let _ =
                writeln!(io::stderr(), "There {} to show.", if args.prompts { "is no prompt" } else { "is no output" });
        }
        return Ok(Exit::Succeeded);
    }
}

/// The run that is meant. A single argument that names no run may name a step of the latest.
fn find(args: &mut LogsArgs) -> Result<RunFolder, Failure> {
    let store = store()?;
    if let (Some(name), None) = (args.run.as_deref(), &args.step)
        && !store.run_folder(crate::ids::RunId::new(name)).journal().exists()
        && let Ok(latest) = store.run(None)
        && journal::read(&latest.journal()).is_ok_and(|state| known(name, &state).is_ok())
    {
        args.step = args.run.take();
    }
    Ok(store.run(args.run.as_deref())?)
}

fn is_named(path: &StepPath, name: &str) -> bool {
    let name_path = StepPath::new(name);
    path.is_within(&name_path)
        || path.definition().is_within(&name_path)
        || path.definition().as_str().split('/').any(|id| id == name)
}

fn known(name: &str, state: &RunState) -> Result<(), Problem> {
    if state.steps.keys().any(|path| is_named(path, name)) {
        return Ok(());
    }
    let ids: indexmap::IndexSet<_> = state.steps.keys().map(StepPath::id).collect();
    let message = format!("the run {} has not reached a step `{name}`", state.header.run);
    Err(Problem::error(Code::UnknownStep, message).help(suggest(name, ids)))
}

impl LogsArgs {
    fn select<'a>(&self, folder: &RunFolder, state: &'a RunState, live: bool) -> Vec<Log<'a>> {
        let name = if self.prompts { PROMPT_FILE } else { LOG_FILE };
        let steps = state.steps.iter().filter(|(path, _)| self.step.as_ref().is_none_or(|step| is_named(path, step)));
        let logs = steps.flat_map(|(path, step)| {
            (1..=step.attempts).map(move |attempt| Log {
                path,
                attempt,
                file: job::folder(&folder.path, path, attempt).join(name),
                growing: live && attempt == step.attempts && step.status == Status::Running,
            })
        });
        logs.collect()
    }
}

/// Prints what is new in some logs, with a heading wherever it changes from one to another.
#[derive(Default)]
struct Printer {
    /// How much of each file was shown, or nothing once it was shown to its end.
    shown: HashMap<PathBuf, Option<u64>>,
    last: Option<PathBuf>,
}

impl Printer {
    fn catch_up(&mut self, logs: &[Log], out: &mut impl Write) -> io::Result<()> {
        for log in logs {
            if let Some(offset) = self.shown.get(&log.file).copied().unwrap_or(Some(0)) {
                let offset = self.print(log, offset, out)?;
                self.shown.insert(log.file.clone(), log.growing.then_some(offset));
            }
        }
        out.flush()
    }

    fn print(&mut self, log: &Log, mut offset: u64, out: &mut impl Write) -> io::Result<u64> {
        let mut file = match File::open(&log.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(offset),
            file => BufReader::new(file?),
        };
        file.seek(SeekFrom::Start(offset))?;
        loop {
            let mut line = Vec::new();
            let length = file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
            if length == 0 || log.growing && length < LONGEST_LINE && !line.ends_with(b"\n") {
                return Ok(offset);
            }
            if self.last.as_ref() != Some(&log.file) {
                let attempt = if log.attempt > 1 { format!(" (attempt {})", log.attempt) } else { String::new() };
                writeln!(out, "{}", style(printable(&format!("── {}{attempt}", log.path))).cyan().bold())?;
                self.last = Some(log.file.clone());
            }
            writeln!(out, "{}", printable(&String::from_utf8_lossy(&line)).trim_end_matches('\n'))?;
            offset += length;
        }
    }
}
