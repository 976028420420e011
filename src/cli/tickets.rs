//! `runner tickets`: shows how a backlog is read.

use clap::Args;
use serde_json::json;

use super::exit::{Exit, Failure};
use super::{output, project};
use crate::formats::tickets::{Backlog, State, Ticket};
use crate::plan;
use crate::report::text::{brief, columns, count};

#[derive(Debug, Args)]
pub struct TicketsArgs {
    /// A folder of Markdown tickets, or the number or URL of a GitHub issue
    source: String,
}

pub fn tickets(args: TicketsArgs, json: bool) -> Result<Exit, Failure> {
    let store = project::store()?;
    // A path counts from the current folder where it leads somewhere, and otherwise from the top, as in a pipeline.
    let here = std::env::current_dir()?.join(&args.source);
    let is_here = !args.source.is_empty() && !plan::names_tracker(&args.source) && here.exists();
    let source = if is_here { here.to_string_lossy().into_owned() } else { args.source };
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
    let ready = backlog.tickets.iter().filter(|ticket| ticket.ready).count();
    let done = backlog.tickets.iter().filter(|ticket| ticket.state == State::Done && ticket.held.is_none()).count();
    let spec = backlog.spec_file.as_ref().map_or("none".to_owned(), |file| brief(file, 200));
    let reasons = if held.is_empty() { String::new() } else { format!("\nHeld\n{}", columns(&held)) };
    let total = count(backlog.tickets.len(), "ticket");
    let summary = format!("{total}: {ready} ready, {} held, {done} done", held.len());
    format!("{}\nSpec: {spec}\n\n{}{reasons}\n{summary}\n", brief(&backlog.title, 100), columns(&rows))
}
