//! `runner tickets`: shows how a backlog is read, or lists those of the project.

use std::path::Path;

use clap::Args;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;

use super::exit::{Exit, Failure};
use super::{output, project};
use crate::formats::tickets::{Backlog, State, Ticket, Tool, candidates};
use crate::plan;
use crate::report::text::{brief, columns, count};
use crate::store::Store;

#[derive(Debug, Args)]
pub struct TicketsArgs {
    /// A backlog's folder or file, or the number or URL of an issue [default: list the project's backlogs]
    source: Option<String>,
}

/// One line of the list of backlogs.
#[derive(Serialize)]
struct Found {
    source: String,
    tool: Option<Tool>,
    #[serde(flatten)]
    counts: Counts,
    /// Why it cannot be read.
    error: Option<String>,
}

#[derive(Default, Serialize)]
struct Counts {
    ready: usize,
    held: usize,
    done: usize,
}

pub fn tickets(args: TicketsArgs, json: bool) -> Result<Exit, Failure> {
    let store = project::store()?;
    let Some(source) = args.source else { return list(&store, json) };
    let source = plan::source_from(&store.project, std::env::current_dir()?, source);
    let mut reading = plan::fetch_tickets(&store, &source, &plan::Folder(&store.project))?;
    let warnings: Vec<_> = reading.warnings.iter().map(|warning| brief(&warning.message, 400)).collect();
    if json {
        reading.value["warnings"] = json!(warnings);
        output::json(&reading.value)?;
    } else {
        output::text(&page(&serde_json::from_value(reading.value).map_err(Failure::broken)?))?;
        warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    }
    Ok(Exit::Succeeded)
}

/// Lists the backlogs at the top of the project, and in each folder from there to the current one.
fn list(store: &Store, json: bool) -> Result<Exit, Failure> {
    let (files, here) = (plan::Folder(&store.project), std::env::current_dir()?);
    let inside = here.strip_prefix(&store.project).unwrap_or(Path::new(""));
    let sources: IndexSet<_> =
        inside.ancestors().flat_map(|folder| candidates(&folder.to_string_lossy(), &files)).collect();
    let mut found = Vec::new();
    for source in sources {
        found.push(match plan::fetch_tickets(store, &source, &files) {
            Ok(reading) => {
                let backlog: Backlog = serde_json::from_value(reading.value).map_err(Failure::broken)?;
                Found { source, tool: backlog.tool, counts: Counts::of(&backlog), error: None }
            }
            Err(problems) => {
                let error = problems.into_iter().next().map(|problem| problem.message);
                Found { source, tool: None, counts: Counts::default(), error }
            }
        });
    }
    if json { output::json(&json!({"backlogs": found})) } else { output::text(&listing(&found)) }?;
    Ok(Exit::Succeeded)
}

fn listing(found: &[Found]) -> String {
    if found.is_empty() {
        return "No backlog was found where spec-kit, OpenSpec, Kiro, Backlog.md, Beads, Task Master or Ralph keep theirs, \
                or in .scratch/.\nName a folder or a parent issue: runner tickets SOURCE\n"
            .to_owned();
    }
    let row = |found: &Found| {
        let Counts { ready, held, done } = found.counts;
        let (format, tickets) = match &found.error {
            Some(error) => ("-".to_owned(), format!("cannot be read: {}", brief(error, 120))),
            None => (
                found.tool.map_or("Markdown".to_owned(), |tool| tool.to_string()),
                format!("{ready} ready, {held} held, {done} done"),
            ),
        };
        [brief(&found.source, 200), format, tickets]
    };
    let rows: Vec<_> =
        [["SOURCE", "FORMAT", "TICKETS"].map(str::to_owned)].into_iter().chain(found.iter().map(row)).collect();
    format!("{}\nNext: runner tickets SOURCE\n", columns(&rows))
}

impl Counts {
    fn of(backlog: &Backlog) -> Self {
        let count = |counts: fn(&&Ticket) -> bool| backlog.tickets.iter().filter(counts).count();
        Self {
            ready: count(|ticket| ticket.ready),
            held: count(|ticket| ticket.held.is_some()),
            done: count(|ticket| ticket.state == State::Done && ticket.held.is_none()),
        }
    }
}

fn page(backlog: &Backlog) -> String {
    let head = ["ID", "STATE", "RUNS", "CRITERIA", "BLOCKED BY", "TITLE"].map(str::to_owned);
    let row = |ticket: &Ticket| {
        let runs = if ticket.held.is_some() {
            "held"
        } else if ticket.ready {
            "yes"
        } else {
            "-"
        };
        let blockers = if ticket.blocked_by.is_empty() { "-".to_owned() } else { ticket.blocked_by.join(", ") };
        let (state, criteria) = (ticket.state.to_string(), ticket.criteria.len().to_string());
        [brief(&ticket.key, 40), state, runs.to_owned(), criteria, brief(&blockers, 40), brief(&ticket.title, 70)]
    };
    let rows: Vec<_> = [head].into_iter().chain(backlog.tickets.iter().map(row)).collect();
    let reason = |ticket: &Ticket| Some([format!("  {}", brief(&ticket.key, 40)), brief(ticket.held.as_ref()?, 200)]);
    let held: Vec<_> = backlog.tickets.iter().filter_map(reason).collect();
    let Counts { ready, done, .. } = Counts::of(backlog);
    let spec = backlog.spec_file.as_ref().map_or("none".to_owned(), |file| brief(file, 200));
    let reasons = if held.is_empty() { String::new() } else { format!("\nHeld\n{}", columns(&held)) };
    let total = count(backlog.tickets.len(), "ticket");
    let summary = format!("{total}: {ready} ready, {} held, {done} done", held.len());
    let tool = backlog.tool.map(|tool| format!(" ({tool})")).unwrap_or_default();
    format!("{}{tool}\nSpec: {spec}\n\n{}{reasons}\n{summary}\n", brief(&backlog.title, 100), columns(&rows))
}
